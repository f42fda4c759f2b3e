package cloud

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	classic "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"

	"github.com/noderoll/noderoll/internal/fleet"
)

// DeregistrationDelay is how long a balancer lets open requests to an instance go on.
func (c *Client) DeregistrationDelay(ctx context.Context, balancer fleet.Balancer) (time.Duration, error) {
	read := c.targetGroupDelay
	if balancer.Classic {
		read = c.classicDelay
	}
	seconds, err := read(ctx, balancer.Name)
	if err != nil {
		return 0, fmt.Errorf("read the deregistration delay of %s: %w", balancer, err)
	}
	return time.Duration(seconds) * time.Second, nil
}

func (c *Client) targetGroupDelay(ctx context.Context, arn string) (seconds int, err error) {
	out, err := c.elb.DescribeTargetGroupAttributes(ctx, &elb.DescribeTargetGroupAttributesInput{TargetGroupArn: &arn})
	if err != nil {
		return 0, err
	}
	for _, attribute := range out.Attributes {
		if aws.ToString(attribute.Key) == "deregistration_delay.timeout_seconds" {
			return strconv.Atoi(aws.ToString(attribute.Value))
		}
	}
	return 0, nil
}

func (c *Client) classicDelay(ctx context.Context, name string) (seconds int, err error) {
	input := &classic.DescribeLoadBalancerAttributesInput{LoadBalancerName: &name}
	out, err := c.classic.DescribeLoadBalancerAttributes(ctx, input)
	if err != nil || out.LoadBalancerAttributes == nil {
		return 0, err
	}
	if draining := out.LoadBalancerAttributes.ConnectionDraining; draining != nil && draining.Enabled {
		return int(aws.ToInt32(draining.Timeout)), nil
	}
	return 0, nil
}
