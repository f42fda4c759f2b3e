package trigger

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/drain"
	"github.com/noderoll/noderoll/internal/handlers/executions"
	"github.com/noderoll/noderoll/internal/handlers/reads"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/store"
	"github.com/noderoll/noderoll/internal/words"
)

// Steering takes the requests that steer one group's rotation.
type Steering struct {
	Read    *reads.Reader
	Store   *store.Store
	Orders  *Orders
	Rotator *Rotator
	Driver  *executions.Driver
	Now     func() time.Time
}

// steer gives an order to the group's rotation.
func (st *Steering) steer(ctx context.Context, request api.Request) (api.Response, error) {
	response, err := st.steerOrRefuse(ctx, request)
	if refused, ok := errors.AsType[refusedOrder](err); ok {
		return api.Refuse("%v", refused), nil
	}
	return response, err
}

func (st *Steering) steerOrRefuse(ctx context.Context, request api.Request) (response api.Response, err error) {
	record, err := st.Store.Open(ctx, request.Group)
	if err != nil {
		return response, err
	}
	r := record.Rotation
	order := rotation.Order{Command: rotation.Command(request.Action), By: request.RequestedBy, At: st.Now()}
	if request.Action == api.Set {
		order.Settings = request.Overrides
	}
	switch {
	case request.Action == api.ForceNode && r != nil && r.Outcome == rotation.Incomplete:
		return st.forceAnew(ctx, request, record, order)
	case !r.IsOpen():
		return api.Refuse("%s is not being rotated", request.Group), nil
	case request.Action == api.SkipNode, request.Action == api.ForceNode:
		v, err := st.viewOf(ctx, r)
		if err == nil {
			response.Deletes, err = st.aim(ctx, &order, v, request)
		}
		if err != nil {
			return response, err
		}
	}
	response.Status, response.Rotation = api.Accepted, r.ID
	response.Message = fmt.Sprintf("asked the rotation of %s to %s", r.Group, order)
	if images := r.ImagesAnAbortHolds(); order.Command == rotation.Abort && len(images) > 0 {
		response.Message += fmt.Sprintf("; %s is held back from every group, so their rotations to it end too",
			words.Some(images))
	}
	if order, err = st.Orders.give(ctx, r, order, request.DryRun); err != nil || request.DryRun {
		return response, err
	}
	response.Order = api.NewOrder(order)
	return response, st.Driver.Revive(ctx, []*store.Record{record})
}

// viewOf reads a rotation's group and nodes.
func (st *Steering) viewOf(ctx context.Context, r *rotation.Rotation) (*rotation.View, error) {
	read, err := st.Read.Groups(ctx, []string{r.Group})
	if err == nil && read.Groups[r.Group] == nil {
		err = refusedOrder{fmt.Errorf("the group %s has been deleted", r.Group)}
	}
	if err == nil {
		err = st.Read.Target(ctx, read.Groups[r.Group])
	}
	if err == nil {
		_, err = st.Read.Nodes(ctx, read)
	}
	if err != nil {
		return nil, err
	}
	return rotation.NewView(*r, read, drain.Ledger{}), nil
}

// aim names the request's node in the order. The dry run of a force also lists what may be deleted.
func (st *Steering) aim(
	ctx context.Context, order *rotation.Order, v *rotation.View, request api.Request,
) (deletes []string, err error) {
	member, err := rotation.NodeToSteer(v, request.Node, order.Command)
	if err != nil {
		return nil, refusedOrder{err}
	}
	order.Instance, order.Node = member.ID, member.Name()
	if order.Command != rotation.ForceNode || !request.DryRun {
		return nil, nil
	}
	if err := st.Read.Contents(ctx, v.Reading); err != nil {
		return nil, err
	}
	return rotation.ForceCosts(v, member), nil
}

// forceAnew starts a rotation that goes on from one which had to leave the node behind, with the same policy,
// urgency and skips.
func (st *Steering) forceAnew(
	ctx context.Context, request api.Request, record *store.Record, order rotation.Order,
) (response api.Response, err error) {
	last := record.Rotation
	v, err := st.viewOf(ctx, last)
	if err != nil {
		return response, err
	}
	deletes, err := st.aim(ctx, &order, v, request)
	if err != nil {
		return response, err
	}
	if !slices.ContainsFunc(last.Skipped, func(s rotation.Skip) bool { return s.Instance == order.Instance }) {
		return api.Refuse("%s is not being rotated, and its last rotation did not skip %s", last.Group, order.Node), nil
	}
	again := api.Request{
		Action: api.Rotate, Group: last.Group, RequestedBy: request.RequestedBy, Policy: &last.Policy, Now: last.Urgent(),
		Scope: api.Scope{Instances: []string{order.Instance}},
	}
	groups, err := st.Rotator.assess(ctx, []string{last.Group}, again)
	if err != nil {
		return response, err
	}
	switch v = groups[0].view; {
	case v == nil:
		return api.Refuse("%s", groups[0].Message), nil
	case groups[0].hold.Exists():
		return api.Refuse("%s; rotate the group first", groups[0].hold.Message), nil
	case !v.Target.Same(last.Target):
		return api.Refuse("the target of %s has changed since rotation %s; rotate the group first",
			last.Group, last.ID), nil
	}
	groups[0].view = v.With(rotation.WithOrder(rotation.WithSkipsOf(v.Rotation, *last), order))
	if !request.DryRun {
		err = st.Rotator.begin(ctx, groups)
	}
	response = answer(groups, again)
	if response.Status == api.Started {
		response.Order, response.Deletes = api.NewOrder(order), deletes
	}
	return response, err
}
