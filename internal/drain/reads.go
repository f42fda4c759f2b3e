package drain

import (
	"slices"

	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/fit"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/reading"
)

// mostSearched bounds the nodes read in one pass to find room for pods.
const mostSearched = 200

// Reads says what a pass must read, so that it need not list every pod. Ask in the order of the methods: each
// answer depends on what the one before has added to the reading.
type Reads struct {
	Reading  *reading.Reading
	Ledger   Ledger
	Requests []Request
}

// Nodes are those whose pods must be read first.
func (r Reads) Nodes() []string {
	var names []string
	for _, request := range r.Requests {
		names = append(append(names, request.sources()...), request.ReadNodes...)
	}
	return names
}

// sources are the nodes that pods may be evicted from.
func (r *Request) sources() []string {
	var names []string
	for _, node := range r.Nodes {
		names = append(names, node.Name)
	}
	if r.Early != nil {
		names = append(names, r.Early.Sources...)
	}
	return names
}

func (r Reads) mayEvict() []*cluster.Pod {
	var pods []*cluster.Pod
	for _, request := range r.Requests {
		for _, name := range request.sources() {
			pods = append(pods, r.Reading.PodsToEvict(name)...)
		}
	}
	return pods
}

// NeedsWorkloads reports whether workloads, PDBs and the unscheduled pods must be read. If not, neither must anything
// further.
func (r Reads) NeedsWorkloads() bool {
	wanted := slices.ContainsFunc(r.Requests, func(request Request) bool {
		return request.Early != nil || request.ReadStatuses || len(request.ReadWorkloads) > 0
	})
	return wanted || len(r.Ledger.Disruptions) > 0 || len(r.mayEvict()) > 0
}

// Workloads are those whose pods must be read.
func (r Reads) Workloads() []cluster.WorkloadID {
	var ids []cluster.WorkloadID
	for _, pod := range r.mayEvict() {
		ids = append(ids, pod.Owner)
	}
	for _, d := range r.Ledger.Disruptions {
		ids = append(ids, d.Workload)
	}
	ids = lists.Where(ids, r.Reading.NeedsPodsListed)
	for _, request := range r.Requests {
		ids = append(ids, request.ReadWorkloads...)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// NeedsVolumes reports whether any pod that might move has a claim.
func (r Reads) NeedsVolumes() bool {
	hasClaim := func(pod *cluster.Pod) bool { return len(pod.Claims) > 0 }
	for _, pods := range r.Reading.WorkloadPods {
		if slices.ContainsFunc(pods, hasClaim) {
			return true
		}
	}
	awaitsVolume := func(d Disruption) bool { return d.Successor != nil && len(d.Successor.Claims) > 0 }
	return slices.ContainsFunc(r.mayEvict(), hasClaim) || slices.ContainsFunc(r.Ledger.Disruptions, awaitsVolume)
}

// MoreNodes are further nodes to read, for the pods that fit none of the nodes read so far.
func (r Reads) MoreNodes() []string {
	s, d := r.Reading, newDestinations(r.Reading, r.Ledger, r.Requests)
	candidates, room := slices.Clip(d.open), d.room(d.open)
	var pods []*cluster.Pod
	for _, request := range r.Requests {
		if len(request.Recall) > 0 {
			pods, candidates = append(pods, request.Recall...), append(candidates, request.lastResorts(s)...)
		}
		for _, node := range request.Nodes {
			pods = append(pods, s.PodsToEvict(node.Name)...)
		}
	}
	slices.SortStableFunc(pods, largestFirst)
	unplaced := lists.Where(pods, func(pod *cluster.Pod) bool { return HasSuccessor(s, pod) && !room.Reserve(pod) })
	var names []string
	for _, pod := range unplaced {
		for _, node := range candidates {
			if len(names) < mostSearched && !s.HasPods(node.Name) && fit.Accepts(s, node, pod) {
				names = lists.With(names, node.Name)
			}
		}
	}
	return names
}
