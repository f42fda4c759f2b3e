package capacity

import (
	"slices"

	"github.com/noderoll/noderoll/internal/drift"
	"github.com/noderoll/noderoll/internal/fleet"
)

// With weights, a launch can overshoot desired capacity. Auto Scaling then terminates any instance that the group can
// do without, with no drain.

// lightest is the weight of the smallest instance that counts towards desired capacity.
func (g Group) lightest() int {
	least := g.Heaviest()
	for i := range g.Instances {
		if g.Instances[i].State.Counted() {
			least = min(least, g.Instances[i].Units())
		}
	}
	return least
}

// overshoot is how far the group is above desired capacity, if that is less than any of its instances.
func (g Group) overshoot() int {
	if over := g.OverDesired(); over > 0 && over < g.lightest() {
		return over
	}
	return 0
}

// mayOvershoot is true from just before a launch of unknown weight until a read has shown it, and while a replacement
// boots: one that is lost is launched again.
func (g Group) mayOvershoot(c Conditions) bool {
	return g.UnequalWeights() && (g.Shortfall() > 0 || g.Log.Desired.Resize != nil || c.Terminating ||
		slices.ContainsFunc(g.Nodes, func(n Node) bool {
			traits := n.Strategy.Traits()
			switch {
			case traits.Replacement == BeforeDrain && n.Need == NeedsToStay && g.booting():
				return true
			case c.Paused:
				return false
			case traits.Replacement == BeforeDrain:
				return traits.EntersStandby && n.Need != NeedsPuttingBack && g.state(n.Instance) == fleet.InService
			}
			return !traits.Decrements
		}))
}

// booting reports whether a current instance lacks a Ready node.
func (g Group) booting() bool {
	return slices.ContainsFunc(g.Members.All, func(m *drift.Member) bool {
		return m.State.Counted() && m.Outdated == "" && (m.Node == nil || !m.Node.Ready)
	})
}

// oddRise is how far desired capacity is raised, if no instance can take that off by entering Standby with a decrement:
// the one to release weighs more, or none is light enough to be chosen.
func (g Group) oddRise(releasing []string, c Conditions) int {
	rise := g.Log.Desired.Expected - g.Log.Desired.Owner
	if len(releasing) > 0 {
		if units := g.units(releasing[0]); units > rise && units <= rise+g.OverDesired() {
			return max(0, rise)
		}
		return 0
	}
	if removable := g.Removable(c.MoreToReplace); len(g.Nodes) == 0 && removable > 0 && removable < g.lightest() {
		return max(0, rise)
	}
	return 0
}
