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

// turn is a group that others may have to wait for. The sweep and the rotations themselves go by the same turns.
type turn struct {
	group string
	order int
	// rotation is nil if the group is about to start, or if it will be tried again in a moment, which sets retried.
	rotation *rotation.Rotation
	retried  bool
}

func turnOf(r *rotation.Rotation) turn {
	return turn{group: r.Group, order: r.Policy.GroupOrder, rotation: r}
}

func (f Finding) turn() turn { return turn{group: f.Group, order: f.Policy.GroupOrder} }

func (t turn) compare(other turn) int {
	return cmp.Or(cmp.Compare(t.order, other.order), cmp.Compare(t.group, other.group))
}

// ByTurn compares rotations by groupOrder, and then by name.
func ByTurn(a, b *rotation.Rotation) int { return turnOf(a).compare(turnOf(b)) }

// holdsUp reports whether a group with that policy and target may not begin yet. A group that waits for a person lets
// later ones go, but a pause never lets one be the first to meet the image.
func (t turn) holdsUp(p *policy.Policy, target fleet.Spec, now time.Time) bool {
	r, earlier := t.rotation, t.order < p.GroupOrder
	switch {
	case earlier && (r == nil || !r.Stalled(now)):
		return true
	case r == nil || !r.Paused || !shareAnImage(r.Target, target):
		return false
	}
	return earlier && !r.ImageProven() || p.Canary && r.OwesTry(p.BakeTime.Duration)
}

func shareAnImage(a, b fleet.Spec) bool {
	images := rotation.ImagesOf(b)
	return slices.ContainsFunc(rotation.ImagesOf(a), func(image string) bool { return slices.Contains(images, image) })
}

// firstAhead is the first of the turns that holds up a group with that policy and target, or nil.
func firstAhead(turns []turn, p *policy.Policy, target fleet.Spec, now time.Time) (first *turn) {
	for i, t := range turns {
		if t.holdsUp(p, target, now) && (first == nil || t.compare(*first) < 0) {
			first = &turns[i]
		}
	}
	return first
}

// reason is what a group that waits for this turn says.
func (t turn) reason() reason.Reason {
	if t.rotation != nil && t.rotation.Paused {
		return rotation.AwaitPaused(t.rotation)
	}
	why := rotation.ComesFirst(t.group)
	if t.retried {
		why.Message += " and will be tried again"
	}
	return why
}

// countsTowardsLimit is false of a rotation that only waits for batch work, which it may do for a day.
func countsTowardsLimit(r *rotation.Rotation) bool { return !r.IsOpen() || !r.OnlyAwaitsBatchWork() }

// ahead is the turn that a rotation must wait for before it begins, or nil. groupOrder holds among all open rotations.
// A person's request starts whatever else is running, so the limit holds only among the groups of one request.
func ahead(r *rotation.Rotation, open []*rotation.Rotation, limits Limits, now time.Time) *turn {
	if hasBegun(r) {
		return nil
	}
	var others, counted []turn
	for _, other := range open {
		if other.Group == r.Group {
			continue
		}
		others = append(others, turnOf(other))
		sameRequest := r.Request != "" && other.Request == r.Request
		if sameRequest && countsTowardsLimit(other) && (hasBegun(other) || ByTurn(other, r) < 0) {
			counted = append(counted, turnOf(other))
		}
	}
	first := firstAhead(others, &r.Policy, r.Target, now)
	if first == nil && limits.Groups > 0 && len(counted) >= limits.Groups {
		// A group that is running will make room sooner than one that is paused.
		i := slices.IndexFunc(counted, func(t turn) bool { return !t.rotation.Paused && hasBegun(t.rotation) })
		return &counted[max(0, i)]
	}
	return first
}

func hasBegun(r *rotation.Rotation) bool { return !r.Listing.At.IsZero() }
