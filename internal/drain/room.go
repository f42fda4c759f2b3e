package drain

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/fit"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/reading"
	"github.com/noderoll/noderoll/internal/reason"
)

// The reasons why a pod has nowhere to go.
const (
	NoOtherNode    reason.Code = "NoOtherNode"
	NoSuitableNode reason.Code = "NoSuitableNode"
	NodesTooSmall  reason.Code = "NodesTooSmall"
	NoRoomInZone   reason.Code = "NoRoomInZone"
	NoRoom         reason.Code = "NoRoom"
	RoomKept       reason.Code = "RoomKept"
)

// destinations are where evicted pods can go.
type destinations struct {
	reading *reading.Reading
	// open are the nodes that take pods, and lasting those of them that will not be drained later.
	open, lasting []*cluster.Node
	// owed are the pods that have a claim on room before any that this pass evicts.
	owed []*cluster.Pod
}

func newDestinations(s *reading.Reading, ledger Ledger, requests []Request) destinations {
	open := openNodes(s, requests)
	lasting := lists.Where(open, func(node *cluster.Node) bool {
		// The taint tells of the groups that have no drain in this pass.
		outdated := slices.ContainsFunc(requests, func(r Request) bool { return r.Outdated[node.Instance] })
		return !outdated && !node.Marks.OutdatedTaint
	})
	owed := lists.Where(s.Unscheduled(), func(pod *cluster.Pod) bool { return !pod.Placeholder() })
	for _, d := range ledger.Disruptions {
		owed = append(owed, d.uncreated(s)...)
	}
	return destinations{reading: s, open: open, lasting: lasting, owed: owed}
}

// uncreated stands in for the successors that the workload has yet to create.
func (d Disruption) uncreated(s *reading.Reading) []*cluster.Pod {
	pods, listed := s.WorkloadPods[d.Workload]
	if d.Successor == nil || !listed {
		return nil
	}
	// A pod that is still stopping describes its successor best.
	stopping := lists.Where(pods, func(pod *cluster.Pod) bool { return pod.Terminating() && !pod.Finished })
	live := lists.Count(pods, func(pod *cluster.Pod) bool { return !pod.Terminating() && !pod.Finished })
	standIn := &cluster.Pod{
		Namespace: d.Workload.Namespace(), Name: d.Workload.Name(), Owner: d.Workload,
		Requests: d.Successor.Requests, Claims: d.Successor.Claims, Placement: d.Successor.Placement,
		Priority: d.Successor.Priority,
	}
	missing := max(0, d.Ready-live)
	return lists.First(append(stopping, slices.Repeat([]*cluster.Pod{standIn}, missing)...), missing)
}

// room is what is left on the nodes once the owed pods have landed.
func (d destinations) room(nodes []*cluster.Node) *fit.Room {
	room := fit.NewRoom(d.reading, nodes)
	for _, pod := range d.owed {
		room.Reserve(pod)
	}
	return room
}

// unsuited says why no node that will outlast the drains could ever take the pod. A move to an outdated node would
// only put that off until the last such node goes.
func (d destinations) unsuited(pod *cluster.Pod) reason.Reason {
	s := d.reading
	if fit.ZonalVolume(s, pod) != "" ||
		slices.ContainsFunc(d.lasting, func(node *cluster.Node) bool { return fit.Accepts(s, node, pod) }) {
		return reason.Reason{}
	}
	for _, node := range d.lasting {
		if fit.Suits(s, node, pod) {
			return about(pod, NodesTooSmall, "requests %s, which no new node offers", fit.Lacks(node, pod.Requests)).
				WithFix("launch nodes that offer what the old ones did")
		}
	}
	return about(pod, NoSuitableNode, "fits no new node, by its selectors, affinity and tolerations").
		WithFix("give the new nodes the labels and taints of the old")
}

func (d destinations) noRoom(node Node, pod *cluster.Pod) reason.Reason {
	switch volume := fit.ZonalVolume(d.reading, pod); {
	case len(d.open) == 0:
		return about(pod, NoOtherNode, "has nowhere to go: no other node takes pods").WithFix("add a node")
	case volume != "":
		return about(pod, NoRoomInZone, "needs volume %s, and no node in %s has room for it", volume, node.Zone).
			WithFix("add a node in that zone")
	}
	return about(pod, NoRoom, "has nowhere to go: no node that suits it has room for it").
		WithFix("add a node, or deal with the Pending pods that take the room")
}

func largestFirst(a, b *cluster.Pod) int {
	return cmp.Compare(b.Requests.Of(corev1.ResourceCPU), a.Requests.Of(corev1.ResourceCPU))
}

// crowdedOut finds, among pods that will land late, one that has room now but would have none once the prompt pods
// had got there first. It is nil if there is none.
func (d destinations) crowdedOut(late, prompt []*cluster.Pod) *cluster.Pod {
	if len(late) == 0 || len(prompt) == 0 {
		return nil
	}
	now, later := fit.NewRoom(d.reading, d.open), fit.NewRoom(d.reading, d.open)
	for _, pod := range prompt {
		later.Reserve(pod)
	}
	for _, pod := range late {
		fitsNow, fitsLater := now.Reserve(pod), later.Reserve(pod)
		if fitsNow && !fitsLater {
			return pod
		}
	}
	return nil
}
