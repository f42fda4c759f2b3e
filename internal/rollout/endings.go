package rollout

import (
	"cmp"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/rotation"
)

const (
	// shortDelay follows a rotation that was deferred, or could not start once. It ends before the next scheduled sweep.
	shortDelay = 5 * time.Minute
	// firstDelay follows one that failed or was incomplete, and doubles up to longestDelay.
	firstDelay   = time.Hour
	longestDelay = 24 * time.Hour

	howToLift = "; change the target, or ask for it again"
)

func blamesTarget(r *rotation.Rotation) bool {
	return r != nil && r.Ended() && r.Undo != nil && r.Undo.BadTarget
}

// withEndings is the status of the groups that were found, in that order, once each rotation that has ended since
// the last sweep is taken into account.
func (s Sweep) withEndings(findings []Finding) ClusterStatus {
	next := s.Status
	next.Groups = nil
	for _, f := range findings {
		status, last := s.Status.Of(f.Group), s.Rotations[f.Group]
		status.Retiring, status.AtRisk = f.Retiring, f.AtRisk
		status.HeedsRebalance = f.Policy.OnRebalance != policy.RebalanceIgnore
		if last != nil && last.Ended() && last.ID != status.Seen {
			status.Seen, next = last.ID, s.withBlamed(next.WithoutLifted(last), last, f)
			switch last.Outcome {
			case rotation.Failed, rotation.Incomplete:
				status.Failures++
			case rotation.Succeeded:
				status.Failures, status.OutdatedSince = 0, time.Time{}
			case rotation.Aborted, rotation.Deferred:
			}
		}
		next.Groups = append(next.Groups, status)
	}
	return next
}

// withBlamed holds back the images that a rotation has failed on.
func (s Sweep) withBlamed(status ClusterStatus, last *rotation.Rotation, f Finding) ClusterStatus {
	for _, image := range last.Target.Images() {
		// An image that the group's nodes run already is not what broke their replacements.
		proven := f.Target.Same(last.Target) && f.Outdated > 0 && !slices.Contains(f.NewImages, image)
		if blamesTarget(last) && !proven && !s.bootsElsewhere(last, image) {
			status = status.with(rotation.Hold{Image: image, Group: f.Group, At: last.EndedAt})
		}
	}
	if last.Undo != nil && last.Undo.Recall.Image != "" {
		status = status.with(rotation.Hold{Image: last.Undo.Recall.Image, Group: f.Group, At: last.EndedAt})
	}
	return status
}

// bootsElsewhere is true if the rotation failed for want of a usable instance, while the image gave another group one.
func (s Sweep) bootsElsewhere(failed *rotation.Rotation, image string) bool {
	for _, other := range s.Rotations {
		uses := slices.Contains(other.Target.Images(), image)
		if uses && other != failed && other.Booted.Slowest > 0 && !blamesTarget(other) {
			return len(failed.Undo.Recall.Workloads) == 0 && failed.Undo.Code != rotation.FailedInOtherGroup
		}
	}
	return false
}

// attempted is the group's last rotation, if that was for the same target and nobody has asked since.
func (s Sweep) attempted(status GroupStatus) *rotation.Rotation {
	last := s.Rotations[status.Group]
	if last != nil && last.Target.Same(status.Target) && !status.Asked.At.After(last.EndedAt) {
		return last
	}
	return nil
}

// hold says why the target is not tried unasked.
func (s Sweep) hold(status GroupStatus, f Finding) reason.Reason {
	var why reason.Reason
	switch last := s.attempted(status); {
	case blamesTarget(last):
		why = reason.New(TargetFailed, "rotation %s failed on this target%s", last.ID, howToLift)
	case last != nil && last.Outcome == rotation.Aborted:
		why = reason.New(TargetAborted, "rotation %s of this target was aborted%s", last.ID, howToLift)
	}
	held := s.Status.HoldOn(f.NewImages, status.AskedFor(status.Target, s.Rotations[status.Group]))
	if held.Exists() {
		held.Message += howToLift
	}
	return cmp.Or(why, held)
}

// retry is when the group may be tried again, and why not before.
func (s Sweep) retry(status GroupStatus) (time.Time, reason.Reason) {
	if failure := status.StartFailure; failure.At.After(status.Asked.At) {
		why := reason.New(StartFailed, "%s", failure.Reason)
		if failure.Count > 1 {
			return failure.At.Add(firstDelay), why
		}
		return failure.At.Add(shortDelay), why
	}
	last := s.attempted(status)
	if last == nil || last.Outcome == rotation.Succeeded {
		return time.Time{}, reason.Reason{}
	}
	delay := shortDelay
	if last.Outcome != rotation.Deferred {
		delay = min(firstDelay<<min(max(status.Failures-1, 0), 5), longestDelay)
	}
	return last.EndedAt.Add(delay),
		reason.New(RetryDelay, "rotation %s ended %s, and is tried again", last.ID, last.Outcome)
}
