package drain

import (
	"maps"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/reading"
	"github.com/noderoll/noderoll/internal/reason"
)

// Refusals says since when a webhook has refused to let a workload's recalled pods be evicted.
type Refusals map[cluster.WorkloadID]time.Time

// with adds the workloads of the pods that have just been refused for the first time.
func (r Refusals) with(pods []*cluster.Pod, reasons map[string]reason.Reason, now time.Time) Refusals {
	next := Refusals{}
	for _, pod := range pods {
		if reasons[pod.UID].Code == EvictionRefused {
			next[pod.Owner] = now
		}
	}
	maps.Copy(next, r)
	return next
}

// outlasted reports whether the workload's operator has had its time to move the pods that it would not have evicted.
func (r Refusals) outlasted(id cluster.WorkloadID, now time.Time) bool {
	since, refused := r[id]
	return refused && now.Sub(since) > operatorTime
}

// lastResorts are where a recalled pod that is down may go. They include closed nodes, such as those that are still on
// their way back from Standby, since the pod has nothing to lose there.
func (r *Request) lastResorts(s *reading.Reading) []*cluster.Node {
	return lists.Where(openNodes(s, nil), func(node *cluster.Node) bool {
		failsThere := slices.ContainsFunc(r.Recall, func(pod *cluster.Pod) bool { return pod.Node == node.Name })
		return !failsThere && !node.Marks.InFlightTaint
	})
}

// recall removes pods from nodes that they fail on, if another node has room for them. A PDB or a webhook that keeps
// a crashing pod where it crashes protects nothing, and would keep its workload down for good, so such a pod is
// deleted.
func (p *planner) recall(request *Request) {
	if len(request.Recall) == 0 {
		return
	}
	c := p.checker(Node{}, request.Options)
	anywhere := p.destinations.room(request.lastResorts(p.reading))
	for _, pod := range request.Recall {
		same := func(other *cluster.Pod) bool { return other.UID == pod.UID }
		_, planned := p.removals[pod.UID]
		action, pdb := c.Check(pod).Action, p.reading.PDB(pod)
		held := pdb != nil && pdb.KeepsUnhealthyPods() || request.Refusals.outlasted(pod.Owner, p.reading.Now)
		kept := pod.CrashLooping && !pod.Ready && held
		switch {
		case action == Keep, !kept && (planned || action != Evict), slices.ContainsFunc(p.Delete, same):
		case !p.room.Reserve(pod) && (pod.Ready || !anywhere.Reserve(pod)):
		case kept:
			// The drain of the pod's node may be about to ask for the pod, in vain.
			p.Evict = slices.DeleteFunc(p.Evict, same)
			p.Delete, p.removals[pod.UID] = append(p.Delete, pod), removal{Options: request.Options}
		default:
			p.evict(pod, c, Evict)
		}
	}
}
