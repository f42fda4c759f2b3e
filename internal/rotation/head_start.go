package rotation

import (
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/capacity"
	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/drain"
	"github.com/noderoll/noderoll/internal/headstart"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/readiness"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/replacement"
)

// mostSlowRead bounds the workloads whose pods are read in one pass for a head start.
const mostSlowRead = 50

// HeadStartDue reports whether pods should move before their node is drained. last is when that was last looked at.
func HeadStartDue(v *View, last time.Time) bool {
	canary, _ := canaryGate(v)
	window, _ := windowGate(v)
	gated := !canaryPassed(v) || canary.Exists() || window.Exists() || v.Wait.Exists() || v.Undo != nil
	steered := v.claimed() && !v.UndoLog.TaintedAt.IsZero()
	return headstart.Allowed(&v.Policy) && !gated && steered && v.now().Sub(last) >= headstart.Interval &&
		(len(slowWorkloads(v)) > 0 || len(unemptied(v)) > 0)
}

// slowWorkloads are those whose pods may leave nodes that are not yet in flight. That costs an extra move if a pod
// lands on an outdated node, so it waits until the scheduler is likely to see a new one.
func slowWorkloads(v *View) []cluster.WorkloadID {
	mostlyOutdated := v.Totals.Outdated > max(headstart.SchedulerSample, len(v.Reading.Nodes)/2)
	if mostlyOutdated || len(v.Listing.Rescheduled) >= headstart.MostListed {
		return nil
	}
	return v.Listing.Slow
}

// awaitingReplacement lists the nodes that hold a slot while their replacements boot.
func awaitingReplacement(v *View) []*replacement.Node {
	return lists.Where(v.nodes(replacement.Waiting), func(n *replacement.Node) bool {
		return n.Name != "" && n.Strategy.Traits().Replacement == capacity.BeforeDrain
	})
}

func unemptied(v *View) []*replacement.Node {
	return lists.Where(awaitingReplacement(v), func(n *replacement.Node) bool { return !n.HeadStartDone })
}

// taintedNodes are the outdated nodes that pods can leave early, by name.
type taintedNodes map[string]*cluster.Node

func newTaintedNodes(v *View) taintedNodes {
	nodes, rules := taintedNodes{}, v.HeadStartRules()
	for _, m := range v.Members.Outdated() {
		if m.Node == nil || !m.Node.Marks.OutdatedTaint || !m.Node.Ready {
			continue
		}
		// A node that may never be drained keeps its pods.
		skipped := slices.ContainsFunc(v.Skipped, func(s Skip) bool { return s.Instance == m.ID })
		doubtful := skipped || slices.ContainsFunc(v.Reading.MovablePods(m.NodeName()), func(pod *cluster.Pod) bool {
			return slices.Contains(v.BlockedBefore, pod.Owner) || rules.Checker.Blocker(pod).Exists()
		})
		if !doubtful {
			nodes[m.Node.Name] = m.Node
		}
	}
	return nodes
}

// holding returns the pods that run on one of the nodes.
func (t taintedNodes) holding(pods []*cluster.Pod) []*cluster.Pod {
	return lists.Where(pods, func(pod *cluster.Pod) bool { return t[pod.Node] != nil && !pod.Terminating() })
}

// slowToRead are the slow workloads that could lose a pod now.
func slowToRead(v *View) []cluster.WorkloadID {
	whole := lists.Where(slowWorkloads(v), func(id cluster.WorkloadID) bool {
		return v.Reading.Workloads[id].Ready >= v.Reading.Workloads[id].Desired
	})
	return lists.First(whole, max(mostSlowRead, v.Totals.Slots))
}

// earlyRequest lists the slow pods of any outdated node, and then every other pod of the nodes that hold a slot.
func earlyRequest(v *View, report readiness.Report) *drain.Early {
	s, rules, tainted := v.Reading, v.HeadStartRules(), newTaintedNodes(v)
	early := &drain.Early{
		Destinations: lists.Where(currentNodes(v),
			func(node *cluster.Node) bool { return report.Fault(node.Instance) == "" }),
	}
	for _, n := range unemptied(v) {
		early.Sources = append(early.Sources, n.Name)
	}

	var slow, quick []*cluster.Pod
	for _, n := range awaitingReplacement(v) {
		for _, pod := range tainted.holding(s.MovablePods(n.Name)) {
			switch {
			case !rules.GoesEarlyFrom(n.Times.Selected, pod):
			case rules.Cost(pod) > 0:
				slow = append(slow, pod)
			default:
				quick = append(quick, pod)
			}
		}
	}
	// Nodes that are not queued yet sort last, at zero.
	position := map[string]int{}
	for i, id := range v.Listing.Queue {
		if member := v.Members.Get(id); member != nil {
			position[member.Name()] = i - len(v.Listing.Queue)
		}
	}
	for _, id := range slowWorkloads(v) {
		pods := lists.Where(tainted.holding(s.WorkloadPods[id]), rules.GoesEarly)
		slices.SortStableFunc(pods, func(a, b *cluster.Pod) int { return position[a.Node] - position[b.Node] })
		slow = append(slow, pods...)
	}
	for _, pod := range append(slow, quick...) {
		early.Pods = append(early.Pods, rules.Early(pod, tainted[pod.Node].Zone()))
	}
	return early
}

// observeHeadStart ends the head start of each workload that has had a pod land on an outdated node, or that has no
// pod left to move.
func observeHeadStart(d *draft) {
	s, tainted, slow := d.Reading, newTaintedNodes(&d.View), slowWorkloads(&d.View)
	var pods []*cluster.Pod
	for _, n := range awaitingReplacement(&d.View) {
		pods = append(pods, s.MovablePods(n.Name)...)
	}
	for _, id := range slow {
		pods = append(pods, s.WorkloadPods[id]...)
	}
	noteRescheduled(d, tainted.holding(pods))
	rules := d.HeadStartRules()
	d.Listing.Slow = lists.Where(d.Listing.Slow, func(id cluster.WorkloadID) bool {
		pods, listed := s.WorkloadPods[id]
		return len(slow) == 0 || !listed || slices.ContainsFunc(tainted.holding(pods), rules.GoesEarly)
	})
}

// noteRescheduled looks among pods on outdated nodes for those that were put there in spite of the taint. The
// canary's pods do not count: they had only one new node to choose from.
func noteRescheduled(d *draft, pods []*cluster.Pod) {
	if !d.UndoLog.TaintedAt.IsZero() && canaryPassed(&d.View) {
		since := reason.Latest(d.UndoLog.TaintedAt, d.TargetSince, d.Canary.PassedAt)
		d.Listing.Rescheduled = d.HeadStartRules().WithRescheduled(pods, since)
	}
}

// countHeadStart records which waiting nodes have nothing more to give, and so need not be read again.
func countHeadStart(d *draft) {
	rules := d.HeadStartRules()
	for _, n := range awaitingReplacement(&d.View) {
		if d.Reading.HasPods(n.Name) {
			pods := d.Reading.MovablePods(n.Name)
			n.Pods = len(pods)
			n.HeadStartDone = slices.ContainsFunc(pods,
				func(pod *cluster.Pod) bool { return rules.Checker.Blocker(pod).Exists() }) ||
				!slices.ContainsFunc(pods, func(pod *cluster.Pod) bool { return rules.GoesEarlyFrom(n.Times.Selected, pod) })
		}
	}
}
