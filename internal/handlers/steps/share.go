package steps

import (
	"context"
	"errors"

	"github.com/noderoll/noderoll/internal/rollout"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/store"
)

// commons is what discover has read of the whole cluster's rotations.
type commons struct {
	item   *store.Versioned[rollout.Commons]
	latest map[string]*rotation.Rotation
}

// share divides the pool of extra instances, and the first try of each image, among the step's groups. If another
// execution has done so meanwhile, the groups sit this pass out.
func (s *step) share(ctx context.Context, c commons) error {
	participants := make([]rollout.Participant, len(s.groups))
	for i, g := range s.groups {
		participants[i].Rotation = g.rotation()
		if g.err == nil && !g.rotation().Paused {
			participants[i].View = g.view
		}
	}
	var rotations []rotation.Rotation
	c.item.Value, rotations = c.item.Value.Share(participants, c.latest, s.Limits, s.Now())
	err := c.item.Save(ctx)
	for i, g := range s.groups {
		if err == nil {
			g.set(rotations[i])
		} else if errors.Is(err, store.ErrConflict) {
			g.idle = true
		}
	}
	if errors.Is(err, store.ErrConflict) {
		return nil
	}
	return err
}
