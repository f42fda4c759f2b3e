package behaviour

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/noderoll/noderoll/internal/replacement"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/sim/kubernetes"
	"github.com/noderoll/noderoll/internal/sim/scenario"
)

const (
	// breaksLate passes a canary.
	breaksLate = "newImage: {breaksApps: true, breaksAfter: 3m}"
	database   = "{name: db, kind: StatefulSet, replicas: 3, cpu: 1, volume: zonal, pdbMaxUnavailable: 1}"
	apiApps    = "\napps: [{name: api, kind: Deployment, replicas: 6, cpu: 1}]\n"
)

func (r *run) broughtBack(want rotation.Outcome, outdated int) {
	r.t.Helper()
	equal(r.t, "the outcome", r.result.Outcome, string(want))
	equal(r.t, "workloads left down", r.result.WorkloadsLeftDown, 0)
	equal(r.t, "nodes left outdated", r.result.OldLeft, outdated)
	if !strings.Contains(r.result.Summary, "failed and brought back: Deployment default/api") {
		r.t.Errorf("the summary is %q", r.result.Summary)
	}
}

func TestEmptyNodesAreKeptForPodsThatFailBeforeTheirTermination(t *testing.T) {
	t.Parallel()
	for name, text := range map[string]string{
		"load balancer": "groups: [{nodes: 2, loadBalancer: {}, " + breaksLate + "}]\npolicy: {maxSurge: 2}",
		"pause": "groups: [{nodes: 2, " + breaksLate + "}]\npolicy: {maxSurge: 2, postDrainDelay: 2m}\n" +
			"events: [{at: 150s, request: pause}, {at: 10m, request: resume}]",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			prepare(t, text+apiApps).simulate().broughtBack(rotation.Failed, 2)
		})
	}
}

func TestAbortBringsBackPodsThatFailedDuringAPause(t *testing.T) {
	t.Parallel()
	prepare(t, "groups: [{nodes: 2, "+breaksLate+"}]\npolicy: {bakeTime: 20m}"+apiApps+
		"events: [{at: 3m, request: pause}, {at: 15m, request: abort}]").simulate().broughtBack(rotation.Aborted, 1)
}

func TestBakeStartsAgainWhenItsPodsLoseTheirNode(t *testing.T) {
	t.Parallel()
	r := start(t, "groups: [{nodes: 4, "+breaksLate+"}]\npolicy: {bakeTime: 10m, maxSurge: 1}"+apiApps)
	r.until("the canary's old node had gone", func(stored *rotation.Rotation) bool { return stored.Count(replacement.Terminated) > 0 })
	r.must(r.Do(scenario.Action{LoseInstance: &scenario.Target{Node: scenario.Newest}}))
	r.ends(rotation.Failed).said("lost their new nodes").broughtBack(rotation.Failed, 2)
}

func TestFixedImageFirstReplacesTheNodesThatTheLastOneBroke(t *testing.T) {
	t.Parallel()
	r := prepare(t, `groups: [{nodes: 3, zones: 1, newImage: {breaksApps: true}}]
apps: [{name: db, count: 3, kind: StatefulSet, cpu: 3, volume: zonal}]
events: [{step: drain, run: 2, newVersion: {}}]`).simulate().said("earlier target, which go first")
	equal(t, "the outcome", r.result.Outcome, string(rotation.Succeeded))
	between(t, "seconds of outage", r.result.OutageSeconds, 1, 2*time.Minute.Seconds())
}

