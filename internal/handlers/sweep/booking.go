package sweep

import (
	"context"
	"math"
	"time"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/store"
	"github.com/noderoll/noderoll/statemachine"
)

// RunSoon sweeps now, or leaves that to a later sweep if the last was only just now.
func (sw *Sweeper) RunSoon(ctx context.Context) (api.Response, error) {
	now, err := sw.bookSweep(ctx, 0)
	if now {
		return sw.Run(ctx)
	}
	return api.Response{Status: api.Accepted, Message: "left to a sweep that is about to run"}, err
}

// bookSweep ensures that a sweep is coming, and reports whether the caller is to sweep now. The conditional write
// gives each booking to one caller, however many run side by side.
func (sw *Sweeper) bookSweep(ctx context.Context, after time.Duration) (runNow bool, err error) {
	err = store.RetryOnConflict(func() error {
		item, err := sw.Store.SweepBooking(ctx)
		if err != nil {
			return err
		}
		now := sw.Now()
		next := item.Value.Next(now, now.Add(after))
		if next == item.Value {
			return nil
		}
		item.Value = next
		if err := item.Save(ctx); err != nil {
			return err
		}
		if runNow = !next.At.After(now); runNow {
			return nil
		}
		// If this fails, Lambda delivers the event again, and by then the booking has passed.
		return sw.LaterSweeps.Start(ctx, "sweep-"+next.At.UTC().Format("20060102-150405"), statemachine.LaterSweep{
			Action: string(api.Sweep), WaitSeconds: int(math.Ceil(next.At.Sub(now).Seconds())),
		})
	})
	return runNow, err
}
