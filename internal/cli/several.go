package cli

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/spf13/cobra"
)

// reading is what one of several places gave, or why it gave nothing.
type reading[T any] struct {
	place place
	value T
	err   error
}

// readEach reads the places side by side. One that fails, or outlasts the limit, does not hold up the others.
func readEach[T any](
	cmd *cobra.Command, where *backendFlags, places []place, limit time.Duration,
	read func(context.Context, *backend) (T, error),
) ([]reading[T], error) {
	if err := where.validate(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), limit)
	defer cancel()
	readings := make([]reading[T], len(places))
	var running sync.WaitGroup
	for i, p := range places {
		running.Go(func() {
			r := &readings[i]
			r.place, r.err = p, where.in(ctx, p, func(s *backend) (err error) {
				r.value, err = read(ctx, s)
				return err
			})
			if r.err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
				r.err = fmt.Errorf("no answer within %s", limit)
			}
		})
	}
	running.Wait()
	return readings, cmd.Context().Err()
}

// unread names each place that failed. With several, that is a failure and never bad input.
func unread[T any](readings []reading[T]) (all error) {
	if len(readings) == 1 {
		return readings[0].err
	}
	for _, r := range readings {
		if r.err != nil {
			all = joined(all, errors.New("cannot read "+r.place.String()+": "+r.err.Error()))
		}
	}
	return all
}
