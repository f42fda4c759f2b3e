package order

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/drain"
	"github.com/noderoll/noderoll/internal/drift"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/headstart"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/reading"
	"github.com/noderoll/noderoll/internal/replacement"
)

var now = time.Date(2030, 1, 7, 9, 0, 0, 0, time.UTC)

var pods = map[string]cluster.Pod{
	"quick":     {Owner: "Deployment/shop/web", Grace: 30 * time.Second},
	"slow":      {Owner: "Deployment/shop/web", Grace: 2 * time.Minute},
	"lone":      {Owner: "Deployment/shop/lone", Grace: 2 * time.Minute},
	"db":        {Owner: "StatefulSet/shop/db", Grace: time.Minute, Placement: cluster.Placement{Unsupported: true}},
	"protected": {Owner: "Deployment/shop/web", Protection: "karpenter.sh/do-not-disrupt"},
}

// input takes each node as its ID and then its pods. The ID's letter is its zone, and the digit its age in days.
func input(t *testing.T, policyText, nodes string) Input {
	t.Helper()
	chosen, err := policy.Parse("policy", []byte(policyText))
	if err != nil {
		t.Fatal(err)
	}
	s := &reading.Reading{
		Now: now, Pods: map[string][]*cluster.Pod{}, PDBs: cluster.IndexPDBs(nil),
		Workloads: map[cluster.WorkloadID]cluster.Workload{
			"Deployment/shop/web": {Desired: 8, Ready: 8}, "Deployment/shop/lone": {Desired: 1, Ready: 1}, "StatefulSet/shop/db": {Desired: 3, Ready: 3},
		},
	}
	var instances []fleet.Instance
	for text := range strings.SplitSeq(nodes, ",") {
		words := strings.Fields(text)
		id := words[0]
		instances = append(instances, fleet.Instance{ID: id, Zone: id[:1], State: fleet.InService, LaunchedAt: now.AddDate(0, 0, -int(id[1]-'0'))})
		s.Nodes = append(s.Nodes, &cluster.Node{Name: id, Instance: id, Ready: true, Allocatable: cluster.Resources{{Name: corev1.ResourcePods, Amount: 110}}})
		s.Pods[id] = nil
		for _, kind := range words[1:] {
			pod := pods[kind]
			pod.Node, pod.Ready = id, true
			s.Pods[id] = append(s.Pods[id], &pod)
		}
	}
	members := drift.Match(instances, s.Nodes)
	return Input{
		Rules:   headstart.Rules{Reading: s, Policy: &chosen, Checker: drain.NewChecker(s, drain.Options{})},
		Members: members, Candidates: members.All, BatchSize: 2, Length: 20,
		Unusable: func(*drift.Member) bool { return false }, Withdrawn: func(*drift.Member) bool { return false },
	}
}

func sorted(in Input) string {
	var ids []string
	for _, m := range Of(in) {
		ids = append(ids, m.ID)
	}
	return strings.Join(ids, " ")
}

func TestPodsDecideTheOrder(t *testing.T) {
	for name, c := range map[string]struct {
		policy, nodes string
		canary        bool
		want          string
	}{
		"blocked nodes go last in any order":             {"order: oldest", "a3 protected, a2, a1", false, "a2 a1 a3"},
		"slow pods with no head start go first":          {"{}", "a3 quick, a2 quick, a1 lone", false, "a1 a3 a2"},
		"slow pods with a head start go last":            {"{}", "a3 slow, a2 quick, a1", false, "a2 a1 a3"},
		"without head starts those go first":             {"headStart: false", "a3 quick, a2 quick, a1 slow", false, "a1 a3 a2"},
		"only fastest looks at how slow pods are":        {"order: oldest", "a3 slow, a2 quick, a1 lone", false, "a3 a2 a1"},
		"a StatefulSet's nodes are kept a batch apart":   {"{}", "a5 db, a4 db, a3 db, a2, a1", false, "a5 a2 a4 a1 a3"},
		"the canary has pods, and quick ones":            {"{}", "a3, a2 lone, a1 quick", true, "a1 a2 a3"},
		"each zone of the first batch offers one canary": {"{}", "a4 lone, a3 quick, b2 lone, b1 quick", true, "a3 b1 a4 b2"},
		"a blocked node is never the canary":             {"{}", "a2 protected, a1", true, "a1 a2"},
	} {
		in := input(t, c.policy, c.nodes)
		in.NeedsCanary = c.canary
		if got := sorted(in); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestTheFirstNodeIsInFlight(t *testing.T) {
	for name, c := range map[string]struct{ policy, nodes, want string }{
		"its zone is finished first":          {"zones: oneAtATime", "b9, a3, b1, c2", "b1 a3 c2"},
		"its StatefulSet's next node is late": {"{}", "a9 db, a2 db, a1", "a1 a2"},
	} {
		in := input(t, c.policy, c.nodes)
		in.InFlight, in.Candidates = []replacement.Node{{Name: in.Candidates[0].ID, Zone: in.Candidates[0].Zone}}, in.Candidates[1:]
		if got := sorted(in); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
