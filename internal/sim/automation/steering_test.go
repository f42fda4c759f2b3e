package automation

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/replacement"
	"github.com/noderoll/noderoll/internal/rollout"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/sim/scenario"
)

func (r *run) send(request api.Request, want api.Status, message string) api.Response {
	r.t.Helper()
	request.RequestedBy = "on-call"
	response, err := r.Send(r.t.Context(), request)
	r.must(err)
	if response.Status != want || !strings.Contains(response.Message, message) {
		r.t.Fatalf("%s was answered %s (%s), want %s (%s)", request.Action, response.Status, response.Message, want, message)
	}
	return response
}

// untilBlocked returns the node that the stuck pod holds.
func (r *run) untilBlocked() (blocked replacement.Node) {
	r.t.Helper()
	r.until("a blocked drain", func() bool {
		if stored := r.Rotation(workers); stored != nil {
			for _, blocked = range stored.InFlight {
				if blocked.At(replacement.Draining) && blocked.Wait.NeedsOperator(r.Now(), time.Minute) {
					return true
				}
			}
		}
		return false
	})
	return blocked
}

func (r *run) orders() (orders []string) {
	for _, order := range r.Rotation(workers).Orders {
		orders = append(orders, order.String()+" by "+order.By)
	}
	return orders
}

func TestSkippedNodeIsPutBackAtOnceAndTheRestGoOn(t *testing.T) {
	r := build(t, "automation: {}\nnodes: 2"+web+stuck)
	node := r.untilBlocked()
	asked := r.Now()
	r.send(api.Request{Action: api.SkipNode, Group: workers, Node: node.Name}, api.Accepted, node.Name)
	r.until("the end", func() bool { return r.Rotation(workers).Ended() })
	stored := r.Rotation(workers)
	equal(t, "the end", fmt.Sprint(stored.Outcome, r.Outdated(workers), stored.Skipped[0].Code), "Incomplete["+node.Instance+"]Skipped")
	equal(t, "orders", fmt.Sprint(r.orders()), "[skip "+node.Name+" by on-call]")
	equal(t, "the node takes pods", r.Cluster.Node(node.Instance).Spec.Unschedulable, false)
	equal(t, "it ended well before the timeout", r.Now().Sub(asked) < 5*time.Minute, true)
	r.settle()
}

func TestForceDeletesOnlyWhatHoldsThatNode(t *testing.T) {
	const second = "- {name: other, kind: StatefulSet, node: 1, pdbMaxUnavailable: 0}\n"
	r := build(t, "automation: {}\nnodes: 2\npolicy: {maxSurge: 2}"+web+stuck+second)
	r.untilBlocked()
	first := r.FirstInstances(workers)
	force := api.Request{Action: api.ForceNode, Group: workers, Node: first[0], DryRun: true}
	writes := r.writes()
	deletes := strings.Join(r.send(force, api.Accepted, "").Deletes, "\n")
	equal(t, "the dry run names the pod and its budget", strings.Contains(deletes, "pod default/db-0 is held by budget"), true)
	equal(t, "the dry run names another node's pod", strings.Contains(deletes, "other"), false)
	equal(t, "writes of the dry run", r.writes(), writes)

	force.DryRun = false
	r.send(force, api.Accepted, "")
	r.wait(4 * time.Minute)
	equal(t, "outdated soon after", fmt.Sprint(r.Outdated(workers)), fmt.Sprint(first[1:]))
	r.settle()
	equal(t, "deletions", len(r.calls("delete pods")), 1)
}

func TestForceOfASkippedNodeStartsARotationAndGivesItsDataUp(t *testing.T) {
	r := build(t, "automation: {}\nnodes: 2"+web+localData)
	r.untilEnded(workers)
	force := api.Request{Action: api.ForceNode, Group: workers, Node: r.FirstInstances(workers)[0], DryRun: true}
	deletes := strings.Join(r.send(force, api.Started, "").Deletes, "\n")
	equal(t, "the dry run names the data", strings.Contains(deletes, "the data, for good: claim default/"), true)
	force.DryRun = false
	r.send(force, api.Started, "")
	equal(t, "outdated", r.settle().OldLeft, 0)
	equal(t, "orders", len(r.orders()), 1)
}

