package trigger

import (
	"context"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/event"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/handlers/inspect"
	"github.com/noderoll/noderoll/internal/interruption"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/rollout"
)

// tooYoungToReplace stops a chain of replacements from a Spot pool in which every instance is at risk.
const tooYoungToReplace = 15 * time.Minute

// handleRebalance does what the group's policy says about a Spot instance that is at risk.
func (ev *Events) handleRebalance(ctx context.Context, group *fleet.Group, e event.Event) (api.Response, error) {
	instance := e.Instances[0]
	if group.CapacityRebalance {
		return api.Refuse("Capacity Rebalancing replaces %s, and the lifecycle hook then drains it", instance), nil
	}
	if ev.Now().Sub(e.At) >= interruption.RebalanceHold {
		return api.Refuse("the recommendation for %s is too old to act on", instance), nil
	}
	p, err := ev.Inspector.PolicyFor(ctx, api.Request{}, group)
	switch {
	case inspect.FaultyPolicy(err):
		return api.Refuse("%v", err), nil
	case err != nil:
		return api.Response{}, err
	case p.OnRebalance == policy.RebalanceDrain:
		return ev.beginInterruption(ctx, group.Name, instance, func(d interruption.Drain) interruption.Drain {
			return d.WithRecommendation(e.At)
		})
	case p.OnRebalance == policy.RebalanceReplace:
		return ev.replaceAtRisk(ctx, group, instance)
	}
	return api.Refuse("the policy of %s says to ignore rebalance recommendations", group.Name), nil
}

func (ev *Events) replaceAtRisk(ctx context.Context, group *fleet.Group, instance string) (api.Response, error) {
	if err := ev.Cloud.AddFacts(ctx, group); err != nil {
		return api.Response{}, err
	}
	if slices.ContainsFunc(group.Instances, func(i fleet.Instance) bool {
		return i.ID == instance && (i.LaunchedAt.IsZero() || ev.Now().Sub(i.LaunchedAt) < tooYoungToReplace)
	}) {
		return api.Refuse("%s has only just launched, so its replacement would be no safer", instance), nil
	}
	err := ev.Store.UpdateGroup(ctx, group.Name, func(status rollout.GroupStatus) rollout.GroupStatus {
		status.AtRisk = lists.With(status.AtRisk, instance)
		return status
	})
	if err != nil {
		return api.Response{}, err
	}
	return ev.Sweeper.RunSoon(ctx)
}
