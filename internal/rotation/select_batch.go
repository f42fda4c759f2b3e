package rotation

import (
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/capacity"
	"github.com/noderoll/noderoll/internal/drift"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/readiness"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/replacement"
)

// MostInFlight keeps the rotation within one DynamoDB item, whatever the surge.
const MostInFlight = 500

// AwaitingListing is the wait for the next list of all pods.
const AwaitingListing reason.Code = "AwaitingListing"

// batchSize is how many nodes can be in flight at once.
func batchSize(v *View) int { return min(v.Totals.Slots, MostInFlight) }

// candidates are the outdated members that the rotation has yet to select.
func candidates(v *View) []*drift.Member {
	taken := map[string]bool{}
	for i := range v.InFlight {
		// A node that has just ended stays out, in case the reading is from before its end.
		taken[v.InFlight[i].Instance] = true
	}
	for _, skipped := range v.Skipped {
		taken[skipped.Instance] = true
	}
	for _, m := range newInstances(v) {
		taken[m.ID] = taken[m.ID] || bornOutdated(v, m)
	}
	return v.Members.Where(func(m *drift.Member) bool {
		// An instance that a person put in Standby is left alone.
		return m.Outdated != "" && !taken[m.ID] && (!m.State.InStandby() || m.LeftByUpgradeManager)
	})
}

func moreToReplace(v *View) bool { return v.Undo == nil && len(candidates(v)) > 0 }

// selectable are the candidates that can start now.
func selectable(v *View) []*drift.Member {
	if v.Undo != nil {
		return nil
	}
	return lists.Where(candidates(v), func(m *drift.Member) bool {
		booting := m.Node == nil && !m.OlderThan(v.Policy.JoinTimeout(), v.now())
		return !booting && (m.State == fleet.InService || m.State == fleet.Standby)
	})
}

// freeSlots says how many more nodes may start, under each limit.
func freeSlots(v *View) map[capacity.Slot]int {
	surge, unavailable := v.limits()
	free := map[capacity.Slot]int{
		capacity.SurgeSlot: v.surgeSlots() - surgeSlotsUsed(&v.Rotation), capacity.UnavailableSlot: unavailable,
		// A node that is NotReady may only be cut off, and still be running its pods, so there is a limit here too.
		capacity.UnhealthySlot: surge + unavailable,
	}
	// Capacity is not given up for an image that has yet to prove itself, unless there is no other way to try it.
	if !canaryPassed(v) {
		free[capacity.UnavailableSlot] = min(unavailable, max(0, 1-surge))
	}
	for _, n := range v.nodes() {
		switch slot := n.Strategy.Traits().Slot; {
		case slot == capacity.SurgeSlot, slot == capacity.UnhealthySlot && n.Name == "":
		default:
			free[slot]--
		}
	}
	if v.UndoLog.Desired.Unsettled() {
		free[capacity.SurgeSlot] = 0
	}
	return free
}

// unhealthy is true of a member that gives no capacity and is not about to.
func unhealthy(v *View, m *drift.Member) bool {
	switch {
	case m.State != fleet.InService:
		return false
	case m.Node == nil:
		return !v.Members.MayHaveNode(m).Exists()
	}
	// A node that fails its load balancer's check shows no time for that, but the nodes that it holds up do.
	return m.Unhealthy || longNotReady(v, m) || m.Node.Ready && holdsUpOthers(v, m, v.Policy.JoinTimeout())
}

// holdsUpOthers reports whether a node in flight has waited that long for the member to be usable.
func holdsUpOthers(v *View, m *drift.Member, since time.Duration) bool {
	for i := range v.InFlight {
		n := &v.InFlight[i]
		waits := n.Result == "" && n.Wait.Code == readiness.TooFewUsableNodes && n.Wait.Instance == m.ID
		if waits && v.now().Sub(n.Wait.Since) >= since {
			return true
		}
	}
	return false
}

