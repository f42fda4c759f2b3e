package handlers

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/event"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/interruption"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/rollout"
	"github.com/noderoll/noderoll/internal/rotation"
)

// tooYoungToReplace stops a chain of replacements from a Spot pool in which every instance is at risk.
const tooYoungToReplace = 15 * time.Minute

// handleRebalance does what the group's policy says about a Spot instance that is at risk.
func (h *Handlers) handleRebalance(ctx context.Context, group *fleet.Group, e event.Event) (api.Response, error) {
	instance := e.Instances[0]
	if group.CapacityRebalance {
		return refuse("Capacity Rebalancing replaces %s, and the lifecycle hook then drains it", instance), nil
	}
	if h.Now().Sub(e.At) >= interruption.RebalanceHold {
		return refuse("the recommendation for %s is too old to act on", instance), nil
	}
	p, err := h.policyFor(ctx, api.Request{}, group)
	switch {
	case faultyPolicy(err):
		return refuse("%v", err), nil
	case err != nil:
		return api.Response{}, err
	case p.OnRebalance == policy.RebalanceDrain:
		return h.beginInterruption(ctx, group.Name, instance, func(d interruption.Drain) interruption.Drain {
			return d.WithRecommendation(e.At)
		})
	case p.OnRebalance == policy.RebalanceReplace:
		return h.replaceAtRisk(ctx, group, instance)
	}
	return refuse("the policy of %s says to ignore rebalance recommendations", group.Name), nil
}

func (h *Handlers) replaceAtRisk(ctx context.Context, group *fleet.Group, instance string) (api.Response, error) {
	if err := h.Cloud.AddFacts(ctx, group); err != nil {
		return api.Response{}, err
	}
	if slices.ContainsFunc(group.Instances, func(i fleet.Instance) bool {
		return i.ID == instance && (i.LaunchedAt.IsZero() || h.Now().Sub(i.LaunchedAt) < tooYoungToReplace)
	}) {
		return refuse("%s has only just launched, so its replacement would be no safer", instance), nil
	}
	err := h.updateGroup(ctx, group.Name, func(status rollout.GroupStatus) rollout.GroupStatus {
		status.AtRisk = lists.With(status.AtRisk, instance)
		return status
	})
	if err != nil {
		return api.Response{}, err
	}
	return h.sweepSoon(ctx)
}

// drainScheduled begins the early drains that scheduled events call for by now, and withdraws those that none does.
// The findings are in the order of the groups.
func (h *Handlers) drainScheduled(
	ctx context.Context, groups []fleet.Group, findings []rollout.Finding,
	scheduled map[string]fleet.ScheduledEvent, underWay []interruption.Drain,
) error {
	var results []error
	for i, group := range groups {
		mode := findings[i].Policy.Mode
		modeUnknown := mode == "" || findings[i].Refusal.Code == rotation.InvalidPolicy
		for _, instance := range group.Instances {
			e, found := scheduled[instance.ID]
			begun := slices.ContainsFunc(underWay, func(d interruption.Drain) bool {
				return d.Instance == instance.ID && d.IsScheduled()
			})
			var change func(interruption.Drain) interruption.Drain
			switch {
			case instance.State.Leaving():
				continue
			// Without the policy, nothing says that a drain may begin, or that one has begun too early.
			case found && modeUnknown && !begun:
				continue
			case found && (modeUnknown || interruption.IsDue(e, mode, h.Now())):
				change = func(d interruption.Drain) interruption.Drain { return d.WithEvent(e) }
			case begun:
				change = func(d interruption.Drain) interruption.Drain { return d.Withdrawn(h.Now()) }
			default:
				continue
			}
			results = append(results, h.updateInterruption(ctx, group.Name, instance.ID, change))
		}
	}
	if len(results) == 0 {
		return nil
	}
	return errors.Join(append(results, h.startEvacuation(ctx))...)
}
