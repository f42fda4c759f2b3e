package account

import (
	"cmp"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// LaunchFailure makes launches fail. The zero value lets them succeed.
type LaunchFailure struct {
	// Message is the failed activity's StatusMessage.
	Message string
	// Zone, if set, is the only zone that fails.
	Zone string
	// Beyond caps capacity: launches fail only while the group has this many machines alive.
	Beyond int
}

// FailLaunches sets how a group's launches fail from its next try on.
func (s *AutoScaling) FailLaunches(group string, failure LaunchFailure) error {
	g, err := s.group(&group)
	if err == nil {
		g.failure = failure
	}
	return err
}

// launchInstances starts instances in one zone at once. AWS documents which groups are refused, but not what a success
// does to desired capacity.
func (s *AutoScaling) launchInstances(
	in *autoscaling.LaunchInstancesInput,
) (*autoscaling.LaunchInstancesOutput, error) {
	g, err := s.changeableGroup(in.AutoScalingGroupName)
	if err != nil {
		return nil, err
	}
	wanted := int(aws.ToInt32(in.RequestedCapacity))
	switch {
	case g.LaunchConfigurationName != nil:
		return nil, invalid("LaunchInstances needs a group with a launch template.")
	case g.WarmPoolConfiguration != nil:
		return nil, invalid("LaunchInstances does not support groups with a warm pool.")
	case len(in.AvailabilityZones) != 1 || !slices.Contains(g.AvailabilityZones, in.AvailabilityZones[0]):
		return nil, invalid("Specify one of the group's Availability Zones.")
	case g.desired()+wanted > g.maxSize() || g.suspended("Launch"):
		return nil, invalid("The group cannot launch %d more instances.", wanted)
	}
	launched := 0
	for launched < wanted &&
		g.launch(in.AvailabilityZones, "an instance was launched in response to a user request") != nil {
		launched++
	}
	desired := g.desired()
	if !s.env.Assume.LaunchLeavesDesired {
		desired += launched
	}
	if in.RetryStrategy == astypes.RetryStrategyRetryWithGroupConfiguration {
		desired += wanted - launched
	}
	g.resize(desired)
	return &autoscaling.LaunchInstancesOutput{AutoScalingGroupName: &g.name, ClientToken: in.ClientToken}, nil
}

// launch starts an instance in the first of the zones that has room, or returns nil if none has.
func (g *group) launch(zones []string, cause string) *instance {
	if i := g.warmPool.promote(zones[0], cause); i != nil {
		return i
	}
	i, err := g.sources.newInstance(g, Running{})
	if err != nil {
		g.activities.launchFailed(zones[0], cause, err.Error())
		return nil
	}
	if g.ec2.atInstanceQuota() {
		g.activities.launchFailed(zones[0], cause,
			"You have requested more vCPU capacity than your current vCPU limit allows. Launching EC2 instance failed.")
		return nil
	}
	if d := g.AvailabilityZoneDistribution; d != nil &&
		d.CapacityDistributionStrategy == astypes.CapacityDistributionStrategyBalancedOnly {
		zones = zones[:1]
	}
	failing := g.failure.Message != "" && g.counts.Alive >= g.failure.Beyond
	room := slices.IndexFunc(zones, func(zone string) bool { return !failing || cmp.Or(g.failure.Zone, zone) != zone })
	if room != 0 {
		g.activities.launchFailed(zones[0], cause, g.failure.Message)
	}
	if room < 0 {
		return nil
	}
	i.Zone, i.Launched = zones[room], g.env.now()
	i.State, i.Machine = astypes.LifecycleStatePending, ec2types.InstanceStateNamePending
	cause += g.activities.capacities(g.counts.Capacity, g.counts.Capacity+i.Weight)
	i.joinGroup()
	i.started(cause)
	return i
}

func (i *instance) started(cause string) {
	i.beginActivity("Launching a new EC2 instance: ", cause, astypes.ScalingActivityStatusCodePreInService)
	i.unlessMoved(i.env.Timings.InService, i.booted)
	tell(i.env.On.Launched, i.Instance)
}

// joinGroup makes a new instance a member, and has EC2 give the instance an ID and an address.
func (i *instance) joinGroup() {
	i.group.members = append(i.group.members, i)
	i.group.ec2.identify(i)
}

func (i *instance) booted() {
	if i.Alive() {
		i.change(func() { i.Machine = ec2types.InstanceStateNameRunning })
	}
	i.runHooks(launching, func(abandoned bool) {
		if abandoned {
			i.terminate(Ending{Reason: LaunchAbandoned},
				"an instance was taken out of service in response to a launch failure.")
			return
		}
		i.putInService()
	})
}

func (i *instance) putInService() {
	i.move(astypes.LifecycleStateInService)
	if !i.group.suspended("AddToLoadBalancer") {
		i.registerWithGroup()
	}
	i.activity.progress(astypes.ScalingActivityStatusCodeSuccessful)
	i.group.scaler.review()
}
