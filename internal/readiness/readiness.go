// Package readiness says which of a group's nodes are usable, and how many of them the group can spare.
package readiness

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/drift"
	"github.com/noderoll/noderoll/internal/fit"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/reading"
)

// Input is what an assessment is made from.
type Input struct {
	Reading *reading.Reading
	Members drift.Members
	Policy  *policy.Policy
	// New holds the instances that have yet to show that they work. Their nodes' pods must have been read.
	New map[string]bool
	// InFlight holds the instances being replaced, and Leaving those of them that have been cleared to go.
	InFlight, Leaving map[string]bool
	// Balancers are the attached load balancers that carry traffic.
	Balancers []fleet.Targets
	Baseline  Baseline
	// Floor is how many capacity units must stay usable.
	Floor int
	// ScalingIn is how many units the group is about to terminate by itself.
	ScalingIn int
	// Heaviest is the most units that one instance counts for.
	Heaviest int
}

// Baseline is what a group's old nodes show of what a new one must offer.
type Baseline struct {
	// Needs is the most that one of their pods requests of each resource, but no more than the smallest of them offers.
	Needs cluster.Resources `json:"needs,omitempty"`
	// BrokenDaemonSets have pods on them, and none that is Ready.
	BrokenDaemonSets []cluster.WorkloadID `json:"brokenDaemonSets,omitempty"`
}

// BaselineOf needs the pods of the old nodes.
func BaselineOf(s *reading.Reading, old []*cluster.Node) Baseline {
	needs, works := map[corev1.ResourceName]int64{}, map[cluster.WorkloadID]bool{}
	for _, node := range old {
		for _, pod := range s.Pods[node.Name] {
			if pod.Owner.Kind() == cluster.DaemonSetKind {
				works[pod.Owner] = works[pod.Owner] || pod.Ready
			}
		}
		for _, pod := range s.PodsToEvict(node.Name) {
			for _, request := range pod.Requests {
				needs[request.Name] = max(needs[request.Name], request.Amount)
			}
		}
	}
	var b Baseline
	for _, name := range slices.Sorted(maps.Keys(needs)) {
		need := cluster.Resource{Name: name, Amount: needs[name]}
		for _, node := range old {
			need.Amount = min(need.Amount, node.Allocatable.Of(name))
		}
		b.Needs = append(b.Needs, need)
	}
	b.BrokenDaemonSets = lists.Where(slices.Sorted(maps.Keys(works)), func(id cluster.WorkloadID) bool {
		return !works[id]
	})
	return b
}

// Assess judges every member.
func Assess(in Input) Report {
	report := Report{
		Spare: -in.Floor, members: in.Members,
		faults: make(map[string]string, len(in.Members.All)), takesPods: make(map[string]bool, len(in.Members.All)),
	}
	usualTaints, cordoned := usualTaints(in), 0
	for _, m := range in.Members.All {
		fault := NodeFault(m, in.Policy, in.InFlight[m.ID])
		if fault == "" && in.New[m.ID] {
			fault = newNodeFault(in, m, usualTaints)
		}
		report.takesPods[m.ID] = fault == ""
		if fault == "" {
			fault = cmp.Or(minReadyFault(in, m), balancerFault(in, m))
		}
		report.faults[m.ID] = fault
		switch {
		case in.Leaving[m.ID]:
		case fault == "":
			report.Spare += m.Units()
		case m.CordonedByOwner() && !in.New[m.ID]:
			cordoned += m.Units()
		case m.State.Counted() && (report.missing == nil || !in.New[m.ID]):
			report.missing = m
		}
	}
	// A node that a person has cordoned is capacity that they chose to do without, unless a scale-in is about to take it.
	report.Spare += max(0, cordoned-in.ScalingIn)
	return report
}

// NodeFault says why a member cannot take pods, or is empty. One that noderoll has put in Standby still can.
func NodeFault(m *drift.Member, p *policy.Policy, inFlight bool) string {
	switch {
	case m.Node == nil:
		return "has not joined the cluster"
	case m.State != fleet.InService && (!inFlight || !m.State.InStandby()):
		return "is " + string(m.State) + " in the group"
	case m.Unhealthy:
		return "is unhealthy in the group"
	}
	return m.Node.SchedulingFault(p.StartupTaints)
}

func balancerFault(in Input, m *drift.Member) string {
	for _, targets := range in.Balancers {
		if in.Policy.RequireHealthyTargets && !targets.Healthy[m.ID] {
			return "is not healthy in " + targets.Balancer.String()
		}
	}
	return ""
}

// usualTaints are the keys of those that the group's pods are known to tolerate. It is nil if no old node is left.
func usualTaints(in Input) map[string]bool {
	var usual map[string]bool
	for _, m := range in.Members.All {
		if m.Node == nil || in.New[m.ID] || m.State.Leaving() {
			continue
		}
		if usual == nil {
			usual = map[string]bool{}
		}
		for _, key := range m.Node.HardTaints() {
			usual[key] = true
		}
	}
	return usual
}

// newNodeFault asks more of a new node than being Ready.
func newNodeFault(in Input, m *drift.Member, usualTaints map[string]bool) string {
	node := m.Node
	for _, key := range node.HardTaints() {
		if usualTaints != nil && !usualTaints[key] && !slices.Contains(in.Policy.ExpectedTaints, key) {
			return "has the taint " + key + " (on no old node, and not in expectedTaints)"
		}
	}
	if server := in.Reading.Server; node.Kubelet.NewerThan(server) {
		return fmt.Sprintf("has kubelet %s, which is newer than the API server's %s", node.Kubelet, server)
	}
	// A light instance of a group with weights is meant to be small.
	if lacking := fit.Lacks(node, in.Baseline.Needs); lacking != nil && m.Units() >= in.Heaviest {
		return fmt.Sprintf("does not offer the %s that a pod of the old nodes requests", lacking)
	}
	return cmp.Or(gateFault(in.Policy, node), daemonSetFault(in, node))
}

func minReadyFault(in Input, m *drift.Member) string {
	if in.New[m.ID] && in.Reading.Now.Sub(m.Node.ReadyChanged) < in.Policy.MinReady.Duration {
		return "has been Ready for less than " + in.Policy.MinReady.String()
	}
	return ""
}

func gateFault(p *policy.Policy, node *cluster.Node) string {
	for _, gate := range p.ReadinessGates {
		for _, key := range slices.Sorted(maps.Keys(gate.MatchLabels)) {
			if value, ok := node.Labels[key]; !ok || value != gate.MatchLabels[key] {
				return fmt.Sprintf("lacks the label %s=%s", key, gate.MatchLabels[key])
			}
		}
	}
	return ""
}

func daemonSetFault(in Input, node *cluster.Node) string {
	if !in.Reading.HasPods(node.Name) {
		return "has not had its pods checked"
	}
	for i := range in.Reading.DaemonSets {
		set := &in.Reading.DaemonSets[i]
		runs := slices.ContainsFunc(in.Reading.Pods[node.Name], func(pod *cluster.Pod) bool {
			return pod.Owner == set.ID && pod.Serving()
		})
		// A DaemonSet that does not work on the group's old nodes, or anywhere, says nothing about this node.
		broken := slices.Contains(in.Baseline.BrokenDaemonSets, set.ID) || set.Ready == 0 && set.Desired > len(in.New)
		if !runs && !broken && set.Wants(node) {
			return "has no Ready pod of " + set.ID.String()
		}
	}
	return ""
}
