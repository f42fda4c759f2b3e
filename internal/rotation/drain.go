package rotation

import (
	"cmp"
	"slices"
	"strings"

	"github.com/noderoll/noderoll/internal/capacity"
	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/drain"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/readiness"
	"github.com/noderoll/noderoll/internal/replacement"
	"github.com/noderoll/noderoll/internal/words"
)

// The drain step calls the functions of this file in the order that they stand in.

// DrainDue reports whether the drain step has anything to do besides a head start. Disruptions are looked at only
// when something depends on them, or from half their time on, so that none which has recovered reaches its deadline.
func DrainDue(v *View) bool {
	return len(v.nodes(replacement.Cleared, replacement.Draining)) > 0 || v.Canary.Instance != "" ||
		v.Suspect.Exists() || recalling(v) || watchesBake(&v.Rotation) || len(v.Disruptions) > 0 && len(v.running()) == 0 ||
		slices.ContainsFunc(v.Disruptions, func(d drain.Disruption) bool { return d.Restart != nil }) ||
		len(halfway(v)) > 0 || watchDue(v) || rescuing(v)
}

// Cordon starts the drain of each cleared node that the group can still spare. Markings then includes its cordon.
func Cordon(v *View) Rotation {
	d := v.draft()
	ready := lists.Where(d.nodes(replacement.Cleared), func(n *replacement.Node) bool {
		return n.DueHook(&d.Policy, d.now()) == ""
	})
	facts, held := d.facts(), d.readiness().Recheck(pairs(ready))
	for _, n := range d.nodes(replacement.Cleared) {
		d.apply(n, replacement.AwaitCordon(*n, facts, held[n.Instance]))
	}
	return d.Rotation
}

// draining lists the drains that may go on, the oldest first: it has first claim on budgets.
func draining(v *View) []*replacement.Node {
	nodes := lists.Where(v.nodes(replacement.Draining), func(n *replacement.Node) bool {
		return v.Undo == nil || n.ScalesIn()
	})
	slices.SortStableFunc(nodes, func(a, b *replacement.Node) int { return a.Times.Cordoned.Compare(b.Times.Cordoned) })
	return nodes
}

// DrainsSurplus reports whether a surplus node is being drained. DrainRequest then needs the ended rotations too.
func DrainsSurplus(v *View) bool {
	return slices.ContainsFunc(draining(v), (*replacement.Node).ScalesIn)
}

// DrainRequest describes the rotation's drains to package drain, with a head start if asked. others must include
// each open rotation that has no request of its own in the plan.
func DrainRequest(v *View, headStart bool, others []*Rotation) drain.Request {
	request := drain.Request{
		Options: v.drainOptions(), StartupTaints: v.Policy.StartupTaints, Closed: v.inFlight(), Outdated: map[string]bool{},
		Halt: v.Suspect.Reason, Recall: append(toRecall(v), toRescue(v)...),
		ReadWorkloads: append(workloadsToWatch(v), workloadsToRescue(v)...),
		ReadStatuses:  watchesBake(&v.Rotation) || v.Trials.AnyMoved(), Obstructed: obstructed(v),
		Refusals: v.Withdrawal.Refusals,
	}
	if recalling(v) {
		request.Refusals = v.Undo.Recall.Refusals
	}
	report := v.readiness()
	for _, m := range v.Members.All {
		request.Closed[m.ID] = request.Closed[m.ID] || !report.TakesPods(m.ID) || v.breaksMovedPods(m)
		request.Outdated[m.ID] = m.Outdated != "" && v.Undo == nil
		request.Renewed = request.Renewed || m.Outdated == "" && !request.Closed[m.ID] && v.Undo == nil
	}
	for _, other := range others {
		for _, n := range other.nodes() {
			request.Closed[n.Instance] = request.Closed[n.Instance] || other.ID != v.ID
		}
	}
	for _, n := range draining(v) {
		if n.Name != "" {
			request.Nodes = append(request.Nodes, toDrain(v, n, report, others))
		}
	}
	request.ReadNodes = lists.First(TaintedNodes(v), mostWatched)
	// Moved pods go to the newest nodes, which are the emptiest.
	destinations := 0
	if size := batchSize(v); headStart {
		request.Early, destinations = earlyRequest(v, report), 5+size+min(size, 20)
		request.ReadWorkloads = append(request.ReadWorkloads, slowToRead(v)...)
	} else if v.Canary.Instance != "" || anyUnproven(v) || watchesBake(&v.Rotation) {
		destinations = 5 + size
	}
	for _, node := range lists.First(currentNodes(v), destinations) {
		request.ReadNodes = append(request.ReadNodes, node.Name)
	}
	return request
}

