// Package capacity does Auto Scaling's arithmetic: it gets a replacement for a node, releases the node or puts it
// back, and keeps the undo log. Every amount is in capacity units.
package capacity

import (
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/drift"
	"github.com/noderoll/noderoll/internal/fleet"
)

// Need is what a node in flight needs of its group next.
type Need int

// The needs.
const (
	// NeedsReplacement: the group must be asked for one.
	NeedsReplacement Need = iota + 1
	// NeedsToStay: the node serves until it is cleared to go.
	NeedsToStay
	// NeedsRelease: the node must stop counting in desired capacity.
	NeedsRelease
	// NeedsNothing: the node is being drained.
	NeedsNothing
	// NeedsTermination: the node is empty.
	NeedsTermination
	// NeedsPuttingBack: the node must be in service again.
	NeedsPuttingBack
)

// Node is an instance in flight that has not been terminated.
type Node struct {
	Instance string
	Strategy Strategy
	Need     Need
	// Zone is where its replacement must be. It is empty if any zone will do.
	Zone string
}

// Group is an Auto Scaling group as read, with what noderoll has done to it and wants of it.
type Group struct {
	*fleet.Group
	Members drift.Members
	Log     UndoLog
	Nodes   []Node
	// Changes are those that the activities tell, if they have been read.
	Changes []fleet.Change
	// Claimed is set if the group shows this rotation's tag, and Rival if it shows another's.
	Claimed, Rival bool
	// CannotTerminate is set while a failing call keeps an empty instance running.
	CannotTerminate bool
	Now             time.Time
}

func (g Group) units(instances ...string) int {
	total := 0
	for _, id := range instances {
		if member := g.Members.Get(id); member != nil {
			total += member.Units()
		} else {
			total++
		}
	}
	return total
}

func (g Group) unitsIn(state func(fleet.State) bool) int {
	total := 0
	for i := range g.Instances {
		if state(g.Instances[i].State) {
			total += g.Instances[i].Units()
		}
	}
	return total
}

func (g Group) state(instance string) fleet.State {
	if member := g.Members.Get(instance); member != nil {
		return member.State
	}
	return ""
}

func (g Group) instancesWhere(match func(Node) bool) []string {
	var ids []string
	for _, n := range g.Nodes {
		if match(n) {
			ids = append(ids, n.Instance)
		}
	}
	return ids
}

// owesDecrement is true of a node that still counts in a raised desired capacity.
func (n Node) owesDecrement() bool {
	return n.Strategy.Traits().Decrements &&
		(n.Need == NeedsReplacement || n.Need == NeedsToStay || n.Need == NeedsRelease)
}

// OverDesired is how far the instances are above desired capacity. It is negative while some have yet to launch.
func (g Group) OverDesired() int { return g.unitsIn(fleet.State.Counted) - g.Desired }

// Shortfall is how much the group has yet to launch.
func (g Group) Shortfall() int { return max(0, -g.OverDesired()) }

// removable is how much a scale-in would take. An overshoot of weights is too small for one.
func (g Group) removable() int { return max(0, g.OverDesired()-g.overshoot()) }

// ScalingIn is how much the group is about to terminate by itself, choosing the instances.
func (g Group) ScalingIn() int {
	if g.IsSuspended(fleet.Terminate) {
		return 0
	}
	return g.removable()
}

// excess is how much the group has beyond desired capacity only because noderoll has suspended its scale-in.
func (g Group) excess() int {
	if !slices.Contains(g.Log.Suspended, fleet.Terminate) {
		return 0
	}
	return g.removable()
}

// Surplus is how far noderoll has the group above its owner's size, less what the nodes in flight will take off
// again. It is negative while the group has yet to grow for those nodes.
func (g Group) Surplus() int {
	desired := g.Log.Desired
	above := desired.Expected - desired.Owner + g.excess()
	if desired.Expected > desired.Owner {
		above += g.overshoot()
	}
	return above - g.units(g.instancesWhere(Node.owesDecrement)...)
}

// Removable is the surplus that can be scaled in now. While moreToReplace, an outdated node will use it instead.
func (g Group) Removable(moreToReplace bool) int {
	// A node that is on its way back may be the very one to remove.
	busy := slices.ContainsFunc(g.Nodes, func(n Node) bool {
		return n.Strategy.Traits().Replacement != Never || n.Need == NeedsPuttingBack
	})
	switch {
	case g.Log.Desired.Stuck || g.Log.Desired.Unsettled():
	case !busy && !moreToReplace:
		return max(0, g.Surplus())
	// The suspension of Terminate may be why the call fails, and it lasts for as long as the excess does.
	case g.CannotTerminate:
		return max(0, min(g.excess(), g.Surplus()))
	}
	return 0
}

// Settled reports whether the group is back at its owner's size, or as near as it can safely get, with no process
// suspended but AZRebalance.
func (g Group) Settled() bool {
	return !g.Log.Desired.Unsettled() && (g.Surplus() == 0 || g.Log.Desired.Stuck) && !g.Log.HindersScaling()
}
