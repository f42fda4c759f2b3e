package steps

import (
	"context"
	"errors"
	"slices"

	"github.com/noderoll/noderoll/internal/drain"
	"github.com/noderoll/noderoll/internal/handlers/reads"
	"github.com/noderoll/noderoll/internal/interruption"
	"github.com/noderoll/noderoll/internal/replacement"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/store"
	"github.com/noderoll/noderoll/statemachine"
)

// Drain cordons the nodes that are cleared to go, and evicts whatever pods can go now. One plan serves every group.
func (h *Handler) Drain(ctx context.Context, pass statemachine.Pass) (statemachine.Pass, error) {
	return h.runStep(ctx, statemachine.Drain, pass, (*step).drain)
}

func (s *step) drain(ctx context.Context) error {
	s.callHooks(ctx, replacement.Cleared)
	if err := s.observe(ctx, true); err != nil {
		return err
	}
	headStart, canary := map[*group]bool{}, map[*group]string{}
	for _, g := range s.active() {
		g.set(rotation.Cordon(g.view))
		headStart[g], canary[g] = rotation.HeadStartDue(g.view, g.HeadStartAt), g.view.Canary.Instance
	}
	s.act(ctx, s.mark)
	if len(s.active()) == 0 {
		return nil
	}
	others, err := s.otherRotations(ctx)
	if err != nil {
		return err
	}
	requests := func() (all []drain.Request) {
		for _, g := range s.active() {
			all = append(all, rotation.DrainRequest(g.view, headStart[g], others))
		}
		return all
	}
	// Pods are read after the cordon, so that one which landed just before is seen.
	if err := reads.ForDrain(ctx, s.kube, s.reading, s.ledger.Value, requests); err != nil {
		return err
	}
	ledger := s.ledger.Value.Observe(s.reading).WithoutStale(s.reading.Now, interruption.RecoveryTimeout)
	for _, g := range s.active() {
		g.view = rotation.NewView(rotation.ObservePods(g.view, ledger, headStart[g]), s.reading, ledger)
		g.set(g.view.Rotation)
		headStart[g] = headStart[g] && g.view.Undo == nil
	}
	s.act(ctx, s.lookUpSample)
	// A failure that has only just been seen has its nodes tainted before any pod is brought back.
	s.act(ctx, s.mark)
	result, err := s.carryOut(ctx, drain.Decide(s.reading, ledger, requests()))
	if result == nil {
		return err
	}
	for _, g := range s.active() {
		drained := g.view.Count(replacement.Drained)
		g.set(rotation.Drained(g.view, *result, headStart[g]))
		if headStart[g] {
			g.HeadStartAt = s.reading.Now
		}
		g.Due.CheckReady = canary[g] != "" && g.view.Canary.Instance == ""
		g.Due.Terminate = g.Due.Terminate || g.view.Count(replacement.Drained) > drained
	}
	return store.SettleLedger(ctx, s.ledger, *result)
}

// otherRotations reads every group's latest rotation, unless the step has all that its drains depend on.
func (s *step) otherRotations(ctx context.Context) ([]*rotation.Rotation, error) {
	surplus := slices.ContainsFunc(s.active(), func(g *group) bool { return rotation.DrainsSurplus(g.view) })
	if !surplus && len(s.active()) == len(s.pass.Groups) {
		return nil, nil
	}
	records, err := s.Store.OpenAll(ctx)
	rotations := make([]*rotation.Rotation, len(records))
	for i, record := range records {
		rotations[i] = record.Rotation
	}
	return rotations, err
}

// carryOut stores the plan and then makes its calls. The result is nil unless the cluster has answered them all, so
// that no deadline is judged on half a pass.
func (s *step) carryOut(ctx context.Context, plan drain.Plan) (*drain.Result, error) {
	if groups := s.active(); len(plan.Evict)+len(plan.Delete)+len(plan.Restart) > 0 {
		for _, g := range groups {
			g.set(rotation.RecordDeletions(g.view, plan))
		}
		s.act(ctx, s.save)
		// The plan includes the pods of every group, and one whose rotation could not be stored must not be touched.
		if len(s.active()) < len(groups) {
			return nil, nil
		}
		s.ledger.Value = plan.Ledger
		if err := s.ledger.Save(ctx); err != nil {
			return nil, err
		}
	}
	evictions, evictErr := s.kube.Evict(ctx, plan.Evict)
	restarts, restartErr := s.kube.Restart(ctx, plan.Restart)
	if err := errors.Join(evictErr, restartErr, s.kube.Delete(ctx, plan.Delete)); err != nil {
		return nil, err
	}
	return new(plan.Result(evictions, restarts)), nil
}

// lookUpSample finds the other instances of the image on which a moved pod has failed.
func (s *step) lookUpSample(ctx context.Context, g *group) error {
	instance := rotation.Sample(g.rotation())
	if instance == "" {
		return nil
	}
	image, instances, err := s.Cloud.SameImage(ctx, instance)
	if err == nil {
		g.set(rotation.WithSampleImage(g.view, image, instances))
	}
	return err
}
