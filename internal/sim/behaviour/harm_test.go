package behaviour

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/sim/apps"
	"github.com/noderoll/noderoll/internal/sim/kubernetes"
	"github.com/noderoll/noderoll/internal/sim/scenario"
)

func (r *run) keeps(id string) {
	r.t.Helper()
	instance, _ := r.Account.EC2.Instance(id)
	equal(r.t, "the state of "+id, instance.State, "InService")
}

func TestOldNodesStayWhenTheAutoscalerRemovesTheirReplacements(t *testing.T) {
	t.Parallel()
	r := runFile(t, "harm-autoscaler-removes-replacement")
	for _, id := range r.FirstInstances(group) {
		r.keeps(id)
	}
	if images, _ := r.Account.LaunchTemplates.Images(group); !strings.Contains(r.result.Summary, images[1]) {
		t.Errorf("the summary %q does not name the image %s", r.result.Summary, images[1])
	}
}

func TestABacklogThatTakesEachReplacementLeavesNoWorkloadDown(t *testing.T) {
	t.Parallel()
	result := runFile(t, "harm-backlog-takes-room").result
	equal(t, "workloads left down", result.WorkloadsLeftDown, 0)
	equal(t, "desired capacity", result.Groups[0].Desired, 4)
	equal(t, "maximum size", result.Groups[0].Max, 4)
}

func TestAScaleOutOnABadImageLeavesNoWorkloadDown(t *testing.T) {
	t.Parallel()
	equal(t, "workloads left down", runFile(t, "harm-bad-image-and-scale-out").result.WorkloadsLeftDown, 0)
}

func TestABadImageInAnIdleGroupLeavesNoWorkloadDown(t *testing.T) {
	t.Parallel()
	equal(t, "workloads left down", runFile(t, "harm-idle-group-bad-image").result.WorkloadsLeftDown, 0)
}

func TestANotReadyNodeWithLocalDataIsKeptAndNamed(t *testing.T) {
	t.Parallel()
	r := runFile(t, "harm-local-volume-not-ready")
	instance, _ := r.Account.EC2.Instance(r.FirstInstances(group)[2])
	r.keeps(instance.ID)
	summary := r.result.Summary
	if !strings.Contains(summary, instance.ID) && !strings.Contains(summary, instance.PrivateDNSName) {
		t.Errorf("the summary %q names neither %s nor its node", summary, instance.ID)
	}
}

func TestAPendingPodThatTakesTheReplacementLeavesNoWorkloadDown(t *testing.T) {
	t.Parallel()
	result := runFile(t, "harm-pending-pod-takes-room").result
	equal(t, "workloads left down", result.WorkloadsLeftDown, 0)
	equal(t, "desired capacity", result.Groups[0].Desired, 3)
}

func TestASingleReplicaHasNoOutage(t *testing.T) {
	t.Parallel()
	result := runFile(t, "harm-single-replica").result
	equal(t, "outage", result.OutageSeconds, 0)
	equal(t, "outdated instances", result.OldLeft, 0)
}

func TestNoPodGoesToAReplacementThatHadASpotNoticeWhileBooting(t *testing.T) {
	t.Parallel()
	equal(t, "pods killed", runFile(t, "harm-spot-notice-while-booting").result.PodsKilled, 0)
}

func TestWorkloadThatFailsAfterTheCanaryStopsTheRotationAndComesBack(t *testing.T) {
	t.Parallel()
	for name, app := range map[string]string{
		"StatefulSet":   "kind: StatefulSet",
		"Deployment":    "kind: Deployment, recreate: true",
		"an operator's": "kind: StatefulSet, owner: {apiVersion: example.com/v1, kind: Database}",
		"Rollout":       "kind: Deployment, owner: {apiVersion: argoproj.io/v1alpha1, kind: Rollout}",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			text := "groups: [{nodes: 4, newImage: {breaksApps: true, breaksOnly: [app-1, app-2, app-3]}}]\npolicy: {order: oldest}\napps:\n"
			for i := range 4 {
				text += fmt.Sprintf("- {name: app-%d, node: %d, cpu: 1, startSeconds: 10, %s}\n", i, i, app)
			}
			r := rotate(t, text, rotation.Failed, "failed and brought back: ").blamed(true)
			equal(t, "workloads left down", r.result.WorkloadsLeftDown, 0)
			between(t, "old nodes left", r.result.OldLeft, 3, 4)
		})
	}
}

