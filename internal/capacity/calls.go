package capacity

import (
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/lists"
)

// scaleInGuard is how long Terminate stays suspended after a call that could set off a scale-in.
const scaleInGuard = 30 * time.Second

// Calls are the calls to make on a group, in this order.
type Calls struct {
	Resume, Suspend []string
	// Max is the maximum size to set, or zero. With a Resize, it is set only if the group refuses that.
	Max int
	// Standby holds the instances to put in Standby without a decrement.
	Standby []string
	Resize  *Resize
	// WarmPool is the settings to give the warm pool, or nil.
	WarmPool *fleet.WarmPool
}

// Any reports whether there is a call to make.
func (c Calls) Any() bool {
	return len(c.Resume)+len(c.Suspend)+len(c.Standby) > 0 || c.Max > 0 || c.Resize != nil || c.WarmPool != nil
}

// Conditions are what the calls depend on besides the group.
type Conditions struct {
	// Held holds the instances that need release but that the group cannot spare at the moment.
	Held map[string]bool
	// BelowFloor is set if fewer nodes are usable than the policy requires.
	BelowFloor bool
	// MoreToReplace is set while outdated nodes are still to be selected.
	MoreToReplace bool
	// LaunchStalled is set if a launch is long overdue, with no error to explain it.
	LaunchStalled bool
	// Terminating is set if an instance has been terminated that the group will replace, and no read shows that yet.
	Terminating bool
	// EmptyWarmPool is set while a warm instance could be taken for a replacement, or is outdated.
	EmptyWarmPool bool
	// Paused is set if no size may change. Only the suspensions are then kept up to date.
	Paused bool
}

// Calls decides what to ask of the group. The returned log records the calls, and must be stored first.
func (g Group) Calls(c Conditions) (Calls, UndoLog) {
	var calls Calls
	if !g.Log.Desired.Unsettled() && !c.Paused {
		calls.Resize = g.nextResize(c)
		calls.Standby = g.instancesWhere(func(n Node) bool {
			return n.Need == NeedsReplacement && n.Strategy.Traits().EntersStandby && g.state(n.Instance) == fleet.InService
		})
		g.Log.Desired.Resize = calls.Resize
	}
	log := g.Log
	if c.EmptyWarmPool {
		calls.WarmPool, log = g.emptyWarmPool(log)
	}
	// A late read still shows a suspension that has been lifted, so one that is relied on is asked for again.
	relies := calls.Resize.mayScaleIn() || g.capDue(c) ||
		g.UnequalWeights() && (calls.Resize != nil || len(calls.Standby) > 0)
	justResumed := g.UnequalWeights() && g.Now.Sub(log.ResumedAt) < fleet.ReadLag
	for _, p := range g.processes(c) {
		suspended, logged := g.IsSuspended(p.name), slices.Contains(log.Suspended, p.name)
		askAgain := relies || justResumed && p.name == fleet.Terminate
		switch {
		case p.wanted && (!suspended || logged && askAgain):
			calls.Suspend = append(calls.Suspend, p.name)
			log.Suspended, log.SuspendedAt = lists.With(log.Suspended, p.name), g.Now
		case !p.wanted && logged && suspended:
			calls.Resume, log.ResumedAt = append(calls.Resume, p.name), g.Now
		// If the entry were dropped sooner, a late read could make the suspension look like the owner's.
		case !p.wanted && logged && g.Now.Sub(log.SuspendedAt) >= fleet.ReadLag:
			log.Suspended = lists.Without(log.Suspended, p.name)
		}
	}
	if needed := g.neededMax(calls.Resize, c); needed > g.Max {
		calls.Max, log.Max = needed, g.logMax(needed)
	} else if g.capDue(c) {
		calls.Max, log.Max = g.Desired, g.logMax(g.Desired)
	}
	return calls, log
}