func TestBudgetKeepsNoPodCrashingWhateverTheOwnerDoesAboutTheImage(t *testing.T) {
	t.Parallel()
	for action, want := range map[string]rotation.Outcome{
		"newVersion: {}": rotation.Succeeded, "revert: true": rotation.Succeeded, "request: abort": rotation.Aborted,
	} {
		t.Run(action, func(t *testing.T) {
			t.Parallel()
			r := prepare(t, `groups: [{nodes: 2, loadBalancer: {}, newImage: {breaksApps: true, breaksAfter: 2m}}]
policy: {maxSurge: 2}
apps: [{name: api, kind: Deployment, replicas: 4, cpu: 1, pdbMaxUnavailable: 2}]
events: [{at: 3m, `+action+`}]`).simulate()
			equal(t, "the outcome", r.result.Outcome, string(want))
			equal(t, "workloads left down", r.result.WorkloadsLeftDown, 0)
			between(t, "seconds of outage", r.result.OutageSeconds, 0, 4*time.Minute.Seconds())
		})
	}
}

func TestNoPodIsLeftCrashingOnATargetThatWasLeftMidway(t *testing.T) {
	t.Parallel()
	const (
		image   = "newImage: {breaksApps: true, breaksAfter: 1m}"
		one     = "groups: [{nodes: 9, " + image + "}]"
		two     = "groups: [{nodes: 9, " + image + "}, {name: b, nodes: 3, " + image + "}]"
		roomy   = "{name: api, kind: Deployment, replicas: 12, cpu: 500m, pdbMaxUnavailable: 25%}, " + database
		crowded = "{name: api, kind: Deployment, replicas: 27, cpu: 2500m, pdbMaxUnavailable: 25%}"
		fix     = "{at: 200s, newVersion: {}}"
	)
	for name, c := range map[string]struct{ groups, apps, events string }{
		"full nodes":          {one, crowded, fix},
		"then an abort":       {one, roomy, "{at: 170s, newVersion: {}}, {at: 171s, request: abort}"},
		"two reverted":        {two, roomy, "{at: 200s, revert: true}, {at: 200s, group: b, revert: true}"},
		"one of two is fixed": {two, roomy, fix},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := prepare(t, c.groups+"\npolicy: {maxSurge: 2}\napps: ["+c.apps+"]\nevents: ["+c.events+"]").simulate()
			equal(t, "workloads left down", r.result.WorkloadsLeftDown, 0)
			equal(t, "failed", r.Rotation(group).Outcome == rotation.Failed, false)
		})
	}
}

func TestOnlyTheAbandonedTargetThatBreaksPodsIsWithdrawn(t *testing.T) {
	t.Parallel()
	// No node of the first two targets is usable before the next is published.
	r := start(t, `groups: [{nodes: 2, max: 4}]
apps: [{name: web, kind: Deployment, replicas: 3, cpu: 500m, startSeconds: 5}]
events: [{at: 46s, scale: {desired: 3}}, {at: 55s, newVersion: {breaksApps: true}}, {at: 168s, newVersion: {}}]`)
	r.until("the withdrawal", func(stored *rotation.Rotation) bool { return len(stored.Withdrawal.Interim) > 0 })
	r.RunFor(t.Context(), 25*time.Second)
	equal(t, "withdrawn nodes", r.Rotation(group).Withdrawal.Left, 1)
	crashes := func(pod kubernetes.Pod) bool { return pod.Broken && !pod.Terminating }
	equal(t, "a pod still crashes", slices.ContainsFunc(r.Cluster.PodsOf("default", "web"), crashes), false)
	r.ends(rotation.Succeeded)
}

func TestWithdrawnNodeIsKeptForTheWorkloadsThatWorkOnIt(t *testing.T) {
	t.Parallel()
	rotate(t, `groups: [{nodes: 2, newImage: {breaksApps: true, breaksOnly: [web]}}]
apps:
- {name: web, kind: Deployment, replicas: 2, cpu: 500m, startSeconds: 5, recreate: true}
- {name: db, kind: StatefulSet, replicas: 2, startSeconds: 30, stopSeconds: 5}
events: [{at: 56s, newVersion: {}}]`, rotation.Succeeded).said("earlier target, which go first")
}

