package sim

import (
	"context"
	"time"

	"github.com/noderoll/noderoll/internal/sim/scenario"
)

// Run rotates every group, or leaves that to a scenario's automation, and goes on until nothing is left to
// happen. A rotation that fails is a result, not an error.
func Run(ctx context.Context, s scenario.Scenario, options Options) (Result, error) {
	w, err := New(s, options)
	if err != nil {
		return Result{}, err
	}
	return w.Run(ctx)
}

// Run is the function Run, for a world that the caller has built.
func (w *World) Run(ctx context.Context) (Result, error) {
	if w.scenario.Automation == nil {
		w.operator.rotateAll(ctx)
	}
	w.RunToEnd(ctx)
	if err := ctx.Err(); err != nil {
		return Result{}, err
	}
	return w.Result(ctx)
}

// RunUntil runs until done, which is asked between handlers, holds. The result is false if instead nothing is left
// to happen, the scenario's time is up or ctx ends.
func (w *World) RunUntil(ctx context.Context, done func() bool) bool {
	for !done() {
		if w.idle() || !w.step(ctx, w.options.Start.Add(w.scenario.TimeLimit.Duration)) {
			return false
		}
	}
	return true
}

// RunToEnd runs until no execution is running and no timed event is still to come. With automation, two scheduled
// sweeps in a row must also have started nothing.
func (w *World) RunToEnd(ctx context.Context) { w.RunUntil(ctx, w.idle) }

// RunFor lets time pass. A handler that is running when the time is over runs to its end.
func (w *World) RunFor(ctx context.Context, d time.Duration) {
	end := w.Now().Add(d)
	for w.step(ctx, end) {
		continue
	}
}

func (w *World) idle() bool {
	return !w.stepFunctions.busy() && w.events.timed == 0 && w.endings.spotNotices == 0 &&
		len(w.operator.queued) == 0 && w.bus.atRest()
}

// step does the next thing that happens before end, and reports whether there is time left.
func (w *World) step(ctx context.Context, end time.Time) bool {
	next, scheduled := w.clock.Next()
	switch {
	case ctx.Err() != nil || !w.Now().Before(end):
		return false
	case len(w.operator.queued) > 0:
		w.operator.sendQueued(ctx)
	case len(w.bus.due) > 0:
		w.bus.deliver(ctx, w.stepFunctions.busy)
	case len(w.stepFunctions.due) > 0:
		w.stepFunctions.step(ctx, w.events.beforeStep)
	case scheduled && next.Before(end):
		w.clock.AdvanceTo(next)
	default:
		w.clock.AdvanceTo(end)
	}
	return true
}
