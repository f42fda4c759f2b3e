package rotation

import (
	"fmt"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/drift"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/replacement"
)

// The reasons why a rotation can no longer have its group.
const (
	ClaimedByAnother  reason.Code = "ClaimedByAnother"
	TargetNotApproved reason.Code = "TargetNotApproved"
)

// Begin takes note of the group as a new rotation finds it, and of what the last one left. last may be nil.
func Begin(v *View, last *Rotation) Rotation {
	d := v.draft()
	if last != nil {
		d.UndoLog = last.Leftovers.In(&d.ASG.Group).UndoLog()
		for _, skip := range last.Skipped {
			if skip.Workload != "" {
				d.BlockedBefore = lists.With(d.BlockedBefore, skip.Workload)
			}
		}
	}
	d.UndoLog.EvenZones = d.UndoLog.EvenZones || len(d.capacity().Crowded()) == 0
	observeImages(d, last)
	observeDesired(d)
	count(d)
	return d.Rotation
}

// Observe brings the rotation up to date with what has happened, whoever made it happen. Every step starts with it.
func Observe(v *View) Rotation {
	d := v.draft()
	if rival := d.rival(); rival != "" {
		d.giveUp(Failed, reason.New(ClaimedByAnother, "the group has been claimed for rotation %s", rival))
	}
	observeDesired(d)
	observeTarget(d)
	if d.Paused {
		return d.Rotation
	}
	observeWarmPool(d)
	observeLaunches(d)
	observeOtherFailures(d)
	for _, targets := range servingBalancers(&d.View) {
		d.ServingBalancers = lists.With(d.ServingBalancers, targets.Balancer)
	}
	facts := d.facts()
	for _, n := range d.nodes() {
		d.apply(n, replacement.Observe(*n, facts))
	}
	followOrders(d)
	followOwnersSize(d)
	returnSurplusForRecall(d)
	evenOutZones(d)
	if d.Undo != nil {
		d.Canary.Instance = ""
	}
	count(d)
	observeLostBake(d)
	return d.Rotation
}

func observeDesired(d *draft) {
	observeWeights(d)
	owner := d.UndoLog.Desired.Owner
	desired, putBack := d.capacity().Observe()
	if fall := shrinkage(&d.View); fall > 0 {
		// A termination with a decrement asks for fewer instances, not for the value that it leaves. The removal of a
		// replacement asks for nothing.
		removed, raised := observeRemovedLaunches(d, fall), d.ASG.Desired+fall > owner
		if removed == fall || removed > 0 && !raised || fellByTerminations(&d.View, fall) {
			desired.Owner = max(d.ASG.Min, owner-(fall-removed))
		}
	}
	d.UndoLog.Desired, d.UndoLog.Max = desired, d.capacity().ObserveMax()
	for _, n := range d.nodes(replacement.Returning) {
		if slices.Contains(putBack, n.Instance) {
			d.apply(n, replacement.BackInService(*n, d.now()))
		}
	}
	if desired.Owner != owner {
		facts := d.facts()
		for _, n := range d.nodes() {
			d.apply(n, replacement.OwnerResized(*n, facts))
		}
	}
}

// followOrders carries out the skips and forces of nodes in flight.
func followOrders(d *draft) {
	for _, n := range d.running() {
		order := d.orderFor(n.Instance)
		n.ForceOrdered = order.Command == ForceNode && !n.IsSurplus()
		if order.Command == SkipNode && !n.IsSurplus() && !n.At(replacement.Returning) {
			d.apply(n, replacement.Skip(*n, skipReason(order), d.now()))
		}
	}
}

// followOwnersSize gives up the nodes that the owner's new desired capacity no longer calls for, or leaves room for.
func followOwnersSize(d *draft) {
	for _, instance := range d.capacity().NoLongerSurplus() {
		n := d.Node(instance)
		d.apply(n, replacement.BackInService(*n, d.now()))
	}
	for _, instance := range d.capacity().OverSurge(mostSurging(&d.Rotation)) {
		n := d.Node(instance)
		d.apply(n, replacement.PutBack(*n, d.facts()))
	}
}

func observeTarget(d *draft) {
	target := d.ASG.Target.Spec
	// An undo stays about the target that it gave up on, so that a revert does not shift the blame.
	if target.Same(d.Target) || d.Undo != nil {
		return
	}
	if d.Pinned {
		d.giveUp(Deferred,
			reason.New(TargetNotApproved, "the target changed to %s, and only %s was approved", target, d.Target))
	}
	d.notify(fmt.Sprintf("the target changed from %s to %s", d.Target, target))
	d.Target, d.TargetSince, d.AskedAt = target, d.now(), time.Time{}
	observeImages(d, &d.Rotation)
	// Until discover has looked again, the new target's first try may be another group's.
	d.Share.AwaitsCanary, d.Share.CanaryGroup, d.Share.ImagePassedAt = true, "", time.Time{}
	d.Canary, d.Booted, d.Trials, d.Listing.Queue = Canary{}, Booted{}, d.Trials.WithoutProofs(), nil
	// Replacements of the new target get their full time.
	d.Resumed = d.now()
}

// servingBalancers leaves out an attached load balancer that has never been seen with a healthy target: it has no
// traffic to lose. One whose targets have failed since still counts, because they can be back at any moment.
func servingBalancers(v *View) []fleet.Targets {
	return lists.Where(v.ASG.Attached, func(t fleet.Targets) bool {
		return slices.Contains(v.ServingBalancers, t.Balancer) ||
			slices.ContainsFunc(v.Members.All, func(m *drift.Member) bool { return t.Healthy[m.ID] })
	})
}

func count(d *draft) {
	d.Withdrawal.Left = lists.Count(d.Members.All, d.withdraws)
	_, unavailable := d.limits()
	terminated := d.instances(func(n *replacement.Node) bool { return n.At(replacement.Terminated) })
	d.Totals.Desired, d.Totals.Slots = d.UndoLog.Desired.Owner, d.surgeSlots()+unavailable
	d.Totals.Outdated = lists.Count(d.Members.Outdated(), func(m *drift.Member) bool { return !terminated[m.ID] })
}
