package account

import (
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbv2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
)

func (s *ELB) describeTargetGroups(in *elbv2.DescribeTargetGroupsInput) (*elbv2.DescribeTargetGroupsOutput, error) {
	found, err := s.balancersNamed(false, slices.Concat(in.TargetGroupArns, in.Names)...)
	if err != nil {
		return nil, err
	}
	out := &elbv2.DescribeTargetGroupsOutput{}
	out.TargetGroups, out.NextMarker, err = page(s.env, found, paging{in.Marker, in.PageSize, 400, 400},
		func(b *balancer) (elbv2types.TargetGroup, bool) {
			return elbv2types.TargetGroup{
				TargetGroupArn: &b.arn, TargetGroupName: &b.Name, TargetType: elbv2types.TargetTypeEnumInstance,
				LoadBalancerArns: []string{strings.Replace(b.arn, "targetgroup/", "loadbalancer/net/", 1)},
			}, true
		})
	return out, err
}

func (s *ELB) describeTargetGroupAttributes(
	in *elbv2.DescribeTargetGroupAttributesInput,
) (*elbv2.DescribeTargetGroupAttributesOutput, error) {
	found, err := s.balancersNamed(false, aws.ToString(in.TargetGroupArn))
	if err != nil {
		return nil, err
	}
	seconds := strconv.Itoa(int(found[0].DeregistrationDelay.Seconds()))
	return &elbv2.DescribeTargetGroupAttributesOutput{Attributes: []elbv2types.TargetGroupAttribute{
		{Key: new("deregistration_delay.timeout_seconds"), Value: &seconds},
	}}, nil
}

func (s *ELB) describeTargetHealth(in *elbv2.DescribeTargetHealthInput) (*elbv2.DescribeTargetHealthOutput, error) {
	found, err := s.balancersNamed(false, aws.ToString(in.TargetGroupArn))
	if err != nil {
		return nil, err
	}
	asked := in.Targets
	if len(asked) == 0 {
		for _, t := range found[0].targets {
			asked = append(asked, elbv2types.TargetDescription{Id: &t.instance.ID})
		}
	}
	out := &elbv2.DescribeTargetHealthOutput{}
	for _, description := range asked {
		out.TargetHealthDescriptions = append(out.TargetHealthDescriptions,
			elbv2types.TargetHealthDescription{
				Target: &description, TargetHealth: s.targetHealth(found[0], description.Id),
			})
	}
	return out, nil
}

func (s *ELB) targetHealth(b *balancer, id *string) *elbv2types.TargetHealth {
	var t *target
	if i, ok := s.ec2.instances.get(aws.ToString(id)); ok {
		t = i.target(b)
	}
	switch {
	case t == nil:
		return &elbv2types.TargetHealth{
			State: elbv2types.TargetHealthStateEnumUnused, Reason: elbv2types.TargetHealthReasonEnumNotRegistered,
		}
	case t.draining():
		return &elbv2types.TargetHealth{
			State:  elbv2types.TargetHealthStateEnumDraining,
			Reason: elbv2types.TargetHealthReasonEnumDeregistrationInProgress,
		}
	case t.healthy():
		return &elbv2types.TargetHealth{State: elbv2types.TargetHealthStateEnumHealthy}
	}
	return &elbv2types.TargetHealth{
		State: elbv2types.TargetHealthStateEnumUnhealthy, Reason: elbv2types.TargetHealthReasonEnumFailedHealthChecks,
	}
}
