package account

import (
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
)

const maxStandbyIDs = 20

// PutInStandby moves an instance to Standby.
func (s *AutoScaling) PutInStandby(id string, decrement bool) error {
	i, _ := s.ec2.Instance(id)
	_, err := s.enterStandby(&autoscaling.EnterStandbyInput{
		AutoScalingGroupName: &i.Group, InstanceIds: []string{id}, ShouldDecrementDesiredCapacity: &decrement,
	})
	return err
}

func (s *AutoScaling) enterStandby(in *autoscaling.EnterStandbyInput) (*autoscaling.EnterStandbyOutput, error) {
	g, instances, err := s.membersIn(astypes.LifecycleStateInService, in.AutoScalingGroupName, in.InstanceIds)
	if err != nil {
		return nil, err
	}
	decrement := aws.ToBool(in.ShouldDecrementDesiredCapacity)
	if decrement && g.desired()-units(instances) < g.minSize() {
		return nil, invalid("AutoScalingGroup %s has min-size=%d, max-size=%d, and desired-size=%d. "+
			"To place into standby %d instance(s), please update the AutoScalingGroup sizes appropriately.", g.name,
			g.minSize(), g.maxSize(),
			g.desired(), len(instances))
	}
	out := &autoscaling.EnterStandbyOutput{}
	for _, i := range instances {
		before := g.desired()
		i.replacedInStandby = !decrement
		i.move(astypes.LifecycleStateEnteringStandby)
		if decrement {
			g.resize(before - i.Weight)
		}
		cause := "instance " + i.ID + " was moved to standby in response to a user request" +
			g.activities.capacities(before, g.desired())
		i.beginActivity("Moving EC2 instance to Standby: ", cause, astypes.ScalingActivityStatusCodeInProgress)
		out.Activities = append(out.Activities, i.activity.Activity)
		i.unlessMoved(max(s.env.Timings.Standby, i.deregisterFromGroup()), func() {
			i.move(astypes.LifecycleStateStandby)
			i.activity.progress(astypes.ScalingActivityStatusCodeSuccessful)
		})
	}
	g.scaler.review()
	return out, nil
}

func (s *AutoScaling) exitStandby(in *autoscaling.ExitStandbyInput) (*autoscaling.ExitStandbyOutput, error) {
	g, instances, err := s.membersIn(astypes.LifecycleStateStandby, in.AutoScalingGroupName, in.InstanceIds)
	if err != nil {
		return nil, err
	}
	if g.suspended("Launch") {
		return nil, invalid("Cannot move instances out of Standby while the Launch process is suspended for %s.",
			g.name)
	}
	if !s.env.Assume.ExitStandbyPassesMax && g.desired()+units(instances) > g.maxSize() {
		return nil, invalid("AutoScalingGroup %s has min-size=%d, max-size=%d, and desired-size=%d. "+
			"To move out of standby %d instance(s), please update the AutoScalingGroup sizes appropriately.", g.name,
			g.minSize(), g.maxSize(),
			g.desired(), len(instances))
	}
	out := &autoscaling.ExitStandbyOutput{}
	for _, i := range instances {
		before := g.desired()
		i.move(astypes.LifecycleStatePending)
		g.resize(before + i.Weight)
		cause := "instance " + i.ID + " was moved out of standby in response to a user request" +
			g.activities.capacities(before, g.desired())
		i.beginActivity("Moving EC2 instance out of Standby: ", cause, astypes.ScalingActivityStatusCodePreInService)
		out.Activities = append(out.Activities, i.activity.Activity)
		i.unlessMoved(s.env.Timings.Standby, func() {
			i.putInService()
			if s.env.Assume.ScalesInAfterExitStandby && i.replacedInStandby {
				g.resize(max(g.desired()-i.Weight, g.minSize()))
			}
		})
	}
	return out, nil
}

func (s *AutoScaling) membersIn(state astypes.LifecycleState, name *string, ids []string) (*group, []*instance, error) {
	g, instances, err := s.membersOf(name, ids, maxStandbyIDs)
	for _, i := range instances {
		if i.State != state {
			return nil, nil, invalid("The instance %s is not in %s.", i.ID, state)
		}
	}
	return g, instances, err
}

func units(instances []*instance) int {
	return sum(instances, func(i *instance) int { return i.Weight })
}
