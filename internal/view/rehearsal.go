package view

import (
	"fmt"
	"strings"
	"time"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/words"
)

// mostListed is how many entries of a simulation's list are printed.
const mostListed = 10

// Seconds is Span for a number of seconds.
func Seconds(seconds float64) string { return Span(time.Duration(seconds * float64(time.Second))) }

// Clear takes away what Transient has shown.
func (s *Screen) Clear() { s.replace(nil) }

// Rehearsal prints the answers of a rehearsal of the named snapshot.
func (s *Screen) Rehearsal(name string, r api.Rehearsal) {
	width, _ := s.size()
	lines := wrap(width, "", Text(fmt.Sprintf("Rehearsal of %s, taken %s. Every figure is simulated.",
		name, r.TakenAt.UTC().Format("2006-01-02 15:04 UTC"))))
	lines = append(lines, "")
	for _, g := range r.Groups {
		outcome := g.Outcome
		if g.Seconds > 0 {
			outcome += " in " + Seconds(g.Seconds)
		}
		lines = append(lines, wrap(width, "", bold.Render(Text(g.Group))+"  "+Text(outcome+": "+g.Summary))...)
	}
	lines = append(lines, "")
	if r.Replaced+r.OldLeft == 0 {
		const advice = "Nothing is outdated. To rehearse the next change of image, add --new-image good."
		s.replace(append(lines, wrap(width, "", advice)...))
		return
	}
	field := func(label, value string) { lines = append(lines, fieldLines(width, label, value)...) }
	updated := r.Replaced - r.Rebalanced
	work := fmt.Sprintf("replacing %d of %s", updated, words.Count(updated+r.OldLeft, "outdated node"))
	if r.Rebalanced > 0 {
		work += fmt.Sprintf(", and %d more to even out the zones", r.Rebalanced)
	}
	field("time", Seconds(r.Seconds)+" in all, "+work)
	field("blocked", orNone(len(r.Blockers), "node"))
	field("outages", orNone(len(r.Outages), "workload"))
	field("cost", fmt.Sprintf("$%.3f at list prices, plus %.1f instance-hours on at most %s",
		r.CostUSD, r.ExtraInstanceHours, words.Count(r.PeakExtraInstances, "extra instance")))

	lines = append(lines, listLines(width, bad.Render("Blocked"), r.Blockers, describeObstacle)...)
	lines = append(lines, listLines(width, warn.Render("Held up"), r.Delays, describeObstacle)...)
	lines = append(lines, listLines(width, warn.Render(outagesTitle), r.Outages, describeOutage)...)
	lines = append(lines, listLines(width, bad.Render("Broken promises"), r.Violations, Text)...)
	lines = append(lines, "", "  "+faint.Render("Assumed"))
	for _, assumption := range r.Assumptions {
		lines = append(lines, wrap(width, "  - ", Text(assumption))...)
	}
	s.replace(lines)
}

const outagesTitle = "No Ready pod"

// SimulatedOutages prints the workloads that a simulation left with no Ready pod for a time.
func (s *Screen) SimulatedOutages(outages []api.Outage) {
	if width, _ := s.size(); len(outages) > 0 {
		s.replace(append(listLines(width, warn.Render(outagesTitle), outages, describeOutage), ""))
	}
}

func orNone(count int, noun string) string {
	if count == 0 {
		return "none"
	}
	return words.Count(count, noun)
}

func describeObstacle(o api.Obstacle) string {
	if o.Seconds > 0 {
		return o.What + " (for " + Seconds(o.Seconds) + ")"
	}
	return o.What
}

func describeOutage(o api.Outage) string {
	text := strings.TrimSpace(o.Kind+" "+o.Workload) + " for " + Seconds(o.Seconds)
	if o.Ongoing {
		return text + ", and still at the end"
	}
	return text
}

func listLines[T any](width int, title string, items []T, describe func(T) string) []string {
	if len(items) == 0 {
		return nil
	}
	lines := []string{"", "  " + title}
	for _, item := range lists.First(items, mostListed) {
		lines = append(lines, wrap(width, "  - ", Text(describe(item)))...)
	}
	if len(items) > mostListed {
		lines = append(lines, fmt.Sprintf("  - and %d more%s", len(items)-mostListed, seeJSON))
	}
	return lines
}
