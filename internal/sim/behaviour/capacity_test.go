package behaviour

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/noderoll/noderoll/internal/capacity"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/replacement"
	"github.com/noderoll/noderoll/internal/rotation"
)

const agent = "- {name: agent, kind: DaemonSet, startSeconds: 5}\n"

func TestBadImageCostsNoPodAndLeavesTheGroupAsItWas(t *testing.T) {
	t.Parallel()
	for image, fault := range map[string]string{
		"neverJoins: true":       "has not joined the cluster",
		"neverReady: true":       "is not Ready",
		"breaksDaemonSets: true": "has no Ready pod of DaemonSet default/agent",
		"startupTaint: {key: node.cilium.io/agent-not-ready, for: 1h}": "has the taint node.cilium.io/agent-not-ready",
	} {
		for _, sizes := range []string{"min: 0", "min: 4, max: 4", "min: 4, max: 4, loadBalancer: {}"} {
			t.Run(image+", "+sizes, func(t *testing.T) {
				t.Parallel()
				text := fmt.Sprintf("groups: [{nodes: 4, %s, newImage: {%s}}]\npolicy: {maxSurge: 2}", sizes, image)
				r := rotate(t, text+webApps+agent, rotation.Failed, "the replacement i-", fault, "To revert, point the group at version 1").untouched()
				equal(t, "the target is blamed", r.Rotation(group).Undo.BadTarget, true)
				between(t, "given up after", since(r.Rotation(group).Undo.Since), 12*time.Minute, 14*time.Minute)
			})
		}
	}
}

func TestCanaryStopsAnImageOnWhichAppsFail(t *testing.T) {
	t.Parallel()
	r := start(t, "groups: [{nodes: 4, newImage: {breaksApps: true}}]\npolicy: {maxSurge: 4}"+webApps)
	lowest := r.lowestReady("web")
	r.ends(rotation.Failed, "the canary failed: pod default/web-").asBegun()
	equal(t, "fewest Ready pods", *lowest, 6)
	equal(t, "Ready pods at the end", r.Cluster.Totals().Ready, 8)
}

func TestTerminateFirstTriesABadImageOnOneNodeOnly(t *testing.T) {
	t.Parallel()
	text := "groups: [{nodes: 6, newImage: {neverJoins: true}}]\npolicy: {strategy: terminateFirst, maxUnavailable: 3}"
	equal(t, "old nodes left", rotate(t, text+webApps, rotation.Failed, "has not joined").result.OldLeft, 5)
}

func TestNoPodMovesUntilTheReplacementIsUsable(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ scenario, reason string }{
		"a slow DaemonSet": {"nodes: 2" + webApps + "- {name: dns, kind: DaemonSet, startSeconds: 240}\n" +
			"- {name: gpu, kind: DaemonSet, nodeSelector: {gpu: yes}}", "DaemonSet default/dns"},
		"a start-up taint": {"groups: [{nodes: 2, newImage: {startupTaint: {key: example.com/boot, for: 4m}}}]\n" +
			"policy: {startupTaints: [example.com/boot]}" + webApps, "has the taint example.com/boot"},
		"a label gate": {"groups: [{nodes: 2, newImage: {lateLabel: {key: ready, value: yes, after: 4m}}}]\n" +
			"policy: {readinessGates: [{matchLabels: {ready: yes}}]}" + webApps, "lacks the label ready=yes"},
		"a stability period": {"nodes: 2\npolicy: {minReady: 4m}" + webApps, "Ready for less than 4m"},
	} {
		t.Run(name, func(t *testing.T) {
			r := rotate(t, c.scenario, rotation.Succeeded).said(c.reason)
			between(t, "first eviction", since(r.calls(evict)[0].At), 285*time.Second, 7*time.Minute)
		})
	}
}

func TestLaunchThatFailsForCapacityIsReportedAndNotBlamedOnTheImage(t *testing.T) {
	t.Parallel()
	const full = "groups: [{nodes: 4, min: 4, max: 4}]\nevents: [{at: 0s, failLaunches: {for: %s}}]" + webApps
	r := rotate(t, fmt.Sprintf(full, "2h"), rotation.Failed, "not enough capacity", "try again later").untouched()
	equal(t, "the target is blamed", r.Rotation(group).Undo.BadTarget, false)
	rotate(t, fmt.Sprintf(full, "5m"), rotation.Succeeded).said("cannot launch a replacement", "terminateFirst")
}

