package handlers

import (
	"context"
	"fmt"
	"slices"

	"github.com/noderoll/noderoll/internal/api"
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
	case request.Action == api.Reject:
		return h.reject(ctx, request)
	case request.All && (request.Action == api.Pause || request.Action == api.Resume):
		return h.pauseCluster(ctx, request)
	case request.Group == "":
		return refuse("the request names no group"), nil
	case slices.Contains([]api.Action{api.Pause, api.Resume, api.Abort, api.SkipNode, api.ForceNode, api.Set}, request.Action):
		return h.steer(ctx, request)
	}
	return refuse("the action %.40q is unknown; docs/automation.md lists the requests", request.Action), nil
}

func refuse(format string, args ...any) api.Response {
	return api.Response{Status: api.Refused, Message: fmt.Sprintf(format, args...)}
}
