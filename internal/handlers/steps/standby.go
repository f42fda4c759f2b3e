package steps

import (
	"context"
	"slices"

	"github.com/noderoll/noderoll/internal/capacity"
	"github.com/noderoll/noderoll/internal/cloud"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/statemachine"
)

// Standby makes the calls that get each node a replacement, release the node, or put it back.
func (h *Handler) Standby(ctx context.Context, pass statemachine.Pass) (statemachine.Pass, error) {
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
	answers := rotation.Answers{Max: g.rotation().UndoLog.Max}
	next, calls := rotation.Scale(g.view)
	g.set(next)
	if err := s.save(ctx, g); err != nil {
		return err
	}
	if calls.Claim {
		return s.Cloud.Claim(ctx, g.Name, next.Claim())
	}
	err := s.Cloud.Resume(ctx, g.Name, calls.Resume)
	if err == nil {
		err = s.Cloud.Suspend(ctx, g.Name, calls.Suspend)
	}
	if err == nil {
		err = s.Cloud.PutWarmPool(ctx, g.Name, calls.WarmPool)
	}
	if err == nil {
		answers.InStandby, err = s.Cloud.EnterStandby(ctx, g.Name, calls.Standby)
	}
	if calls.Resize == nil {
		answers.Resize = next.UndoLog.Desired.Resize
	}
	if err == nil {
		err = s.resizeWithinMax(ctx, g, calls.Calls, &answers)
	}
	g.set(rotation.Scaled(g.view, answers))
	return err
}

// resizeWithinMax tries the resize before it raises the maximum size. A read may be late, but a refusal is not, so a
// maximum that the owner has just raised is left alone.
func (s *step) resizeWithinMax(
	ctx context.Context, g *group, calls capacity.Calls, answers *rotation.Answers,
) (err error) {
	if calls.Resize != nil {
		answers.Resize, err = s.resize(ctx, g.Name, *calls.Resize)
		if calls.Max == 0 || !cloud.Invalid(err) {
			return err
		}
		if stated, ok := cloud.StatedMax(err); ok && stated != g.view.ASG.Max {
			return nil
		}
	}
	if calls.Max == 0 {
		return nil
	}
	if same, err := s.sizesUnchanged(ctx, g); !same {
		return err
	}
	answers.Max = g.rotation().UndoLog.Max
	if err = s.Cloud.SetMax(ctx, g.Name, calls.Max); err == nil && calls.Resize != nil {
		answers.Resize, err = s.resize(ctx, g.Name, *calls.Resize)
	}
	return err
}

// resize returns the call as made, or nil if the call is known to have had no effect. A later read settles the rest.
func (s *step) resize(ctx context.Context, group string, resize capacity.Resize) (*capacity.Resize, error) {
	made, err := s.Cloud.Resize(ctx, group, resize)
	if cloud.Rejected(err) {
		return nil, err
	}
	return &made, err
}

// sizesUnchanged reads the group again. A new maximum size can lower desired capacity, and must start from a read
// made this moment.
func (s *step) sizesUnchanged(ctx context.Context, g *group) (bool, error) {
	asg, err := s.Cloud.GroupWithoutFacts(ctx, g.Name)
	return err == nil && asg.Desired == g.view.ASG.Desired && asg.Max == g.view.ASG.Max, err
}
