package cloud

import (
	"context"
	"fmt"
	"regexp"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/noderoll/noderoll/internal/capacity"
)

// Resize makes one call that changes desired capacity. The result has Auto Scaling's figures, if any are given.
//
// A scaling policy would be no safer than SetDesiredCapacity: AWS adds a policy's adjustment to the running capacity,
// so that too can replace a value which somebody else has just set.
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
		if Invalid(err) || answered(err, "AccessDenied", "") {
			resize.Zone = ""
			return c.Resize(ctx, group, resize)
		}
	case len(resize.Instances) == 0:
		_, err = c.scaling.SetDesiredCapacity(ctx, &autoscaling.SetDesiredCapacityInput{
			AutoScalingGroupName: &group, DesiredCapacity: aws.Int32(int32(resize.To)),
		}, once)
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
	return resize.AsTold(changesIn(activities)), nil
}

// Invalid reports whether Auto Scaling refused a call as not valid for the group, as it does one that would pass the
// maximum size.
func Invalid(err error) bool { return answered(err, "ValidationError", "") }

var maxInRefusal = regexp.MustCompile(`max(?: value |-size=)(\d+)`)

// StatedMax is the group's maximum size, if the refusal's prose has one.
func StatedMax(refusal error) (int, bool) {
	match := maxInRefusal.FindStringSubmatch(refusal.Error())
	if match == nil {
		return 0, false
	}
	return number(match[1]), true
}
