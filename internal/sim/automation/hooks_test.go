package automation

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"

	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/interruption"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/sim"
)

// hooked is a current group of three with noderoll's hook, whose first instance somebody terminates after a minute.
func hooked(automation, heartbeat, events, apps string) string {
	return fmt.Sprintf(`
automation: {%s}
groups: [{change: nothing, lifecycleHook: {heartbeat: %s}}]
events: [{at: 1m, terminate: {node: 0}}, %s]`, automation, heartbeat, events) + web + apps
}

func TestScaleInOfFiftyKillsNoPod(t *testing.T) {
	r := build(t, `
automation: {dropEvents: 0.5, repeatEvents: 0.5}
groups: [{nodes: 60, change: nothing, lifecycleHook: {}}]
apps:
- {name: web, kind: Deployment, replicas: 80, cpu: 100m, startSeconds: 10, stopSeconds: 5}
- {name: api, kind: Deployment, replicas: 40, cpu: 100m, startSeconds: 10, stopSeconds: 5, pdbMaxUnavailable: 8}
- {name: db, kind: StatefulSet, replicas: 6, cpu: 1, startSeconds: 10, stopSeconds: 5}
- {name: agent, kind: DaemonSet}
events: [{at: 1m, scale: {desired: 10}}]`)
	lowest := map[*int]int{r.lowestReady("web"): 60, r.lowestReady("api"): 32, r.lowestReady("db"): 5}
	result := r.settle()
	equal(t, "pods killed", result.PodsKilled, 0)
	equal(t, "hooks completed", len(r.calls(complete)), 50)
	equal(t, "deletions", len(r.calls(remove)), 0)
	for got, want := range lowest {
		equal(t, "fewest Ready pods", *got, want)
	}
	records, err := r.Store().EndedInterruptions(t.Context(), workers)
	r.must(err)
	found := 0
	for _, e := range records {
		found += e.Found
	}
	equal(t, "evictions, at one for each pod", len(r.calls(evict)), found)
	r.alerts()
}

func TestFiftyMinuteDrainOutlivesTokensCrashesAndTheHeartbeatTimeout(t *testing.T) {
	r := build(t, "account: {crashes: 0.02, lostReplies: 0.05}"+hooked("", "5m", "{at: 51m, removeBudget: {name: db}}", stuck))
	r.wait(40 * time.Minute)
	open, err := r.Store().Interruptions(t.Context())
	r.must(err)
	if wait := open[0].Value.Wait; !strings.Contains(wait.Message, "budget default/db") || !wait.Deadline.After(r.Now()) {
		t.Errorf("the drain waits for %+v", wait)
	}
	equal(t, "pods killed", r.settle().PodsKilled, 0)
	between(t, "the end", r.evacuated(interruption.Drained).Times.Ended, 52*time.Minute, 55*time.Minute)
	r.alerts("Drain Blocked")
}

func TestBlockedPodIsDeletedInTimeForTheHooksRealDeadline(t *testing.T) {
	r := build(t, hooked("", "30s", "", stuck))
	equal(t, "pods killed", r.settle().PodsKilled, 0)
	// 100 heartbeats end at 51 minutes, and the pod's grace period is two.
	between(t, "the deletion", r.calls(remove)[0].At, 47*time.Minute, 49*time.Minute)
	between(t, "the completion", r.calls(complete)[0].At, 49*time.Minute, 51*time.Minute)
	equal(t, "the record", fmt.Sprint(r.evacuated(interruption.Forced).Forced), "[deleted default/db-0 as the deadline neared]")
	if beats := r.calls(heartbeat); beats[len(beats)-1].At.After(r.calls(complete)[0].At) {
		t.Error("heartbeats went on after the completion")
	}
	r.alerts("Drain Blocked")
}

func TestInstanceIsKeptThroughAClusterOutage(t *testing.T) {
	for _, status := range []int{401, 403, 503} {
		r := build(t, hooked("", "2m", fmt.Sprintf("{at: 50s, outage: {api: kubernetes, for: 10m, status: %d}}", status), ""))
		equal(t, "pods killed", r.settle().PodsKilled, 0)
		between(t, "the end", r.evacuated(interruption.Drained).Times.Ended, 10*time.Minute+50*time.Second, 13*time.Minute)
	}
}

func TestSweepFindsAHookWhoseEventWasLost(t *testing.T) {
	r := build(t, hooked("dropEvents: 1", "30m", "", ""))
	equal(t, "pods killed", r.settle().PodsKilled, 0)
	between(t, "the end", r.evacuated(interruption.Drained).Times.Ended, 10*time.Minute, 11*time.Minute)
}

