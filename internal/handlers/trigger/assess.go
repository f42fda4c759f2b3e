package trigger

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/handlers/executions"
	"github.com/noderoll/noderoll/internal/handlers/inspect"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/rollout"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/store"
)

// asked is one group of a rotate request.
type asked struct {
	api.Answer
	record *store.Record
	// view is set if a new rotation is to start.
	view *rotation.View
	// hold is what would keep the sweep from starting the group. urgent is the order for an open rotation.
	hold   reason.Reason
	urgent *rotation.Order
}

// assess says what the request would do to each group. It changes nothing.
func (ro *Rotator) assess(ctx context.Context, names []string, request api.Request) ([]*asked, error) {
	records, err := ro.Store.OpenEach(ctx, ro.Each, names)
	if err != nil {
		return nil, err
	}
	status, err := ro.Store.ClusterStatus(ctx)
	if err != nil {
		return nil, err
	}
	cluster := status.Value
	for _, record := range records {
		cluster = cluster.WithoutLifted(record.Rotation)
	}
	var p *inspect.Proposer
	liveness, groups := ro.Driver.Liveness(), make([]*asked, len(names))
	for i, record := range records {
		g := &asked{Answer: api.Answer{Group: names[i]}, record: record}
		groups[i] = g
		if record.Rotation.IsOpen() {
			err = g.assessOpen(ctx, liveness, request, ro.Now)
		} else if p == nil {
			p, err = ro.Inspector.Proposer(ctx, names)
		}
		if err == nil && !record.Rotation.IsOpen() {
			err = g.assessNew(ctx, p, request, cluster)
		}
		if err != nil {
			return nil, err
		}
	}
	return groups, nil
}

func (g *asked) assessOpen(
	ctx context.Context, liveness executions.Liveness, request api.Request, now func() time.Time,
) error {
	r := g.record.Rotation
	alive, err := liveness.Alive(ctx, r.Lease)
	g.Rotation, g.Status, g.Message = r.ID, api.Running, r.Group+" is being rotated already"
	if !alive {
		g.Status = api.Resumed
		g.Message = fmt.Sprintf("%s: rotation %s had stopped, and goes on with the policy that it started with.",
			r.Group, r.ID)
	}
	if request.Now && !r.Urgent() && r.Undo == nil {
		g.urgent = &rotation.Order{Command: rotation.Now, By: request.RequestedBy, At: now()}
		g.Message = strings.TrimSuffix(g.Message, ".") + "; it will pass windows, freezes and approval."
	}
	if !asksNothingNew(request, r) {
		g.Status, g.Code, g.urgent = api.Refused, rotation.OtherSettings, nil
		g.Message = fmt.Sprintf("rotation %s of %s is open, with other settings. Leave them out to go on with it, change "+
			"its surge or timeouts with noderoll set, or abort it and start again", r.ID, r.Group)
	}
	return err
}

// asksNothingNew is true if the request's policy, overrides and scope are already the open rotation's.
func asksNothingNew(request api.Request, r *rotation.Rotation) bool {
	wanted, err := cmp.Or(request.Policy, &r.Policy).Override(request.Overrides)
	beyondScope := func(instance string) bool { return !slices.Contains(r.Scope.Instances, instance) }
	return err == nil && (&rotation.Rotation{Policy: wanted}).Equal(&rotation.Rotation{Policy: r.Policy}) &&
		(r.Scope.ForceRefresh || !request.Scope.ForceRefresh) && !slices.ContainsFunc(request.Scope.Instances, beyondScope)
}

func (g *asked) assessNew(
	ctx context.Context, p *inspect.Proposer, request api.Request, cluster rollout.ClusterStatus,
) error {
	v, refusal, err := p.ProposeToStart(ctx, g.Group, request, g.record.Rotation)
	if v != nil && rotation.HasWork(v) {
		g.hold = cluster.HoldOn(v.Members.NewImages(v.Target), cluster.Of(g.Group).AskedFor(v.Target, g.record.Rotation))
		if request.Scope.ForceRefresh {
			g.hold = cmp.Or(g.hold, cluster.Rejection(v.Target.Images()))
		}
		refusal = cmp.Or(refusal, cluster.PauseReason())
	}
	const nameIt = "; name the group to rotate it all the same"
	switch {
	case v == nil || !request.All:
	case v.Policy.Mode == policy.Observe:
		refusal = reason.New(rollout.ObserveOnly, "its policy says to observe only"+nameIt)
	case g.hold.Exists():
		refusal = cmp.Or(refusal, reason.New(g.hold.Code, "%s"+nameIt, g.hold.Message))
	}
	if request.All && p.OnlyDrains(ctx, g.Group, request) {
		refusal = reason.New(rollout.DrainsOnly, "its policy says to drain only; name it to rotate it all the same")
	}
	switch {
	case err != nil:
	case refusal.Exists():
		g.Status, g.Code = api.Refused, refusal.Code
		g.Message = fmt.Sprintf("cannot rotate %s: %s", g.Group, refusal.Message)
	case rotation.HasWork(v):
		g.Status, g.Message, g.view = api.Started, rotation.Intent(v), v
		if g.hold.Exists() {
			g.Message += " This asks for the image although " + g.hold.Message + "."
		}
	default:
		g.Status, g.Message = api.Current, fmt.Sprintf("%s is up to date with %s", v.Group, v.Target)
		if rejection := cluster.Rejection(v.Target.Images()); rejection.Exists() {
			g.Message += ", but " + rejection.Message +
				". Revert its launch template, or ask for the image again with --force-refresh"
		}
	}
	return err
}
