package steps

import (
	"context"
	"errors"
	"slices"

	"github.com/noderoll/noderoll/internal/cloud"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/store"
	"github.com/noderoll/noderoll/statemachine"
)

// Discover finds the rotations that the execution holds, reads their groups and the cluster, and says which steps
// have work.
func (h *Handler) Discover(ctx context.Context, pass statemachine.Pass) (statemachine.Pass, error) {
	defer h.Metrics.TimeStep(ctx, statemachine.Discover, h.Now())
	s := &step{Handler: h, name: statemachine.Discover, pass: &pass}
	var records []*store.Record
	var shared commons
	err := store.RetryOnConflict(func() (err error) {
		records, shared, err = s.openAll(ctx)
		return err
	})
	if err != nil {
		return pass, err
	}
	open := lists.Where(records, func(record *store.Record) bool { return record.Rotation.IsOpen() })
	if len(open) == 0 {
		pass.End = endOf(records)
	} else if pass.HandOver, err = h.sweepAwaited(ctx, pass, records); err != nil {
		return pass, err
	}
	pass.Groups = groupsOf(pass, open)
	return pass, s.run(ctx, open, func(s *step, ctx context.Context) error { return s.discover(ctx, shared) })
}

// openAll returns the rotations whose lease the execution holds, and has the ledger forget those that have ended.
func (s *step) openAll(ctx context.Context) (held []*store.Record, shared commons, err error) {
	// The ledger and the commons come first, so that each rotation that they name is among those read next.
	if s.ledger, err = s.Store.Ledger(ctx, s.LedgerName); err != nil {
		return nil, shared, err
	}
	if shared.item, err = s.Store.Commons(ctx, s.LedgerName); err != nil {
		return nil, shared, err
	}
	all, err := s.Store.OpenAll(ctx)
	if err != nil {
		return nil, shared, err
	}
	var watchers []string
	shared.latest = map[string]*rotation.Rotation{}
	for _, record := range all {
		shared.latest[record.Group()] = record.Rotation
		if record.Rotation.IsOpen() {
			watchers = append(watchers, record.Rotation.ID)
		}
		if record.Rotation.Lease.Execution == s.pass.Execution {
			*record.Rotation, s.ledger.Value = rotation.Migrate(*record.Rotation, s.ledger.Value)
			held = append(held, record)
		}
	}
	s.ledger.Value = s.ledger.Value.WithWatchers(watchers)
	return held, shared, s.ledger.Save(ctx)
}

// sweepAwaited reports whether a rotation has ended since the last pass, and a sweep has something to do about that:
// hold an image back, or start a group that is queued.
func (h *Handler) sweepAwaited(ctx context.Context, last statemachine.Pass, held []*store.Record) (bool, error) {
	ended := lists.Where(held, func(record *store.Record) bool {
		return record.Rotation.Ended() && slices.Contains(last.For(statemachine.Discover), record.Group())
	})
	fellShort := slices.ContainsFunc(ended, func(r *store.Record) bool { return r.Rotation.Outcome != rotation.Succeeded })
	if last.HandOver || fellShort || len(ended) == 0 {
		return last.HandOver || fellShort, nil
	}
	status, err := h.Store.ClusterStatus(ctx)
	return err == nil && status.Value.AnyQueued(), err
}

// groupsOf lists the groups for this pass, with what the last one carried for each.
func groupsOf(last statemachine.Pass, records []*store.Record) []statemachine.Group {
	groups := make([]statemachine.Group, len(records))
	for i, record := range records {
		groups[i].Name = record.Group()
		for _, g := range last.Groups {
			if g.Name == record.Group() {
				groups[i].HeadStartAt, groups[i].NoRefreshAt = g.HeadStartAt, g.NoRefreshAt
				groups[i].Stuck = g.Stuck && record.Rotation.CallFailure.Exists()
			}
		}
	}
	return groups
}

// endOf is the outcome of the first rotation that fell short, or else that of the last.
func endOf(ended []*store.Record) string {
	end := statemachine.Superseded
	for _, record := range ended {
		outcome := record.Rotation.Outcome
		end = string(outcome)
		if outcome != rotation.Succeeded && outcome != rotation.Deferred {
			break
		}
	}
	return end
}

func (s *step) discover(ctx context.Context, shared commons) error {
	if err := s.applyControls(ctx); err != nil {
		return err
	}
	if len(s.active()) == 0 {
		return s.share(ctx, shared)
	}
	err := s.observe(ctx, true)
	for _, g := range s.groups {
		// A late read cannot lose a group that was there a moment ago, so the group has been deleted.
		g.Due.Finish = errors.Is(g.err, cloud.ErrNoGroup)
	}
	if err == nil {
		err = s.share(ctx, shared)
	}
	if err != nil {
		return err
	}
	// One list of all pods serves every group, so that they keep in step and the cluster is not listed for each.
	listing := slices.ContainsFunc(s.active(), func(g *group) bool {
		return !g.view.Paused && rotation.CanStart(g.view) && rotation.ListingDue(g.view)
	})
	for _, g := range s.active() {
		g.set(rotation.ClearError(*g.rotation(), statemachine.Discover, s.Now()))
		if g.view.Paused {
			g.Due = statemachine.Due{Standby: rotation.ScaleDue(g.view)}
		} else {
			g.set(rotation.ObserveOthersBlame(g.view, shared.latest))
			next, over := rotation.AwaitEnd(g.view)
			g.set(next)
			g.Due = dueSteps(g, over, listing)
		}
		for _, name := range statemachine.Steps {
			if !*g.Due.Flag(name) {
				g.set(rotation.ClearError(*g.rotation(), name, s.Now()))
			}
		}
	}
	return nil
}

func (s *step) applyControls(ctx context.Context) error {
	controls, err := s.Store.Controls(ctx)
	if err != nil {
		return err
	}
	status, err := s.Store.ClusterStatus(ctx)
	if err != nil {
		return err
	}
	s.holds = status.Value.OperatorHolds()
	var names []string
	for _, g := range s.groups {
		names = append(names, g.rotation().Policy.Alarms...)
	}
	// A pause or an abort is acknowledged even when CloudWatch cannot be read. Every alarm then counts as firing.
	alarms, unread := s.Cloud.Alarms(ctx, names)
	for _, g := range s.groups {
		g.set(rotation.ApplyControls(*g.rotation(), rotation.Controls{
			Control: controls[g.Name], ClusterPause: status.Value.Pause, Holds: s.holds, Alarms: alarms,
		}, s.Now()))
		// A rotation that an alarm has paused still reads its target, since a revert ends the pause.
		r := g.rotation()
		g.idle = rotation.AtRest(r) && r.Wait.Code != rotation.AlarmFiring
		if r.Paused && len(r.Policy.Alarms) > 0 {
			g.err = unread
		}
	}
	return nil
}

func dueSteps(g *group, over, listing bool) statemachine.Due {
	selects := rotation.CanStart(g.view) || rotation.CanScaleIn(g.view) || rotation.CanRelaunch(g.view)
	return statemachine.Due{
		SelectBatch: selects || listing && rotation.UsesListing(g.view),
		Standby:     rotation.ScaleDue(g.view),
		CheckReady:  rotation.CheckReadyDue(g.view),
		Drain:       drainDue(g),
		Terminate:   rotation.TerminateDue(g.view),
		Finish:      over,
	}
}

func drainDue(g *group) bool {
	return rotation.DrainDue(g.view) || rotation.HeadStartDue(g.view, g.HeadStartAt)
}
