package rotation

import (
	"slices"

	"github.com/noderoll/noderoll/internal/capacity"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/readiness"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/replacement"
)

// The reasons that concern the tag by which a rotation claims its group.
const (
	ClaimUnseen  reason.Code = "ClaimUnseen"
	ClaimRemoved reason.Code = "ClaimRemoved"
)

// GroupCalls are the calls to make on the group. A claim comes alone.
type GroupCalls struct {
	Claim bool
	capacity.Calls
}

// MayRelease reports whether Scale could take a node's traffic, and so needs to know which nodes are usable.
func MayRelease(r *Rotation) bool {
	return r.Count(replacement.Releasing) > 0 ||
		r.Count(replacement.Drained) > 0 && slices.Contains(r.UndoLog.Suspended, fleet.Terminate)
}

// ScaleDue reports whether Scale has a call to make or something to record.
func ScaleDue(v *View) bool {
	next, calls := Scale(v)
	return calls.Claim || calls.Any() || !next.Equal(&v.Rotation)
}

// Scale decides what to ask of the group. The rotation's next state records the calls, and must be stored first.
func Scale(v *View) (Rotation, GroupCalls) {
	if !v.claimed() {
		return claim(v)
	}
	if v.Paused {
		return liftSuspensions(v)
	}
	d, report := v.draft(), v.readiness()
	held := report.Recheck(pairs(v.nodes(replacement.Releasing)))
	awaitGroup(d, held)
	overdue := LaunchOverdueSince(&d.View)
	conditions := capacity.Conditions{
		Held: map[string]bool{}, BelowFloor: report.Spare < 0, MoreToReplace: moreToReplace(&d.View),
		LaunchStalled: !overdue.IsZero() && d.now().Sub(overdue) > fleet.ReadLag && d.LaunchError == "",
		Terminating:   terminationUnseen(v), EmptyWarmPool: emptiesWarmPool(&d.View),
	}
	for instance := range held {
		conditions.Held[instance] = true
	}
	calls, log := d.capacity().Calls(conditions)
	d.UndoLog = log
	return d.Rotation, GroupCalls{Calls: calls}
}

// liftSuspensions is all that a paused rotation asks of its group. A pause can last a week, and the group must be able
// to scale and heal meanwhile.
func liftSuspensions(v *View) (Rotation, GroupCalls) {
	d := v.draft()
	calls, log := d.capacity().Calls(capacity.Conditions{Paused: true, Terminating: terminationUnseen(v)})
	d.UndoLog = log
	return d.Rotation, GroupCalls{Calls: calls}
}

// terminationUnseen is true while the group has yet to show a termination that it will answer with a launch.
func terminationUnseen(v *View) bool {
	return slices.ContainsFunc(v.nodes(replacement.Terminated), func(n *replacement.Node) bool {
		return n.Strategy.Traits().Replacement != capacity.BeforeDrain && !v.Members.Gone(n.Instance)
	})
}

func pairs(nodes []*replacement.Node) []readiness.Pair {
	var all []readiness.Pair
	for _, n := range nodes {
		all = append(all, readiness.Pair{Instance: n.Instance, Replacement: n.Replacement})
	}
	return all
}

// claim tags the group. Nothing else is done until a read shows that the tag is this rotation's and not a rival's.
func claim(v *View) (Rotation, GroupCalls) {
	steering := !v.UndoLog.TaintedAt.IsZero() && v.Undo == nil
	idle := len(v.running()) == 0 && v.capacity().Surplus() == 0 && len(v.UndoLog.Suspended) == 0
	if v.rival() != "" || idle && !steering && !emptiesWarmPool(v) {
		return v.Rotation, GroupCalls{}
	}
	d := v.draft()
	d.UndoLog.Claimed = true
	unseen := reason.New(ClaimUnseen, "waiting for the group to show the tag %s", fleet.ClaimTag)
	for _, n := range d.running() {
		n.Wait = d.clock().Wait(n.Wait, unseen, longestCallFailure)
		if d.clock().Expired(n.Wait) {
			d.giveUp(Failed, reason.New(ClaimRemoved, "something keeps removing the group's tag %s", fleet.ClaimTag))
		}
	}
	return d.Rotation, GroupCalls{Claim: true}
}

// awaitGroup runs the phases in which a node waits for a call on the group. held says which calls are kept back.
func awaitGroup(d *draft, held map[string]reason.Reason) {
	facts := d.facts()
	for _, n := range d.nodes(replacement.Selected, replacement.Releasing) {
		d.apply(n, replacement.AwaitGroup(*n, facts, held[n.Instance]))
	}
	for _, n := range d.nodes(replacement.Returning) {
		d.apply(n, replacement.AwaitReturn(*n, facts, d.ASG.IsSuspended(fleet.Launch)))
	}
}

// Answers are what the group has said to the calls.
type Answers struct {
	// InStandby holds the instances that have entered Standby.
	InStandby []string
	// Resize is the call as it was made, or nil if it is known to have had no effect.
	Resize *capacity.Resize
	// Max is the record of the maximum size: the one from before the calls, unless that may have been set.
	Max *capacity.Max
}

// Scaled takes in the group's answers.
func Scaled(v *View, answers Answers) Rotation {
	d := v.draft()
	d.UndoLog.Desired.Resize, d.UndoLog.Max = answers.Resize, answers.Max
	facts := d.facts()
	for _, n := range d.nodes(replacement.Selected) {
		if slices.Contains(answers.InStandby, n.Instance) {
			d.apply(n, replacement.Requested(*n, facts))
		}
	}
	return d.Rotation
}
