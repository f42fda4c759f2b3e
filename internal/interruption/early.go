package interruption

import (
	"fmt"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/replacement"
	"github.com/noderoll/noderoll/internal/words"
)

// An early drain follows a warning that the instance may outlive: a scheduled event or a rebalance recommendation.
// So it moves only pods that have somewhere to go, and gives the node back once the warning has lapsed.

const (
	// scheduledLead is how long before its event a node that no rotation has replaced is drained.
	scheduledLead = 2 * time.Hour
	// lastCall is how long before a retirement or stop the instance counts as ending, whatever becomes of its pods.
	lastCall = 15 * time.Minute
	// RebalanceHold is how long a node is kept empty for a Spot notice that may never come.
	RebalanceHold = 30 * time.Minute
)

// The waits of an early drain.
const (
	TooManyCordoned reason.Code = "TooManyCordoned"
	KeptEmpty       reason.Code = "KeptEmpty"
)

// Warning is what an early drain follows.
type Warning struct {
	// EventAt is when a scheduled event may begin, and Final is set if that stops the instance.
	EventAt time.Time `json:"eventAt,omitzero"`
	Final   bool      `json:"final,omitempty"`
	// LapsesAt is when the node is given back. It is zero while a scheduled event is still to come.
	LapsesAt time.Time `json:"lapsesAt,omitzero"`
}

// IsEarly is true until the instance is known to be ending.
func (d Drain) IsEarly() bool { return d.Warning != Warning{} }

// IsScheduled is true of an early drain for a scheduled event.
func (d Drain) IsScheduled() bool { return !d.Warning.EventAt.IsZero() }

// IsPrecaution is true of an early drain for a rebalance recommendation. Nobody has to see to it that this succeeds.
func (d Drain) IsPrecaution() bool { return d.IsEarly() && !d.IsScheduled() }

// IsResting is true of an early drain that has emptied its node. The sweep's look every few minutes is enough for it.
func (d Drain) IsResting() bool { return d.IsEarly() && d.At(replacement.Drained) }

func (d Drain) hasLapsed(now time.Time) bool {
	return !d.Warning.LapsesAt.IsZero() && !now.Before(d.Warning.LapsesAt)
}

// mayRunOn is true while the drain must leave no pod with nowhere to go.
func (d Drain) mayRunOn(now time.Time) bool {
	return d.IsEarly() && (!d.Warning.Final || now.Before(d.Warning.EventAt.Add(-lastCall)))
}

// IsDue reports whether a node should be drained for its event by now. An observed group's is only reported, and a
// drain-only group's is not left on hardware that is being retired. A reboot can be announced for a whole fleet at
// once, so that always waits.
func IsDue(e fleet.ScheduledEvent, mode policy.Mode, now time.Time) bool {
	if mode == policy.Observe {
		return false
	}
	return mode == policy.DrainOnly && e.Final || !now.Before(e.NotBefore.Add(-scheduledLead))
}

// takesWarning is true of a drain that has yet to be stored, or is early and under way.
func (d Drain) takesWarning() bool {
	return d.Result == "" && (d.IsEarly() || !d.Hooked && d.ReclaimAt.IsZero() && d.HookEnds.IsZero())
}

// WithEvent makes it the drain for a scheduled event, unless the instance is ending already.
func (d Drain) WithEvent(e fleet.ScheduledEvent) Drain {
	if d.takesWarning() {
		// Pods get their chance to be evicted even if the event is overdue when it is first seen.
		d.Warning = Warning{EventAt: reason.Latest(e.NotBefore, d.Times.Selected.Add(lastCall)), Final: e.Final}
		d.Why = fmt.Sprintf("EC2 has scheduled %s for %s", e.Code, e.NotBefore.UTC().Format(time.RFC3339))
	}
	return d
}

// WithRecommendation makes it the drain for a rebalance recommendation, unless it has a stronger cause.
func (d Drain) WithRecommendation(at time.Time) Drain {
	if d.takesWarning() && !d.IsEarly() {
		d.Warning, d.Why = Warning{LapsesAt: at.Add(RebalanceHold)}, "EC2 has recommended rebalancing the Spot instance"
	}
	return d
}

// Withdrawn lets an early drain's warning lapse now.
func (d Drain) Withdrawn(now time.Time) Drain {
	if d.IsEarly() && !d.hasLapsed(now) {
		d.Warning.LapsesAt = now
	}
	return d
}

// certain makes an early drain that of an ending instance, whose deadline counts from now.
func (d Drain) certain(now time.Time) Drain {
	if d.IsEarly() {
		d.Warning, d.Why, d.Result, d.Wait = Warning{}, words.Clauses(d.Why, terminating), "", reason.Wait{}
		// A new deadline deserves a new alert, unless the one that was announced has been acted on.
		d.Alerted = d.Alerted && len(d.Forced) > 0
		d.Since, d.Times.Selected = now, now
	}
	return d
}

// admitted lists the nodes that early drains may cordon now. Warnings come for many nodes at once, and at least half
// of the cluster must go on taking pods.
func (p Pass) admitted(open []Drain, cordoning int) []*cluster.Node {
	spare := len(p.Reading.Nodes)/2 - cordoning
	for _, node := range p.Reading.Nodes {
		if node.Marks.Cordon {
			spare--
		}
	}
	var nodes []*cluster.Node
	byDeadline := func(a, b Drain) int { return a.Deadline().Compare(b.Deadline()) }
	for _, d := range slices.SortedStableFunc(slices.Values(open), byDeadline) {
		if p.awaitsCordon(d) && !d.hasLapsed(p.Reading.Now) && len(nodes) < spare {
			nodes = append(nodes, p.node(d))
		}
	}
	return nodes
}

func (p Pass) awaitsCordon(d Drain) bool {
	node := p.node(d)
	return d.mayRunOn(p.Reading.Now) && node != nil && !node.Marks.Cordon
}

// isOver is true of an early drain whose warning has lapsed, unless its group has begun to terminate the instance.
func (p Pass) isOver(d Drain) bool {
	member := p.Members.Get(d.Instance)
	return d.hasLapsed(p.Reading.Now) && (member == nil || !member.State.Leaving())
}

// ToUncordon lists the nodes that early drains have cordoned and now give back. Their groups may be enrolled no longer.
func (p Pass) ToUncordon(open []Drain) []*cluster.Node {
	var nodes []*cluster.Node
	for _, node := range p.Reading.Nodes {
		givesBack := func(d Drain) bool { return d.Instance == node.Instance && p.isOver(d) }
		if node.Ending && slices.ContainsFunc(open, givesBack) {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// Release ends an early drain that is over, once its node has been uncordoned.
func (p Pass) Release(d Drain) Drain {
	if !p.isOver(d) {
		return d
	}
	runsOn := slices.ContainsFunc(p.Reading.Nodes, func(n *cluster.Node) bool {
		return n.Instance == d.Instance && n.Ready
	})
	d = d.Ended(p.Reading.Now)
	if runsOn && d.Result != Forced {
		d.Result, d.Blocked, d.BlockedCode = replacement.Returned, "", ""
	}
	return d
}
