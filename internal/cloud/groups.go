package cloud

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/lists"
)

const (
	namesPerCall  = 50
	groupsPerPage = 100
)

// ErrNoGroup means that a successful read found no such group.
var ErrNoGroup = errors.New("no such Auto Scaling group")

// Group reads one group, with each instance's image and launch time.
func (c *Client) Group(ctx context.Context, name string) (fleet.Group, error) {
	group, err := c.GroupWithoutFacts(ctx, name)
	if err != nil {
		return group, err
	}
	return group, c.AddFacts(ctx, &group)
}

// GroupWithoutFacts reads one group from Auto Scaling alone, in a single call.
func (c *Client) GroupWithoutFacts(ctx context.Context, name string) (fleet.Group, error) {
	groups, err := c.Groups(ctx, []string{name})
	if group, found := groups[name]; found || err != nil {
		return group, err
	}
	return fleet.Group{}, fmt.Errorf("%w: %s", ErrNoGroup, name)
}

// Groups reads the groups of these names that exist, with one call for up to 50.
func (c *Client) Groups(ctx context.Context, names []string) (map[string]fleet.Group, error) {
	found := map[string]fleet.Group{}
	for chunk := range slices.Chunk(slices.Compact(slices.Sorted(slices.Values(names))), namesPerCall) {
		groups, err := c.describe(ctx, autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: chunk})
		if err != nil {
			return nil, err
		}
		for _, group := range groups {
			found[group.Name] = group
		}
	}
	return found, nil
}

// GroupsNamed finds the groups of these names that are not being deleted. Some may be missing, but not all.
func (c *Client) GroupsNamed(ctx context.Context, names []string) ([]fleet.Group, error) {
	if len(names) == 0 {
		return nil, errors.New("no group was named")
	}
	found, err := c.Groups(ctx, names)
	if err != nil {
		return nil, err
	}
	return living(slices.Collect(maps.Values(found)), strings.Join(names, ", "))
}

// AllGroups lists every group of the Region that is not being deleted.
func (c *Client) AllGroups(ctx context.Context) ([]fleet.Group, error) {
	groups, err := c.describe(ctx, autoscaling.DescribeAutoScalingGroupsInput{})
	return slices.DeleteFunc(groups, func(g fleet.Group) bool { return g.Deleting }), err
}

// GroupsTagged finds the groups that have every one of the tags. An empty value stands for any value.
func (c *Client) GroupsTagged(ctx context.Context, tags map[string]string) ([]fleet.Group, error) {
	keys := slices.Sorted(maps.Keys(tags))
	if len(keys) == 0 {
		return nil, errors.New("no tag was named")
	}
	// The values of one filter are alternatives, so the rest is checked here.
	found, err := c.describe(ctx, autoscaling.DescribeAutoScalingGroupsInput{
		Filters: []types.Filter{{Name: aws.String("tag-key"), Values: keys[:1]}},
	})
	if err != nil {
		return nil, err
	}
	found = slices.DeleteFunc(found, func(g fleet.Group) bool {
		return slices.ContainsFunc(keys, func(key string) bool {
			value, ok := g.Tags[key]
			return !ok || tags[key] != "" && tags[key] != value
		})
	})
	return living(found, "with the tags "+strings.Join(keys, ", "))
}

// living leaves out the groups that are being deleted, and gives the rest once each, by name.
func living(groups []fleet.Group, wanted string) ([]fleet.Group, error) {
	groups = slices.DeleteFunc(groups, func(g fleet.Group) bool { return g.Deleting })
	if len(groups) == 0 {
		return nil, fmt.Errorf("%w: %s", ErrNoGroup, wanted)
	}
	slices.SortFunc(groups, func(a, b fleet.Group) int { return strings.Compare(a.Name, b.Name) })
	return slices.CompactFunc(groups, func(a, b fleet.Group) bool { return a.Name == b.Name }), nil
}

func (c *Client) describe(
	ctx context.Context, input autoscaling.DescribeAutoScalingGroupsInput,
) ([]fleet.Group, error) {
	input.MaxRecords = aws.Int32(groupsPerPage)
	var groups []fleet.Group
	for pages := autoscaling.NewDescribeAutoScalingGroupsPaginator(c.scaling, &input); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, fmt.Errorf("read Auto Scaling groups: %w", err)
		}
		for i := range page.AutoScalingGroups {
			groups = append(groups, toGroup(&page.AutoScalingGroups[i]))
		}
	}
	return groups, nil
}

