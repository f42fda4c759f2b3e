package promises

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/policy"
)

// passesGates reports whether a node has a kubelet that the API server supports, and carries the labels that the policy
// asks of new ones.
func (c *Checker) passesGates(instance fleet.Instance, p policy.Policy) bool {
	if c.world.Instance(instance.ID).KubeletTooNew {
		return false
	}
	return !instance.LaunchedAt.After(c.began) || !slices.ContainsFunc(p.ReadinessGates, func(gate policy.ReadinessGate) bool {
		return !labels.SelectorFromSet(gate.MatchLabels).Matches(labels.Set(c.cluster.Node(instance.ID).Labels))
	})
}

func (c *Checker) usable(g fleet.Group) int {
	p := c.world.Policy(g.Name)
	return count(g, func(i fleet.Instance) bool {
		return !i.State.Leaving() && c.cluster.Usable(i.ID) && c.passesGates(i, p)
	})
}

// Withdrawn is told of a node that the owner was doing without before the run began.
func (c *Checker) Withdrawn(instance string) {
	c.record(c.world.GroupOf(instance)).withdrawn[instance] = true
}

// floor is the least capacity that the owner allows.
func (c *Checker) floor(rec *groupRecord, g fleet.Group) int {
	desired := rec.owner.desired()
	surge, unavailable := c.world.Policy(rec.name).Limits(desired)
	if surge == 0 {
		// With no surge, one instance has to go, whatever it weighs.
		unavailable = max(unavailable, g.Heaviest())
	}
	return desired - unavailable - count(g, func(i fleet.Instance) bool { return rec.withdrawn[i.ID] && !i.State.Leaving() })
}

// checkFloor judges a change of noderoll's that has lowered some kind of capacity to left.
func (c *Checker) checkFloor(rec *groupRecord, g fleet.Group, left int, what, change string) {
	if floor := c.floor(rec, g); left < floor-rec.race.lostMargin {
		c.broken(rec, Capacity, "%s left %d %s, below the floor of %d", change, left, what, floor)
	}
}

func isParked(i fleet.Instance) bool { return i.State.InStandby() }

// count is in capacity units.
func count(g fleet.Group, wanted func(fleet.Instance) bool) int {
	n := 0
	for _, instance := range g.Instances {
		if wanted(instance) {
			n += instance.Units()
		}
	}
	return n
}
