package report

import (
	"strconv"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/view"
)

// groups has a line for each group on the cluster's time axis. A line opens on the group's detail.
func groups(c cluster) g.Node {
	if len(c.groups) == 0 {
		return nil
	}
	if len(c.groups) == 1 {
		return detail(c.groups[0], h.H2, nil)
	}
	const screenful = 15
	var lines g.Group
	for i, r := range c.groups {
		if i%screenful == 0 {
			lines = append(lines, h.Div(h.Class("line times"), ruler(c.axis(r))))
		}
		var blocked g.Node
		if blockers := obstacles(r); len(blockers) > 0 {
			blocked = g.Group{h.H3(text("What blocked")), listObstacles(blockers, false)}
		}
		lines = append(lines, h.Details(h.Class("group"), line(r, c.axis(r)), h.Section(detail(r, h.H3, blocked))))
	}
	return g.Group{
		h.H2(text("Groups")),
		note("In the order in which they started. Open one for its detail."),
		legend(key{"current", "up to date"}, key{"outdated", "outdated"}, key{"blocked", "a node is blocked"}),
		lines,
	}
}

// line shows when the rotation ran, filling up as its nodes are replaced.
func line(r group, a axis) g.Node {
	const height, blockedHeight = 18.0, 5.0
	// A rotation that is over in a moment still shows.
	const leastWidth = 3
	left := min(a.x(r.StartedAt), plotWidth-leastWidth)
	shapes := g.Group{
		bar("outdated", left, max(a.x(r.end), left+leastWidth), 0, height),
		area(r, current, a, scale(max(1, r.Totals.Desired), height)),
	}
	for i := range r.Nodes {
		if held, ok := view.HoldUp(&r.Nodes[i], r.end); ok {
			shapes = append(shapes, bar("blocked", a.x(held.Since), a.x(held.Until), 0, blockedHeight))
		}
	}
	return h.Summary(h.Class("line"),
		h.B(text(r.Group)), h.Span(stateClass(r.state), text(r.state)),
		h.Span(h.Class("amount"), text(view.Progress(r.Rotation))),
		h.Span(h.Class("amount"), text(view.Span(r.end.Sub(r.StartedAt)))),
		plot("Nodes up to date over time", a, height, shapes))
}

// detail's charts fill the width with the one rotation, and keep the times of the cluster's clock.
func detail(r group, heading func(...g.Node) g.Node, blocked g.Node) g.Node {
	a := newAxis(r.origin, r.StartedAt, r.end)
	started := r.StartedAt.UTC().Format("2006-01-02 15:04:05 MST")
	if r.RequestedBy != "" {
		started += ", asked for by " + r.RequestedBy
	}
	return g.Group{
		blocked,
		heading(text("Capacity")), drawCapacity(r, a),
		heading(text("Timeline")), drawTimeline(r, a),
		heading(text("Record")),
		h.Dl(h.Class("facts"),
			term("Target", r.Target.String()), term("Started", started), term("Rotation", r.ID+", run by "+r.Runner),
			term("Nodes at a time", strconv.Itoa(r.Totals.Slots)), term("Evictions", strconv.Itoa(r.Totals.Evictions))),
		g.Map(r.Notices, func(n rotation.Notice) g.Node {
			return h.P(h.Span(h.Class("soft"), text(n.At.UTC().Format("15:04:05 MST"))), g.Text(" "), text(n.Text))
		}),
		h.Details(h.Summary(text("Policy")), h.Pre(g.Text(r.policy))),
	}
}
