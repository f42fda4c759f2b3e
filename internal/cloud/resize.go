package cloud

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/noderoll/noderoll/internal/capacity"
	"github.com/noderoll/noderoll/internal/fleet"
)

// Resize makes one call that changes desired capacity by an amount, and so overwrites no value that somebody else has
// just set. It returns the change as Auto Scaling reports it, if it does.
func (c *Client) Resize(ctx context.Context, group string, resize capacity.Resize) (capacity.Resize, error) {
	var activities []types.Activity
	var err error
	switch {
	case resize.Zone != "":
		_, err = c.scaling.LaunchInstances(ctx, &autoscaling.LaunchInstancesInput{
			AutoScalingGroupName: &group, RequestedCapacity: aws.Int32(int32(resize.To - resize.From)),
			AvailabilityZones: []string{resize.Zone}, RetryStrategy: types.RetryStrategyRetryWithGroupConfiguration,
			ClientToken: aws.String(strconv.FormatInt(resize.At.UnixNano(), 10)),
		}, once)
		// Not every group can launch this way. The zone is then the group's choice.
		if answered(err, "ValidationError", "") || answered(err, "AccessDenied", "") {
			resize.Zone = ""
			return c.Resize(ctx, group, resize)
		}
	case len(resize.Instances) == 0:
		err = c.adjust(ctx, group, resize.To-resize.From)
	case resize.To > resize.From:
		var out *autoscaling.ExitStandbyOutput
		input := &autoscaling.ExitStandbyInput{AutoScalingGroupName: &group, InstanceIds: resize.Instances}
		out, err = c.scaling.ExitStandby(ctx, input, once)
		if err == nil {
			activities = out.Activities
		}
	default:
		var out *autoscaling.EnterStandbyOutput
		input := &autoscaling.EnterStandbyInput{
			AutoScalingGroupName: &group, InstanceIds: resize.Instances,
			ShouldDecrementDesiredCapacity: aws.Bool(resize.To < resize.From),
		}
		out, err = c.scaling.EnterStandby(ctx, input, once)
		if err == nil {
			activities = out.Activities
		}
	}
	if err != nil {
		return resize, fmt.Errorf("change the desired capacity of %s from %d to %d: %w", group, resize.From, resize.To, err)
	}
	return asReported(resize, activities), nil
}

// adjust uses a scaling policy, the only call that every group accepts for a change by an amount.
func (c *Client) adjust(ctx context.Context, group string, by int) error {
	_, err := c.scaling.PutScalingPolicy(ctx, &autoscaling.PutScalingPolicyInput{
		AutoScalingGroupName: &group, PolicyName: aws.String(fleet.ScalingPolicy), PolicyType: aws.String("SimpleScaling"),
		AdjustmentType: aws.String("ChangeInCapacity"), ScalingAdjustment: aws.Int32(int32(by)), Cooldown: aws.Int32(0),
	}, once)
	if err == nil {
		_, err = c.scaling.ExecutePolicy(ctx, &autoscaling.ExecutePolicyInput{
			AutoScalingGroupName: &group, PolicyName: aws.String(fleet.ScalingPolicy), HonorCooldown: aws.Bool(false),
		}, once)
	}
	return err
}

// DeleteScalingPolicy removes the policy that Resize leaves on a group, if it is there.
func (c *Client) DeleteScalingPolicy(ctx context.Context, group string) error {
	_, err := c.scaling.DeletePolicy(ctx, &autoscaling.DeletePolicyInput{
		AutoScalingGroupName: &group, PolicyName: aws.String(fleet.ScalingPolicy),
	})
	if answered(err, "ValidationError", "not found") {
		return nil
	}
	return wrap(err, "delete noderoll's scaling policy of", group)
}

// Reported is the resize as the group's activities tell it. Reported stays unset if they do not.
func (c *Client) Reported(ctx context.Context, group string, resize capacity.Resize) (capacity.Resize, error) {
	activities, err := c.activities(ctx, group)
	return asReported(resize, activities), err
}

// change matches a sentence of an activity's cause that gives desired capacity before and after.
var change = regexp.MustCompile(`At (\S+) ((?:[^.]|\.\S)*?) (?:desired )?capacity from (\d+) to (\d+)`)

// asReported reads the two values from the activities' causes, which are prose and so may not give them.
func asReported(resize capacity.Resize, activities []types.Activity) capacity.Resize {
	subjects := []string{"policy " + fleet.ScalingPolicy + " "}
	if len(resize.Instances) > 0 {
		subjects = nil
	}
	for _, instance := range resize.Instances {
		subjects = append(subjects, instance+" was moved ")
	}
	var values []int
	for _, activity := range activities {
		for _, match := range change.FindAllStringSubmatch(aws.ToString(activity.Cause), -1) {
			at, _ := time.Parse(time.RFC3339, match[1])
			from, _ := strconv.Atoi(match[3])
			to, _ := strconv.Atoi(match[4])
			named := slices.ContainsFunc(subjects, func(subject string) bool { return strings.Contains(match[2], subject) })
			if named && !at.Before(resize.At.Truncate(time.Second)) && to > from == (resize.To > resize.From) {
				values = append(values, from, to)
			}
		}
	}
	switch {
	case len(values) == 0:
		return resize
	case resize.To > resize.From:
		resize.From, resize.To = slices.Min(values), slices.Max(values)
	default:
		resize.From, resize.To = slices.Max(values), slices.Min(values)
	}
	resize.Reported = true
	return resize
}
