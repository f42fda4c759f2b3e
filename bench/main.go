// Command bench rotates simulated fleets with noderoll and with models of two other tools, at equal surge.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"slices"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"

	"github.com/noderoll/noderoll/internal/policy"
)

const (
	runsAtOnce = 2
	// largeNodes is the size from which a fleet takes minutes to simulate.
	largeNodes = 1000
)

// results is what the JSON file holds.
type results struct {
	Runs    []run    `json:"runs"`
	Blocked *blocked `json:"blocked,omitempty"`
}

type settings struct {
	fleets, tools              []string
	seeds, largeSeeds          []uint
	maxNodes, random, clusters int
	randomSeed                 uint64
	surge                      *policy.Amount
	out                        string
}

func main() {
	serveIfFunction()
	// The simulated world is large and long-lived. The handlers' processes keep Go's default.
	debug.SetGCPercent(300)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	status := command(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(status)
}

// command returns 1 if noderoll broke a promise or a run failed, and 2 for bad input.
func command(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	s, err := parse(args, stderr)
	if errors.Is(err, pflag.ErrHelp) {
		return 0
	}
	var fleets []fleet
	if err == nil {
		fleets, err = s.chooseFleets()
	}
	if err != nil {
		fmt.Fprintln(stderr, "bench:", err)
		return 2
	}
	all, err := s.measure(ctx, fleets, stderr)
	if err == nil {
		err = errors.Join(s.publish(all, stdout), all.verdict())
	}
	if err != nil {
		fmt.Fprintln(stderr, "bench:", err)
		return 1
	}
	return 0
}

func parse(args []string, stderr io.Writer) (settings, error) {
	var s settings
	var surge policy.Amount
	flags := pflag.NewFlagSet("bench", pflag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.StringSliceVar(&s.fleets, "fleets", nil,
		"`names` from bench/fleets, patterns such as '*-30', scenario files, or "+blockedName+" (default: all)")
	flags.StringSliceVar(&s.tools, "tools", tools, "the tools' `names`")
	flags.UintSliceVar(&s.seeds, "seeds", []uint{1, 2, 3, 4, 5}, "the `seeds` to run each fleet with")
	flags.UintSliceVar(&s.largeSeeds, "large-seeds", []uint{1}, "the `seeds` for fleets of 1,000 nodes or more")
	flags.IntVar(&s.maxNodes, "max-nodes", 5000, "leave out fleets with more nodes")
	flags.Var(&surge, "max-surge", "use this surge on every fleet, such as 3 or 20%")
	flags.IntVar(&s.random, "random", 0, "generate this many fleets, run them, and save them in the output directory")
	flags.IntVar(&s.clusters, "random-clusters", 0, "the same, for clusters of several groups with every default on")
	flags.Uint64Var(&s.randomSeed, "random-seed", 1, "the seed of the first generated fleet; the others count on from it")
	flags.StringVar(&s.out, "out", "build/bench", "the `directory` for results.md, results.json and chart.svg")
	if err := flags.Parse(args); err != nil {
		return s, err
	}
	if flags.Changed("max-surge") {
		s.surge = &surge
	}
	if len(s.fleets) == 0 && s.random+s.clusters == 0 {
		s.fleets = []string{"*"}
	}
	switch unknown := slices.IndexFunc(s.tools, func(name string) bool { return !slices.Contains(tools, name) }); {
	case flags.NArg() > 0:
		return s, fmt.Errorf("unexpected argument %q; name fleets with --fleets", flags.Arg(0))
	case unknown >= 0:
		return s, fmt.Errorf("there is no tool %q; choose from %v", s.tools[unknown], tools)
	case len(s.tools) == 0:
		return s, fmt.Errorf("--tools is empty; choose from %v", tools)
	case s.random < 0 || s.clusters < 0:
		return s, errors.New("--random is negative, or --random-clusters is")
	}
	return s, os.MkdirAll(s.out, 0o750)
}

func (s settings) measure(ctx context.Context, fleets []fleet, progress io.Writer) (results, error) {
	var all results
	var jobs []func(context.Context) (string, error)
	for _, f := range fleets {
		if f.name == blockedName {
			all.Blocked = &blocked{}
			jobs = append(jobs, func(ctx context.Context) (string, error) { return blockedName, all.Blocked.measure(ctx, f) })
			continue
		}
		seeds := s.seeds
		if f.NodeCount() >= largeNodes {
			seeds = s.largeSeeds
		}
		for _, tool := range tools {
			if !slices.Contains(s.tools, tool) {
				continue
			}
			for _, seed := range seeds {
				i := len(all.Runs)
				all.Runs = append(all.Runs, run{Fleet: f.name, Tool: tool, Seed: uint64(seed)})
				jobs = append(jobs, func(ctx context.Context) (string, error) {
					return all.Runs[i].String(), all.Runs[i].measure(ctx, f)
				})
			}
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runsAtOnce)
	finished := make(chan string)
	var err error
	go func() {
		for _, job := range jobs {
			group.Go(func() error {
				began := time.Now()
				name, err := job(ctx)
				if err != nil {
					return fmt.Errorf("%s: %w", name, err)
				}
				finished <- fmt.Sprintf("%s (%.1f s here)", name, time.Since(began).Seconds())
				return nil
			})
		}
		err = group.Wait()
		close(finished)
	}()
	for line := range finished {
		fmt.Fprintln(progress, line)
	}
	return all, err
}

func (s settings) publish(all results, stdout io.Writer) error {
	text := markdown(all)
	fmt.Fprint(stdout, text)
	data, err := json.MarshalIndent(all, "", "  ")
	return errors.Join(err, s.save("results.md", []byte(text)), s.save("results.json", data),
		s.save("chart.svg", chart(summarize(all.Runs))))
}

func (s settings) save(name string, data []byte) error {
	return os.WriteFile(filepath.Join(s.out, name), data, 0o600)
}

// verdict judges noderoll alone. What a model does wrong is in the table.
func (all results) verdict() error {
	var faults []error
	for _, r := range all.Runs {
		switch {
		case r.Tool != noderoll:
		case len(r.Violations) > 0:
			faults = append(faults, fmt.Errorf("%s: %s", r, r.Violations[0]))
		case !r.OK():
			faults = append(faults, fmt.Errorf("%s: ended %s: %s", r, r.Outcome, r.Summary))
		}
	}
	return errors.Join(faults...)
}
