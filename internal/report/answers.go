package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	g "maragu.dev/gomponents"
	h "maragu.dev/gomponents/html"

	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/view"
	"github.com/noderoll/noderoll/internal/words"
)

// answers is the top of the page, which speaks of the whole cluster.
func answers(c cluster, simulated *Simulation) g.Node {
	blockers := obstacles(c.groups...)
	all := g.Group{
		headline(c),
		h.Dl(h.Class("figures"), recordedFigures(c, blockers), simulatedFigures(simulated)),
		costNote(simulated),
		g.If(c.gapsCut, note("These rotations did not all run together. Times leave out the gaps of over an hour.")),
		h.H2(text("What blocked")),
		listObstacles(blockers, len(c.groups) > 1),
	}
	if simulated != nil {
		all = append(all, outages(simulated.Outages), refusals(simulated.Refused),
			sentences("Broken promises", "findings bad", simulated.Violations),
			sentences("Assumptions", "assumptions", simulated.Assumptions))
	}
	return all
}

// headline counts the groups in each state, with the successes last.
func headline(c cluster) g.Node {
	counts := map[string]int{}
	for _, r := range c.groups {
		counts[r.state]++
	}
	const succeeded = string(rotation.Succeeded)
	states := slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(lists.TrueFirst(a != succeeded, b != succeeded), cmp.Compare(a, b))
	})
	return h.H1(h.Span(text(c.subject())), g.Map(states, func(state string) g.Node {
		shown := state
		if len(states) > 1 {
			shown = fmt.Sprintf("%d %s", counts[state], state)
		}
		return g.Group{g.Text(" "), h.Span(stateClass(state), text(shown))}
	}))
}

func stateClass(state string) g.Node {
	switch state {
	case string(rotation.Succeeded):
		return h.Class("good")
	case string(rotation.Deferred), "Rotating", "Paused":
		return h.Class("soft")
	}
	return h.Class("bad")
}

func recordedFigures(c cluster, blockers []obstacle) g.Node {
	var sum rotation.Rotation
	took := "Time"
	for _, r := range c.groups {
		sum.Totals.Replaced += r.Totals.Replaced
		sum.Totals.Outdated += r.Totals.Outdated
		if !r.Ended() {
			took = "Time so far"
		}
	}
	nodes := lists.Count(blockers, func(o obstacle) bool { return o.node != "" })
	return g.Group{
		term(took, view.Span(c.took)),
		term("Nodes replaced", view.Progress(&sum)),
		term("Blocked or forced", words.Count(nodes, "node")),
	}
}

func simulatedFigures(s *Simulation) g.Node {
	if s == nil {
		return nil
	}
	return g.Group{
		term("With an outage", words.Count(len(s.Outages), "workload")),
		term("Cost", dollars(s.CostUSD)),
		term("Peak extra instances", strconv.Itoa(s.PeakExtraInstances)),
	}
}

func dollars(amount float64) string {
	if amount > 0 && amount < 0.005 {
		return "< $0.01"
	}
	return fmt.Sprintf("$%.2f", amount)
}

// outages lists first the workloads that stayed down, and then the longest.
func outages(all []Outage) g.Node {
	heading := h.H2(text("Outages"))
	if len(all) == 0 {
		return g.Group{heading, h.P(text("No workload lost its last Ready pod."))}
	}
	all = slices.SortedFunc(slices.Values(all), func(a, b Outage) int {
		return cmp.Or(lists.TrueFirst(a.Ongoing, b.Ongoing), cmp.Compare(b.Duration, a.Duration),
			cmp.Compare(a.Workload, b.Workload))
	})
	return g.Group{heading, shortList("findings", g.Map(all, func(o Outage) g.Node {
		return h.Li(h.B(text(o.Workload)), g.Text(" had no Ready pod for "+view.Span(o.Duration)),
			g.If(o.Ongoing, g.Group{g.Text(", and was "), h.B(h.Class("bad"), text("still down at the end"))}))
	}))}
}

func costNote(s *Simulation) g.Node {
	if s == nil {
		return nil
	}
	instances := "It leaves out the extra instances."
	if s.ExtraInstanceHours > 0 {
		instances = fmt.Sprintf("Add %.1f hours of extra instances.", s.ExtraInstanceHours)
	}
	return note("The cost is noderoll's own use of AWS, at list prices. " + instances)
}

func refusals(all []Refusal) g.Node {
	return g.If(len(all) > 0, g.Group{
		h.H2(text("Not rotated")),
		shortList("findings", g.Map(all, func(r Refusal) g.Node {
			return h.Li(h.B(text(r.Group+":")), g.Text(" "), text(r.Why))
		})),
	})
}

func sentences(heading, class string, all []string) g.Node {
	return g.If(len(all) > 0, g.Group{
		h.H2(text(heading)),
		shortList(class, g.Map(all, func(sentence string) g.Node { return h.Li(text(sentence)) })),
	})
}
