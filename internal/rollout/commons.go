package rollout

import (
	"maps"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/rotation"
)

// Limits are a stack's parameters. Zero is no limit.
type Limits struct{ Groups, ExtraInstances int }

// Commons is what a cluster's rotations share. It is one item, so that no two executions give out the same slot or
// the same first try.
type Commons struct {
	Pool   Pool       `json:"pool,omitempty"`
	Images []FirstTry `json:"images,omitempty"`
}

// Participant is an open rotation that the deciding execution drives.
type Participant struct {
	Rotation *rotation.Rotation
	// View is nil if the rotation is paused, or its group could not be read.
	View *rotation.View
}

// sharer is a participant while its share is worked out.
type sharer struct {
	rotation *rotation.Rotation
	demand   rotation.Demand
	offer    rotation.CanaryOffer
	share    rotation.Share
	// awaited is the rotation that this one cannot go on without, if any.
	awaited *rotation.Rotation
}

// Share decides what each participant gets. latest has every group's latest rotation, read after the commons.
func (c Commons) Share(
	participants []Participant, latest map[string]*rotation.Rotation, limits Limits, now time.Time,
) (next Commons, rotations []rotation.Rotation) {
	next = Commons{Pool: c.Pool.withEndings(latest, limits), Images: c.Images}
	if len(next.Pool) == 0 {
		next.Images = provenImages(c.Images)
	}
	open, overlaps := running(participants, latest, now), next.Pool.overlaps(participants, limits)
	sharers, steer := make([]*sharer, len(participants)), false
	for i, p := range participants {
		r := *p.Rotation
		r.Share.Overlap = overlaps[i]
		s := &sharer{rotation: &r, demand: rotation.IdleDemand(&r), offer: rotation.IdleOffer(&r)}
		s.share = rotation.Share{Capped: limits.ExtraInstances > 0, Overlap: overlaps[i]}
		if first := ahead(&r, open, limits, now); first != nil {
			s.share.Behind, s.awaited = first.group, first.rotation
		} else if p.View != nil {
			s.demand, s.offer = rotation.DemandOf(p.View.With(r)), rotation.OfferOf(p.View)
		}
		if r.LaunchError != "" {
			s.share.FreedAt = lastTermination(latest)
		}
		sharers[i], steer = s, steer || s.offer.Ready || r.Undo == nil && !r.UndoLog.TaintedAt.IsZero()
	}
	next.Pool = next.Pool.divide(sharers, limits, leftoverInstances(latest, now))
	next.Images = assignFirstTries(next.Images, sharers, open)
	for _, s := range sharers {
		if s.awaited == nil && s.rotation.AwaitsSlot() && s.demand.Own+s.share.Borrowed == 0 {
			s.awaited = next.Pool.pausedHolder(open)
		}
		rotations = append(rotations, rotation.WithShare(*s.rotation, s.share, s.awaited, steer && len(sharers) > 1, now))
	}
	return next, rotations
}

// running lists, in turn, the open rotations that some execution drives or is about to.
func running(participants []Participant, latest map[string]*rotation.Rotation, now time.Time) []*rotation.Rotation {
	byGroup := map[string]*rotation.Rotation{}
	for group, r := range latest {
		if r.IsOpen() && (r.Lease.Expires.IsZero() || r.Lease.Expires.After(now)) {
			byGroup[group] = r
		}
	}
	for _, p := range participants {
		byGroup[p.Rotation.Group] = p.Rotation
	}
	return slices.SortedFunc(maps.Values(byGroup), ByTurn)
}

// rotationOf finds a group's rotation among those, or is nil.
func rotationOf(rotations []*rotation.Rotation, group string) *rotation.Rotation {
	if i := slices.IndexFunc(rotations, func(r *rotation.Rotation) bool { return r.Group == group }); i >= 0 {
		return rotations[i]
	}
	return nil
}

func lastTermination(rotations map[string]*rotation.Rotation) (last time.Time) {
	for _, r := range rotations {
		last = reason.Latest(last, r.LastTermination)
	}
	return last
}
