// Package evacuation runs hook drains and early drains: those of instances that something else ends.
package evacuation

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/cloud"
	"github.com/noderoll/noderoll/internal/drain"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/handlers/alerts"
	"github.com/noderoll/noderoll/internal/handlers/metrics"
	"github.com/noderoll/noderoll/internal/handlers/reads"
	"github.com/noderoll/noderoll/internal/interruption"
	"github.com/noderoll/noderoll/internal/notify"
	"github.com/noderoll/noderoll/internal/parallel"
	"github.com/noderoll/noderoll/internal/store"
	"github.com/noderoll/noderoll/statemachine"
)

const (
	// stackLedger is the name of a stack's one ledger. A local run, which names its ledgers, has no hook drains.
	stackLedger = ""
	// mostPasses stay under 25,000 history events even if each crashes six times.
	mostPasses = 800
	// failedPassSeconds is the wait after a pass that failed before reading its hooks: a third of the shortest timeout.
	failedPassSeconds = 10
)

// Handler is the evacuate function.
type Handler struct {
	Read        *reads.Reader
	Cloud       *cloud.Client
	Store       *store.Store
	Evacuations *Starter
	Alerts      *alerts.Sender
	Metrics     *metrics.Recorder
	Now         func() time.Time
	Each        parallel.Each
	Log         *slog.Logger
}

// Evacuate takes the drain of every ending instance as far as it can go. One pass serves them all, so that they share
// one read of the cluster. A failed call is a reason to wait.
func (h *Handler) Evacuate(
	ctx context.Context, pass statemachine.EvacuationPass,
) (statemachine.EvacuationPass, error) {
	defer h.Metrics.TimeStep(ctx, statemachine.Evacuate, h.Now())
	pass.Passes++
	pass.WaitSeconds = failedPassSeconds
	e := &run{Handler: h, pass: &pass}
	if err := e.work(ctx); err != nil {
		h.Log.WarnContext(ctx, "step failed", "step", statemachine.Evacuate, "error", err)
	}
	if !pass.Done && pass.Passes >= mostPasses {
		pass.Done = true
		return pass, h.Evacuations.Start(ctx)
	}
	return pass, ctx.Err()
}

// run is one invocation of the evacuate function.
type run struct {
	*Handler
	pass   *statemachine.EvacuationPass
	ledger *store.Versioned[drain.Ledger]
	// groups are the enrolled ones, and instances all of theirs.
	instances []fleet.Instance
	groups    []fleet.Group
	items     []*ending
}

func (e *run) work(ctx context.Context) error {
	if err := e.lead(ctx); err != nil || e.pass.Done {
		return err
	}
	if err := e.gather(ctx); err != nil {
		return err
	}
	failure := e.keepHooks(ctx)
	if len(e.open()) > 0 {
		err := e.drain(ctx)
		if err != nil {
			e.update(func(d interruption.Drain) interruption.Drain { return d.WithError(err) })
		}
		failure = errors.Join(failure, err)
	}
	failure = errors.Join(failure, e.each(ctx, e.settle))
	var all notify.Report
	for _, item := range e.items {
		all.Nodes = append(all.Nodes, item.events...)
	}
	e.Alerts.Notify(ctx, all)
	if slices.ContainsFunc(e.open(), func(d interruption.Drain) bool { return d.Alerted }) {
		e.Alerts.TryReview(ctx)
	}
	if open := e.open(); len(open) > 0 {
		e.pass.WaitSeconds = int(interruption.Pace(open, e.Now()) / time.Second)
	}
	e.pass.Done = failure == nil && !slices.ContainsFunc(e.items, func(item *ending) bool {
		return item.Value.Result == "" && !item.Value.IsResting()
	})
	return failure
}

// lead takes over from the execution before, or finds that a later one has taken over.
func (e *run) lead(ctx context.Context) error {
	return store.RetryOnConflict(func() (err error) {
		if e.ledger, err = e.Store.Ledger(ctx, stackLedger); err != nil {
			return err
		}
		if e.pass.Leads {
			e.pass.Done = e.ledger.Value.Execution != e.pass.Execution
			return nil
		}
		e.ledger.Value.Execution = e.pass.Execution
		err = e.ledger.Save(ctx)
		e.pass.Leads = err == nil
		return err
	})
}
