package rotation

import (
	"slices"
	"strings"

	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/replacement"
	"github.com/noderoll/noderoll/internal/trial"
)

// A rescue is a recall with no undo: the group has a new target already, so the rotation goes on while it takes
// crashing pods off withdrawn nodes.

// withdrawInterim starts a rescue once a moved pod crashes on a target that the rotation has left. The other nodes in
// flight are put back, since they are the way back and the crashing pods use up the budgets that their drains need.
func withdrawInterim(d *draft, hosts trial.Hosts) {
	if d.Undo != nil || d.Withdrawal.Interim {
		return
	}
	for pod := range d.Reading.AllPods() {
		crashes := hosts[pod.Node] == trial.Interim && pod.CrashLooping && d.Trials.Of(pod.Owner).Moved
		d.Withdrawal.Interim = d.Withdrawal.Interim || crashes
	}
	if !d.Withdrawal.Interim {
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
// out a workload that crashes on other nodes too.
func toRescue(v *View) (pods []*cluster.Pod) {
	withdrawn := map[string]bool{}
	for _, name := range withdrawnNodes(v) {
		withdrawn[name] = true
	}
	if len(withdrawn) == 0 {
		return nil
	}
	crashesAnyway := map[cluster.WorkloadID]bool{}
	for pod := range v.Reading.AllPods() {
		switch {
		case !pod.CrashLooping || pod.Ready || !pod.Movable() || pod.Terminating():
		case !withdrawn[pod.Node]:
			crashesAnyway[pod.Owner] = true
		case v.Reading.Node(pod.Node).Marks.Cordon,
			rescuing(v) && v.Reading.Node(pod.Node).Marks.InFlightTaint && v.Trials.Of(pod.Owner).Moved:
			pods = append(pods, pod)
		}
	}
	slices.SortFunc(pods, func(a, b *cluster.Pod) int { return strings.Compare(a.String(), b.String()) })
	return lists.Where(pods, func(pod *cluster.Pod) bool { return !crashesAnyway[pod.Owner] })
}
