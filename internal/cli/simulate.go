package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"runtime/debug"
	"strings"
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
			"noderoll's promises after every write. FILE is from noderoll snapshot, or is a YAML or JSON scenario;\n" +
			"- is standard input. With no file it plays the demo, a rotation of 30 nodes. It needs no credentials\n" +
			"and no network.",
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
		name, text, err := readSimulated(cmd, args)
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

// readSimulated reads the file once, since it may be a pipe. The name - stands for standard input.
func readSimulated(cmd *cobra.Command, args []string) (name string, text []byte, err error) {
	switch {
	case len(args) == 0:
		return "the demo", examples.Demo, nil
	case args[0] == "-":
		name = "standard input"
		text, err = saved.ReadText(cmd.InOrStdin())
	default:
		name = args[0]
		text, err = readTextFile(name)
	}
	if cause, ofPath := errors.AsType[*fs.PathError](err); ofPath {
		err = fmt.Errorf("cannot be read: %w", cause.Err)
	}
	// The shell makes the file before the command that is to fill it has run.
	if err == nil && len(text) == 0 {
		err = errors.New("is empty; if noderoll snapshot wrote it, that failed. A scenario needs at least {}")
	}
	if err != nil {
		return "", nil, badInput("%s %w", name, err)
	}
	return name, text, nil
}

func readTextFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return saved.ReadText(file)
}

// simulation is what a scenario and a snapshot are shown with.
type simulation struct {
	cmd    *cobra.Command
	name   string
	seed   uint64
	output format
	page   *reportFlag
}

func drawnOutages(outages []api.Outage) (drawn []report.Outage) {
	for _, o := range outages {
		drawn = append(drawn, report.Outage{
			Workload: strings.TrimSpace(o.Kind + " " + o.Workload),
			Duration: time.Duration(o.Seconds * float64(time.Second)), Ongoing: o.Ongoing,
		})
	}
	return drawn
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

// collectSeldom is for a simulation. The handlers decode every answer afresh, so a large fleet makes garbage far faster
// than it keeps anything. The limit keeps the largest within a laptop's memory, unless GOMEMLIMIT has set another.
func collectSeldom() (restore func()) {
	percent, limit := debug.SetGCPercent(200), debug.SetMemoryLimit(-1)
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
