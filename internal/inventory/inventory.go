// Package inventory says of every node of a cluster whether it is current, and if not why it has not been replaced.
// It makes no call and reads no clock.
package inventory

import (
	"cmp"
	"slices"
	"strings"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/drift"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/words"
)

// NoGroup is why the state of a node outside Auto Scaling is unknown.
const NoGroup reason.Code = "NoGroup"

const (
	nodePoolLabel    = "karpenter.sh/nodepool"
	computeTypeLabel = "eks.amazonaws.com/compute-type"
)

// Cluster is what was read.
type Cluster struct {
	Nodes  []*cluster.Node
	Groups []Group
	// Machines are what EC2 says of the instances that Unaccounted names, and Images of those that ImageIDs names.
	Machines map[string]fleet.Machine
	Images   map[string]fleet.Image
	// Holds are the images that operators have stopped.
	Holds []rotation.Hold
}

// Unaccounted lists the instances that are nodes, and either have no group or are leaving theirs.
func (c *Cluster) Unaccounted() (ids []string) {
	staying := map[string]bool{}
	for _, g := range c.Groups {
		for _, instance := range g.instances() {
			staying[instance.ID] = !instance.State.Leaving()
		}
	}
	for _, node := range c.Nodes {
		if node.Instance != "" && !staying[node.Instance] {
			ids = append(ids, node.Instance)
		}
	}
	return ids
}

// ImageIDs lists each image that an instance runs, or that a group is to be brought to, once.
func (c *Cluster) ImageIDs() []string {
	var ids []string
	for _, g := range c.Groups {
		for _, instance := range g.instances() {
			ids = append(ids, instance.Source.Image)
		}
		for _, source := range g.target().Sources() {
			ids = append(ids, source.Image)
		}
	}
	for _, machine := range c.Machines {
		ids = append(ids, machine.Image)
	}
	slices.Sort(ids)
	return slices.DeleteFunc(slices.Compact(ids), func(id string) bool { return id == "" })
}

// List gives the Auto Scaling groups by name, and then the other nodes. It leaves out a node whose instance has shut
// down, since Kubernetes takes a while to notice.
func (c *Cluster) List() []api.InventoryGroup {
	groups := []api.InventoryGroup{}
	matched := map[*cluster.Node]bool{}
	for i := range c.Groups {
		g := &c.Groups[i]
		listed := api.InventoryGroup{
			Group: g.Name, Kind: g.kind(), Target: g.target(), Note: g.Finding.Note, Nodes: []api.InventoryNode{},
		}
		for _, m := range drift.Match(g.instances(), c.Nodes).All {
			matched[m.Node] = true
			instance, machine := *m.Instance, c.Machines[m.ID]
			if instance.State.Leaving() && (m.Node == nil || machine.Ended) {
				continue
			}
			instance.Source.Image = cmp.Or(instance.Source.Image, machine.Image)
			node := c.describe(m.Node, instance.ID, instance.Source.Image)
			listed.Nodes = append(listed.Nodes, g.judge(node, &instance, m.Node, c.Images))
		}
		groups = append(groups, listed)
	}
	for _, node := range c.Nodes {
		if !matched[node] && !c.Machines[node.Instance].Ended {
			groups = c.withUngrouped(groups, node)
		}
	}
	slices.SortFunc(groups, func(a, b api.InventoryGroup) int {
		return cmp.Or(lists.TrueFirst(a.Kind.AutoScaling(), b.Kind.AutoScaling()),
			strings.Compare(a.Group, b.Group), cmp.Compare(a.Kind, b.Kind))
	})
	for _, g := range groups {
		slices.SortFunc(g.Nodes, func(a, b api.InventoryNode) int {
			return cmp.Or(strings.Compare(a.Node, b.Node), strings.Compare(a.Instance, b.Instance))
		})
	}
	return groups
}

func (c *Cluster) describe(node *cluster.Node, instance, image string) api.InventoryNode {
	described := api.InventoryNode{Instance: instance, Image: image, ImageCreated: c.Images[image].Created}
	if node != nil {
		described.Node, described.Kubelet = node.Name, node.KubeletRelease
	}
	return described
}

func (c *Cluster) withUngrouped(groups []api.InventoryGroup, node *cluster.Node) []api.InventoryGroup {
	kind, why := api.Ungrouped, "it is in no Auto Scaling group of this account and Region"
	pool, karpenter := node.Labels[nodePoolLabel]
	if karpenter {
		kind, why = api.Karpenter, "Karpenter replaces it; see the condition Drifted of its NodeClaim"
	} else if node.Labels[computeTypeLabel] == "fargate" {
		kind, why = api.Fargate, "it is a Fargate pod's own node, which goes with the pod"
	}
	i := slices.IndexFunc(groups, func(g api.InventoryGroup) bool { return g.Kind == kind && g.Group == pool })
	if i < 0 {
		i, groups = len(groups), append(groups, api.InventoryGroup{Group: pool, Kind: kind})
	}
	described := c.describe(node, node.Instance, c.Machines[node.Instance].Image)
	state := api.NodeUnknown
	if hold, rejected := rejection(c.Holds, described.Image); rejected {
		state, described.Why, described.OutdatedSince = api.NodeOutdated, hold.Reason().Message, hold.At
	}
	groups[i].Nodes = append(groups[i].Nodes, in(described, state, reason.New(NoGroup, "%s", why)))
	return groups
}

func rejection(holds []rotation.Hold, image string) (rotation.Hold, bool) {
	for _, hold := range holds {
		if hold.Rejected && hold.Image == image {
			return hold, true
		}
	}
	return rotation.Hold{}, false
}

func in(node api.InventoryNode, state api.NodeState, why reason.Reason) api.InventoryNode {
	node.State, node.Code, node.Reason = state, why.Code, words.Clauses(why.Message, why.Fix)
	return node
}

// Tally counts nodes by state. Ungrouped are those among Unknown that have no Auto Scaling group.
type Tally struct{ Current, Outdated, Unknown, Ungrouped int }

// Count tallies the nodes of the inventories.
func Count(inventories ...api.ClusterInventory) (t Tally) {
	for _, inventory := range inventories {
		for _, g := range inventory.Groups {
			for _, node := range g.Nodes {
				switch node.State {
				case api.NodeCurrent:
					t.Current++
				case api.NodeOutdated:
					t.Outdated++
				default:
					t.Unknown++
					if !g.Kind.AutoScaling() {
						t.Ungrouped++
					}
				}
			}
		}
	}
	return t
}

// Nodes is the sum.
func (t Tally) Nodes() int { return t.Current + t.Outdated + t.Unknown }

// Proven reports whether every node is known to be current. With no such node this may be the wrong cluster or account.
func (t Tally) Proven(allowUngrouped bool) bool {
	return t.Current > 0 && t.Outdated == 0 && (t.Unknown == 0 || allowUngrouped && t.Unknown == t.Ungrouped)
}