func TestSetMovesADeadlineAndWidensTheSurge(t *testing.T) {
	r := build(t, "automation: {}\nnodes: 4\npolicy: {maxSurge: 1, order: oldest}"+web+stuck)
	node := r.untilBlocked()
	r.send(api.Request{Action: api.Set, Group: workers, Overrides: policy.Overrides{DrainTimeout: &policy.Duration{Duration: 2 * time.Hour}}},
		api.Accepted, "set --drain-timeout 2h")
	r.wait(time.Hour)
	equal(t, "the deadline", r.Rotation(workers).Node(node.Instance).Wait.Deadline.Sub(node.Wait.Since), 2*time.Hour)
	r.must(r.Cluster.RemoveBudget("", "db"))
	equal(t, "outcome", r.settle().Outcome, string(rotation.Succeeded))

	for _, c := range []struct{ from, to int }{{1, 3}, {3, 1}} {
		r = build(t, fmt.Sprintf("automation: {}\nnodes: 9\npolicy: {maxSurge: %d}\nevents: [{at: 1m, set: {maxSurge: %d}}]", c.from, c.to)+web)
		r.wait(4 * time.Minute)
		equal(t, "nodes in flight", len(r.Rotation(workers).InFlight), c.to)
		equal(t, "outcome", r.settle().Outcome, string(rotation.Succeeded))
	}
}

func TestAnOrderThatCannotTakeEffectIsRefusedAndChangesNothing(t *testing.T) {
	r := build(t, "automation: {maxExtraInstances: 2}\ngroups: [{nodes: 4}, {name: idle, nodes: 1, change: nothing}]"+web)
	r.until("a replacement", func() bool { return r.Rotation(workers) != nil && r.Rotation(workers).Totals.Replaced > 0 })
	instances := r.Group(workers).Instances
	current, writes := instances[len(instances)-1].ID, r.writes()
	surge := func(n int32) policy.Overrides { return policy.Overrides{MaxSurge: new(policy.Count(n))} }
	for why, request := range map[string]api.Request{
		"no node or instance": {Action: api.SkipNode, Group: workers, Node: "ip-1-2-3-4"},
		"is up to date":       {Action: api.ForceNode, Group: workers, Node: current},
		"not being rotated":   {Action: api.Set, Group: "idle", Overrides: surge(2)},
		"sets nothing":        {Action: api.Set, Group: workers},
		"MaxExtraInstances":   {Action: api.Set, Group: workers, Overrides: surge(3)},
		"drainTimeout":        {Action: api.Set, Group: workers, Overrides: policy.Overrides{DrainTimeout: &policy.Duration{}}},
		"with other settings": {Action: api.Rotate, Group: workers, Overrides: surge(2)},
		"Leave them out":      {Action: api.Rotate, Group: workers, Scope: api.Scope{ForceRefresh: true}},
		"not an AMI ID":       {Action: api.Reject, Image: "latest"},
		"have no image":       {Action: api.Reject, Image: "ami-0123456789abcdef0"},
	} {
		r.send(request, api.Refused, why)
	}
	equal(t, "writes", r.writes(), writes)
	r.send(api.Request{Action: api.Rotate, Group: workers, Policy: new(policy.Default())}, api.Running, "")
}

func TestPauseOfTheClusterKeepsRotationsFromStarting(t *testing.T) {
	r := build(t, pair+"events: [{at: 1m, release: {}}, {at: 90s, requestAll: pause}]"+web).wait(3 * time.Hour)
	equal(t, "a is paused", r.Rotation("a").Paused, true)
	r.stands("b", rollout.Postponed, "the cluster is paused by the scenario")
	r.send(api.Request{Action: api.Rotate, Group: "b", Now: true}, api.Refused, "resume --all")

	r.send(api.Request{Action: api.Resume, Group: "a"}, api.Accepted, "")
	r.wait(time.Hour)
	equal(t, "after one group's resume", fmt.Sprint(r.started, r.Rotation("a").Outcome), "[a]Succeeded")
	r.must(r.Do(scenario.Action{RequestAll: api.Resume}))
	equal(t, "outdated", r.wait(time.Minute).settle().OldLeft, 0)
}

