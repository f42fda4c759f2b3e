package capacity

import (
	"cmp"
	"slices"

	"github.com/noderoll/noderoll/internal/drift"
	"github.com/noderoll/noderoll/internal/fleet"
)

// Crowded lists the members that would have to move to another zone for AZRebalance to see nothing to do.
func (g Group) Crowded() []*drift.Member {
	var zones [][]*drift.Member
	for _, zone := range g.Zones {
		members := g.Members.Where(func(m *drift.Member) bool { return m.Zone == zone && m.State.Counted() })
		slices.SortStableFunc(members, func(a, b *drift.Member) int { return b.LaunchedAt.Compare(a.LaunchedAt) })
		// A replacement that has stayed in its zone may hold a pod whose volume is there, so later tries leave it be.
		if g.Log.Evenings > 0 {
			slices.Reverse(members)
		}
		zones = append(zones, members)
	}
	units := func(members []*drift.Member) (sum int) {
		for _, m := range members {
			sum += m.Units()
		}
		return sum
	}
	var crowded []*drift.Member
	for len(zones) > 1 {
		slices.SortStableFunc(zones, func(a, b []*drift.Member) int { return cmp.Compare(units(b), units(a)) })
		fullest, emptiest := &zones[0], &zones[len(zones)-1]
		if units(*fullest)-units(*emptiest) <= g.Heaviest() {
			break
		}
		moved := (*fullest)[0]
		crowded, *fullest, *emptiest = append(crowded, moved), (*fullest)[1:], append(*emptiest, moved)
	}
	return crowded
}

// RebalanceDue reports whether resuming AZRebalance would have Auto Scaling replace an instance.
func (g Group) RebalanceDue() bool {
	return slices.Contains(g.Log.Suspended, fleet.AZRebalance) && len(g.Crowded()) > 0
}
