package cloud

import (
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/noderoll/noderoll/internal/fleet"
)

// once turns the SDK's retries off. A call that changes a group's size has no idempotency token, so only a read
// can tell whether to make it again.
func once(o *autoscaling.Options) { o.Retryer = aws.NopRetryer{} }

// EnterStandby puts instances in Standby without a decrement, so that the group replaces them. The result is those that
// the call is known to have moved.
func (c *Client) EnterStandby(ctx context.Context, group string, ids []string) ([]string, error) {
	var moved []string
	for chunk := range slices.Chunk(ids, fleet.StandbyLimit) {
		_, err := c.scaling.EnterStandby(ctx, &autoscaling.EnterStandbyInput{
			AutoScalingGroupName: &group, InstanceIds: chunk, ShouldDecrementDesiredCapacity: aws.Bool(false),
		}, once)
		if err != nil {
			return moved, fmt.Errorf("put instances of %s in Standby: %w", group, err)
		}
		moved = append(moved, chunk...)
	}
	return moved, nil
}

// Terminate terminates an instance without a decrement. It returns false while a scaling activity, such as leaving a
// load balancer, stands in the way.
func (c *Client) Terminate(ctx context.Context, id string) (bool, error) {
	_, err := c.scaling.TerminateInstanceInAutoScalingGroup(ctx, &autoscaling.TerminateInstanceInAutoScalingGroupInput{
		InstanceId: &id, ShouldDecrementDesiredCapacity: aws.Bool(false),
	}, once)
	switch {
	case err == nil, answered(err, "ValidationError", "No managed instance found"):
		return true, nil
	case answered(err, "ScalingActivityInProgress", ""):
		return false, nil
	}
	return false, fmt.Errorf("terminate %s: %w", id, err)
}

// TerminateAll is Terminate for up to 100 instances of a group, with one call if Auto Scaling accepts them all. The
// result has the instances that Auto Scaling has answered for.
func (c *Client) TerminateAll(ctx context.Context, group string, ids []string) (map[string]bool, error) {
	accepted := map[string]bool{}
	if len(ids) > 1 {
		_, err := c.scaling.TerminateInstanceInAutoScalingGroup(ctx, &autoscaling.TerminateInstanceInAutoScalingGroupInput{
			AutoScalingGroupName: &group, InstanceIds: ids, ShouldDecrementDesiredCapacity: aws.Bool(false),
		}, once)
		switch {
		case err == nil:
			for _, id := range ids {
				accepted[id] = true
			}
			return accepted, nil
		case !answered(err, "ValidationError", "") && !answered(err, "ScalingActivityInProgress", ""):
			return accepted, wrap(err, "terminate instances of", group)
		}
	}
	for _, id := range ids {
		yes, err := c.Terminate(ctx, id)
		if err != nil {
			return accepted, err
		}
		accepted[id] = yes
	}
	return accepted, nil
}

// SetMax sets the group's maximum size.
func (c *Client) SetMax(ctx context.Context, group string, size int) error {
	_, err := c.scaling.UpdateAutoScalingGroup(ctx, &autoscaling.UpdateAutoScalingGroupInput{
		AutoScalingGroupName: &group, MaxSize: aws.Int32(int32(size)),
	}, once)
	return wrap(err, "set the maximum size of", group)
}

// Suspend suspends the processes. It makes no call for none, which Auto Scaling would read as all.
func (c *Client) Suspend(ctx context.Context, group string, processes []string) error {
	if len(processes) == 0 {
		return nil
	}
	_, err := c.scaling.SuspendProcesses(ctx, &autoscaling.SuspendProcessesInput{
		AutoScalingGroupName: &group, ScalingProcesses: processes,
	})
	return wrap(err, "suspend processes of", group)
}

// Resume resumes the processes. It makes no call for none, which Auto Scaling would read as all.
func (c *Client) Resume(ctx context.Context, group string, processes []string) error {
	if len(processes) == 0 {
		return nil
	}
	_, err := c.scaling.ResumeProcesses(ctx, &autoscaling.ResumeProcessesInput{
		AutoScalingGroupName: &group, ScalingProcesses: processes,
	})
	return wrap(err, "resume processes of", group)
}

// Claim tags the group as being rotated.
func (c *Client) Claim(ctx context.Context, group, claim string) error {
	_, err := c.scaling.CreateOrUpdateTags(ctx, &autoscaling.CreateOrUpdateTagsInput{Tags: claimTag(group, claim)})
	return wrap(err, "tag", group)
}

// Release removes the tag of Claim.
func (c *Client) Release(ctx context.Context, group, claim string) error {
	_, err := c.scaling.DeleteTags(ctx, &autoscaling.DeleteTagsInput{Tags: claimTag(group, claim)})
	return wrap(err, "untag", group)
}

func claimTag(group, claim string) []types.Tag {
	return []types.Tag{{
		ResourceType: aws.String("auto-scaling-group"), ResourceId: &group,
		Key: aws.String(fleet.ClaimTag), Value: &claim, PropagateAtLaunch: aws.Bool(false),
	}}
}

func wrap(err error, doing, group string) error {
	if err != nil {
		return fmt.Errorf("%s %s: %w", doing, group, err)
	}
	return nil
}
