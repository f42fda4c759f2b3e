package account

import (
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbv2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
)

func (a *Account) describeTargetGroupAttributes(
	in *elbv2.DescribeTargetGroupAttributesInput,
) (*elbv2.DescribeTargetGroupAttributesOutput, error) {
	found, err := a.balancersNamed(false, aws.ToString(in.TargetGroupArn))
	if err != nil {
		return nil, err
	}
	seconds := strconv.Itoa(int(found[0].DeregistrationDelay.Seconds()))
	return &elbv2.DescribeTargetGroupAttributesOutput{Attributes: []elbv2types.TargetGroupAttribute{
		{Key: new("deregistration_delay.timeout_seconds"), Value: &seconds},
	}}, nil
}

func (a *Account) describeClassicAttributes(
	in *elb.DescribeLoadBalancerAttributesInput,
) (*elb.DescribeLoadBalancerAttributesOutput, error) {
	found, err := a.balancersNamed(true, aws.ToString(in.LoadBalancerName))
	if err != nil {
		return nil, err
	}
	seconds := int32(found[0].DeregistrationDelay.Seconds())
	return &elb.DescribeLoadBalancerAttributesOutput{LoadBalancerAttributes: &elbtypes.LoadBalancerAttributes{
		ConnectionDraining: &elbtypes.ConnectionDraining{Enabled: seconds > 0, Timeout: &seconds},
	}}, nil
}
