package rehearsal_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/saved"
	"github.com/noderoll/noderoll/internal/sim"
	"github.com/noderoll/noderoll/internal/sim/rehearsal"
)

// These tests put into snapshots what production clusters hold and scenarios do not.

const impatient = "policy: {drainTimeout: 2m, maxSurge: 4}\n"

func codes(answer api.Rehearsal) (found []string) {
	for _, b := range answer.Blockers {
		found = append(found, string(b.Code))
	}
	slices.Sort(found)
	return found
}

func requiring(key string, operator corev1.NodeSelectorOperator, value string) *corev1.NodeSelector {
	return &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: operator, Values: []string{value}}},
	}}}
}

func onNodes(selector *corev1.NodeSelector) *corev1.Affinity {
	nodes := &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: selector}
	return &corev1.Affinity{NodeAffinity: nodes}
}

func TestADrainOnlyGroupIsRehearsedOnlyByName(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "groups: [{name: a, nodes: 1}, {name: spot, nodes: 1, policy: {mode: drainOnly}}]", sim.Options{})
	enrolled := rehearse(t, take(t, w), rehearsal.Options{})
	equal(t, "enrolled", fmt.Sprint(enrolled.Replaced, " ", enrolled.Groups[1].Summary),
		"1 cannot be rotated (DrainsOnly)")
	assumes(t, enrolled, "Nodes of no rehearsed group stay, and can take pods. The cluster has 1.")
	named := rehearse(t, take(t, w, "spot"), rehearsal.Options{})
	equal(t, "named", named.Replaced, 1)
	assumes(t, named, "noderoll rotate on spot (drainOnly) by name")
}

func TestNumbersAreComparedEvenWhenAnonymized(t *testing.T) {
	t.Parallel()
	snapshot := take(t, newWorld(t, impatient+"nodes: 2\napps: [{name: web, kind: StatefulSet}]", sim.Options{}))
	for i := range snapshot.Nodes {
		snapshot.Nodes[i].Labels["memory"] = "12582912"
		snapshot.Nodes[i].Taints = []corev1.Taint{{Key: "sla", Value: "950", Effect: corev1.TaintEffectNoSchedule}}
	}
	template := &workloadOf(snapshot, "web").Templates[0]
	template.Tolerations = []corev1.Toleration{{Key: "sla", Operator: corev1.TolerationOpGt, Value: "900"}}
	template.Affinity = onNodes(requiring("memory", corev1.NodeSelectorOpGt, "2097152"))
	answer := rehearse(t, snapshot, rehearsal.Options{})
	equal(t, "outcome", answer.Outcome, "Succeeded")
	alikeWhenAnonymized(t, snapshot, answer)
}

func TestAnonymizingKeepsTheDrawsOfInstanceTypes(t *testing.T) {
	t.Parallel()
	snapshot := take(t, newWorld(t, "groups: [{nodes: 4, launch: mixed, weights: [1, 4]}]", sim.Options{}))
	answer := rehearse(t, snapshot, rehearsal.Options{})
	assumes(t, answer, "Each launch in workers draws")
	alikeWhenAnonymized(t, snapshot, answer)
}

func TestOddObjectsAreApproximatedAndNamed(t *testing.T) {
	t.Parallel()
	snapshot := take(t, newWorld(t, impatient+"nodes: 2"+web+`
- {name: db, kind: StatefulSet, volume: zonal}
- {name: typo, kind: Deployment, cpu: 50}`, sim.Options{}))
	snapshot.Groups[0].Suspended = []string{"RemoveFromLoadBalancerLowPriority"}
	snapshot.Nodes[0].Allocatable["example.com/slots"] = *resource.NewQuantity(math.MaxInt64, resource.DecimalSI)
	snapshot.Budgets[0].MaxUnavailable = new(intstr.FromString("025%"))
	snapshot.Volumes[0].Nodes = requiring("zone", corev1.NodeSelectorOpIn, "not a label value")
	odd := &workloadOf(snapshot, "web").Templates[0]
	odd.Tolerations = append(odd.Tolerations, corev1.Toleration{Key: "version", Operator: "SemverGt", Value: "1.2.3"})
	odd.Affinity = onNodes(requiring("cores", corev1.NodeSelectorOpGt, "many"))
	odd.Affinity.PodAntiAffinity = &corev1.PodAntiAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
			{TopologyKey: corev1.LabelHostname, NamespaceSelector: &metav1.LabelSelector{}},
			{TopologyKey: "rack", LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "*"}}},
		},
	}
	typo := workloadOf(snapshot, "typo")
	typo.Spec.Replicas, typo.Templates[0].GraceSeconds, typo.Templates[0].MayExit = 1_000_000, 1<<40, true
	typo.Templates[0].Requests[corev1.ResourceMemory] = resource.MustParse("4000000Gi")

	answer := rehearse(t, reread(t, snapshot), rehearsal.Options{})
	equal(t, "outcome", answer.Outcome, "Succeeded")
	assumes(t, answer, "default/web (a toleration, a term of pod affinity, a term of node affinity)",
		"default/typo (a request of 4000000Gi, a grace period of over 30 days)", "volume "+snapshot.Volumes[0].Name,
		"The missing pods of default/typo", "The pod affinity of default/web selects every namespace")
}