func TestWorkloadThatFailsOnlyAfterItHasBeenReadyIsBroughtBackToo(t *testing.T) {
	t.Parallel()
	r := rotate(t, "groups: [{nodes: 12, newImage: {breaksApps: true, breaksOnly: [jvm], breaksAfter: 2m}}]\npolicy: {maxSurge: 1}"+
		webApps+"- {name: jvm, kind: Deployment, replicas: 12, cpu: 500m, startSeconds: 10}", rotation.Failed, "Deployment default/jvm").blamed(true)
	equal(t, "workloads left down", r.result.WorkloadsLeftDown, 0)
}

func TestWorkloadWhoseSuccessorsCannotBeCreatedKeepsItsOtherPods(t *testing.T) {
	t.Parallel()
	r := start(t, "nodes: 3\nquotas: [{hard: {pods: 1}}]\n"+
		"apps: [{name: x, kind: Deployment, replicas: 4, owner: {apiVersion: argoproj.io/v1alpha1, kind: Rollout}}]")
	lowest := r.lowestReady("x")
	r.ends(rotation.Failed, "still short of Ready pods").blamed(false)
	equal(t, "fewest Ready pods", *lowest, 3)
}

func TestNewNodesThatOfferTooLittleTakeNoPod(t *testing.T) {
	t.Parallel()
	for image, summary := range map[string]string{
		"{cpu: 2}":                         "3 CPUs",
		"{resources: {nvidia.com/gpu: 0}}": "nvidia.com/gpu",
		"{kubeletVersion: v1.36.0}":        "newer than the API server",
	} {
		t.Run(image, func(t *testing.T) {
			t.Parallel()
			rotate(t, "groups: [{nodes: 2, resources: {nvidia.com/gpu: 1}, newImage: "+image+"}]\n"+
				"apps: [{name: x, kind: StatefulSet, replicas: 2, cpu: 3, resources: {nvidia.com/gpu: 1}}]", rotation.Failed, summary).untouched()
		})
	}
}

func TestNewNodeIsUsableOnlyOnceItsDevicePluginHasRegistered(t *testing.T) {
	t.Parallel()
	rotate(t, "groups: [{nodes: 2, resources: {nvidia.com/gpu: 1}, newImage: {lateResource: {name: nvidia.com/gpu, after: 3m}}}]\n"+
		"apps: [{name: x, kind: StatefulSet, replicas: 2, resources: {nvidia.com/gpu: 1}}]", rotation.Succeeded).said("nvidia.com/gpu")
}

func TestLocalDataKeepsItsInstanceUnderEveryStrategy(t *testing.T) {
	t.Parallel()
	for _, volume := range []string{"local", "topolvm"} {
		for _, policy := range []string{"{}", "{strategy: terminateFirst}"} {
			r := rotate(t, "nodes: 3\npolicy: "+policy+webApps+"- {name: db, kind: StatefulSet, node: 1, volume: "+volume+"}",
				rotation.Incomplete, "keeps data on this node")
			r.keeps(r.FirstInstances(group)[1])
		}
	}
}

func TestRestartIsTakenBackWhenItsPodFailsOnTheNewImage(t *testing.T) {
	t.Parallel()
	r := rotate(t, "groups: [{nodes: 1, newImage: {breaksApps: true}}]\napps: [{name: x, kind: Deployment, startSeconds: 10}]", rotation.Failed)
	equal(t, "outage", r.result.OutageSeconds, 0)
	equal(t, "pods", len(r.Cluster.PodsOf("default", "x")), 1)
	equal(t, "the template's annotations", len(r.Cluster.Deployment("default", "x").Spec.Template.Annotations), 0)
}

func TestPausedDeploymentIsEvictedAndNeverRestarted(t *testing.T) {
	t.Parallel()
	r := prepare(t, "nodes: 1")
	paused := prepare(t, "nodes: 1\napps: [{name: x, kind: Deployment}]").Cluster.Deployment("default", "x").DeepCopy()
	paused.Spec.Paused = true
	r.must(r.Cluster.Apply(apps.Object{API: paused}))
	r.RunFor(t.Context(), time.Minute)
	r.request().ends(rotation.Succeeded)
	equal(t, "restarts", len(r.calls("patch deployments")), 0)
	equal(t, "evictions", len(r.calls(evict)), 1)
}

func TestThrottledEvictionsDoNotRunDownTheClockTowardsForce(t *testing.T) {
	t.Parallel()
	r := prepare(t, "nodes: 2\npolicy: {onDrainTimeout: force, drainTimeout: 1m}"+webApps)
	admit := r.Cluster.Before
	r.Cluster.Before = func(request kubernetes.Request) int {
		if request.Resource == "pods" && request.Verb == "create" && since(r.Now()) < 10*time.Minute {
			return http.StatusTooManyRequests
		}
		return admit(request)
	}
	r.request().ends(rotation.Succeeded).said("throttling")
	equal(t, "deletions", len(r.calls("delete pods")), 0)
}

