package rotation

import (
	"github.com/noderoll/noderoll/internal/drain"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/replacement"
)

// TerminateDue reports whether the terminate step has anything to do.
func TerminateDue(v *View) bool {
	return v.Count(replacement.Drained) > 0 || len(HooksDue(&v.Rotation, v.now(), replacement.Terminated)) > 0
}

// DrainedNodes are those whose pods must be read once more before their instances go.
func DrainedNodes(v *View) []string {
	var names []string
	for _, n := range v.nodes(replacement.Drained) {
		if n.Name != "" {
			names = append(names, n.Name)
		}
	}
	return names
}

// Terminate lists the instances that this reading shows to be safe to terminate.
func Terminate(v *View) (next Rotation, instances []string) {
	d := v.draft()
	dropUnrelated(d)
	facts := replacement.TerminationFacts{
		Facts: d.facts(), Group: d.ASG, Readiness: d.readiness(), Leaving: d.leaving(),
		LocalData: drain.NewLocalData(d.Reading), Balancers: fleet.SortedBalancers(d.Listing.Balancers),
		Suspect: d.Suspect,
	}
	for _, n := range d.nodes(replacement.Drained) {
		facts.Terminating = len(instances)
		decision := replacement.AwaitTermination(*n, facts)
		d.apply(n, decision)
		if decision.Terminate {
			instances = append(instances, n.Instance)
		}
	}
	return d.Rotation, instances
}

// Terminated takes in the group's answers, by instance: whether it accepted the termination or put it off.
func Terminated(v *View, accepted map[string]bool) Rotation {
	d := v.draft()
	facts := d.facts()
	for _, n := range d.nodes(replacement.Drained) {
		switch yes, answered := accepted[n.Instance]; {
		case yes:
			d.apply(n, replacement.TerminationAccepted(*n, facts))
		case answered:
			d.apply(n, replacement.TerminationPutOff(*n, facts))
		}
	}
	return d.Rotation
}
