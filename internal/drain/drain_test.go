package drain

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/reading"
	"github.com/noderoll/noderoll/internal/reason"
)

var (
	now = time.Date(2030, 1, 7, 9, 0, 0, 0, time.UTC)
	web = cluster.NewWorkloadID(cluster.DeploymentKind, "shop", "web")
)

// scene has one of web's four pods on the cordoned node "old", and an empty node "new" with two CPUs.
type scene struct {
	*reading.Reading
	pod     *cluster.Pod
	request Request
	ledger  Ledger
}

func cpus(n int64) cluster.Resources {
	return cluster.Resources{{Name: corev1.ResourceCPU, Amount: 1000 * n}}
}

func newScene() *scene {
	pod := &cluster.Pod{UID: "1", Namespace: "shop", Name: "web-1", Node: "old", Owner: web, Ready: true, Requests: cpus(1)}
	return &scene{
		pod:     pod,
		request: Request{Options: Options{Watcher: "r1", StartFirst: true}, Renewed: true, Nodes: []Node{{Name: "old", CordonedAt: now}}},
		Reading: &reading.Reading{
			Now: now, MayRestart: true, PDBs: cluster.IndexPDBs(nil), Volumes: map[string]cluster.Volume{},
			Nodes: []*cluster.Node{
				{Name: "old", Ready: true, Marks: cluster.Marks{Cordon: true}}, {Name: "new", Ready: true, Allocatable: cpus(2)},
			},
			Pods:      map[string][]*cluster.Pod{"old": {pod}, "new": nil},
			Workloads: map[cluster.WorkloadID]cluster.Workload{web: {Desired: 4, Ready: 4, Pods: 4, Version: "1", Surges: true}},
		},
	}
}

func (s *scene) replicas(desired, ready int) {
	w := s.Workloads[web]
	w.Desired, w.Pods, w.Ready = desired, desired, ready
	s.Workloads[web] = w
}

func (s *scene) budget(pdb cluster.PDB) {
	pdb.Namespace, pdb.Selector = "shop", labels.Everything()
	s.PDBs = cluster.IndexPDBs([]cluster.PDB{pdb})
}

// add puts a Ready pod of a workload of its own on a node, or a Pending one on none.
func (s *scene) add(node string, requests cluster.Resources) *cluster.Pod {
	const name = "x"
	id := cluster.NewWorkloadID(cluster.DeploymentKind, "other", name)
	pod := &cluster.Pod{UID: name, Namespace: "other", Name: name, Node: node, Owner: id, Ready: node != "", Requests: requests}
	s.Pods[node], s.Workloads[id] = append(s.Pods[node], pod), cluster.Workload{Desired: 4, Ready: 4, Pods: 4}
	return pod
}

func (s *scene) decide() Plan { return Decide(s.Reading, s.ledger, []Request{s.request}) }

// fate is what a plan does with the pod, and the code of the reason if the pod is expected to stay.
func fate(p Plan, pod *cluster.Pod) string {
	var action string
	switch {
	case slices.Contains(p.Delete, pod):
		action = "delete"
	case slices.Contains(p.Evict, pod):
		action = "evict"
	case len(p.Restart) > 0:
		action = "restart"
	}
	return strings.TrimSpace(action + " " + string(p.reasons[pod.UID].Code))
}