// withFailedRelease adds a pod of a later revision that crashes.
func withFailedRelease(w *saved.Workload) {
	failed := w.Pods[0]
	failed.Name, failed.ReadySince, failed.CrashLoop = w.Name+"-next", time.Time{}, true
	for i := range w.Pods {
		w.Pods[i].Superseded = true
	}
	w.Pods = append(w.Pods, failed)
}

func TestAStuckRolloutStaysStuck(t *testing.T) {
	t.Parallel()
	snapshot := take(t, newWorld(t, impatient+`nodes: 2
apps:
- {name: single, kind: Deployment, node: 0}
- {name: pair, kind: Deployment, replicas: 2, node: 1}`, sim.Options{}))
	withFailedRelease(workloadOf(snapshot, "single"))
	withFailedRelease(workloadOf(snapshot, "pair"))
	answer := rehearse(t, snapshot, rehearsal.Options{})
	// The earlier revision of the pair still works, so its pods move.
	equal(t, "result", fmt.Sprint(answer.Replaced, codes(answer), answer.Outages), "1 [RolloutUnderWay] []")
}

func TestMovingDoesNotCureAStatefulSetsPod(t *testing.T) {
	t.Parallel()
	snapshot := take(t, newWorld(t, impatient+`nodes: 2
apps: [{name: db, kind: StatefulSet, replicas: 2, hostAntiAffinity: true}]`, sim.Options{}))
	pod := &workloadOf(snapshot, "db").Pods[1]
	pod.ReadySince, pod.CrashLoop = time.Time{}, true
	answer := rehearse(t, snapshot, rehearsal.Options{})
	equal(t, "result", fmt.Sprint(answer.Replaced, codes(answer), answer.Outages), "1 [ImpliedBudgetSpent] []")
	if first := answer.Assumptions[0]; !strings.Contains(first, "default/db that are not Ready") {
		t.Errorf("the assumptions begin with %q", first)
	}
}

func TestAPodThatNeverStartedIsNotKeptByItsBudget(t *testing.T) {
	t.Parallel()
	snapshot := take(t, newWorld(t, impatient+`nodes: 2
apps:
- {name: no-image, kind: Deployment, node: 0, neverReady: true, pdbMinAvailable: 1}
- {name: running, kind: Deployment, node: 1, neverReady: true, pdbMinAvailable: 1}`, sim.Options{}))
	workloadOf(snapshot, "no-image").Pods[0].Unstarted = true
	answer := rehearse(t, snapshot, rehearsal.Options{})
	if len(answer.Blockers) != 1 || !strings.Contains(answer.Blockers[0].What, "default/running") {
		t.Errorf("got %+v, want only the running pod to block", answer.Blockers)
	}
}

func TestAPodThatIsPendingForAnUnseenCauseBlocksNothing(t *testing.T) {
	t.Parallel()
	snapshot := take(t, newWorld(t, "nodes: 1\napps: [{name: no-claim, kind: Pod}]", sim.Options{}))
	pod := &workloadOf(snapshot, "no-claim").Pods[0]
	pod.Node, pod.ReadySince = "", time.Time{}
	answer := rehearse(t, snapshot, rehearsal.Options{})
	equal(t, "outcome", answer.Outcome, "Succeeded")
	assumes(t, answer, "default/no-claim that have long been Pending")
}

