package rotation

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/noderoll/noderoll/internal/capacity"
	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/drain"
	"github.com/noderoll/noderoll/internal/drift"
	"github.com/noderoll/noderoll/internal/fit"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/replacement"
	"github.com/noderoll/noderoll/internal/trial"
)

// The reasons that moved workloads give.
const (
	WorkloadStarting      reason.Code = "WorkloadStarting"
	WorkloadUnschedulable reason.Code = "WorkloadUnschedulable"
	WorkloadCrashing      reason.Code = "WorkloadCrashing"
	WorkloadFailed        reason.Code = "WorkloadFailed"
	WorkloadNotBack       reason.Code = "WorkloadNotBack"
)

const (
	// mostWatched bounds the workloads whose pods are read in one pass to see why they are short.
	mostWatched = 50
	// lateAfter is how long past its usual start-up time a moved pod may take before its workload's pods are read.
	lateAfter = 20 * time.Second
)

// isNew is true of a member that was launched from the rotation's target, even if the group has been reverted since.
func isNew(v *View, m *drift.Member) bool {
	rules := drift.Rules{Target: fleet.Target{Spec: v.Target}, Policy: v.Policy}
	if v.ASG.Target.Same(v.Target) {
		rules.Target = v.ASG.Target
	}
	return rules.OffTarget(m.Instance) == "" && (m.Outdated == "" || m.LaunchedAt.After(v.StartedAt))
}

func hosts(v *View) trial.Hosts {
	all := trial.Hosts{}
	for _, m := range v.Members.All {
		switch {
		case m.Node == nil:
		case isNew(v, m):
			all[m.Node.Name] = trial.New
		case v.Undo == nil && v.failedInterim(m):
			all[m.Node.Name] = trial.Withdrawn
		case m.LaunchedAt.After(v.StartedAt):
			all[m.Node.Name] = trial.Interim
		default:
			all[m.Node.Name] = trial.Old
		}
	}
	return all
}

func overdue(v *View, disruption drain.Disruption) bool {
	return !v.now().Before(disruption.Deadline(v.clock(), v.Policy.ReadyTimeout.Duration))
}

// awaitsRecovery is true while some moved workload is not back, and still has time.
func awaitsRecovery(v *View) bool {
	return slices.ContainsFunc(v.Disruptions, func(d drain.Disruption) bool { return !overdue(v, d) })
}

func anyUnproven(v *View) bool {
	return slices.ContainsFunc(v.Disruptions, func(d drain.Disruption) bool { return !v.Trials.Of(d.Workload).Proven })
}

// watchDue is true when the moved workloads must be looked at although no pod is to leave, since one that has recovered
// may still fail: while an empty node could yet take pods back, and before the rotation ends.
func watchDue(v *View) bool {
	ending := len(v.running()) == 0 && !moreToReplace(v)
	return v.Trials.AnyMoved() && (len(v.nodes(replacement.Drained, replacement.Returning)) > 0 || ending)
}

// workloadsToWatch are the moved ones that are short of Ready pods for no known cause, or that have failed.
func workloadsToWatch(v *View) []cluster.WorkloadID {
	var ids []cluster.WorkloadID
	if v.Suspect.Exists() {
		ids = append(ids, cluster.WorkloadID(v.Suspect.Workload))
	}
	for _, d := range v.Disruptions {
		if v.now().Sub(d.Since) > d.Startup+lateAfter {
			ids = append(ids, d.Workload)
		}
	}
	return append(lists.First(append(ids, shortWorkloads(v)...), mostWatched), stranded(v)...)
}

// shortWorkloads are the moved ones that had recovered, and lack Ready pods again.
func shortWorkloads(v *View) []cluster.WorkloadID {
	recovering := map[cluster.WorkloadID]bool{}
	for _, d := range v.Disruptions {
		recovering[d.Workload] = true
	}
	var short []cluster.WorkloadID
	for id, w := range v.Reading.Workloads {
		if w.Ready < w.Desired-v.Listing.Lacking[id] && !recovering[id] && v.Trials.Of(id).Moved {
			short = append(short, id)
		}
	}
	slices.Sort(short)
	return short
}

