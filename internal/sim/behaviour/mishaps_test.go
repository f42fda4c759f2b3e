package behaviour

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/replacement"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/sim/account"
	"github.com/noderoll/noderoll/internal/sim/kubernetes"
	"github.com/noderoll/noderoll/internal/sim/promises"
	"github.com/noderoll/noderoll/internal/sim/scenario"
)

// lingers lets the group do what it does after an ending, and checks that no pod has died of that.
func (r *run) lingers() *run {
	r.t.Helper()
	r.RunFor(r.t.Context(), 5*time.Minute)
	r.ends(rotation.Outcome(r.result.Outcome))
	equal(r.t, "pods killed", r.result.PodsKilled, 0)
	return r
}

func (r *run) perZone() string {
	counts := map[string]int{}
	for _, instance := range r.Group(group).Instances {
		counts[instance.Zone]++
	}
	return fmt.Sprint(slices.Sorted(maps.Values(counts)))
}

// failOtherNode makes the one of two nodes that is not in flight NotReady for a minute.
func (r *run) failOtherNode() {
	r.t.Helper()
	other := scenario.Node(fmt.Sprint(1 - r.order()[0]))
	r.must(r.Do(scenario.Action{NotReady: &scenario.Spell{Target: scenario.Target{Node: other}, For: policy.Duration{Duration: time.Minute}}}))
}

const behindBalancer = "groups: [{nodes: 3, loadBalancer: {deregistrationDelay: 10s}}]"

func TestZonesAreEvenedOutBeforeRebalancingIsResumed(t *testing.T) {
	t.Parallel()
	r := rotate(t, behindBalancer+"\npolicy: {order: oldest}"+webApps, rotation.Succeeded, "replaced 4 nodes").said("even out the zones")
	equal(t, "zones", r.perZone(), "[1 1 1]")
	r.lingers()
}

func TestRebalancingIsNotResumedOntoABadImage(t *testing.T) {
	t.Parallel()
	r := start(t, behindBalancer+"\npolicy: {order: newest, readyTimeout: 4m}"+webApps)
	r.until("the zones were uneven", func(stored *rotation.Rotation) bool { return stored.Totals.Replaced > 0 && r.perZone() == "[1 2]" })
	r.must(r.Do(scenario.Action{NewVersion: &scenario.Image{NeverReady: true}}))
	r.ends(rotation.Failed, "AZRebalance stays suspended").lingers()
}

func TestWriteThatSeemedToFailDoesNotEndTheExecution(t *testing.T) {
	t.Parallel()
	r := start(t, "nodes: 1")
	r.untilStage(replacement.Cleared)
	// The write takes effect, its reply is lost, and the SDK's retries are refused.
	admit, attempts := r.Account.Before, 0
	r.Account.Before = func(call *account.Call) error {
		if call.Action == "dynamodb:PutItem" {
			if attempts++; attempts == 2 || attempts == 3 {
				return account.Throttling()
			}
			r.Faults.LostReplies = float64(max(0, 2-attempts))
		}
		return admit(call)
	}
	equal(t, "executions", r.ends(rotation.Succeeded).result.Executions, 1)
}

func TestScaleInAfterExitStandbyIsNotAddedToOurOwn(t *testing.T) {
	t.Parallel()
	r := start(t, "nodes: 2\naccount: {scalesInAfterExitStandby: true, causeOmitsCapacities: true}")
	r.until("the replacement was in service", func(*rotation.Rotation) bool { return since(r.Now()) > time.Minute/2 })
	// The scale-in comes well after the next pass.
	r.Account.Timings.Standby = 10 * time.Second
	r.send(api.Abort)
	equal(t, "desired", r.ends(rotation.Aborted).lingers().asBegun().Group(group).Desired, 2)
}

func TestSurplusThatCannotBeDrainedIsNotLeftToAScaleIn(t *testing.T) {
	t.Parallel()
	r := start(t, "nodes: 1\naccount: {scalesInAfterExitStandby: true}\npolicy: {drainTimeout: 1m}"+webApps)
	r.untilStage(replacement.Draining)
	r.must(r.Do(addApp(t, "{name: held, kind: StatefulSet, pdbMaxUnavailable: 0}")))
	r.send(api.Abort)
	r.ends(rotation.Aborted, "could not be removed safely").lingers()
}

func TestSuspensionThatALateReadHidesIsStillUndone(t *testing.T) {
	t.Parallel()
	// The launch that the maximum held back comes just as the undo suspends launches, and shows before that does.
	r := rotate(t, `
groups: [{nodes: 3, max: 3}]
account: {readLag: 20s, standbyCountsTowardMax: true}
events: [{at: 62s, request: abort}]`, rotation.Aborted)
	if !slices.ContainsFunc(r.states, func(s state) bool { return slices.Contains(s.UndoLog.Suspended, fleet.Launch) }) {
		t.Error("Launch was never suspended")
	}
}