func TestLaunchThatFailsOnTheTemplateBlamesIt(t *testing.T) {
	t.Parallel()
	r := rotate(t, "nodes: 2\nevents: [{at: 0s, failLaunches: {message: The security group does not exist}}]", rotation.Failed, "security group")
	equal(t, "the target is blamed", r.Rotation(group).Undo.BadTarget, true)
}

func TestEachDrainNeedsALiveReplacementOfItsOwn(t *testing.T) {
	t.Parallel()
	for _, event := range []string{"{at: 30s, loseInstance: {node: newest}}", "{at: 55s, notReady: {node: newest, for: 8m}}"} {
		r := start(t, "nodes: 4\npolicy: {maxSurge: 2, canary: false}\nevents: ["+event+"]"+webApps)
		r.ends(rotation.Succeeded)
		replacements := map[string]bool{"": true}
		for _, m := range r.moves() {
			replacements[m.Replacement] = true
		}
		equal(t, "distinct replacements", len(replacements)-1, 4)
	}
}

func TestDrainStandsStillWhileItsReplacementIsNotReady(t *testing.T) {
	t.Parallel()
	r := start(t, "nodes: 2\npolicy: {headStart: false}\napps:\n- {name: db, kind: StatefulSet, replicas: 6, startSeconds: 20, stopSeconds: 5}")
	r.untilStage(replacement.Draining)
	r.RunFor(t.Context(), 2*time.Second)
	replacement, evicted := r.Rotation(group).InFlight[0].Replacement, len(r.calls(evict))
	setReady := func(ready bool) {
		r.must(r.Outside(group, func() error { r.Cluster.SetReady(replacement, ready); return nil }))
	}
	setReady(false)
	r.RunFor(t.Context(), 4*time.Minute)
	equal(t, "evictions", len(r.calls(evict)), evicted)
	setReady(true)
	r.ends(rotation.Succeeded).said("its replacement " + replacement + " is not Ready")
}

// Somebody sets desired capacity before each step in turn, in a rotation and in its undo.
func TestDesiredCapacitySetByOthersStands(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		group, events string
		outcome       rotation.Outcome
	}{
		"surge":         {"", "", rotation.Succeeded},
		"load-balanced": {", loadBalancer: {deregistrationDelay: 10s}", "", rotation.Succeeded},
		"abort":         {"", ", {at: 60s, request: abort}", rotation.Aborted},
	} {
		for _, desired := range []int{3, 9} {
			for run := 1; run <= 5; run++ {
				t.Run(fmt.Sprintf("%s/to %d/at standby %d", name, desired, run), func(t *testing.T) {
					t.Parallel()
					text := fmt.Sprintf("groups: [{nodes: 5, max: 12%s}]\nevents: [{step: standby, run: %d, scale: {desired: %d}}%s]", c.group, run, desired, c.events)
					r := rotate(t, text, c.outcome)
					equal(t, "desired", r.Group(group).Desired, desired)
					equal(t, "instances", len(r.Group(group).Instances), desired)
				})
			}
		}
	}
}

func TestLargeSurgeIsParkedInChunks(t *testing.T) {
	t.Parallel()
	r := start(t, "nodes: 60\npolicy: {maxSurge: 24}")
	r.untilStage(replacement.Waiting)
	equal(t, "calls", len(r.calls("EnterStandby")), 2)
	equal(t, "parked", r.Rotation(group).Count(replacement.Waiting), 24)
	equal(t, "extra instances", r.ends(rotation.Succeeded).result.PeakExtraInstances, 24)
}

func TestStaleAndThrottledReadsOnlySlowARotation(t *testing.T) {
	t.Parallel()
	for _, settings := range []string{"", ", loadBalancer: {deregistrationDelay: 10s}"} {
		r := prepare(t, "groups: [{nodes: 3, zones: 1"+settings+"}]\naccount: {readLag: 10s}"+webApps).request()
		r.Faults.Throttle = 1.0 / 3
		equal(t, "terminations", len(r.ends(rotation.Succeeded).calls(terminate)), 3)
	}
}

