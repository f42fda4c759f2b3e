package rehearsal

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/saved"
	"github.com/noderoll/noderoll/internal/sim/apps"
)

// nodes finds a snapshot's nodes, and makes simulated ones of them.
type nodes struct {
	byName, byInstance map[string]*saved.Node
	// reserved is what each node's static pods request. No drain moves those, so they only take up room.
	reserved map[string][]saved.Resources
}

func newNodes(s *saved.Snapshot) *nodes {
	n := &nodes{map[string]*saved.Node{}, map[string]*saved.Node{}, map[string][]saved.Resources{}}
	onePod := saved.Resources{corev1.ResourcePods: resource.MustParse("1")}
	for i := range s.Nodes {
		node := &s.Nodes[i]
		n.byName[node.Name] = node
		// An instance that registered again under another name has left a stale node behind.
		if other := n.byInstance[node.Instance]; other == nil || node.Created.After(other.Created) {
			n.byInstance[node.Instance] = node
		}
	}
	for _, w := range lists.Where(s.Workloads, isStatic) {
		for _, pod := range w.Pods {
			n.reserved[pod.Node] = append(n.reserved[pod.Node], w.Templates[pod.Template].Requests, onePod)
		}
	}
	return n
}

// isStatic is true of the pods that come with their node, and that no DaemonSet of Kubernetes's own describes.
func isStatic(w saved.Workload) bool {
	return w.Kind == cluster.NodeKind || w.Kind == cluster.DaemonSetKind && w.Spec == nil
}

func (n *nodes) simulated(node *saved.Node) *apps.Node {
	room := new(simplifier).amounts(node.Allocatable)
	for _, requests := range n.reserved[node.Name] {
		for name, requested := range requests {
			if left, offered := room[name]; offered {
				left.Sub(requested)
				room[name] = left
			}
		}
	}
	simulated := &apps.Node{
		Name: node.Name, Labels: node.Labels, Taints: node.Taints, Allocatable: room, Cordoned: node.Cordoned,
	}
	if node.Delete {
		simulated.Annotations = map[string]string{"noderoll.io/delete": "true"}
	}
	return simulated
}

// member is an instance of a group that has a node.
type member struct {
	saved.Instance
	node *saved.Node
}

// pattern says what a group's launches become, from the nodes that it has.
type pattern struct {
	*nodes
	policy  *policy.Policy
	members []member
	// labelled and tainted count the members that have each key.
	labelled, tainted map[string]int
	// made has the result for each instance type and zone.
	made map[[2]string]apps.Node
}

func (n *nodes) pattern(members []member, p *policy.Policy) pattern {
	labelled, tainted := map[string]int{}, map[string]int{}
	for _, m := range members {
		for key := range m.node.Labels {
			labelled[key]++
		}
		for _, taint := range m.node.Taints {
			tainted[taint.Key]++
		}
	}
	return pattern{n, p, members, labelled, tainted, map[[2]string]apps.Node{}}
}

func (p pattern) newNode(instanceType, zone string) apps.Node {
	at := [2]string{instanceType, zone}
	if _, known := p.made[at]; !known {
		p.made[at] = p.design(instanceType, zone)
	}
	return p.made[at]
}

// design follows the likest member, but not in what has happened to that one node since its launch.
func (p pattern) design(instanceType, zone string) apps.Node {
	labels := map[string]string{}
	for _, gate := range p.policy.ReadinessGates {
		maps.Copy(labels, gate.MatchLabels)
	}
	if len(p.members) == 0 {
		return apps.Node{Labels: labels}
	}
	model, neighbour := p.likest(instanceType, zone), p.likest("", zone)
	usual := func(members int) bool { return 2*members > len(p.members) }
	own := []string{model.node.Name, model.ID, cmp.Or(model.node.Labels[corev1.LabelHostname], model.ID)}
	for key, value := range model.node.Labels {
		switch zonal := strings.HasSuffix(key, "/zone") || strings.HasSuffix(key, "/zone-id"); {
		case !usual(p.labelled[key]) || slices.Contains(own, value) || labels[key] != "":
		case zonal && neighbour.Zone == zone:
			labels[key] = cmp.Or(neighbour.node.Labels[key], zone)
		case zonal:
			labels[key] = zone
		default:
			labels[key] = value
		}
	}
	taints := lists.Where(model.node.Taints, func(taint corev1.Taint) bool {
		return usual(p.tainted[taint.Key]) && p.lasts(taint) && taint.Key != cluster.BadImageTaint
	})
	return apps.Node{Labels: labels, Taints: taints, Allocatable: p.usualSize(model.Type)}
}

func (p pattern) lasts(taint corev1.Taint) bool {
	return !cluster.IsStartupTaint(taint.Key) && !slices.Contains(p.policy.StartupTaints, taint.Key)
}

// booted is a member's node once its start-up taints have gone, and it has the labels and resources that come late.
func (p pattern) booted(m member) *apps.Node {
	node, usual := p.simulated(m.node), p.newNode(m.Type, m.Zone)
	node.Taints = lists.Where(node.Taints, p.lasts)
	node.Labels, node.Allocatable = with(usual.Labels, node.Labels), with(usual.Allocatable, node.Allocatable)
	return node
}

// usualSize is the median of what the members of a type offer.
func (p pattern) usualSize(instanceType string) corev1.ResourceList {
	offers := map[corev1.ResourceName][]resource.Quantity{}
	for _, m := range lists.Where(p.members, func(m member) bool { return m.Type == instanceType }) {
		for name, quantity := range p.simulated(m.node).Allocatable {
			offers[name] = append(offers[name], quantity)
		}
	}
	size := corev1.ResourceList{}
	for name, quantities := range offers {
		slices.SortFunc(quantities, func(a, b resource.Quantity) int { return a.Cmp(b) })
		size[name] = quantities[len(quantities)/2]
	}
	return size
}

func (p pattern) likest(instanceType, zone string) member {
	return slices.MinFunc(p.members, func(a, b member) int {
		return cmp.Or(
			lists.TrueFirst(a.Type == instanceType, b.Type == instanceType),
			lists.TrueFirst(a.Zone == zone, b.Zone == zone),
			lists.TrueFirst(!a.node.ReadySince.IsZero(), !b.node.ReadySince.IsZero()),
			lists.TrueFirst(!a.Outdated, !b.Outdated), b.Launched.Compare(a.Launched))
	})
}