func TestOwnerWhoScalesIntoAWidenedMaximumKeepsTheirSize(t *testing.T) {
	t.Parallel()
	r := rotate(t, `
groups: [{nodes: 1, max: 1, loadBalancer: {deregistrationDelay: 10s}}]
policy: {maxSurge: 1}
events: [{step: terminate, scale: {desired: 2}}]`, rotation.Incomplete, "the maximum size is 2, and was 1")
	equal(t, "desired", r.Group(group).Desired, 2)
}

func TestSuccessWaitsForTheWorkloadOfAForcedPod(t *testing.T) {
	t.Parallel()
	r := rotate(t, `
nodes: 1
policy: {drainTimeout: 1m, onDrainTimeout: force}
apps: [{name: held, kind: Deployment, startSeconds: 120, pdbMaxUnavailable: 0}]`, rotation.Succeeded)
	equal(t, "Ready pods", r.Cluster.Totals().Ready, 1)
}

func TestSurgeShrinksWithTheGroupUntilTheInstancesAreAskedFor(t *testing.T) {
	t.Parallel()
	for _, balancer := range []string{"", ", loadBalancer: {deregistrationDelay: 10s}"} {
		r := rotate(t, `
groups: [{nodes: 4`+balancer+`}]
policy: {maxSurge: 100%}
events: [{step: standby, run: 2, scale: {desired: 2}}]`, rotation.Succeeded)
		equal(t, "desired", r.Group(group).Desired, 2)
	}
}

func TestUndoThatWaitsForAResizeSaysSo(t *testing.T) {
	t.Parallel()
	r := start(t, "groups: [{nodes: 2, loadBalancer: {deregistrationDelay: 10s}}]\npolicy: {maxSurge: 2}\naccount: {readLag: 20s}")
	r.until("the group was grown", func(stored *rotation.Rotation) bool { return stored.UndoLog.Desired.Resize != nil })
	r.send(api.Abort)
	r.ends(rotation.Aborted).said("last change to its size")
}

func TestNodesBeyondOnePassOfTerminationsSaySo(t *testing.T) {
	t.Parallel()
	r := start(t, "nodes: 101\npolicy: {strategy: terminateFirst, maxUnavailable: 100%, canary: false}")
	r.untilStage(replacement.Terminated)
	equal(t, "calls", len(r.said("terminated in one pass").calls(terminate)), 1)
	equal(t, "terminations", r.Rotation(group).Count(replacement.Terminated), 100)
}

func TestNodeKeepsItsTrafficIfItsReplacementFailsJustBeforeStandby(t *testing.T) {
	t.Parallel()
	r := start(t, "groups: [{nodes: 1, loadBalancer: {deregistrationDelay: 10s}}]")
	r.untilStage(replacement.Releasing)
	r.must(r.Do(scenario.Action{LoseInstance: &scenario.Target{Node: scenario.Newest}}))
	r.ends(rotation.Succeeded).said("its replacement", "is not Ready")
}

func TestDrainGoesOnWhenTheOwnersScaleInTakesItsReplacement(t *testing.T) {
	t.Parallel()
	r := start(t, "nodes: 2\npolicy: {maxSurge: 2, canary: false}\napps: [{name: slow, kind: Deployment, replicas: 2, stopSeconds: 100}]")
	r.until("both were draining", func(stored *rotation.Rotation) bool { return stored.Count(replacement.Draining) == 2 })
	r.must(r.Do(scale(1)))
	r.ends(rotation.Succeeded, "replaced 2 nodes")
}

func TestNodeThatIsSentBackByTheOwnersScalingSaysWhatItWaitsFor(t *testing.T) {
	t.Parallel()
	r := start(t, "groups: [{nodes: 1, max: 4, loadBalancer: {deregistrationDelay: 10s}}]")
	r.untilStage(replacement.Releasing)
	r.must(r.Do(scale(3)))
	r.untilStage(replacement.Waiting)
	equal(t, "has a reason", r.Rotation(group).InFlight[0].Wait.Exists(), true)
	equal(t, "desired", r.ends(rotation.Succeeded).Group(group).Desired, 3)
}

func TestDrainedNodeKeepsServingWhileTheGroupIsShortOfTargets(t *testing.T) {
	t.Parallel()
	r := start(t, "groups: [{nodes: 2, loadBalancer: {deregistrationDelay: 10s}}]\npolicy: {strategy: terminateFirst}")
	r.untilStage(replacement.Drained)
	r.failOtherNode()
	r.ends(rotation.Succeeded).said("too few nodes are usable")
}

