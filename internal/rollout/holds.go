package rollout

import (
	"cmp"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/fleet"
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

	mostBadImages = 100

	howToLift = "; change the target, or ask again with noderoll rotate"
)

func blamesTarget(r *rotation.Rotation) bool {
	return r != nil && r.Ended() && r.Undo != nil && r.Undo.BadTarget
}

// withEndings is the status of the groups that were found, in that order, once each rotation that has ended since
// the last sweep is taken into account.
func (s Sweep) withEndings(findings []Finding) ClusterStatus {
	next := ClusterStatus{BadImages: s.Status.BadImages}
	for _, f := range findings {
		status, last := s.Status.Of(f.Group), s.Rotations[f.Group]
		status.Retiring, status.AtRisk = f.Retiring, f.AtRisk
		status.HeedsRebalance = f.Policy.OnRebalance != policy.RebalanceIgnore
		if last != nil && last.Ended() && last.ID != status.Seen {
			status.Seen, next.BadImages = last.ID, s.badImagesAfter(next.BadImages, last, f)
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

// badImagesAfter adds the images that a rotation blamed, and removes those that it succeeded on.
func (s Sweep) badImagesAfter(bad []BadImage, last *rotation.Rotation, f Finding) []BadImage {
	for _, source := range last.Target.Sources() {
		// An image that the group's nodes run already is not what broke their replacements.
		proven := f.Target.Same(last.Target) && f.Outdated > 0 && !slices.Contains(f.NewImages, source.Image)
		blamed := blamesTarget(last) && source.Image != "" && !proven && !s.bootsElsewhere(last, source.Image)
		// An image that has run no pod is not proven.
		cleared := last.Outcome == rotation.Succeeded && last.Totals.Replaced > 0 && last.Totals.Evictions > 0
		bad = slices.DeleteFunc(slices.Clone(bad), func(b BadImage) bool {
			return b.Image == source.Image && (blamed || cleared && last.StartedAt.After(b.At))
		})
		if blamed {
			bad = append(bad, BadImage{Image: source.Image, Group: f.Group, At: last.EndedAt})
		}
	}
	if last.Undo != nil && last.Undo.Recall.Image != "" {
		bad = append(slices.Clip(bad), BadImage{Image: last.Undo.Recall.Image, Group: f.Group, At: last.EndedAt})
	}
	return bad[max(0, len(bad)-mostBadImages):]
}

// bootsElsewhere is true if the rotation failed for want of a usable instance, while the image gave another group one.
func (s Sweep) bootsElsewhere(failed *rotation.Rotation, image string) bool {
	for _, other := range s.Rotations {
		uses := slices.ContainsFunc(other.Target.Sources(), func(source fleet.Source) bool { return source.Image == image })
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
	for _, image := range f.NewImages {
		why = cmp.Or(why, s.badImage(status, image))
	}
	return why
}

func (s Sweep) badImage(status GroupStatus, image string) reason.Reason {
	for _, bad := range s.Status.BadImages {
		if bad.Image == image && !status.Asked.At.After(bad.At) {
			return reason.New(ImageHeldBack,
				"%s failed in %s, and is held back from every group; publish another, or send a request event", image, bad.Group)
		}
	}
	return reason.Reason{}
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
