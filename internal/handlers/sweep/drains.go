package sweep

import (
	"context"
	"errors"
	"slices"

	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/interruption"
	"github.com/noderoll/noderoll/internal/rollout"
	"github.com/noderoll/noderoll/internal/rotation"
)

// rescueInterruptions starts the evacuation state machine if any instance needs a drain, since an event may be lost or
// an execution dead. It returns the drains that are stored.
func (sw *Sweeper) rescueInterruptions(ctx context.Context, groups []fleet.Group) ([]interruption.Drain, error) {
	stored, err := sw.Store.Drains(ctx)
	hooked := slices.ContainsFunc(groups, func(g fleet.Group) bool {
		return slices.ContainsFunc(g.Instances, func(i fleet.Instance) bool { return i.State == fleet.Hooked })
	})
	if hooked || len(stored) > 0 {
		err = errors.Join(err, sw.Evacuations.Start(ctx))
	}
	return stored, err
}

// drainScheduled begins the early drains that scheduled events call for by now, and withdraws those that none does.
// The findings are in the order of the groups.
func (sw *Sweeper) drainScheduled(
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
			case found && (modeUnknown || interruption.IsDue(e, mode, sw.Now())):
				change = func(d interruption.Drain) interruption.Drain { return d.WithEvent(e) }
			case begun:
				change = func(d interruption.Drain) interruption.Drain { return d.Withdrawn(sw.Now()) }
			default:
				continue
			}
			results = append(results, sw.Evacuations.Update(ctx, group.Name, instance.ID, change))
		}
	}
	if len(results) == 0 {
		return nil
	}
	return errors.Join(append(results, sw.Evacuations.Start(ctx))...)
}
