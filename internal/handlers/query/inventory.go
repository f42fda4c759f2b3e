package query

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/cloud"
	"github.com/noderoll/noderoll/internal/drift"
	"github.com/noderoll/noderoll/internal/handlers/inspect"
	"github.com/noderoll/noderoll/internal/handlers/reads"
	"github.com/noderoll/noderoll/internal/inventory"
	"github.com/noderoll/noderoll/internal/reading"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/rollout"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/store"
)

// Inventory lists each of the cluster's nodes, with its state.
type Inventory struct {
	Read      *reads.Reader
	Cloud     *cloud.Client
	Store     *store.Store
	Inspector *inspect.Inspector
	// ClusterName is empty for a local run.
	ClusterName string
	Now         func() time.Time
}

// List answers an inventory request. No pods are listed.
func (q *Inventory) List(ctx context.Context) (api.Response, error) {
	read, err := q.readCluster(ctx)
	if err != nil {
		return api.Response{}, err
	}
	listed := api.ClusterInventory{Cluster: q.ClusterName, At: q.Now().UTC()}
	if read.Images, err = q.Cloud.Images(ctx, read.ImageIDs()...); err != nil {
		listed.Warnings = append(listed.Warnings, "the images' dates are missing: "+err.Error())
	}
	listed.Groups = read.List()
	packed, err := listed.Pack()
	return api.Response{Status: api.Examined, Inventory: packed}, cmp.Or(ctx.Err(), err)
}

func (q *Inventory) readCluster(ctx context.Context) (read inventory.Cluster, err error) {
	status, err := q.Store.ClusterStatus(ctx)
	if err != nil {
		return read, err
	}
	latest, err := q.Store.Latest(ctx, nil)
	if err != nil {
		return read, err
	}
	// A local run publishes no image, but may read the one that a policy follows.
	inspector := *q.Inspector
	inspector.FollowImages = inspector.FollowImages || q.ClusterName == ""
	x := &stocktaking{Inspection: inspector.Begin(), status: status.Value, latest: map[string]*rotation.Rotation{}}
	for _, r := range latest {
		x.latest[r.Group] = r
	}
	// The nodes come first, so that each has its group among those that are read afterwards.
	var nodes reading.Reading
	if _, err := q.Read.Nodes(ctx, &nodes); err != nil {
		return read, err
	}
	read.Nodes, read.Holds = nodes.Nodes, status.Value.OperatorHolds()
	groups, err := q.Cloud.AllGroups(ctx)
	if err != nil {
		return read, err
	}
	var inCluster []*reading.Group
	for _, group := range groups {
		if slices.Contains(group.Clusters(), q.ClusterName) || drift.Match(group.Instances, read.Nodes).InCluster() {
			inCluster = append(inCluster, &reading.Group{Group: group})
		}
	}
	x.unread = q.Read.Targets(ctx, inCluster...)
	for _, asg := range inCluster {
		read.Groups = append(read.Groups, x.readGroup(ctx, asg))
	}
	read.Machines, err = q.Cloud.Machines(ctx, read.Unaccounted())
	return read, err
}

// stocktaking is what one inventory's groups share.
type stocktaking struct {
	*inspect.Inspection
	status rollout.ClusterStatus
	latest map[string]*rotation.Rotation
	// unread says why a group's target could not be read.
	unread map[string]error
}

// readGroup makes a sweep's reads of a group, enrolled or not. A read that fails concerns this group alone.
func (x *stocktaking) readGroup(ctx context.Context, asg *reading.Group) inventory.Group {
	group := asg.Group
	g := inventory.Group{
		Status: x.status.Of(group.Name), Last: x.latest[group.Name], Swept: x.ClusterName != "",
		Holds: x.status.OperatorHolds(), Now: x.Now(),
	}
	f, err := &g.Finding, x.unread[group.Name]
	if err == nil {
		err = x.ReadPolicy(ctx, &group, f)
	}
	g.Group, g.Target, f.Target = asg.Group, asg.Target, asg.Target.Spec
	if err != nil {
		f.Unread = reason.New(rollout.GroupUnreadable, "%v", err)
		return g
	}
	// The policy that is at fault may be one by which the nodes are outdated.
	g.Doubt = f.Refusal
	f.Refusal, f.Busy = cmp.Or(x.Refusal(&group), f.Refusal), rotation.ClaimRefusal(&group, g.Last)
	if f.Policy.Image == nil {
		return g
	}
	if err := x.Follow(ctx, &group, f); err != nil {
		g.Doubt, f.Upgrade = reason.New(rollout.GroupUnreadable, "%v", err), nil
	} else if x.Unfollowable(&group) != "" {
		g.Doubt = reason.New(inventory.ImageNotFollowed, "%s", f.Note)
	}
	return g
}
