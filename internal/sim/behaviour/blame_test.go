package behaviour

import (
	"fmt"
	"testing"
	"time"

	"github.com/noderoll/noderoll/internal/rotation"
)

func (r *run) blamed(want bool) *run {
	r.t.Helper()
	equal(r.t, "the target is blamed", r.Rotation(group).Undo.BadTarget, want)
	return r
}

func TestTaintThatNoOldNodeHasMakesAReplacementUnusableUnlessExpected(t *testing.T) {
	t.Parallel()
	const tainted = "groups: [{nodes: 2, newImage: {startupTaint: {key: example.com/agent, for: %s}}}]"
	rotate(t, fmt.Sprintf(tainted, "10d")+webApps, rotation.Failed, "example.com/agent", "expectedTaints").untouched().blamed(true)
	r := rotate(t, fmt.Sprintf(tainted, "3m")+webApps, rotation.Succeeded)
	between(t, "first eviction", since(r.calls(evict)[0].At), 225*time.Second, 6*time.Minute)
}

func TestPodsStayWhereNoNewNodeAcceptsThem(t *testing.T) {
	t.Parallel()
	r := start(t, "groups: [{nodes: 2, labels: {pool: shop}}]\npolicy: {drainTimeout: 1m}\n"+
		"apps: [{name: web, kind: Deployment, replicas: 4, nodeSelector: {pool: shop}}]")
	r.until("the replacement joined", func(stored *rotation.Rotation) bool {
		return len(stored.Launches) > 0 && r.Cluster.Node(stored.Launches[0].Instance) != nil
	})
	r.must(r.Outside(group, func() error { r.Cluster.RemoveLabel(r.Rotation(group).Launches[0].Instance, "pool"); return nil }))
	r.ends(rotation.Incomplete, "fits no new node").untouched()
}

func TestReplacementThatWasUsableIsNotFailedByABlip(t *testing.T) {
	t.Parallel()
	rotate(t, `
nodes: 3
policy: {maxSurge: 3, bakeTime: 20m}
events: [{at: 15m, notReady: {node: newest, for: 1m}}]`+webApps, rotation.Succeeded)
}

func TestDaemonSetThatWorksNowhereDoesNotCondemnTheImage(t *testing.T) {
	t.Parallel()
	rotate(t, "nodes: 2"+webApps+"- {name: agent, kind: DaemonSet, neverReady: true}", rotation.Succeeded)
}

func TestOneDudDoesNotCondemnAnImageThatHasWorked(t *testing.T) {
	t.Parallel()
	r := start(t, "nodes: 3\npolicy: {minReady: 1m}"+webApps)
	r.until("the second replacement was Ready", func(stored *rotation.Rotation) bool {
		return stored.Totals.Replaced == 1 && r.Cluster.Usable(stored.Launches[len(stored.Launches)-1].Instance) && !stored.Launches[len(stored.Launches)-1].Spent
	})
	launches := r.Rotation(group).Launches
	r.must(r.Outside(group, func() error { r.Cluster.SetReady(launches[len(launches)-1].Instance, false); return nil }))
	r.ends(rotation.Succeeded).said("is not Ready", "a failed launch")
}

func TestLaunchErrorThatNamesNothingInTheTemplateIsTriedAgainLater(t *testing.T) {
	t.Parallel()
	rotate(t, "nodes: 1\nevents: [{at: 0s, failLaunches: {message: Max spot instance count exceeded}}]", rotation.Failed, "try again later").blamed(false)
}

func TestPodThatWasPendingBeforeIsNotCountedAsLost(t *testing.T) {
	t.Parallel()
	rotate(t, "nodes: 3\napps: [{name: x, kind: Deployment, replicas: 4, hostAntiAffinity: true, pdbMaxUnavailable: 2, startSeconds: 10}]", rotation.Succeeded)
}

func TestPlanSeesAnImpliedBudgetThatIsSpentAlready(t *testing.T) {
	t.Parallel()
	finds(t, prepare(t, "nodes: 2\napps: [{name: x, kind: StatefulSet, replicas: 3, hostAntiAffinity: true}]").plan().Blockers, "which has no budget")
}

func TestSpareCriticalReplicaWithNowhereToGoIsNotASickCluster(t *testing.T) {
	t.Parallel()
	rotate(t, "nodes: 2\napps: [{name: dns, kind: Deployment, replicas: 3, hostAntiAffinity: true, pdbMaxUnavailable: 2, priorityClassName: system-cluster-critical}]", rotation.Succeeded)
}

func TestOurOwnAnnotationLetsAProtectedPodMove(t *testing.T) {
	t.Parallel()
	rotate(t, "nodes: 1\napps: [{name: x, kind: Deployment, annotations: {cluster-autoscaler.kubernetes.io/safe-to-evict: false, noderoll.io/safe-to-evict: true}}]", rotation.Succeeded)
}

func TestWorkloadThatFailsWhileOnlyEmptyNodesAreLeftIsNoSuccess(t *testing.T) {
	t.Parallel()
	rotate(t, `
groups: [{nodes: 2, newImage: {breaksApps: true, breaksAfter: 30s}}]
apps: [{name: web, kind: Deployment, node: 0, startSeconds: 5}]
policy: {order: oldest, maxSurge: 1}`, rotation.Failed, "keeps crashing").blamed(true)
}
