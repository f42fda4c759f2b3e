package capacity

import (
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/fleet"
)

// Observe settles the last resize, and then takes any other change to desired capacity as the owner's. It also lists
// the instances that the resize has put back in service.
func (g Group) Observe() (desired Desired, putBack []string) {
	desired = g.Log.Desired
	if resize := desired.Resize; resize != nil && (desired.Last == nil || !desired.Last.At.Equal(resize.At)) {
		repeated := !desired.UnseenAt.IsZero() && len(resize.Instances) == 0
		desired.Last = &Unreported{Resize: *resize, Owner: desired.Owner, Since: resize.At, InDoubt: repeated}
		if repeated {
			desired.Last.Since = desired.UnseenAt
		}
		desired.UnseenAt = time.Time{}
	}
	switch resize := desired.Resize; {
	case resize == nil:
	case g.shows(resize):
		if resize.From != desired.Expected {
			desired.Owner = resize.From
		}
		desired.Expected, desired.Resize = resize.To, nil
		if resize.exitsStandby() {
			putBack = resize.Instances
		}
		if resize.exitsStandby() || resize.setsLower() {
			desired.ExposedAt = g.Now
		}
	case g.Now.Sub(resize.At) >= fleet.ReadLag:
		if len(resize.Instances) == 0 && g.Desired == resize.From {
			desired.UnseenAt = resize.At
		}
		desired.Resize = nil
	case len(resize.Instances) == 0 && g.Desired != resize.From:
		// Desired capacity is neither the value that was read nor the one that was intended, so somebody else has set it.
		desired.Owner = g.Desired
	}
	if desired.Resize == nil && g.Desired != desired.Expected {
		desired.Owner, desired.Expected = g.Desired, g.Desired
	}
	desired = g.explain(desired)
	desired.Owner = max(desired.Owner, g.Min)
	return desired, putBack
}

// longestDoubt is how long the activities get to tell of a resize. A change appears in them only with the next launch
// or scale-in, which noderoll may itself be holding back.
const longestDoubt = 3 * fleet.ReadLag

// explain corrects the owner's value if the activities show that the last resize came on top of it.
func (g Group) explain(desired Desired) Desired {
	if desired.Last == nil {
		return desired
	}
	last, age := *desired.Last, g.Now.Sub(desired.Last.At)
	last.InDoubt = last.InDoubt || g.Desired != last.From && g.Desired != last.To
	desired.Last = &last
	switch told := g.LastResize; {
	case last.Reported, age >= longestDoubt, !last.InDoubt && age >= fleet.ReadLag:
		desired.Last = nil
	case told == nil, g.Desired != told.To && (g.Desired == told.From || g.Desired == last.From) && age < fleet.ReadLag:
	case g.Desired == told.To:
		desired.Owner = last.Owner
		if told.From != last.From {
			desired.Owner = told.From
		}
		fallthrough
	default:
		desired.Expected, desired.Last = g.Desired, nil
		if desired.Resize != nil && len(desired.Resize.Instances) == 0 {
			desired.Resize, desired.ExposedAt = nil, g.Now
		}
	}
	return desired
}

// InDoubt is the resize that a read cannot tell from a change of the owner's, or nil.
func (d Desired) InDoubt() *Resize {
	if d.Last == nil || !d.Last.InDoubt {
		return nil
	}
	resize := d.Last.Resize
	resize.At = d.Last.Since
	return &resize
}

// Unsettled is true while no call that changes desired capacity may be made.
func (d Desired) Unsettled() bool { return d.Resize != nil || d.InDoubt() != nil }

// shows reports whether the group was read after the resize had its effect.
func (g Group) shows(resize *Resize) bool {
	if len(resize.Instances) == 0 {
		return g.Desired == resize.To
	}
	return slices.ContainsFunc(resize.Instances, func(id string) bool {
		return !g.Members.Gone(id) && g.Released(id) != resize.exitsStandby()
	})
}

// NoLongerSurplus lists the instances chosen for scale-in that can stay, because the owner has since set a size
// that includes them.
func (g Group) NoLongerSurplus() []string {
	if g.Log.Desired.Unsettled() {
		return nil
	}
	chosen := g.instancesWhere(func(n Node) bool { return n.Strategy.Traits().Replacement == Never && n.owesDecrement() })
	return g.within(chosen, -g.Surplus())
}

// OverSurge lists the nodes to put back because the owner has shrunk the group, and with it maxSurge, since they
// were selected. Only a node whose replacement has not been requested can be among them.
func (g Group) OverSurge(maxSurge int) []string {
	if g.Log.Desired.Unsettled() {
		return nil
	}
	surging := func(n Node) bool { return n.Strategy.Traits().Slot == SurgeSlot && n.Need != NeedsPuttingBack }
	over, surplus := len(g.instancesWhere(surging))-maxSurge, g.Surplus()
	var ids []string
	for _, n := range slices.Backward(g.Nodes) {
		traits := n.Strategy.Traits()
		if over <= 0 || traits.Replacement != BeforeDrain {
			continue
		}
		notGrownFor := traits.Decrements && surplus < 0 && (n.Need == NeedsReplacement || n.Need == NeedsToStay)
		if notGrownFor {
			surplus += g.units(n.Instance)
		}
		if notGrownFor || traits.EntersStandby && n.Need == NeedsReplacement {
			ids, over = append(ids, n.Instance), over-1
		}
	}
	return ids
}

// within returns the first instances that together have at most that many units.
func (g Group) within(instances []string, units int) []string {
	for i, id := range instances {
		units -= g.units(id)
		if units < 0 {
			return instances[:i]
		}
	}
	return instances
}