// judgeWorkloads halts the rotation while a moved pod is crashing, and undoes it once a moved workload has failed.
func judgeWorkloads(d *draft) {
	evidence := trial.Evidence{
		Reading: d.Reading, Record: d.Trials, Hosts: hosts(&d.View), Disruptions: d.Disruptions,
		Overdue:  func(disruption drain.Disruption) bool { return overdue(&d.View, disruption) },
		Patience: d.Policy.ReadyTimeout.Duration / 2, Lacking: d.Listing.Lacking, Since: d.StartedAt.Truncate(time.Second),
	}
	failures, suspect := evidence.Failures(), d.Suspect
	d.Suspect, d.ExcusedCrashes = reason.Wait{}, excusedCrashes(&d.View, failures)
	certain := func(f trial.Failure) bool {
		return f.Overdue || f.Crashed && f.Crashes > d.ExcusedCrashes || suspect.Exists() && d.clock().Expired(suspect) ||
			recalling(&d.View)
	}
	// An image that its owner has gone back from gets no benefit of the doubt.
	onInterim := lists.Where(failures, func(f trial.Failure) bool {
		return len(f.InterimNodes) > 0 && (certain(f) || len(d.Withdrawal.Images) > 0)
	})
	if len(onInterim) > 0 {
		withdrawInterim(d, onInterim)
		evidence.Hosts = hosts(&d.View)
		failures = evidence.Failures()
	}
	if rescuing(&d.View) {
		noteCrashed(d, evidence.Hosts)
	}
	for _, f := range failures {
		if pod := f.Pods[0]; certain(f) {
			failWorkload(d, f, evidence.Hosts[pod.Node])
		} else if !d.Suspect.Exists() {
			why := reason.New(WorkloadCrashing, "no pod is moved while %s keeps crashing on %s", pod, pod.Node)
			why.Pod, why.Workload = pod.String(), string(f.Workload)
			d.Suspect = d.clock().Wait(suspect, why.WithFix("look at its log"), d.Policy.ReadyTimeout.Duration)
		}
	}
}

// judgeRecoveries undoes the rotation if a moved workload is not back in time. The disruptions must have been observed
// in this pass, since one that nothing waits for stays in the ledger after its workload has recovered.
func judgeRecoveries(d *draft) {
	for _, disruption := range d.Disruptions {
		id := disruption.Workload
		// A Deployment that cannot start a second pod has lost nothing. Its node is skipped in time.
		late := !disruption.Expected && overdue(&d.View, disruption)
		if late && (!d.Trials.Of(id).Proven || len(unschedulable(&d.View, id)) > disruption.Lacking) {
			d.giveUp(Failed, reason.New(WorkloadNotBack,
				"%s%s is not back after %s, and has no pod failing on a new node; look for its Pending pods",
				canaryPrefix(&d.View), id, d.Policy.ReadyTimeout))
		}
	}
}

// excusedCrashes follows the count of crashes for as long as another moved workload is starting. A pod may well crash
// while its database moves.
func excusedCrashes(v *View, failures []trial.Failure) int32 {
	const attachTime = 2 * time.Minute
	if len(failures) == 0 {
		return 0
	}
	othersStarting := slices.ContainsFunc(v.Disruptions, func(d drain.Disruption) bool {
		failing := slices.ContainsFunc(failures, func(f trial.Failure) bool { return f.Workload == d.Workload })
		return !failing && !d.Expected && v.now().Before(d.Deadline(v.clock(), attachTime+d.Startup))
	})
	excused := v.ExcusedCrashes
	for _, f := range failures {
		if othersStarting {
			excused = max(excused, f.Crashes)
		}
	}
	return excused
}

func canaryPrefix(v *View) string {
	if canaryPassed(v) {
		return ""
	}
	return "the canary failed: "
}

func unschedulable(v *View, id cluster.WorkloadID) []*cluster.Pod {
	return lists.Where(v.Reading.Unscheduled(), func(pod *cluster.Pod) bool {
		return pod.Owner == id && pod.Unschedulable
	})
}

