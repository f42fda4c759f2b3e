package rotation

import (
	"cmp"
	"slices"

	"github.com/noderoll/noderoll/internal/capacity"
	"github.com/noderoll/noderoll/internal/drain"
	"github.com/noderoll/noderoll/internal/drift"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/replacement"
)

// launchedSurplus is how much of the surplus is running, and so has to be drained away.
func launchedSurplus(v *View) int {
	g := v.capacity()
	return g.Removable(moreToReplace(v)) - g.Shortfall()
}

// CanScaleIn reports whether a surplus instance should be selected for removal.
func CanScaleIn(v *View) bool { return launchedSurplus(v) > 0 && len(v.nodes()) < MostInFlight }

func removable(v *View) []*drift.Member {
	inFlight := v.inFlight()
	return v.Members.Where(func(m *drift.Member) bool { return m.State.Counted() && !inFlight[m.ID] })
}

// keptForRecall is true of a working node that a failed workload may have to come back to. If the workload is not back
// after readyTimeout, the node has not helped.
func keptForRecall(v *View, m *drift.Member) bool {
	return len(stranded(v)) > 0 && v.now().Before(v.clock().Deadline(v.Undo.Since, v.Policy.ReadyTimeout.Duration)) &&
		m.Node != nil && m.Node.Ready && !m.Unhealthy && m.Node.BadImage() == nil && !isBad(v, m.Node)
}

// returnSurplusForRecall puts back the surplus nodes that were selected before a workload failed.
func returnSurplusForRecall(d *draft) {
	for _, n := range d.running() {
		if n.ScalesIn() && !n.At(replacement.Returning) && keptForRecall(&d.View, d.Members.Get(n.Instance)) {
			d.apply(n, replacement.PutBack(*n, d.facts()))
		}
	}
}

// ScaleInNodes are those whose pods ScaleIn must know: the newest, among which the surplus is.
func ScaleInNodes(v *View) []string {
	const margin = 20
	members := removable(v)
	slices.SortStableFunc(members, func(a, b *drift.Member) int { return b.LaunchedAt.Compare(a.LaunchedAt) })
	var names []string
	for _, m := range lists.First(members, launchedSurplus(v)+margin) {
		if m.Node != nil {
			names = append(names, m.Node.Name)
		}
	}
	return names
}

// holding is what removing a node would disturb, from least to most.
type holding int

const (
	nothingWorking holding = iota
	statelessPods
	statefulPods
	unknownPods
	blockingPods
)

func holdingOf(v *View, m *drift.Member, data drain.LocalData) holding {
	switch {
	case m.Node == nil:
	case data.On(m.Node, nil).Exists():
		return blockingPods
	case !v.Reading.HasPods(m.Node.Name):
		return unknownPods
	}
	most := nothingWorking
	for _, pod := range v.Reading.PodsToEvict(m.NodeName()) {
		switch {
		case drain.BlocksByItself(pod):
			most = blockingPods
		case !pod.Ready || pod.BelongsToNode():
		case len(pod.Claims) > 0 || drain.RecreatedLate(pod.Owner):
			most = max(most, statefulPods)
		default:
			most = max(most, statelessPods)
		}
	}
	return most
}

// ScaleIn selects the surplus instances to remove, by what they hold. Those that do not work go first. Then come
// those that the rotation has added, unless something blocks them. A node that an operator has skipped is last.
func ScaleIn(v *View) Rotation {
	members, unspent := removable(v), newInstanceIDs(v)
	holds, inZone := map[*drift.Member]holding{}, map[string]int{}
	data := drain.NewLocalData(v.Reading)
	for _, m := range members {
		holds[m] = holdingOf(v, m, data)
		inZone[m.Zone]++
	}
	dead := func(m *drift.Member) bool {
		return m.Node == nil || m.Unhealthy || !m.Node.Ready || m.Node.StartupTaint(v.Policy.StartupTaints) != ""
	}
	broken := func(m *drift.Member) bool { return dead(m) || isBad(v, m.Node) }
	failed := func(m *drift.Member) bool {
		return slices.ContainsFunc(v.Launches, func(l Launch) bool { return l.Instance == m.ID && l.Failed })
	}
	added := func(m *drift.Member) bool { return unspent[m.ID] || m.LaunchedAt.After(v.StartedAt) }
	sooner := func(a, b *drift.Member) int {
		return cmp.Or(
			lists.TrueFirst(!v.skips(a.ID), !v.skips(b.ID)),
			lists.TrueFirst(holds[a] != blockingPods, holds[b] != blockingPods),
			lists.TrueFirst(broken(a), broken(b)),
			// A failed launch may still run pods, so a broken node goes before it.
			lists.TrueFirst(failed(a), failed(b)),
			lists.TrueFirst(added(a), added(b)),
			lists.TrueFirst(dead(a), dead(b)),
			lists.TrueFirst(v.breaksMovedPods(a), v.breaksMovedPods(b)),
			cmp.Compare(max(holds[a], statelessPods), max(holds[b], statelessPods)),
			cmp.Compare(inZone[b.Zone], inZone[a.Zone]),
			cmp.Compare(holds[a], holds[b]),
			lists.TrueFirst(unspent[a.ID], unspent[b.ID]),
			b.LaunchedAt.Compare(a.LaunchedAt),
		)
	}
	d := v.draft()
	for surplus := launchedSurplus(v); surplus > 0 && len(members) > 0; {
		m := slices.MinFunc(members, sooner)
		if keptForRecall(v, m) {
			break
		}
		members = lists.Without(members, m)
		if m.Units() <= surplus {
			surplus, inZone[m.Zone] = surplus-m.Units(), inZone[m.Zone]-1
			begin(d, m, capacity.ScaleIn)
		}
	}
	return d.Rotation
}