// CanStart reports whether there is a node to select and a slot for it. A group that has yet to be listed, or that
// stands at a gate, is looked at without a slot: it is given none until then.
func CanStart(v *View) bool {
	free := freeSlots(v)
	unasked := len(v.nodes()) == 0 && v.Listing.At.IsZero() || v.Share.Borrowed < 0 && gated(&v.Rotation)
	open := len(v.nodes()) < MostInFlight && v.Share.Behind == ""
	return open && slices.ContainsFunc(selectable(v), func(m *drift.Member) bool {
		return unasked || free[capacity.SurgeSlot] > 0 || free[capacity.UnavailableSlot] > 0 || m.State == fleet.Standby ||
			unhealthy(v, m) && (m.Node == nil || free[capacity.UnhealthySlot] > 0)
	})
}

// Start selects outdated nodes until the slots are full, unless a gate is closed.
func Start(v *View, refresh *fleet.Refresh) Rotation {
	d := v.draft()
	if !passGates(d, refresh) {
		return d.Rotation
	}
	free := freeSlots(&d.View)
	start := func(m *drift.Member, strategy capacity.Strategy) {
		if m.Node != nil || strategy != capacity.Unhealthy {
			free[strategy.Traits().Slot]--
		}
		begin(d, m, strategy)
	}
	waiting := map[string]*drift.Member{}
	for _, m := range selectable(&d.View) {
		switch {
		case m.State == fleet.Standby:
			start(m, capacity.Standby)
		case unhealthy(&d.View, m) && (m.Node == nil || free[capacity.UnhealthySlot] > 0):
			start(m, capacity.Unhealthy)
		default:
			waiting[m.ID] = m
		}
	}
	queue := lists.Where(d.Listing.Queue, func(id string) bool { return waiting[id] != nil })
	for ; len(queue) > 0 && inOpenZone(&d.View, waiting[queue[0]]); queue = queue[1:] {
		if free[capacity.SurgeSlot] <= 0 && free[capacity.UnavailableSlot] <= 0 {
			break
		}
		strategy := capacity.TerminateFirst
		if free[capacity.SurgeSlot] > 0 {
			strategy = d.capacity().SurgeStrategy()
		}
		start(waiting[queue[0]], strategy)
	}
	d.Listing.Queue = queue
	awaitGroup(d, nil)
	switch why := queued(&d.View); {
	case len(d.nodes()) > 0:
	case len(d.Skipped) >= mostSkips && d.Listing.At.Equal(d.now()):
		d.giveUp(Incomplete, reason.New(TooManySkips, "more than %d nodes cannot be drained", mostSkips))
	case why.Exists():
		awaitOthers(d, why)
	default:
		why := reason.New(AwaitingListing, "waiting for the next look at every pod, to choose the next node")
		d.Wait = reason.Until(why, d.Listing.At, d.Listing.At.Add(listingInterval))
	}
	return d.Rotation
}

func inOpenZone(v *View, m *drift.Member) bool {
	return v.Policy.Zones != policy.OneAtATime || !slices.ContainsFunc(v.nodes(), func(n *replacement.Node) bool {
		return n.Zone != m.Zone && n.Strategy.Traits().Slot != capacity.UnhealthySlot && !n.At(replacement.Terminated)
	})
}

func begin(d *draft, m *drift.Member, strategy capacity.Strategy) {
	if len(d.nodes()) < MostInFlight {
		n := replacement.New(m, strategy, m.State == fleet.Standby, d.now())
		n.ZoneBound = slices.Contains(d.Listing.ZoneBound, m.ID)
		n.ForceOrdered = d.forces(m.ID) && !n.IsSurplus()
		d.InFlight = append(d.InFlight, n)
	}
}

// CanRelaunch reports whether a new instance has failed, and should be selected for termination.
func CanRelaunch(v *View) bool { return len(failedInstances(v)) > 0 && len(v.nodes()) < MostInFlight }

// Relaunch selects those instances. No gate holds them back, since nodes in flight depend on them.
func Relaunch(v *View) Rotation {
	d := v.draft()
	for _, m := range failedInstances(v) {
		failed := *m
		failed.Outdated = "it is new, and does not work"
		begin(d, &failed, capacity.Relaunch)
	}
	return d.Rotation
}
