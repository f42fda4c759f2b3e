package trigger

import (
	"context"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/cloud"
	"github.com/noderoll/noderoll/internal/event"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/handlers/evacuation"
	"github.com/noderoll/noderoll/internal/handlers/inspect"
	"github.com/noderoll/noderoll/internal/handlers/reads"
	"github.com/noderoll/noderoll/internal/handlers/sweep"
	"github.com/noderoll/noderoll/internal/interruption"
	"github.com/noderoll/noderoll/internal/rollout"
	"github.com/noderoll/noderoll/internal/store"
)

// spotWarning is the notice that EC2 gives before taking an instance back.
const spotWarning = 2 * time.Minute

const unrelated = "the event concerns no enrolled group of this cluster"

// Events acts on EventBridge events.
type Events struct {
	Read        *reads.Reader
	Cloud       *cloud.Client
	Store       *store.Store
	Inspector   *inspect.Inspector
	Sweeper     *sweep.Sweeper
	Evacuations *evacuation.Starter
	ClusterName string
	Now         func() time.Time
}

func (ev *Events) handle(ctx context.Context, envelope event.Envelope) (api.Response, error) {
	e, err := event.Read(envelope, ev.ClusterName)
	if err != nil {
		return api.Refuse("%v", err), nil
	}
	if now := ev.Now(); e.At.After(now) {
		e.At = now
	}
	if e.Kind == event.Change {
		return ev.handleChange(ctx, e)
	}
	if e.Kind == event.ExecutionEnded {
		return ev.Sweeper.Run(ctx)
	}
	if e.Kind == event.Rebalance {
		// A Region can have many, so Auto Scaling is not asked about them unless some policy wants them.
		status, err := ev.Store.ClusterStatus(ctx)
		if err != nil || !status.Value.HeedsRebalance() {
			return api.Refuse("no policy acts on rebalance recommendations"), err
		}
	}
	groups, err := ev.Read.EnrolledOrNone(ctx)
	if err != nil {
		return api.Response{}, err
	}
	groups = slices.DeleteFunc(groups, func(g fleet.Group) bool {
		named := func(i fleet.Instance) bool { return slices.Contains(e.Instances, i.ID) }
		return e.Group != "" && g.Name != e.Group || len(e.Instances) > 0 && !slices.ContainsFunc(g.Instances, named)
	})
	if len(groups) == 0 {
		return api.Refuse(unrelated), nil
	}
	return ev.handleGroupEvent(ctx, groups, e)
}

// handleChange sweeps, unless the last sweep shows that the changed group or template is none of the cluster's.
func (ev *Events) handleChange(ctx context.Context, e event.Event) (api.Response, error) {
	if e.Group != "" || e.Template != "" {
		status, err := ev.Store.ClusterStatus(ctx)
		if err != nil {
			return api.Response{}, err
		}
		if e.Group != "" && !status.Value.Has(e.Group) || e.Template != "" && !status.Value.MayLaunch(e.Template) {
			return api.Refuse(unrelated), nil
		}
	}
	return ev.Sweeper.RunSoon(ctx)
}

// handleGroupEvent takes an event that is about these enrolled groups, or about their instances.
func (ev *Events) handleGroupEvent(ctx context.Context, groups []fleet.Group, e event.Event) (api.Response, error) {
	switch e.Kind {
	case event.Hook:
		return ev.beginInterruption(ctx, groups[0].Name, e.Instances[0], func(d interruption.Drain) interruption.Drain {
			return d.Held(ev.Now())
		})
	case event.Spot:
		reclaim := e.At.Add(spotWarning)
		if !ev.Now().Before(reclaim) {
			return api.Refuse("the two minutes of the Spot notice for %s are over", e.Instances[0]), nil
		}
		return ev.beginInterruption(ctx, groups[0].Name, e.Instances[0], func(d interruption.Drain) interruption.Drain {
			return d.WithSpotNotice(reclaim, ev.Now())
		})
	case event.Rebalance:
		return ev.handleRebalance(ctx, &groups[0], e)
	case event.Request:
		err := ev.Store.UpdateCluster(ctx, func(status rollout.ClusterStatus) rollout.ClusterStatus {
			for _, g := range groups {
				status = status.With(status.Of(g.Name).WithRequest(rollout.Request{By: e.By, At: e.At}))
			}
			return status
		})
		if err != nil {
			return api.Response{}, err
		}
		return ev.Sweeper.Run(ctx)
	default:
		return ev.Sweeper.RunSoon(ctx)
	}
}

// beginInterruption stores what a read of the group may not show, and starts the evacuation state machine.
func (ev *Events) beginInterruption(
	ctx context.Context, group, instance string, change func(interruption.Drain) interruption.Drain,
) (api.Response, error) {
	if err := ev.Evacuations.Update(ctx, group, instance, change); err != nil {
		return api.Response{}, err
	}
	return api.Response{Status: api.Accepted, Message: "draining " + instance}, ev.Evacuations.Start(ctx)
}
