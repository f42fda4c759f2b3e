package account

import (
	"cmp"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
)

const (
	resultAbandon  = "ABANDON"
	resultContinue = "CONTINUE"
	maxHooks       = 50
)

// transition is a point at which hooks hold an instance.
type transition struct {
	name, detailType    string
	origin, destination string
	wait, proceed       astypes.LifecycleState
}

var (
	launching = transition{
		"autoscaling:EC2_INSTANCE_LAUNCHING", "EC2 Instance-launch Lifecycle Action", "EC2", "AutoScalingGroup",
		astypes.LifecycleStatePendingWait, astypes.LifecycleStatePendingProceed,
	}
	terminating = transition{
		"autoscaling:EC2_INSTANCE_TERMINATING", "EC2 Instance-terminate Lifecycle Action", "AutoScalingGroup", "EC2",
		astypes.LifecycleStateTerminatingWait, astypes.LifecycleStateTerminatingProceed,
	}
)

// lifecycleAction is one hook holding one instance.
type lifecycleAction struct {
	hook              astypes.LifecycleHook
	token             string
	deadline, longest time.Time
	release           func(abandoned bool)
}

// runHooks calls proceed once every hook of the transition has let go, or one has abandoned.
func (i *instance) runHooks(t transition, proceed func(abandoned bool)) {
	release := func(abandoned bool) {
		i.move(t.proceed)
		proceed(abandoned)
	}
	for _, hook := range i.group.hooks.all {
		if *hook.LifecycleTransition == t.name {
			longest := i.env.now().Add(time.Duration(*hook.GlobalTimeout) * time.Second)
			i.actions = append(i.actions, &lifecycleAction{
				hook: hook, token: i.env.newUUID(), longest: longest, release: release,
			})
		}
	}
	if len(i.actions) == 0 {
		proceed(false)
		return
	}
	i.move(t.wait)
	i.activity.progress(astypes.ScalingActivityStatusCodeMidLifecycleAction)
	for _, action := range i.actions {
		i.extend(action)
		announced := detail{
			"LifecycleActionToken": action.token, "AutoScalingGroupName": i.Group,
			"LifecycleHookName": action.hook.LifecycleHookName,
			"EC2InstanceId":     i.ID, "LifecycleTransition": t.name, "Origin": t.origin, "Destination": t.destination,
		}
		if action.hook.NotificationMetadata != nil {
			announced["NotificationMetadata"] = action.hook.NotificationMetadata
		}
		i.group.eventBridge.emit("aws.autoscaling", t.detailType, *i.group.AutoScalingGroupARN, announced)
	}
}

func (i *instance) extend(action *lifecycleAction) {
	wait := min(time.Duration(*action.hook.HeartbeatTimeout)*time.Second, action.longest.Sub(i.env.now()))
	action.deadline = i.env.now().Add(wait)
	i.env.clock.After(wait, func() {
		if slices.Contains(i.actions, action) && !i.env.now().Before(action.deadline) {
			i.settle(action, *action.hook.DefaultResult)
		}
	})
}

func (i *instance) settle(settled *lifecycleAction, result string) {
	i.actions = slices.DeleteFunc(i.actions, func(action *lifecycleAction) bool {
		return action == settled || result == resultAbandon
	})
	if len(i.actions) == 0 {
		settled.release(result == resultAbandon)
	}
}

func (s *AutoScaling) activeAction(groupName, hook, instanceID, token *string) (*instance, *lifecycleAction, error) {
	g, err := s.group(groupName)
	if err != nil {
		return nil, nil, err
	}
	if instanceID == nil && token == nil {
		return nil, nil, invalid("Either an instance id or a lifecycle action token is required.")
	}
	for _, i := range g.members {
		for _, action := range i.actions {
			if *action.hook.LifecycleHookName == aws.ToString(hook) &&
				(instanceID == nil || *instanceID == i.ID) && (token == nil || *token == action.token) {
				return i, action, nil
			}
		}
	}
	if token != nil {
		return nil, nil, invalid("No active Lifecycle Action found with token %s", *token)
	}
	return nil, nil, invalid("No active Lifecycle Action found with instance ID %s", *instanceID)
}

func (s *AutoScaling) recordLifecycleActionHeartbeat(
	in *autoscaling.RecordLifecycleActionHeartbeatInput,
) (*autoscaling.RecordLifecycleActionHeartbeatOutput, error) {
	i, action, err := s.activeAction(in.AutoScalingGroupName, in.LifecycleHookName, in.InstanceId,
		in.LifecycleActionToken)
	if err != nil {
		return nil, err
	}
	i.extend(action)
	return &autoscaling.RecordLifecycleActionHeartbeatOutput{}, nil
}

