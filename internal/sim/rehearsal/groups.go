package rehearsal

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/saved"
	"github.com/noderoll/noderoll/internal/sim/apps"
	"github.com/noderoll/noderoll/internal/sim/scenario"
)

// otherNodes is a group, never rotated, of the nodes that are in none of the snapshot's. They can still take pods.
const otherNodes = "noderoll-other-nodes"

// groups are the simulated groups.
type groups struct {
	specs []scenario.Group
	// observed are the boots of all groups' nodes.
	observed []boot
	// unobserved names the groups that show no boot of their own, and resized those that were not at their size.
	unobserved, resized []string
	// others is how many nodes are in none of them.
	others int
}

func newGroups(s *saved.Snapshot, nodes *nodes, options Options) (*groups, error) {
	all, grouped := &groups{}, map[*saved.Node]bool{}
	rotated := lists.Where(s.Groups, func(g saved.Group) bool { return g.Refusal == "" })
	if len(rotated) == 0 {
		return nil, errors.New("none of its groups can be rotated")
	}
	members := make([][]member, len(rotated))
	for i, g := range rotated {
		for _, instance := range g.Instances {
			if node := nodes.byInstance[instance.ID]; node != nil {
				members[i], grouped[node] = append(members[i], member{instance, node}), true
			}
		}
		all.observed = append(all.observed, observedBoots(members[i], g.Policy.ReadyTimeout.Duration)...)
	}
	for i, g := range rotated {
		p, err := policyOf(g, options)
		if err != nil {
			return nil, err
		}
		spec := copyGroup(g, s.TakenAt, nodes.pattern(settled(members[i], g.Policy, s.TakenAt), &p), options.NewImage)
		boots := observedBoots(members[i], g.Policy.ReadyTimeout.Duration)
		if len(boots) == 0 {
			boots, all.unobserved = all.observed, append(all.unobserved, g.Name)
		}
		if inService(g) != g.Desired && !g.Rotating {
			all.resized = append(all.resized, g.Name)
		}
		spec.Boot = typicalBoot(boots)
		all.specs = append(all.specs, spec)
	}
	if others := ungrouped(s, nodes, grouped); others.Nodes > 0 {
		all.specs, all.others = append(all.specs, others), others.Nodes
	}
	return all, nil
}

// inService is the capacity that the copy of a group desires.
func inService(g saved.Group) (units int) {
	for _, i := range lists.Where(g.Instances, func(i saved.Instance) bool { return !i.Standby }) {
		units += max(1, i.Weight)
	}
	return units
}

// processes are those whose suspension bears on a rotation. AWS also has some that the simulator does not know.
var processes = []string{fleet.AddToLoadBalancer, fleet.AZRebalance, fleet.Launch, fleet.Terminate}

func mayBeBooting(i saved.Instance, p *saved.Policy, now time.Time) bool {
	return age(i.Launched, now) < p.JoinTimeout()
}

// settled leaves out the members that may still lack labels and resources, unless there are no others.
func settled(members []member, p *saved.Policy, now time.Time) []member {
	if older := lists.Where(members, func(m member) bool { return !mayBeBooting(m.Instance, p, now) }); len(older) > 0 {
		return older
	}
	return members
}

// policyOf trims the group's own policy too, since somebody may have edited the file.
func policyOf(g saved.Group, options Options) (policy.Policy, error) {
	return saved.NewPolicy(*cmp.Or(options.Policy, &g.Policy.Policy)).Override(options.Overrides)
}

func newGroup(name string, instances *scenario.Copy) scenario.Group {
	var spec scenario.Group
	spec.SetDefaults()
	spec.Name, spec.Copy, spec.Nodes, spec.Max = name, instances, len(instances.Instances), capacityOf(instances)
	return spec
}

func capacityOf(c *scenario.Copy) (units int) {
	for _, instance := range c.Instances {
		units += instance.Weight
	}
	return units
}

func copyGroup(g saved.Group, now time.Time, pattern pattern, newImage *scenario.Image) scenario.Group {
	instances := &scenario.Copy{Zones: g.Zones, NewNode: pattern.newNode}
	for _, i := range g.Instances {
		copied := scenario.CopiedInstance{
			ID: i.ID, Zone: i.Zone, Type: i.Type, Weight: max(1, i.Weight), Age: age(i.Launched, now),
			Current: !i.Outdated && newImage == nil,
		}
		// An instance that is still booting is taken to have come up.
		switch node, booting := pattern.byInstance[i.ID], mayBeBooting(i, g.Policy, now); {
		case booting && node == nil:
			copied.Node = new(pattern.newNode(i.Type, i.Zone))
		case booting:
			copied.Node = pattern.booted(member{i, node})
		case node != nil:
			copied.Node, copied.Dead = pattern.simulated(node), node.ReadySince.IsZero()
		}
		instances.Instances = append(instances.Instances, copied)
	}
	spec := newGroup(g.Name, instances)
	spec.Min, spec.Max = min(g.Min, inService(g)), max(g.Max, spec.Max)
	spec.Policy, spec.Suspended = pattern.policy, lists.Where(processes, func(process string) bool {
		return slices.Contains(g.Suspended, process)
	})
	if pool := g.WarmPool; pool != nil {
		spec.WarmPool, instances.WarmMin, instances.WarmMaxPrepared = true, pool.Min, pool.MaxPrepared
	}
	spec.Change, spec.NewImage = scenario.NewVersion, *cmp.Or(newImage, &scenario.Image{})
	if b := g.Balancer; b != nil {
		spec.LoadBalancer = &scenario.LoadBalancer{}
		spec.LoadBalancer.SetDefaults()
		if !b.Attached {
			spec.LoadBalancer.Kind, spec.LoadBalancer.TargetGroups = scenario.Controller, max(1, b.Count)
		}
		if b.DeregistrationSeconds != nil {
			spec.LoadBalancer.DeregistrationDelay.Duration = seconds(*b.DeregistrationSeconds)
		}
	}
	return spec
}

func ungrouped(s *saved.Snapshot, nodes *nodes, grouped map[*saved.Node]bool) scenario.Group {
	instances := &scenario.Copy{NewNode: func(string, string) apps.Node { return apps.Node{} }}
	for i := range s.Nodes {
		node := &s.Nodes[i]
		if grouped[node] {
			continue
		}
		zone := cmp.Or(node.Labels[corev1.LabelTopologyZone], "none")
		if !slices.Contains(instances.Zones, zone) {
			instances.Zones = append(instances.Zones, zone)
		}
		instances.Instances = append(instances.Instances, scenario.CopiedInstance{
			ID: fmt.Sprint("i-other", i), Zone: zone, Type: "other", Weight: 1, Current: true,
			Node: nodes.simulated(node), Dead: node.ReadySince.IsZero(),
		})
	}
	spec := newGroup(otherNodes, instances)
	spec.Change, spec.WithoutTags = scenario.Nothing, []string{fleet.PolicyTag}
	spec.Suspended = []string{fleet.AZRebalance}
	return spec
}

// age is zero if the beginning is not known.
func age(since, now time.Time) time.Duration {
	if since.IsZero() {
		return 0
	}
	return max(0, now.Sub(since))
}

func seconds(n int) time.Duration { return time.Duration(n) * time.Second }
