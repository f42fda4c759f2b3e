package rehearsal_test

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/noderoll/noderoll"
	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/saved"
	"github.com/noderoll/noderoll/internal/sim"
	"github.com/noderoll/noderoll/internal/sim/rehearsal"
	"github.com/noderoll/noderoll/internal/sim/scenario"
)

const web = `
apps:
- {name: agent, kind: DaemonSet, cpu: 100m, startSeconds: 5, stopSeconds: 5, priorityClassName: system-node-critical}
- {name: web, kind: Deployment, replicas: 4, cpu: 1, startSeconds: 15, stopSeconds: 5, pdbMaxUnavailable: 1}
`

// originals are clusters whose pods stop as a rehearsal assumes. Each has so many blocked nodes and outages.
var originals = map[string]struct {
	scenario         string
	blocked, outages int
	options          sim.Options
	// anonymized is set for those that are rehearsed once more, with other names.
	anonymized bool
	// prepare is what the owner has done to the group workers.
	prepare func(*sim.World) error
}{
	"zones and spread, in a stack with a limit": {options: sim.Options{MaxExtraInstances: 3},
		scenario: "nodes: 6\npolicy: {maxSurge: 6}" + web + `
- {name: spread, kind: Deployment, replicas: 3, zoneSpread: true, hostAntiAffinity: true,
   startSeconds: 5, stopSeconds: 5}
- {name: db, kind: StatefulSet, replicas: 3, volume: zonal, startSeconds: 90, stopSeconds: 5, detachSeconds: 10}
- {name: proxy, kind: MirrorPod, cpu: 100m}
- {name: spare, kind: Deployment, replicas: 2, cpu: 3, priority: -10, stopSeconds: 5}`},
	"single replicas": {anonymized: true, outages: 2, scenario: "nodes: 3" + web + `
- {name: restarted, kind: Deployment, startSeconds: 20, stopSeconds: 5}
- {name: recreated, kind: Deployment, recreate: true, startSeconds: 40, stopSeconds: 5}
- {name: db, kind: StatefulSet, volume: zonal, startSeconds: 60, stopSeconds: 5, detachSeconds: 10}`},
	"no right to restart": {outages: 1, options: sim.Options{RBAC: noderoll.RBAC},
		scenario: "nodes: 2" + web + "- {name: single, kind: Deployment, startSeconds: 30, stopSeconds: 5}"},
	"blockers": {blocked: 5, anonymized: true, scenario: "nodes: 6\npolicy: {drainTimeout: 3m, maxSurge: 3}" + web + `
- {name: bare, kind: Pod, node: 0}
- {name: kept, kind: Deployment, node: 1, annotations: {karpenter.sh/do-not-disrupt: "true"}}
- {name: cache, kind: StatefulSet, volume: topolvm, node: 2}
- {name: ledger, kind: StatefulSet, node: 3, pdbMaxUnavailable: 0}
- {name: sick, kind: Deployment, node: 4, crashLoop: true, pdbMinAvailable: 1}`},
	"other controllers": {outages: 1, scenario: "nodes: 3" + web + `
- {name: rollout, kind: Deployment, replicas: 3, owner: {apiVersion: argoproj.io/v1alpha1, kind: Rollout},
   stopSeconds: 5}
- {name: pg, kind: StatefulSet, volume: zonal, owner: {apiVersion: example.org/v1, kind: Cluster}, startSeconds: 30,
   stopSeconds: 5, detachSeconds: 10}
- {name: disks, kind: DaemonSet, owner: {apiVersion: longhorn.io/v1, kind: InstanceManager}, stopSeconds: 5}
- {name: done, kind: Job, finished: true}`},
	"groups behind balancers": {anonymized: true, scenario: `
policy: {maxSurge: 2}
groups:
- {name: a, nodes: 2, labels: {pool: a}, cpu: 16, loadBalancer: {deregistrationDelay: 20s}}
- {name: b, nodes: 2, zoneNames: [d], loadBalancer: {kind: controller, deregistrationDelay: 2m}}
- {name: c, nodes: 1, change: nothing, loadBalancer: {kind: classic}}` + web + `
- {name: big, kind: Deployment, replicas: 2, cpu: 10, nodeSelector: {pool: a}, stopSeconds: 5}`},
	"an owner's Standby": {blocked: 1, scenario: "nodes: 3" + web, prepare: func(w *sim.World) error {
		return w.Account.AutoScaling.PutInStandby(w.FirstInstances("workers")[0], true)
	}},
	"weights and a warm pool": {scenario: `
policy: {maxSurge: 2}
groups: [{name: a, nodes: 4, launch: mixed, weighted: true}, {name: b, nodes: 2, warmPool: true}]` + web},
	"hooks and manifests": {outages: -1, scenario: `
nodes: 6
policy: {maxSurge: 6, postDrainDelay: 1m, hooks: {beforeDrain: {script: "curl secret"}}}
manifests: [../../../examples/clusters/shop.yaml]`},
}