func TestAPodThatWillNotStopBlocksItsNode(t *testing.T) {
	t.Parallel()
	snapshot := take(t, newWorld(t, impatient+`nodes: 2
apps: [{name: hung, kind: Deployment, node: 0}, {name: stopping, kind: Deployment, node: 1}]`, sim.Options{}))
	for name, left := range map[string]time.Duration{"hung": -time.Hour, "stopping": time.Second} {
		pod := &workloadOf(snapshot, name).Pods[0]
		pod.Terminating, pod.GraceEnds = true, snapshot.TakenAt.Add(left)
	}
	answer := rehearse(t, snapshot, rehearsal.Options{})
	equal(t, "result", fmt.Sprint(answer.Replaced, codes(answer)), "1 [PodStuckStopping]")
}

func TestACriticalDaemonSetThatFailsOnMostNodesHoldsTheRotation(t *testing.T) {
	t.Parallel()
	snapshot := take(t, newWorld(t, "policy: {readyTimeout: 2m}\nnodes: 3"+web, sim.Options{}))
	for i := range 2 {
		pod := &workloadOf(snapshot, "agent").Pods[i]
		pod.ReadySince, pod.CrashLoop = time.Time{}, true
	}
	if answer := rehearse(t, snapshot, rehearsal.Options{}); !strings.Contains(answer.Groups[0].Summary, "unhealthy") {
		t.Errorf("got %+v", answer.Groups)
	}
}

func TestAReplicaSetThatCouldNotBeReadStillReplacesItsPodsAtOnce(t *testing.T) {
	t.Parallel()
	snapshot := take(t, newWorld(t, `nodes: 1
apps: [{name: r, kind: Deployment, owner: {apiVersion: argoproj.io/v1alpha1, kind: Rollout}, startSeconds: 10}]`,
		sim.Options{}))
	snapshot.Workloads[0].Spec, snapshot.Workloads[0].Templates[0].PreStopSeconds = nil, 5
	near(t, "the outage", rehearse(t, snapshot, rehearsal.Options{}).Outages[0].Seconds, 10, 0.1)
}

func TestABootThatIsTooSlowForThePolicyFails(t *testing.T) {
	t.Parallel()
	snapshot := take(t, newWorld(t, "nodes: 1", sim.Options{}))
	launched := snapshot.Groups[0].Instances[0].Launched
	snapshot.Nodes[0].Created, snapshot.Nodes[0].ReadySince = launched.Add(14*time.Minute), launched.Add(15*time.Minute)
	answer := rehearse(t, snapshot, rehearsal.Options{})
	equal(t, "outcome", answer.Outcome, "Failed")
	assumes(t, answer, "Ready 15m0s after launch")
}

func TestTheNodesInFlightOfAnOpenRotationAreRehearsed(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "nodes: 1\napps: [{name: db, kind: StatefulSet, startSeconds: 30}]", sim.Options{})
	_, err := w.Rotate(t.Context(), "workers")
	must(t, err)
	w.RunFor(t.Context(), 30*time.Second)
	answer := rehearse(t, take(t, w), rehearsal.Options{})
	equal(t, "result", fmt.Sprint(answer.Replaced, down(answer.Outages)), "1 [default/db]")
	assumes(t, answer, "The rotation of workers starts afresh")
}

func TestALargeClusterWithAnOperatorsPodOnEachNodeIsTaken(t *testing.T) {
	t.Parallel()
	snapshot := take(t, newWorld(t, `nodes: 1
apps: [{name: disks, kind: DaemonSet, owner: {apiVersion: longhorn.io/v1, kind: InstanceManager}}]`, sim.Options{}))
	for i := range 560 {
		node, manager := snapshot.Nodes[0], snapshot.Workloads[0]
		node.Name, node.Instance, node.Labels = fmt.Sprint("node-", i), "", nil
		manager.Name = node.Name
		manager.Pods = []saved.Pod{{Name: node.Name, Node: node.Name, Created: snapshot.TakenAt}}
		snapshot.Nodes, snapshot.Workloads = append(snapshot.Nodes, node), append(snapshot.Workloads, manager)
	}
	_, err := rehearsal.New(snapshot, rehearsal.Options{})
	must(t, err)
}
