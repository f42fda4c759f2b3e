package steps

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/noderoll/noderoll/internal/cloud"
	"github.com/noderoll/noderoll/internal/handlers/reads"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/statemachine"
)

// Finish removes every trace of each rotation that is over, and records its outcome. Given a failure that the state
// machine has caught, Finish starts the undo instead.
func (h *Handler) Finish(ctx context.Context, pass statemachine.Pass) (statemachine.Pass, error) {
	if pass.Failure != nil {
		return h.undo(ctx, pass)
	}
	return h.runStep(ctx, statemachine.Finish, pass, (*step).finish)
}

// undo starts the undo of each rotation that the failed step was working on.
func (h *Handler) undo(ctx context.Context, pass statemachine.Pass) (statemachine.Pass, error) {
	cause := causeOf(pass.Failure)
	records, err := h.Store.OpenEach(ctx, h.Each, pass.For(pass.Due.Next()))
	if err != nil {
		return pass, err
	}
	pass.Failure = nil
	s := &step{Handler: h, name: "undo", pass: &pass}
	return pass, s.run(ctx, records, func(s *step, _ context.Context) error {
		for _, g := range s.groups {
			next, stuck := rotation.FailStep(*g.rotation(), cause, s.Now())
			g.set(next)
			g.Due, g.Stuck = statemachine.Due{}, stuck
		}
		return nil
	})
}

// causeOf finds the handler's message in what Step Functions reports of a Lambda function's error.
func causeOf(failure *statemachine.Failure) string {
	var cause struct {
		Message string `json:"errorMessage"`
	}
	if json.Unmarshal([]byte(failure.Cause), &cause) == nil && cause.Message != "" {
		return cause.Message
	}
	return failure.Error + ": " + failure.Cause
}

func (s *step) finish(ctx context.Context) error {
	err := s.observe(ctx, false)
	for _, g := range s.groups {
		if errors.Is(g.err, cloud.ErrNoGroup) {
			g.err, g.idle = s.archive(ctx, g, rotation.GroupDeleted(*g.rotation(), s.Now())), true
		}
	}
	if err != nil {
		return err
	}
	for _, g := range s.active() {
		g.err = reads.Pods(ctx, s.kube, s.reading, rotation.TaintedNodes(g.view))
		if g.err == nil {
			g.err = s.kube.Taint(ctx, append(rotation.Taintings(g.view), rotation.LastingTaintings(g.view)...))
		}
	}
	s.act(ctx, s.restore)
	return nil
}

func (s *step) restore(ctx context.Context, g *group) error {
	next, over := rotation.AwaitEnd(g.view)
	g.set(next)
	if !over {
		return nil
	}
	if err := s.kube.Mark(ctx, rotation.Unmarkings(g.view)); err != nil {
		return err
	}
	if next.UndoLog.Max != nil {
		if same, err := s.sizesUnchanged(ctx, g); !same {
			return err
		}
	}
	next, restoration := rotation.Restore(g.view)
	g.set(next)
	err := s.save(ctx, g)
	if err == nil {
		err = s.Cloud.Resume(ctx, g.Name, restoration.Resume)
	}
	if err == nil && restoration.SetMax {
		err = s.Cloud.SetMax(ctx, g.Name, restoration.Max)
	}
	if err == nil {
		err = s.Cloud.PutWarmPool(ctx, g.Name, restoration.WarmPool)
	}
	if err == nil && restoration.Release {
		err = s.Cloud.Release(ctx, g.Name, next.Claim())
	}
	if err != nil {
		return err
	}
	return s.archive(ctx, g, rotation.Conclude(g.view))
}

// archive ends the rotation only once its history is written, so that the step runs again if that fails.
func (s *step) archive(ctx context.Context, g *group, ended rotation.Rotation) error {
	if err := s.Store.AddHistory(ctx, &ended, s.Now().Add(ended.Policy.KeepHistory.Duration)); err != nil {
		return err
	}
	g.set(ended)
	s.Log.InfoContext(ctx, "rotation ended",
		"group", ended.Group, "rotation", ended.ID, "outcome", ended.Outcome, "summary", ended.Summary)
	return nil
}