func TestARehearsalAgreesWithTheRotationOfItsOriginal(t *testing.T) {
	for name, original := range originals {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, original.scenario, original.options)
			if original.prepare != nil {
				must(t, w.Outside("workers", func() error { return original.prepare(w) }))
			}
			snapshot := take(t, w)
			got, want := bothWays(t, w, snapshot)
			equal(t, "nodes left", got.OldLeft, original.blocked)
			if original.outages >= 0 {
				equal(t, "number of outages", len(got.Outages), original.outages)
				for i := range min(len(got.Outages), len(want.Outages)) {
					near(t, "outage of "+got.Outages[i].Workload, got.Outages[i].Seconds, want.Outages[i].Seconds, 0.15)
				}
			}

			if original.anonymized {
				alikeWhenAnonymized(t, snapshot, got)
			}
		})
	}
}

func TestACurrentClusterIsRehearsedWithTheBootTimesOfItsNodes(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "groups: [{nodes: 3, boot: {registers: 3m, ready: 4m, sigma: 0}}]"+
		"\napps: [{name: web, kind: Deployment, replicas: 2, startSeconds: 20, stopSeconds: 5}]", sim.Options{})
	first, err := w.Run(t.Context())
	must(t, err)
	w.RunFor(t.Context(), time.Hour)
	snapshot := take(t, w)
	equal(t, "outcome", rehearse(t, snapshot, rehearsal.Options{}).Outcome, sim.Current)

	again := rehearse(t, snapshot, rehearsal.Options{NewImage: &scenario.Image{}})
	equal(t, "replaced", again.Replaced, 3)
	near(t, "time", again.Seconds, first.TotalSeconds, 0.05)
	assumes(t, again, "after launch, in the median of 3 nodes", "The pods of 1 workload take as long")

	bad := rehearse(t, snapshot, rehearsal.Options{NewImage: &scenario.Image{BreaksApps: true}})
	equal(t, "with a bad image", fmt.Sprint(bad.Outcome, bad.Replaced, len(bad.Outages)), fmt.Sprint("Failed", 0, 0))
}

func TestSettingsCanBeCompared(t *testing.T) {
	t.Parallel()
	snapshot := take(t, newWorld(t, `nodes: 4
policy: {maxSurge: 0, maxUnavailable: 1}
apps: [{name: slow, kind: Deployment, replicas: 4, stopSeconds: 300}]`, sim.Options{}))
	own := rehearse(t, snapshot, rehearsal.Options{})
	assumes(t, own, "No present node shows how long it took", "Pods stop in 5s")
	surged := rehearse(t, snapshot, rehearsal.Options{Overrides: policy.Overrides{MaxSurge: new(policy.Count(4))}})
	other := rehearse(t, snapshot, rehearsal.Options{Policy: new(policy.Default())})
	patient := rehearse(t, snapshot, rehearsal.Options{FullGrace: true})
	equal(t, "extra instances", []int{own.PeakExtraInstances, other.PeakExtraInstances}, []int{0, 1})
	if surged.Seconds > own.Seconds/2 || patient.Seconds < own.Seconds+2*290 {
		t.Errorf("%v s as it is, %v s with a surge, and %v s with full grace",
			own.Seconds, surged.Seconds, patient.Seconds)
	}
	near(t, "extra instance-hours", other.ExtraInstanceHours, other.Seconds/3600, 0.25)
}

func TestAReaderWhoMayNotRotateSaysNothingOfTheRightToRestart(t *testing.T) {
	t.Parallel()
	readOnly := regexp.MustCompile(`verbs: .*`).ReplaceAll(noderoll.RBAC, []byte("verbs: [list]"))
	w := newWorld(t, "nodes: 1\napps: [{name: single, kind: Deployment, startSeconds: 9}]", sim.Options{RBAC: readOnly})
	answer := rehearse(t, take(t, w), rehearsal.Options{})
	equal(t, "outages", answer.Outages, []api.Outage{})
	assumes(t, answer, "noderoll has the rights that noderoll rbac grants")
}

