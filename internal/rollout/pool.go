package rollout

import (
	"cmp"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/rotation"
)

// Pool is the cluster's extra instances. A rotation puts its own surge in, where it stays until every rotation that
// has run beside it has ended too. That is how large groups come to use the slots of the small ones.
type Pool []Stake

// Stake is one group's part in the pool.
type Stake struct {
	Group    string `json:"group"`
	Rotation string `json:"rotation"`
	// Gives is how many slots it puts in, and Holds how many are kept for it.
	Gives int  `json:"gives"`
	Holds int  `json:"holds"`
	Ended bool `json:"ended,omitempty"`
}

// claim is a rotation that wants slots. queued is set if its turn has not come.
type claim struct {
	rotation.Demand
	rotation *rotation.Rotation
	queued   bool
}

// withEndings gives back the slots of the rotations that have ended, less the surplus instances that they have left.
func (p Pool) withEndings(latest map[string]*rotation.Rotation, limits Limits) Pool {
	p = slices.Clone(p)
	for i, stake := range p {
		r := latest[stake.Group]
		if r.IsOpen() && r.ID == stake.Rotation {
			continue
		}
		p[i].Ended, p[i].Holds = true, 0
		if r != nil && r.Leftovers.Desired != nil {
			p[i].Holds = (r.Leftovers.Desired.Left - r.Leftovers.Desired.Owner) / max(1, r.Weight)
		}
		// Where only so many groups run at once, the next one takes this one's place.
		if limits.Groups > 0 {
			p[i].Gives, p[i].Holds = 0, 0
		}
	}
	if !slices.ContainsFunc(p, func(stake Stake) bool { return !stake.Ended }) {
		return nil
	}
	return p
}

// divide says how many slots each claim has. A number below what it uses only keeps it from starting more nodes.
func (p Pool) divide(claims []claim, limits Limits) (next Pool, slots []int) {
	next = lists.Where(p, func(stake Stake) bool {
		return !slices.ContainsFunc(claims, func(c claim) bool { return c.rotation.Group == stake.Group })
	})
	size, elsewhere := 0, 0
	for _, stake := range next {
		size, elsewhere = size+stake.Gives, elsewhere+stake.Holds
	}
	used, most, own := make([]int, len(claims)), make([]int, len(claims)), make([]int, len(claims))
	for i, c := range claims {
		used[i], most[i] = c.Used, c.Most
		if !c.queued || limits.Groups == 0 {
			own[i] = c.Own
		}
		size += own[i]
	}
	short := limits.ExtraInstances > 0 && limits.ExtraInstances < size
	if short {
		size = limits.ExtraInstances
		for i, c := range claims {
			// Who would finish last is not known until the group's pods have been listed.
			if !hasBegun(c.rotation) {
				most[i] = 0
			}
		}
	}
	available := size - elsewhere
	fair := fill(claims, make([]int, len(claims)), most, available)
	held := fill(claims, used, fair, available)
	if !short {
		// Slots that nobody wants stay with their owners, so that a rotation which runs alone never has to ask.
		held = fill(claims, held, own, available)
	}
	for i, c := range claims {
		next = append(next, Stake{Group: c.rotation.Group, Rotation: c.rotation.ID, Gives: own[i], Holds: held[i]})
		// A group that uses more than its fair number gives slots back as its nodes end.
		if held[i] == used[i] {
			held[i] = min(used[i], fair[i])
		}
	}
	slices.SortFunc(next, func(a, b Stake) int { return cmp.Compare(a.Group, b.Group) })
	return next, held
}

// fill adds one slot after another, each to the claim that would otherwise finish last, until there are total.
func fill(claims []claim, from, most []int, total int) []int {
	slots := slices.Clone(from)
	for _, n := range slots {
		total -= n
	}
	for ; total > 0; total-- {
		last := -1
		for i, c := range claims {
			if slots[i] < most[i] && (last < 0 || finishesLater(c, slots[i], claims[last], slots[last])) {
				last = i
			}
		}
		if last < 0 {
			break
		}
		slots[last]++
	}
	return slots
}

// finishesLater puts a group with no slot first. A chain takes its time however many slots there are, so it decides
// only which group starts first.
func finishesLater(a claim, slotsA int, b claim, slotsB int) bool {
	finish := func(c claim, slots int) time.Duration {
		if slots == 0 {
			return max(c.Work, c.Chain)
		}
		return c.Work / time.Duration(slots)
	}
	return cmp.Or(lists.TrueFirst(slotsA == 0, slotsB == 0), cmp.Compare(finish(b, slotsB), finish(a, slotsA))) < 0
}