func toDrain(v *View, n *replacement.Node, report readiness.Report, others []*Rotation) drain.Node {
	node, object := n.ToDrain(), v.Members.Get(n.Instance).Node
	node.OnHold = object == nil || !object.Marks.Cordon || report.Lost(n.Replacement).Exists()
	node.ReplacedLater = n.Strategy == capacity.TerminateFirst
	// The pods of a dead node are lost where they are.
	node.Ending = object == nil || !object.Ready
	node.Surplus = n.ScalesIn()
	node.WillBeForced = n.WillBeForced(&v.Policy)
	if node.Surplus && v.Members.Get(n.Instance).LaunchedAt.After(v.StartedAt) {
		node.Borrowed = func(pod *cluster.Pod) bool { return neverMoved(v, pod.Owner, others) }
	}
	return node
}

// neverMoved is true of a workload that has lost no pod to this rotation, or to one that has run beside it.
func neverMoved(v *View, id cluster.WorkloadID, others []*Rotation) bool {
	return v.Trials.NeverMoved(id) && !slices.ContainsFunc(others, func(other *Rotation) bool {
		return other.end().After(v.StartedAt) && !other.Trials.NeverMoved(id)
	})
}

// currentNodes are the group's nodes that are on target and take pods, newest first.
func currentNodes(v *View) []*cluster.Node {
	inFlight := v.inFlight()
	var nodes []*cluster.Node
	for _, m := range v.Members.All {
		current := m.Outdated == "" && !m.LaunchedAt.IsZero() && !m.State.Leaving() && !inFlight[m.ID]
		if current && m.Node != nil && m.Node.SchedulingFault(v.Policy.StartupTaints) == "" {
			nodes = append(nodes, m.Node)
		}
	}
	slices.SortFunc(nodes, func(a, b *cluster.Node) int {
		return cmp.Or(b.Created.Compare(a.Created), strings.Compare(a.Name, b.Name))
	})
	return nodes
}

// ObservePods takes in what the pods that were read for a drain show of moved workloads and of head starts. ledger is
// the cluster's, without the workloads that have recovered since the view was made.
func ObservePods(v *View, ledger drain.Ledger, headStart bool) Rotation {
	d := v.draft()
	d.Disruptions = ledger.WatchedBy(d.ID)
	d.Trials = d.Trials.WithMoved(slices.Concat(v.Disruptions, d.Disruptions)).WithProofs(d.Reading, hosts(v))
	if d.Reading.Workloads != nil {
		judgeWorkloads(d)
		judgeRecoveries(d)
		judgeBake(d)
		observeRecall(d)
	}
	judgeCanary(d)
	if headStart {
		observeHeadStart(d)
	}
	return d.Rotation
}

// RecordDeletions notes the pods that a plan forces out, before it is carried out.
func RecordDeletions(v *View, plan drain.Plan) Rotation {
	d, recalledFrom := v.draft(), slices.Concat(TaintedNodes(v), withdrawnNodes(v))
	for _, n := range draining(&d.View) {
		if pods := plan.Deletes(n.Name); len(pods) > 0 && !n.ForcedAt.IsZero() {
			*n, recalledFrom = n.WithForced("deleted "+words.Some(pods)), lists.Without(recalledFrom, n.Name)
		}
	}
	for _, name := range recalledFrom {
		if pods := plan.Deletes(name); len(pods) > 0 {
			d.notify("deleted " + words.Some(pods) + ", which a budget or a webhook was keeping where it crashes")
		}
	}
	return d.Rotation
}

// Drained takes in the result of a plan, and says of each node whether it is empty or what holds it.
func Drained(v *View, result drain.Result, headStart bool) Rotation {
	d := v.draft()
	d.Reading, d.Disruptions = result.Reading, result.Ledger.WatchedBy(d.ID)
	d.Totals.Evictions += result.Evictions[d.ID]
	d.Totals.Recovering, d.Trials = len(d.Disruptions), d.Trials.WithMoved(d.Disruptions)
	if recalling(v) {
		undo := *d.Undo
		undo.Recall.Refusals = result.Refusals[d.ID]
		d.Undo = &undo
	} else if d.Withdrawal.Left > 0 {
		d.Withdrawal.Refusals = result.Refusals[d.ID]
	}
	facts, report := d.facts(), d.readiness()
	for _, n := range draining(&d.View) {
		in := replacement.DrainFacts{Progress: result.Nodes[n.Name], ReplacementLost: report.Lost(n.Replacement)}
		in.WayBack, in.WayBackEnds = wayBack(&d.View, n)
		d.apply(n, replacement.AwaitDrain(*n, facts, in))
	}
	for _, n := range d.nodes(replacement.Draining) {
		if d.Undo != nil && !n.ScalesIn() {
			d.apply(n, replacement.PutBack(*n, facts))
		}
	}
	if headStart {
		countHeadStart(d)
	}
	releaseIdleCanary(d)
	return d.Rotation
}
