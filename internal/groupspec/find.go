package groupspec

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/noderoll/noderoll/internal/cloud"
	"github.com/noderoll/noderoll/internal/fleet"
)

// found is what the account has under a group's name.
type found struct {
	// group is nil if there is none, or none but one that is being deleted.
	group    *types.AutoScalingGroup
	deleting bool
	tags     map[string]types.TagDescription
	// hook is noderoll's lifecycle hook, or nil.
	hook *types.LifecycleHook
}

func (f found) tag(key string) string { return aws.ToString(f.tags[key].Value) }

func (f found) hasTag(key string) bool {
	_, ok := f.tags[key]
	return ok
}

// summary is the group as the stack would read it.
func (f found) summary() fleet.Group {
	if f.group == nil {
		return fleet.Group{Tags: map[string]string{}}
	}
	return cloud.GroupOf(f.group)
}

func find(ctx context.Context, client *autoscaling.Client, name string) (found, error) {
	f := found{tags: map[string]types.TagDescription{}}
	pages := autoscaling.NewDescribeAutoScalingGroupsPaginator(client,
		&autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: []string{name}})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return found{}, fmt.Errorf("look up group %q: %w", name, err)
		}
		for _, group := range page.AutoScalingGroups {
			switch {
			case aws.ToString(group.AutoScalingGroupName) != name:
			case aws.ToString(group.Status) != "":
				f.deleting = true
			case f.group != nil:
				return found{}, fmt.Errorf("found several groups named %q", name)
			default:
				f.group = &group
			}
		}
	}
	if f.group == nil {
		return f, nil
	}
	for _, tag := range f.group.Tags {
		f.tags[aws.ToString(tag.Key)] = tag
	}
	hooks, err := client.DescribeLifecycleHooks(ctx, &autoscaling.DescribeLifecycleHooksInput{AutoScalingGroupName: &name})
	if err != nil {
		return found{}, fmt.Errorf("read the lifecycle hooks of group %q: %w", name, err)
	}
	for _, hook := range hooks.LifecycleHooks {
		if aws.ToString(hook.LifecycleHookName) == hookName {
			f.hook = &hook
		}
	}
	return f, nil
}
