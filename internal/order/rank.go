package order

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/drift"
	"github.com/noderoll/noderoll/internal/fit"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/headstart"
	"github.com/noderoll/noderoll/internal/policy"
)

// tier is the part of the order that no policy changes.
type tier int

const (
	unusableTier tier = iota
	deletingTier
	urgentTier
	ordinaryTier
	blockedTier
)

// ranked is a member with what its place in the order depends on.
type ranked struct {
	*drift.Member
	tier      tier
	annotated bool
	pods      int
	// slowestLate is the cost of its slowest pod that gets no head start. The costliest nodes go first, so that the
	// rotation does not end by waiting for one of them.
	slowestLate time.Duration
	// slowestEarly is the same for the pods that get a head start. Those nodes go last, by when the pods have left.
	slowestEarly time.Duration
	// serial are the workloads, of those with no head start, that lose one pod at a time.
	serial   []cluster.WorkloadID
	shuffled uint64
}

func (r *ranked) slowest() time.Duration { return max(r.slowestLate, r.slowestEarly) }

// averageNode is as full as the group's nodes are on average, and so as the new ones will be.
func averageNode(in Input) *fit.Usage {
	var nodes []*cluster.Node
	for _, m := range in.Members.All {
		if m.Node != nil && m.State.Counted() {
			nodes = append(nodes, m.Node)
		}
	}
	return fit.NewRoom(in.Reading, nodes).Average()
}

func rank(in Input, m *drift.Member, average *fit.Usage) *ranked {
	digest := sha256.Sum256([]byte(in.Seed + m.ID))
	r := &ranked{Member: m, tier: ordinaryTier, shuffled: binary.BigEndian.Uint64(digest[:])}
	if m.Node == nil {
		r.tier = unusableTier
		return r
	}
	r.annotated = m.Node.DeleteAnnotation != ""
	blocked := false
	for _, pod := range in.Reading.MovablePods(m.Node.Name) {
		r.pods++
		blocked = blocked || in.Checker.Blocker(pod).Exists()
		switch cost := in.Cost(pod).Truncate(headstart.Slow); {
		case cost == 0 || pod.Terminating() || in.Policy.Order != policy.Fastest:
		case in.GoesEarly(pod) && average != nil && average.Load(pod) <= 1:
			r.slowestEarly = max(r.slowestEarly, cost)
		default:
			r.slowestLate = max(r.slowestLate, cost)
			if in.Serial(pod) > 0 {
				r.serial = append(r.serial, pod.Owner)
			}
		}
	}
	switch {
	case slices.Contains(in.Forced, m.ID):
		r.tier = urgentTier
	case blocked:
		r.tier = blockedTier
	case m.State == fleet.InService && in.Unusable(m) && !m.CordonedByOwner():
		r.tier = unusableTier
	case m.Node.Deleting:
		r.tier = deletingTier
	case in.Withdrawn(m):
		r.tier = urgentTier
	}
	return r
}
