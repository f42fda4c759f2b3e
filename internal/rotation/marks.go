package rotation

import (
	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/drift"
	"github.com/noderoll/noderoll/internal/headstart"
	"github.com/noderoll/noderoll/internal/replacement"
)

// Markings are the changes that give each node the cordon, taints and annotations that it should carry now.
func Markings(v *View) []cluster.Marking {
	if !v.claimed() {
		return nil
	}
	isNew, inFlight := newInstanceIDs(v), map[string]*replacement.Node{}
	for _, n := range v.nodes() {
		inFlight[n.Instance] = n
	}
	tainting := !v.UndoLog.TaintedAt.IsZero() && v.Undo == nil
	// Where the scheduler samples, a second taint keeps the nodes that a head start is emptying from filling again.
	secondTaint := headstart.SchedulerSamples(v.Reading) && headstart.Allowed(&v.Policy)
	var markings []cluster.Marking
	for _, m := range markable(v) {
		marks := cluster.Marks{OutdatedTaint: tainting && m.Outdated != "", NoScaleDown: isNew[m.ID]}
		// With one more taint, a rescued pod prefers even an old node to the one that it crashed on.
		marks.InFlightTaint = rescuing(v) && v.withdraws(m)
		n := inFlight[m.ID]
		if n != nil {
			marks.NoScaleDown = true
			marks.InFlightTaint = marks.InFlightTaint || marks.OutdatedTaint && secondTaint && !n.At(replacement.Returning)
			marks.Cordon = n.At(replacement.Draining, replacement.Drained)
			marks.NoBalancers = marks.Cordon && n.Excluded
		}
		if (n == nil || !n.IsTerminated()) && !m.Node.Has(marks) {
			markings = append(markings, cluster.Marking{Node: m.Node, Marks: marks})
		}
	}
	return markings
}

// Unmarkings are the changes that take all of noderoll's marks off the group's nodes.
func Unmarkings(v *View) []cluster.Marking {
	var markings []cluster.Marking
	for _, m := range markable(v) {
		if v.rival() == "" && !m.Node.Has(cluster.Marks{}) {
			markings = append(markings, cluster.Marking{Node: m.Node})
		}
	}
	return markings
}

// markable leaves out a node whose instance is leaving: lifting its cordon would send pods to their death.
func markable(v *View) []*drift.Member {
	return v.Members.Where(func(m *drift.Member) bool { return m.Node != nil && !m.State.Leaving() })
}
