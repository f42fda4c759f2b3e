package headstart

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/drain"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/reading"
)

const (
	web     cluster.WorkloadID = "Deployment/shop/web"
	guarded cluster.WorkloadID = "Deployment/guarded/api"
	single  cluster.WorkloadID = "Deployment/shop/single"
	db      cluster.WorkloadID = "StatefulSet/shop/db"
)

var now = time.Date(2030, 1, 7, 9, 0, 0, 0, time.UTC)

func rules(nodes int) Rules {
	s := &reading.Reading{
		Now: now, Nodes: slices.Repeat([]*cluster.Node{{}}, nodes),
		Workloads: map[cluster.WorkloadID]cluster.Workload{
			web: {Desired: 8, Ready: 8}, guarded: {Desired: 8, Ready: 8}, single: {Desired: 1, Ready: 1}, db: {Desired: 3, Ready: 3},
		},
		PDBs: cluster.IndexPDBs([]cluster.PDB{{Namespace: "guarded", Selector: labels.Everything(), Allowed: 1, AllowedWhenHealthy: 1}}),
	}
	return Rules{Reading: s, Policy: new(policy.Default()), Checker: drain.NewChecker(s, drain.Options{})}
}

func pod(owner cluster.WorkloadID, grace, startup time.Duration) *cluster.Pod {
	return &cluster.Pod{
		Namespace: owner.Namespace(), Owner: owner, Ready: true, Created: now,
		Grace: grace * time.Second, Startup: startup * time.Second,
	}
}

func TestCost(t *testing.T) {
	for name, c := range map[string]struct {
		pod     *cluster.Pod
		seconds time.Duration
	}{
		"a grace period at the limit":           {pod(web, 45, 0), 0},
		"a long grace period":                   {pod(web, 120, 0), 120},
		"a slow start, with two down at a time": {pod(web, 30, 90), 0},
		"a slow start under a PDB of one":       {pod(guarded, 30, 90), 90},
		"a StatefulSet stops and then starts":   {pod(db, 30, 30), 60},
	} {
		if got := rules(3).Cost(c.pod); got != c.seconds*time.Second {
			t.Errorf("%s: got %s, want %d s", name, got, c.seconds)
		}
	}
}

func TestWhatKeepsAPodFromGoingEarly(t *testing.T) {
	if !rules(3).GoesEarly(pod(web, 30, 5)) {
		t.Fatal("an ordinary pod does not go early")
	}
	for name, change := range map[string]func(*Rules, *cluster.Pod){
		"headStart is off":         func(r *Rules, _ *cluster.Pod) { r.Policy.HeadStart = false },
		"a nodeInterval":           func(r *Rules, _ *cluster.Pod) { r.Policy.NodeInterval.Duration = time.Minute },
		"a beforeDrain hook":       func(r *Rules, _ *cluster.Pod) { r.Policy.Hooks.BeforeDrain = &policy.Hook{} },
		"it was rescheduled":       func(r *Rules, _ *cluster.Pod) { r.Rescheduled = []cluster.WorkloadID{web} },
		"it is the only replica":   func(_ *Rules, p *cluster.Pod) { p.Owner = single },
		"it is terminating":        func(_ *Rules, p *cluster.Pod) { p.DeletionDue = now },
		"it blocks its node":       func(_ *Rules, p *cluster.Pod) { p.Protection = "karpenter.sh/do-not-disrupt" },
		"unsupported constraints":  func(_ *Rules, p *cluster.Pod) { p.Placement.Unsupported = true },
		"it tolerates every taint": func(_ *Rules, p *cluster.Pod) { p.Placement.Tolerations = []corev1.Toleration{{Operator: "Exists"}} },
	} {
		r, p := rules(3), pod(web, 30, 5)
		change(&r, p)
		if r.GoesEarly(p) {
			t.Errorf("%s: the pod goes early", name)
		}
	}
}

func TestWhereTheSchedulerSamplesOnlySlowPodsCountAsRescheduled(t *testing.T) {
	pods := []*cluster.Pod{pod(web, 30, 5), pod(db, 60, 5), pod(guarded, 60, 5)}
	pods[2].Created = now.Add(-time.Hour)
	for nodes, want := range map[int][]cluster.WorkloadID{100: {web, db}, 101: {db}} {
		r := rules(nodes)
		r.Rescheduled = r.WithRescheduled(pods, now.Add(-time.Minute))
		if !slices.Equal(r.Rescheduled, want) {
			t.Errorf("%d nodes: got %v, want %v", nodes, r.Rescheduled, want)
		}
		if r.GoesEarlyFrom(now, pods[1]) != (nodes == 101) || r.GoesEarlyFrom(now.Add(-time.Second), pods[1]) {
			t.Errorf("%d nodes: only a sampled cluster's pod from before the selection should go early", nodes)
		}
	}
}

func TestSlowWorkloadsComeLongestChainFirst(t *testing.T) {
	pods := []*cluster.Pod{pod(web, 100, 0), pod(db, 30, 30), pod(db, 30, 30), pod(single, 600, 0), pod(guarded, 30, 5)}
	if got := rules(3).SlowWorkloads(pods); !slices.Equal(got, []cluster.WorkloadID{db, web}) {
		t.Errorf("got %v", got)
	}
}

func TestOnlyASlowPodMayFillANodeAndOnlyABoundOneKeepsItsZone(t *testing.T) {
	quick, bound := pod(web, 30, 5), pod(db, 60, 5)
	bound.Placement.ZoneBound = true
	for p, want := range map[*cluster.Pod]drain.EarlyPod{quick: {Pod: quick, MaxLoad: 0.9}, bound: {Pod: bound, MaxLoad: 1, Zone: "a"}} {
		if got := rules(3).Early(p, "a"); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}
