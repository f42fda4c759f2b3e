package handlers

import (
	"cmp"
	"context"
	"slices"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/drift"
	"github.com/noderoll/noderoll/internal/inventory"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/rollout"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/snapshot"
)

// inventory answers an inventory request. It writes nothing, and lists no pods.
func (h *Handlers) inventory(ctx context.Context) (api.Response, error) {
	read, err := h.readInventory(ctx)
	if err != nil {
		return api.Response{}, err
	}
	listed := api.ClusterInventory{Cluster: h.ClusterName, At: h.Now().UTC()}
	if read.Images, err = h.Cloud.Images(ctx, read.ImageIDs()...); err != nil {
		listed.Warnings = append(listed.Warnings, "the images' dates are missing: "+err.Error())
	}
	listed.Groups = read.List()
	packed, err := listed.Pack()
	return api.Response{Status: api.Examined, Inventory: packed}, cmp.Or(ctx.Err(), err)
}

func (h *Handlers) readInventory(ctx context.Context) (read inventory.Cluster, err error) {
	status, err := h.Store.ClusterStatus(ctx)
	if err != nil {
		return read, err
	}
	latest, err := h.Store.Latest(ctx, nil)
	if err != nil {
		return read, err
	}
	// A local run publishes no image, but may read the one that a policy follows.
	reader := *h
	reader.FollowImages = h.FollowImages || h.ClusterName == ""
	x := reader.newInspection(rollout.Sweep{Status: status.Value, Rotations: map[string]*rotation.Rotation{}})
	for _, r := range latest {
		x.sweep.Rotations[r.Group] = r
	}
	// The nodes come first, so that each has its group among those that are read afterwards.
	if _, err := h.readNodes(ctx, &x.snapshot); err != nil {
		return read, err
	}
	read.Nodes, read.Holds = x.snapshot.Nodes, status.Value.Holds()
	groups, err := h.Cloud.AllGroups(ctx)
	if err != nil {
		return read, err
	}
	var inCluster []*snapshot.Group
	for _, group := range groups {
		if slices.Contains(group.Clusters(), h.ClusterName) || drift.Match(group.Instances, read.Nodes).InCluster() {
			inCluster = append(inCluster, &snapshot.Group{Group: group})
		}
	}
	x.unread = h.addTargets(ctx, inCluster...)
	for _, asg := range inCluster {
		read.Groups = append(read.Groups, x.inventoryGroup(ctx, asg))
	}
	read.Machines, err = h.Cloud.Machines(ctx, read.Unaccounted())
	return read, err
}

// inventoryGroup makes a sweep's reads of a group, whoever rotates it. A read that fails concerns this group alone.
func (x *inspection) inventoryGroup(ctx context.Context, asg *snapshot.Group) inventory.Group {
	group := asg.Group
	g := inventory.Group{
		Status: x.sweep.Status.Of(group.Name), Last: x.sweep.Rotations[group.Name], Swept: x.ClusterName != "",
		Holds: x.sweep.Status.Holds(), Now: x.Now(),
	}
	f, err := &g.Finding, x.unread[group.Name]
	if err == nil {
		err = x.readPolicy(ctx, &group, f)
	}
	g.Group, g.Target, f.Target = asg.Group, asg.Target, asg.Target.Spec
	if err != nil {
		f.Unread = reason.New(rollout.GroupUnreadable, "%v", err)
		return g
	}
	// The policy that is at fault may be one by which the nodes are outdated.
	g.Doubt = f.Refusal
	f.Refusal, f.Busy = cmp.Or(x.refusal(&group), f.Refusal), rotation.ClaimRefusal(&group, g.Last)
	if f.Policy.Image == nil {
		return g
	}
	if err := x.follow(ctx, &group, f); err != nil {
		g.Doubt, f.Upgrade = reason.New(rollout.GroupUnreadable, "%v", err), nil
	} else if x.unfollowable(&group) != "" {
		g.Doubt = reason.New(inventory.ImageNotFollowed, "%s", f.Note)
	}
	return g
}
