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

// mostCrashed bounds the stored list.
const mostCrashed = 1000

// withdrawInterim starts a rescue, since a moved workload has failed on a target that the rotation has left. The other
// nodes in flight are put back: they are the way back, and the crashing pods use up the budgets that their drains need.
func withdrawInterim(d *draft, failures []trial.Failure) {
	for _, f := range failures {
		d.Withdrawal.Crashed = lists.First(lists.With(d.Withdrawal.Crashed, f.Workload), mostCrashed)
		for _, node := range f.InterimNodes {
			d.Withdrawal.Interim = lists.With(d.Withdrawal.Interim, d.Members.Get(d.Reading.Node(node).Instance).Source)
		}
	}
	// An undo has a recall of its own.
	if d.Undo != nil {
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

func rescuing(v *View) bool {
	return v.Undo == nil && len(v.Withdrawal.Interim) > 0 && v.Withdrawal.Left > 0
}

func noteCrashed(d *draft, hosts trial.Hosts) {
	for pod := range d.Reading.AllPods() {
		if hosts[pod.Node] == trial.Withdrawn && pod.CrashLooping && pod.Owner != "" {
			d.Withdrawal.Crashed = lists.With(d.Withdrawal.Crashed, pod.Owner)
		}
	}
	d.Withdrawal.Crashed = lists.First(slices.Sorted(slices.Values(d.Withdrawal.Crashed)), mostCrashed)
}

func withdrawnNodes(v *View) (names []string) {
	for _, m := range v.Members.All {
		if v.Undo == nil && m.Node != nil && v.withdraws(m) {
			names = append(names, m.Node.Name)
		}
	}
	return names
}

// crashingOnWithdrawn lists the crashing pods on withdrawn nodes that steer pods away, with a cordon or a taint.
// A pod that tolerates a cordon could come back to its node for ever.
func crashingOnWithdrawn(v *View) (pods []*cluster.Pod) {
	steering := map[string]cluster.Marks{}
	for _, m := range markable(v) {
		if v.Undo == nil && v.withdraws(m) {
			steering[m.Node.Name] = m.Node.Marks
		}
	}
	if len(steering) == 0 {
		return nil
	}
	for pod := range v.Reading.AllPods() {
		marks := steering[pod.Node]
		steered := marks.Cordon || marks.InFlightTaint && rescuing(v) && v.Trials.Of(pod.Owner).Moved
		if steered && crashing(pod) && !pod.Placement.ToleratesCordon() {
			pods = append(pods, pod)
		}
	}
	slices.SortFunc(pods, func(a, b *cluster.Pod) int { return strings.Compare(a.String(), b.String()) })
	return pods
}

func crashing(pod *cluster.Pod) bool {
	return pod.CrashLooping && !pod.Ready && pod.Movable() && !pod.Terminating()
}

// workloadsToRescue are those whose pods toRescue needs.
func workloadsToRescue(v *View) (ids []cluster.WorkloadID) {
	for _, pod := range crashingOnWithdrawn(v) {
		if pod.Owner != "" {
			ids = lists.With(ids, pod.Owner)
		}
	}
	return lists.First(ids, mostWatched)
}

// toRescue leaves out a workload that crashes on the group's other nodes too. Another group's nodes may run the
// withdrawn image.
func toRescue(v *View) []*cluster.Pod {
	crashesAnyway := func(pod *cluster.Pod) bool {
		if !crashing(pod) || v.Reading.Node(pod.Node) == nil {
			return false
		}
		m := v.Members.Get(v.Reading.Node(pod.Node).Instance)
		return m != nil && !v.withdraws(m)
	}
	rescued := map[cluster.WorkloadID]bool{}
	for _, id := range workloadsToRescue(v) {
		pods, listed := v.Reading.WorkloadPods[id]
		rescued[id] = listed && !slices.ContainsFunc(pods, crashesAnyway)
	}
	return lists.Where(crashingOnWithdrawn(v), func(pod *cluster.Pod) bool { return rescued[pod.Owner] })
}
