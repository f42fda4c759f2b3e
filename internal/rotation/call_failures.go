package rotation

import (
	"cmp"
	"time"

	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/replacement"
)

// longestCallFailure is how long a step may keep failing before the rotation is undone.
const longestCallFailure = 30 * time.Minute

// The reasons that come from noderoll's own calls and executions.
const (
	CallFailing reason.Code = "CallFailing"
	StepFailed  reason.Code = "StepFailed"
	Fencing     reason.Code = "Fencing"
)

// RecordError records that a step could not read or write, and reports whether that has gone on for too long.
func RecordError(r Rotation, step string, err error, now time.Time) (next Rotation, hopeless bool) {
	since, clock := cmp.Or(r.CallFailure.Since, now), r.clock(now)
	why := reason.New(CallFailing, "%v", err).WithFix("noderoll keeps trying; check its access to AWS and the cluster")
	r.CallFailure = reason.Wait{
		For: reason.Topic(step), Reason: why, Since: since, Deadline: clock.Deadline(since, longestCallFailure),
	}
	return r, clock.Expired(r.CallFailure)
}

// ClearError records that a step which had failed works again, or is no longer needed.
func ClearError(r Rotation, step string, now time.Time) Rotation {
	if r.CallFailure.For != reason.Topic(step) {
		return r
	}
	if now.Sub(r.CallFailure.Since) > time.Minute {
		r.Resumed = now
	}
	r.CallFailure = reason.Wait{}
	return r
}

// cannotTerminate is true once a step has been failing for a while, with an empty node left waiting.
func (v *View) cannotTerminate() bool {
	return v.CallFailure.Exists() && v.now().Sub(v.CallFailure.Since) > time.Minute && v.Count(replacement.Drained) > 0
}

// FailStep starts the undo after a step has used up its retries. stuck is set if it was the undo that failed.
func FailStep(r Rotation, cause string, now time.Time) (next Rotation, stuck bool) {
	d := blindDraft(r, now)
	d.giveUp(Failed, reason.New(StepFailed, "%s", cause))
	d.Resumed = now
	return d.Rotation, r.Undo != nil
}

// Revive prepares a rotation whose execution has died for another. A handler of the dead execution cannot store
// anything, but it can call AWS for up to fencingDelay, so the new execution waits that long.
func Revive(r Rotation, fencingDelay time.Duration, now time.Time) Rotation {
	if r.Lease.Expires.After(now) && fencingDelay > 0 {
		r.Lease.NotBefore = now.Add(min(fencingDelay, r.Lease.Expires.Sub(now)))
	}
	r.Resumed = now
	if r.Lease.NotBefore.After(now) {
		why := reason.New(Fencing, "waiting until no handler of the stopped execution can be running")
		r.Resumed, r.Wait = r.Lease.NotBefore, reason.Until(why, now, r.Lease.NotBefore)
	}
	return r
}
