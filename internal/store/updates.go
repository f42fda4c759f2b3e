package store

import (
	"context"
	"errors"

	"github.com/noderoll/noderoll/internal/drain"
	"github.com/noderoll/noderoll/internal/rollout"
)

// UpdateCluster makes one change to the cluster's status, whoever else is writing it.
func (s *Store) UpdateCluster(ctx context.Context, change func(rollout.ClusterStatus) rollout.ClusterStatus) error {
	return RetryOnConflict(func() error {
		item, err := s.ClusterStatus(ctx)
		if err != nil {
			return err
		}
		item.Value = change(item.Value)
		return item.Save(ctx)
	})
}

// UpdateGroup is UpdateCluster, for one group's status.
func (s *Store) UpdateGroup(
	ctx context.Context, group string, change func(rollout.GroupStatus) rollout.GroupStatus,
) error {
	return s.UpdateCluster(ctx, func(status rollout.ClusterStatus) rollout.ClusterStatus {
		return status.With(change(status.Of(group)))
	})
}

// SettleLedger stores what the answers add to the plan. If another drain has written the ledger meanwhile, the plan
// stands as it was stored, which errs towards waiting.
func SettleLedger(ctx context.Context, ledger *Versioned[drain.Ledger], result drain.Result) error {
	ledger.Value = result.Ledger
	if err := ledger.Save(ctx); !errors.Is(err, ErrConflict) {
		return err
	}
	return nil
}
