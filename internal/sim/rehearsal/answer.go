package rehearsal

import (
	"cmp"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/replacement"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/sim"
)

func (r *Rehearsal) answer(result sim.Result, groups []sim.GroupResult) api.Rehearsal {
	a := api.Rehearsal{
		TakenAt: r.snapshot.TakenAt, Outcome: sim.Current, CostUSD: result.CostUSD, Seconds: result.TotalSeconds,
		ExtraInstanceHours: result.ExtraInstanceHours, PeakExtraInstances: result.PeakExtraInCluster,
		Blockers: []api.Obstacle{}, Delays: []api.Obstacle{}, Outages: []api.Outage{},
		Assumptions: r.assumed, Violations: []string{},
	}
	for _, g := range groups {
		group := api.RehearsedGroup{
			Group: g.Group, Outcome: g.Outcome, Summary: g.Summary, OldLeft: len(r.world.Outdated(g.Group)),
		}
		if g.Outcome == sim.Current {
			group.Summary = "nothing is outdated" // the simulator's own would name a made-up image
		}
		if g.Rotation != nil {
			group.Replaced = g.Rotation.Totals.Replaced
			took := cmp.Or(g.Rotation.EndedAt, r.world.Now()).Sub(g.Rotation.StartedAt)
			group.Seconds = took.Round(time.Second).Seconds()
			a.Rebalanced += rebalanced(g)
			a.Blockers, a.Delays = append(a.Blockers, blockers(g)...), append(a.Delays, delays(g)...)
		}
		a.Groups, a.Replaced, a.OldLeft = append(a.Groups, group), a.Replaced+group.Replaced, a.OldLeft+group.OldLeft
		if a.Outcome == sim.Current || a.Outcome == string(rotation.Succeeded) && g.Outcome != sim.Current {
			a.Outcome = g.Outcome
		}
	}
	for _, g := range r.snapshot.Groups {
		if g.Refusal != "" {
			a.Groups = append(a.Groups, api.RehearsedGroup{
				Group: g.Name, Outcome: sim.Refused, Summary: "cannot be rotated (" + string(g.Refusal) + ")",
			})
		}
	}
	slices.SortStableFunc(a.Delays, func(x, y api.Obstacle) int { return cmp.Compare(y.Seconds, x.Seconds) })
	for _, outage := range result.Outages {
		if service, serves := r.workloads.services[outage.Workload]; serves {
			outage.Kind, outage.Workload = service.Kind, service.Workload
			a.Outages = append(a.Outages, outage)
		}
	}
	for _, violation := range result.Violations {
		a.Violations = append(a.Violations, violation.String())
	}
	return a
}

// rebalanced relies on a rehearsal's request naming no instance, so that only the rotation itself adds to the scope.
func rebalanced(g sim.GroupResult) (count int) {
	for _, n := range g.Nodes {
		if n.Result == replacement.Replaced && slices.Contains(g.Rotation.Scope.Instances, n.Instance) {
			count++
		}
	}
	return count
}

func blockers(g sim.GroupResult) (found []api.Obstacle) {
	for _, skip := range g.Rotation.Skipped {
		found = append(found, api.Obstacle{Group: g.Group, Instance: skip.Instance, Code: skip.Code, What: skip.Reason})
	}
	return found
}

func delays(g sim.GroupResult) (found []api.Obstacle) {
	for _, n := range g.Nodes {
		if block := n.LongestBlock; block.Reason != "" && n.Blocked == "" {
			found = append(found, api.Obstacle{
				Group: g.Group, Instance: n.Instance, Code: block.Code, What: n.String() + ": " + block.Reason,
				Seconds: block.Until.Sub(block.Since).Round(time.Second).Seconds(),
			})
		}
	}
	return found
}
