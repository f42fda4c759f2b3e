package rotation

import (
	"slices"
	"strings"

	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/drift"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/replacement"
	"github.com/noderoll/noderoll/internal/trial"
)

// A rescue is a recall with no undo: the group has a new target already, so the rotation goes on while it takes
// crashing pods off withdrawn nodes.

// withdrawInterim starts a rescue once a moved pod crashes on a target that the rotation has left. The other nodes in
// flight are put back, since they are the way back and the crashing pods use up the budgets that their drains need.
func withdrawInterim(d *draft, hosts trial.Hosts) {
	if d.Withdrawal.Interim {
		return
	}
	for pod := range d.Reading.AllPods() {
		crashes := hosts[pod.Node] == trial.Interim && pod.CrashLooping && d.Trials.Of(pod.Owner).Moved
		d.Withdrawal.Interim = d.Withdrawal.Interim || crashes
	}
	// An undo has a recall of its own.
	if !d.Withdrawal.Interim || d.Undo != nil {
		return
	}
	d.notify("moved pods crash on nodes of the earlier target, which go first")
	d.Withdrawal.Left = lists.Count(d.Members.All, d.withdraws)
	d.Listing.Queue, d.Canary.Instance = nil, ""
	for _, n := range d.running() {
		if !n.IsSurplus() && !n.At(replacement.Returning) && !d.withdraws(d.Members.Get(n.Instance)) {
			d.apply(n, replacement.PutBack(*n, d.facts()))
		}
	}
}

func rescuing(v *View) bool { return v.Undo == nil && v.Withdrawal.Interim && v.Withdrawal.Left > 0 }

func withdrawnNodes(v *View) (names []string) {
	for _, m := range v.Members.All {
		if v.Undo == nil && m.Node != nil && v.withdraws(m) {
			names = append(names, m.Node.Name)
		}
	}
	return names
}

// toRescue lists the crashing pods on withdrawn nodes that steer pods away, with a cordon or a second taint. It leaves
// out a workload that crashes on the group's other nodes too. Another group's nodes may run the withdrawn image.
func toRescue(v *View) (pods []*cluster.Pod) {
	if len(withdrawnNodes(v)) == 0 {
		return nil
	}
	members, crashesAnyway := map[string]*drift.Member{}, map[cluster.WorkloadID]bool{}
	for _, m := range markable(v) {
		members[m.Node.Name] = m
	}
	for pod := range v.Reading.AllPods() {
		switch m := members[pod.Node]; {
		case m == nil || !pod.CrashLooping || pod.Ready || !pod.Movable() || pod.Terminating():
		case !v.withdraws(m):
			crashesAnyway[pod.Owner] = true
		case pod.Placement.ToleratesCordon():
			// The pod could come back to the node for ever.
		case m.Node.Marks.Cordon, rescuing(v) && m.Node.Marks.InFlightTaint && v.Trials.Of(pod.Owner).Moved:
			pods = append(pods, pod)
		}
	}
	slices.SortFunc(pods, func(a, b *cluster.Pod) int { return strings.Compare(a.String(), b.String()) })
	return lists.Where(pods, func(pod *cluster.Pod) bool { return !crashesAnyway[pod.Owner] })
}
