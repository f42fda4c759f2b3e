package fit

import (
	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/reading"
)

// Room is a tally of the free resources on some nodes. Reserving changes the tally, and never the reading.
type Room struct {
	reading *reading.Reading
	nodes   []*Usage
}

// NewRoom leaves out the nodes whose pods were not read.
func NewRoom(s *reading.Reading, nodes []*cluster.Node) *Room {
	r := &Room{reading: s}
	for _, node := range nodes {
		if s.HasPods(node.Name) {
			running := lists.Where(s.Pods[node.Name], func(pod *cluster.Pod) bool { return !pod.Finished })
			r.nodes = append(r.nodes, newUsage(node, running))
		}
	}
	return r
}

// Reserve sets room aside for the pod as the scheduler would, and reports whether there is any.
func (r *Room) Reserve(pod *cluster.Pod) bool { return r.reserve(pod) != nil }

// reserve takes the emptiest node that the pod fits, or else one where it would preempt other pods.
func (r *Room) reserve(pod *cluster.Pod) *Usage {
	usage := r.emptiest(pod, "", 1)
	for i := 0; usage == nil && i < len(r.nodes); i++ {
		if r.nodes[i].fitsByPreemption(pod) && Suits(r.reading, r.nodes[i].node, pod) {
			usage = r.nodes[i]
		}
	}
	if usage != nil {
		usage.add(pod)
	}
	return usage
}

// ReserveAll sets room aside for every one of the pods, or else for none. It returns the first that has no room.
func (r *Room) ReserveAll(pods []*cluster.Pod) (unplaced *cluster.Pod) {
	var used []*Usage
	for _, pod := range pods {
		usage := r.reserve(pod)
		if usage == nil {
			for _, usage := range used {
				*usage = *newUsage(usage.node, usage.pods[:len(usage.pods)-1])
			}
			return pod
		}
		used = append(used, usage)
	}
	return nil
}

// ReserveWithin is Reserve with no preemption, on a node whose load stays within maxLoad, in one zone unless that is
// empty.
func (r *Room) ReserveWithin(pod *cluster.Pod, zone string, maxLoad float64) bool {
	usage := r.emptiest(pod, zone, maxLoad)
	if usage != nil {
		usage.add(pod)
	}
	return usage != nil
}

func (r *Room) emptiest(pod *cluster.Pod, zone string, maxLoad float64) *Usage {
	var best *Usage
	for _, usage := range r.nodes {
		load := usage.Load(pod)
		if load <= maxLoad && (zone == "" || usage.node.Zone() == zone) && Suits(r.reading, usage.node, pod) &&
			!usage.repels(pod) {
			best, maxLoad = usage, load
		}
	}
	return best
}

// Average is a node that is as full as these are on average. It is nil if there are none.
func (r *Room) Average() *Usage {
	if len(r.nodes) == 0 {
		return nil
	}
	average := newUsage(r.nodes[0].node, nil)
	for _, usage := range r.nodes {
		average.used = average.used.Plus(usage.used)
	}
	for i := range average.used {
		average.used[i].Amount /= int64(len(r.nodes))
	}
	return average
}
