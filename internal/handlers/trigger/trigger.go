// Package trigger is the trigger function, which takes requests and EventBridge events.
package trigger

import (
	"context"
	"encoding/json"
	"log/slog"
	"slices"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/doctor"
	"github.com/noderoll/noderoll/internal/event"
	"github.com/noderoll/noderoll/internal/handlers/executions"
	"github.com/noderoll/noderoll/internal/handlers/query"
	"github.com/noderoll/noderoll/internal/handlers/sweep"
)

// Handler hands each request or event to the type whose job that is.
type Handler struct {
	Events      *Events
	Rotator     *Rotator
	Steering    *Steering
	Controls    *ClusterControls
	Planner     *query.Planner
	Snapshotter *query.Snapshotter
	Inventory   *query.Inventory
	Doctor      *doctor.Doctor
	Sweeper     *sweep.Sweeper
	Driver      *executions.Driver
	// ClusterName is empty for a local run.
	ClusterName string
	Log         *slog.Logger
}

// Receive is the trigger function. It takes a request or an EventBridge event.
func (h *Handler) Receive(ctx context.Context, payload json.RawMessage) (api.Response, error) {
	var message struct {
		api.Request
		event.Envelope
	}
	if err := json.Unmarshal(payload, &message); err != nil {
		return api.Refuse("this is neither a request nor an event: %v", err), nil
	}
	if message.Source == "" && message.Type == "" {
		return h.Answer(ctx, message.Request)
	}
	response, err := h.Events.handle(ctx, message.Envelope)
	if err == nil {
		h.Log.InfoContext(ctx, "event",
			"source", message.Source, "type", message.Type, "status", response.Status, "message", response.Message)
	}
	return response, err
}

var orderActions = []api.Action{api.Pause, api.Resume, api.Abort, api.SkipNode, api.ForceNode, api.Set}

// Answer starts, resumes and controls rotations. A request that is at fault is refused. An error means that AWS or
// the cluster could not be read. Either way nothing has changed.
func (h *Handler) Answer(ctx context.Context, request api.Request) (api.Response, error) {
	switch {
	case request.Action == api.Plan:
		return h.Planner.Plan(ctx, request)
	case request.Action == api.Snapshot:
		return h.Snapshotter.Take(ctx, request)
	case request.Action == api.Doctor:
		return api.Response{Status: api.Examined, Checks: h.Doctor.Examine(ctx, request.Groups)}, nil
	case request.Action == api.Inventory:
		return h.Inventory.List(ctx)
	case request.Action == api.Identify:
		return api.Response{Status: api.Examined, Cluster: h.ClusterName}, nil
	case request.Action == api.Sweep:
		return h.Sweeper.Run(ctx)
	case request.Action == api.HandOver:
		return h.Driver.HandOver(ctx, request.Execution)
	case request.Action == api.Rotate:
		return h.Rotator.rotate(ctx, request)
	case request.Action == api.Approve:
		return h.Controls.approve(ctx, request)
	case request.Action == api.Reject:
		return h.Controls.reject(ctx, request)
	case request.All && (request.Action == api.Pause || request.Action == api.Resume):
		return h.Controls.pauseCluster(ctx, request)
	case request.Group == "":
		return api.Refuse("the request names no group"), nil
	case slices.Contains(orderActions, request.Action):
		return h.Steering.steer(ctx, request)
	}
	return api.Refuse("the action %.40q is unknown; docs/automation.md lists the requests", request.Action), nil
}