func TestOnePodsAnnotationBlocksItsOwnNodeAlone(t *testing.T) {
	t.Parallel()
	snapshot := take(t, newWorld(t, "nodes: 3"+web, sim.Options{}))
	w := workloadOf(snapshot, "web")
	kept := w.Templates[0]
	kept.Annotations = map[string]string{"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}
	w.Templates, w.Pods[3].Template = append(w.Templates, kept), 1
	answer := rehearse(t, snapshot, rehearsal.Options{})
	if len(answer.Blockers) != 1 || answer.Replaced != 2 ||
		!strings.HasPrefix(answer.Blockers[0].What, w.Pods[3].Node+": pod default/"+w.Pods[3].Name) {
		t.Errorf("got %+v, want the node of %+v alone", answer, w.Pods[3])
	}
}

func TestALabelThatOneNodeWasGivenDoesNotComeWithItsReplacement(t *testing.T) {
	t.Parallel()
	snapshot := take(t, newWorld(t, "nodes: 3\npolicy: {drainTimeout: 2m}"+web+
		"- {name: picky, kind: Deployment, replicas: 2, node: 0}", sim.Options{}))
	picky := workloadOf(snapshot, "picky")
	picky.Templates[0].NodeSelector = map[string]string{"licensed": "true"}
	for _, node := range snapshot.Nodes {
		if node.Name == picky.Pods[0].Node {
			node.Labels["licensed"] = "true"
		}
	}
	answer := rehearse(t, snapshot, rehearsal.Options{})
	if len(answer.Blockers) != 1 || !strings.Contains(answer.Blockers[0].What, "default/picky") {
		t.Errorf("got %+v, want picky to have nowhere to go", answer)
	}
}

func TestNodesOfOtherGroupsStayAndTakePods(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `
policy: {maxSurge: 0, maxUnavailable: 1}
groups: [{name: a, nodes: 1}, {name: b, nodes: 1}, {name: managed, nodes: 1, tags: {"eks:nodegroup-name": x}}]
apps: [{name: web, kind: Deployment, replicas: 2, node: 0, startSeconds: 5}]`, sim.Options{})
	snapshot := take(t, w, "a", "managed")
	// Even a policy that finds every node too old leaves those alone.
	aged := policy.Default()
	aged.MaxNodeAge.Duration = time.Hour
	for _, options := range []rehearsal.Options{{}, {Policy: &aged}} {
		answer := rehearse(t, snapshot, options)
		equal(t, "result", fmt.Sprint(answer.Outcome, answer.Replaced, len(answer.Outages)),
			fmt.Sprint("Succeeded", 1, 0))
		equal(t, "groups", []string{answer.Groups[0].Group, answer.Groups[1].Summary},
			[]string{"a", "cannot be rotated (GroupManaged)"})
	}
}

func TestBatchWorkLastsAsItsEarlierRunsDid(t *testing.T) {
	t.Parallel()
	snapshot := take(t, newWorld(t, "nodes: 1\napps: [{name: report, kind: Job, runSeconds: 9000}]", sim.Options{}))
	unknown := rehearse(t, snapshot, rehearsal.Options{})
	near(t, "the time with an hour behind it", unknown.Seconds, 3600, 0.05)
	assumes(t, unknown, "batch work of default/report")
	workloadOf(snapshot, "report").RunSeconds = 3600 + 1200
	known := rehearse(t, snapshot, rehearsal.Options{})
	near(t, "the time with 20 minutes to go", known.Seconds, 1200, 0.1)
	equal(t, "outages", known.Outages, []api.Outage{})
}

func TestAClusterInDisorderIsRehearsed(t *testing.T) {
	t.Parallel()
	snapshot := take(t, newWorld(t, "nodes: 5\npolicy: {maxSurge: 2}"+web+
		"- {name: db, kind: StatefulSet, replicas: 3}\n- {name: other, kind: StatefulSet, node: 3}", sim.Options{}))
	g := &snapshot.Groups[0]
	snapshot.Nodes[0].ReadySince = time.Time{}
	snapshot.Nodes[1].Cordoned = true
	snapshot.Nodes[2].Allocatable[corev1.ResourceCPU] = resource.MustParse("0")
	g.Instances = append(g.Instances,
		saved.Instance{ID: "i-neverjoined", Zone: g.Zones[0], Type: "m5.large",
			Launched: g.Instances[0].Launched, Outdated: true},
		saved.Instance{ID: "i-booting", Zone: g.Zones[1], Type: "m5.large", Launched: snapshot.TakenAt})
	g.Zones = g.Zones[:2]
	db := workloadOf(snapshot, "db")
	db.Pods = db.Pods[1:]
	workloadOf(snapshot, "web").Pods[0].Terminating = true
	workloadOf(snapshot, "other").Name = "web"

	answer := rehearse(t, reread(t, snapshot), rehearsal.Options{})
	equal(t, "result", fmt.Sprint(answer.Outcome, answer.Replaced), fmt.Sprint("Succeeded", 6))
	if len(answer.Outages) != 1 || answer.Outages[0].Kind+" "+answer.Outages[0].Workload != "StatefulSet default/web" {
		t.Errorf("the outages are %+v", answer.Outages)
	}
	assumes(t, answer, "The desired capacity of workers")
}

