package interruption

import (
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/fleet"
)

// longestRoomWait is about as long as a slow instance takes to become a node.
const longestRoomWait = 5 * time.Minute

// roomIsComing is true while the hook can hold the instance for others of its group to boot. A Spot notice cannot wait,
// and at least half of the hook's time is kept for the drain itself.
func (p Pass) roomIsComing(d Drain) bool {
	waited := p.Reading.Now.Sub(d.Times.Selected)
	if !d.Hooked || !d.ReclaimAt.IsZero() || waited >= min(longestRoomWait, d.HookEnds.Sub(d.Times.Selected)/2) {
		return false
	}
	return slices.ContainsFunc(p.Groups, func(g fleet.Group) bool { return g.Name == d.Group && p.isGrowing(&g) })
}

// isGrowing reports whether the group has an instance still to launch, or one that takes no pods yet.
func (p Pass) isGrowing(g *fleet.Group) bool {
	launched := 0
	for i := range g.Instances {
		m := p.Members.Get(g.Instances[i].ID)
		if !m.State.Counted() {
			continue
		}
		if m.Node == nil || !m.Node.Marks.Cordon && m.Node.SchedulingFault(nil) != "" {
			return true
		}
		launched += m.Units()
	}
	return launched < g.Desired
}
