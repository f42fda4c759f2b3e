package trigger

import (
	"context"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/cloud"
	"github.com/noderoll/noderoll/internal/drift"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/handlers/executions"
	"github.com/noderoll/noderoll/internal/handlers/inspect"
	"github.com/noderoll/noderoll/internal/handlers/query"
	"github.com/noderoll/noderoll/internal/handlers/reads"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/parallel"
	"github.com/noderoll/noderoll/internal/reading"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/store"
)

// Rotator takes rotate requests.
type Rotator struct {
	Read      *reads.Reader
	Cloud     *cloud.Client
	Store     *store.Store
	Inspector *inspect.Inspector
	Planner   *query.Planner
	Orders    *Orders
	Driver    *executions.Driver
	// ClusterName is empty for a local run.
	ClusterName string
	Now         func() time.Time
	Each        parallel.Each
}

// rotate starts or resumes the rotations of the request's groups. If a named group is refused, none starts.
func (ro *Rotator) rotate(ctx context.Context, request api.Request) (api.Response, error) {
	names := request.Named()
	if request.All {
		var err error
		if names, err = ro.allGroups(ctx); err != nil {
			return api.Response{}, err
		}
	}
	switch {
	case len(names) == 0 && request.All && ro.ClusterName == "":
		return api.Refuse("no Auto Scaling group of this account and Region has a node in the cluster"), nil
	case len(names) == 0 && request.All:
		return api.Refuse("no group is enrolled; run noderoll enroll"), nil
	case len(names) == 0:
		return api.Refuse("the request names no group"), nil
	case len(request.Scope.Instances) > 0 && len(names) > 1:
		return api.Refuse("instances can be named only together with their one group"), nil
	}
	groups, err := ro.assess(ctx, names, request)
	if err != nil {
		return api.Response{}, err
	}
	response := answer(groups, request)
	switch {
	case response.Status == api.Refused:
	case request.DryRun:
		response.Forecasts, err = ro.Planner.Forecasts(ctx, startingViews(groups))
	default:
		err = ro.begin(ctx, groups)
		response = answer(groups, request)
	}
	return response, err
}

// allGroups are the enrolled groups of a stack, or for a local run those that have a node in the cluster.
func (ro *Rotator) allGroups(ctx context.Context) (names []string, err error) {
	var groups []fleet.Group
	if ro.ClusterName != "" {
		groups, err = ro.Read.EnrolledOrNone(ctx)
	} else {
		groups, err = ro.groupsWithNodes(ctx)
	}
	for i := range groups {
		names = append(names, groups[i].Name)
	}
	return names, err
}

func (ro *Rotator) groupsWithNodes(ctx context.Context) ([]fleet.Group, error) {
	var read reading.Reading
	if _, err := ro.Read.Nodes(ctx, &read); err != nil {
		return nil, err
	}
	groups, err := ro.Cloud.AllGroups(ctx)
	return lists.Where(groups, func(g fleet.Group) bool { return drift.Match(g.Instances, read.Nodes).InCluster() }), err
}

// answer leads with the group whose answer matters most. Under All, a refusal leaves out only its own group.
func answer(groups []*asked, request api.Request) (response api.Response) {
	weight := []api.Status{api.Refused, api.Started, api.Resumed, api.Running, api.Current}
	if request.All {
		weight = append(weight[1:], api.Refused)
	}
	lead := slices.MinFunc(groups, func(a, b *asked) int {
		return slices.Index(weight, a.Status) - slices.Index(weight, b.Status)
	})
	response = api.Response{Status: lead.Status, Code: lead.Code, Message: lead.Message, Rotation: lead.Rotation}
	for _, g := range groups {
		response.Groups = append(response.Groups, g.Answer)
	}
	return response
}

// startingViews are those of the rotations that are new.
func startingViews(groups []*asked) (views []*rotation.View) {
	for _, g := range groups {
		if g.view != nil {
			views = append(views, g.view)
		}
	}
	return views
}

// begin stores the rotations that start or resume, and has one execution drive them.
func (ro *Rotator) begin(ctx context.Context, groups []*asked) error {
	starting := startingViews(groups)
	status, err := ro.Store.ClusterStatus(ctx)
	if err != nil {
		return err
	}
	var records []*store.Record
	for _, g := range groups {
		if g.urgent != nil {
			if _, err := ro.Orders.give(ctx, g.record.Rotation, *g.urgent, false); err != nil {
				return err
			}
		}
		switch {
		case g.view != nil:
			g.view.OutdatedSince = status.Value.Of(g.Group).OutdatedSinceFor(&g.view.Rotation, g.record.Rotation)
			g.record.Rotation, g.Rotation = new(g.view.Rotation), g.view.ID
			if len(starting) > 1 {
				g.record.Rotation.Request = starting[0].ID
			}
		case g.Status == api.Resumed:
			*g.record.Rotation = rotation.Revive(*g.record.Rotation, ro.Driver.FencingDelay, ro.Now())
		default:
			continue
		}
		records = append(records, g.record)
	}
	driven, err := ro.Driver.Drive(ctx, records)
	for _, g := range groups {
		if slices.Contains(records, g.record) && !slices.Contains(driven, g.record) {
			g.Status, g.Rotation, g.Message = api.Running, "", g.Group+" has just been taken up by another request"
		}
	}
	return err
}