func TestANodeThatIsCaughtBootingComesUp(t *testing.T) {
	t.Parallel()
	snapshot := take(t, newWorld(t, `
groups: [{nodes: 3, resources: {nvidia.com/gpu: 2}}]
apps: [{name: model, kind: Deployment, replicas: 2, resources: {nvidia.com/gpu: 1}}]`, sim.Options{}))
	g, late := &snapshot.Groups[0], map[string]string{"gpu": "present"}
	workloadOf(snapshot, "model").Templates[0].NodeSelector = late
	for _, node := range snapshot.Nodes {
		maps.Copy(node.Labels, late)
	}
	young := reread(t, snapshot).Nodes[0]
	young.Name, young.Instance, young.Labels[corev1.LabelHostname] = "young", "i-young", "young"
	young.Taints = []corev1.Taint{{Key: "node.cloudprovider.kubernetes.io/uninitialized", Effect: "NoSchedule"}}
	delete(young.Labels, "gpu")
	delete(young.Allocatable, "nvidia.com/gpu")
	snapshot.Nodes, g.Desired = append(snapshot.Nodes, young), g.Desired+1
	g.Instances = append(g.Instances, saved.Instance{
		ID: young.Instance, Zone: young.Labels[corev1.LabelTopologyZone], Type: g.Instances[0].Type,
		Launched: snapshot.TakenAt.Add(-time.Minute),
	})

	hidden := reread(t, snapshot)
	hidden.Anonymize()
	for _, s := range []*saved.Snapshot{snapshot, hidden} {
		answer := rehearse(t, s, rehearsal.Options{})
		equal(t, "outcome and obstacles", fmt.Sprint(answer.Outcome, answer.Blockers, answer.Delays), "Succeeded[] []")
	}
}

func TestANodeThatIsReplacedToEvenOutTheZonesWasNotOutdated(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile("../../saved/testdata/format-1.json")
	must(t, err)
	snapshot, err := saved.Parse(text)
	must(t, err)
	snapshot.Groups[0].Balancer.Attached = true
	snapshot.Workloads = slices.DeleteFunc(snapshot.Workloads, func(w saved.Workload) bool { return w.Kind == "" })
	answer := rehearse(t, snapshot, rehearsal.Options{})
	if answer.Rebalanced == 0 || answer.Replaced-answer.Rebalanced != 3 {
		t.Errorf("of %d nodes, %d were replaced for the zones", answer.Replaced, answer.Rebalanced)
	}
}

// The file is never written again: a later release must still read it.
func TestASnapshotOfFormat1StillOpens(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile("../../saved/testdata/format-1.json")
	must(t, err)
	snapshot, err := saved.Parse(text)
	must(t, err)
	answer := rehearse(t, snapshot, rehearsal.Options{})
	equal(t, "outcome", answer.Outcome, "Incomplete")
	if len(answer.Blockers) != 1 || answer.Blockers[0].Code != "PodHasNoController" {
		t.Errorf("the blockers are %+v", answer.Blockers)
	}
	equal(t, "outages", down(answer.Outages), []string{"default/db"})
}

func TestAnAlarmThatIsEditedIntoASnapshotHoldsNothing(t *testing.T) {
	t.Parallel()
	snapshot := take(t, newWorld(t, "nodes: 2", sim.Options{}))
	snapshot.Groups[0].Policy.Alarms = []string{"errors"}
	equal(t, "outcome", rehearse(t, reread(t, snapshot), rehearsal.Options{}).Outcome, "Succeeded")
}

// FuzzSnapshot checks that a file which is read without an error can be built, or is refused.
func FuzzSnapshot(f *testing.F) {
	text, err := os.ReadFile("../../saved/testdata/format-1.json")
	must(f, err)
	f.Add(text)
	f.Fuzz(func(_ *testing.T, text []byte) {
		if snapshot, err := saved.Parse(text); err == nil {
			_, _ = rehearsal.New(snapshot, rehearsal.Options{})
		}
	})
}
