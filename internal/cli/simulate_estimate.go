package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/sim/rehearsal"
	"github.com/noderoll/noderoll/internal/view"
)

// estimate adds the time and cost of a rehearsal to a plan's forecasts, or else says in them why there is none.
func (s *backend) estimate(
	ctx context.Context, request api.Request, forecasts []api.Forecast, limit time.Duration, screen *view.Screen,
) {
	request.Groups, request.Tags = nil, nil
	for _, f := range lists.Where(forecasts, func(f api.Forecast) bool { return f.Refusal == "" }) {
		request.Groups = append(request.Groups, f.Group)
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	answer, err := s.rehearseNow(ctx, request, screen)
	screen.Clear()
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = fmt.Errorf("the rehearsal needs more than %s; raise --rehearse-for", limit)
	}
	for i := range forecasts {
		f := &forecasts[i]
		if err != nil {
			f.NoEstimate = err.Error()
			continue
		}
		f.TotalSeconds = int(math.Round(answer.Seconds))
		for _, g := range lists.Where(answer.Groups, func(g api.RehearsedGroup) bool { return g.Group == f.Group }) {
			f.Seconds, f.RehearsedOutcome, f.RehearsedSummary = int(g.Seconds), g.Outcome, g.Summary
			// The groups share one execution, and may share extra instances.
			share := float64(g.Replaced+g.OldLeft) / float64(max(1, answer.Replaced+answer.OldLeft))
			f.CostUSD = math.Ceil(1000*share*answer.CostUSD) / 1000
			f.ExtraInstanceHours = math.Ceil(10*share*answer.ExtraInstanceHours) / 10
		}
	}
}

func (s *backend) rehearseNow(
	ctx context.Context, request api.Request, screen *view.Screen,
) (answer api.Rehearsal, err error) {
	// The simulator panics where it has lost track of its world, which must not cost the user the rest of a plan.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the simulator failed: %v", cause)
		}
	}()
	defer collectSeldom()()
	// The snapshot has each group's policy as the request has it.
	snapshot, _, err := s.takeSnapshot(ctx, request)
	if err != nil {
		return answer, err
	}
	copied, err := rehearsal.New(snapshot, rehearsal.Options{Seed: 1, Observe: progress(screen)})
	if err != nil {
		return answer, fmt.Errorf("the cluster cannot be rehearsed: %w", err)
	}
	answer, _, err = copied.Run(ctx)
	return answer, err
}
