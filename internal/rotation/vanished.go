package rotation

import (
	"slices"

	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/replacement"
)

// vanished is true of a launch that somebody else has ended before it became usable.
func vanished(v *View, l Launch) bool {
	n := v.Node(l.Instance)
	return !l.Proven && !l.Spent && v.Members.Gone(l.Instance) &&
		(n == nil || !n.At(replacement.Drained, replacement.Terminated))
}

// shrinkage is how far somebody else has just lowered desired capacity, while the rotation has instances of its own.
func shrinkage(v *View) int {
	before, group := v.UndoLog.Desired, v.capacity()
	after, _ := group.Observe()
	switch {
	case len(v.nodes()) == 0 && before.Expected == before.Owner:
		return 0
	case group.ShowsResize():
		return before.Resize.To - after.Expected
	}
	return before.Expected - after.Expected
}

// shrankWhileRaised reports whether somebody has lowered desired capacity while it includes the rotation's surge.
func shrankWhileRaised(v *View) bool {
	desired := v.UndoLog.Desired
	return (desired.Expected > desired.Owner || desired.Resize != nil) && shrinkage(v) > 0
}

// fellByATermination is true if desired capacity has its value because somebody else has ended an instance with a
// decrement. cluster-autoscaler scales down that way. A value that is set while Terminate is suspended leaves no
// activity, so the latest decrement counts only if it leads to the value that was read.
func fellByATermination(v *View) bool {
	value := v.ASG.Desired
	for _, change := range slices.Backward(v.ASG.Changes) {
		switch own := v.Node(change.Instance) != nil; {
		case !own && (change.Instance == "" || change.To >= change.From):
			return false
		case change.To != value:
		case own:
			value = change.From
		default:
			return v.Members.Gone(change.Instance)
		}
	}
	return false
}

// ShrankWithLaunch reports whether desired capacity has fallen just as a launch has vanished. Observe then needs to
// know which instances the group has scaled in.
func ShrankWithLaunch(v *View) bool {
	return slices.ContainsFunc(v.Launches, func(l Launch) bool { return vanished(v, l) }) && shrinkage(v) > 0
}

// failRemovedLaunches finds launches of at most that many units that have been terminated with a decrement, and counts them as
// failed. cluster-autoscaler does that to an instance that never joins.
func failRemovedLaunches(d *draft, most int) (removed int) {
	for i, launch := range d.Launches {
		if removed >= most || !vanished(&d.View, launch) || slices.Contains(d.ASG.ScaledIn, launch.Instance) {
			continue
		}
		removed += launch.units()
		if !launch.Failed {
			countFailedLaunch(d, &d.Launches[i], reason.New(ReplacementNotUsable,
				"the replacement %s never became usable, and somebody else has removed it", launch.Instance))
		}
	}
	return min(removed, most)
}
