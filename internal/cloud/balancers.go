package cloud

import (
	"context"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	classic "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"

	"github.com/noderoll/noderoll/internal/fleet"
)

// InstanceBalancers lists the target groups of the instance type and the Classic Load Balancers. It leaves out those
// that are known to be in another VPC than the one given, if any.
func (c *Client) InstanceBalancers(ctx context.Context, vpc string) ([]fleet.Balancer, error) {
	near := func(other *string) bool { return vpc == "" || other == nil || *other == vpc }
	var balancers []fleet.Balancer
	for pages := elb.NewDescribeTargetGroupsPaginator(c.elb, &elb.DescribeTargetGroupsInput{}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, fmt.Errorf("read target groups: %w", err)
		}
		for _, g := range page.TargetGroups {
			if g.TargetType == types.TargetTypeEnumInstance && near(g.VpcId) {
				balancers = append(balancers, fleet.Balancer{Name: aws.ToString(g.TargetGroupArn)})
			}
		}
	}
	classicPages := classic.NewDescribeLoadBalancersPaginator(c.classic, &classic.DescribeLoadBalancersInput{})
	for classicPages.HasMorePages() {
		page, err := classicPages.NextPage(ctx)
		if err != nil {
			return nil, fmt.Errorf("read Classic Load Balancers: %w", err)
		}
		for _, b := range page.LoadBalancerDescriptions {
			if near(b.VPCId) {
				balancers = append(balancers, fleet.Balancer{Name: aws.ToString(b.LoadBalancerName), Classic: true})
			}
		}
	}
	return balancers, nil
}

// Targets reads which instances each balancer knows. One that has been deleted knows none.
func (c *Client) Targets(ctx context.Context, balancers []fleet.Balancer) ([]fleet.Targets, error) {
	targets := make([]fleet.Targets, len(balancers))
	err := c.each(ctx, len(balancers), func(ctx context.Context, i int) error {
		targets[i] = fleet.Targets{Balancer: balancers[i], Healthy: map[string]bool{}}
		read := c.readTargetGroup
		if balancers[i].Classic {
			read = c.readClassic
		}
		err := read(ctx, targets[i])
		if err != nil && !answered(err, "TargetGroupNotFound", "") && !answered(err, "LoadBalancerNotFound", "") {
			return fmt.Errorf("read the targets of %s: %w", balancers[i], err)
		}
		return nil
	})
	return targets, err
}

func (c *Client) readTargetGroup(ctx context.Context, into fleet.Targets) error {
	out, err := c.elb.DescribeTargetHealth(ctx, &elb.DescribeTargetHealthInput{TargetGroupArn: &into.Balancer.Name})
	if err != nil {
		return err
	}
	for _, d := range out.TargetHealthDescriptions {
		if d.Target != nil && d.TargetHealth != nil && d.TargetHealth.State != types.TargetHealthStateEnumUnused {
			into.Healthy[aws.ToString(d.Target.Id)] = d.TargetHealth.State == types.TargetHealthStateEnumHealthy
		}
	}
	return nil
}

func (c *Client) readClassic(ctx context.Context, into fleet.Targets) error {
	out, err := c.classic.DescribeInstanceHealth(ctx,
		&classic.DescribeInstanceHealthInput{LoadBalancerName: &into.Balancer.Name})
	if err != nil {
		return err
	}
	for _, state := range out.InstanceStates {
		// A draining instance stays InService, and only its description tells.
		draining := strings.Contains(aws.ToString(state.Description), "deregistration currently in progress")
		into.Healthy[aws.ToString(state.InstanceId)] = aws.ToString(state.State) == "InService" && !draining
	}
	return nil
}