func (s *AutoScaling) completeLifecycleAction(
	in *autoscaling.CompleteLifecycleActionInput,
) (*autoscaling.CompleteLifecycleActionOutput, error) {
	result := aws.ToString(in.LifecycleActionResult)
	if result != resultContinue && result != resultAbandon {
		return nil, invalid("LifecycleActionResult must be CONTINUE or ABANDON.")
	}
	i, action, err := s.activeAction(in.AutoScalingGroupName, in.LifecycleHookName, in.InstanceId,
		in.LifecycleActionToken)
	if err != nil {
		return nil, err
	}
	i.settle(action, result)
	return &autoscaling.CompleteLifecycleActionOutput{}, nil
}

func (s *AutoScaling) putLifecycleHook(
	in *autoscaling.PutLifecycleHookInput,
) (*autoscaling.PutLifecycleHookOutput, error) {
	g, err := s.changeableGroup(in.AutoScalingGroupName)
	if err != nil {
		return nil, err
	}
	return &autoscaling.PutLifecycleHookOutput{}, g.putHook(astypes.LifecycleHookSpecification{
		LifecycleHookName: in.LifecycleHookName, LifecycleTransition: in.LifecycleTransition,
		DefaultResult:    in.DefaultResult,
		HeartbeatTimeout: in.HeartbeatTimeout, NotificationMetadata: in.NotificationMetadata,
		NotificationTargetARN: in.NotificationTargetARN, RoleARN: in.RoleARN,
	})
}

func (g *group) putHook(spec astypes.LifecycleHookSpecification) error {
	name := aws.ToString(spec.LifecycleHookName)
	old, exists := g.hooks.get(name)
	when := aws.ToString(cmp.Or(spec.LifecycleTransition, old.LifecycleTransition))
	result := *cmp.Or(spec.DefaultResult, old.DefaultResult, new(resultAbandon))
	timeout := *cmp.Or(spec.HeartbeatTimeout, old.HeartbeatTimeout, aws.Int32(3600))
	switch {
	case when != launching.name && when != terminating.name:
		return invalid("LifecycleTransition must be %s or %s.", launching.name, terminating.name)
	case result != resultContinue && result != resultAbandon:
		return invalid("DefaultResult must be CONTINUE or ABANDON.")
	case timeout < 30 || timeout > 7200:
		return invalid("HeartbeatTimeout must be between 30 and 7200 seconds.")
	case !exists && len(g.hooks.all) == maxHooks:
		return refusal("LimitExceeded", "A group may have at most %d lifecycle hooks.", maxHooks)
	}
	g.hooks.put(name, astypes.LifecycleHook{
		AutoScalingGroupName: &g.name, LifecycleHookName: &name, LifecycleTransition: &when, DefaultResult: &result,
		HeartbeatTimeout: &timeout, GlobalTimeout: new(min(100*timeout, 48*3600)),
		NotificationMetadata:  cmp.Or(spec.NotificationMetadata, old.NotificationMetadata),
		NotificationTargetARN: cmp.Or(spec.NotificationTargetARN, old.NotificationTargetARN),
		RoleARN:               cmp.Or(spec.RoleARN, old.RoleARN),
	})
	return nil
}

// deleteLifecycleHook first completes the hook's open actions: ABANDON for a launch, CONTINUE for a termination.
func (s *AutoScaling) deleteLifecycleHook(
	in *autoscaling.DeleteLifecycleHookInput,
) (*autoscaling.DeleteLifecycleHookOutput, error) {
	g, err := s.changeableGroup(in.AutoScalingGroupName)
	if err != nil {
		return nil, err
	}
	name := aws.ToString(in.LifecycleHookName)
	deleted, ok := g.hooks.get(name)
	if !ok {
		return nil, invalid("No Lifecycle Hook found with name '%s' for group '%s'", name, g.name)
	}
	var kept catalog[astypes.LifecycleHook]
	for _, hook := range g.hooks.all {
		if *hook.LifecycleHookName != name {
			kept.put(*hook.LifecycleHookName, hook)
		}
	}
	g.hooks = kept
	result := resultContinue
	if *deleted.LifecycleTransition == launching.name {
		result = resultAbandon
	}
	for _, i := range g.members {
		if n := slices.IndexFunc(i.actions, func(open *lifecycleAction) bool {
			return *open.hook.LifecycleHookName == name
		}); n >= 0 {
			i.settle(i.actions[n], result)
		}
	}
	return &autoscaling.DeleteLifecycleHookOutput{}, nil
}

func (s *AutoScaling) describeLifecycleHooks(
	in *autoscaling.DescribeLifecycleHooksInput,
) (*autoscaling.DescribeLifecycleHooksOutput, error) {
	g, err := s.group(in.AutoScalingGroupName)
	if err != nil {
		return nil, err
	}
	return &autoscaling.DescribeLifecycleHooksOutput{LifecycleHooks: g.hooks.pick(in.LifecycleHookNames)}, nil
}
