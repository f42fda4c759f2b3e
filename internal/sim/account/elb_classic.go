package account

import (
	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
	elbv2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
)

func (b *balancer) classicInstances() []elbtypes.Instance {
	var instances []elbtypes.Instance
	for _, t := range b.targets {
		instances = append(instances, elbtypes.Instance{InstanceId: &t.instance.ID})
	}
	return instances
}

func (s *ELB) describeLoadBalancers(in *elb.DescribeLoadBalancersInput) (*elb.DescribeLoadBalancersOutput, error) {
	found, err := s.balancersNamed(true, in.LoadBalancerNames...)
	if err != nil {
		return nil, err
	}
	out := &elb.DescribeLoadBalancersOutput{}
	out.LoadBalancerDescriptions, out.NextMarker, err = page(s.env, found, paging{in.Marker, in.PageSize, 400, 400},
		func(b *balancer) (elbtypes.LoadBalancerDescription, bool) {
			return elbtypes.LoadBalancerDescription{LoadBalancerName: &b.Name, Instances: b.classicInstances()}, true
		})
	return out, err
}

func (s *ELB) describeLoadBalancerAttributes(
	in *elb.DescribeLoadBalancerAttributesInput,
) (*elb.DescribeLoadBalancerAttributesOutput, error) {
	found, err := s.balancersNamed(true, aws.ToString(in.LoadBalancerName))
	if err != nil {
		return nil, err
	}
	seconds := int32(found[0].DeregistrationDelay.Seconds())
	return &elb.DescribeLoadBalancerAttributesOutput{LoadBalancerAttributes: &elbtypes.LoadBalancerAttributes{
		ConnectionDraining: &elbtypes.ConnectionDraining{Enabled: seconds > 0, Timeout: &seconds},
	}}, nil
}

func (s *ELB) describeInstanceHealth(in *elb.DescribeInstanceHealthInput) (*elb.DescribeInstanceHealthOutput, error) {
	found, err := s.balancersNamed(true, aws.ToString(in.LoadBalancerName))
	if err != nil {
		return nil, err
	}
	asked := in.Instances
	if len(asked) == 0 {
		asked = found[0].classicInstances()
	}
	out := &elb.DescribeInstanceHealthOutput{}
	for _, i := range asked {
		state, description := "OutOfService", "Instance has failed health checks."
		switch s.targetHealth(found[0], i.InstanceId).State {
		case elbv2types.TargetHealthStateEnumHealthy:
			state, description = "InService", "N/A"
		case elbv2types.TargetHealthStateEnumDraining:
			state, description = "InService", "Instance deregistration currently in progress."
		case elbv2types.TargetHealthStateEnumUnused:
			description = "Instance is not currently registered with the LoadBalancer."
		default:
		}
		out.InstanceStates = append(out.InstanceStates, elbtypes.InstanceState{
			InstanceId: i.InstanceId, State: &state, Description: &description,
		})
	}
	return out, nil
}
