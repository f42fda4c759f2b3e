package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/view"
)

// film is a simulation recorded for a terminal, which could not show it at the speed that it runs.
type film struct{ shots []shot }

// shot holds every group's latest rotation at one virtual time.
type shot struct {
	at        time.Time
	rotations []*rotation.Rotation
}

const (
	playTime   = 10 * time.Second
	frameDelay = 80 * time.Millisecond
)

func (f *film) add(now time.Time, r *rotation.Rotation) {
	var rotations []*rotation.Rotation
	if n := len(f.shots); n > 0 {
		last := f.shots[n-1]
		rotations = slices.Clone(last.rotations)
		if now.Truncate(time.Second).Equal(last.at.Truncate(time.Second)) {
			f.shots = f.shots[:n-1]
		}
	}
	if i := slices.IndexFunc(rotations, func(other *rotation.Rotation) bool { return other.Group == r.Group }); i >= 0 {
		rotations[i] = r
	} else {
		rotations = append(rotations, r)
	}
	f.shots = append(f.shots, shot{now, rotations})
}

func (f *film) play(ctx context.Context, screen *view.Screen) error {
	if len(f.shots) == 0 {
		return nil
	}
	from, length := f.shots[0].at, f.shots[len(f.shots)-1].at.Sub(f.shots[0].at)
	screen.Say(fmt.Sprintf("Playing %s of simulated time in %s.", view.Span(length), view.Span(playTime)))
	shots := f.shots
	for began := time.Now(); time.Since(began) < playTime; sleep(ctx, frameDelay) {
		if ctx.Err() != nil {
			return errInterrupted
		}
		now := from.Add(time.Duration(float64(length) * float64(time.Since(began)) / float64(playTime)))
		for len(shots) > 1 && !shots[1].at.After(now) {
			shots = shots[1:]
		}
		screen.Follow(now, shots[0].rotations...)
	}
	return nil
}
