package report

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/noderoll/noderoll/internal/view"
	"github.com/noderoll/noderoll/internal/words"
)

// longestGap is the longest time between rotations that is drawn. The latest rotations of two groups can be weeks
// apart, which would leave each a sliver of the axis.
const longestGap = time.Hour

// cluster is every rotation of the page on one clock, which starts with the first of them.
type cluster struct {
	// groups are in the order in which they started.
	groups []group
	took   time.Duration
	// gapsCut is set if the clock skips time in which no rotation ran.
	gapsCut bool
}

// group is one group's rotation.
type group struct {
	Record
	state, policy string
	// origin is when the cluster's clock read zero, had it skipped no gap since.
	origin, end time.Time
	censuses    []census
}

func layOut(page Page) (cluster, error) {
	records := slices.SortedStableFunc(slices.Values(page.Records), func(a, b Record) int {
		return cmp.Or(a.StartedAt.Compare(b.StartedAt), cmp.Compare(a.Group, b.Group))
	})
	var c cluster
	var origin time.Time
	for i, record := range records {
		r, err := newGroup(record, page.Now)
		if err != nil {
			return cluster{}, err
		}
		if i == 0 || r.StartedAt.Sub(origin) > c.took+longestGap {
			origin, c.gapsCut = r.StartedAt.Add(-c.took), i > 0
		}
		r.origin = origin
		c.groups, c.took = append(c.groups, r), max(c.took, r.end.Sub(origin))
	}
	return c, nil
}

func newGroup(record Record, now time.Time) (group, error) {
	policy, err := yaml.Marshal(record.Policy)
	if err != nil {
		return group{}, fmt.Errorf("write the policy of %s: %w", record.Group, err)
	}
	r := group{
		Record: record, state: view.State(record.Rotation, now), policy: string(policy), censuses: censuses(record),
		end: firstOf(record.EndedAt, later(now, record.ChangedAt)),
	}
	if !record.Ended() && now.IsZero() {
		r.state = "Unfinished"
	}
	return r, nil
}

// subject is the name of the only group, or else the number of groups.
func (c cluster) subject() string {
	if len(c.groups) == 1 {
		return c.groups[0].Group
	}
	return words.Count(len(c.groups), "group")
}

// axis is the whole of the cluster's clock, for the times of one group.
func (c cluster) axis(r group) axis { return newAxis(r.origin, r.origin, r.origin.Add(c.took)) }
