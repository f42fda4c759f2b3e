package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/noderoll/noderoll/internal/capacity"
	"github.com/noderoll/noderoll/internal/replacement"
)

const capacityHeight = 160.0

// The bands of the capacity chart, from the bottom. The first two take pods.
const (
	current = iota
	outdated
	draining
	launching
	bandCount
)

var bandClasses = [bandCount]string{"current", "outdated", "draining", "launching"}

// census counts a group's instances at one time.
type census struct {
	at    time.Time
	bands [bandCount]int
}

func (c census) upTo(band int) int {
	total := 0
	for _, n := range c.bands[:band+1] {
		total += n
	}
	return total
}

// censuses replays the nodes' milestones.
func censuses(record Record) []census {
	type change struct {
		at       time.Time
		band, by int
	}
	var changes []change
	during := func(band, by int, from, to time.Time) {
		if from.IsZero() {
			return
		}
		changes = append(changes, change{from, band, by})
		if !to.IsZero() {
			changes = append(changes, change{to, band, -by})
		}
	}
	var never time.Time
	for _, m := range record.Nodes {
		t := m.Times
		if m.IsSurplus() {
			continue // counted as the replacement of the node that was put back
		}
		gone := firstOf(t.Terminated, t.Ended)
		during(draining, 1, t.Cordoned, gone)
		launched, usable := t.Selected, firstOf(t.Cleared, t.Ended)
		if m.Strategy.Traits().Replacement == capacity.AfterTermination {
			launched, usable = t.Terminated, t.Ended
		}
		if m.Result == replacement.Returned {
			during(outdated, -1, t.Cordoned, t.Ended)
			if launched.Equal(t.Selected) {
				during(current, 1, t.Cleared, t.Ended)
			}
		} else {
			during(outdated, -1, firstOf(t.Cordoned, gone), never)
			during(current, 1, usable, never)
		}
		during(launching, 1, launched, usable)
	}
	slices.SortStableFunc(changes, func(a, b change) int { return a.at.Compare(b.at) })

	first := census{at: record.StartedAt}
	first.bands[outdated] = record.Totals.Replaced + record.Totals.Outdated
	first.bands[current] = max(0, record.Totals.Desired-first.bands[outdated])
	all := []census{first}
	for _, c := range changes {
		if last := all[len(all)-1]; c.at.After(last.at) {
			all = append(all, census{c.at, last.bands})
		}
		all[len(all)-1].bands[c.band] += c.by
	}
	return all
}

func drawCapacity(r group, a axis) g.Node {
	desired := r.Totals.Desired
	leastInService, mostExtra := r.censuses[0].upTo(outdated), 0
	for _, count := range r.censuses {
		leastInService = min(leastInService, count.upTo(outdated))
		mostExtra = max(mostExtra, count.upTo(launching)-desired)
	}
	top := max(1, desired+mostExtra)
	y := scale(top, capacityHeight)
	var levels, areas g.Group
	for n := 0; n <= top; n += roundStep(top, 5) {
		levels = append(levels, label(y(n), strconv.Itoa(n)))
	}
	// Each area reaches down to zero, and the lower ones are painted over it.
	for band := bandCount - 1; band >= 0; band-- {
		areas = append(areas, area(r, band, a, y))
	}
	return g.Group{
		h.P(g.Textf("noderoll left at least %d of %d nodes in service, with at most %d extra.",
			leastInService, desired, mostExtra)),
		legend(key{"current", "up to date"}, key{"outdated", "outdated, in service"}, key{"draining", "cordoned"},
			key{"launching", "replacement on its way"}, key{"desired", "desired capacity"}),
		chart("Instances over time", a, capacityHeight, levels,
			append(areas, path("desired", fmt.Sprintf("M0 %.1fH%.0f", y(desired), plotWidth)))),
		note("Worked out from each node's recorded times, not sampled. " +
			"A replacement counts from when its old node was cleared to go."),
	}
}

// scale maps 0..top instances to y.
func scale(top int, height float64) func(int) float64 {
	return func(n int) float64 { return height * (1 - float64(min(max(0, n), top))/float64(top)) }
}

// area draws a band and those below it as one shape.
func area(r group, band int, a axis, y func(int) float64) g.Node {
	var outline strings.Builder
	fmt.Fprintf(&outline, "M%.1f %.0f", a.x(r.StartedAt), y(0))
	for i, count := range r.censuses {
		if i == 0 || count.upTo(band) != r.censuses[i-1].upTo(band) {
			fmt.Fprintf(&outline, "H%.1fV%.1f", a.x(count.at), y(count.upTo(band)))
		}
	}
	fmt.Fprintf(&outline, "H%.1fV%.0fZ", a.x(r.end), y(0))
	return path(bandClasses[band], outline.String())
}
