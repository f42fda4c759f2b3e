package rotation

import (
	"cmp"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/capacity"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/replacement"
)

// The reasons that other rotations give.
const (
	AwaitingSlot     reason.Code = "AwaitingSlot"
	BehindOthers     reason.Code = "BehindOtherGroups"
	OtherGroupPaused reason.Code = "OtherGroupPaused"
)

const (
	// usualBoot stands in until one of the group's new instances has shown how long it takes to become usable.
	usualBoot = 90 * time.Second
	// usualDrain is how long a node with no slow pod takes to empty.
	usualDrain = 25 * time.Second
	// blockedAfter is how long a wait that has a fix counts as ordinary. PDBs refuse evictions in every healthy drain.
	blockedAfter = 5 * time.Minute
	// longestQueue is how long a rotation with nothing in flight stays open for other groups.
	longestQueue = 48 * time.Hour
	// leastOverlap lets a single slot launch one instance after another through the usual deregistration delay of 300 s.
	leastOverlap = 3
)

// Share is what the cluster's other rotations leave to this one.
type Share struct {
	// Borrowed is how many slots the group has beyond its own surge. It is negative if some are lent.
	Borrowed int `json:"borrowed,omitempty"`
	// Capped is set if the stack limits the cluster's extra instances.
	Capped bool `json:"capped,omitempty"`
	// Overlap is how many of its instances may wait for a load balancer without a slot.
	Overlap int `json:"overlap,omitempty"`
	// Behind names a group that comes first.
	Behind string `json:"behind,omitempty"`
	// Pause is the wait for a paused group whose turn, canary or slot this one needs.
	Pause reason.Wait `json:"pause,omitzero"`
	// FreedAt is when any of the rotations last terminated an instance. It is set only while a launch is failing.
	FreedAt time.Time `json:"freedAt,omitzero"`
	// AwaitsCanary is set while the first try of the image is another group's to make, and CanaryGroup once that
	// group has been chosen. ImagePassedAt is when that canary passed. It is set once the try has lasted this
	// group's bakeTime, which will be at BakeEnds.
	AwaitsCanary  bool      `json:"awaitsCanary,omitempty"`
	CanaryGroup   string    `json:"canaryGroup,omitempty"`
	ImagePassedAt time.Time `json:"imagePassedAt,omitzero"`
	BakeEnds      time.Time `json:"bakeEnds,omitzero"`
	// Watch is the next bakeTime that some group waits for this one's canary to last.
	Watch time.Duration `json:"watch,omitempty"`
}

// Demand is what a rotation needs of the cluster's pool of extra instances.
type Demand struct {
	// Own is the policy's surge, Used how many slots are taken, and Most how many the rotation could fill.
	Own, Used, Most int
	// Reuse is how many nodes may be in flight whatever the pool says, because a skipped node or an overshoot has left
	// an instance over. That is running already, and only a node that takes it can free its slot.
	Reuse int
	// Work is how long the nodes that are left would take one at a time.
	Work time.Duration
	// Chain is how long the slowest workload takes to move, however many slots there are.
	Chain time.Duration
}

// IdleDemand is that of a rotation which starts no node now.
func IdleDemand(r *Rotation) Demand {
	own, _ := r.limits()
	surplus := surplusOnRecord(r)
	used := surgeSlotsUsed(r) + surplus
	demand := Demand{Own: own, Used: used, Most: used}
	switch {
	case surplus == 0:
	case r.Overshoot > 0:
		// A light instance cannot replace a heavy node, so each node that takes one may still need a launch.
		demand.Reuse = min(own, 1)
	default:
		demand.Reuse = own
	}
	return demand
}

// DemandOf is that of a rotation whose group has been read.
func DemandOf(v *View) Demand {
	demand := IdleDemand(&v.Rotation)
	if v.Undo != nil || gated(&v.Rotation) {
		return demand
	}
	nodes := surgeSlotsUsed(&v.Rotation) + len(candidates(v))
	demand.Most = min(nodes, demand.Own)
	if mayBorrow(v) {
		demand.Most = min(nodes, max(demand.Own, v.UndoLog.Desired.Owner/v.weight()), MostInFlight)
	}
	demand.Work = time.Duration(nodes) * (cmp.Or(v.Booted.Slowest, usualBoot) + usualDrain + v.Listing.Effort.Drain)
	demand.Chain = v.Listing.Effort.Chain
	return demand
}

// mayBorrow is false if the policy states a limit, or if more slots would only hold more idle instances.
func mayBorrow(v *View) bool {
	paced := v.Policy.NodeInterval.Duration > 0 || v.Policy.Zones == policy.OneAtATime
	troubled := v.LaunchFailed || v.Booted.Failed > 0 || v.Suspect.Exists() ||
		slices.ContainsFunc(v.nodes(), func(n *replacement.Node) bool { return stalled(n, v.now()) })
	return leavesSurgeOpen(&v.Policy) && !v.Listing.At.IsZero() && !paced && !troubled
}

// leavesSurgeOpen is true of a policy that allows extra instances, and does not say how many.
func leavesSurgeOpen(p *policy.Policy) bool {
	return p.MaxSurge == policy.Auto && p.Strategy != policy.TerminateFirst
}

// MostOverlap is how many instances of the cluster may wait for a load balancer outside a pool of that size.
func MostOverlap(pool int) int { return max(pool, leastOverlap) }

func stalled(n *replacement.Node, now time.Time) bool {
	return n.Wait.Routine || n.Wait.NeedsOperator(now, blockedAfter)
}

