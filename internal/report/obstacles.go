package report

import (
	"cmp"
	"slices"
	"strings"
	"time"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/replacement"
	"github.com/noderoll/noderoll/internal/view"
)

// obstacle is something that blocked a node or a whole rotation, or that was forced.
type obstacle struct {
	weight weight
	// node is empty if the obstacle is the rotation's.
	group, node       string
	verdict, why, fix string
	// at is on the cluster's clock.
	at, lasted time.Duration
	// unstarted is set for a node that was never selected, and so has no times.
	unstarted bool
}

// weight orders obstacles by how much they ask of the reader, the most first.
type weight int

const (
	blockingNow weight = iota
	endedRotation
	skippedOrForced
	passed
)

// obstacles lists what weighs most first, and then what lasted longest.
func obstacles(groups ...group) []obstacle {
	var all []obstacle
	for _, r := range groups {
		all = append(all, rotationObstacles(r)...)
		for i := range r.Nodes {
			if o := nodeObstacle(r, &r.Nodes[i]); o.why != "" {
				all = append(all, o)
			}
		}
		all = append(all, unstarted(r)...)
	}
	slices.SortStableFunc(all, func(a, b obstacle) int {
		return cmp.Or(cmp.Compare(a.weight, b.weight), cmp.Compare(b.lasted, a.lasted))
	})
	return all
}

func rotationObstacles(r group) []obstacle {
	var all []obstacle
	add := func(verdict, why string, at time.Time) {
		all = append(all, obstacle{
			weight: endedRotation, group: r.Group, verdict: verdict, why: why, at: at.Sub(r.origin),
		})
	}
	if r.Undo != nil {
		add("Gave up", cmp.Or(r.Gist, r.Undo.Reason), r.Undo.Since)
	} else if gist := view.Gist(r.Rotation); gist != "" && len(r.Skipped)+len(r.Problems) == 0 {
		add(r.state, gist, r.end)
	}
	for _, problem := range r.Problems {
		add("Problem", problem, r.end)
	}
	for _, wait := range []reason.Wait{r.CallFailure, r.Wait} {
		if !r.Ended() && wait.Fix != "" {
			all = append(all, obstacle{
				weight: blockingNow, group: r.Group, verdict: "Still waiting", why: wait.Message, fix: wait.Fix,
				at: wait.Since.Sub(r.origin), lasted: r.end.Sub(wait.Since),
			})
		}
	}
	return all
}

// nodeObstacle has no why if nothing stood in the node's way.
func nodeObstacle(r group, m *replacement.Node) obstacle {
	o := obstacle{
		weight: passed, verdict: "Held up", group: r.Group, node: view.ShortName(m),
		why: strings.Join(view.Obstacles(m, r.end), "; "), at: firstOf(m.Times.Cordoned, m.Times.Selected).Sub(r.origin),
	}
	held, wasHeld := view.HoldUp(m, r.end)
	if wasHeld {
		o.at, o.lasted = held.Since.Sub(r.origin), held.Until.Sub(held.Since)
	}
	switch {
	case m.Blocked != "":
		o.weight, o.verdict = skippedOrForced, "Skipped"
	case wasHeld && m.Result == "" && held.Until.Equal(r.end):
		o.weight, o.verdict, o.fix = blockingNow, "Still blocked", m.Wait.Fix
	case len(m.Forced) > 0:
		o.weight, o.verdict, o.why = skippedOrForced, "Forced", strings.TrimPrefix(o.why, "forced: ")
	}
	return o
}

// unstarted lists the nodes that were skipped without being selected, which have no record of their own.
func unstarted(r group) []obstacle {
	var all []obstacle
	for _, skip := range r.Skipped {
		if skip.Unstarted {
			all = append(all, obstacle{
				weight: skippedOrForced, verdict: "Skipped", group: r.Group, node: skip.Instance, why: skip.Reason,
				unstarted: true,
			})
		}
	}
	return all
}

func listObstacles(all []obstacle, nameGroups bool) g.Node {
	if len(all) == 0 {
		return h.P(text("No node was blocked, and nothing was forced."))
	}
	return shortList("findings", g.Map(all, func(o obstacle) g.Node {
		when := "at " + view.Span(o.at)
		if o.unstarted {
			when = "never selected"
		} else if o.lasted > 0 {
			when += " for " + view.Span(o.lasted)
		}
		where := []string{o.node, when}
		if nameGroups {
			where = slices.Insert(where, 0, o.group)
		}
		return h.Li(
			h.P(h.B(g.If(o.weight != passed, h.Class("bad")), text(o.verdict+":")), g.Text(" "), text(o.why)),
			g.If(o.fix != "", h.P(text("What you can do: "+o.fix))),
			note(strings.Join(lists.Without(where, ""), " · ")))
	}))
}
