package drain

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/reading"
	"github.com/noderoll/noderoll/internal/reason"
)

// The reasons that the cluster gives.
const (
	// EvictionRefused is a refusal by something other than a PDB, such as a webhook.
	EvictionRefused reason.Code = "EvictionRefused"
	ServerBusy      reason.Code = "ServerBusy"
)

// Result is what came of a plan.
type Result struct {
	// Reading shows the removed pods as terminating. Ledger leaves out the evictions that were refused.
	Reading *reading.Reading
	Ledger  Ledger
	// Evictions counts the accepted ones, by watcher.
	Evictions map[string]int
	// Refusals has each request's, by watcher, with this pass's added.
	Refusals map[string]Refusals
	// Nodes has each requested node, by name.
	Nodes map[string]Progress
}

// Progress is how one node's drain stands after a pass.
type Progress struct {
	Remaining
	// Advanced is set if a pod left the node, or if a pod that shares a workload or PDB with one of the node's left
	// another. A node that queues for a budget is making progress as long as the queue moves.
	Advanced bool
	// Returned is set if a pod that had arrived after the cordon was removed.
	Returned bool
	// Reason is why the remaining pods are still there. It is Routine only if that goes for every pod.
	Reason reason.Reason
	// Throttled is set if the API server would not take some eviction just now.
	Throttled bool
	// BusyUntil is when the remaining pods should have stopped, and the moved pods that they wait for have started.
	BusyUntil time.Time
	// Expendable lists the claims of the node's pods whose data may end with the node.
	Expendable []string
}

// Result takes in the cluster's answers to Evict, and to as much of Restart as was carried out.
func (p Plan) Result(evictions, restarts []cluster.Answer) Result {
	s, reasons := p.reading, maps.Clone(p.reasons)
	result := Result{Evictions: map[string]int{}, Refusals: map[string]Refusals{}, Nodes: map[string]Progress{}}
	removed := slices.Clone(p.Delete)
	for i, pod := range p.Evict {
		switch answer, pdb := evictions[i], s.PDB(pod); {
		case answer.Accepted:
			result.Evictions[p.removals[pod.UID].Watcher]++
			removed = append(removed, pod)
			delete(reasons, pod.UID)
		case answer.Later:
			reasons[pod.UID] = about(pod, ServerBusy, "waits for the API server, which is throttling requests")
		case answer.Refusal != "":
			refused := about(pod, EvictionRefused, "")
			refused.Message = fmt.Sprintf("the cluster refuses to evict pod %s: %s", pod, answer.Refusal)
			reasons[pod.UID] = refused.WithFix("deal with what refuses it")
		case pdb != nil:
			reasons[pod.UID] = pdbReason(pod, pdb)
		}
	}
	ledger := p.settle(removed, restarts)
	result.Reading, result.Ledger = s.WithTerminating(removed), p.refused
	result.Ledger.Disruptions = ledger.disruptions
	gone := newDepartures(s, removed)
	for _, request := range p.requests {
		result.Refusals[request.Watcher] = request.Refusals.with(request.Recall, reasons, s.Now)
		for _, node := range request.Nodes {
			result.Nodes[node.Name] = p.progress(result.Reading, node, gone, reasons, ledger)
		}
	}
	return result
}

// settle records the removals and restarts that took place, and which status each has made stale.
func (p Plan) settle(removed []*cluster.Pod, restarts []cluster.Answer) *allowance {
	ledger := newAllowance(p.reading, p.refused)
	for _, pod := range removed {
		if removal := p.removals[pod.UID]; removal.awaited {
			ledger.record(pod, removal.Options).Version = p.reading.Workloads[pod.Owner].Version
		}
	}
	for i, restart := range p.Restart[:len(restarts)] {
		if d := ledger.disruption(restart.Workload); d.Restart != nil && restart.At == d.Restart.Stamp {
			answered := *d.Restart
			answered.Done, answered.Refused = restarts[i].Accepted, restarts[i].Refusal != ""
			d.Restart = &answered
		}
	}
	return ledger
}

// departures are the pods that left in this pass, by UID, and their workloads and PDBs.
type departures struct {
	pods      map[string]bool
	workloads map[cluster.WorkloadID]bool
	pdbs      map[*cluster.PDB]bool
}

func newDepartures(s *reading.Reading, pods []*cluster.Pod) departures {
	d := departures{map[string]bool{}, map[cluster.WorkloadID]bool{}, map[*cluster.PDB]bool{}}
	for _, pod := range pods {
		pdb := s.PDB(pod)
		d.pods[pod.UID], d.workloads[pod.Owner], d.pdbs[pdb] = true, true, pdb != nil
	}
	return d
}

func (p Plan) progress(
	s *reading.Reading, node Node, gone departures, reasons map[string]reason.Reason, ledger *allowance,
) Progress {
	result := Progress{Remaining: RemainingOn(s, node), Expendable: ExpendableClaims(s, node.Name)}
	for _, pod := range s.MovablePods(node.Name) {
		if pod.Created.After(node.CordonedAt) {
			result.Returned = result.Returned || gone.pods[pod.UID]
		} else {
			result.Advanced = result.Advanced || gone.workloads[pod.Owner] || gone.pdbs[s.PDB(pod)]
		}
	}
	for _, pod := range result.Pods {
		why := reasons[pod.UID]
		// Neither throttling nor a halt is a refusal, so neither may run down the time towards force.
		result.Advanced = result.Advanced || why.Exists() && why == p.halt
		result.Throttled = result.Throttled || why.Code == ServerBusy
		if !result.Reason.Exists() || result.Reason.Routine && why.Exists() && !why.Routine {
			result.Reason = why
		}
		due := pod.DeletionDue
		if node.Ending && pod.Terminating() {
			due = due.Add(abandonAfter)
		}
		result.BusyUntil = reason.Latest(result.BusyUntil, due)
		if d := ledger.disruption(pod.Owner); d != nil && d.Begun() {
			result.BusyUntil = reason.Latest(result.BusyUntil, d.Deadline(reason.Clock{}, 0))
		}
	}
	result.Reason = cmp.Or(result.Reason, result.Stopping)
	return result
}