func TestStoppedDrainIsTakenUpAgain(t *testing.T) {
	r := build(t, hooked("", "1m", "{at: 5m, removeBudget: {name: db}}", stuck)).wait(2 * time.Minute)
	r.must(r.StopExecution(r.Executions()[0].ARN))
	equal(t, "pods killed", r.settle().PodsKilled, 0)
	r.evacuated(interruption.Drained)
}

func TestLongDrainGoesOnInAFreshExecution(t *testing.T) {
	r := build(t, hooked("", "5m", "{at: 5m, removeBudget: {name: db}}", stuck)).wait(2 * time.Minute)
	answer, err := r.Invoke(t.Context(), "evacuate", fmt.Appendf(nil, `{"execution": %q, "leads": true, "rounds": 799}`, r.Executions()[0].Name))
	r.must(err)
	equal(t, "the old execution is done", strings.Contains(string(answer), `"done":true`), true)
	r.wait(time.Minute)
	equal(t, "executions", r.Executions()[0].Status+" "+r.Executions()[1].Status, "SUCCEEDED RUNNING")
	equal(t, "pods killed", r.settle().PodsKilled, 0)
}

func TestMissingNodeEndsOurHookAtOnceAndNoOther(t *testing.T) {
	r := build(t, hooked("", "30m", "", ""))
	id := r.FirstInstances(workers)[0]
	r.must(r.Account.Do(&autoscaling.PutLifecycleHookInput{
		AutoScalingGroupName: new(workers), LifecycleHookName: new("theirs"), LifecycleTransition: new(fleet.HookTransition),
	}))
	r.Cluster.Remove(id)
	r.wait(70 * time.Second)
	equal(t, "completions", len(r.calls(complete)), 1)
	for _, delivery := range r.Deliveries {
		r.Publish(delivery.Payload)
	}
	r.wait(20 * time.Minute)
	instance, _ := r.Account.EC2.Instance(id)
	equal(t, "the state, while the other hook waits", fleet.State(instance.State), fleet.Hooked)
	equal(t, "completions", len(r.calls(complete)), 1)
	r.settle()
	between(t, "the last execution", r.Executions()[len(r.Executions())-1].Stopped, 0, 61*time.Minute)
	r.alerts()
}

func TestMissingNodeProvesNothingInAClusterWithNoneOfOurs(t *testing.T) {
	r := build(t, "automation: {}\ngroups: [{change: nothing, lifecycleHook: {}}]\nevents: [{at: 1m, scale: {desired: 2}}]")
	for _, id := range r.FirstInstances(workers) {
		r.Cluster.Remove(id)
	}
	r.wait(15 * time.Minute)
	equal(t, "completions", len(r.calls(complete)), 0)
	r.alerts("check that this is the right cluster")
}

func TestRotationsOwnTerminationsAreNotHeldUp(t *testing.T) {
	r := build(t, "automation: {}\ngroups: [{nodes: 2, lifecycleHook: {}}]"+web)
	equal(t, "outcome", r.settle().Outcome, string(rotation.Succeeded))
	for i, call := range r.calls("TerminateInstanceInAutoScalingGroup") {
		at := call.At.Sub(sim.Epoch)
		between(t, "the completion", r.calls(complete)[i].At, at, at+10*time.Second)
	}
	records, err := r.Store().EndedInterruptions(t.Context(), workers)
	r.must(err)
	equal(t, "records besides the rotation's", len(records), 0)
}

func TestSpotNoticeDrainsAtOnceAndForcesInTime(t *testing.T) {
	r := build(t, `
automation: {repeatEvents: 1}
groups: [{change: nothing}]
events: [{at: 1m, interrupt: {node: 0}}]`+web+"- {name: bare, kind: Pod, node: 0, stopSeconds: 20}")
	equal(t, "pods killed", r.settle().PodsKilled, 0)
	between(t, "the first eviction", r.calls(evict)[0].At, time.Minute, 66*time.Second)
	between(t, "the deletion", r.calls(remove)[0].At, 115*time.Second, 125*time.Second)
	r.evacuated(interruption.Forced)
	r.alerts()
}

func TestRotationLeavesTheCordonOfASpotDrain(t *testing.T) {
	r := build(t, "automation: {}\ngroups: [{lifecycleHook: {}}]\nevents: [{at: 30s, interrupt: {node: 2}}]"+web).wait(2 * time.Minute)
	equal(t, "cordoned", r.Cluster.Node(r.FirstInstances(workers)[2]).Spec.Unschedulable, true)
	result := r.settle()
	equal(t, "pods killed", result.PodsKilled, 0)
	equal(t, "outdated instances", result.OldLeft, 0)
}