// wayBack keeps an empty node for the pods that may have to return to it, and says until when.
func wayBack(v *View, n *replacement.Node) (reason.Reason, time.Time) {
	m := v.Members.Get(n.Instance)
	node := m.Node
	// A node that has only just stopped being Ready may be back in a moment.
	dead := node == nil || !node.Ready && v.now().Sub(node.ReadyChanged) >= time.Minute
	withdrawn := v.breaksMovedPods(m)
	switch {
	case n.IsSurplus() && m.Outdated == "", dead, node.BadImage() != nil && !withdrawn:
		return reason.Reason{}, time.Time{}
	case v.Suspect.Exists() && !n.IsSurplus() && !withdrawn:
		return v.Suspect.Reason, v.Suspect.Deadline
	}
	forBake := keptForBake(v, n) && !withdrawn
	for _, d := range v.Disruptions {
		if withdrawn && slices.Contains(v.Withdrawal.Crashed, d.Workload) {
			continue
		}
		unproven := slices.Contains(d.From, n.Name) && !v.Trials.Of(d.Workload).Proven
		pending := unschedulable(v, d.Workload)
		switch homeless := len(pending) > d.Lacking; {
		case n.IsSurplus() && overdue(v, d), homeless && inTheWay(v, n, pending[0]):
			forBake = false
		case homeless && (unproven || couldReturn(v, node, pending[0])):
			why := reason.New(WorkloadUnschedulable, "kept for pod %s, which no other node has room for", pending[0])
			why.Pod, why.Workload = pending[0].String(), string(d.Workload)
			return why.WithFix("add a node"), v.clock().Deadline(n.Since, v.Policy.JoinTimeout())
		case unproven:
			why := reason.New(WorkloadStarting, "waiting for %s to be Ready on the new image", d.Workload)
			why.Workload = string(d.Workload)
			return why, d.Deadline(v.clock(), v.Policy.ReadyTimeout.Duration)
		}
	}
	if forBake {
		ends := reason.Latest(n.Since, v.Canary.PassedAt).Add(v.BakeTime().Duration)
		return reason.New(Baking, "kept as the way back while the canary's pods bake for %s", v.BakeTime()),
			v.clock().Deadline(ends, 2*v.Policy.ReadyTimeout.Duration)
	}
	return reason.Reason{}, time.Time{}
}

// inTheWay reports whether a Pending pod can be scheduled only once the empty node has gone: its replacement comes
// afterwards, or a hard topology spread counts it.
func inTheWay(v *View, n *replacement.Node, pod *cluster.Pod) bool {
	// Another node in the zone keeps the zone in the spread's count anyway.
	zoneStays := slices.ContainsFunc(v.Reading.Nodes, func(node *cluster.Node) bool {
		return node.Zone() == n.Zone && node.SchedulingFault(v.Policy.StartupTaints) == "" && pod.Placement.Allows(node)
	})
	return n.Strategy.Traits().Replacement == capacity.AfterTermination ||
		pod.Placement.Spreads && (pod.Placement.Unsupported || !zoneStays)
}

// lingering are the empty nodes that were in flight when the workload's pod left. A hook or a deregistration delay can
// keep them for longer than a pod gets to start. Later nodes do not count, or each would put the deadline off again.
func lingering(v *View, d drain.Disruption) []*replacement.Node {
	return lists.Where(v.nodes(replacement.Drained), func(n *replacement.Node) bool {
		return !n.Times.Selected.After(d.Since)
	})
}

// halfway are the disruptions that have had half their time.
func halfway(v *View) []drain.Disruption {
	return lists.Where(v.Disruptions, func(d drain.Disruption) bool {
		return v.now().Sub(reason.Latest(d.Since, d.ObstructedAt)) >= v.Policy.ReadyTimeout.Duration/2
	})
}

// obstructed are the workloads of halfway whose pod cannot be scheduled until an empty node has gone.
func obstructed(v *View) []cluster.WorkloadID {
	var ids []cluster.WorkloadID
	for _, d := range halfway(v) {
		pending := unschedulable(v, d.Workload)
		blocks := func(n *replacement.Node) bool { return inTheWay(v, n, pending[0]) }
		if len(pending) > d.Lacking && slices.ContainsFunc(lingering(v, d), blocks) {
			ids = append(ids, d.Workload)
		}
	}
	return ids
}

func couldReturn(v *View, node *cluster.Node, pod *cluster.Pod) bool {
	uncordoned := *node
	uncordoned.Taints = lists.Where(node.Taints, func(t corev1.Taint) bool {
		return t.Key != corev1.TaintNodeUnschedulable
	})
	return fit.Accepts(v.Reading, &uncordoned, pod)
}
