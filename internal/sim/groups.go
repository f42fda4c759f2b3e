package sim

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/drift"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/sim/account"
	"github.com/noderoll/noderoll/internal/sim/scenario"
)

// group is a scenario's group and what has become of it.
type group struct {
	scenario.Group
	source *source
	// declared is how it was created.
	declared account.GroupSpec
	// first lists the instances that it started with.
	first []string
	// copied has those instances by ID, if the group comes from a snapshot.
	copied map[string]scenario.CopiedInstance
	// weights are how much of desired capacity an instance of each type fills.
	weights []int
	// balancers names its load balancers.
	balancers []string
	// targets is nil without a load balancer.
	targets *targets
	boots   boots
	// ownersDesired is the desired capacity that somebody other than noderoll last set. What a rotation leaves behind
	// never changes it.
	ownersDesired int
	// enrolled is the policy that its tag names.
	enrolled policy.Policy
	asked    asked
	// forced are the instances that an operator has asked to force.
	forced []string
	stored *rotation.Rotation
}

// asked is what a group's latest rotation was asked to do, or its first will be.
type asked struct {
	at     time.Time
	policy policy.Policy
	scope  drift.Scope
}

func (w *World) addGroup(spec scenario.Group) error {
	g := &group{Group: spec, enrolled: w.scenario.Policy, weights: weightsOf(spec)}
	g.boots, g.ownersDesired = newBoots(spec.Boot, w.boots, w.options.Seed, len(w.groups)), g.firstUnits()
	w.groups = append(w.groups, g)
	var err error
	if g.source, err = w.newSource(spec); err != nil {
		return fmt.Errorf("group %s: %w", g.Name, err)
	}
	g.declared = g.asCopied(w.groupSpec(g))
	if err := w.Account.AutoScaling.CreateGroup(g.declared); err != nil {
		return err
	}
	if g.CapacityRebalance {
		err := w.Account.Do(&autoscaling.UpdateAutoScalingGroupInput{AutoScalingGroupName: &g.Name, CapacityRebalance: new(true)})
		if err != nil {
			return err
		}
	}
	for _, process := range g.Suspended {
		if err := w.Account.AutoScaling.Suspend(g.Name, process); err != nil {
			return err
		}
	}
	for instance := range w.Account.AutoScaling.Instances(g.Name) {
		g.first = append(g.first, instance.ID)
	}
	g.asked, err = g.ask(w.rotateRequest(g), w.Now())
	return err
}

func (w *World) groupSpec(g *group) account.GroupSpec {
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
		g.enrolled, spec.Tags[fleet.PolicyTag] = *g.Policy, fmt.Sprint("group-", len(w.groups))
		w.Account.SSM.PutParameter(fleet.PolicyPath+spec.Tags[fleet.PolicyTag], string(document))
	}
	if hook := g.LifecycleHook; hook != nil {
		spec.Hooks = []astypes.LifecycleHookSpecification{{
			LifecycleHookName: new(fleet.HookName), LifecycleTransition: new(fleet.HookTransition),
			HeartbeatTimeout: new(int32(hook.Heartbeat.Seconds())), DefaultResult: new("CONTINUE"),
		}}
	}
	for _, letter := range g.ZoneLetters() {
		spec.Zones = append(spec.Zones, w.Account.Region()+letter)
	}
	launch := g.source.settings()
	spec.LaunchConfiguration, spec.Mixed = aws.ToString(launch.LaunchConfigurationName), launch.MixedInstancesPolicy
	if template := launch.LaunchTemplate; template != nil {
		spec.Template, spec.Version = *template.LaunchTemplateName, *template.Version
	}
	if g.WarmPool {
		spec.WarmPool = &astypes.WarmPoolConfiguration{PoolState: astypes.WarmPoolStateStopped}
	}
	if b := g.LoadBalancer; b != nil {
		for i := range b.TargetGroups {
			name := fmt.Sprintf("ingress-%d", len(w.groups))
			if b.TargetGroups > 1 {
				name = fmt.Sprintf("service-%d-of-%d", i+1, b.TargetGroups)
			}
			g.balancers = append(g.balancers, name)
			w.Account.ELB.CreateBalancer(account.Balancer{
				Name: name, Classic: b.Kind == scenario.Classic, DeregistrationDelay: b.DeregistrationDelay.Duration,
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

func (g *group) heaviest() int { return slices.Max(g.weights) }

// firstUnits is the desired capacity that its first instances fill. They take the types in turn.
func (g *group) firstUnits() (units int) {
	for i := range g.Nodes {
		units += g.weights[i%len(g.weights)]
	}
	return units
}

// beyond is how many instances run, and are not terminating, that a desired capacity does not call for. With weights
// it counts instances of the lightest type.
func (g *group) beyond(a *account.Account, desired int) int {
	units := 0
	for instance := range a.AutoScaling.Instances(g.Name) {
		if staying(instance) {
			units += instance.Weight
		}
	}
	return max(0, (units-desired)/slices.Min(g.weights))
}

// extra is how many instances its owner has not asked for.
func (g *group) extra(a *account.Account) int { return g.beyond(a, g.ownersDesired) }

// controlled reports whether a controller in the cluster registers the group's instances with its balancer.
func (g *group) controlled() bool {
	return g.LoadBalancer != nil && g.LoadBalancer.Kind == scenario.Controller
}

// ask works out what a rotate request means for the group.
func (g *group) ask(request api.Request, now time.Time) (asked, error) {
	p, err := cmp.Or(request.Policy, &g.enrolled).Override(request.Overrides)
	return asked{at: now, policy: p, scope: drift.Scope(request.Scope)}, err
}

// steered takes note of a force or a set. Nodes in flight finish under the old limits, so the promises keep to the
// wider ones.
func (g *group) steered(request api.Request, instance string) {
	if request.Action == api.ForceNode {
		g.forced = append(g.forced, instance)
	}
	changed, err := g.asked.policy.Override(request.Overrides)
	if request.Action != api.Set || err != nil {
		return
	}
	surge, unavailable := g.asked.policy.Limits(g.ownersDesired)
	newSurge, newUnavailable := changed.Limits(g.ownersDesired)
	if newSurge < surge {
		changed.MaxSurge = g.asked.policy.MaxSurge
	}
	if newUnavailable < unavailable {
		changed.MaxUnavailable = g.asked.policy.MaxUnavailable
	}
	g.asked.policy = changed
}

// FirstInstances lists the instances that a group started with, in the order that scenarios number them.
func (w *World) FirstInstances(group string) []string { return w.group(group).first }
