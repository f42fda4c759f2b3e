// Package order says in which order a group's outdated nodes are replaced.
package order

import (
	"cmp"
	"slices"

	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/drift"
	"github.com/noderoll/noderoll/internal/headstart"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/replacement"
)

// Input is what the order is made from. The reading needs every pod, workload, PDB and volume.
type Input struct {
	headstart.Rules
	Members    drift.Members
	Candidates []*drift.Member
	// Unusable reports whether a member gives no capacity now.
	Unusable func(*drift.Member) bool
	// Forced are the instances that an operator has forced.
	Forced []string
	// Withdrawn is true of an instance whose image the group is going back from.
	Withdrawn func(*drift.Member) bool
	// InFlight are the nodes that have been selected and not yet terminated, oldest first.
	InFlight []replacement.Node
	// BatchSize is how many nodes can be in flight at once, and Length how many places of the order matter.
	BatchSize, Length int
	// NeedsCanary is set if the first node to be drained will be the canary.
	NeedsCanary bool
	// Seed keeps a random order the same on every pass.
	Seed string
}

// Of sorts the candidates.
func Of(in Input) []*drift.Member {
	average := averageNode(in)
	var all []*ranked
	for _, m := range in.Candidates {
		all = append(all, rank(in, m, average))
	}
	slices.SortFunc(all, func(a, b *ranked) int {
		return cmp.Or(byClass(a, b), byPolicy(in.Policy.Order, a, b), cmp.Compare(a.ID, b.ID))
	})
	if in.Policy.Zones == policy.OneAtATime {
		groupByZone(in, all)
	} else {
		spreadOverZones(all)
		separateSerial(in, all)
		canaryFirst(in, all)
	}
	members := make([]*drift.Member, len(all))
	for i, m := range all {
		members[i] = m.Member
	}
	return members
}

func byUrgency(a, b *ranked) int {
	return cmp.Or(cmp.Compare(a.tier, b.tier), lists.TrueFirst(a.annotated, b.annotated))
}

func byClass(a, b *ranked) int {
	return cmp.Or(byUrgency(a, b), cmp.Compare(b.slowestLate, a.slowestLate), cmp.Compare(a.slowestEarly, b.slowestEarly))
}

func byPolicy(order policy.Order, a, b *ranked) int {
	switch order {
	case policy.Newest:
		return b.LaunchedAt.Compare(a.LaunchedAt)
	case policy.Random:
		return cmp.Compare(a.shuffled, b.shuffled)
	case policy.Fastest, policy.Oldest:
	}
	return a.LaunchedAt.Compare(b.LaunchedAt)
}

func groupByZone(in Input, all []*ranked) {
	open := ""
	if len(in.InFlight) > 0 {
		open = in.InFlight[0].Zone
	}
	slices.SortStableFunc(all, func(a, b *ranked) int {
		return cmp.Or(lists.TrueFirst(a.Zone == open, b.Zone == open), cmp.Compare(a.Zone, b.Zone))
	})
}

// spreadOverZones takes the nodes of each class from every zone in turn.
func spreadOverZones(all []*ranked) {
	taken, indexInZone := map[string]int{}, map[*ranked]int{}
	for i, m := range all {
		if i > 0 && byClass(all[i-1], m) != 0 {
			clear(taken)
		}
		indexInZone[m] = taken[m.Zone]
		taken[m.Zone]++
	}
	slices.SortStableFunc(all, func(a, b *ranked) int {
		return cmp.Or(byClass(a, b), cmp.Compare(indexInZone[a], indexInZone[b]))
	})
}

// separateSerial keeps the nodes of a workload that loses one pod at a time a batch apart where it can. If two were
// in flight together, the second would hold a slot only to wait for the first.
func separateSerial(in Input, all []*ranked) {
	lastAt := map[cluster.WorkloadID]int{}
	for i, n := range in.InFlight {
		for _, pod := range in.Reading.PodsToEvict(n.Name) {
			lastAt[pod.Owner] = i - len(in.InFlight)
		}
	}
	for i := range lists.First(all, in.Length) {
		clashes := func(id cluster.WorkloadID) bool {
			at, ok := lastAt[id]
			return ok && i-at < in.BatchSize
		}
		free := slices.IndexFunc(all[i:], func(m *ranked) bool { return !slices.ContainsFunc(m.serial, clashes) })
		if free > 0 && byUrgency(all[i], all[i+free]) == 0 {
			moveToFront(all[i:], free)
		}
		for _, id := range all[i].serial {
			lastAt[id] = i
		}
	}
}

// canaryFirst starts each zone with the node whose pods will show soonest whether the image works. The canary will
// be in the zone whose replacement is usable first, and every other node waits for it.
func canaryFirst(in Input, all []*ranked) {
	if !in.NeedsCanary || in.Policy.Order != policy.Fastest {
		return
	}
	quicker := func(a, b *ranked) bool {
		return cmp.Or(lists.TrueFirst(a.pods > 0, b.pods > 0), cmp.Compare(a.slowest(), b.slowest())) < 0
	}
	started := map[string]bool{}
	for rest := all; len(rest) > 0 && len(started) < in.BatchSize; rest = rest[1:] {
		best := -1
		for i, m := range rest {
			if !started[m.Zone] && byUrgency(rest[0], m) == 0 && (best < 0 || quicker(m, rest[best])) {
				best = i
			}
		}
		if best < 0 {
			return
		}
		moveToFront(rest, best)
		started[rest[0].Zone] = true
	}
}

func moveToFront(all []*ranked, i int) {
	m := all[i]
	copy(all[1:], all[:i])
	all[0] = m
}
