package handlers

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/cloud"
	"github.com/noderoll/noderoll/internal/event"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/interruption"
	"github.com/noderoll/noderoll/internal/rollout"
	"github.com/noderoll/noderoll/internal/store"
)

// spotWarning is how long before it takes an instance back EC2 says so.
const spotWarning = 2 * time.Minute

const unrelated = "the event concerns no enrolled group of this cluster"

// Receive is the trigger function. It takes a request or an EventBridge event.
func (h *Handlers) Receive(ctx context.Context, payload json.RawMessage) (api.Response, error) {
	var message struct {
		api.Request
		event.Envelope
	}
	if err := json.Unmarshal(payload, &message); err != nil {
		return refuse("this is neither a request nor an event: %v", err), nil
	}
	if message.Source == "" && message.Type == "" {
		return h.Trigger(ctx, message.Request)
	}
	response, err := h.handleEvent(ctx, message.Envelope)
	if err == nil {
		h.Log.InfoContext(ctx, "event",
			"source", message.Source, "type", message.Type, "status", response.Status, "message", response.Message)
	}
	return response, err
}

func (h *Handlers) handleEvent(ctx context.Context, envelope event.Envelope) (api.Response, error) {
	e, err := event.Read(envelope, h.ClusterName)
	if err != nil {
		return refuse("%v", err), nil
	}
	if now := h.Now(); e.At.After(now) {
		e.At = now
	}
	if e.Kind == event.Change {
		return h.handleChange(ctx, e)
	}
	if e.Kind == event.ExecutionEnded {
		return h.sweep(ctx)
	}
	if e.Kind == event.Rebalance {
		// A Region can have many, so Auto Scaling is not asked about them unless some policy wants them.
		status, err := h.Store.ClusterStatus(ctx)
		if err != nil || !status.Value.HeedsRebalance() {
			return refuse("no policy acts on rebalance recommendations"), err
		}
	}
	groups, err := h.enrolledOrNone(ctx)
	if err != nil {
		return api.Response{}, err
	}
	groups = slices.DeleteFunc(groups, func(g fleet.Group) bool {
		named := func(i fleet.Instance) bool { return slices.Contains(e.Instances, i.ID) }
		return e.Group != "" && g.Name != e.Group || len(e.Instances) > 0 && !slices.ContainsFunc(g.Instances, named)
	})
	if len(groups) == 0 {
		return refuse(unrelated), nil
	}
	return h.handleGroupEvent(ctx, groups, e)
}

// handleGroupEvent takes an event that is about these enrolled groups, or about their instances.
func (h *Handlers) handleGroupEvent(ctx context.Context, groups []fleet.Group, e event.Event) (api.Response, error) {
	switch e.Kind {
	case event.Hook:
		return h.beginInterruption(ctx, groups[0].Name, e.Instances[0], func(d interruption.Drain) interruption.Drain {
			return d.Held(h.Now())
		})
	case event.Spot:
		reclaim := e.At.Add(spotWarning)
		if !h.Now().Before(reclaim) {
			return refuse("the two minutes of the Spot notice for %s are over", e.Instances[0]), nil
		}
		return h.beginInterruption(ctx, groups[0].Name, e.Instances[0], func(d interruption.Drain) interruption.Drain {
			return d.WithSpotNotice(reclaim, h.Now())
		})
	case event.Rebalance:
		return h.handleRebalance(ctx, &groups[0], e)
	case event.Request:
		err := h.updateCluster(ctx, func(status rollout.ClusterStatus) rollout.ClusterStatus {
			for _, g := range groups {
				status = status.With(status.Of(g.Name).WithRequest(rollout.Request{By: e.By, At: e.At}))
			}
			return status
		})
		if err != nil {
			return api.Response{}, err
		}
		return h.sweep(ctx)
	default:
		return h.sweepSoon(ctx)
	}
}

func (h *Handlers) enrolledOrNone(ctx context.Context) ([]fleet.Group, error) {
	groups, err := h.enrolled(ctx)
	if errors.Is(err, cloud.ErrNoGroup) {
		return nil, nil
	}
	return groups, err
}

// beginInterruption stores what a read of the group may not show, and starts the evacuation state machine.
func (h *Handlers) beginInterruption(
	ctx context.Context, group, instance string, change func(interruption.Drain) interruption.Drain,
) (api.Response, error) {
	if err := h.updateInterruption(ctx, group, instance, change); err != nil {
		return api.Response{}, err
	}
	return api.Response{Status: api.Accepted, Message: "draining " + instance}, h.startEvacuation(ctx)
}

// updateInterruption makes one change to an instance's drain, which it begins if there is none.
func (h *Handlers) updateInterruption(
	ctx context.Context, group, instance string, change func(interruption.Drain) interruption.Drain,
) error {
	return store.RetryOnConflict(func() error {
		item, err := h.Store.Interruption(ctx, instance)
		if err != nil {
			return err
		}
		if !item.Stored() {
			item.Value = interruption.New(group, instance, h.Now())
		}
		item.Value = change(item.Value)
		return item.Save(ctx)
	})
}

// updateCluster makes one change to the cluster's status, whoever else is writing it.
func (h *Handlers) updateCluster(ctx context.Context, change func(rollout.ClusterStatus) rollout.ClusterStatus) error {
	return store.RetryOnConflict(func() error {
		item, err := h.Store.ClusterStatus(ctx)
		if err != nil {
			return err
		}
		item.Value = change(item.Value)
		return item.Save(ctx)
	})
}

func (h *Handlers) updateGroup(
	ctx context.Context, group string, change func(rollout.GroupStatus) rollout.GroupStatus,
) error {
	return h.updateCluster(ctx, func(status rollout.ClusterStatus) rollout.ClusterStatus {
		return status.With(change(status.Of(group)))
	})
}