func toGroup(g *types.AutoScalingGroup) fleet.Group {
	capacityType := aws.ToString(g.DesiredCapacityType)
	group := fleet.Group{
		Name:     aws.ToString(g.AutoScalingGroupName),
		Min:      int(aws.ToInt32(g.MinSize)),
		Desired:  int(aws.ToInt32(g.DesiredCapacity)),
		Max:      int(aws.ToInt32(g.MaxSize)),
		Tags:     map[string]string{},
		Zones:    g.AvailabilityZones,
		Spec:     fleet.Spec{Source: toSource(g.LaunchConfigurationName, g.LaunchTemplate)},
		Deleting: aws.ToString(g.Status) != "",
		WarmPool: toWarmPool(g.WarmPoolConfiguration),
	}
	// Where capacity is counted in vCPUs or memory, the next launch may have any weight.
	if capacityType != "" && capacityType != "units" {
		group.Weights = []int{1}
	}
	group.CapacityRebalance = aws.ToBool(g.CapacityRebalance)
	if g.Operator != nil {
		group.Operator = aws.ToString(g.Operator.Principal)
	}
	mixed := g.MixedInstancesPolicy
	if mixed != nil && mixed.LaunchTemplate != nil && group.Spec.Source == (fleet.Source{}) {
		addMixedPolicy(&group, mixed.LaunchTemplate)
	}
	for _, tag := range g.Tags {
		group.Tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	for _, process := range g.SuspendedProcesses {
		group.Suspended = append(group.Suspended, aws.ToString(process.ProcessName))
	}
	group.Lattice = slices.ContainsFunc(g.TrafficSources, func(s types.TrafficSourceIdentifier) bool {
		return aws.ToString(s.Type) == "vpc-lattice"
	})
	for _, arn := range g.TargetGroupARNs {
		group.Balancers = append(group.Balancers, fleet.Balancer{Name: arn})
	}
	for _, name := range g.LoadBalancerNames {
		group.Balancers = append(group.Balancers, fleet.Balancer{Name: name, Classic: true})
	}
	group.Instances = make([]fleet.Instance, len(g.Instances))
	for i := range g.Instances {
		group.Instances[i] = toInstance(&g.Instances[i])
		if weight := group.Instances[i].Weight; weight > 0 {
			group.Weights = lists.With(group.Weights, weight)
		}
	}
	if group.Heaviest() == 1 {
		group.Weights = nil
	}
	slices.SortFunc(group.Instances, func(a, b fleet.Instance) int { return strings.Compare(a.ID, b.ID) })
	return group
}

func addMixedPolicy(group *fleet.Group, mixed *types.LaunchTemplate) {
	group.Spec.Source = toSource(nil, mixed.LaunchTemplateSpecification)
	for _, o := range mixed.Overrides {
		source := toSource(nil, cmp.Or(o.LaunchTemplateSpecification, mixed.LaunchTemplateSpecification))
		source.Image = aws.ToString(o.ImageId)
		group.Spec.Overrides = append(group.Spec.Overrides, fleet.Override{
			Type: aws.ToString(o.InstanceType), Source: source,
		})
		if weight := toWeight(o.WeightedCapacity); weight > 0 {
			group.Weights = lists.With(group.Weights, weight)
		}
	}
}

// toWeight is zero if there is none.
func toWeight(text *string) int {
	weight, _ := strconv.Atoi(aws.ToString(text))
	return weight
}

func toInstance(i *types.Instance) fleet.Instance {
	source := toSource(i.LaunchConfigurationName, i.LaunchTemplate)
	source.Image = aws.ToString(i.ImageId)
	return fleet.Instance{
		ID:        aws.ToString(i.InstanceId),
		Zone:      aws.ToString(i.AvailabilityZone),
		Type:      aws.ToString(i.InstanceType),
		State:     fleet.State(i.LifecycleState),
		Unhealthy: strings.EqualFold(aws.ToString(i.HealthStatus), "Unhealthy"),
		Source:    source,
		Weight:    toWeight(i.WeightedCapacity),
	}
}

func toSource(configuration *string, template *types.LaunchTemplateSpecification) fleet.Source {
	if template == nil || aws.ToString(configuration) != "" {
		return fleet.Source{Configuration: aws.ToString(configuration)}
	}
	return fleet.Source{
		TemplateID:   aws.ToString(template.LaunchTemplateId),
		TemplateName: aws.ToString(template.LaunchTemplateName),
		Version:      aws.ToString(template.Version),
	}
}

var finishedRefresh = []types.InstanceRefreshStatus{
	types.InstanceRefreshStatusSuccessful, types.InstanceRefreshStatusFailed, types.InstanceRefreshStatusCancelled,
	types.InstanceRefreshStatusRollbackSuccessful, types.InstanceRefreshStatusRollbackFailed,
}

// ActiveRefresh is the group's unfinished instance refresh, or nil. A status that is not known counts as unfinished.
func (c *Client) ActiveRefresh(ctx context.Context, group string) (*fleet.Refresh, error) {
	// Only one runs at a time, and the newest comes first.
	out, err := c.scaling.DescribeInstanceRefreshes(ctx, &autoscaling.DescribeInstanceRefreshesInput{
		AutoScalingGroupName: &group, MaxRecords: aws.Int32(1),
	})
	if err != nil {
		return nil, fmt.Errorf("read the instance refreshes of %s: %w", group, err)
	}
	if len(out.InstanceRefreshes) == 0 || slices.Contains(finishedRefresh, out.InstanceRefreshes[0].Status) {
		return nil, nil
	}
	newest := out.InstanceRefreshes[0]
	return &fleet.Refresh{ID: aws.ToString(newest.InstanceRefreshId), Status: string(newest.Status)}, nil
}
