package rotation

import (
	"cmp"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/capacity"
	"github.com/noderoll/noderoll/internal/drift"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/readiness"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/replacement"
)

// NodeInterval is the wait that the policy's nodeInterval sets.
const NodeInterval reason.Code = "NodeInterval"

// pairing gives each node in flight a new instance of its own.
type pairing struct {
	d      *draft
	facts  replacement.Facts
	report readiness.Report
	// spare is the report's, less the nodes that have been cleared since.
	spare int
	// free are the usable new instances that no node has. booting are those that are not usable yet.
	free, booting []*drift.Member
}

// CheckReadyDue reports whether the check-ready step has something to read, record or mark.
func CheckReadyDue(v *View) bool {
	next := v.With(CheckReady(v))
	return !next.Equal(&v.Rotation) || len(Markings(next))+len(Taintings(next)) > 0 || !LaunchOverdueSince(next).IsZero()
}

// CheckReady pairs each node with a usable replacement, and clears those that may go.
func CheckReady(v *View) Rotation {
	if !v.claimed() {
		return v.Rotation
	}
	d := v.draft()
	p := newPairing(d)
	failOverdueLaunches(d, p.booting, p.report)
	if len(p.free) > 0 && d.Undo == nil {
		d.UndoLog.TaintedAt = cmp.Or(d.UndoLog.TaintedAt, d.now())
	}
	p.replaceLost()
	var unpaired []*replacement.Node
	for _, n := range d.nodes(replacement.Waiting, replacement.Replacing) {
		switch replacedFirst := n.Strategy.Traits().Replacement == capacity.BeforeDrain; {
		case n.At(replacement.Replacing), replacedFirst && p.facts.Scaler.Requested(n.Instance, n.Strategy):
			unpaired = append(unpaired, n)
		case replacedFirst:
			p.await(n, nil)
		default:
			p.clear(n, "")
		}
	}
	if d.Weight > 0 {
		p.pairByCapacity(unpaired)
	} else {
		p.pair(unpaired)
	}
	return d.Rotation
}

func newPairing(d *draft) *pairing {
	p := &pairing{d: d, facts: d.facts(), report: d.readiness()}
	p.spare = p.report.Spare
	g := d.capacity()
	taken, needed := d.inFlight(), max(0, g.Surplus())
	for _, n := range d.nodes() {
		taken[n.Replacement] = taken[n.Replacement] || !n.At(replacement.Returning)
		if n.IsTerminated() == (n.Strategy.Traits().Replacement == capacity.AfterTermination) {
			needed++
		}
	}
	instances := newInstances(&d.View)
	// The group also launches for its owner. Such instances are capacity, but replace nothing.
	unneeded := len(instances) + g.Shortfall() - needed
	for i, launch := range d.Launches {
		if !launch.Proven && !launch.Spent && p.report.Fault(launch.Instance) == "" {
			d.Launches[i].Proven = true
			if launch.At.After(d.TargetSince) {
				d.Booted.Slowest = max(d.Booted.Slowest, d.now().Sub(launch.At))
			}
		}
	}
	for _, m := range instances {
		switch {
		case taken[m.ID]:
		case p.report.Fault(m.ID) != "" || bornOutdated(&d.View, m):
			p.booting = append(p.booting, m)
		case d.Weight > 0 && m.Outdated == "" && neededByWeight(&d.View, m):
			p.free = append(p.free, m)
		case d.Weight > 0 || m.Outdated != "" || unneeded > 0:
			unneeded--
			spendLaunch(d, m.ID)
		default:
			p.free = append(p.free, m)
		}
	}
	return p
}

// coming is how many instances may yet become free.
func (p *pairing) coming() int {
	undescribed := p.d.Members.Where(func(m *drift.Member) bool { return m.State.Counted() && m.LaunchedAt.IsZero() })
	relaunches := lists.Count(p.d.nodes(), func(n *replacement.Node) bool { return n.Strategy == capacity.Relaunch })
	g := p.d.capacity()
	return len(p.booting) + len(undescribed) + relaunches + g.Shortfall() + max(0, -g.Surplus())
}

