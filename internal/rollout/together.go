package rollout

import (
	"cmp"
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

// Share decides what each participant gets. latest has every group's latest rotation, read after the commons.
func (c Commons) Share(
	participants []Participant, latest map[string]*rotation.Rotation, limits Limits, now time.Time,
) (next Commons, rotations []rotation.Rotation) {
	next = Commons{Pool: c.Pool.withEndings(latest, limits), Images: c.Images}
	if len(next.Pool) == 0 {
		next.Images = provenImages(c.Images)
	}
	shares, steer := make([]rotation.Share, len(participants)), false
	claims, candidates := make([]claim, len(participants)), make([]candidate, len(participants))
	for i, p := range participants {
		r := p.Rotation
		shares[i] = rotation.Share{Capped: limits.ExtraInstances > 0, Behind: ahead(r, participants, limits, now)}
		if r.LaunchError != "" {
			shares[i].FreedAt = lastTermination(latest)
		}
		claims[i] = claim{rotation: r, Demand: rotation.IdleDemand(r), queued: shares[i].Behind != ""}
		candidates[i] = candidate{group: r.Group, share: &shares[i], Candidacy: rotation.IdleCandidacy(r)}
		if p.View != nil && !claims[i].queued {
			claims[i].Demand, candidates[i].Candidacy = rotation.DemandOf(p.View), rotation.CandidacyOf(p.View)
		}
		steer = steer || candidates[i].Ready || r.Undo == nil && !r.UndoLog.TaintedAt.IsZero()
	}
	var slots []int
	next.Pool, slots = next.Pool.divide(claims, limits)
	next.Images = assignFirstTries(next.Images, candidates, func(group string) bool {
		r := latest[group]
		return r.IsOpen() && r.Lease.Expires.After(now)
	})
	for i, p := range participants {
		shares[i].Borrowed = slots[i] - claims[i].Own
		rotations = append(rotations, rotation.WithShare(*p.Rotation, shares[i], steer && len(participants) > 1, now))
	}
	return next, rotations
}

// ahead names a group that must go before this one. It orders the groups that one request has started, as the sweep
// orders those that it starts.
func ahead(r *rotation.Rotation, participants []Participant, limits Limits, now time.Time) string {
	if r.Request == "" || hasBegun(r) {
		return ""
	}
	var before []string
	for _, p := range participants {
		other := p.Rotation
		switch {
		case other == r || other.Request != r.Request || other.Stalled(now):
		case other.Policy.GroupOrder < r.Policy.GroupOrder:
			return other.Group
		case hasBegun(other) || byOrder(other.Policy.GroupOrder, other.Group, r.Policy.GroupOrder, r.Group) < 0:
			before = append(before, other.Group)
		}
	}
	if limits.Groups > 0 && len(before) >= limits.Groups {
		return slices.Max(before)
	}
	return ""
}

func lastTermination(rotations map[string]*rotation.Rotation) (last time.Time) {
	for _, r := range rotations {
		last = reason.Latest(last, r.LastTermination)
	}
	return last
}

func hasBegun(r *rotation.Rotation) bool { return !r.Listing.At.IsZero() }

func byOrder(orderA int, groupA string, orderB int, groupB string) int {
	return cmp.Or(cmp.Compare(orderA, orderB), cmp.Compare(groupA, groupB))
}
