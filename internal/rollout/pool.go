package rollout

import (
	"cmp"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/rotation"
)

// leftoversCount is how long a record of surplus instances is believed. While they last, a retry renews it sooner.
const leftoversCount = longestDelay + time.Hour

// Pool is the cluster's extra instances. A rotation puts its own surge in, where it stays until every rotation that
// has run beside it has ended too. That is how large groups come to use the slots of the small ones.
type Pool []Stake

// Stake is one group's part in the pool.
type Stake struct {
	Group    string `json:"group"`
	Rotation string `json:"rotation"`
	// Gives is how many slots it puts in, and Holds how many are kept for it.
	Gives int `json:"gives"`
	Holds int `json:"holds"`
	// Overlap is how many more of its instances may wait for a load balancer without a slot.
	Overlap int  `json:"overlap,omitempty"`
	Ended   bool `json:"ended,omitempty"`
}

// withEndings gives back the slots of the rotations that have ended, less the surplus instances that they have left.
func (p Pool) withEndings(latest map[string]*rotation.Rotation, limits Limits) Pool {
	p = slices.Clone(p)
	for i, stake := range p {
		r := latest[stake.Group]
		if r.IsOpen() && r.ID == stake.Rotation {
			continue
		}
		p[i] = Stake{Group: stake.Group, Rotation: stake.Rotation, Ended: true}
		// Where only so many groups run at once, the next one takes this one's place with a surge of its own.
		if limits.Groups == 0 {
			p[i].Gives, p[i].Holds = stake.Gives, surplusLeftBy(r)
		}
	}
	if !slices.ContainsFunc(p, func(stake Stake) bool { return !stake.Ended }) {
		return nil
	}
	return p
}

func surplusLeftBy(r *rotation.Rotation) int {
	if r == nil || r.Leftovers.Desired == nil {
		return 0
	}
	return (r.Leftovers.Desired.Left - r.Leftovers.Desired.Owner) / max(1, r.Weight)
}

// leftoverInstances is how many surplus instances the rotations that have ended could not remove.
func leftoverInstances(latest map[string]*rotation.Rotation, now time.Time) (total int) {
	for _, r := range latest {
		if r.Ended() && now.Sub(r.EndedAt) < leftoversCount {
			total += surplusLeftBy(r)
		}
	}
	return total
}

// overlaps says how many of each participant's deregistering instances need no slot. Those that needed none keep that.
func (p Pool) overlaps(participants []Participant, limits Limits) []int {
	overlaps, size, taken := make([]int, len(participants)), 0, 0
	if limits.ExtraInstances > 0 {
		return overlaps
	}
	for _, stake := range p {
		i := slices.IndexFunc(participants, func(p Participant) bool { return p.Rotation.Group == stake.Group })
		if i >= 0 {
			overlaps[i] = min(stake.Overlap, participants[i].Rotation.Deregistering())
			stake.Overlap = overlaps[i]
		}
		size, taken = size+stake.Gives, taken+stake.Overlap
	}
	for i, participant := range participants {
		more := max(0, min(participant.Rotation.Deregistering()-overlaps[i], rotation.MostOverlap(size)-taken))
		overlaps[i], taken = overlaps[i]+more, taken+more
	}
	return overlaps
}

// allotment is one rotation's slots while the pool is divided.
type allotment struct {
	*sharer
	// gives is what it puts in, and deserves what it would have if no slot were in use yet.
	gives, deserves int
	slots           int
}

// divide gives each rotation its slots. leftovers count against the stack's limit, whichever pool they came from.
func (p Pool) divide(sharers []*sharer, limits Limits, leftovers int) Pool {
	next := Pool(lists.Where(p, func(stake Stake) bool {
		return !slices.ContainsFunc(sharers, func(s *sharer) bool { return s.rotation.Group == stake.Group })
	}))
	room, roomUnderLimit := 0, limits.ExtraInstances-leftovers
	for _, stake := range next {
		room += stake.Gives - stake.Holds
		if !stake.Ended {
			roomUnderLimit -= stake.Holds
		}
	}
	all := make([]*allotment, len(sharers))
	for i, s := range sharers {
		all[i] = &allotment{sharer: s}
		if s.share.Behind == "" || limits.Groups == 0 {
			all[i].gives = s.demand.Own
		}
		room += all[i].gives
	}
	if limits.ExtraInstances > 0 && roomUnderLimit < room {
		// Who would finish last is not known until the group's pods have been listed.
		allot(lists.Where(all, func(a *allotment) bool { return hasBegun(a.rotation) || a.demand.Used > 0 }), roomUnderLimit)
	} else {
		allot(all, room)
		// Slots that nobody wants stay with their owners, so that a rotation which runs alone never has to ask.
		fill(all, room, func(a *allotment) int { return a.gives })
	}
	for _, a := range all {
		r := a.rotation
		next = append(next, Stake{Group: r.Group, Rotation: r.ID, Gives: a.gives, Holds: a.slots, Overlap: a.share.Overlap})
		a.share.Borrowed = a.mayFill() - a.demand.Own
	}
	slices.SortFunc(next, func(a, b Stake) int { return cmp.Compare(a.Group, b.Group) })
	return next
}

// allot leaves each rotation the slots that it uses, and gives the rest to those that have fewer than they deserve.
func allot(all []*allotment, room int) {
	fill(all, room, func(a *allotment) int { return a.demand.Most })
	for _, a := range all {
		a.deserves, a.slots = a.slots, a.demand.Used
	}
	fill(all, room, func(a *allotment) int { return a.deserves })
}

// mayFill is how many slots the rotation may start nodes in. One that uses more than it deserves gives slots back as
// its nodes end.
func (a *allotment) mayFill() int {
	if a.slots > a.demand.Used {
		return a.slots
	}
	return min(a.slots, max(a.deserves, a.demand.Reuse))
}

// fill adds one slot after another, each to the rotation that would otherwise finish last, until room is used up.
func fill(all []*allotment, room int, most func(*allotment) int) {
	for _, a := range all {
		room -= a.slots
	}
	for ; room > 0; room-- {
		var last *allotment
		for _, a := range all {
			if a.slots < most(a) && (last == nil || a.finishesAfter(last)) {
				last = a
			}
		}
		if last == nil {
			return
		}
		last.slots++
	}
}

// finishesAfter puts a group with no slot first.
func (a *allotment) finishesAfter(b *allotment) bool {
	return cmp.Or(lists.TrueFirst(a.slots == 0, b.slots == 0), cmp.Compare(b.timeLeft(), a.timeLeft())) < 0
}

// timeLeft counts a chain only for which group starts first, since a chain takes its time however many slots there are.
func (a *allotment) timeLeft() time.Duration {
	if a.slots == 0 {
		return max(a.demand.Work, a.demand.Chain)
	}
	return a.demand.Work / time.Duration(a.slots)
}

// pausedHolder is a paused rotation that holds a slot, provided that no other rotation will give one back.
func (p Pool) pausedHolder(running []*rotation.Rotation) (holder *rotation.Rotation) {
	for _, stake := range p {
		switch r := rotationOf(running, stake.Group); {
		case r == nil || stake.Holds == 0:
		case !r.Paused:
			return nil
		default:
			holder = cmp.Or(holder, r)
		}
	}
	return holder
}