// Stalled reports whether the rotation waits for a person, a window or batch work, and so may for hours. An alarm, a
// crashing pod or an instance that does not join is none of those: it may be the image's doing.
func (r *Rotation) Stalled(now time.Time) bool {
	nodes := r.nodes()
	switch {
	case r.Undo != nil || r.Suspect.Exists():
		return false
	case r.Paused:
		return r.Wait.Code == PausedByOperator
	case len(nodes) == 0:
		return r.Wait.Code == OutsideWindow || r.Wait.Code == InstanceRefresh
	}
	return !slices.ContainsFunc(nodes, func(n *replacement.Node) bool { return !n.Phase.Row().Leaving || !stalled(n, now) })
}

// surgeSlots is how many extra instances the rotation may have now.
func (r *Rotation) surgeSlots() int {
	own, _ := r.limits()
	return max(0, own+r.Share.Borrowed)
}

// overlapsDeregistration is true if a node may give up its slot while a load balancer finishes its requests, so that the
// next replacement boots meanwhile. Under a limit that somebody has stated, every running instance counts.
func overlapsDeregistration(r *Rotation) bool {
	proven := !r.Policy.Canary || !r.Canary.PassedAt.IsZero()
	return leavesSurgeOpen(&r.Policy) && !r.Share.Capped && proven
}

func surging(r *Rotation) []*replacement.Node {
	return lists.Where(r.running(), func(n *replacement.Node) bool { return n.Strategy.Traits().Slot == capacity.SurgeSlot })
}

// Deregistering is how many nodes could give up their slots, since only a load balancer holds them up.
func (r *Rotation) Deregistering() int {
	if !overlapsDeregistration(r) {
		return 0
	}
	return lists.Count(surging(r), func(n *replacement.Node) bool { return n.Deregistering })
}

func surgeSlotsUsed(r *Rotation) int {
	return len(surging(r)) - min(r.Deregistering(), r.Share.Overlap)
}

// mostSurging is how many nodes may be in surge slots before any that has only been selected is put back.
func mostSurging(r *Rotation) int {
	most, _ := r.limits()
	most = max(most, r.surgeSlots())
	if overlapsDeregistration(r) && len(r.ServingBalancers)+len(r.Listing.Balancers) > 0 {
		most += len(r.nodes(replacement.Cleared, replacement.Draining, replacement.Drained))
	}
	return most
}

// surplusOnRecord is how many instances the group has beyond its owner's size, for no node in flight.
func surplusOnRecord(r *Rotation) int {
	owing := lists.Count(r.running(), func(n *replacement.Node) bool {
		// A node that is put back before its release still has the slot of the instance that it will leave over.
		unreleased := n.At(replacement.Returning) && n.Times.Cleared.IsZero()
		return n.Strategy.Traits().Decrements &&
			(unreleased || n.At(replacement.Selected, replacement.Waiting, replacement.Releasing))
	})
	return max(0, r.UndoLog.Desired.Added(r.weight())-owing)
}

// WithShare takes in what the cluster allows. awaited is the rotation that this one cannot go on without, or nil. steer
// is set once any rotation is about to move pods, which must then keep off this group's outdated nodes too.
func WithShare(r Rotation, share Share, awaited *Rotation, steer bool, now time.Time) Rotation {
	// A pause can last a week, which is too long to keep extra instances and taints for.
	if awaited != nil && awaited.Paused && !r.Paused && r.Undo == nil {
		d := blindDraft(r, now)
		share.Pause = d.clock().Wait(r.Share.Pause, AwaitPaused(awaited), longestGate)
		if d.clock().Expired(share.Pause) {
			d.giveUp(Deferred, share.Pause.Reason)
		}
		r = d.Rotation
	}
	r.Share = share
	if steer && r.Undo == nil && !r.Paused && r.Totals.Outdated > 0 {
		r.UndoLog.TaintedAt = cmp.Or(r.UndoLog.TaintedAt, now)
	}
	_, unavailable := r.limits()
	r.Totals.Slots = r.surgeSlots() + unavailable
	if share.Borrowed > 0 {
		r.MostSlots = max(r.MostSlots, r.Totals.Slots)
	}
	return r
}

// ComesFirst is the reason to wait for a group whose turn is earlier.
func ComesFirst(group string) reason.Reason {
	return reason.New(BehindOthers, "waiting for %s, which comes first", group)
}

// AwaitPaused is the reason to wait for a paused rotation.
func AwaitPaused(paused *Rotation) reason.Reason {
	goOn := "clear its alarm"
	if paused.Wait.Code == PausedByOperator {
		goOn = "run noderoll resume " + paused.Group
	}
	return reason.New(OtherGroupPaused, "waiting for %s, which is paused", paused.Group).
		WithFix(goOn + ", or run noderoll abort " + paused.Group)
}

// AwaitsSlot is true if the rotation has nothing in flight, and was last found without a slot.
func (r *Rotation) AwaitsSlot() bool {
	return len(r.nodes()) == 0 && (r.Wait.Code == AwaitingSlot || r.Wait.Code == OtherGroupPaused)
}

// queued says which other rotations keep this one from starting a node.
func queued(v *View) reason.Reason {
	switch {
	case len(selectable(v)) == 0:
	case v.Share.Behind != "":
		return cmp.Or(v.Share.Pause.Reason, ComesFirst(v.Share.Behind))
	case v.Totals.Slots == 0 && v.Share.Borrowed < 0:
		return cmp.Or(v.Share.Pause.Reason,
			reason.New(AwaitingSlot, "other groups are using all of the cluster's extra instances"))
	}
	return reason.Reason{}
}

func awaitOthers(d *draft, why reason.Reason) {
	if why.Code == OtherGroupPaused {
		d.Wait = d.Share.Pause
		return
	}
	d.Wait = d.clock().Wait(d.Wait, why, longestQueue)
	if d.clock().Expired(d.Wait) {
		d.giveUp(Deferred, why)
	}
}
