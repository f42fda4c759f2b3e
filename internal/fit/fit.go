// Package fit says whether a pod could run on a node, as the scheduler's filters would.
package fit

import (
	"slices"

	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/reading"
)

// Accepts reports whether the pod's selectors, tolerations and volumes allow the node, and the node is large enough.
// It ignores the pods that run there.
func Accepts(s *reading.Reading, node *cluster.Node, pod *cluster.Pod) bool {
	return Suits(s, node, pod) && Lacks(node, pod.Requests) == nil
}

// Suits is Accepts, whatever the node's size.
func Suits(s *reading.Reading, node *cluster.Node, pod *cluster.Pod) bool {
	return pod.Placement.Allows(node) && !slices.ContainsFunc(pod.Claims, func(claim string) bool {
		volume := s.Volumes[claim]
		return !volume.Placement.Selects(node)
	})
}

// Lacks is the first of the requests that is more than the whole node offers, or nil.
func Lacks(node *cluster.Node, requests cluster.Resources) *cluster.Resource {
	for i, request := range requests {
		if request.Amount > node.Allocatable.Of(request.Name) {
			return &requests[i]
		}
	}
	return nil
}

// ZonalVolume names a volume of the pod that only some nodes can attach, or is empty.
func ZonalVolume(s *reading.Reading, pod *cluster.Pod) string {
	for _, claim := range pod.Claims {
		if volume := s.Volumes[claim]; volume.Bound {
			return volume.Name
		}
	}
	return ""
}

// Usage is a node with the pods that run on it, or that room has been reserved for.
type Usage struct {
	node *cluster.Node
	pods []*cluster.Pod
	used cluster.Resources
	// avoiders are those of the pods that have required anti-affinity.
	avoiders []*cluster.Pod
}

func newUsage(node *cluster.Node, pods []*cluster.Pod) *Usage {
	usage := &Usage{node: node}
	for _, pod := range pods {
		usage.add(pod)
	}
	return usage
}

func (u *Usage) add(pod *cluster.Pod) {
	u.pods, u.used = append(u.pods, pod), u.used.Plus(pod.Requests)
	if len(pod.Placement.Avoids) > 0 {
		u.avoiders = append(u.avoiders, pod)
	}
}

// Load is how full the node would be with the pod on it, by the fullest resource that the pod requests. Above 1 the
// pod does not fit.
func (u *Usage) Load(pod *cluster.Pod) float64 {
	load := 0.0
	for _, request := range pod.Requests {
		if request.Amount > 0 {
			total := u.used.Of(request.Name) + request.Amount
			load = max(load, float64(total)/float64(u.node.Allocatable.Of(request.Name)))
		}
	}
	return load
}

// repels reports whether required anti-affinity keeps the pod from sharing the node.
func (u *Usage) repels(pod *cluster.Pod) bool {
	return len(pod.Placement.Avoids) > 0 && slices.ContainsFunc(u.pods, pod.Avoids) ||
		slices.ContainsFunc(u.avoiders, func(other *cluster.Pod) bool { return other.Avoids(pod) })
}

// fitsByPreemption reports whether the pod would fit once the scheduler had removed the pods of lower priority.
func (u *Usage) fitsByPreemption(pod *cluster.Pod) bool {
	if !slices.ContainsFunc(u.pods, pod.Preempts) {
		return false
	}
	left := newUsage(u.node, slices.DeleteFunc(slices.Clone(u.pods), pod.Preempts))
	return left.Load(pod) <= 1 && !left.repels(pod)
}
