package sim

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/sim/account"
	"github.com/noderoll/noderoll/internal/sim/clock"
	"github.com/noderoll/noderoll/internal/sim/scenario"
)

// groupBuilder creates a scenario's groups in the account, with their templates, policies and load balancers.
type groupBuilder struct {
	clock    *clock.Clock
	account  *account.Account
	images   *imageCatalog
	scenario scenario.Scenario
	options  Options

	bootTimes *rand.Rand
	groups    groupList
}

func (b *groupBuilder) add(spec scenario.Group) error {
	g := &group{Group: spec, autoScaling: b.account.AutoScaling, enrolled: b.scenario.Policy, weights: weightsOf(spec)}
	g.boots, g.ownersDesired = newBoots(spec.Boot, b.bootTimes, b.options.Seed, len(b.groups)), g.firstUnits()
	b.groups = append(b.groups, g)
	var err error
	if g.source, err = b.newSource(spec); err != nil {
		return fmt.Errorf("group %s: %w", g.Name, err)
	}
	g.declared = g.asCopied(b.groupSpec(g))
	if err := b.account.AutoScaling.CreateGroup(g.declared); err != nil {
		return err
	}
	if g.CapacityRebalance {
		err := b.account.Do(&autoscaling.UpdateAutoScalingGroupInput{
			AutoScalingGroupName: &g.Name, CapacityRebalance: new(true),
		})
		if err != nil {
			return err
		}
	}
	for _, process := range g.Suspended {
		if err := b.account.AutoScaling.Suspend(g.Name, process); err != nil {
			return err
		}
	}
	for instance := range b.account.AutoScaling.Instances(g.Name) {
		g.first = append(g.first, instance.ID)
	}
	g.asked, err = g.ask(g.rotateRequest(b.options), b.clock.Now())
	return err
}

func (b *groupBuilder) newSource(spec scenario.Group) (*source, error) {
	s := &source{account: b.account, spec: spec, lines: []*line{{name: spec.Name, instanceType: firstType}}}
	if spec.Launch == scenario.Mixed {
		s.lines = append(s.lines, &line{name: spec.Name + "-" + secondType, instanceType: secondType})
	}
	first := content{image: b.images.shared(scenario.Image{}, false), team: "platform"}
	if spec.Launch == scenario.Parameter {
		s.parameter = fmt.Sprintf("/images/nodes-%d", len(b.groups))
	}
	for _, l := range s.lines {
		if err := s.add(l, first, true); err != nil {
			return nil, err
		}
	}
	switch spec.Change {
	case scenario.Nothing:
		return s, nil
	case scenario.NewTags:
		return s, s.addToAll(content{image: first.image, team: "infrastructure"}, true)
	case scenario.Unused:
		return s, s.addToAll(content{image: b.images.shared(spec.NewImage, true), team: first.team}, false)
	default:
		return s, s.publish(b.images.shared(spec.NewImage, true))
	}
}

func (b *groupBuilder) groupSpec(g *group) account.GroupSpec {
	spec := account.GroupSpec{
		Name: g.Name, Min: g.Min * slices.Min(g.weights), Max: g.Max * g.heaviest(), Desired: g.firstUnits(),
		Tags:    map[string]string{fleet.ClusterTagPrefix + ClusterName: "owned", fleet.PolicyTag: policyName},
		Running: g.source.firstInstances(),
	}
	maps.Copy(spec.Tags, g.Tags)
	for _, key := range g.WithoutTags {
		delete(spec.Tags, key)
	}
	if spec.Tags[fleet.PolicyTag] != policyName {
		g.enrolled = policy.Default()
	}
	if g.Policy != nil {
		document, err := json.Marshal(g.Policy)
		must(err)
		g.enrolled, spec.Tags[fleet.PolicyTag] = *g.Policy, fmt.Sprint("group-", len(b.groups))
		b.account.SSM.PutParameter(fleet.PolicyPath+spec.Tags[fleet.PolicyTag], string(document))
	}
	if hook := g.LifecycleHook; hook != nil {
		spec.Hooks = []astypes.LifecycleHookSpecification{{
			LifecycleHookName: new(fleet.HookName), LifecycleTransition: new(fleet.HookTransition),
			HeartbeatTimeout: new(int32(hook.Heartbeat.Seconds())), DefaultResult: new("CONTINUE"),
		}}
	}
	for _, letter := range g.ZoneLetters() {
		spec.Zones = append(spec.Zones, b.account.Region()+letter)
	}
	launch := g.source.settings()
	spec.LaunchConfiguration, spec.Mixed = aws.ToString(launch.LaunchConfigurationName), launch.MixedInstancesPolicy
	if template := launch.LaunchTemplate; template != nil {
		spec.Template, spec.Version = *template.LaunchTemplateName, *template.Version
	}
	if g.WarmPool {
		spec.WarmPool = &astypes.WarmPoolConfiguration{PoolState: astypes.WarmPoolStateStopped}
	}
	if balancer := g.LoadBalancer; balancer != nil {
		for i := range balancer.TargetGroups {
			name := fmt.Sprintf("ingress-%d", len(b.groups))
			if balancer.TargetGroups > 1 {
				name = fmt.Sprintf("service-%d-of-%d", i+1, balancer.TargetGroups)
			}
			g.balancers = append(g.balancers, name)
			b.account.ELB.CreateBalancer(account.Balancer{
				Name: name, Classic: balancer.Kind == scenario.Classic,
				DeregistrationDelay: balancer.DeregistrationDelay.Duration,
			})
		}
		if !g.controlled() {
			spec.Balancers = g.balancers
		}
	}
	return spec
}

func weightsOf(spec scenario.Group) []int {
	switch {
	case spec.Copy != nil && len(spec.Copy.Instances) > 0:
		var weights []int
		for _, instance := range spec.Copy.Instances {
			weights = lists.With(weights, instance.Weight)
		}
		return weights
	case spec.Weights != nil:
		return spec.Weights
	case spec.Weighted:
		return []int{2, 2}
	}
	return []int{1, 1}
}
