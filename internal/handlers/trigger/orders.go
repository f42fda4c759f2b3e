package trigger

import (
	"context"
	"errors"
	"fmt"

	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/rollout"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/store"
)

// Orders stores the orders that an open rotation reads on its next pass.
type Orders struct {
	Store *store.Store
	// MaxExtraInstances is zero for no limit.
	MaxExtraInstances int
}

// refusedOrder is an order that could not take effect.
type refusedOrder struct{ error }

// give stores an order for an open rotation, if it can take effect, and returns the order as stored.
func (o *Orders) give(
	ctx context.Context, r *rotation.Rotation, order rotation.Order, dryRun bool,
) (stored rotation.Order, err error) {
	err = store.RetryOnConflict(func() error {
		control, err := o.Store.Control(ctx, r.Group)
		if err != nil {
			return err
		}
		if err := errors.Join(rotation.CheckOrder(*r, control.Value, order), o.checkSurge(r, order.Settings)); err != nil {
			return refusedOrder{err}
		}
		if dryRun {
			return nil
		}
		// The hold comes first, or a sweep could hand the image to the next group in between.
		if order.Command == rotation.Abort {
			err := o.Store.UpdateCluster(ctx, func(status rollout.ClusterStatus) rollout.ClusterStatus {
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

func (o *Orders) checkSurge(r *rotation.Rotation, settings policy.Overrides) error {
	changed, err := r.Policy.Override(settings)
	surge, _ := changed.Limits(r.Totals.Desired)
	if most := o.MaxExtraInstances; err == nil && settings.MaxSurge != nil && most > 0 && surge > most {
		return fmt.Errorf("a surge of %d is more than the stack's MaxExtraInstances, %d", surge, most)
	}
	return nil
}
