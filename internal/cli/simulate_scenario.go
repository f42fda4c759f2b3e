package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/report"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/sim"
	"github.com/noderoll/noderoll/internal/sim/scenario"
	"github.com/noderoll/noderoll/internal/view"
	"github.com/noderoll/noderoll/internal/words"
)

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
	drawn := &report.Simulation{
		Outages: drawnOutages(result.Outages), CostUSD: result.CostUSD, ExtraInstanceHours: result.ExtraInstanceHours,
		PeakExtraInstances: result.PeakExtraInCluster, Violations: violations,
	}
	for _, g := range lists.Where(result.Groups, func(g sim.GroupResult) bool { return g.Outcome == sim.Refused }) {
		drawn.Refused = append(drawn.Refused, report.Refusal{Group: g.Group, Why: g.Summary})
	}
	return joined(verdict(violations, result.Outcome, result.Summary), s.draw(result.Groups, drawn))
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
