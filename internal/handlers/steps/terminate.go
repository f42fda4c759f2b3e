package steps

import (
	"context"
	"maps"
	"slices"

	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/handlers/reads"
	"github.com/noderoll/noderoll/internal/replacement"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/statemachine"
)

// Terminate terminates the instances that a fresh read shows to be cordoned and empty.
func (h *Handler) Terminate(ctx context.Context, pass statemachine.Pass) (statemachine.Pass, error) {
	return h.runStep(ctx, statemachine.Terminate, pass, (*step).terminate)
}

func (s *step) terminate(ctx context.Context) error {
	s.callHooks(ctx, replacement.Drained, replacement.Terminated)
	if err := s.observe(ctx, true); err != nil {
		return err
	}
	if len(s.active()) == 0 {
		return nil
	}
	if err := s.readManaged(ctx); err != nil {
		return err
	}
	var drained []string
	for _, g := range s.active() {
		drained = append(drained, rotation.DrainedNodes(g.view)...)
	}
	if err := reads.Storage(ctx, s.kube, s.reading); err != nil {
		return err
	}
	if err := reads.Pods(ctx, s.kube, s.reading, drained); err != nil {
		return err
	}
	s.act(ctx, s.terminateInstances)
	s.act(ctx, s.mark)
	return nil
}

// readManaged adds this pass's share of the load balancers that controllers manage.
func (s *step) readManaged(ctx context.Context) error {
	var views []*rotation.View
	for _, g := range s.active() {
		views = append(views, g.view)
	}
	balancers, from := rotation.ManagedToRead(views)
	all, err := s.Cloud.Targets(ctx, balancers)
	s.reading.Managed, s.reading.ManagedFrom = map[string]fleet.Targets{}, from
	for _, targets := range all {
		s.reading.Managed[targets.Balancer.Name] = targets
	}
	return err
}

func (s *step) terminateInstances(ctx context.Context, g *group) error {
	next, instances := rotation.Terminate(g.view)
	g.set(next)
	accepted, err := s.Cloud.TerminateAll(ctx, g.Name, instances)
	g.set(rotation.Terminated(g.view, accepted))
	freed := slices.Contains(slices.Collect(maps.Values(accepted)), true)
	// A slot that other groups may want goes back to discover, which gives it out.
	alone := len(s.pass.Groups) == 1 && g.view.Share.Borrowed == 0
	g.Due.SelectBatch, g.hurried = freed && alone && rotation.CanStart(g.view), freed && !alone
	return err
}
