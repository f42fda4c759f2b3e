package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/forecast"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/words"
)

// Forecast prints what a rotation would do. Every hold, blocker and outage is given; longer lists are cut short.
func (s *Screen) Forecast(f api.Forecast) {
	width, _ := s.size()
	s.replace(planLines(f, width))
}

// Outages prints each workload that a rotation would leave with no Ready pod for a time.
func (s *Screen) Outages(f api.Forecast) {
	width, _ := s.size()
	if lines := outageLines(f, width); len(lines) > 0 {
		s.replace(append(lines, ""))
	}
}

func outageLines(f api.Forecast, width int) []string {
	outages := lists.Where(f.Disruptions, func(d api.Finding) bool { return d.Code == forecast.SingleReplica })
	return findings(warn.Render("Will have no Ready pod for a time"), outages, len(outages), width)
}

func planLines(f api.Forecast, width int) []string {
	group := bold.Render(Text(f.Group)) + "  "
	obstacles := append(findings(warn.Render("Will wait to start"), f.Holds, len(f.Holds), width),
		findings(bad.Render("Will block"), f.Blockers, len(f.Blockers), width)...)
	switch {
	case f.Refusal != "":
		return wrap(width, "", group+bad.Render("cannot be rotated: ")+Text(f.Refusal))
	case len(f.Nodes) == 0:
		return append(wrap(width, "", group+good.Render("up to date")+" with "+Text(f.Target.String())), obstacles...)
	}
	lines := []string{group + fmt.Sprintf("%d of %s outdated", len(f.Nodes), words.Count(f.Instances, "node"))}
	field := func(label string, values ...string) { lines = append(lines, fieldLines(width, label, values...)...) }
	field("target", f.Target.String())
	field("why", reasons(f.Nodes)...)
	field("order", order(f.Nodes))
	bounds := rotation.Bounds{Surge: f.MaxSurge, Unavailable: f.MaxUnavailable, Overlap: f.MaxOverlap, InUnits: f.Weighted}
	field("pace", "up to "+bounds.String())
	if f.LimitTooSmall != "" {
		field("", f.LimitTooSmall)
	}

	const mostDisruptions = 5
	lines = append(lines, obstacles...)
	lines = append(lines, outageLines(f, width)...)
	others := lists.Where(f.Disruptions, func(d api.Finding) bool { return d.Code != forecast.SingleReplica })
	lines = append(lines, findings(warn.Render("Will be disrupted"), others, mostDisruptions, width)...)
	if len(f.Holds)+len(f.Blockers)+len(f.Disruptions) == 0 {
		lines = append(lines, "  "+good.Render("Nothing in sight would block it or be disrupted."))
	}
	return lines
}

func fieldLines(width int, label string, values ...string) (lines []string) {
	for _, value := range values {
		lines = append(lines, wrap(width, "  "+faint.Render(pad(label, 8)), Text(value))...)
		label = ""
	}
	return lines
}

// Estimate prints the time and cost of the forecasts that have outdated nodes, of which there must be one.
func (s *Screen) Estimate(forecasts []api.Forecast) {
	width, _ := s.size()
	if why := forecasts[0].NoEstimate; why != "" {
		s.replace(append([]string{""}, wrap(width, "", warn.Render("No estimate of time and cost: ")+Text(why))...))
		return
	}
	about := func(seconds int) string { return roughly(time.Duration(seconds) * time.Second) }
	times := []string{about(forecasts[0].TotalSeconds) + " in all, once nothing holds it back"}
	var cost, hours float64
	for _, f := range forecasts {
		cost, hours = cost+f.CostUSD, hours+f.ExtraInstanceHours
		if f.RehearsedOutcome != string(rotation.Succeeded) {
			times = append(times, fmt.Sprintf("%s: %s, and ends %s: %s",
				f.Group, about(f.Seconds), f.RehearsedOutcome, f.RehearsedSummary))
		} else if len(forecasts) > 1 {
			times = append(times, f.Group+": "+about(f.Seconds))
		}
	}
	lines := []string{"", bold.Render("Estimate") + "  from a rehearsal on a simulated copy of the cluster"}
	lines = append(lines, fieldLines(width, "time", times...)...)
	s.replace(append(lines, fieldLines(width, "cost",
		fmt.Sprintf("about $%.3f at list prices, plus %.1f extra instance-hours", cost, hours))...))
}

// grouped gathers the items that share a key, in order of first appearance.
func grouped[T any](items []T, key func(T) string) [][]T {
	var groups [][]T
	index := map[string]int{}
	for _, item := range items {
		i, seen := index[key(item)]
		if !seen {
			i, index[key(item)] = len(groups), len(groups)
			groups = append(groups, nil)
		}
		groups[i] = append(groups[i], item)
	}
	return groups
}

// reasons gives each reason once, the commonest first.
func reasons(nodes []api.ForecastNode) []string {
	const most = 5
	groups := grouped(nodes, func(n api.ForecastNode) string { return n.Why })
	slices.SortStableFunc(groups, func(a, b []api.ForecastNode) int { return len(b) - len(a) })
	var lines []string
	rest := len(nodes)
	for _, same := range groups[:min(most, len(groups))] {
		lines = append(lines, words.Count(len(same), "node")+": "+same[0].Why)
		rest -= len(same)
	}
	if rest > 0 {
		lines = append(lines, words.Count(rest, "node")+": other reasons"+seeJSON)
	}
	return lines
}

const seeJSON = " (see --output json)"

func order(nodes []api.ForecastNode) string {
	const most = 30
	var names []string
	for _, n := range nodes[:min(most, len(nodes))] {
		names = append(names, shorten(cmp.Or(n.Node, n.Instance)))
	}
	if len(nodes) > most {
		return fmt.Sprintf("%s and %d more%s", strings.Join(names, ", "), len(nodes)-most, seeJSON)
	}
	return strings.Join(names, ", ")
}

// findings gives each fix once, below at most so many of the findings that have that fix.
func findings(title string, all []api.Finding, most, width int) []string {
	if len(all) == 0 {
		return nil
	}
	lines := []string{"", "  " + title}
	for _, same := range grouped(all, func(f api.Finding) string { return f.Fix }) {
		for _, f := range same[:min(most, len(same))] {
			what := f.What
			switch {
			case f.Pods > 1:
				what += fmt.Sprintf(" (%d pods, the first on %s)", f.Pods, shorten(f.Node))
			case f.Node != "":
				what += " (on " + shorten(f.Node) + ")"
			}
			lines = append(lines, wrap(width, "  - ", Text(what))...)
		}
		if len(same) > most {
			lines = append(lines, fmt.Sprintf("  - and %d more%s", len(same)-most, seeJSON))
		}
		if fix := same[0].Fix; fix != "" {
			lines = append(lines, wrap(width, "    fix: ", Text(fix))...)
		}
	}
	return lines
}
