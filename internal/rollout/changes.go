package rollout

import (
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/fleet"
)

// sweepSpacing keeps the sweeps that changes cause 30 seconds apart, though one that has waited starts a little late.
const sweepSpacing = 32 * time.Second

// Booking is the time of the latest sweep that changes have caused, which may be still to come.
type Booking struct {
	At time.Time `json:"at"`
}

// Next is the booking for a sweep at the earliest time or as soon after as may be. The booking stays the same if that
// is still to come.
func (b Booking) Next(now, earliest time.Time) Booking {
	if b.At.After(now) {
		return b
	}
	return Booking{At: slices.MaxFunc([]time.Time{b.At.Add(sweepSpacing), earliest}, time.Time.Compare)}
}

// Has reports whether the group was enrolled at the last sweep.
func (c ClusterStatus) Has(group string) bool { return c.index(group) >= 0 }

// MayLaunch is false only if no group launches from the template, which is given by its ID or name.
func (c ClusterStatus) MayLaunch(template string) bool {
	return slices.ContainsFunc(c.Groups, func(g GroupStatus) bool {
		return g.State != DrainOnly && slices.ContainsFunc(g.Target.Sources(), func(s fleet.Source) bool {
			return s == fleet.Source{} || s.TemplateID == template || s.TemplateName == template
		})
	})
}

// HeedsRebalance is false only if no group's policy acts on rebalance recommendations.
func (c ClusterStatus) HeedsRebalance() bool {
	return slices.ContainsFunc(c.Groups, func(g GroupStatus) bool { return g.HeedsRebalance })
}
