package account

import (
	"cmp"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// Terminate ends an instance through its group, hooks and all.
func (s *AutoScaling) Terminate(id string, decrement bool) error {
	defer s.env.callAs(Outsider)()
	_, err := s.terminateInstanceInAutoScalingGroup(&autoscaling.TerminateInstanceInAutoScalingGroupInput{
		InstanceId: &id, ShouldDecrementDesiredCapacity: &decrement,
	})
	return err
}

func (s *AutoScaling) terminateInstanceInAutoScalingGroup(
	in *autoscaling.TerminateInstanceInAutoScalingGroupInput,
) (*autoscaling.TerminateInstanceInAutoScalingGroupOutput, error) {
	g, instances, err := s.terminable(in)
	if err != nil {
		return nil, err
	}
	decrement := aws.ToBool(in.ShouldDecrementDesiredCapacity)
	if decrement && g.desired()-units(instances) < g.minSize() {
		return nil, invalid("Currently, desiredSize equals minSize (%d). Terminating instance without replacement "+
			"will violate group's min size constraint. Either set shouldDecrementDesiredCapacity flag to false "+
			"or lower group's min size.", g.minSize())
	}
	var activities []astypes.Activity
	for _, i := range instances {
		before := g.desired()
		if decrement {
			g.resize(before - i.Weight)
		}
		switch {
		case i.State == astypes.LifecycleStateTerminatingRetained:
			i.move(astypes.LifecycleStateTerminatingProceed)
			i.remove()
		case !i.terminating():
			i.terminate(Ending{Requested, s.env.caller},
				"instance "+i.ID+" was taken out of service in response to a user request"+
					g.activities.capacities(before, g.desired()))
		}
		activities = append(activities, i.activity.Activity)
	}
	if in.InstanceId != nil {
		return &autoscaling.TerminateInstanceInAutoScalingGroupOutput{Activity: &activities[0]}, nil
	}
	return &autoscaling.TerminateInstanceInAutoScalingGroupOutput{Activities: activities}, nil
}

func (s *AutoScaling) terminable(
	in *autoscaling.TerminateInstanceInAutoScalingGroupInput,
) (*group, []*instance, error) {
	ids, name := in.InstanceIds, in.AutoScalingGroupName
	if in.InstanceId != nil {
		if len(ids) > 0 {
			return nil, nil, invalid("Specify either InstanceId or InstanceIds, not both.")
		}
		i, ok := s.ec2.instances.get(*in.InstanceId)
		if !ok || !i.listed() {
			return nil, nil, invalid("Instance Id not found - No managed instance found for instance ID: %s",
				*in.InstanceId)
		}
		ids, name = []string{i.ID}, cmp.Or(name, &i.group.name)
	}
	g, instances, err := s.membersOf(name, ids, 100)
	if err != nil {
		return nil, nil, err
	}
	if s.env.Assume.SuspensionRefusesTerminate && g.suspended("Terminate") {
		return nil, nil, invalid("Cannot terminate instances while the Terminate process is suspended for %s.", g.name)
	}
	for _, i := range instances {
		if i.State == astypes.LifecycleStateEnteringStandby {
			return nil, nil, refusal("ScalingActivityInProgress", "Activity %s is in progress.", *i.activity.ActivityId)
		}
		if s.env.Assume.SecondTerminateFails && i.terminating() &&
			i.State != astypes.LifecycleStateTerminatingRetained {
			return nil, nil, invalid("The instance %s is already terminating.", i.ID)
		}
	}
	return g, instances, nil
}

// terminate takes an instance through deregistration and hooks to its end.
func (i *instance) terminate(ending Ending, cause string) {
	skipHooks := ending.Reason == GroupDeleted || i.standby() && i.env.Assume.StandbySkipsTerminationHooks
	i.Ending, i.actions = cmp.Or(i.Ending, ending), nil
	i.move(astypes.LifecycleStateTerminating)
	i.beginActivity("Terminating EC2 instance: ", cause, astypes.ScalingActivityStatusCodeInProgress)
	i.group.scaler.review()
	tell(i.env.On.Terminating, i.Instance)

	deregistered := func() {
		if skipHooks {
			i.remove()
			return
		}
		i.runHooks(terminating, func(abandoned bool) {
			if abandoned && i.group.retains() {
				i.move(astypes.LifecycleStateTerminatingRetained)
				i.activity.progress(astypes.ScalingActivityStatusCodeCancelled)
				return
			}
			i.remove()
		})
	}
	if delay := i.deregisterFromGroup(); delay > 0 {
		i.unlessMoved(delay, deregistered)
		return
	}
	deregistered()
}

func (g *group) retains() bool {
	policy := g.InstanceLifecyclePolicy
	return policy != nil && policy.RetentionTriggers != nil &&
		policy.RetentionTriggers.TerminateHookAbandon == astypes.RetentionActionRetain
}

// remove shuts the machine down and drops it from its group when that is done.
func (i *instance) remove() {
	i.shutDown()
	i.unlessMoved(i.env.Timings.Shutdown, func() {
		g := i.group
		i.move(astypes.LifecycleStateTerminated)
		i.activity.progress(astypes.ScalingActivityStatusCodeSuccessful)
		i.env.clock.After(i.env.Faults.Lag, func() {
			// A copy, since a listener may be ranging over the members.
			position := slices.Index(g.members, i)
			g.members = slices.Concat(g.members[:position], g.members[position+1:])
		})
		g.finishDeleting()
	})
}

func (i *instance) shutDown() {
	if !i.Alive() {
		return
	}
	i.change(func() { i.Machine = ec2types.InstanceStateNameShuttingDown })
	tell(i.env.On.ShuttingDown, i.Instance)
	i.env.clock.After(i.env.Timings.Shutdown, func() {
		i.change(func() { i.Machine, i.gone = ec2types.InstanceStateNameTerminated, i.env.now() })
		for len(i.targets) > 0 {
			i.targets[0].drop()
		}
		tell(i.env.On.Gone, i.Instance)
	})
}
