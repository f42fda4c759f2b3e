package capacity

import (
	"slices"

	"github.com/noderoll/noderoll/internal/fleet"
)

// resizeState is what a read says of the call in Desired.Resize. A call goes through these states:
//
//	pending ─┬─> shown ──┬─> Unverified, if it may have hidden a change of the owner's ─> forgotten
//	         └─> unseen ─┘
type resizeState int

const (
	// noResize: no call is outstanding.
	noResize resizeState = iota
	// pending: the read may be from before the call. No other call is made.
	pending
	// shown: the read has the call's effect.
	shown
	// unseen: no read has had the effect in time, so the call never arrived or the owner has replaced its value.
	unseen
)

func (g Group) stateOf(resize *Resize) resizeState {
	switch {
	case resize == nil:
		return noResize
	case g.shows(resize):
		return shown
	case g.Now.Sub(resize.At) >= fleet.ReadLag:
		return unseen
	}
	return pending
}

// ShowsResize reports whether this read is the first with the effect of the outstanding call, however late it comes.
func (g Group) ShowsResize() bool { return g.stateOf(g.Log.Desired.Resize) == shown }

// Observe settles the last resize, and then takes any other change to desired capacity as the owner's. It also lists
// the instances that the resize has put back in service.
func (g Group) Observe() (desired Desired, putBack []string) {
	desired = g.Log.Desired
	resize := desired.Resize
	state := g.stateOf(resize)
	switch state {
	case noResize:
	case pending:
		if len(resize.Instances) == 0 && g.Desired != resize.From {
			// The value is neither the one that was read nor the one that was intended.
			desired.ownerSet(g.Desired)
		}
	case shown:
		if resize.From != desired.Expected {
			desired.ownerSet(resize.From)
		}
		desired.Expected, desired.Resize, desired.KnownUntil = resize.To, nil, resize.At
		if desired.ExitedFrom = 0; resize.exitsStandby() {
			putBack, desired.ExitedFrom = resize.Instances, resize.From
		}
		if resize.exitsStandby() || resize.setsLower() {
			desired.ExposedAt = g.Now
		}
	case unseen:
		desired.Resize, desired.KnownUntil = nil, g.Now
	}
	if state != pending && g.Desired != desired.Expected {
		if g.Desired > desired.Expected || !g.pulledDown() && !g.fellBack(desired) {
			desired.ownerSet(g.Desired)
		}
		desired.Expected, desired.KnownUntil = g.Desired, g.Now
	}
	if call := g.toVerify(resize, state); call != nil {
		desired.Unverified = append(slices.Clone(desired.Unverified),
			Unverified{Resize: *call, Read: g.Desired, Since: g.Log.Desired.KnownUntil, Until: g.Now})
	}
	desired = g.verify(desired)
	desired.Owner, desired.Excess = max(desired.Owner, g.Min), g.excess()/g.lightest()
	return desired, putBack
}

// fellBack reports whether the group may have taken back by itself what an exit from Standby added.
func (g Group) fellBack(desired Desired) bool {
	return desired.ExitedFrom > 0 && g.Desired == desired.ExitedFrom && g.Now.Sub(desired.ExposedAt) < fleet.ReadLag
}

// toVerify is the call that this read settles, if the read may have missed a change of the owner's just before it.
func (g Group) toVerify(resize *Resize, state resizeState) *Resize {
	switch {
	case state == shown && resize.sets():
	case state == shown && !resize.Reported && g.Desired != resize.To && resize.From != resize.To:
	case state == unseen && resize.Zone != "":
	case state == noResize && g.pulledDown() && g.Desired > g.Log.Desired.Expected:
		return &Resize{From: g.Log.Desired.Expected, To: g.Max, At: g.Log.Max.At}
	default:
		return nil
	}
	return resize
}

// ownerSet takes in the owner's latest value, which makes any earlier one that a call may have hidden irrelevant.
func (d *Desired) ownerSet(value int) { d.Owner, d.Unverified, d.ExitedFrom = value, nil, 0 }

// Unsettled is true while no call that changes desired capacity may be made.
func (d Desired) Unsettled() bool { return d.Resize != nil }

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
