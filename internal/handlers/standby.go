package handlers

import (
	"context"
	"slices"

	"github.com/noderoll/noderoll/internal/capacity"
	"github.com/noderoll/noderoll/internal/cloud"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/statemachine"
)

// Standby makes the calls that get each node a replacement, release the node, or put it back.
func (h *Handlers) Standby(ctx context.Context, pass statemachine.Pass) (statemachine.Pass, error) {
	return h.runStep(ctx, statemachine.Standby, pass, (*step).standby)
}

func (s *step) standby(ctx context.Context) error {
	mayRelease := slices.ContainsFunc(s.groups, func(g *group) bool { return rotation.MayRelease(g.rotation()) })
	if err := s.observe(ctx, mayRelease); err != nil {
		return err
	}
	// A node is protected from cluster-autoscaler before it enters Standby, and uncordoned before it leaves.
	s.act(ctx, s.mark)
	s.act(ctx, s.scale)
	return nil
}

func (s *step) scale(ctx context.Context, g *group) error {
	next, calls := rotation.Scale(g.view)
	g.set(next)
	if err := s.save(ctx, g); err != nil {
		return err
	}
	if calls.Claim {
		return s.Cloud.Claim(ctx, g.Name, next.Claim())
	}
	var inStandby []string
	err := s.Cloud.Resume(ctx, g.Name, calls.Resume)
	if err == nil {
		err = s.Cloud.Suspend(ctx, g.Name, calls.Suspend)
	}
	if err == nil {
		err = s.Cloud.PutWarmPool(ctx, g.Name, calls.WarmPool)
	}
	if err == nil && calls.Max > 0 {
		err = s.Cloud.SetMax(ctx, g.Name, calls.Max)
	}
	if err == nil {
		inStandby, err = s.Cloud.EnterStandby(ctx, g.Name, calls.Standby)
	}
	resize := next.UndoLog.Desired.Resize
	switch {
	case calls.Resize == nil:
	case err != nil:
		resize = nil
	default:
		resize, err = s.resize(ctx, g.Name, *calls.Resize)
	}
	g.set(rotation.Scaled(g.view, inStandby, resize))
	return err
}

// resize returns the call as it was made, or nil if it is known to have had no effect. A later read settles it.
func (s *step) resize(ctx context.Context, group string, resize capacity.Resize) (*capacity.Resize, error) {
	made, err := s.Cloud.Resize(ctx, group, resize)
	if cloud.Rejected(err) {
		return nil, err
	}
	return &made, err
}
