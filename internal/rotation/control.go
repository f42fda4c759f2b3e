package rotation

import (
	"fmt"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/words"
)

const (
	longestPause = 7 * 24 * time.Hour
	longestAlarm = 24 * time.Hour
)

// The reasons that an operator gives.
const (
	PausedByOperator  reason.Code = "Paused"
	AbortedByOperator reason.Code = "Aborted"
	SkippedByOperator reason.Code = "Skipped"
)

// Controls are everything that steers a rotation from outside.
type Controls struct {
	Control Control
	// ClusterPause stands for every group. It is the zero value if the cluster is not paused.
	ClusterPause Order
	Holds        []Hold
	// Alarms says which of those that exist are firing.
	Alarms map[string]bool
}

// ApplyControls carries out new orders, and says whether the rotation is paused. No alarm stops an undo.
func ApplyControls(r Rotation, c Controls, now time.Time) Rotation {
	d := blindDraft(r, now)
	orders := c.Control.Orders(&r)
	for _, order := range orders[min(len(r.Orders), len(orders)):] {
		applyOrder(d, order)
	}
	abortIfHeld(d, c.Holds)
	excuseAlarms(d, c.Alarms)
	paused := applyPause(d, c.ClusterPause)
	if alarm := alarmGate(&d.Rotation, c.Alarms); !paused && alarm.Exists() && d.Undo == nil {
		paused, d.Wait = true, d.clock().WaitFor("alarm", d.Wait, alarm, longestAlarm)
		if d.clock().Expired(d.Wait) {
			d.giveUp(Incomplete, reason.New(alarm.Code, "%s, for a whole day", alarm.Message))
		}
	}
	if d.Paused && !paused {
		d.Resumed, d.Wait = now, reason.Wait{}
	}
	d.Paused = paused
	return d.Rotation
}

// AtRest is true of a paused rotation that has no suspension left to lift, and so has nothing to read or do.
func AtRest(r *Rotation) bool { return r.Paused && !r.UndoLog.HindersScaling() }

// WithOrder is a rotation that begins with an order.
func WithOrder(r Rotation, order Order) Rotation {
	d := blindDraft(r, order.At)
	applyOrder(d, order)
	return d.Rotation
}

// WithSkipsOf is a rotation that goes on from the last, and leaves alone the nodes that operators skipped in that one.
func WithSkipsOf(r, last Rotation) Rotation {
	for _, skip := range last.Skipped {
		if last.skips(skip.Instance) {
			r = WithOrder(r, last.orderFor(skip.Instance))
		}
	}
	return r
}

// applyOrder records the order. What a skip or a force does to a node in flight is left to Observe.
func applyOrder(d *draft, order Order) {
	d.Orders = append(slices.Clip(d.Orders), order)
	otherNodes := lists.Where(d.Skipped, func(s Skip) bool { return s.Instance != order.Instance })
	switch order.Command {
	case Abort:
		abort(d, reason.New(AbortedByOperator, "aborted by %s", order.Who()))
	case SkipNode:
		d.Skipped = lists.With(otherNodes, Skip{
			Instance: order.Instance, Code: SkippedByOperator, Reason: order.Node + ": " + skipReason(order).Message,
		})
	case ForceNode:
		d.Skipped = otherNodes
		d.Listing.Queue = append([]string{order.Instance}, lists.Without(d.Listing.Queue, order.Instance)...)
	case Set:
		changed, err := d.Policy.Override(order.Settings)
		if err != nil {
			d.notify(fmt.Sprintf("%s had no effect: %v", order, err))
			return
		}
		d.Policy = changed
	case Now:
		d.Pinned = false
	case Pause, Resume:
	}
}

// abort also takes over an undo that the sweep would soon follow with another try. A failure stays a failure.
func abort(d *draft, why reason.Reason) {
	if undo := d.Undo; undo != nil && (undo.Outcome == Incomplete || undo.Outcome == Deferred) {
		aborted := *undo
		aborted.Outcome, aborted.Code, aborted.Reason = Aborted, why.Code, words.Clauses(why.Message, undo.Reason)
		d.Undo = &aborted
	}
	d.giveUp(Aborted, why)
}

func skipReason(order Order) reason.Reason {
	return reason.New(SkippedByOperator, "%s asked to leave it as it is", order.Who())
}

// applyPause follows the latest pause or resume, whether of this rotation or of the whole cluster.
func applyPause(d *draft, clusterPause Order) (paused bool) {
	last := latestOrder(d.Orders, func(o Order) bool { return o.Command == Pause || o.Command == Resume || o.Command == Abort })
	if clusterPause.At.After(last.At) && last.Command != Abort {
		last = clusterPause
	}
	switch {
	case last.Command != Pause:
		return false
	case d.now().Sub(last.At) >= longestPause:
		d.giveUp(Aborted, reason.New(AbortedByOperator, "paused by %s for a week", last.Who()))
		return false
	}
	why := reason.New(PausedByOperator, "paused by %s", last.Who()).WithFix("resume the rotation, or abort it")
	d.Wait = reason.Until(why, last.At, last.At.Add(longestPause))
	return true
}
