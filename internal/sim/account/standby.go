package account

import (
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
)

const maxStandbyIDs = 20

func (a *Account) enterStandby(in *autoscaling.EnterStandbyInput) (*autoscaling.EnterStandbyOutput, error) {
	g, instances, err := a.membersIn(astypes.LifecycleStateInService, in.AutoScalingGroupName, in.InstanceIds)
	if err != nil {
		return nil, err
	}
	decrement := aws.ToBool(in.ShouldDecrementDesiredCapacity)
	if decrement && g.desired()-units(instances) < g.minSize() {
		return nil, invalid("AutoScalingGroup %s has min-size=%d, max-size=%d, and desired-size=%d. To place into standby %d "+
			"instance(s), please update the AutoScalingGroup sizes appropriately.", g.name, g.minSize(), g.maxSize(), g.desired(), len(instances))
	}
	out := &autoscaling.EnterStandbyOutput{}
	for _, i := range instances {
		before := g.desired()
		i.replacedInStandby = !decrement
		a.move(i, astypes.LifecycleStateEnteringStandby)
		if decrement {
			a.resize(g, before-i.Weight)
		}
		cause := "instance " + i.ID + " was moved to standby in response to a user request" + a.capacities(before, g.desired())
		a.begin(i, "Moving EC2 instance to Standby: ", cause, astypes.ScalingActivityStatusCodeInProgress)
		out.Activities = append(out.Activities, i.activity.Activity)
		a.unlessMoved(i, max(a.Timings.Standby, a.deregisterFromGroup(i)), func() {
			a.move(i, astypes.LifecycleStateStandby)
			a.progress(i.activity, astypes.ScalingActivityStatusCodeSuccessful)
		})
	}
	a.review(g)
	return out, nil
}

func (a *Account) exitStandby(in *autoscaling.ExitStandbyInput) (*autoscaling.ExitStandbyOutput, error) {
	g, instances, err := a.membersIn(astypes.LifecycleStateStandby, in.AutoScalingGroupName, in.InstanceIds)
	if err != nil {
		return nil, err
	}
	if g.suspended("Launch") {
		return nil, invalid("Cannot move instances out of Standby while the Launch process is suspended for %s.", g.name)
	}
	if !a.Assume.ExitStandbyPassesMax && g.desired()+units(instances) > g.maxSize() {
		return nil, invalid("AutoScalingGroup %s has min-size=%d, max-size=%d, and desired-size=%d. To move out of standby %d "+
			"instance(s), please update the AutoScalingGroup sizes appropriately.", g.name, g.minSize(), g.maxSize(), g.desired(), len(instances))
	}
	out := &autoscaling.ExitStandbyOutput{}
	for _, i := range instances {
		before := g.desired()
		a.move(i, astypes.LifecycleStatePending)
		a.resize(g, before+i.Weight)
		cause := "instance " + i.ID + " was moved out of standby in response to a user request" + a.capacities(before, g.desired())
		a.begin(i, "Moving EC2 instance out of Standby: ", cause, astypes.ScalingActivityStatusCodePreInService)
		out.Activities = append(out.Activities, i.activity.Activity)
		a.unlessMoved(i, a.Timings.Standby, func() {
			a.putInService(i)
			if a.Assume.ScalesInAfterExitStandby && i.replacedInStandby {
				a.resize(g, max(g.desired()-i.Weight, g.minSize()))
			}
		})
	}
	return out, nil
}

func (a *Account) membersIn(state astypes.LifecycleState, name *string, ids []string) (*group, []*instance, error) {
	g, instances, err := a.membersOf(name, ids, maxStandbyIDs)
	for _, i := range instances {
		if i.State != state {
			return nil, nil, invalid("The instance %s is not in %s.", i.ID, state)
		}
	}
	return g, instances, err
}

// membersOf finds the instances that a call names. One bad id fails them all.
func (a *Account) membersOf(name *string, ids []string, limit int) (*group, []*instance, error) {
	g, err := a.changeableGroup(name)
	switch {
	case err != nil:
		return nil, nil, err
	case len(ids) == 0:
		return nil, nil, invalid("At least one instance id is required.")
	case len(ids) > limit:
		return nil, nil, tooMany("instanceIds", limit)
	}
	var instances []*instance
	for _, id := range ids {
		i, ok := a.instances.get(id)
		if !ok || i.group != g || !i.listed() || i.warm() {
			return nil, nil, invalid("The instance %s is not part of Auto Scaling group %s.", id, g.name)
		}
		if slices.Contains(instances, i) {
			return nil, nil, invalid("The instance %s is named twice.", id)
		}
		instances = append(instances, i)
	}
	return g, instances, nil
}

func units(instances []*instance) int {
	return sum(instances, func(i *instance) int { return i.Weight })
}