func TestRevertDuringTheUndoLeavesTheBlameWithTheBadImage(t *testing.T) {
	t.Parallel()
	r := start(t, "groups: [{nodes: 3, newImage: {breaksApps: true}}]"+webApps)
	bad := r.Rotation(group).Target
	r.until("the undo began", func(stored *rotation.Rotation) bool { return stored.Undo != nil })
	r.must(r.Do(scenario.Action{Revert: true}))
	r.ends(rotation.Failed, "version 1").blamed(true)
	equal(t, "the blamed target", r.Rotation(group).Target.String(), bad.String())
}

func TestReplacementThatIsRemovedSecondsAfterItsLaunchReleasesNoNode(t *testing.T) {
	t.Parallel()
	r := start(t, "groups: [{nodes: 4, newImage: {neverJoins: true}}]"+webApps)
	for range 2 {
		r.until("a replacement was launched", func(stored *rotation.Rotation) bool {
			return slices.ContainsFunc(stored.Launches, func(l rotation.Launch) bool { return !l.Spent })
		})
		launches := r.Rotation(group).Launches
		r.must(r.RemoveUnregistered(launches[len(launches)-1].Instance))
		r.RunFor(t.Context(), 10*time.Second)
	}
	r.ends(rotation.Failed, "somebody else has removed it").untouched().sized(4, 8)
}

func TestFailingWorkloadIsBroughtBackWhateverItsBudgetOrPriority(t *testing.T) {
	t.Parallel()
	for _, app := range []string{
		"kind: StatefulSet, volume: zonal, pdbMaxUnavailable: 1",
		"kind: Deployment, replicas: 4, pdbMaxUnavailable: 1",
		"kind: StatefulSet, replicas: 3, priority: -1",
		"kind: Job, replicas: 4, owner: {apiVersion: example.com/v1, kind: FlinkCluster}",
	} {
		t.Run(app, func(t *testing.T) {
			t.Parallel()
			r := rotate(t, "groups: [{nodes: 3, newImage: {breaksApps: true, breaksOnly: [x]}}]"+webApps+"- {name: x, "+app+"}",
				rotation.Failed, "failed and brought back").blamed(true)
			equal(t, "workloads left down", r.result.WorkloadsLeftDown, 0)
		})
	}
}

func TestForcedPodIsBroughtBackThoughAWebhookRefusesEveryEviction(t *testing.T) {
	t.Parallel()
	r := rotate(t, "groups: [{nodes: 2, newImage: {breaksApps: true}}]\npolicy: {onDrainTimeout: force, drainTimeout: 1m}\n"+
		"apps: [{name: x, kind: StatefulSet, replicas: 2, operator: alwaysDeny}]",
		rotation.Failed, "failed and brought back").blamed(true)
	equal(t, "workloads left down", r.result.WorkloadsLeftDown, 0)
}

func TestWorkloadThatWasMerelyStartingAtFirstIsProtectedLikeAnyOther(t *testing.T) {
	t.Parallel()
	r := rotate(t, "groups: [{nodes: 4, newImage: {breaksApps: true, breaksOnly: [x], breaksAfter: 40s}}]\n"+
		"events: [{step: discover, addApp: {name: x, kind: Deployment, replicas: 4, startSeconds: 20}}]"+webApps, rotation.Failed).blamed(true)
	equal(t, "workloads left down", r.result.WorkloadsLeftDown, 0)
}

func TestReplicasThatMayLoseTheirDataLoseItOneAtATime(t *testing.T) {
	t.Parallel()
	r := start(t, "nodes: 3\napps: [{name: db, kind: StatefulSet, replicas: 3, volume: local, hostAntiAffinity: true, "+
		"annotations: {noderoll.io/safe-to-evict: true}}]")
	lowest := r.lowestReady("db")
	r.ends(rotation.Incomplete, "replaced 1 node")
	equal(t, "fewest Ready pods", *lowest, 2)
}

func TestOnlyPodOfADeploymentWaitsForRoomEvenUnderMaxUnavailable(t *testing.T) {
	t.Parallel()
	r := rotate(t, "nodes: 2\npolicy: {maxUnavailable: 1, canary: false}\napps: [{name: x, kind: Deployment, count: 2}]", rotation.Succeeded)
	equal(t, "outage", r.result.OutageSeconds, 0)
}