func TestNowPassesAWindowAndApprovalForOneRunButNoBudget(t *testing.T) {
	const closed = "automation: {}\nnodes: 2\npolicy: {mode: approve, timeZone: UTC, windows: [{days: [Sun], from: '12:00', to: '14:00'}]}\n"
	r := build(t, closed+"events: [{at: 1m, rotateNow: true}, {at: 1h, newVersion: {}}]"+web).wait(59 * time.Minute)
	equal(t, "the urgent run", fmt.Sprint(r.Rotation(workers).Outcome, r.orders()), "Succeeded[rotate --now by the scenario]")
	r.wait(time.Hour).stands(workers, rollout.AwaitingApproval, "")

	r = build(t, closed+"events: [{at: 1m, rotateNow: true}]"+web+stuck).wait(time.Hour)
	equal(t, "with a budget in the way", fmt.Sprint(r.Rotation(workers).Outcome, len(r.Outdated(workers))), "Incomplete1")
	r.settle()
}

func TestNowReachesARotationThatWaitsForItsWindow(t *testing.T) {
	const soon = "automation: {}\nnodes: 1\npolicy: {timeZone: UTC, windows: [{days: [Mon], from: '09:50', to: '14:00'}]}\n"
	r := build(t, soon+"events: [{at: 1m, request: rotate}, {at: 5m, rotateNow: true}]"+web).wait(15 * time.Minute)
	equal(t, "rotations", fmt.Sprint(len(r.started), r.Rotation(workers).Outcome), "1Succeeded")
}

func (r *run) untilEnded(group string) *rotation.Rotation {
	r.t.Helper()
	r.until("the end", func() bool { return r.Rotation(group) != nil && r.Rotation(group).Ended() })
	return r.Rotation(group)
}

const localData = "- {name: db, kind: StatefulSet, node: 0, volume: local}\n"

func TestASkippedNodeThatIsNotReadyIsNotRemovedAsTheSurplus(t *testing.T) {
	const events = "events: [{at: 100s, skip: {node: 0}}, {at: 101s, notReady: {node: 0, for: 10m}}]"
	r := build(t, "automation: {}\nnodes: 2\npolicy: {maxSurge: 2}\n"+events+web+stuck)
	equal(t, "outcome", r.untilEnded(workers).Outcome, rotation.Incomplete)
	equal(t, "the skipped node is left", slices.Contains(r.Outdated(workers), r.FirstInstances(workers)[0]), true)
	r.settle()
}

func TestForceAfterTheEndGoesOnFromThatRotation(t *testing.T) {
	const (
		closed = "policy: {timeZone: UTC, windows: [{days: [Sun], from: '12:00', to: '14:00'}]}\n"
		second = "- {name: db2, kind: StatefulSet, node: 1, volume: local}\n"
	)
	for name, c := range map[string]struct {
		scenario string
		left     int
	}{
		"another skipped node has gone": {"events: [{at: 15m, loseInstance: {node: 1}}]" + web + localData + second, 0},
		"an operator's skip stands":     {"events: [{at: 10s, skip: {node: 1}}]" + web + localData, 1},
		"the run was urgent":            {closed + "events: [{at: 1m, rotateNow: true}]" + web + localData, 0},
		"a held image was asked for":    {"events: [{at: 10s, request: abort}, {at: 5m, request: rotate}]" + web + localData, 0},
	} {
		t.Run(name, func(t *testing.T) {
			r := build(t, "automation: {}\nnodes: 2\n"+c.scenario).wait(20 * time.Minute)
			r.send(api.Request{Action: api.ForceNode, Group: workers, Node: r.FirstInstances(workers)[0]}, api.Started, "")
			r.untilEnded(workers)
			equal(t, "outdated", fmt.Sprint(r.Outdated(workers)), fmt.Sprint(r.FirstInstances(workers)[1:1+c.left]))
			r.settle()
		})
	}
}

func TestSkipOfANodeWhoseReplacementIsBootingKeepsToTheSurge(t *testing.T) {
	const text = "automation: {maxExtraInstances: 1}\ngroups: [{nodes: 3, loadBalancer: {deregistrationDelay: 10s}}]"
	r := build(t, text+web).wait(time.Minute)
	r.send(api.Request{Action: api.SkipNode, Group: workers, Node: r.Rotation(workers).InFlight[0].Instance}, api.Accepted, "")
	r.wait(20 * time.Minute)
	equal(t, "the most extra instances", r.settle().PeakExtraInCluster, 1)
}
