package steps

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/drain"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/handlers"
	"github.com/noderoll/noderoll/internal/kube"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/reading"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/store"
	"github.com/noderoll/noderoll/statemachine"
)

// A lease cannot fence calls to AWS, and so must outlast a handler.
const (
	leaseTime   = handlers.Timeout + 3*time.Minute
	leaseMargin = handlers.Timeout + 30*time.Second
)

// step is one run of one handler, for every group that has work for that handler. The groups share one read of the
// account and the cluster. An error that concerns one group takes only that group out of the step.
type step struct {
	*Handler
	name   string
	pass   *statemachine.Pass
	groups []*group

	// holds are read by discover alone.
	holds []rotation.Hold
	// These are set by observe.
	kube    *kube.Client
	reading *reading.Reading
	ledger  *store.Versioned[drain.Ledger]
}

// group is one rotation within a step.
type group struct {
	*statemachine.Group
	record *store.Record
	// view is nil until observe.
	view *rotation.View
	// stored is the rotation as last stored, which notifications and blocks are measured from.
	stored rotation.Rotation
	// refresh is the group's unfinished instance refresh, which only select-batch reads.
	refresh *fleet.Refresh
	// hurried is set if the next pass has work at once.
	hurried bool
	// err is what took the group out of the step. idle does the same without an error.
	err  error
	idle bool
}

func (g *group) rotation() *rotation.Rotation { return g.record.Rotation }

// set takes a decision's result as the rotation's state.
func (g *group) set(next rotation.Rotation) {
	g.record.Rotation = &next
	if g.view != nil {
		g.view = g.view.With(next)
	}
}

// runStep runs one of statemachine.Steps.
func (h *Handler) runStep(
	ctx context.Context, name string, pass statemachine.Pass, work func(*step, context.Context) error,
) (statemachine.Pass, error) {
	defer h.Metrics.TimeStep(ctx, name, h.Now())
	s := &step{Handler: h, name: name, pass: &pass}
	records, err := h.Store.OpenEach(ctx, h.Each, pass.For(name))
	for i := range pass.Groups {
		*pass.Groups[i].Due.Flag(name) = false
	}
	if err == nil {
		err = s.run(ctx, records, work)
	}
	return pass, err
}

// run does the work under the rotations' leases, stores what has changed, and brings the pass up to date. A failed
// call is a reason to wait. Only a failure to read or write the store is an error.
func (s *step) run(ctx context.Context, records []*store.Record, work func(*step, context.Context) error) error {
	s.pass.Steps++
	s.Quotas.Resume(s.pass.Quotas)
	if err := s.takeLeases(ctx, records); err != nil {
		return err
	}
	if len(s.groups) > 0 {
		failure := work(s, ctx)
		for _, g := range s.active() {
			g.err = failure
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	err := s.Each(ctx, len(s.groups), func(ctx context.Context, i int) error { return s.close(ctx, s.groups[i]) })
	s.pass.Quotas = s.Quotas.Spent()
	summarize(s.pass)
	return err
}

// takeLeases finds the rotations that this execution may act on now, and extends their leases.
func (s *step) takeLeases(ctx context.Context, records []*store.Record) error {
	now := s.Now()
	for _, record := range records {
		i := slices.IndexFunc(s.pass.Groups, func(g statemachine.Group) bool { return g.Name == record.Group() })
		g, r := &group{Group: &s.pass.Groups[i], record: record}, record.Rotation
		var err error
		held := r.IsOpen() && r.Lease.Execution == s.pass.Execution
		if held && r.Lease.Expires.Before(now.Add(leaseMargin)) {
			err = record.Extend(ctx, now.Add(leaseTime))
		}
		switch {
		case !held, errors.Is(err, store.ErrConflict):
			g.Due, g.WaitSeconds = statemachine.Due{}, 0
		case err != nil:
			return err
		case r.Lease.NotBefore.After(now):
			g.Due, g.WaitSeconds = statemachine.Due{}, int(min(r.Lease.NotBefore.Sub(now), time.Minute)/time.Second)+1
		default:
			g.stored = *r
			s.groups = append(s.groups, g)
		}
	}
	return nil
}

// active lists the groups that are still in the step.
func (s *step) active() []*group {
	return lists.Where(s.groups, func(g *group) bool { return g.err == nil && !g.idle })
}

// act makes each active group's own calls, side by side.
func (s *step) act(ctx context.Context, do func(context.Context, *group) error) {
	groups := s.active()
	// The only error left is that of the context, which run returns.
	_ = s.Each(ctx, len(groups), func(ctx context.Context, i int) error {
		groups[i].err = do(ctx, groups[i])
		return nil
	})
}

// close records how the step went for one group, and stores the rotation.
func (s *step) close(ctx context.Context, g *group) error {
	err := g.err
	if !errors.Is(err, store.ErrConflict) {
		s.recordError(ctx, g)
		err = s.save(ctx, g)
	}
	if errors.Is(err, store.ErrConflict) {
		// The other writer may be this step, by a write that seemed to fail. The next read of the lease tells.
		g.Due, g.WaitSeconds = statemachine.Due{}, 0
		return nil
	}
	g.WaitSeconds = int(rotation.Pace(g.rotation(), s.Now()) / time.Second)
	if g.hurried {
		g.WaitSeconds = 0
	}
	return err
}

func (s *step) recordError(ctx context.Context, g *group) {
	if g.err == nil {
		g.set(rotation.ClearError(*g.rotation(), s.name, s.Now()))
		return
	}
	s.Log.WarnContext(ctx, "step failed", "step", s.name, "group", g.Name, "rotation", g.rotation().ID, "error", g.err)
	next, hopeless := rotation.RecordError(*g.rotation(), s.name, g.err, s.Now())
	if hopeless {
		since := next.CallFailure.Since.UTC().Format(time.RFC3339)
		next, g.Stuck = rotation.FailStep(next, fmt.Sprintf("%s has kept failing since %s: %v", s.name, since, g.err),
			s.Now())
	}
	g.set(next)
}

// summarize tells the state machine what the groups need, taken together.
func summarize(pass *statemachine.Pass) {
	pass.Due, pass.WaitSeconds = statemachine.Due{}, 0
	for i, g := range pass.Groups {
		for _, name := range statemachine.Steps {
			*pass.Due.Flag(name) = *pass.Due.Flag(name) || *g.Due.Flag(name)
		}
		if i == 0 || g.WaitSeconds < pass.WaitSeconds {
			pass.WaitSeconds = g.WaitSeconds
		}
	}
	if len(pass.Groups) > 0 && !slices.ContainsFunc(pass.Groups, func(g statemachine.Group) bool { return !g.Stuck }) {
		pass.End = statemachine.Stuck
	}
}
