package handlers

import (
	"context"
	"fmt"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/store"
)

// Trigger starts, resumes and controls rotations. A request that is at fault is refused. An error means that AWS or
// the cluster could not be read. Either way nothing has changed.
func (h *Handlers) Trigger(ctx context.Context, request api.Request) (api.Response, error) {
	switch {
	case request.Action == api.Plan:
		return h.plan(ctx, request)
	case request.Action == api.Snapshot:
		return h.takeSnapshot(ctx, request)
	case request.Action == api.Doctor:
		return h.examine(ctx, request), nil
	case request.Action == api.Inventory:
		return h.inventory(ctx)
	case request.Action == api.Identify:
		return api.Response{Status: api.Examined, Cluster: h.ClusterName}, nil
	case request.Action == api.Sweep:
		return h.sweep(ctx)
	case request.Action == api.HandOver:
		return h.handOver(ctx, request.Execution)
	case request.Action == api.Rotate:
		return h.rotate(ctx, request)
	case request.Action == api.Approve:
		return h.approve(ctx, request)
	case request.Group == "":
		return refuse("the request names no group"), nil
	case request.Action == api.Pause, request.Action == api.Resume, request.Action == api.Abort:
		return h.control(ctx, request)
	}
	return refuse("the action %q is not doctor, plan, snapshot, rotate, approve, pause, resume, abort or sweep",
		request.Action), nil
}

func refuse(format string, args ...any) api.Response {
	return api.Response{Status: api.Refused, Message: fmt.Sprintf(format, args...)}
}

func (h *Handlers) control(ctx context.Context, request api.Request) (api.Response, error) {
	record, err := h.Store.Open(ctx, request.Group)
	if err != nil {
		return api.Response{}, err
	}
	r, command := record.Rotation, rotation.Command(request.Action)
	if !r.IsOpen() {
		return refuse("%s is not being rotated", request.Group), nil
	}
	last, err := h.Store.Control(ctx, r.Group)
	if err != nil {
		return api.Response{}, err
	}
	// An abort must not be overwritten before the rotation has seen it.
	if last != nil && last.Rotation == r.ID && last.Command == rotation.Abort && r.Undo == nil &&
		command != rotation.Abort {
		return refuse("the rotation of %s is being aborted", r.Group), nil
	}
	control := rotation.Control{Rotation: r.ID, Command: command, By: request.RequestedBy, At: h.Now()}
	if err := h.Store.SetControl(ctx, r.Group, control); err != nil {
		return api.Response{}, err
	}
	if err := h.revive(ctx, []*store.Record{record}); err != nil {
		return api.Response{}, err
	}
	message := fmt.Sprintf("asked the rotation of %s to %s", r.Group, command)
	return api.Response{Status: api.Accepted, Rotation: r.ID, Message: message}, nil
}
