package rotation

import (
	"maps"
	"slices"

	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/replacement"
)

// NeedsActivities reports whether a call of the rotation's may have hidden a change of the owner's, or somebody has
// lowered desired capacity. Observe then needs to know what the group's activities tell.
func NeedsActivities(v *View) bool {
	desired, _ := v.capacity().Observe()
	return len(desired.Unverified)+len(v.UndoLog.Desired.Unverified) > 0 || shrinkage(v) > 0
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

// fellByTerminations is true if the whole fall comes from instances that somebody else has ended with a decrement.
// cluster-autoscaler scales down that way. A value that is set while Terminate is suspended leaves no activity, so
// only decrements that lead without a gap to the value that was read count.
func fellByTerminations(v *View, fall int) bool {
	value, terminated := v.ASG.Desired, 0
	for _, change := range slices.Backward(v.ASG.Changes) {
		own := v.Node(change.Instance) != nil
		accountedFor := terminated >= fall && !change.At.After(v.UndoLog.Desired.KnownUntil)
		switch {
		case accountedFor, !own && (change.Instance == "" || change.To >= change.From):
			return terminated == fall
		case change.To != value:
		case own:
			value = change.From
		case v.Members.Gone(change.Instance):
			value, terminated = change.From, terminated+change.From-change.To
		}
	}
	return terminated == fall
}

// observeRemovedLaunches finds launches of at most that many units that have been terminated with a decrement before
// they were seen to be usable. cluster-autoscaler does that to an instance that never joins, and to an idle one.
func observeRemovedLaunches(d *draft, most int) (removed int) {
	addMissedLaunches(d)
	// Nothing is known of how an instance fared during a pause or an outage.
	watched := !d.Paused && !d.CallFailure.Exists() && d.now().Sub(d.Resumed) > fleet.ReadLag
	for i, launch := range d.Launches {
		if removed >= most || launch.Proven || launch.Spent || !removedByAnother(&d.View, launch.Instance) {
			continue
		}
		removed += launch.units()
		d.Launches[i].Spent = true
		if watched && !launch.Failed {
			countFailedLaunch(d, &d.Launches[i], reason.New(ReplacementNotUsable,
				"the replacement %s never became usable, and somebody else has removed it", launch.Instance))
		}
	}
	return min(removed, most)
}

// removedByAnother is true of an instance that has gone, and that neither the rotation nor the group has ended.
func removedByAnother(v *View, instance string) bool {
	n := v.Node(instance)
	return v.Members.Gone(instance) && !slices.Contains(v.ASG.EndedByGroup, instance) &&
		(n == nil || !n.At(replacement.Drained, replacement.Terminated))
}

// addMissedLaunches adds the replacements that have come and gone between two reads of the group.
func addMissedLaunches(d *draft) {
	known, horizon := knownLaunches(&d.Rotation)
	missing := len(d.nodes(replacement.Selected, replacement.Waiting))
	for _, launch := range d.Launches {
		if !launch.Spent {
			missing--
		}
	}
	for _, instance := range slices.Sorted(maps.Keys(d.ASG.Launched)) {
		at := d.ASG.Launched[instance]
		unseen := !known[instance] && at.After(horizon) && at.After(d.StartedAt)
		if missing > 0 && unseen && removedByAnother(&d.View, instance) {
			d.Launches, missing = append(d.Launches, Launch{Instance: instance, At: at, Weight: d.Weight}), missing-1
		}
	}
}