func TestCordonThatComesLateIsDecidedAgain(t *testing.T) {
	t.Parallel()
	r := start(t, "nodes: 2\npolicy: {strategy: terminateFirst}")
	r.untilStage(replacement.Cleared)
	// The drain is stored, its cordon is refused, and the other node fails meanwhile.
	admit := r.Cluster.Before
	r.Cluster.Before = func(request kubernetes.Request) int {
		if request.Writes && r.Rotation(group).Count(replacement.Draining) > 0 {
			r.Cluster.Before = admit
			admit(request)
			return http.StatusServiceUnavailable
		}
		return admit(request)
	}
	r.untilStage(replacement.Draining)
	r.failOtherNode()
	r.ends(rotation.Succeeded).said("too few nodes are usable")
}

func TestSurplusThatALateReadHidesInStandbyIsNotLeftThere(t *testing.T) {
	t.Parallel()
	r := start(t, "groups: [{nodes: 1, max: 4}]\naccount: {readLag: 20s, scalesInAfterExitStandby: true}")
	r.until("the replacement was seen", func(stored *rotation.Rotation) bool { return len(stored.Launches) > 0 })
	r.send(api.Abort)
	r.untilStage(replacement.Releasing)
	// The owner's change is read before the entry into Standby that follows it.
	r.must(r.Do(scenario.Action{Outage: &scenario.Outage{API: "autoscaling", Status: 503, For: policy.Duration{Duration: 5 * time.Second}}}))
	r.must(r.Do(scale(3)))
	equal(t, "desired", r.ends(rotation.Aborted).Group(group).Desired, 3)
}

func TestBalancerWhoseOnlyTargetFailsForAMomentStillGetsAHealthyReplacement(t *testing.T) {
	t.Parallel()
	r := start(t, "groups: [{nodes: 1, loadBalancer: {deregistrationDelay: 10s}}]")
	r.until("the replacement was Ready", func(stored *rotation.Rotation) bool {
		return len(stored.Launches) > 0 && r.Cluster.Usable(stored.Launches[0].Instance)
	})
	r.must(r.Do(scenario.Action{NotReady: &scenario.Spell{Target: scenario.Target{Node: "0"}, For: policy.Duration{Duration: time.Second}}}))
	r.ends(rotation.Succeeded).said("is not healthy in")
}

func TestOutdatedNodeThatIsStillStartingIsNotCountedAsUsable(t *testing.T) {
	t.Parallel()
	r := prepare(t, `
nodes: 1
policy: {strategy: terminateFirst, order: oldest}
apps: [{name: agent, kind: DaemonSet, startSeconds: 45}]`)
	r.must(r.Do(scale(2)))
	for len(r.Group(group).Instances) < 2 || !promises.IsReady(r.Cluster.Node(r.Group(group).Instances[1].ID)) {
		r.RunFor(t.Context(), time.Second)
	}
	r.must(r.Do(scenario.Action{NewVersion: &scenario.Image{}}))
	r.request().ends(rotation.Succeeded, "replaced 2 nodes").said("has no Ready pod of")
}

func TestOwnersScaleInThatIsHeldBackDoesNotKeepADrainedNodeRunning(t *testing.T) {
	t.Parallel()
	rotate(t, `
groups: [{nodes: 3, max: 6, loadBalancer: {kind: classic, deregistrationDelay: 10s}}]
account: {suspensionRefusesTerminate: true}
events: [{at: 25s, scale: {desired: 1}}, {at: 70s, revert: true}]`, rotation.Succeeded).sized(1, 6)
}

func TestExcessDoesNotKeepDrainedNodesFromTheirTermination(t *testing.T) {
	t.Parallel()
	rotate(t, `
groups: [{nodes: 4, max: 6, launch: parameter}]
policy: {maxSurge: 100%, maxUnavailable: 2, canary: false}
account: {readLag: 20s, scalesInAfterExitStandby: true, suspensionRefusesTerminate: true}
events: [{at: 55s, revert: true}]`, rotation.Succeeded)
}

func TestFailedLaunchThatCannotBeRemovedIsKeptForADeadNodeAndNamesItsFault(t *testing.T) {
	t.Parallel()
	r := rotate(t, `
groups: [{nodes: 1, max: 2, newImage: {kubeletVersion: v1.36.0}}]
apps: [{name: web, kind: Deployment, replicas: 2}]
policy: {drainTimeout: 4m}
events: [{at: 20s, loseInstance: {node: parked}}]`, rotation.Failed, "has kubelet 1.36", "has nowhere to go")
	r.sized(1, 2)
	equal(t, "Ready pods", r.Cluster.Totals().Ready, 2)
}
