package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/noderoll/noderoll/examples"
	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/report"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/saved"
	"github.com/noderoll/noderoll/internal/sim"
	"github.com/noderoll/noderoll/internal/sim/scenario"
	"github.com/noderoll/noderoll/internal/view"
	"github.com/noderoll/noderoll/internal/words"
)

func simulateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "simulate [FILE]",
		Short: "Rehearse a rotation on a snapshot of your cluster, or run one on a made-up cluster",
		Long: "Run the stack's own state machine and handlers on a simulated account and cluster, and check\n" +
			"noderoll's promises after every call. FILE is from noderoll snapshot, or is a YAML or JSON scenario.\n" +
			"It needs no credentials and no network. With no file it plays the demo, a rotation of 30 nodes.",
		Example: "  noderoll simulate --max-surge 20% --report demo.html\n" +
			"  noderoll simulate cluster.json --new-image breaks-apps",
		Args: arguments("[FILE]"),
	}
	policies, output, page := addPolicyFlags(cmd), outputFlag(cmd), addReportFlag(cmd)
	rehearsing := addRehearsalFlags(cmd)
	seed := cmd.Flags().Uint64("seed", 1, "decides everything random; one seed gives one result")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := page.check(); err != nil {
			return err
		}
		given, err := policies.request(api.Rotate)
		if err != nil {
			return err
		}
		options, err := rehearsing.options(given, *seed)
		if err != nil {
			return err
		}
		name, text, err := readSimulated(args)
		if err != nil {
			return err
		}
		defer collectSeldom()()
		s := simulation{cmd, name, *seed, *output, page}
		switch snapshot, err := saved.Parse(text); {
		case err == nil:
			return s.rehearse(cmd.Context(), snapshot, options)
		case !errors.Is(err, saved.ErrNotSnapshot):
			return badInput("%s %w", name, err)
		}
		world, err := scenario.Parse(name, text)
		if err != nil {
			return err
		}
		if rehearsing.given() {
			return badInput("--new-image and --full-grace are for a snapshot, and %s is a scenario", name)
		}
		return s.play(cmd.Context(), world, sim.Options{
			Seed: *seed, Policy: given.Policy, MaxSurge: given.MaxSurge, MaxUnavailable: given.MaxUnavailable,
			Quick: true,
		})
	}
	return cmd
}

// readSimulated reads the file once, since it may be a pipe.
func readSimulated(args []string) (name string, text []byte, err error) {
	if len(args) == 0 {
		return "the demo", examples.Demo, nil
	}
	file, err := os.Open(args[0])
	if err == nil {
		defer func() { _ = file.Close() }()
		text, err = saved.ReadText(file)
	}
	if cause, ofPath := errors.AsType[*fs.PathError](err); ofPath {
		err = fmt.Errorf("cannot be read: %w", cause.Err)
	}
	// The shell makes the file before the command that is to fill it has run.
	if err == nil && len(text) == 0 {
		err = errors.New("is empty; if noderoll snapshot wrote it, that failed. A scenario needs at least {}")
	}
	if err != nil {
		return "", nil, badInput("%s %w", args[0], err)
	}
	return args[0], text, nil
}

// simulation is what a scenario and a snapshot are shown with.
type simulation struct {
	cmd    *cobra.Command
	name   string
	seed   uint64
	output format
	page   *reportFlag
}

// play is simulate for a scenario.
func (s simulation) play(ctx context.Context, world scenario.Scenario, options sim.Options) (err error) {
	var result sim.Result
	if s.output == asJSON {
		if result, err = sim.Run(ctx, world, options); err == nil {
			err = writeJSON(s.cmd.OutOrStdout(), result)
		}
	} else {
		result, err = showSimulation(ctx, view.NewScreen(s.cmd.OutOrStdout()), world, options)
	}
	if err != nil {
		return err
	}
	var violations []string
	for _, violation := range result.Violations {
		violations = append(violations, violation.String())
	}
	drawn := simulated(result.Outages, result.CostUSD, result.ExtraInstanceHours, result.PeakExtraInCluster)
	return joined(verdict(violations, result.Outcome, result.Summary), s.draw(result.Groups, drawn))
}

func simulated(outages []api.Outage, costUSD, extraHours float64, peakExtra int) *report.Simulation {
	figures := &report.Simulation{CostUSD: costUSD, ExtraInstanceHours: extraHours, PeakExtraInstances: peakExtra}
	for _, o := range outages {
		figures.Outages = append(figures.Outages, report.Outage{
			Workload: o.Workload, Duration: time.Duration(o.Seconds * float64(time.Second)), Ongoing: o.Ongoing,
		})
	}
	return figures
}

// draw writes the report, if one was asked for.
func (s simulation) draw(groups []sim.GroupResult, figures *report.Simulation) error {
	if !s.page.wanted() {
		return nil
	}
	page := report.Page{Source: fmt.Sprintf("Simulated: %s, seed %d", s.name, s.seed), Simulation: figures}
	for _, group := range groups {
		if group.Rotation != nil {
			page.Records = append(page.Records, report.NewRecord(group.Rotation, group.Nodes))
		}
	}
	return s.page.write(page)
}

func showSimulation(
	ctx context.Context, screen *view.Screen, world scenario.Scenario, options sim.Options,
) (sim.Result, error) {
	var recorded film
	showProgress := progress(screen)
	options.Observe = func(now time.Time, r rotation.Rotation) {
		if screen.Live() {
			recorded.add(now, &r)
			showProgress(now, r)
		} else {
			screen.Follow(now, &r)
		}
	}
	result, err := sim.Run(ctx, world, options)
	if err == nil {
		err = recorded.play(ctx, screen)
	}
	if err == nil {
		printResult(screen, result)
	}
	return result, err
}

func printResult(screen *view.Screen, result sim.Result) {
	for _, group := range result.Groups {
		if r := group.Rotation; r != nil {
			screen.Print(r.ChangedAt, r)
		} else {
			screen.Say(group.Summary)
		}
	}
	for _, d := range result.HookDrains {
		screen.Say(fmt.Sprintf("Hook drain of %s in %s: %s after %s, with %s to move; %s.",
			d.Instance, d.Group, d.Result, view.Seconds(d.Seconds), words.Count(d.Pods, "pod"), d.Why))
	}
	screen.SimulatedOutages(result.Outages)
	screen.Say(fmt.Sprintf("Simulated: %s in all, %s left outdated, %s killed, at most %s,",
		view.Seconds(result.TotalSeconds), words.Count(result.OldLeft, "node"), words.Count(result.PodsKilled, "pod"),
		words.Count(result.PeakExtraInCluster, "extra instance")))
	screen.Say(fmt.Sprintf("%.2f moves per pod, never under %d%% of pods Ready, $%.2f at list prices.",
		result.MovesPerPod, int(100*result.LowestReadyShare), result.CostUSD))
	for _, missed := range result.MissedEvents {
		screen.Say("Did not happen: " + missed)
	}
	for _, violation := range result.Violations {
		screen.Say("Broken promise: " + violation.String())
	}
	if len(result.Violations) == 0 {
		screen.Say("Every promise held.")
	}
}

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
