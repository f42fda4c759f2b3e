package sim

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/replacement"
)

// extraTime adds up how long instances have run beyond desired capacity.
type extraTime struct {
	// instances have been extra since then, and before is the time until then.
	instances int
	since     time.Time
	before    time.Duration
}

func (e extraTime) until(now time.Time) time.Duration {
	if e.instances == 0 {
		return e.before
	}
	return e.before + time.Duration(e.instances)*now.Sub(e.since)
}

// measureExtraTime follows each launch and shutdown.
func (w *World) measureExtraTime() {
	next := extraTime{since: w.Now(), before: w.measures.extraTime.until(w.Now())}
	for _, g := range w.groups {
		next.instances += g.extra(w.Account)
	}
	w.measures.extraTime = next
}

// HookDrain is the drain of an instance that something other than a rotation ended.
type HookDrain struct {
	Group    string             `json:"group"`
	Instance string             `json:"instance"`
	Node     string             `json:"node,omitempty"`
	Why      string             `json:"why"`
	Result   replacement.Result `json:"result"`
	Pods     int                `json:"pods"`
	Seconds  float64            `json:"seconds"`
	EndedAt  time.Time          `json:"endedAt"`
}

// hookDrains are those that the stack has kept as history, in the order that they ended.
func (w *World) hookDrains(ctx context.Context) ([]HookDrain, error) {
	drains := []HookDrain{}
	for _, g := range w.groups {
		ended, err := w.state.store.EndedInterruptions(ctx, g.Name)
		if err != nil {
			return nil, fmt.Errorf("read the hook drains of group %s: %w", g.Name, err)
		}
		for _, d := range ended {
			drains = append(drains, HookDrain{
				Group: g.Name, Instance: d.Instance, Node: d.Name, Why: d.Why, Result: d.Result, Pods: d.Found,
				Seconds: round(d.Times.Ended.Sub(d.Times.Selected).Seconds(), 1), EndedAt: d.Times.Ended,
			})
		}
	}
	slices.SortStableFunc(drains, func(a, b HookDrain) int { return a.EndedAt.Compare(b.EndedAt) })
	return drains, nil
}

func (w *World) totalTime(drains []HookDrain) time.Duration {
	if len(w.Calls) == 0 {
		return 0
	}
	ends := []time.Time{w.Calls[0].At}
	for _, g := range w.groups {
		if g.stored.IsOpen() {
			ends = append(ends, w.Now())
		} else if g.stored != nil {
			ends = append(ends, g.stored.EndedAt)
		}
	}
	for _, d := range drains {
		ends = append(ends, d.EndedAt)
	}
	return reason.Latest(ends...).Sub(ends[0])
}
