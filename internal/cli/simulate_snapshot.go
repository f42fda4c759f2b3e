package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/saved"
	"github.com/noderoll/noderoll/internal/sim"
	"github.com/noderoll/noderoll/internal/sim/rehearsal"
	"github.com/noderoll/noderoll/internal/sim/scenario"
	"github.com/noderoll/noderoll/internal/strictyaml"
	"github.com/noderoll/noderoll/internal/view"
	"github.com/noderoll/noderoll/internal/words"
)

// newImages are the values of --new-image.
var newImages = map[string]scenario.Image{
	"good":              {},
	"breaks-apps":       {BreaksApps: true},
	"breaks-daemonsets": {BreaksDaemonSets: true},
	"never-ready":       {NeverReady: true},
	"never-joins":       {NeverJoins: true},
}

// rehearsalFlags are the flags of simulate that are for a snapshot.
type rehearsalFlags struct {
	cmd       *cobra.Command
	newImage  string
	fullGrace bool
}

func addRehearsalFlags(cmd *cobra.Command) *rehearsalFlags {
	f := &rehearsalFlags{cmd: cmd}
	cmd.Flags().StringVar(&f.newImage, "new-image", "",
		"take every node of a snapshot to be outdated, by an image of this `kind`: "+imageKinds())
	cmd.Flags().BoolVar(&f.fullGrace, "full-grace", false,
		"have a snapshot's pods use all of their grace period to stop")
	return f
}

func imageKinds() string { return strings.Join(slices.Sorted(maps.Keys(newImages)), ", ") }

func (f *rehearsalFlags) given() bool { return f.cmd.Flags().Changed("new-image") || f.fullGrace }

func (f *rehearsalFlags) options(request api.Request, seed uint64) (rehearsal.Options, error) {
	options := rehearsal.Options{Seed: seed, Policy: request.Policy, FullGrace: f.fullGrace}
	options.Overrides.MaxSurge, options.Overrides.MaxUnavailable = request.MaxSurge, request.MaxUnavailable
	if image, known := newImages[f.newImage]; known {
		options.NewImage = &image
	} else if f.cmd.Flags().Changed("new-image") {
		return options, badInput("--new-image %q is not one of %s", f.newImage, imageKinds())
	}
	return options, nil
}

// rehearse is simulate for a snapshot.
func (s simulation) rehearse(ctx context.Context, snapshot *saved.Snapshot, options rehearsal.Options) error {
	screen := s.output.screen(s.cmd)
	options.Observe = progress(screen)
	copied, err := rehearsal.New(snapshot, options)
	// A fault in a policy is placed already. It comes of the flags, since the snapshot's own has been checked.
	if _, ofPolicy := err.(*strictyaml.Error); ofPolicy { //nolint:errorlint // a wrapped one is an object's
		return err
	} else if err != nil {
		return badInput("%s cannot be rehearsed: %w", s.name, err)
	}
	answer, groups, err := copied.Run(ctx)
	if err != nil {
		return err
	}
	if s.output == asJSON {
		screen.Clear()
		err = writeJSON(s.cmd.OutOrStdout(), answer)
	} else {
		screen.Rehearsal(s.name, answer)
	}
	drawn := simulated(answer.Outages, answer.CostUSD, answer.ExtraInstanceHours, answer.PeakExtraInstances)
	drawn.Assumptions = answer.Assumptions
	ended := answer.Groups[slices.IndexFunc(answer.Groups, func(g api.RehearsedGroup) bool {
		return g.Outcome == answer.Outcome
	})]
	return joined(verdict(answer.Violations, ended.Outcome, ended.Summary), err, s.draw(groups, drawn))
}

// progress shows a terminal how far a simulation has come.
func progress(screen *view.Screen) func(time.Time, rotation.Rotation) {
	var shownAt time.Time
	return func(_ time.Time, r rotation.Rotation) {
		if screen.Live() && time.Since(shownAt) > frameDelay {
			shownAt = time.Now()
			screen.Transient(fmt.Sprintf("Simulating %s: %s", r.Group, view.Progress(&r)))
		}
	}
}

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

// collectSeldom is for a simulation. The handlers decode every answer afresh, so a large fleet makes garbage far faster
// than it keeps anything. The limit keeps the largest within a laptop's memory, unless GOMEMLIMIT has set another.
func collectSeldom() (restore func()) {
	percent, limit := debug.SetGCPercent(400), debug.SetMemoryLimit(-1)
	if limit == math.MaxInt64 {
		debug.SetMemoryLimit(4 << 30)
	}
	return func() {
		debug.SetGCPercent(percent)
		debug.SetMemoryLimit(limit)
	}
}

func verdict(violations []string, outcome, summary string) error {
	switch {
	case len(violations) > 0:
		return fmt.Errorf("the simulation found %s, first: %s",
			words.Count(len(violations), "broken promise"), violations[0])
	case outcome == sim.Refused:
		return badInput("%s", summary)
	case outcome != sim.Current && outcome != string(rotation.Succeeded):
		return fmt.Errorf("the simulated rotation ended %s: %s", outcome, summary)
	}
	return nil
}
