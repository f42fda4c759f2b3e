package behaviour

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/noderoll/noderoll/internal/capacity"
	"github.com/noderoll/noderoll/internal/replacement"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/sim/account"
)

// blockers are apps whose one pod is on node 0 and cannot be evicted, by what the reason must say.
var blockers = map[string]string{
	"pod default/x- is held by budget default/x, which never allows": "kind: StatefulSet, pdbMinAvailable: 1",
	"more than one budget (default/x, default/x-second)":             "kind: Deployment, pdbMaxUnavailable: 1, secondBudget: true",
	"has no controller":                     "kind: Pod",
	"keeps data on this node":               "kind: StatefulSet, volume: local",
	"is marked karpenter.sh/do-not-disrupt": "kind: Deployment, annotations: {karpenter.sh/do-not-disrupt: true}",
	"safe-to-evict=false":                   "kind: Deployment, annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: false}",
	"is running Job default/x":              "kind: Job, runSeconds: 200000",
}

func TestBlockedNodeIsSkippedAndNamedWhileTheOthersFinish(t *testing.T) {
	t.Parallel()
	for reason, app := range blockers {
		t.Run(reason, func(t *testing.T) {
			t.Parallel()
			parts := strings.Split(reason, "- ")
			r := rotate(t, "groups: [{nodes: 3, min: 3, max: 3}]"+webApps+"- {name: x, node: 0, "+app+"}", rotation.Incomplete,
				append(parts, "replaced 2 nodes, 1 still outdated")...).said(parts...)
			equal(t, "outdated", fmt.Sprint(r.Outdated(group)), fmt.Sprint(r.FirstInstances(group)[:1]))
			equal(t, "instances", len(r.Group(group).Instances), 3)
			equal(t, "deletions", len(r.calls("delete pods")), 0)
		})
	}
}

func TestNextNodeInheritsTheReplacementOfASkippedOne(t *testing.T) {
	t.Parallel()
	r := start(t, "nodes: 4\npolicy: {headStart: false}\napps:\n- {name: x, kind: Deployment, count: 4}")
	r.untilStage(replacement.Waiting)
	first := slices.Index(r.FirstInstances(group), r.Rotation(group).InFlight[0].Instance)
	r.must(r.Do(addApp(t, fmt.Sprintf("{name: bare, kind: Pod, node: %d}", first))))
	r.ends(rotation.Incomplete, "replaced 3 nodes", "default/bare")
	equal(t, "terminations, with none of a surplus", len(r.calls(terminate)), 3)
	equal(t, "the second move's way", r.moves()[1].Strategy, capacity.Surge)
	between(t, "held", r.moves()[0].LongestBlock.Until.Sub(r.moves()[0].LongestBlock.Since), 15*time.Minute, 17*time.Minute)
}

func TestDrainTimeoutStopsOrForcesAsThePolicySays(t *testing.T) {
	t.Parallel()
	const stuck = "nodes: 3" + webApps + "- {name: x, kind: Deployment, replicas: 3, stopSeconds: 60, pdbMaxUnavailable: 0}\n"
	rotate(t, stuck+"policy: {onDrainTimeout: stop, drainTimeout: 5m}", rotation.Incomplete, "timed out", "budget default/x").asBegun()

	r := rotate(t, stuck+"policy: {onDrainTimeout: force, drainTimeout: 5m}", rotation.Succeeded).said("forcing the drain")
	equal(t, "deletions", len(r.calls("delete pods")), 3)
	equal(t, "pods killed", r.result.PodsKilled, 0)
	equal(t, "recorded", strings.HasPrefix(fmt.Sprint(r.moves()[0].Forced), "[deleted default/x-"), true)
}

func TestWorkloadWithNoBudgetIsTreatedAsHavingOne(t *testing.T) {
	t.Parallel()
	for app, want := range map[string]int{
		"kind: Deployment, replicas: 2, startSeconds: 480":                  1,
		"kind: Deployment, replicas: 10, startSeconds: 20":                  7,
		"kind: StatefulSet, replicas: 6, startSeconds: 20, stopSeconds: 20": 5,
	} {
		t.Run(app, func(t *testing.T) {
			r := start(t, "nodes: 2\npolicy: {maxSurge: 2, canary: false}\napps:\n- {name: x, "+app+"}\n- {name: huge, kind: Deployment, cpu: 100}")
			lowest := r.lowestReady("x")
			r.ends(rotation.Succeeded).said("which has no budget")
			equal(t, "fewest Ready pods", *lowest, want)
		})
	}
}

func TestSingleReplicaStartsFirstUnlessDeclined(t *testing.T) {
	t.Parallel()
	const single = "nodes: 2\napps:\n- {name: x, kind: Deployment, startSeconds: 30, pdbMinAvailable: 1}\n"
	rotate(t, single+"policy: {startFirst: false}", rotation.Incomplete, "budget default/x")

	r := start(t, single)
	lowest := r.lowestReady("x")
	r.ends(rotation.Succeeded)
	equal(t, "fewest Ready pods", *lowest, 1)
	equal(t, "restarts", len(r.calls("patch deployments")), 1)

	for _, app := range []string{"kind: Deployment, recreate: true", "kind: StatefulSet"} {
		r := rotate(t, "nodes: 2\napps:\n- {name: x, "+app+"}", rotation.Succeeded)
		equal(t, app+": restarts", len(r.calls("patch deployments")), 0)
	}
}

