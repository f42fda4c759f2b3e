package chaos

import (
	"context"
	"flag"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/sim"
	"github.com/noderoll/noderoll/internal/sim/scenario"
)

const (
	group = scenario.DefaultGroup
	// aftermath is how long the world runs on after the end, so that a scale-in that noderoll set off is still seen.
	aftermath = 2 * time.Minute
)

var (
	everyCall    = flag.Bool("every-call", false, "strike every call of the crash sweep")
	historyCount = flag.Int("histories", 60, "how many random histories to run")
	busySeeds    = flag.Int("busy-seeds", 1, "on how many seeds to rotate the busy fleet")
	retryHours   = flag.Int("retry-hours", 2, "for how many simulated hours blocked groups are retried")
	firstHistory = flag.Int("first-history", 1, "the seed of the first random history")
)

func TestMain(m *testing.M) {
	// The live heap is a few megabytes, so by default much of the time would go on collecting it.
	debug.SetGCPercent(-1)
	debug.SetMemoryLimit(256 << 20)
	m.Run()
}

// run is a simulation that has been run to its end.
type run struct {
	*sim.World
	result sim.Result
	// ended holds each rotation as it ended.
	ended []rotation.Rotation
	// story has a line for each change to a wait or a stage.
	story []string
	told  map[string]string
}

// simulate does what noderoll simulate does. prepare may set faults first.
func simulate(ctx context.Context, text string, seed int, prepare func(*sim.World)) (*run, error) {
	s, err := scenario.Parse("scenario", []byte(text))
	if err != nil {
		return nil, err
	}
	r := &run{told: map[string]string{}}
	if r.World, err = sim.New(s, sim.Options{Seed: uint64(seed), Observe: r.observe}); err != nil {
		return nil, err
	}
	prepare(r.World)
	if r.result, err = r.Run(ctx); err != nil {
		return nil, err
	}
	// With no sweep, it is up to whoever saw a request fail to send it again.
	for try := 0; try < 5 && s.Automation == nil && r.result.Outcome == sim.Unfinished && slices.ContainsFunc(r.result.Requests, failed); try++ {
		r.RunFor(ctx, time.Minute)
		for _, g := range r.result.Groups {
			if g.Outcome == sim.Unfinished {
				_, _ = r.Rotate(ctx, g.Group) // a failure is in the result
			}
		}
		r.RunToEnd(ctx)
		if r.result, err = r.Result(ctx); err != nil {
			return nil, err
		}
	}
	r.RunFor(ctx, aftermath)
	r.result, err = r.Result(ctx)
	return r, err
}

func failed(request sim.Exchange) bool { return request.Error != "" }

func (r *run) observe(now time.Time, stored rotation.Rotation) {
	tell := func(who string, what ...any) {
		if line := strings.TrimSpace(fmt.Sprintln(what...)); r.told[who] != line {
			r.told[who] = line
			r.story = append(r.story, fmt.Sprintf("%s %s %s", now.Format(time.TimeOnly), who, line))
		}
	}
	desired := stored.UndoLog.Desired
	tell("group:", "owner", desired.Owner, "ours", desired.Expected, desired.Resize != nil, stored.UndoLog.Suspended,
		stored.Undo != nil, stored.Wait.Message, stored.CallFailure.For, stored.Summary)
	for _, m := range stored.InFlight {
		tell(m.Instance, m.Strategy, m.Phase, m.Replacement, m.Wait.Message)
	}
	if stored.Ended() {
		r.ended = append(r.ended, stored)
	}
}

func (r *run) lastLines() string { return strings.Join(r.story[max(0, len(r.story)-60):], "\n") }
