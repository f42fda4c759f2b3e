package replacement

import (
	"time"

	"github.com/noderoll/noderoll/internal/capacity"
	"github.com/noderoll/noderoll/internal/drift"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/reading"
	"github.com/noderoll/noderoll/internal/reason"
)

// Scaler is what the life cycle asks of the group. The life cycle does not know which calls give the answers.
type Scaler interface {
	// Requested reports whether the group shows that it has been asked for the instance's replacement.
	Requested(instance string, s capacity.Strategy) bool
	// RequestUndone reports whether the group shows no trace of a request that it had accepted.
	RequestUndone(instance string, s capacity.Strategy) bool
	// RequestMayLag reports whether a request may have been made that no read shows yet.
	RequestMayLag(s capacity.Strategy) bool
	// Released reports whether the instance has stopped counting in desired capacity.
	Released(instance string) bool
	// ResizingSince is when a change of size was made that no read shows yet, or zero.
	ResizingSince() time.Time
}

// Facts are what every phase is decided on.
type Facts struct {
	reason.Clock
	Policy  *policy.Policy
	Reading *reading.Reading
	Members drift.Members
	Scaler  Scaler
	// Undoing is set once the rotation is putting things back.
	Undoing bool
}

// groupTimeout is readyTimeout for a wait that includes noderoll's own fixed pauses, which a short one must not cut.
func (f Facts) groupTimeout() time.Duration {
	return max(f.Policy.ReadyTimeout.Duration, 3*fleet.ReadLag)
}

// Decision is a node's next state, and what follows from it for the rest of the rotation.
type Decision struct {
	Node Node
	// Terminate asks for the instance to be terminated now.
	Terminate bool
	// Skipped says why the node has been given up on, if it has.
	Skipped reason.Reason
	// Stop and Fail end the rotation as Incomplete or Failed, over something that would stop every other node too.
	Stop, Fail reason.Reason
	// Overdue is set if the node's replacement is past its deadline. What that means depends on the other launches.
	Overdue bool
	// Notice is for the operator to know. A Problem keeps the rotation from counting as a success.
	Notice, Problem string
}

func keep(n Node) Decision { return Decision{Node: n} }

// wait continues the node's wait for a reason, or starts one. Once that has lasted for limit, onTimeout decides.
func (f Facts) wait(n Node, why reason.Reason, limit time.Duration, onTimeout timeoutAction) Decision {
	n.Wait = f.Wait(n.Wait, why, limit)
	if f.Expired(n.Wait) {
		return onTimeout(n, why, f.Now)
	}
	return keep(n)
}

// A timeoutAction is what happens to a node whose wait has run out.
type timeoutAction func(n Node, why reason.Reason, now time.Time) Decision

func keepWaiting(n Node, _ reason.Reason, _ time.Time) Decision { return keep(n) }

// Skip gives up on the node and puts it back.
func Skip(n Node, why reason.Reason, now time.Time) Decision {
	n.Blocked, n.BlockedCode = why.Message, why.Code
	return Decision{Node: n.Enter(Returning, now), Skipped: why}
}

// stop is Skip, and also ends the rotation unless the node is only surplus.
func stop(n Node, why reason.Reason, now time.Time) Decision {
	d := Skip(n, why, now)
	if !n.ScalesIn() {
		d.Stop = why
	}
	return d
}

func fail(n Node, why reason.Reason, _ time.Time) Decision { return Decision{Node: n, Fail: why} }
