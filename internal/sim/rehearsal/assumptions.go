package rehearsal

import (
	"fmt"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/saved"
	"github.com/noderoll/noderoll/internal/words"
)

// sentences collects what a rehearsal rests on.
type sentences []string

func (s *sentences) add(format string, args ...any) { *s = append(*s, fmt.Sprintf(format, args...)) }

// about adds a sentence that begins its arguments with some of the names, if there are any.
func (s *sentences) about(names []string, format string, args ...any) {
	if len(names) > 0 {
		s.add(format, append([]any{words.Some(slices.Compact(names))}, args...)...)
	}
}

// assumptions leaves out what has no bearing on this cluster.
func assumptions(s *saved.Snapshot, g *groups, w *workloads, options Options) []string {
	var all sentences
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
	return all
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
	s.add("New nodes have the size, labels and taints that most of their group's have now.")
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
	s.about(o.ownSchedule, "The default scheduler places the pods of %s, without regard to resource claims.")
}

func (s *sentences) aboutGroups(snapshot *saved.Snapshot, g *groups) {
	var unread, untimed, hooked, warm []string
	for _, group := range snapshot.Groups {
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
	for _, spec := range g.specs {
		if spec.Policy != nil && spec.Policy.Hooks != (policy.Hooks{}) {
			hooked = append(hooked, spec.Name)
		}
	}
	s.about(unread, "No controller's load balancer sends to %s. The snapshot's reader had no right to look.")
	s.about(untimed, "The load balancer of %s has the default deregistration delay of 5m. Its own could not be read.")
	s.about(warm, "The warm pool of %s is full, of instances like the group's first.")
	s.about(hooked, "The hooks of %s are done at once.")
	s.about(g.resized, "The desired capacity of %s is what was in service or launching, which differed from it.")
}
