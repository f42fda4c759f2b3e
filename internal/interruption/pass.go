package interruption

import (
	"cmp"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/drain"
	"github.com/noderoll/noderoll/internal/drift"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/reading"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/replacement"
	"github.com/noderoll/noderoll/internal/words"
)

const (
	// forceMargin is how much longer than its grace period before the deadline a pod is deleted.
	forceMargin = 30 * time.Second
	// RecoveryTimeout is how long a workload that lost a pod to one of these drains stays in the ledger.
	RecoveryTimeout = 12 * time.Minute
)

// Pass is one reading, with the instances of every enrolled group. Its methods are in the order of their use, and
// those that take a drain return its next state.
type Pass struct {
	Reading *reading.Reading
	Members drift.Members
	Groups  []fleet.Group
}

func (p Pass) node(d Drain) *cluster.Node {
	if member := p.Members.Get(d.Instance); member != nil {
		return member.Node
	}
	return nil
}

// ToCordon lists the nodes of every instance on its way out, so that no pod moves from one such node to another.
func (p Pass) ToCordon(open []Drain) []*cluster.Node {
	var nodes []*cluster.Node
	for _, m := range p.Members.All {
		ending := m.State == fleet.Deregistering || m.State == fleet.Hooked ||
			slices.ContainsFunc(open, func(d Drain) bool { return d.Instance == m.ID && !d.mayRunOn(p.Reading.Now) })
		if ending && m.Node != nil && !m.Node.Marks.Cordon {
			nodes = append(nodes, m.Node)
		}
	}
	return append(nodes, lists.Where(p.admitted(open, len(nodes)), func(n *cluster.Node) bool {
		return !slices.Contains(nodes, n)
	})...)
}

// Request describes the drains to package drain.
func (p Pass) Request(open []Drain) drain.Request {
	var request drain.Request
	for _, d := range open {
		if node := p.node(d); node != nil && !p.awaitsCordon(d) {
			d.Name, d.Times.Cordoned = node.Name, cmp.Or(d.Times.Cordoned, p.Reading.Now)
			ending := d.ToDrain()
			ending.Ending, ending.RoomIsComing = !d.mayRunOn(p.Reading.Now), p.roomIsComing(d)
			request.Nodes = append(request.Nodes, ending)
		}
	}
	slices.SortStableFunc(request.Nodes, func(a, b drain.Node) int { return a.CordonedAt.Compare(b.CordonedAt) })
	return request
}

// Begin notes the node, and how many pods it held at first.
func (p Pass) Begin(d Drain) Drain {
	node := p.node(d)
	if node == nil {
		return d
	}
	d.Name = node.Name
	if d.Times.Cordoned.IsZero() && !p.awaitsCordon(d) {
		d.Found, d.Times.Cordoned = len(p.Reading.MovablePods(d.Name)), p.Reading.Now
	}
	return d
}

// Advance takes in the result of the evictions. It also returns the pods that cannot wait any longer, which the
// drain's next state records as deleted.
func (p Pass) Advance(d Drain, result drain.Result) (next Drain, late []*cluster.Pod) {
	if p.node(d) == nil {
		return d, nil
	}
	now := p.Reading.Now
	progress, requested := result.Nodes[d.Name]
	switch {
	case p.awaitsCordon(d):
		return d.waitingFor(reason.New(TooManyCordoned, "half of the cluster's nodes are cordoned already")), nil
	// A drain that was first stored during this pass has not had its pods read.
	case !requested:
		return d, nil
	case progress.Empty() && d.At(replacement.Drained):
		return d, nil
	case progress.Empty():
		d.Node = d.WithProgress(progress, now).Enter(replacement.Drained, now)
		return d, nil
	case d.At(replacement.Drained):
		d.Node = d.Enter(replacement.Draining, now)
	}
	d.Node = d.WithProgress(progress, now)
	d = d.waitingFor(cmp.Or(progress.Unknown, progress.Reason))
	if d.IsEarly() && !d.Warning.Final {
		return d, nil
	}
	for _, pod := range result.Reading.PodsToEvict(d.Name) {
		if at := d.Deadline().Add(-pod.Grace - forceMargin); !now.Before(at) {
			late = append(late, pod)
		} else if at.Before(d.Wait.Deadline) {
			d.Wait.Deadline = at
		}
	}
	if len(late) > 0 {
		d.Node = d.WithForced("deleted " + words.Some(late) + " as the deadline neared")
	}
	return d, late
}

// Conclude gives the drain a result if its instance may go. For a drained node it needs the volume attachments.
func (p Pass) Conclude(d Drain) Drain {
	now := p.Reading.Now
	if p.node(d) == nil {
		d = p.withoutNode(d)
	}
	if d.IsResting() {
		return d.waitingFor(reason.New(KeptEmpty, "the node is empty, and stays cordoned while the warning stands"))
	}
	if d.IsEarly() {
		return d
	}
	if attached := drain.AttachedVolumes(p.Reading, d.Name); p.node(d) != nil && d.At(replacement.Drained) &&
		len(attached) > 0 {
		d.Wait = reason.Until(drain.Detaching(attached), d.Times.Drained, d.Times.Drained.Add(drain.LongestDetach))
		if now.Before(d.Wait.Deadline) && now.Before(d.Deadline()) {
			return d
		}
		if !now.Before(d.Wait.Deadline) {
			d.Node = d.WithForced("did not wait further for volumes to detach: " + words.Some(attached))
		}
	}
	switch {
	case d.At(replacement.Drained):
	case now.Before(d.Deadline()):
		return d
	default:
		d.Node = d.WithForced("the deadline came while " + d.Wait.Message)
	}
	return d.Ended(now)
}

// withoutNode takes an instance that has no node to be drained, unless it may have one after all.
func (p Pass) withoutNode(d Drain) Drain {
	member := cmp.Or(p.Members.Get(d.Instance), &drift.Member{Instance: &fleet.Instance{ID: d.Instance}})
	doubt := p.Members.MayHaveNode(member)
	// A node that was once seen shows that this is the right cluster.
	if doubt.Code == drift.NodeLacksProviderID || doubt.Exists() && d.Name == "" {
		return d.waitingFor(doubt)
	}
	// An instance that has had a Spot notice runs on, and may still join and be given pods.
	if !d.Hooked && d.Name == "" && p.Reading.Now.Before(d.ReclaimAt) {
		return d.waitingFor(reason.New(replacement.MayStillJoin, "%s may still be about to join the cluster", d.Instance))
	}
	if d.At(replacement.Draining) {
		d.Node = d.Enter(replacement.Drained, p.Reading.Now)
	}
	return d
}
