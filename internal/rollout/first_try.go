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
	// Group is the one whose turn it is, if any.
	Group    string    `json:"group,omitempty"`
	PassedAt time.Time `json:"passedAt,omitzero"`
}

type candidate struct {
	rotation.Candidacy
	group string
	share *rotation.Share
}

// provenImages are the tries that still count for a rotation which starts later.
func provenImages(tries []FirstTry) []FirstTry {
	tries = lists.Where(tries, func(t FirstTry) bool { return t.New && !t.PassedAt.IsZero() })
	return tries[max(0, len(tries)-mostProvenImages):]
}

// assignFirstTries brings each try up to date, and fills in the candidates' shares. A group keeps its turn only
// while its rotation is running.
func assignFirstTries(tries []FirstTry, candidates []candidate, running func(group string) bool) []FirstTry {
	tries = slices.Clone(tries)
	for _, c := range candidates {
		if !slices.ContainsFunc(tries, func(t FirstTry) bool { return t.Change == c.Change }) {
			tries = append(tries, FirstTry{Change: c.Change})
		}
	}
	for i, try := range tries {
		same := lists.Where(candidates, func(c candidate) bool { return c.Change == try.Change })
		driven := slices.ContainsFunc(candidates, func(c candidate) bool { return c.group == try.Group })
		try = try.next(same, !driven && running(try.Group))
		for _, c := range same {
			if c.group == try.Group {
				continue
			}
			c.share.ImagePassedAt = try.PassedAt
			if try.PassedAt.IsZero() {
				c.share.AwaitsCanary, c.share.CanaryGroup = true, try.Group
			}
		}
		tries[i] = try
	}
	return tries
}

// next is the try after a look at its candidates. elsewhere is set if another execution drives the group whose turn
// it is.
func (t FirstTry) next(candidates []candidate, elsewhere bool) FirstTry {
	underWay := func(c candidate) bool { return c.Trying || !c.PassedAt.IsZero() }
	i := slices.IndexFunc(candidates, func(c candidate) bool { return c.Failed })
	if i < 0 {
		i = slices.IndexFunc(candidates, func(c candidate) bool { return c.group == t.Group && underWay(c) })
	}
	if i < 0 && (elsewhere || !t.PassedAt.IsZero()) {
		return t
	}
	if i < 0 {
		i = slices.IndexFunc(candidates, underWay)
	}
	if i < 0 {
		return FirstTry{Change: t.Change, Group: quickest(candidates)}
	}
	return FirstTry{Change: t.Change, Group: candidates[i].group, PassedAt: candidates[i].PassedAt}
}

// quickest is the group whose canary will give an answer soonest. Every other group waits for that answer, so a group
// of databases that is ready gives way for a while to one of web servers that is still booting.
func quickest(candidates []candidate) string {
	if len(candidates) == 1 {
		return candidates[0].group
	}
	contenders := lists.Where(candidates, func(c candidate) bool { return c.Contends })
	slices.SortStableFunc(contenders, func(a, b candidate) int { return cmp.Compare(a.Takes, b.Takes) })
	for _, c := range contenders {
		if c.Ready && c.Takes <= contenders[0].Takes+alike+c.Waited {
			return c.group
		}
	}
	return ""
}
