package rotation

import (
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/drift"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/readiness"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/replacement"
)

// ReplacementOutdated ends a rotation whose new instances are outdated as soon as they are launched.
const ReplacementOutdated reason.Code = "ReplacementOutdated"

// Launch is an instance that was launched during the rotation.
type Launch struct {
	Instance string    `json:"instance"`
	At       time.Time `json:"at"`
	Weight   int       `json:"weight,omitempty"`
	// Proven is set once the instance has been usable. A later fault says nothing about the image.
	Proven bool `json:"proven,omitempty"`
	// Spent is set once the instance has replaced a node, or is not needed to.
	Spent bool `json:"spent,omitempty"`
	// Failed is set once the instance has been given up on.
	Failed bool `json:"failed,omitempty"`
}

func (l Launch) units() int { return max(1, l.Weight) }

// Booted is how the target's instances have fared.
type Booted struct {
	// Slowest is the longest that one took to become usable. It is zero until one has.
	Slowest time.Duration `json:"slowest,omitempty"`
	Failed  int           `json:"failed,omitempty"`
}

// launchOf is the member's entry in the draft. One that has been forgotten is added again.
func launchOf(d *draft, m *drift.Member) *Launch {
	i := slices.IndexFunc(d.Launches, func(l Launch) bool { return l.Instance == m.ID })
	if i < 0 {
		i, d.Launches = len(d.Launches), append(d.Launches, Launch{
			Instance: m.ID, At: m.LaunchedAt, Proven: true, Spent: true,
		})
	}
	return &d.Launches[i]
}

// knownLaunches are the instances in Launches. Any other that was launched after the horizon is yet to be seen.
func knownLaunches(r *Rotation) (known map[string]bool, horizon time.Time) {
	known, horizon = map[string]bool{}, r.StartedAt.Add(-r.Policy.ReadyTimeout.Duration)
	for _, launch := range r.Launches {
		known[launch.Instance] = true
		horizon = reason.Latest(horizon, launch.At.Add(-2*fleet.ReadLag))
	}
	return known, horizon
}

// observeLaunches keeps the list of new instances. A spent one is remembered only for as long as a late read could
// make it look new again, so the list does not grow with the fleet.
func observeLaunches(d *draft) {
	known, horizon := knownLaunches(&d.Rotation)
	for _, m := range d.Members.All {
		// A node that has only just become Ready has yet to show that it is usable, outdated or not.
		starting := m.Node != nil && m.Node.Ready && d.now().Sub(m.Node.ReadyChanged) < time.Minute
		wasThere := m.Outdated != "" && m.LaunchedAt.Before(d.StartedAt) && !starting
		if !known[m.ID] && m.LaunchedAt.After(horizon) && !wasThere && m.State.Counted() {
			d.Launches = append(d.Launches, Launch{Instance: m.ID, At: m.LaunchedAt, Weight: m.Weight})
		}
	}
	for i, launch := range d.Launches {
		switch m := d.Members.Get(launch.Instance); {
		case d.Members.Gone(launch.Instance):
			d.Launches[i].Spent = true
		case !launch.Spent && bornOutdated(&d.View, m) && m.OlderThan(fleet.ReadLag, d.now()):
			d.blame(reason.New(ReplacementOutdated,
				"the replacement %s is itself outdated (%s), so the rotation would never end", m.ID, m.Outdated))
		}
	}
	observeDeadNodes(d)
	d.Launches = slices.DeleteFunc(d.Launches, func(l Launch) bool {
		return l.Spent && !l.At.After(horizon) && (!l.Failed || d.Members.Gone(l.Instance))
	})
	if d.capacity().Shortfall() == 0 {
		d.LaunchError = ""
	}
}

// observeDeadNodes gives up on the rotation's own new nodes that worked, and have since been NotReady for minutes. It
// does the same with an earlier launch that never joined, once that holds up a node in flight.
func observeDeadNodes(d *draft) {
	for _, m := range d.Members.All {
		switch own := m.LaunchedAt.After(d.StartedAt); {
		case d.Undo != nil || m.Outdated != "" || m.State != fleet.InService:
		case own && longNotReady(&d.View, m):
			if launch := launchOf(d, m); launch.Proven && !launch.Failed {
				countFailedLaunch(d, launch, reason.New(ReplacementNotUsable, "the new node %s has stopped being Ready", m.Name()))
			}
		case !own && m.Node == nil && m.OlderThan(d.Policy.ReadyTimeout.Duration, d.now()) && holdsUpOthers(&d.View, m, 0):
			launchOf(d, m).Failed = true
		}
	}
}

func longNotReady(v *View, m *drift.Member) bool {
	return m.Node != nil && !m.Node.Ready && v.now().Sub(m.Node.ReadyChanged) >= v.Policy.JoinTimeout()
}

// bornOutdated is true of an instance that is outdated although it was launched from the present target.
func bornOutdated(v *View, m *drift.Member) bool {
	return m.Outdated != "" && m.LaunchedAt.After(v.TargetSince) && !mayBeFromWarmPool(v, m)
}

// newInstances are those that have not replaced anything yet, oldest first.
func newInstances(v *View) []*drift.Member {
	var members []*drift.Member
	for _, launch := range v.Launches {
		if member := v.Members.Get(launch.Instance); member != nil && !launch.Spent {
			members = append(members, member)
		}
	}
	slices.SortStableFunc(members, func(a, b *drift.Member) int { return a.LaunchedAt.Compare(b.LaunchedAt) })
	return members
}

func newInstanceIDs(v *View) map[string]bool {
	ids := map[string]bool{}
	for _, m := range newInstances(v) {
		ids[m.ID] = true
	}
	return ids
}

// NewNodes are those whose pods must be read to tell whether they are usable.
func NewNodes(v *View) []string {
	var names []string
	for _, m := range newInstances(v) {
		if m.Node != nil && m.Node.Ready {
			names = append(names, m.Node.Name)
		}
	}
	return names
}

func spendLaunch(d *draft, instance string) {
	for i := range d.Launches {
		if d.Launches[i].Instance == instance {
			d.Launches[i].Spent = true
		}
	}
}

// LaunchOverdueSince is when a launch that has not come was asked for. It is zero unless one is late.
func LaunchOverdueSince(v *View) time.Time {
	const usualDelay = 20 * time.Second
	var since time.Time
	justAsked := 0
	for _, n := range v.nodes() {
		switch waits := n.At(replacement.Waiting, replacement.Replacing) || n.Wait.Code == readiness.TooFewUsableNodes; {
		case !waits:
		case v.now().Sub(n.Since) <= usualDelay:
			justAsked += v.weight()
		case since.IsZero() || n.Times.Selected.Before(since):
			since = n.Times.Selected
		}
	}
	if v.capacity().Shortfall() <= justAsked {
		return time.Time{}
	}
	return since
}
