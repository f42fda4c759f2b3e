package replacement

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/capacity"
	"github.com/noderoll/noderoll/internal/reason"
)

// Phase is how far a node has come.
type Phase string

// The phases. Their values are stored, and shown under the JSON key "stage".
const (
	// Selected: the group has yet to be asked for a replacement.
	Selected Phase = "selected"
	// Waiting: for a usable replacement, for spare capacity, or for the canary.
	Waiting Phase = "waiting"
	// Releasing: cleared to go, but still counted in a raised desired capacity.
	Releasing Phase = "parking"
	// Cleared: free to be cordoned.
	Cleared Phase = "cleared"
	// Draining: cordoned, with pods left.
	Draining Phase = "draining"
	// Drained: empty, and waiting for hooks, load balancers and volumes.
	Drained Phase = "drained"
	// Terminated: the group has accepted the termination.
	Terminated Phase = "terminated"
	// Replacing: gone, and holding its slot until the replacement is usable.
	Replacing Phase = "replacing"
	// Returning: being put back in service.
	Returning Phase = "returning"
)

// Result is how a node's life cycle ended.
type Result string

// The results.
const (
	Replaced Result = "replaced"
	// Removed is the end of a surplus instance.
	Removed Result = "removed"
	// Returned is the end of a node that was put back in service.
	Returned Result = "returned"
	// Lost is the end of an instance that somebody else terminated or detached.
	Lost Result = "lost"
)

// Row is one phase of the life cycle.
type Row struct {
	Phase Phase
	// Next has each legal transition, and Ends each result that the phase can end in.
	Next []Transition
	Ends []Result
	// Need is what the node needs of its group. It is zero once the instance has been terminated.
	Need capacity.Need
	// Leaving is set if the node no longer counts as capacity.
	Leaving bool
}

// Transition is a legal change of phase, and when it happens.
type Transition struct {
	To   Phase
	When string
}

var putBack = Transition{Returning, "skipped, undone or no longer outdated"}

// LifeCycle lists the phases in order. Enter and End allow nothing else, and docs/architecture.md draws it.
var LifeCycle = []Row{
	{
		Phase: Selected, Need: capacity.NeedsReplacement, Ends: []Result{Lost},
		Next: []Transition{{Waiting, "the group has accepted the request"}, putBack},
	},
	{
		Phase: Waiting, Need: capacity.NeedsToStay, Ends: []Result{Lost},
		Next: []Transition{
			{Cleared, "the group can spare the node"},
			{Releasing, "the same, with desired capacity raised"},
			{Selected, "somebody undid the request"},
			putBack,
		},
	},
	{
		Phase: Releasing, Need: capacity.NeedsRelease, Leaving: true, Ends: []Result{Lost},
		Next: []Transition{{Cleared, "desired capacity is lowered"}, {Waiting, "the owner resized the group"}, putBack},
	},
	{
		Phase: Cleared, Need: capacity.NeedsNothing, Leaving: true, Ends: []Result{Lost},
		Next: []Transition{{Draining, "the beforeDrain hook is done"}, putBack},
	},
	{
		Phase: Draining, Need: capacity.NeedsNothing, Leaving: true, Ends: []Result{Lost},
		Next: []Transition{{Drained, "no pod is left"}, {Cleared, "the cordon is missing"}, putBack},
	},
	{
		Phase: Drained, Need: capacity.NeedsTermination, Leaving: true,
		Next: []Transition{
			{Terminated, "every wait is over"},
			{Draining, "a pod has appeared"},
			{Cleared, "the cordon is missing"},
			putBack,
		},
	},
	{
		Phase: Terminated, Leaving: true, Ends: []Result{Replaced, Removed},
		Next: []Transition{{Replacing, "the replacement comes afterwards"}, {Drained, "the call had no effect"}},
	},
	{Phase: Replacing, Leaving: true, Ends: []Result{Replaced}},
	{Phase: Returning, Need: capacity.NeedsPuttingBack, Ends: []Result{Returned, Lost}},
}

// Row is the phase's row of LifeCycle.
func (p Phase) Row() Row {
	for _, row := range LifeCycle {
		if row.Phase == p {
			return row
		}
	}
	return Row{}
}

// IsTerminated is true once the group has accepted the instance's termination.
func (n Node) IsTerminated() bool { return n.At(Terminated, Replacing) }

// Enter returns the node in another phase. A transition that LifeCycle lacks is a bug, and stops the handler before
// it stores or does anything.
func (n Node) Enter(phase Phase, now time.Time) Node {
	if !slices.ContainsFunc(n.Phase.Row().Next, func(t Transition) bool { return t.To == phase }) {
		panic(fmt.Sprintf("%s cannot go from the phase %s to %s", n, n.Phase, phase))
	}
	n.Phase, n.Since, n.Wait = phase, now, reason.Wait{}
	switch phase {
	case Releasing, Cleared:
		n.Times.Cleared = now
	case Draining:
		n.Times.Cordoned = cmp.Or(n.Times.Cordoned, now)
	case Drained:
		n.Times.Drained, n.Lap = now, Lap{}
	case Terminated:
		n.Times.Terminated = now
	case Selected, Waiting, Replacing, Returning:
	}
	return n
}

// End returns the node with a result, which LifeCycle must allow for its phase.
func (n Node) End(result Result, now time.Time) Node {
	if !slices.Contains(n.Phase.Row().Ends, result) {
		panic(fmt.Sprintf("%s cannot end as %s in the phase %s", n, result, n.Phase))
	}
	n.Result, n.Wait, n.Times.Ended = result, reason.Wait{}, now
	return n
}
