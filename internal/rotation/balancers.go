package rotation

import (
	"slices"

	"github.com/noderoll/noderoll/internal/drift"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/replacement"
)

// mostManagedRead is about what ELB's quota lets a pass read without waiting.
const mostManagedRead = 16

// WithBalancers takes in the load balancers that could send to the group's instances. Those that turn out not to are
// dropped as they are read.
func WithBalancers(v *View, near []fleet.Balancer) Rotation {
	d := v.draft()
	d.Listing.Balancers = lists.Where(near, func(b fleet.Balancer) bool { return !slices.Contains(v.ASG.Balancers, b) })
	return d.Rotation
}

// ManagedToRead chooses this pass's load balancers for the empty nodes of all groups: each that holds a node, and then
// the next ones of the lap that is nearest its end. A lap that has not begun joins that one at from.
func ManagedToRead(views []*View) (balancers []fleet.Balancer, from string) {
	var laps [][]fleet.Balancer
	for _, v := range views {
		all := fleet.SortedBalancers(v.Listing.Balancers)
		for _, n := range v.nodes(replacement.Drained) {
			balancers = append(balancers, lists.Where(all, func(b fleet.Balancer) bool { return b.Name == n.Lap.StoppedAt })...)
			// If all can be read at once, a node that is let go need not wait for another pass.
			if left := n.Lap.Left(all, ""); len(left) > 0 && (n.Lap.StoppedAt == "" || len(all) <= mostManagedRead/4) {
				laps = append(laps, left)
			}
		}
	}
	balancers = slices.Compact(fleet.SortedBalancers(balancers))
	most := len(balancers) + mostManagedRead
	slices.SortStableFunc(laps, func(a, b []fleet.Balancer) int { return len(a) - len(b) })
	for _, balancer := range slices.Concat(laps...) {
		if len(balancers) == most {
			break
		}
		balancers = lists.With(balancers, balancer)
	}
	if len(laps) > 0 {
		from = laps[0][0].Name
	}
	return balancers, from
}

// dropUnrelated forgets the load balancers that have just been read, and know none of the group's instances.
func dropUnrelated(d *draft) {
	d.Listing.Balancers = lists.Where(d.Listing.Balancers, func(b fleet.Balancer) bool {
		targets, read := d.Reading.Managed[b.Name]
		return !read || slices.ContainsFunc(d.Members.All, func(m *drift.Member) bool { return targets.Knows(m.ID) })
	})
}
