package drain

import (
	"cmp"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/reading"
)

// operatorTime is how long an operator gets to move a pod, or lift its PDB, before the node's other pods leave.
const operatorTime = 3 * time.Minute

// nodeDrain is one node within a plan.
type nodeDrain struct {
	Node
	request *Request
	checker *Checker
	// pods have yet to be evicted. moving are those of them that need room on another node.
	pods, moving []*cluster.Pod
	// stuck is set if the node cannot be emptied now. None of its pods is then disturbed.
	stuck bool
}

// prepare finds out whether the node can be emptied, and if so reserves room for its pods.
func (p *planner) prepare(node Node, request *Request) *nodeDrain {
	d := &nodeDrain{
		Node: node, request: request, checker: p.checker(node, request.Options), pods: p.reading.PodsToEvict(node.Name),
	}
	for _, pod := range d.pods {
		if verdict := d.checker.Blocker(pod); verdict.Exists() && verdict.Action == Keep {
			p.reasons[pod.UID], d.stuck = verdict.Reason, !node.Ending && !node.WillBeForced
		} else if HasSuccessor(p.reading, pod) && !p.allowance.restarted(pod) {
			d.moving = append(d.moving, pod)
		}
	}
	slices.SortStableFunc(d.moving, largestFirst)
	if d.stuck || !p.reserve(d) {
		d.stuck, d.moving = true, nil
	}
	return d
}

// reserve sets room aside for all of a node's pods, or else says why one has nowhere to go.
func (p *planner) reserve(d *nodeDrain) bool {
	regardless := d.Ending && !d.RoomIsComing || !d.ForcedAt.IsZero()
	// The node is not drained unless there is room for every required pod. The others take what is left.
	var required, optional, borrowers []*cluster.Pod
	for _, pod := range d.moving {
		if pod.Ready && p.borrows(d, pod) {
			borrowers = append(borrowers, pod)
			continue
		}
		// A pod that is not Ready loses nothing by being Pending.
		if regardless || !pod.Ready {
			optional = append(optional, pod)
			continue
		}
		if why := p.destinations.unsuited(pod); why.Exists() && d.request.Renewed {
			p.reasons[pod.UID] = why
			return false
		}
		// A Deployment's only pod cannot wait for a node that comes later without an outage.
		if d.ReplacedLater && !d.checker.mayRestart(pod) {
			optional = append(optional, pod)
		} else {
			required = append(required, pod)
		}
	}
	if pod := p.room.ReserveAll(required); pod != nil {
		p.reasons[pod.UID] = p.destinations.noRoom(d.Node, pod)
		return false
	}
	for _, pod := range slices.Concat(optional, borrowers) {
		d.checker.roomless[pod.UID] = !p.room.Reserve(pod)
	}
	for _, pod := range borrowers {
		d.checker.borrowed[pod.UID] = d.checker.roomless[pod.UID]
	}
	return true
}

// borrows reports whether the pod's workload has no claim to the room that the pod takes.
func (p *planner) borrows(d *nodeDrain, pod *cluster.Pod) bool {
	// Only the removal of a surplus node can take a workload back to no pod at all.
	least := 1
	if d.Surplus {
		least = 0
	}
	return pod.Placeholder() || d.Borrowed != nil && d.Borrowed(pod) ||
		p.allowance.takeGain(pod.Owner, d.request.Pending[pod.Owner], least)
}

// findCrowdedOut sorts the pods that have yet to land into those that would do so at once and those that would not.
func (p *planner) findCrowdedOut(drains []*nodeDrain) *cluster.Pod {
	late := lists.Where(p.destinations.owed, func(pod *cluster.Pod) bool { return pod.UID == "" || pod.Terminating() })
	var prompt []*cluster.Pod
	for _, d := range drains {
		for _, pod := range d.moving {
			switch {
			case d.checker.Blocker(pod).Exists():
			case RecreatedLate(pod.Owner):
				late = append(late, pod)
			default:
				prompt = append(prompt, pod)
			}
		}
	}
	return p.destinations.crowdedOut(late, prompt)
}

// findLeaving finds a pod that can leave now, and that a pod with no room of its own could beat to its node.
func findLeaving(drains []*nodeDrain) *cluster.Pod {
	for _, d := range drains {
		if d.OnHold || d.stuck {
			continue
		}
		for _, pod := range d.next(d.checker.reading) {
			action := d.checker.Check(pod).Action
			if slices.Contains(d.moving, pod) && !d.checker.roomless[pod.UID] && (action == Evict || action == Restart) {
				return pod
			}
		}
	}
	return nil
}

