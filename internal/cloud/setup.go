package cloud

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	classic "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	"github.com/aws/smithy-go"

	"github.com/noderoll/noderoll/internal/fleet"
)

// ErrNoCluster means that EKS has no cluster of that name.
var ErrNoCluster = errors.New("no such EKS cluster")

// Endpoint is who may reach an EKS cluster's API server.
type Endpoint struct {
	Public, Private bool
	// PublicCIDRs are the addresses that the public endpoint admits.
	PublicCIDRs []string
	VPC         string
	// SecurityGroup guards the private endpoint.
	SecurityGroup string
	// AccessEntries is false while only the aws-auth ConfigMap says who may log in.
	AccessEntries bool
}

// ClusterEndpoint reads an EKS cluster's settings.
func ClusterEndpoint(ctx context.Context, client *eks.Client, name string) (Endpoint, error) {
	out, err := client.DescribeCluster(ctx, &eks.DescribeClusterInput{Name: &name})
	if _, missing := errors.AsType[*ekstypes.ResourceNotFoundException](err); missing {
		return Endpoint{}, fmt.Errorf("%w: %s", ErrNoCluster, name)
	}
	if err != nil {
		return Endpoint{}, wrap(err, "read the EKS cluster", name)
	}
	cluster := cmp.Or(out.Cluster, &ekstypes.Cluster{})
	network := cmp.Or(cluster.ResourcesVpcConfig, &ekstypes.VpcConfigResponse{})
	return Endpoint{
		Public: network.EndpointPublicAccess, Private: network.EndpointPrivateAccess, PublicCIDRs: network.PublicAccessCidrs,
		VPC: aws.ToString(network.VpcId), SecurityGroup: aws.ToString(network.ClusterSecurityGroupId),
		AccessEntries: cluster.AccessConfig != nil &&
			cluster.AccessConfig.AuthenticationMode != ekstypes.AuthenticationModeConfigMap,
	}, nil
}

// GroupOf is a group that the caller has read itself.
func GroupOf(described *astypes.AutoScalingGroup) fleet.Group { return toGroup(described) }

// TryEC2 makes a read that finds nothing, to show that EC2 can be reached and allows reads.
func (c *Client) TryEC2(ctx context.Context) error {
	_, err := c.ec2.DescribeInstances(ctx, &ec2.DescribeInstancesInput{
		Filters: []ec2types.Filter{{Name: aws.String("instance-id"), Values: []string{"i-00000000000000000"}}},
	})
	return wrap(err, "read", "instances")
}

// TryBalancers is TryEC2 for Elastic Load Balancing.
func (c *Client) TryBalancers(ctx context.Context) error {
	_, err := c.classic.DescribeInstanceHealth(ctx,
		&classic.DescribeInstanceHealthInput{LoadBalancerName: aws.String("noderoll-doctor")})
	if answered(err, "LoadBalancerNotFound", "") {
		return nil
	}
	return wrap(err, "read", "load balancers")
}

// HasHook reports whether the group has noderoll's lifecycle hook, on termination.
func (c *Client) HasHook(ctx context.Context, group string) (bool, error) {
	hook, err := c.Hook(ctx, group)
	return hook != nil, err
}

// ImageAliases lists the parameters that the group's launch templates name in resolve:ssm:, without a version or label.
func (c *Client) ImageAliases(ctx context.Context, group *fleet.Group) ([]string, error) {
	var names []string
	for _, source := range group.Spec.Sources() {
		if source.Configuration != "" {
			continue
		}
		out, err := c.ec2.DescribeLaunchTemplateVersions(ctx, &ec2.DescribeLaunchTemplateVersionsInput{
			LaunchTemplateId: &source.TemplateID, Versions: []string{cmp.Or(source.Version, "$Default")},
		})
		if err != nil {
			return nil, wrap(err, "read", source.String())
		}
		for _, version := range out.LaunchTemplateVersions {
			if data := version.LaunchTemplateData; data != nil && strings.HasPrefix(aws.ToString(data.ImageId), aliasPrefix) {
				names = append(names, parameterName(strings.TrimPrefix(*data.ImageId, aliasPrefix)))
			}
		}
	}
	return names, nil
}

const aliasPrefix = "resolve:ssm:"

// parameterName takes the name out of NAME, NAME:VERSION or an ARN.
func parameterName(reference string) string {
	if _, name, ok := strings.Cut(reference, ":parameter"); ok {
		reference = name
	}
	name, _, _ := strings.Cut(reference, ":")
	return name
}

// Denied reports whether a call was refused for lack of permission. Each service has its own code for that.
func Denied(err error) bool {
	answer, ok := errors.AsType[smithy.APIError](err)
	return ok && (strings.Contains(answer.ErrorCode(), "AccessDenied") ||
		strings.Contains(answer.ErrorCode(), "Unauthorized"))
}

// Unreachable reports whether a call got no answer at all.
func Unreachable(err error) bool {
	_, silent := errors.AsType[net.Error](err)
	return silent
}