func TestAutoScalingReadsPerPassDoNotGrowWithTheNodesInFlight(t *testing.T) {
	t.Parallel()
	for _, surge := range []int{1, 30} {
		r := rotate(t, fmt.Sprintf("nodes: 30\npolicy: {maxSurge: %d}", surge), rotation.Succeeded)
		// Each step reads its rotation once, and discover its control too.
		between(t, "group reads", len(r.calls("DescribeAutoScalingGroups")), 1, len(r.calls("GetItem")))
		equal(t, "instance reads", len(r.calls("DescribeAutoScalingInstances")), 0)
	}
}

func TestRebalancingIsSuspendedFirstAndRestoredAsItWas(t *testing.T) {
	t.Parallel()
	for _, suspended := range []string{"[]", "[AZRebalance]", "[HealthCheck]"} {
		r := start(t, "groups: [{nodes: 6, suspended: "+suspended+"}]")
		r.untilStage(replacement.Waiting)
		equal(t, "suspended while parked", r.Group(group).IsSuspended(fleet.AZRebalance), true)
		equal(t, "suspended at the end", fmt.Sprint(r.ends(rotation.Succeeded).Group(group).Suspended), suspended)
	}
}

func TestAttachedBalancerKeepsItsTargetsAndFinishesItsRequests(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"attached", "classic"} {
		for _, nodes := range []int{1, 3} {
			text := fmt.Sprintf("groups: [{nodes: %[1]d, min: %[1]d, max: %[1]d, loadBalancer: {kind: %s}}]", nodes, kind)
			r := rotate(t, text+webApps, rotation.Succeeded).said("out of its load balancers")
			for _, m := range r.moves() {
				equal(t, "way", m.Strategy, capacity.Surge)
				between(t, "from clearance to termination", m.Times.Terminated.Sub(m.Times.Cleared), 295*time.Second, 6*time.Minute)
			}
		}
	}
}

func TestControllersBalancerIsLeftBeforeTheTermination(t *testing.T) {
	t.Parallel()
	r := rotate(t, "groups: [{nodes: 2, loadBalancer: {kind: controller, deregistrationDelay: 3m}}]"+webApps, rotation.Succeeded)
	r.said("is finishing its requests")
	for _, m := range r.moves() {
		between(t, "from drained to terminated", m.Times.Terminated.Sub(m.Times.Drained), 3*time.Minute, 4*time.Minute)
	}
}

func TestNodesAreTaintedOnlyOnceAReplacementIsUsableAndCordonedOnlyInFlight(t *testing.T) {
	t.Parallel()
	r := start(t, "nodes: 6"+webApps)
	count := func() (tainted, cordoned int) {
		for _, id := range r.FirstInstances(group) {
			if node := r.Cluster.Node(id); node != nil {
				tainted += strings.Count(fmt.Sprint(node.Spec.Taints), "noderoll-outdated")
				cordoned += strings.Count(fmt.Sprint(node.Spec.Unschedulable), "true")
			}
		}
		return tainted, cordoned
	}
	r.RunFor(t.Context(), 45*time.Second)
	equal(t, "tainted and cordoned while the first boots", fmt.Sprint(count()), "0 0")
	r.untilStage(replacement.Draining)
	equal(t, "tainted and cordoned in the first drain", fmt.Sprint(count()), "6 1")
	equal(t, "moves per pod", r.ends(rotation.Succeeded).result.MovesPerPod, 1)
}

func TestSickClusterIsLeftAloneUnlessTheRotationIsTheCure(t *testing.T) {
	t.Parallel()
	const sick = "nodes: 4" + webApps + "- {name: dns, kind: Deployment, namespace: kube-system, neverReady: true, priorityClassName: system-cluster-critical}\n"
	r := rotate(t, sick, rotation.Incomplete, "kube-system/dns-").untouched()
	equal(t, "calls to EnterStandby", len(r.calls("EnterStandby")), 0)
	rotate(t, sick+"policy: {requireHealthyCluster: false}", rotation.Succeeded)
}

func TestInstanceThatAPersonParkedIsLeftAndReported(t *testing.T) {
	t.Parallel()
	r := prepare(t, "nodes: 3"+webApps)
	id := r.FirstInstances(group)[0]
	r.must(r.Outside(group, func() error { return r.Account.AutoScaling.PutInStandby(id, false) }))
	r.request().ends(rotation.Incomplete, "replaced 2 nodes", id+" is outdated and in Standby")
}
