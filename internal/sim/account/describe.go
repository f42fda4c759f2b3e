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

func (a *Account) describeGroups(in *autoscaling.DescribeAutoScalingGroupsInput) (out *autoscaling.DescribeAutoScalingGroupsOutput, err error) {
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
	out.AutoScalingGroups, out.NextToken, err = page(a, a.groups.pick(in.AutoScalingGroupNames), paging{in.NextToken, in.MaxRecords, 50, 100},
		func(g *group) (astypes.AutoScalingGroup, bool) {
			seen, _ := g.past.seen(a)
			if seen == nil || !hasTags(seen, matchers) {
				return astypes.AutoScalingGroup{}, false
			}
			described := *seen
			if in.IncludeInstances == nil || *in.IncludeInstances {
				described.Instances = a.describeMembers(g)
			}
			return described, true
		})
	return out, err
}

func hasTags(g *astypes.AutoScalingGroup, matchers []func(key, value string) bool) bool {
	for _, matches := range matchers {
		if !slices.ContainsFunc(g.Tags, func(tag astypes.TagDescription) bool { return matches(*tag.Key, *tag.Value) }) {
			return false
		}
	}
	return true
}

func (a *Account) describeMembers(g *group) []astypes.Instance {
	members := make([]astypes.Instance, 0, len(g.members))
	for _, i := range g.members {
		if member, ok := a.describeMember(i); ok {
			members = append(members, member)
		}
	}
	return members
}

func (a *Account) describeMember(i *instance) (astypes.Instance, bool) {
	seen, ok := i.past.seen(a)
	return describeInstance(i, seen), ok && seen.listed() && !seen.warm()
}

func describeInstance(i *instance, seen Instance) astypes.Instance {
	member := astypes.Instance{
		InstanceId: &i.ID, InstanceType: &i.Type, AvailabilityZone: &i.Zone, ProtectedFromScaleIn: &i.Protected,
		LifecycleState: seen.State, HealthStatus: new("Healthy"), LaunchConfigurationName: optional(i.LaunchConfiguration),
	}
	if seen.Unhealthy {
		member.HealthStatus = new("Unhealthy")
	}
	if i.TemplateID != "" {
		member.LaunchTemplate = &astypes.LaunchTemplateSpecification{
			LaunchTemplateId: &i.TemplateID, LaunchTemplateName: &i.TemplateName, Version: new(strconv.Itoa(i.TemplateVersion)),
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

func (a *Account) describeGroupInstances(in *autoscaling.DescribeAutoScalingInstancesInput) (out *autoscaling.DescribeAutoScalingInstancesOutput, err error) {
	if len(in.InstanceIds) > maxNames {
		return nil, tooMany("instanceIds", maxNames)
	}
	out = &autoscaling.DescribeAutoScalingInstancesOutput{}
	out.AutoScalingInstances, out.NextToken, err = page(a, a.instances.pick(in.InstanceIds), paging{in.NextToken, in.MaxRecords, 50, 50},
		func(i *instance) (astypes.AutoScalingInstanceDetails, bool) {
			m, ok := a.describeMember(i)
			return astypes.AutoScalingInstanceDetails{
				AutoScalingGroupName: &i.Group, InstanceId: m.InstanceId, InstanceType: m.InstanceType, ImageId: m.ImageId,
				AvailabilityZone: m.AvailabilityZone, ProtectedFromScaleIn: m.ProtectedFromScaleIn, WeightedCapacity: m.WeightedCapacity,
				LifecycleState: new(string(m.LifecycleState)), HealthStatus: new(strings.ToUpper(aws.ToString(m.HealthStatus))),
				LaunchConfigurationName: m.LaunchConfigurationName, LaunchTemplate: m.LaunchTemplate,
			}, ok
		})
	return out, err
}

func (a *Account) describeRefreshes(in *autoscaling.DescribeInstanceRefreshesInput) (*autoscaling.DescribeInstanceRefreshesOutput, error) {
	g, err := a.group(in.AutoScalingGroupName)
	if err != nil {
		return nil, err
	}
	out := &autoscaling.DescribeInstanceRefreshesOutput{}
	out.InstanceRefreshes, out.NextToken, err = page(a, g.refreshes, paging{in.NextToken, in.MaxRecords, 50, 100},
		func(r astypes.InstanceRefresh) (astypes.InstanceRefresh, bool) {
			return r, among(in.InstanceRefreshIds, *r.InstanceRefreshId)
		})
	return out, err
}

// CreateLaunchConfiguration adds a launch configuration.
func (a *Account) CreateLaunchConfiguration(name, imageID, instanceType string) {
	a.configurations.put(name, astypes.LaunchConfiguration{
		LaunchConfigurationName: &name, ImageId: &imageID, InstanceType: &instanceType, CreatedTime: new(a.now()),
	})
}

func (a *Account) describeConfigurations(in *autoscaling.DescribeLaunchConfigurationsInput) (out *autoscaling.DescribeLaunchConfigurationsOutput, err error) {
	if len(in.LaunchConfigurationNames) > maxNames {
		return nil, tooMany("launchConfigurationNames", maxNames)
	}
	out = &autoscaling.DescribeLaunchConfigurationsOutput{}
	out.LaunchConfigurations, out.NextToken, err = page(a, a.configurations.pick(in.LaunchConfigurationNames),
		paging{in.NextToken, in.MaxRecords, 50, 100}, itself)
	return out, err
}
