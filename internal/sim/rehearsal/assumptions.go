package rehearsal

import (
	"fmt"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/saved"
	"github.com/noderoll/noderoll/internal/sim/scenario"
	"github.com/noderoll/noderoll/internal/words"
)

// sentences collects what a rehearsal rests on. The particular ones name objects of this cluster.
type sentences struct{ particular, general []string }

func (s *sentences) add(format string, args ...any) {
	s.general = append(s.general, fmt.Sprintf(format, args...))
}

// about adds a sentence that begins its arguments with some of the names, if there are any.
func (s *sentences) about(names []string, format string, args ...any) {
	if len(names) > 0 {
		args = append([]any{words.Some(slices.Compact(names))}, args...)
		s.particular = append(s.particular, fmt.Sprintf(format, args...))
	}
}

// assumptions leaves out what has no bearing on this cluster. The particular ones lead, since a report folds the end.
func assumptions(s *saved.Snapshot, g *groups, w *workloads, simplified []string, options Options) []string {
	var all sentences
	all.about(simplified, "The simulator cannot take the following, and goes without: %s.")
	all.aboutNodes(g, options)
	all.aboutPods(&w.observations)
	all.aboutGroups(s, g)
	var operated []string
	for _, b := range s.Budgets {
		if b.Operator != "" {
			operated = append(operated, b.Namespace+"/"+b.Name)
		}
	}
	all.about(operated, "These budgets stay as they are, although their operators may relax them for a drain: %s.")
	if s.MayRestart == nil {
		all.add("noderoll has the rights that noderoll rbac grants, including the one to restart Deployments.")
	}
	all.add("The rotation starts at once and no window, freeze or alarm holds it. AWS has capacity for each launch.")
	all.add("Nothing else acts: no autoscaler, operator, webhook, quota or deployment.")
	return append(all.particular, all.general...)
}

func (s *sentences) aboutNodes(g *groups, options Options) {
	if options.NewImage != nil {
		s.add("Every node is outdated.")
	}
	typical := typicalBoot(g.observed).Ready.Round(time.Second)
	if len(g.observed) == 0 {
		s.add("A new node is Ready %s after its launch. No present node shows how long it took.", typical)
	} else {
		s.add("New nodes boot as their group's did: Ready %s after launch, in the median of %s.",
			typical, words.Count(len(g.observed), "node"))
		s.about(g.unobserved, "The nodes of %s show no boot time, and get that of the other groups.")
	}
	s.add("Once Ready, new nodes have the size, labels and taints that most of their group's have now.")
	if g.others > 0 {
		s.add("Nodes of no rehearsed group stay, and can take pods. The cluster has %d.", g.others)
	}
	s.add("The names of new nodes, images and launch templates are made up.")
}

func (s *sentences) aboutPods(o *observations) {
	if o.timed > 0 {
		s.add("The pods of %s take as long to become Ready as the present ones did.", words.Count(o.timed, "workload"))
	}
	s.about(o.untimed, "No pod of %s shows its start-up time, which is taken to be %ds.", usualStartSeconds)
	if o.fullGrace {
		s.add("Every pod takes its whole grace period to stop.")
	} else {
		s.add("Pods stop in %ds, plus any sleep in a preStop hook. --full-grace shows the worst case.",
			usualStopSeconds)
	}
	if len(o.attached) > 0 {
		s.add("A volume takes %ds to detach.", usualDetachSeconds)
	}
	s.about(o.batch, "The batch work of %s lasts as its earlier runs did, or else as long again as it has so far.")
	s.about(o.stuck, "The pods of %s that are not Ready stay so.")
	s.about(o.pending, "The pods of %s that have long been Pending stay so, unless all that they lack is a node.")
	s.about(o.overdue, "The pods of %s that are past their grace period never stop.")
	s.about(o.lacking, "The missing pods of %s are made, up to %d of each workload.", mostMissing)
	s.about(o.anyNamespace, "The pod affinity of %s selects every namespace. Namespaces' labels are not read.")
	s.about(o.ownSchedule, "The default scheduler places the pods of %s, without regard to resource claims.")
}

func (s *sentences) aboutGroups(snapshot *saved.Snapshot, g *groups) {
	var unread, balanced, untimed, hooked, warm, mixed, rotating, passive []string
	for _, group := range snapshot.Groups {
		otherType := func(i saved.Instance) bool { return i.Type != group.Instances[0].Type }
		if slices.ContainsFunc(group.Instances, otherType) {
			mixed = append(mixed, group.Name)
		}
		if group.Rotating || slices.ContainsFunc(group.Instances, func(i saved.Instance) bool { return i.InFlight }) {
			rotating = append(rotating, group.Name)
		}
		if group.Balancer != nil {
			balanced = append(balanced, group.Name)
		}
		if group.WarmPool != nil {
			warm = append(warm, group.Name)
		}
		if group.BalancersUnread {
			unread = append(unread, group.Name)
		}
		if group.Balancer != nil && group.Balancer.DeregistrationSeconds == nil {
			untimed = append(untimed, group.Name)
		}
	}
	for _, spec := range lists.Where(g.specs, func(spec scenario.Group) bool { return spec.Policy != nil }) {
		if spec.Policy.Hooks != (policy.Hooks{}) {
			hooked = append(hooked, spec.Name)
		}
		if mode := spec.Policy.Mode; mode == policy.Observe || mode == policy.DrainOnly {
			passive = append(passive, fmt.Sprintf("%s (%s)", spec.Name, mode))
		}
	}
	s.about(passive, "Somebody runs noderoll rotate on %s by name. In that mode a stack starts no rotation.")
	s.about(rotating, "The rotation of %s starts afresh. The nodes that were in flight are in service, beside their "+
		"replacements.")
	s.about(mixed, "Each launch in %s draws one of the group's present instance types. --seed draws others.")
	s.about(balanced, "Every Ready node of %s is healthy in its load balancers.")
	s.about(unread, "No controller's load balancer sends to %s. The snapshot's reader had no right to look.")
	s.about(untimed, "The load balancer of %s has the default deregistration delay of 5m. Its own could not be read.")
	s.about(warm, "The warm pool of %s is full, of instances like the group's first.")
	s.about(hooked, "The hooks of %s are done at once.")
	s.about(g.resized, "The desired capacity of %s is what was in service or launching, which differed from it.")
}