// nextResize picks one call, since the effect of two could not be told from a change by the owner.
func (g Group) nextResize(c Conditions) *Resize {
	desired := g.Log.Desired
	resize := func(by int, instances []string) *Resize {
		return &Resize{Instances: instances, From: desired.Expected, To: desired.Expected + by, At: g.Now}
	}
	batch := func(instances []string, units int) []string {
		return lists.First(g.within(instances, units), fleet.StandbyLimit)
	}
	returning := lists.First(g.instancesWhere(func(n Node) bool {
		return n.Need == NeedsPuttingBack && g.state(n.Instance) == fleet.Standby
	}), fleet.StandbyLimit)
	if len(returning) > 0 && !g.IsSuspended(fleet.Launch) {
		return resize(g.units(returning...), returning)
	}
	// The owner's scale-out was overwritten after its launches, and only the suspension keeps them.
	if desired.Expected < desired.Owner && g.excess() > 0 {
		return resize(desired.Owner-desired.Expected, nil)
	}
	releasing := g.instancesWhere(func(n Node) bool {
		return n.Need == NeedsRelease && !c.Held[n.Instance] && g.state(n.Instance) == fleet.InService
	})
	// Without an excess instance the group is at its desired size, so there is nothing to decrement.
	excess := batch(append(g.drainedInService(c), releasing...), g.excess())
	if len(excess) > 0 && desired.Expected == desired.Owner {
		return resize(0, excess)
	}
	// Auto Scaling may lower desired capacity by itself after an exit from Standby, and a decrement would add to that.
	if g.exposed() {
		return nil
	}
	// A surplus that could not be drained must count as desired, or a scale-in would take it with its pods.
	if desired.Stuck && g.excess() > 0 && (len(g.Nodes) == 0 || g.CannotTerminate) {
		return resize(g.excess(), nil)
	}
	// An empty instance that was put in Standby to end an excess is beyond the surge until it has been terminated.
	lingers := slices.ContainsFunc(g.Nodes, func(n Node) bool {
		return n.Need == NeedsTermination && n.Strategy.Traits().Replacement == AfterTermination && g.Released(n.Instance)
	})
	if lacking := -g.Surplus(); lacking > 0 && !lingers {
		zone, units := g.nextZone(lacking)
		grow := resize(units, nil)
		grow.Zone = zone
		return grow
	}
	if ids := batch(releasing, desired.Expected-desired.Owner); len(ids) > 0 {
		return resize(-g.units(ids...), ids)
	}
	if rise := g.oddRise(releasing, c); rise > 0 {
		return resize(-rise, nil)
	}
	// A launch that never came leaves no instance to decrement with. With Launch suspended, desired capacity can be
	// lowered without a scale-in choosing an instance of its own.
	if unlaunched := g.unlaunchedSurplus(c); unlaunched > 0 && g.IsSuspended(fleet.Launch) {
		return resize(-unlaunched, nil)
	}
	return nil
}

// nextZone says how much of what the group lacks can be asked for in one call, and in which zone. The group grows for
// its nodes in order, so those that lack a replacement are the last.
func (g Group) nextZone(lacking int) (zone string, units int) {
	nodes := lists.Where(g.Nodes, Node.owesDecrement)
	nodes = nodes[max(0, len(nodes)-lacking):]
	if len(g.Weights) > 0 || len(nodes) < lacking || !slices.ContainsFunc(nodes, func(n Node) bool { return n.Zone != "" }) {
		return "", lacking
	}
	for units < len(nodes) && nodes[units].Zone == nodes[0].Zone {
		units++
	}
	return nodes[0].Zone, units
}

// drainedInService lists the empty instances that still count in desired capacity. While an excess keeps Terminate
// suspended they may not be terminable, and in Standby they end the excess.
func (g Group) drainedInService(c Conditions) []string {
	return g.instancesWhere(func(n Node) bool {
		return !c.BelowFloor && n.Need == NeedsTermination && n.Strategy.Traits().Replacement == AfterTermination &&
			g.state(n.Instance) == fleet.InService
	})
}

// exposed is true for as long as the last resize could still set off a scale-in.
func (g Group) exposed() bool {
	return g.Log.Desired.Resize.mayScaleIn() || g.Now.Sub(g.Log.Desired.ExposedAt) < scaleInGuard
}

func (g Group) unlaunchedSurplus(c Conditions) int {
	return min(g.Removable(c.MoreToReplace), g.Shortfall())
}

type process struct {
	name   string
	wanted bool
}

// processes says which should be suspended now: those that would undo noderoll's work, and only while they would.
func (g Group) processes(c Conditions) []process {
	capping := g.capDue(c) || g.Log.Max.justCapped(g.Now)
	return []process{
		{fleet.AZRebalance, true},
		{fleet.Launch, g.Log.Desired.Resize.setsLower() || g.unlaunchedSurplus(c) > 0 && !c.Paused},
		{fleet.Terminate, g.exposed() || g.excess() > 0 || g.mayOvershoot(c) || capping},
	}
}
