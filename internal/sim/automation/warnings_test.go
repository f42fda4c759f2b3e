package automation

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/interruption"
	"github.com/noderoll/noderoll/internal/replacement"
	"github.com/noderoll/noderoll/internal/rollout"
)

// warned is a current group of three with noderoll's hook.
func warned(automation, policy, events string) string {
	return fmt.Sprintf("automation: {%s}\ngroups: [{change: nothing, age: 1d, lifecycleHook: {}}]\npolicy: {%s}\nevents: [%s]",
		automation, policy, events) + web
}

// cordoned lists which of the group's first nodes are.
func (r *run) cordoned() (indexes []int) {
	for i, id := range r.FirstInstances(workers) {
		if node := r.Cluster.Node(id); node != nil && node.Spec.Unschedulable {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

func (r *run) podsOn(node int) int { return len(r.Cluster.Pods(r.FirstInstances(workers)[node])) }

func TestDrainOnlyGroupIsDrainedAndNeverRotated(t *testing.T) {
	r := build(t, "automation: {}\ngroups: [{lifecycleHook: {}}]\npolicy: {mode: drainOnly}\nevents: [{at: 1m, terminate: {node: 0}}]"+web)
	r.Publish(r.request(workers))
	equal(t, "pods killed", r.settle().PodsKilled, 0)
	r.evacuated(interruption.Drained)
	equal(t, "nodes that could become overdue", r.stands(workers, rollout.DrainOnly, "drain only").Outdated, 0)
	response, err := r.Send(t.Context(), api.Request{Action: api.Rotate, All: true})
	r.must(err)
	equal(t, "rotate --all", response.Code, rollout.DrainsOnly)
	equal(t, "rotations", len(r.started), 0)
	r.alerts()
}

func TestSweepFindsAScheduledEventWhoseNoticeWasLost(t *testing.T) {
	for _, kind := range []string{"retire", "reboot"} {
		r := build(t, warned("dropEvents: 1", "", "{at: 1m, "+kind+": {node: 1}}"))
		nodes := r.settle().Groups[0].Nodes
		if len(r.started) != 1 || len(nodes) != 1 || nodes[0].Instance != r.FirstInstances(workers)[1] {
			t.Fatalf("%s: %d rotations replaced %+v", kind, len(r.started), nodes)
		}
		between(t, "the start", r.Rotation(workers).StartedAt, 10*time.Minute, 11*time.Minute)
	}
}

func TestRotateReplacesANodeThatTheSweepHasFoundToBeRetiring(t *testing.T) {
	r := build(t, warned("", "mode: observe", "{at: 1m, retire: {node: 1}}")).wait(15 * time.Minute)
	rotate := func() api.Status {
		response, err := r.Rotate(t.Context(), workers)
		r.must(err)
		return response.Status
	}
	equal(t, "answer", rotate(), api.Started)
	if nodes := r.settle().Groups[0].Nodes; len(nodes) != 1 || nodes[0].Instance != r.FirstInstances(workers)[1] {
		t.Errorf("replaced %+v", nodes)
	}
	equal(t, "second answer", rotate(), api.Current)
}

func TestDrainOnlyGroupEmptiesARetiringNodeAtOnceAndThenRests(t *testing.T) {
	r := build(t, warned("dropEvents: 1", "mode: drainOnly", "{at: 1m, retire: {node: 0, in: 5h}}")).wait(12 * time.Minute)
	equal(t, "cordoned, and pods left", fmt.Sprint(r.cordoned(), r.podsOn(0)), "[0] 0")
	lists := len(r.calls("list nodes"))
	equal(t, "node lists in an hour, a sweep's and a pass's each time", len(r.wait(time.Hour).calls("list nodes"))-lists, 12)
	equal(t, "pods killed", r.wait(5*time.Hour).settle().PodsKilled, 0)
	equal(t, "rotations", len(r.started), 0)
	r.alerts()
}

func TestNodeThatNoRotationReplacesIsDrainedForItsRebootAndGivenBack(t *testing.T) {
	for _, mode := range []string{"drainOnly", "approve"} {
		r := build(t, warned("", "mode: "+mode, "{at: 1m, reboot: {node: 0, in: 3h}}")).wait(time.Hour)
		equal(t, "cordoned three hours ahead", len(r.cordoned()), 0)
		r.wait(15 * time.Minute)
		equal(t, "cordoned, and pods left", fmt.Sprint(r.cordoned(), r.podsOn(0)), "[0] 0")
		r.wait(130 * time.Minute).settle()
		equal(t, "cordoned afterwards", len(r.cordoned()), 0)
		r.evacuated(replacement.Returned)
	}
}

func TestScheduledEventOfAnObservedGroupIsOnlyReported(t *testing.T) {
	const retired = "{at: 5m, retire: {node: 0, in: 40m}}"
	r := build(t, warned("", "mode: observe", retired)+stuck).wait(44 * time.Minute)
	equal(t, "cordons, evictions and deletions", fmt.Sprint(r.cordoned(), r.calls(evict), r.calls(remove)), "[] [] []")
	equal(t, "outdated", r.stands(workers, rollout.Observed, "").Outdated, 1)

	r = build(t, warned("", "mode: observe", "{at: 1m, outage: {api: ssm, for: 1h}}, "+retired)).wait(30 * time.Minute)
	equal(t, "cordoned while the policy cannot be read", len(r.cordoned()), 0)

	r = build(t, warned("", "mode: observe", retired)).wait(time.Minute)
	r.Account.SSM.PutParameter(fleet.PolicyPath+r.Group(workers).Tags[fleet.PolicyTag], "mode: observe\nmaxSurj: 1")
	equal(t, "cordoned under a mistyped policy", len(r.wait(30*time.Minute).cordoned()), 0)
	r.stands(workers, rollout.Refused, "maxSurj")
}

func TestBlockedPodIsDeletedOnlyBeforeAnEventThatStopsItsInstance(t *testing.T) {
	r := build(t, warned("", "mode: drainOnly", "{at: 1m, retire: {node: 0, in: 40m}}")+stuck).wait(time.Hour)
	equal(t, "pods killed", r.settle().PodsKilled, 0)
	between(t, "the deletion", r.calls(remove)[0].At, 38*time.Minute, 39*time.Minute)
	r.alerts("Drain Blocked")

	r = build(t, warned("", "mode: drainOnly", "{at: 1m, reboot: {node: 0, in: 40m}}")+stuck).wait(70 * time.Minute)
	r.settle()
	equal(t, "deletions and cordons", fmt.Sprint(len(r.calls(remove)), r.cordoned()), "0 []")
	r.alerts("09:41 UTC, when EC2 may begin")
}

func TestCancelledEventLiftsOnlyTheDrainsOwnCordon(t *testing.T) {
	r := build(t, warned("", "mode: drainOnly", "{at: 1m, retire: {node: 0}}, {at: 2m, cordon: {node: 1}}, {at: 3m, retire: {node: 1}}"))
	equal(t, "cordoned", fmt.Sprint(r.wait(5*time.Minute).cordoned()), "[0 1]")
	for _, id := range r.FirstInstances(workers) {
		r.must(r.Account.EC2.CancelScheduled(id))
	}
	r.settle()
	equal(t, "cordoned afterwards", fmt.Sprint(r.cordoned()), "[1]")
}

func TestUnreadableEventsAreNotTakenForCancelled(t *testing.T) {
	r := build(t, warned("", "mode: drainOnly", "{at: 1m, retire: {node: 0}}, {at: 5m, outage: {api: ec2, for: 1h, status: 403}}")).wait(30 * time.Minute)
	equal(t, "cordoned, and retiring", fmt.Sprint(r.cordoned(), len(r.GroupStatus(workers).Retiring)), "[0] 1")
}

const recommended = "{at: 1m, rebalance: {node: 0}}"

func TestRecommendationIsIgnoredByDefaultForOneReadOfTheTable(t *testing.T) {
	r := build(t, warned("", "", recommended)).wait(50 * time.Second)
	calls := len(r.Calls)
	r.wait(5 * time.Minute)
	equal(t, "calls", fmt.Sprint(len(r.Calls)-calls, " ", r.Calls[calls].Action), "1 GetItem")
}

func TestNodeAtRiskIsReplacedCapacityFirstButItsReplacementIsNot(t *testing.T) {
	r := build(t, warned("repeatEvents: 1", "onRebalance: replace", recommended+", {at: 10m, rebalance: {node: newest}}"))
	nodes := r.settle().Groups[0].Nodes
	if len(r.started) != 1 || len(nodes) != 1 || nodes[0].Instance != r.FirstInstances(workers)[0] {
		t.Errorf("%d rotations replaced %+v", len(r.started), nodes)
	}
}

func TestCapacityRebalancingIsLeftToItsWork(t *testing.T) {
	for _, option := range []string{"drain", "replace"} {
		r := build(t, strings.Replace(warned("", "onRebalance: "+option, recommended), "age:", "capacityRebalance: true, age:", 1))
		equal(t, "pods killed", r.settle().PodsKilled, 0)
		equal(t, "why it was drained", r.evacuated(interruption.Drained).Why, "its group is terminating it")
		equal(t, "rotations and instances", fmt.Sprint(len(r.started), len(r.Group(workers).Instances)), "0 3")
		between(t, "the first eviction", r.calls(evict)[0].At, time.Minute+r.Account.Timings.InService, 3*time.Minute)
	}
}

func TestNodeThatIsNeverReclaimedIsGivenBackWhereverTheDrainCrashes(t *testing.T) {
	text := warned("", "mode: drainOnly, onRebalance: drain", recommended)
	whole := build(t, text).wait(29 * time.Minute)
	equal(t, "cordoned, and pods left", fmt.Sprint(whole.cordoned(), whole.podsOn(0)), "[0] 0")
	whole.wait(12 * time.Minute)
	uncordon := whole.calls("patch nodes")[1]
	between(t, "the uncordon", uncordon.At, 31*time.Minute, 41*time.Minute)
	for i, call := range whole.Calls {
		if call.Function != "evacuate" || !call.Writes {
			continue
		}
		r := build(t, text)
		r.Faults.KillAfter = i + 1
		r.wait(45 * time.Minute).settle()
		equal(t, fmt.Sprint("cordoned, with a crash after call ", i+1), len(r.cordoned()), 0)
		r.evacuated(replacement.Returned)
		r.alerts()
	}
}

func TestRecommendationsForEveryNodeTakeNoPodDown(t *testing.T) {
	const full = "- {name: big, kind: Deployment, replicas: 3, cpu: 5, startSeconds: 5}\n"
	r := build(t, warned("", "onRebalance: drain", recommended+", {at: 1m, rebalance: {node: 1}}, {at: 1m, rebalance: {node: 2}}")+full)
	lowest := r.lowestReady("big")
	equal(t, "cordoned", len(r.wait(20*time.Minute).cordoned()), 1)
	r.wait(15 * time.Minute).settle()
	equal(t, "cordoned afterwards", len(r.cordoned()), 0)
	equal(t, "pods that fit nowhere else stayed", *lowest >= 3, true)
	r.alerts()
}

func TestEarlyDrainTakesTheDeadlineOfWhatFollows(t *testing.T) {
	for then, deletion := range map[string]time.Duration{"interrupt": 20 * time.Minute, "terminate": 67 * time.Minute} {
		text := warned("", "onRebalance: drain", recommended+", {at: 20m, "+then+": {node: 0}}") + stuck
		r := build(t, strings.Replace(text, "lifecycleHook: {}", "lifecycleHook: {heartbeat: 30s}", 1))
		equal(t, "pods killed", r.settle().PodsKilled, 0)
		between(t, "the deletion after "+then, r.calls(remove)[0].At, deletion, deletion+time.Minute)
	}
}

func TestDrainForASpotNoticeWaitsForTheRestartThatARotationHasBegun(t *testing.T) {
	r := build(t, "automation: {}\ngroups: [{nodes: 1}]\n"+
		"apps: [{name: web, kind: Deployment, startSeconds: 40, stopSeconds: 5}]\n"+
		"events: [{step: drain, run: 2, interrupt: {node: 0}}]")
	lowest := r.lowestReady("web")
	r.settle()
	equal(t, "fewest Ready pods", *lowest, 1)
}