func (p *planner) drain(d *nodeDrain) {
	for _, pod := range d.pods {
		// An operator, or a person, may move a pod at any time after the cordon.
		followed := RecreatedLate(pod.Owner) || d.request.needsWayBack(pod)
		if followed && d.checker.awaits(pod) && !pod.EndsByItself() && p.allowance.size < mostDisruptions/2 {
			p.allowance.expect(pod, d.request.Options)
		}
	}
	switch {
	case p.halt.Exists() && !d.Surplus:
		for _, pod := range d.pods {
			p.reasons[pod.UID] = p.halt
		}
	case d.OnHold || d.stuck:
	case !d.ForcedAt.IsZero():
		p.force(d)
	default:
		p.evictFrom(d, d.next(p.reading))
	}
}

// next lists the pods whose turn it is. Those that may prove impossible to move go first, so that the rest are not
// disturbed for nothing. A pod that tolerates the cordon does too, while its node is still the fuller one. The pods
// that belong to the node go last, since the others may be using them.
func (d *nodeDrain) next(s *reading.Reading) []*cluster.Pod {
	// An operator may want a workload's other pods off the node before it moves the one that its PDB holds.
	doubtful := map[cluster.WorkloadID]bool{}
	for _, pod := range d.pods {
		blocker := d.checker.Blocker(pod)
		// An operator that has not acted may be waiting for the node to be empty. That is worth one try.
		awaitsEmptyNode := blocker.Code == PDBOfOperator && s.Now.Sub(d.CordonedAt) > operatorTime
		doubt := blocker.Exists() && !awaitsEmptyNode || d.request.BlockedBefore[pod.Owner] || pod.Placement.ToleratesCordon()
		doubtful[pod.Owner] = doubtful[pod.Owner] || doubt && !pod.BelongsToNode()
	}
	first := lists.Where(d.pods, func(pod *cluster.Pod) bool { return doubtful[pod.Owner] })
	othersLeft := slices.ContainsFunc(s.MovablePods(d.Name), func(pod *cluster.Pod) bool { return !pod.BelongsToNode() })
	switch {
	case d.Ending:
		return d.pods
	case len(first) > 0 && !d.WillBeForced:
		return first
	case othersLeft:
		return lists.Where(d.pods, func(pod *cluster.Pod) bool { return !pod.BelongsToNode() })
	}
	return d.pods
}

func (p *planner) evictFrom(d *nodeDrain, pods []*cluster.Pod) {
	evicted := len(p.Evict)
	var ask *cluster.Pod
	for _, pod := range pods {
		verdict := d.checker.Check(pod)
		if first := p.goesBefore(d, pod); first != nil && verdict.Action != Keep {
			why := about(pod, RoomKept, "waits so as not to take the room that %s needs", first)
			verdict = Verdict{Action: Keep, Reason: why}
		}
		p.reasons[pod.UID] = verdict.Reason
		switch {
		case verdict.Action == Restart:
			p.restart(pod, d.request.Options)
		// An operator may be waiting to be asked for just this pod.
		case verdict.Action == Evict, verdict.Action == Ask && (verdict.Block != 0 || RecreatedLate(pod.Owner)):
			p.evict(pod, d.checker, verdict.Action)
		case verdict.Action == Ask:
			ask = cmp.Or(ask, pod)
		}
	}
	// Of the other pods that their PDBs hold, asking for one on a node that is otherwise still keeps refusals few.
	if ask != nil && len(p.Evict) == evicted {
		p.evict(ask, d.checker, Ask)
	}
}

// goesBefore is a pod whose room this one would take if it left now, or nil.
func (p *planner) goesBefore(d *nodeDrain, pod *cluster.Pod) *cluster.Pod {
	switch {
	case p.crowdedOut != nil && !RecreatedLate(pod.Owner):
		return p.crowdedOut
	case d.checker.borrowed[pod.UID] && !pod.Placeholder():
		return p.leaving
	}
	return nil
}

func (p *planner) force(d *nodeDrain) {
	for _, pod := range d.pods {
		if !d.returnedAfterForce(pod) {
			p.Delete, p.removals[pod.UID] = append(p.Delete, pod), removal{d.request.Options, d.checker.awaits(pod)}
			delete(p.reasons, pod.UID)
		}
	}
}

// returnedAfterForce is true of a pod that came back to a node after force had emptied it. Deleting such pods would
// never end.
func (n Node) returnedAfterForce(pod *cluster.Pod) bool {
	return !n.ForcedAt.IsZero() && pod.Created.After(n.ForcedAt)
}
