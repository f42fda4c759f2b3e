package steps

import (
	"context"

	"github.com/noderoll/noderoll/internal/replacement"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/statemachine"
)

// CheckReady clears each node to go once it has a usable replacement of its own.
func (h *Handler) CheckReady(ctx context.Context, pass statemachine.Pass) (statemachine.Pass, error) {
	return h.runStep(ctx, statemachine.CheckReady, pass, (*step).checkReady)
}

func (s *step) checkReady(ctx context.Context) error {
	if err := s.observe(ctx, true); err != nil {
		return err
	}
	s.act(ctx, s.readLaunchError)
	for _, g := range s.active() {
		releasing := g.view.Count(replacement.Releasing)
		g.set(rotation.CheckReady(g.view))
		g.Due.Standby = g.view.Count(replacement.Releasing) > releasing
		g.Due.Drain = drainDue(g)
	}
	s.act(ctx, s.mark)
	return nil
}

func (s *step) readLaunchError(ctx context.Context, g *group) (err error) {
	since, next := rotation.LaunchOverdueSince(g.view), *g.rotation()
	if since.IsZero() {
		return nil
	}
	if next.LaunchError, err = s.Cloud.LaunchError(ctx, g.Name, since); err != nil {
		return err
	}
	next.LaunchFailed = next.LaunchFailed || next.LaunchError != ""
	g.set(next)
	return nil
}