func TestLongGracePeriodIsWaitedOutButADeadNodesPodsAreNot(t *testing.T) {
	t.Parallel()
	r := prepare(t, `
nodes: 2
policy: {headStart: false}
apps:
- {name: stuck, kind: StatefulSet, node: 0, stopSeconds: 20}
- {name: slow, kind: Deployment, node: 1, stopSeconds: 1200}`)
	r.must(r.Outside(group, func() error { r.Cluster.SetReady(r.FirstInstances(group)[0], false); return nil }))
	r.request().ends(rotation.Succeeded)
	dead, slow := r.moves()[0], r.moves()[1]
	equal(t, "recorded", fmt.Sprint(dead.Forced), "[did not wait further for default/stuck-0, long past their grace period]")
	between(t, "the slow pod's drain", slow.Times.Drained.Sub(slow.Times.Cordoned), 20*time.Minute, 21*time.Minute)
	equal(t, "deletions", len(r.calls("delete pods")), 0)
}

func TestJobsFinishUntouchedOnACordonedNode(t *testing.T) {
	t.Parallel()
	r := prepare(t, "nodes: 1\npolicy: {drainTimeout: 3h}")
	r.must(r.Do(addApp(t, "{name: first, kind: Job, node: 0, runSeconds: 5400}")))
	r.request().untilStage(replacement.Cleared)
	r.must(r.Do(addApp(t, "{name: late, kind: Job, node: 0, runSeconds: 6000}")))
	r.ends(rotation.Succeeded).said("Job default/late")
	equal(t, "evictions", len(r.calls(evict)), 0)
	between(t, "terminated", since(r.calls(terminate)[0].At), 6000*time.Second, 6300*time.Second)
}

func TestOnlyApplicationPodsAreEvictedAndAwaited(t *testing.T) {
	t.Parallel()
	r := rotate(t, `
nodes: 1
apps:
- {name: app, kind: StatefulSet, stopSeconds: 120}
- {name: logs, kind: DaemonSet}
- {name: proxy, kind: MirrorPod}
- {name: done, kind: Pod, finished: true}`, rotation.Succeeded)
	evictions := r.calls(evict)
	equal(t, "evictions", len(evictions), 1)
	between(t, "from eviction to termination", r.calls(terminate)[0].At.Sub(evictions[0].At), 120*time.Second, 140*time.Second)
}

func TestPodThatToleratesTheCordonLeavesWhileItsNodeIsTheFullerOne(t *testing.T) {
	t.Parallel()
	r := rotate(t, `
groups: [{nodes: 1}]
apps:
- {name: big, kind: StatefulSet, cpu: 4}
- {name: clingy, kind: StatefulSet, tolerateAll: true, cpu: 100m, startSeconds: 5}
`, rotation.Succeeded)
	equal(t, "evictions", len(r.calls(evict)), 2)
}

func TestPodThatKeepsComingBackIsEvictedABoundedNumberOfTimes(t *testing.T) {
	t.Parallel()
	r := rotate(t, "nodes: 1\napps: [{name: clingy, kind: Deployment, replicas: 4, cpu: 1, tolerateAll: true}]",
		rotation.Incomplete, "pod default/clingy-", "keeps coming back")
	between(t, "evictions", len(r.calls(evict)), 5, 16)
}

func TestForceEndsTheDrainOfAPodThatKeepsComingBack(t *testing.T) {
	t.Parallel()
	r := rotate(t, "nodes: 1\npolicy: {onDrainTimeout: force, drainTimeout: 1m}\napps: [{name: clingy, kind: Deployment, replicas: 4, cpu: 1, tolerateAll: true}]", rotation.Succeeded)
	between(t, "deletions", len(r.calls("delete pods")), 1, 2)
	equal(t, "recorded", strings.Contains(fmt.Sprint(r.moves()[0].Forced), "left default/clingy-"), true)
}

func TestHardTopologySpreadDoesNotDeadlock(t *testing.T) {
	t.Parallel()
	r := start(t, "nodes: 3\napps:\n- {name: x, kind: Deployment, replicas: 6, startSeconds: 10, zoneSpread: true}\n"+
		"- {name: db, kind: StatefulSet, replicas: 3, hostAntiAffinity: true, pdbMaxUnavailable: 1}")
	equal(t, "Ready at the end", r.ends(rotation.Succeeded).Cluster.Totals().Ready, 9)
}

func TestPodThatAnEmptyNodeKeepsPendingGetsItsTimeOnceThatNodeHasGone(t *testing.T) {
	t.Parallel()
	for _, text := range []string{
		"groups: [{nodes: 3, loadBalancer: {deregistrationDelay: 15m}}]\n" +
			"apps: [{name: web, kind: Deployment, replicas: 3, startSeconds: 60, zoneSpread: true}]",
		"nodes: 2\npolicy: {strategy: terminateFirst, postDrainDelay: 15m}\n" +
			"apps: [{name: web, kind: Deployment, replicas: 2, startSeconds: 60, hostAntiAffinity: true}]",
	} {
		rotate(t, text, rotation.Succeeded)
	}
}

