package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/noderoll/noderoll/internal/interruption"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/rollout"
)

// swept returns what the sweep knows of the group that args name, or of every group. It passes on the error of
// latestRotations, unless that only says that a group which the sweep knows has had no rotation.
func (s *backend) swept(ctx context.Context, args []string, rotationsErr error) (rollout.ClusterStatus, error) {
	if rotationsErr != nil && !errors.Is(rotationsErr, errNoRotation) {
		return rollout.ClusterStatus{}, rotationsErr
	}
	item, err := s.store.ClusterStatus(ctx)
	if err != nil {
		return rollout.ClusterStatus{}, err
	}
	status := item.Value
	if len(args) > 0 {
		status.Groups = lists.Where(status.Groups, func(g rollout.GroupStatus) bool { return g.Group == args[0] })
		status.Unenrolled = lists.Where(status.Unenrolled, func(group string) bool { return group == args[0] })
	}
	if len(status.Groups)+len(status.Unenrolled) == 0 {
		return status, rotationsErr
	}
	return status, nil
}

// openDrains lists the drains of ending instances under way in the group that args name, or in every group.
func (s *backend) openDrains(ctx context.Context, args []string) ([]interruption.Drain, error) {
	items, err := s.store.Interruptions(ctx)
	var drains []interruption.Drain
	for _, item := range items {
		if e := item.Value; e.Result == "" && (len(args) == 0 || e.Group == args[0]) {
			drains = append(drains, e)
		}
	}
	return drains, err
}

// pastDrains lists the ended drains of the groups that swept gives, newest first.
func (s *backend) pastDrains(ctx context.Context, args []string, rotationsErr error) ([]interruption.Drain, error) {
	swept, err := s.swept(ctx, args, rotationsErr)
	if err != nil {
		return nil, err
	}
	drains := []interruption.Drain{}
	for _, status := range swept.Groups {
		past, err := s.store.EndedInterruptions(ctx, status.Group)
		if err != nil {
			return nil, err
		}
		drains = append(drains, past...)
	}
	slices.SortStableFunc(drains, func(a, b interruption.Drain) int { return b.Times.Selected.Compare(a.Times.Selected) })
	return drains, nil
}