func TestRollbackGetsPastAWebhookThatKeepsACrashingPod(t *testing.T) {
	t.Parallel()
	r := rotate(t, "groups: [{nodes: 1, newImage: {breaksApps: true}}]", rotation.Succeeded)
	r.must(r.Do(addApp(t, "{name: db, kind: StatefulSet, operator: alwaysDeny}")))
	r.RunFor(t.Context(), 2*time.Minute)
	r.must(r.Do(scenario.Action{Revert: true}))
	r.request().ends(rotation.Succeeded).said("deleted default/db-0")
}

func TestRollbackAfterTheRotationIsNotBlockedByTheBudgetsOfCrashingPods(t *testing.T) {
	t.Parallel()
	r := rotate(t, "groups: [{nodes: 2, "+breaksLate+"}]\npolicy: {maxSurge: 2}\n"+
		"apps: [{name: api, kind: Deployment, replicas: 4, cpu: 1, pdbMaxUnavailable: 1}]", rotation.Succeeded)
	r.RunFor(t.Context(), 10*time.Minute)
	equal(t, "Ready pods on the bad image", r.Cluster.Totals().Ready, 0)
	r.must(r.Do(scenario.Action{Revert: true}))
	r.request().ends(rotation.Succeeded).said("which a budget or a webhook was keeping")
	r.RunFor(t.Context(), time.Minute)
	equal(t, "Ready pods after the rollback", r.Cluster.Totals().Ready, 4)
}

func TestBakeOfTheLastNodeStartsAgainToo(t *testing.T) {
	t.Parallel()
	prepare(t, "groups: [{nodes: 1, newImage: {breaksApps: true, breaksAfter: 8m}}]\npolicy: {bakeTime: 10m}"+apiApps+
		"events: [{at: 8m, loseInstance: {node: newest}}, {at: 15m, loseInstance: {node: newest}}]").
		simulate().broughtBack(rotation.Failed, 1)
}

func TestOtherGroupIsNotTaintedForAWorkloadThatCannotRunThere(t *testing.T) {
	t.Parallel()
	r := prepare(t, `groups:
- {name: a, nodes: 1, newImage: {breaksApps: true, breaksOnly: [db]}}
- {name: b, nodes: 2, labels: {role: db}, newImage: {breaksApps: true, breaksOnly: [db]}}
apps: [{name: db, kind: StatefulSet, replicas: 2, nodeSelector: {role: db}}]
events: [{at: 5s, group: b, request: pause}, {at: 5m, group: b, request: resume}]`).simulate()
	equal(t, "the image is blamed", r.Rotation("b").Undo.BadTarget, true)
	equal(t, "taints", len(r.Cluster.Node(r.Group("a").Instances[0].ID).Spec.Taints), 0)
}

func TestRecalledPodsKeepOffAPausedGroupsNodesOfTheSameImage(t *testing.T) {
	t.Parallel()
	r := prepare(t, `groups: [{name: a, nodes: 3, `+breaksLate+`}, {name: b, nodes: 3, `+breaksLate+`}]
policy: {bakeTime: 20m}
apps:
- {name: api, kind: Deployment, replicas: 12, cpu: 500m}
- {name: db, kind: StatefulSet, replicas: 3, cpu: 1, volume: zonal}
events: [{at: 4m, request: pause}, {at: 4m, group: b, loseInstance: {node: 0}}, {at: 15m, request: resume}]`).simulate()
	equal(t, "workloads left down", r.result.WorkloadsLeftDown, 0)
	equal(t, "the image is blamed", r.Rotation("b").Undo.BadTarget, true)
}

func TestPausedGroupDoesNotTryAnImageThatHasFailedMeanwhile(t *testing.T) {
	t.Parallel()
	r := prepare(t, `groups: [{name: a, nodes: 2, newImage: {breaksApps: true}}, {name: b, nodes: 2, newImage: {breaksApps: true}}]
events: [{step: discover, run: 1, request: pause}, {at: 15m, request: resume}]`+apiApps).simulate()
	equal(t, "evictions", r.Rotation("a").Totals.Evictions, 0)
	equal(t, "the cause", r.Rotation("a").Undo.Code, rotation.FailedInOtherGroup)
}
