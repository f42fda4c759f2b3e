package cloud

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"

	"github.com/noderoll/noderoll/internal/fleet"
)

// Hook reads the settings of noderoll's lifecycle hook. The result is nil if the group has no such hook.
func (c *Client) Hook(ctx context.Context, group string) (*fleet.Hook, error) {
	out, err := c.scaling.DescribeLifecycleHooks(ctx,
		&autoscaling.DescribeLifecycleHooksInput{AutoScalingGroupName: &group})
	if err != nil {
		return nil, wrap(err, "read the lifecycle hooks of", group)
	}
	seconds := func(n *int32) time.Duration { return time.Duration(aws.ToInt32(n)) * time.Second }
	for _, hook := range out.LifecycleHooks {
		if aws.ToString(hook.LifecycleHookName) == fleet.HookName &&
			aws.ToString(hook.LifecycleTransition) == fleet.HookTransition {
			return &fleet.Hook{Heartbeat: seconds(hook.HeartbeatTimeout), Longest: seconds(hook.GlobalTimeout)}, nil
		}
	}
	return nil, nil
}

// Heartbeat puts off noderoll's hook's timeout. It reports false if the hook does not hold the instance.
func (c *Client) Heartbeat(ctx context.Context, group, instance string) (bool, error) {
	_, err := c.scaling.RecordLifecycleActionHeartbeat(ctx, &autoscaling.RecordLifecycleActionHeartbeatInput{
		AutoScalingGroupName: &group, LifecycleHookName: aws.String(fleet.HookName), InstanceId: &instance,
	})
	if noAction(err) {
		return false, nil
	}
	return err == nil, wrap(err, "send a heartbeat for", instance)
}

// CompleteHook ends the hold of noderoll's hook on the instance. CONTINUE leaves other hooks to their owners.
func (c *Client) CompleteHook(ctx context.Context, group, instance string) error {
	_, err := c.scaling.CompleteLifecycleAction(ctx, &autoscaling.CompleteLifecycleActionInput{
		AutoScalingGroupName: &group, LifecycleHookName: aws.String(fleet.HookName), InstanceId: &instance,
		LifecycleActionResult: aws.String("CONTINUE"),
	})
	if noAction(err) {
		return nil
	}
	return wrap(err, "complete the lifecycle hook of", instance)
}

func noAction(err error) bool {
	return answered(err, "ValidationError", "No active Lifecycle Action found")
}