func TestPodWithAZonalVolumeMovesOnlyWhenItsZoneHasRoom(t *testing.T) {
	t.Parallel()
	const db = "nodes: 3\napps:\n- {name: db, kind: StatefulSet, node: 2, cpu: 1, volume: zonal}\n"
	rotate(t, db, rotation.Succeeded)

	r := prepare(t, db)
	zone := r.zoneOf(r.FirstInstances(group)[2])
	r.must(r.Outside(group, func() error {
		return r.Account.AutoScaling.FailLaunches(group, account.LaunchFailure{Message: "no capacity", Zone: zone})
	}))
	r.request().ends(rotation.Incomplete, "pod default/db-0 needs volume ", "no node in "+zone)
	equal(t, "evictions", len(r.calls(evict)), 0)
}

func TestTerminationWaitsForTheEvictedPodsVolumeUpToADeadline(t *testing.T) {
	t.Parallel()
	// The first node is kept in any case, until its pod is Ready on the new image.
	const db = "groups: [{nodes: 2, zones: 1}]\napps:\n" +
		"- {name: db, kind: StatefulSet, replicas: 2, hostAntiAffinity: true, volume: zonal, detachSeconds: %d}"
	m := rotate(t, fmt.Sprintf(db, 40), rotation.Succeeded).said("volumes to detach").moves()[1]
	between(t, "from drained to terminated", m.Times.Terminated.Sub(m.Times.Drained), 35*time.Second, 50*time.Second)
	equal(t, "forced", len(m.Forced), 0)

	m = rotate(t, fmt.Sprintf(db, 500), rotation.Succeeded).moves()[1]
	equal(t, "reported", strings.Contains(fmt.Sprint(m.Forced), "did not wait further for volumes"), true)
}

func TestOutageOfTheClusterTerminatesNothingAndTimesNothingOut(t *testing.T) {
	t.Parallel()
	for _, status := range []int{401, 403, 503} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			t.Parallel()
			text := fmt.Sprintf("nodes: 3\npolicy: {drainTimeout: 5m, onDrainTimeout: force}\nevents: [{step: drain, run: 2, outage: {api: kubernetes, for: 10m, status: %d}}]", status)
			r := start(t, text+webApps)
			r.until("the outage", func(stored *rotation.Rotation) bool { return stored.CallFailure.Exists() })
			r.RunFor(t.Context(), 9*time.Minute)
			equal(t, "terminations and parkings", fmt.Sprint(len(r.calls(terminate)), len(r.calls("EnterStandby"))), "0 1")
			r.ends(rotation.Succeeded).said("cannot read the cluster")
			equal(t, "deletions", len(r.calls("delete pods")), 0)
		})
	}
}

func TestOutageThatLastsIsUndoneOnceItEnds(t *testing.T) {
	t.Parallel()
	rotate(t, "nodes: 3\nevents: [{at: 30s, outage: {api: kubernetes, for: 45m}}]"+webApps, rotation.Failed, "has kept failing").untouched()
}

func TestHeadStartMovesSlowPodsEarlyAndOnce(t *testing.T) {
	t.Parallel()
	const fleet = "nodes: 12" + webApps + "- {name: db, kind: StatefulSet, replicas: 3, cpu: 1, startSeconds: 90, stopSeconds: 20, pdbMaxUnavailable: 1}\n" +
		"- {name: stream, kind: Deployment, replicas: 3, cpu: 1, stopSeconds: 180}\n"
	with := rotate(t, fleet+"policy: {maxSurge: 2}", rotation.Succeeded)
	without := rotate(t, fleet+"policy: {maxSurge: 2, headStart: false}", rotation.Succeeded)
	between(t, "seconds", with.result.Seconds, with.result.FloorSeconds*0.9, without.result.Seconds*0.8)
	equal(t, "moves per pod", with.result.MovesPerPod, 1)
}

func TestHeadStartLeavesSingleReplicasAndFullNodesAlone(t *testing.T) {
	t.Parallel()
	for name, app := range map[string]string{
		"single replicas": "count: 6, cpu: 1",
		"no room":         "replicas: 6, cpu: 7500m",
	} {
		r := start(t, "nodes: 6\napps:\n- {name: x, kind: Deployment, stopSeconds: 100, "+app+"}")
		if r.RunUntil(t.Context(), r.terminatingOnOpenNode) {
			t.Fatalf("%s: a pod was evicted from a node that is not cordoned", name)
		}
		r.ends(rotation.Succeeded)
	}
}

func (r *run) terminatingOnOpenNode() bool {
	for _, id := range r.FirstInstances(group) {
		for _, pod := range r.Cluster.Pods(id) {
			if pod.Terminating && !r.Cluster.Node(id).Spec.Unschedulable {
				return true
			}
		}
	}
	return false
}
