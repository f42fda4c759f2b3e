package notify

import (
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/interruption"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/replacement"
	"github.com/noderoll/noderoll/internal/rotation"
)

// worthAnAlert is true of a wait that an operator could end, after a third of its time or 10 minutes, whichever
// comes first. That leaves two thirds to act in.
func worthAnAlert(w reason.Wait, now time.Time) bool {
	return w.NeedsOperator(now, min(max(w.Deadline.Sub(w.Since)/3, time.Minute), 10*time.Minute))
}

// blockedNode is the one whose deadline comes first, or nil. A replacement or a canary's pod that is not Ready is left
// out: that wait soon ends in a failure, which has its own alert.
func blockedNode(r *rotation.Rotation, now time.Time) (first *replacement.Node) {
	for i, n := range r.InFlight {
		onTrial := n.Instance == r.Canary.Instance && r.Totals.Recovering > 0 || r.Suspect.Exists()
		if n.At(replacement.Draining) && !onTrial && worthAnAlert(n.Wait, now) &&
			(first == nil || n.Wait.Deadline.Before(first.Wait.Deadline)) {
			first = &r.InFlight[i]
		}
	}
	return first
}

// Blocked says what has long kept a rotation from going on.
func Blocked(r *rotation.Rotation, now time.Time) reason.Reason {
	if r.Ended() || r.Paused {
		return reason.Reason{}
	}
	if n := blockedNode(r, now); n != nil {
		why := n.Wait.Reason
		why.Message = n.String() + ": " + why.Message
		return why
	}
	if worthAnAlert(r.CallFailure, now) {
		return r.CallFailure.Reason
	}
	return reason.Reason{}
}

// unblocked is true if what was blocked has moved on. Giving up on a node, or on the rotation, is not that.
func unblocked(before, r *rotation.Rotation, now time.Time) bool {
	stalled := func(r *rotation.Rotation) bool { return blockedNode(r, now) != nil || worthAnAlert(r.CallFailure, now) }
	gaveUp := r.Undo != nil || len(r.Skipped) > 0 ||
		slices.ContainsFunc(r.InFlight, func(n replacement.Node) bool { return n.Blocked != "" })
	return stalled(before) && !stalled(r) && !gaveUp
}

// DrainIsBlocked reports whether the drain of an ending instance has long stood still. Nobody can act within the two
// minutes of a Spot notice.
func DrainIsBlocked(d interruption.Drain, now time.Time) bool {
	return d.ReclaimAt.IsZero() && !d.IsPrecaution() && worthAnAlert(d.Wait, now)
}
