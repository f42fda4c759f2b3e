package cli

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/report"
	"github.com/noderoll/noderoll/internal/saved"
	"github.com/noderoll/noderoll/internal/sim"
	"github.com/noderoll/noderoll/internal/sim/rehearsal"
	"github.com/noderoll/noderoll/internal/sim/scenario"
	"github.com/noderoll/noderoll/internal/strictyaml"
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
	ended := answer.Groups[slices.IndexFunc(answer.Groups, func(g api.RehearsedGroup) bool {
		return g.Outcome == answer.Outcome
	})]
	return joined(verdict(answer.Violations, ended.Outcome, ended.Summary), err, s.draw(groups, drawnRehearsal(answer)))
}

func drawnRehearsal(answer api.Rehearsal) *report.Simulation {
	drawn := &report.Simulation{
		Outages: drawnOutages(answer.Outages), CostUSD: answer.CostUSD, ExtraInstanceHours: answer.ExtraInstanceHours,
		PeakExtraInstances: answer.PeakExtraInstances, Violations: answer.Violations, Assumptions: answer.Assumptions,
	}
	for _, g := range lists.Where(answer.Groups, func(g api.RehearsedGroup) bool { return g.Outcome == sim.Refused }) {
		drawn.Refused = append(drawn.Refused, report.Refusal{Group: g.Group, Why: g.Summary})
	}
	return drawn
}
