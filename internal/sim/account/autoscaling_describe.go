package account

import (
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
)

const maxNames = 50

func (s *AutoScaling) describeAutoScalingGroups(
	in *autoscaling.DescribeAutoScalingGroupsInput,
) (out *autoscaling.DescribeAutoScalingGroupsOutput, err error) {
	if limit := max(maxNames, int(aws.ToInt32(in.MaxRecords))); len(in.AutoScalingGroupNames) > limit {
		return nil, tooMany("autoScalingGroupNames", limit)
	}
	var matchers []func(key, value string) bool
	for _, filter := range in.Filters {
		matcher := tagMatcher(aws.ToString(filter.Name), func(text string) bool { return among(filter.Values, text) })
		if matcher == nil {
			return nil, invalid("Filter name %s is not valid.", aws.ToString(filter.Name))
		}
		matchers = append(matchers, matcher)
	}
	out = &autoscaling.DescribeAutoScalingGroupsOutput{}
	out.AutoScalingGroups, out.NextToken, err = page(s.env, s.groups.pick(in.AutoScalingGroupNames), paging{
		in.NextToken, in.MaxRecords, 50, 100,
	},
		func(g *group) (astypes.AutoScalingGroup, bool) {
			seen, _ := g.past.seen(s.env)
			if seen == nil || !hasTags(seen, matchers) {
				return astypes.AutoScalingGroup{}, false
			}
			described := *seen
			if in.IncludeInstances == nil || *in.IncludeInstances {
				described.Instances = g.describeMembers()
			}
			return described, true
		})
	return out, err
}

func hasTags(g *astypes.AutoScalingGroup, matchers []func(key, value string) bool) bool {
	for _, matches := range matchers {
		if !slices.ContainsFunc(g.Tags, func(tag astypes.TagDescription) bool {
			return matches(*tag.Key, *tag.Value)
		}) {
			return false
		}
	}
	return true
}

func (g *group) describeMembers() []astypes.Instance {
	members := make([]astypes.Instance, 0, len(g.members))
	for _, i := range g.members {
		if member, ok := i.describeAsMember(); ok {
			members = append(members, member)
		}
	}
	return members
}

func (i *instance) describeAsMember() (astypes.Instance, bool) {
	seen, ok := i.past.seen(i.env)
	return describeInstance(i, seen), ok && seen.listed() && !seen.warm()
}

func describeInstance(i *instance, seen Instance) astypes.Instance {
	member := astypes.Instance{
		InstanceId: &i.ID, InstanceType: &i.Type, AvailabilityZone: &i.Zone, ProtectedFromScaleIn: &i.Protected,
		LifecycleState: seen.State, HealthStatus: new("Healthy"),
		LaunchConfigurationName: optional(i.LaunchConfiguration),
	}
	if seen.Unhealthy {
		member.HealthStatus = new("Unhealthy")
	}
	if i.TemplateID != "" {
		member.LaunchTemplate = &astypes.LaunchTemplateSpecification{
			LaunchTemplateId: &i.TemplateID, LaunchTemplateName: &i.TemplateName,
			Version: new(strconv.Itoa(i.TemplateVersion)),
		}
	}
	if i.weighted {
		member.WeightedCapacity = new(strconv.Itoa(i.Weight))
	}
	if i.imageOverridden {
		member.ImageId = &i.ImageID
	}
	return member
}

func (s *AutoScaling) describeAutoScalingInstances(
	in *autoscaling.DescribeAutoScalingInstancesInput,
) (out *autoscaling.DescribeAutoScalingInstancesOutput, err error) {
	if len(in.InstanceIds) > maxNames {
		return nil, tooMany("instanceIds", maxNames)
	}
	out = &autoscaling.DescribeAutoScalingInstancesOutput{}
	out.AutoScalingInstances, out.NextToken, err = page(s.env, s.ec2.instances.pick(in.InstanceIds), paging{
		in.NextToken, in.MaxRecords, 50, 50,
	},
		func(i *instance) (astypes.AutoScalingInstanceDetails, bool) {
			m, ok := i.describeAsMember()
			return astypes.AutoScalingInstanceDetails{
				AutoScalingGroupName: &i.Group, InstanceId: m.InstanceId, InstanceType: m.InstanceType,
				ImageId:          m.ImageId,
				AvailabilityZone: m.AvailabilityZone, ProtectedFromScaleIn: m.ProtectedFromScaleIn,
				WeightedCapacity:        m.WeightedCapacity,
				LifecycleState:          new(string(m.LifecycleState)),
				HealthStatus:            new(strings.ToUpper(aws.ToString(m.HealthStatus))),
				LaunchConfigurationName: m.LaunchConfigurationName, LaunchTemplate: m.LaunchTemplate,
			}, ok
		})
	return out, err
}
