package handlers

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/drain"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/rollout"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/store"
	"github.com/noderoll/noderoll/internal/words"
)

// refusedOrder is an order that could not take effect.
type refusedOrder struct{ error }

// steer gives an order to the group's rotation.
func (h *Handlers) steer(ctx context.Context, request api.Request) (api.Response, error) {
	response, err := h.steerOrRefuse(ctx, request)
	if refused, ok := errors.AsType[refusedOrder](err); ok {
		return refuse("%v", refused), nil
	}
	return response, err
}

func (h *Handlers) steerOrRefuse(ctx context.Context, request api.Request) (response api.Response, err error) {
	record, err := h.Store.Open(ctx, request.Group)
	if err != nil {
		return response, err
	}
	r := record.Rotation
	order := rotation.Order{Command: rotation.Command(request.Action), By: request.RequestedBy, At: h.Now()}
	if request.Action == api.Set {
		order.Settings = request.Overrides
	}
	switch {
	case request.Action == api.ForceNode && r != nil && r.Outcome == rotation.Incomplete:
		return h.forceAnew(ctx, request, record, order)
	case !r.IsOpen():
		return refuse("%s is not being rotated", request.Group), nil
	case request.Action == api.SkipNode, request.Action == api.ForceNode:
		v, err := h.viewOf(ctx, r)
		if err == nil {
			response.Deletes, err = h.aim(ctx, &order, v, request)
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
	if order, err = h.give(ctx, r, order, request.DryRun); err != nil || request.DryRun {
		return response, err
	}
	response.Order = api.NewOrder(order)
	return response, h.revive(ctx, []*store.Record{record})
}

// give stores an order for an open rotation, if it can take effect, and returns the order as stored.
func (h *Handlers) give(
	ctx context.Context, r *rotation.Rotation, order rotation.Order, dryRun bool,
) (stored rotation.Order, err error) {
	err = store.RetryOnConflict(func() error {
		control, err := h.Store.Control(ctx, r.Group)
		if err != nil {
			return err
		}
		if err := errors.Join(rotation.CheckOrder(*r, control.Value, order), h.checkSurge(r, order.Settings)); err != nil {
			return refusedOrder{err}
		}
		if dryRun {
			return nil
		}
		// The hold comes first, or a sweep could hand the image to the next group in between.
		if order.Command == rotation.Abort {
			err := h.updateCluster(ctx, func(status rollout.ClusterStatus) rollout.ClusterStatus {
				return status.WithAborted(r, order)
			})
			if err != nil {
				return err
			}
		}
		control.Value = control.Value.With(r, order)
		stored = control.Value.Order
		return control.Save(ctx)
	})
	return stored, err
}

func (h *Handlers) checkSurge(r *rotation.Rotation, settings policy.Overrides) error {
	changed, err := r.Policy.Override(settings)
	surge, _ := changed.Limits(r.Totals.Desired)
	if most := h.Limits.ExtraInstances; err == nil && settings.MaxSurge != nil && most > 0 && surge > most {
		return fmt.Errorf("a surge of %d is more than the stack's MaxExtraInstances, %d", surge, most)
	}
	return nil
}

// viewOf reads a rotation's group and nodes.
func (h *Handlers) viewOf(ctx context.Context, r *rotation.Rotation) (*rotation.View, error) {
	read, err := h.readGroups(ctx, []string{r.Group})
	if err == nil && read.Groups[r.Group] == nil {
		err = refusedOrder{fmt.Errorf("the group %s has been deleted", r.Group)}
	}
	if err == nil {
		err = h.readTarget(ctx, read.Groups[r.Group])
	}
	if err == nil {
		_, err = h.readNodes(ctx, read)
	}
	if err != nil {
		return nil, err
	}
	return rotation.NewView(*r, read, drain.Ledger{}), nil
}

// aim names the request's node in the order. For the dry run of a force, it lists what that may delete.
func (h *Handlers) aim(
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
	if err := h.readCluster(ctx, v.Snapshot); err != nil {
		return nil, err
	}
	return rotation.ForceCosts(v, member), nil
}

// forceAnew starts a rotation that goes on from one which had to leave the node behind, with the same policy,
// urgency and skips.
func (h *Handlers) forceAnew(
	ctx context.Context, request api.Request, record *store.Record, order rotation.Order,
) (response api.Response, err error) {
	last := record.Rotation
	v, err := h.viewOf(ctx, last)
	if err != nil {
		return response, err
	}
	deletes, err := h.aim(ctx, &order, v, request)
	if err != nil {
		return response, err
	}
	if !slices.ContainsFunc(last.Skipped, func(s rotation.Skip) bool { return s.Instance == order.Instance }) {
		return refuse("%s is not being rotated, and its last rotation did not skip %s", last.Group, order.Node), nil
	}
	again := api.Request{
		Action: api.Rotate, Group: last.Group, RequestedBy: request.RequestedBy, Policy: &last.Policy, Now: last.Urgent(),
		Scope: api.Scope{Instances: []string{order.Instance}},
	}
	groups, err := h.assess(ctx, []string{last.Group}, again)
	if err != nil {
		return response, err
	}
	switch v = groups[0].view; {
	case v == nil:
		return refuse("%s", groups[0].Message), nil
	case groups[0].hold.Exists():
		return refuse("%s; rotate the group first", groups[0].hold.Message), nil
	case !v.Target.Same(last.Target):
		return refuse("the target of %s has changed since rotation %s; rotate the group first", last.Group, last.ID), nil
	}
	groups[0].view = v.With(rotation.WithOrder(rotation.WithSkipsOf(v.Rotation, *last), order))
	if !request.DryRun {
		err = h.begin(ctx, groups)
	}
	response = answer(groups, again)
	if response.Status == api.Started {
		response.Order, response.Deletes = api.NewOrder(order), deletes
	}
	return response, err
}
