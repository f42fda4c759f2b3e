package sim

import (
	"cmp"
	"time"

	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/sim/account"
	"github.com/noderoll/noderoll/internal/sim/clock"
	"github.com/noderoll/noderoll/internal/sim/promises"
)

// endings knows which instances will end whatever noderoll does, and when.
type endings struct {
	clock   *clock.Clock
	account *account.Account
	groups  groupList

	// warnings has the instances with a scheduled event or a rebalance recommendation, and when each ends.
	warnings map[string]time.Time
	// reclaims has the end of each Spot notice, and holds each wait on noderoll's lifecycle hook, by instance.
	reclaims map[string]time.Time
	holds    map[string]hold
	// spotNotices is how many notices have yet to run out.
	spotNotices int
}

// hold is the time for which noderoll's lifecycle hook can keep an instance.
type hold struct{ since, until time.Time }

// forever is the deadline of an instance that has had a warning and may run on, so that no pod there may be deleted.
var forever = Epoch.AddDate(100, 0, 0)

func newEndings(c *clock.Clock, a *account.Account, groups groupList) *endings {
	return &endings{
		clock: c, account: a, groups: groups,
		warnings: map[string]time.Time{}, reclaims: map[string]time.Time{}, holds: map[string]hold{},
	}
}

func (e *endings) noteSpotNotice(id string) {
	const warning = 2 * time.Minute
	// A second notice does not put the first off.
	e.reclaims[id] = cmp.Or(e.reclaims[id], e.clock.Now().Add(warning))
	e.spotNotices++
	e.clock.After(warning, func() { e.spotNotices-- })
}

// noteWarning keeps the earliest deadline of an instance's warnings.
func (e *endings) noteWarning(id string, deadline time.Time) {
	if known, warned := e.warnings[id]; !warned || deadline.Before(known) {
		e.warnings[id] = deadline
	}
}

// noteHold is told when noderoll's lifecycle hook takes hold of an instance. The last heartbeat timeout is not counted
// on, since a drain whose event was lost cannot tell when the wait began.
func (e *endings) noteHold(id string, heartbeat time.Duration) {
	now := e.clock.Now()
	e.holds[id] = hold{now, now.Add(min(100*heartbeat, 48*time.Hour) - heartbeat)}
}

// list lists the running instances that will end whatever noderoll does, or that EC2 has warned may. An
// ending is visible if a handler that was invoked at that time can have read the instance's state.
func (e *endings) list(invoked time.Time) map[string]promises.Ending {
	ends := map[string]promises.Ending{}
	for _, g := range e.groups {
		for instance := range e.account.AutoScaling.Instances(g.Name) {
			reclaim, interrupted := e.reclaims[instance.ID]
			if !interrupted && !fleet.State(instance.State).Leaving() {
				if deadline, warned := e.warnings[instance.ID]; warned {
					ends[instance.ID] = promises.Ending{Deadline: deadline}
				}
				continue
			}
			hook, hooked := e.holds[instance.ID]
			end := promises.Ending{
				Deadline: hook.until, Visible: hooked && hook.since.Add(e.account.Faults.Lag).Before(invoked),
			}
			if interrupted && (!hooked || reclaim.Before(hook.until)) {
				end.Deadline = reclaim
			}
			ends[instance.ID] = end
		}
	}
	return ends
}
