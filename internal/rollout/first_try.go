package rollout

import (
	"cmp"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/rotation"
)

const (
	mostProvenImages = 50
	// alike is the difference in start-up time that is not worth waiting for another group's node.
	alike = 15 * time.Second
)

// FirstTry is the one canary of the cluster that a change must pass before any other group's pods meet it.
type FirstTry struct {
	rotation.Change
	// Group is the one that has the turn, if any.
	Group    string    `json:"group,omitempty"`
	PassedAt time.Time `json:"passedAt,omitzero"`
	// Baked is how long after that the group has seen its pods still well. Baking is set while the watch must go on.
	Baked  time.Duration `json:"baked,omitempty"`
	Baking bool          `json:"baking,omitempty"`
}

// provenImages are the tries that still count for a rotation which starts later.
func provenImages(tries []FirstTry) []FirstTry {
	tries = lists.Where(tries, func(t FirstTry) bool { return t.New && !t.PassedAt.IsZero() && !t.Baking })
	return tries[max(0, len(tries)-mostProvenImages):]
}

// assignFirstTries brings each try up to date, and fills in the shares. A group keeps its turn only while its rotation
// is among those that are running.
func assignFirstTries(tries []FirstTry, sharers []*sharer, running []*rotation.Rotation) []FirstTry {
	tries = slices.Clone(tries)
	for _, s := range sharers {
		if !slices.ContainsFunc(tries, func(t FirstTry) bool { return t.Change == s.offer.Change }) {
			tries = append(tries, FirstTry{Change: s.offer.Change})
		}
	}
	for i, try := range tries {
		same := lists.Where(sharers, func(s *sharer) bool { return s.offer.Change == try.Change })
		drivenHere := slices.ContainsFunc(sharers, func(s *sharer) bool { return s.rotation.Group == try.Group })
		if drivenHere || rotationOf(running, try.Group) == nil {
			try = try.next(same, running)
		}
		for _, s := range same {
			try.fillIn(s, running)
		}
		tries[i] = try
	}
	return tries
}

// next is the try after a look at the rotations that make its change.
func (t FirstTry) next(sharers []*sharer, running []*rotation.Rotation) FirstTry {
	underWay := func(s *sharer) bool { return s.offer.Trying || !s.offer.PassedAt.IsZero() }
	i := slices.IndexFunc(sharers, func(s *sharer) bool { return s.offer.Failed })
	if i < 0 {
		i = slices.IndexFunc(sharers, func(s *sharer) bool { return s.rotation.Group == t.Group && underWay(s) })
	}
	// Nobody watches the canary's pods any more, so the try stands only if nobody needs them watched for longer.
	if i < 0 && !t.PassedAt.IsZero() && !t.Baking && t.nextBake(running) == 0 {
		return t
	}
	if i < 0 {
		i = slices.IndexFunc(sharers, underWay)
	}
	if i < 0 {
		return FirstTry{Change: t.Change, Group: quickest(sharers)}
	}
	offer := sharers[i].offer
	t = FirstTry{Change: t.Change, Group: sharers[i].rotation.Group, PassedAt: offer.PassedAt, Baked: offer.Baked}
	t.Baking = !t.PassedAt.IsZero() && t.nextBake(running) > 0
	return t
}

// nextBake is the shortest bakeTime that some rotation waits for and the try has yet to last, or zero.
func (t FirstTry) nextBake(running []*rotation.Rotation) (next time.Duration) {
	for _, r := range running {
		bake := r.BakeTime().Duration
		if bake > t.Baked && (next == 0 || bake < next) && r.NeedsTry() && r.Change() == t.Change {
			next = bake
		}
	}
	return next
}

// fillIn tells a rotation what the try asks or allows. What a try has once allowed stays allowed.
func (t FirstTry) fillIn(s *sharer, running []*rotation.Rotation) {
	r, share := s.rotation, &s.share
	share.ImagePassedAt = r.Share.ImagePassedAt
	switch bake := r.BakeTime().Duration; {
	case r.Group == t.Group:
		share.Watch = t.nextBake(running)
	case !share.ImagePassedAt.IsZero():
	case !t.PassedAt.IsZero() && t.Baked >= bake:
		share.ImagePassedAt = t.PassedAt
	default:
		share.AwaitsCanary, share.CanaryGroup = true, t.Group
		if !t.PassedAt.IsZero() {
			share.BakeEnds = t.PassedAt.Add(bake)
		}
		if r.NeedsTry() && r.Canary.PassedAt.IsZero() {
			s.awaited = cmp.Or(s.awaited, rotationOf(running, t.Group))
		}
	}
}

// quickest is the group whose canary will give an answer soonest. Every other group waits for that answer, so a group
// of databases that is ready gives way for a while to one of web servers that is still booting.
func quickest(sharers []*sharer) string {
	if len(sharers) == 1 {
		return sharers[0].rotation.Group
	}
	contenders := lists.Where(sharers, func(s *sharer) bool { return s.offer.Contends })
	slices.SortStableFunc(contenders, func(a, b *sharer) int { return cmp.Compare(a.offer.Takes, b.offer.Takes) })
	for _, s := range contenders {
		if s.offer.Ready && s.offer.Takes <= contenders[0].offer.Takes+alike+s.offer.Waited {
			return s.rotation.Group
		}
	}
	return ""
}
