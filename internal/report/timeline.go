package report

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"
	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/noderoll/noderoll/internal/replacement"
	"github.com/noderoll/noderoll/internal/view"
)

const (
	mostNamedLanes = 60
	lanesPerPart   = 50
	namedLane      = 16.0
	// crowdedHeight is shared by all lanes when they are too many to name.
	crowdedHeight = 400.0
	longestLabel  = 19
)

// phase is a stretch of one node's replacement.
type phase struct {
	class, name string
	from, to    time.Time
}

// phases cuts a node's replacement at its milestones. One that it never reached gives an empty phase.
func phases(m *replacement.Node, end time.Time) []phase {
	t := m.Times
	ended := firstOf(t.Ended, end)
	terminated := firstOf(t.Terminated, ended)
	drained := firstOf(t.Drained, terminated)
	cordoned := firstOf(t.Cordoned, drained)
	all := []phase{
		{"launching", "waiting", t.Selected, cordoned},
		{"draining", "draining", cordoned, drained},
		{"ending", "ending", drained, ended},
	}
	if held, ok := view.HoldUp(m, end); ok {
		all = append(all, phase{"blocked", "blocked", held.Since, held.Until})
	}
	return all
}

// drawTimeline gives each node a lane. Lanes that are too thin to name are repeated below, a screenful at a time.
func drawTimeline(r group, whole axis) g.Node {
	if len(r.Nodes) == 0 {
		return h.P(text("No node was moved."))
	}
	var parts g.Group
	if len(r.Nodes) > mostNamedLanes {
		for nodes := range slices.Chunk(r.Nodes, lanesPerPart) {
			from, to := r.end, r.StartedAt
			for _, m := range nodes {
				from, to = earlier(from, m.Times.Selected), later(to, firstOf(m.Times.Ended, r.end))
			}
			before := len(parts) * lanesPerPart
			parts = append(parts, h.Details(
				h.Summary(g.Textf("Nodes %d to %d", before+1, before+len(nodes))),
				lanes(nodes, newAxis(r.origin, from, to), r.end)))
		}
	}
	return g.Group{
		legend(key{"launching", "waiting for its replacement"}, key{"draining", "draining"},
			key{"ending", "drained, ending"}, key{"blocked", "blocked"}),
		lanes(r.Nodes, whole, r.end),
		note("A lane for each node, in the order chosen. Point at one for its times."),
		h.Div(h.Class("parts"), parts),
	}
}

func lanes(nodes []replacement.Node, a axis, end time.Time) g.Node {
	crowded := len(nodes) > mostNamedLanes
	pitch, gap := namedLane, 4.0
	if crowded {
		pitch, gap = crowdedHeight/float64(len(nodes)), 0
	}
	every := roundStep(len(nodes), 10)
	var labels, drawn g.Group
	for i := range nodes {
		m, top := &nodes[i], pitch*float64(i)
		// A lane is at least a pixel high, and the next is drawn over its excess.
		drawn = append(drawn, lane(m, a, end, top+gap/2, max(1, pitch-gap)))
		middle := top + pitch/2
		if !crowded {
			labels = append(labels, label(middle, laneName(m)))
		} else if i == 0 || (i+1)%every == 0 {
			labels = append(labels, label(middle, "node "+strconv.Itoa(i+1)))
		}
		// A mark in the margin shows even where the lane is a hairline.
		if len(view.Obstacles(m, end)) > 0 {
			labels = append(labels, mark(middle))
		}
	}
	return chart("Each node's steps over time", a, pitch*float64(len(nodes)), labels, drawn)
}

func lane(m *replacement.Node, a axis, end time.Time, y, height float64) g.Node {
	facts := []string{m.String() + " (" + m.Instance + ", " + m.Zone + "): " + view.Result(m)}
	var bars g.Group
	for _, p := range phases(m, end) {
		if p.to.After(p.from) {
			bars = append(bars, bar(p.class, a.x(p.from), a.x(p.to), y, height))
			facts = append(facts, p.name+" "+view.Span(p.to.Sub(p.from)))
		}
	}
	return g.El("g", g.El("title", text(strings.Join(facts, ", "))), bars)
}

// laneName keeps the end of a long name, which is where the nodes of a group differ.
func laneName(m *replacement.Node) string {
	name := view.ShortName(m)
	if excess := ansi.StringWidth(name) - longestLabel; excess > 0 {
		return ansi.TruncateLeft(name, excess+1, "…")
	}
	return name
}