// replaceLost finds another replacement for each cleared node whose own has stopped being usable.
func (p *pairing) replaceLost() {
	for _, n := range p.d.nodes(replacement.Releasing, replacement.Cleared, replacement.Draining, replacement.Drained) {
		switch {
		case !p.report.Lost(n.Replacement).Exists():
		case len(p.free) > 0:
			n.Replacement, p.free = p.free[0].ID, p.free[1:]
		case p.d.Members.Gone(n.Replacement) && p.coming() == 0 && p.spare >= 0:
			// The owner has shrunk the group, which can do without.
			n.Replacement = ""
		}
	}
}

func (p *pairing) pair(nodes []*replacement.Node) {
	// A node for which no instance is there or coming needs none: the owner has shrunk the group.
	needless := len(nodes) - len(p.free) - p.coming()
	for _, instance := range lists.First(p.free, len(nodes)) {
		i := p.partner(nodes, instance)
		p.clear(nodes[i], instance.ID)
		nodes = slices.Delete(nodes, i, i+1)
	}
	for i, n := range nodes {
		switch {
		case i < len(p.booting):
			p.await(n, p.booting[i])
		case i >= len(nodes)-needless:
			p.clear(n, "")
		default:
			p.await(n, nil)
		}
	}
}

// partner prefers a node in the new instance's zone, unless the oldest node has been passed over for too long.
func (p *pairing) partner(nodes []*replacement.Node, instance *drift.Member) int {
	if p.d.now().Sub(nodes[0].Since) > p.d.Policy.ReadyTimeout.Duration/3 {
		return 0
	}
	return max(0, slices.IndexFunc(nodes, func(n *replacement.Node) bool { return n.Zone == instance.Zone }))
}

// await has a node wait for its replacement. booting is the instance that is on its way, or nil.
func (p *pairing) await(n *replacement.Node, booting *drift.Member) {
	why := whyNoReplacement(&p.d.View, booting, p.report)
	// Under a quota, the nodes in flight queue for the room that each termination frees.
	if why.Code == LaunchFailing && n.Wait.Exists() {
		n.Wait.Since = reason.Latest(n.Wait.Since, p.d.Share.FreedAt)
	}
	decision := replacement.AwaitReplacement(*n, p.facts, why, booting != nil)
	p.d.apply(n, decision)
	if decision.Overdue {
		failReplacement(p.d, why, booting, p.report)
	}
}

// clear lets a node go on, if no gate holds it and the group can spare it.
func (p *pairing) clear(n *replacement.Node, instance string) {
	d, gives := p.d, p.report.Gives(n.Instance)
	clearance := replacement.Clearance{Replacement: instance}
	// Pods that are down cannot wait for a canary, which in turn may need the room that their node's replacement brings.
	if m := d.Members.Get(n.Instance); m == nil || !rescuing(&d.View) || !d.withdraws(m) {
		clearance.Gate, clearance.GateEnds = drainGate(&d.View)
	}
	if !d.Policy.RequireHealthyTargets {
		clearance.Needed = readiness.LastTarget(d.ASG.Attached, n.Instance, d.leaving())
	}
	if gives > max(0, p.spare) {
		clearance.Needed = cmp.Or(clearance.Needed, p.report.Shortage())
	}
	d.apply(n, replacement.AwaitClearance(*n, p.facts, clearance))
	switch {
	case n.At(replacement.Replacing):
		spendLaunch(d, instance)
	case n.At(replacement.Releasing, replacement.Cleared):
		p.spare -= gives
		if n.IsPaced() && !canaryPassed(&d.View) {
			d.Canary.Instance = n.Instance
		}
	}
}

// drainGate is what keeps every next drain from starting, and until when it can.
func drainGate(v *View) (reason.Reason, time.Time) {
	if why, until := canaryGate(v); why.Exists() {
		return why, until
	}
	interval := v.Policy.NodeInterval
	if until := v.LastTermination.Add(interval.Duration); v.now().Before(until) {
		return reason.New(NodeInterval, "nodeInterval keeps %s between a termination and the next drain", interval), until
	}
	return reason.Reason{}, time.Time{}
}
