package account

import (
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
)

// launchInstances starts instances in one zone at once. AWS documents which groups it refuses, but not what a success
// does to desired capacity.
func (a *Account) launchInstances(in *autoscaling.LaunchInstancesInput) (*autoscaling.LaunchInstancesOutput, error) {
	g, err := a.changeableGroup(in.AutoScalingGroupName)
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
		a.launch(g, in.AvailabilityZones, "an instance was launched in response to a user request") != nil {
		launched++
	}
	desired := g.desired()
	if !a.Assume.LaunchLeavesDesired {
		desired += launched
	}
	if in.RetryStrategy == astypes.RetryStrategyRetryWithGroupConfiguration {
		desired += wanted - launched
	}
	a.resize(g, desired)
	return &autoscaling.LaunchInstancesOutput{AutoScalingGroupName: &g.name, ClientToken: in.ClientToken}, nil
}
