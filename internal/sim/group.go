package sim

import (
	"cmp"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/sim/account"
	"github.com/noderoll/noderoll/internal/sim/scenario"
)

// group is a scenario's group and what has become of the group.
type group struct {
	scenario.Group
	autoScaling *account.AutoScaling
	source      *source
	// declared is how the group was created.
	declared account.GroupSpec
	// first lists the instances that the group started with.
	first []string
	// copied has those instances by ID, if the group comes from a snapshot.
	copied map[string]scenario.CopiedInstance
	// weights are how much of desired capacity an instance of each type fills.
	weights []int
	// balancers names the load balancers.
	balancers []string
	// targets is nil without a load balancer.
	targets *targets
	boots   boots
	// ownersDesired is the desired capacity that somebody other than noderoll last set. What a rotation leaves behind
	// never changes this.
	ownersDesired int
	// enrolled is the policy that the group's tag names.
	enrolled policy.Policy
	asked    asked
	// retiring are the instances that had a warning from EC2 when the latest rotation began.
	retiring []string
	// forced are the instances that an operator has asked to force.
	forced []string
	// stored is the rotation in the table, or nil.
	stored *rotation.Rotation
}

func (g *group) heaviest() int { return slices.Max(g.weights) }

// firstUnits is the desired capacity that the first instances fill. They take the types in turn.
func (g *group) firstUnits() (units int) {
	for i := range g.Nodes {
		units += g.weights[i%len(g.weights)]
	}
	return units
}

// beyond is how many instances run, and are not terminating, that a desired capacity does not call for. With weights
// the count is in instances of the lightest type.
func (g *group) beyond(desired int) int {
	units := 0
	for instance := range g.autoScaling.Instances(g.Name) {
		if staying(instance) {
			units += instance.Weight
		}
	}
	return max(0, (units-desired)/slices.Min(g.weights))
}

// extra is how many instances the group's owner has not asked for.
func (g *group) extra() int { return g.beyond(g.ownersDesired) }

// isExtra reports whether the instance is among that many of the group's newest.
func (g *group) isExtra(instance account.Instance) bool {
	newer := 0
	for other := range g.autoScaling.Instances(g.Name) {
		if staying(other) && other.Launched.After(instance.Launched) {
			newer++
		}
	}
	return newer < g.extra()
}

// controlled reports whether a controller in the cluster registers the group's instances with its balancer.
func (g *group) controlled() bool {
	return g.LoadBalancer != nil && g.LoadBalancer.Kind == scenario.Controller
}

func staying(instance account.Instance) bool {
	return instance.Alive() && !fleet.State(instance.State).Leaving()
}

func (g *group) describe() fleet.Group {
	described := describeGroup(g.autoScaling, g.Name)
	if g.heaviest() > 1 {
		described.Weights = g.weights
	}
	return described
}

// describeGroup is a group as it is now, whatever the read lag, with the instances that run or are in Standby.
func describeGroup(autoScaling *account.AutoScaling, name string) fleet.Group {
	sizes, _ := autoScaling.Group(name)
	settings, _ := autoScaling.Settings(name)
	g := fleet.Group{
		Name: name, Min: sizes.Min, Desired: sizes.Desired, Max: sizes.Max,
		Tags: map[string]string{}, Instances: make([]fleet.Instance, 0, sizes.Alive),
	}
	if pool := settings.WarmPoolConfiguration; pool != nil {
		g.WarmPool = &fleet.WarmPool{
			Min:         int(aws.ToInt32(pool.MinSize)),
			MaxPrepared: int(*cmp.Or(pool.MaxGroupPreparedCapacity, aws.Int32(-1))),
		}
	}
	for _, tag := range settings.Tags {
		g.Tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	for _, process := range settings.SuspendedProcesses {
		g.Suspended = append(g.Suspended, aws.ToString(process.ProcessName))
	}
	for i := range autoScaling.Instances(name) {
		// A machine that is lost in Standby stays listed, and somebody has to take it out.
		if state := fleet.State(i.State); i.Alive() || state.InStandby() {
			g.Instances = append(g.Instances, fleet.Instance{
				ID: i.ID, Zone: i.Zone, Type: i.Type, State: state, Weight: i.Weight, LaunchedAt: i.Launched,
			})
		}
	}
	return g
}