func TestFateOfAPod(t *testing.T) {
	local := func(s *scene) {
		s.pod.Claims, s.Volumes["shop/data"] = []string{"shop/data"}, cluster.Volume{Name: "pv", Local: true}
	}
	for name, c := range map[string]struct {
		arrange func(*scene)
		want    string
	}{
		"an ordinary pod":             {func(*scene) {}, "evict"},
		"its PDBs were not read":      {func(s *scene) { s.PDBs = nil }, "NotRead"},
		"no controller":               {func(s *scene) { s.pod.Owner = "" }, "PodHasNoController"},
		"no controller, but released": {func(s *scene) { s.pod.Owner, s.pod.SafeToEvict = "", true }, "evict"},
		"batch work":                  {func(s *scene) { s.pod.Batch = true }, "BatchWork"},
		"never restarts, never ends":  {func(s *scene) { s.pod.MayExit = true }, "evict"},
		"protected":                   {func(s *scene) { s.pod.Protection = "mark" }, "PodProtected"},
		"a protection that lapsed":    {func(s *scene) { s.pod.Protection, s.pod.ProtectedFor = "mark", time.Hour }, "evict"},
		"pinned":                      {func(s *scene) { s.pod.Placement.Pinned = true }, "PodPinned"},
		"local data":                  {func(s *scene) { local(s); s.pod.SafeToEvict = true }, "PodHasLocalData"},
		"local data that may go":      {func(s *scene) { local(s); s.pod.DiscardsData = true }, "evict"},

		"a quarter is down": {func(s *scene) { s.replicas(4, 3) }, "ImpliedBudgetSpent"},
		"as it was at the start": {func(s *scene) {
			s.replicas(4, 3)
			s.request.Lacking = map[cluster.WorkloadID]int{web: 1}
		}, "evict"},
		"a PDB that never allows": {func(s *scene) { s.budget(cluster.PDB{}) }, "evict PDBNeverAllows"},
		"an operator's PDB":       {func(s *scene) { s.budget(cluster.PDB{Operator: "Cluster"}) }, "evict PDBOfOperator"},
		"a PDB that allows too much": {func(s *scene) {
			s.replicas(4, 1)
			s.budget(cluster.PDB{Allowed: 1, AllowedWhenHealthy: 4})
		}, "LastReadyPod"},

		"the only replica":            {func(s *scene) { s.replicas(1, 1) }, "restart StartingFirst"},
		"the only replica, no rights": {func(s *scene) { s.replicas(1, 1); s.MayRestart = false }, "evict"},
		"its owner is rolling it out": {func(s *scene) {
			s.Workloads[web] = cluster.Workload{Desired: 1, Ready: 1, Surges: true, RollingOut: true}
		}, "RolloutUnderWay"},
		"its restart has been refused": {func(s *scene) { s.restarted(Restarted{Refused: true}) }, "evict"},
		"its restart was reverted":     {func(s *scene) { s.restarted(Restarted{Done: true}) }, "RestartReverted"},

		"too large for new nodes":       {func(s *scene) { s.pod.Requests = cpus(3) }, "NodesTooSmall"},
		"the new node is full":          {func(s *scene) { s.add("new", cpus(2)) }, "NoRoom"},
		"a Pending pod will fill it":    {func(s *scene) { s.add("", cpus(2)) }, "NoRoom"},
		"a placeholder fills it":        {func(s *scene) { s.add("new", cpus(2)).Priority = -1 }, "evict"},
		"it is a placeholder itself":    {func(s *scene) { s.add("new", cpus(2)).Priority, s.pod.Priority = 0, -1 }, "evict"},
		"no room, and it ends anyway":   {func(s *scene) { s.add("new", cpus(2)); s.request.Nodes[0].Ending = true }, "evict"},
		"no room until it has gone":     {func(s *scene) { s.add("new", cpus(2)); s.request.Nodes[0].ReplacedLater = true }, "evict"},
		"no other node":                 {func(s *scene) { s.Nodes, s.request.Renewed = s.Nodes[:1], false }, "NoOtherNode"},
		"a neighbour has nowhere to go": {func(s *scene) { s.add("old", cpus(3)) }, ""},
		"a neighbour blocks":            {func(s *scene) { s.add("old", nil).Protection = "mark" }, ""},
		"a moved pod is crashing":       {func(s *scene) { s.request.Halt = reason.New("Halted", "halted") }, "Halted"},
		"the drain is forced":           {func(s *scene) { s.budget(cluster.PDB{}); s.request.Nodes[0].ForcedAt = now }, "delete"},
	} {
		s := newScene()
		c.arrange(s)
		if got := fate(s.decide(), s.pod); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func (s *scene) restarted(restart Restarted) {
	s.replicas(1, 1)
	restart.Pod, restart.Stamp = s.pod.UID, "stamp"
	s.ledger.Disruptions = []Disruption{{Workload: web, Expected: true, Ready: 1, From: []string{"old"}, Restart: &restart}}
}

func TestOtherPodsLeaveOnceAnOperatorHasHadItsTimeButNotOnARetry(t *testing.T) {
	for _, c := range []struct {
		after time.Duration
		retry bool
		want  string
	}{{time.Minute, false, ""}, {5 * time.Minute, false, "evict"}, {5 * time.Minute, true, ""}} {
		s := newScene()
		s.budget(cluster.PDB{Operator: "Cluster"})
		other := s.add("old", nil)
		s.Now, s.request.BlockedBefore = now.Add(c.after), map[cluster.WorkloadID]bool{web: c.retry}
		if got := fate(s.decide(), other); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestOnlyAnAcceptedEvictionEntersTheLedger(t *testing.T) {
	for answer, want := range map[cluster.Answer]int{{Accepted: true}: 1, {Later: true}: 0, {Refusal: "no"}: 0} {
		plan := newScene().decide()
		if planned := plan.Ledger.WatchedBy("r1"); len(planned) != 1 {
			t.Fatalf("before the call, the ledger has %+v", planned)
		}
		result := plan.Result([]cluster.Answer{answer}, nil)
		if got := len(result.Ledger.WatchedBy("r1")); got != want {
			t.Errorf("%+v: %d disruptions, want %d", answer, got, want)
		}
		if got := result.Nodes["old"]; got.Advanced != answer.Accepted || got.Throttled != answer.Later {
			t.Errorf("%+v: advanced is %t, and throttled %t", answer, got.Advanced, got.Throttled)
		}
	}
}

func TestWhenAWorkloadHasRecovered(t *testing.T) {
	for name, c := range map[string]struct {
		disruption Disruption
		workload   *cluster.Workload
		want       bool
	}{
		"it is whole":             {Disruption{}, &cluster.Workload{Desired: 4, Ready: 4, Version: "2"}, true},
		"its status is stale":     {Disruption{}, &cluster.Workload{Desired: 4, Ready: 4, Version: "1"}, false},
		"it is short":             {Disruption{}, &cluster.Workload{Desired: 4, Ready: 3, Version: "2"}, false},
		"as short as at first":    {Disruption{Lacking: 1}, &cluster.Workload{Desired: 4, Ready: 3, Version: "2"}, true},
		"it has been scaled down": {Disruption{}, &cluster.Workload{Desired: 2, Ready: 2, Version: "2"}, true},
		"it has been deleted":     {Disruption{}, nil, true},
		"an operator made no pod": {Disruption{Unlisted: true}, nil, false},
		"and need not":            {Disruption{Unlisted: true, Optional: true}, nil, true},
	} {
		s, d := newScene(), c.disruption
		d.Workload, d.Ready, d.Version, d.Since = web, 4, "1", now.Add(-time.Hour)
		delete(s.Workloads, web)
		if c.workload != nil {
			s.Workloads[web] = *c.workload
		}
		if got := len(Ledger{Disruptions: []Disruption{d}}.Observe(s.Reading).Disruptions) == 0; got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
