package drain

import (
	"cmp"
	"slices"

	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/fit"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/reading"
	"github.com/noderoll/noderoll/internal/reason"
)

// mostEvictions keeps one pass short, however many nodes are being drained.
const mostEvictions = 5000

// Plan is the calls to make in one pass.
type Plan struct {
	Evict, Delete []*cluster.Pod
	Restart       []cluster.Restart
	// Ledger includes these calls, and must be stored before any is made.
	Ledger Ledger

	reading  *reading.Reading
	requests []Request
	halt     reason.Reason
	// refused is the ledger as it should be if no eviction is accepted.
	refused Ledger
	// removals has, by UID, each pod that the plan removes. reasons says why each other pod stays.
	removals map[string]removal
	reasons  map[string]reason.Reason
}

// removal is on whose behalf a pod is removed, and whether its workload is then waited for.
type removal struct {
	Options
	awaited bool
}

// planner builds a Plan.
type planner struct {
	Plan
	allowance    *allowance
	destinations destinations
	room         *fit.Room
	// asked holds the workloads that have had a pod asked for. Were their PDB gone by now, every such pod would go.
	asked map[cluster.WorkloadID]bool
	// crowdedOut is a pod that must land before other pods leave, or nil.
	crowdedOut *cluster.Pod
	// leaving is a pod that can go now to room which has been reserved for it, or nil.
	leaving *cluster.Pod
}

// Decide says which pods go now.
func Decide(s *reading.Reading, ledger Ledger, requests []Request) Plan {
	for i := range requests {
		ledger = ledger.withMoreTime(requests[i].Obstructed, s.Now)
	}
	p := &planner{
		Plan: Plan{
			reading: s, requests: requests, removals: map[string]removal{}, reasons: map[string]reason.Reason{},
		},
		allowance:    newAllowance(s, ledger),
		destinations: newDestinations(s, ledger, requests),
		asked:        map[cluster.WorkloadID]bool{},
	}
	p.room = p.destinations.room(p.destinations.open)
	p.takeBackRestarts()
	var drains []*nodeDrain
	for i := range requests {
		p.halt = cmp.Or(p.halt, requests[i].Halt)
		for _, node := range requests[i].Nodes {
			drains = append(drains, p.prepare(node, &requests[i]))
		}
	}
	p.crowdedOut, p.leaving = p.findCrowdedOut(drains), findLeaving(drains)
	for _, d := range drains {
		p.drain(d)
	}
	// The scheduler takes pods as they come, and the large ones need the empty nodes.
	slices.SortStableFunc(p.Evict, largestFirst)
	for i := range requests {
		p.recall(&requests[i])
		if requests[i].Early != nil && p.crowdedOut == nil && !p.halt.Exists() {
			p.evictEarly(&requests[i], drains)
		}
	}
	p.refused, p.Ledger = ledger, ledger
	p.refused.Disruptions = slices.Clone(p.allowance.disruptions)
	for _, pod := range slices.Concat(p.Evict, p.Delete) {
		// A pod that has a reason to stay is only being asked for.
		if removal := p.removals[pod.UID]; removal.awaited && !p.reasons[pod.UID].Exists() {
			p.allowance.record(pod, removal.Options)
		}
	}
	p.Ledger.Disruptions = p.allowance.disruptions
	return p.Plan
}

// evict adds a pod to the plan, and charges it to its workload and PDB unless it is expected to be refused.
func (p *planner) evict(pod *cluster.Pod, c *Checker, action Action) {
	if len(p.Evict) >= mostEvictions || action == Ask && p.asked[pod.Owner] {
		return
	}
	awaited := c.awaits(pod)
	p.Evict, p.removals[pod.UID] = append(p.Evict, pod), removal{c.options, awaited}
	if action == Ask {
		p.asked[pod.Owner] = pod.Owner != ""
		return
	}
	p.allowance.spend(pod)
	if awaited {
		// The entry takes up its place in the ledger now, and is filled in once the plan is whole.
		p.allowance.entry(pod, c.options, c.options.needsWayBack(pod))
	}
}

// awaits reports whether the pod's workload is expected to make up for it.
func (c *Checker) awaits(pod *cluster.Pod) bool {
	return pod.Ready && HasSuccessor(c.reading, pod) && !c.borrowed[pod.UID]
}

func (p *planner) checker(node Node, options Options) *Checker {
	return &Checker{
		reading: p.reading, options: options, allowance: p.allowance, node: node,
		roomless: map[string]bool{}, borrowed: map[string]bool{},
	}
}

// evictEarly uses the room and allowance that are left once the pods on the request's cordoned nodes have had theirs.
func (p *planner) evictEarly(request *Request, drains []*nodeDrain) {
	s, room := p.reading, p.destinations.room(request.Early.Destinations)
	wantedWorkloads, wantedPDBs := map[cluster.WorkloadID]bool{}, map[*cluster.PDB]bool{}
	for _, d := range drains {
		for _, pod := range d.moving {
			if !room.Reserve(pod) && d.request == request && fit.ZonalVolume(s, pod) == "" {
				return
			}
			pdb := s.PDB(pod)
			wantedWorkloads[pod.Owner], wantedPDBs[pdb] = true, pdb != nil
		}
	}
	c := p.checker(Node{}, request.Options)
	for _, early := range request.Early.Pods {
		pod, health := early.Pod, s.Health(early.Owner)
		d := p.allowance.disruption(pod.Owner)
		whole := pod.Ready && health.Ready >= health.Desired && (d == nil || !d.Begun()) &&
			p.allowance.byWorkload[pod.Owner] == 0
		if !whole || wantedWorkloads[pod.Owner] || wantedPDBs[s.PDB(pod)] || c.Check(pod).Exists() {
			continue
		}
		if room.ReserveWithin(pod, early.Zone, early.MaxLoad) {
			p.evict(pod, c, Evict)
		}
	}
}

// Deletes lists the pods that the plan deletes from a node.
func (p Plan) Deletes(node string) []*cluster.Pod {
	return lists.Where(p.Delete, func(pod *cluster.Pod) bool { return pod.Node == node })
}
