package sim

import (
	"errors"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/sim/scenario"
)

// applyTerraform makes the calls of the AWS provider's update of a group, in its order: the sizes that differ, the
// tags, then the processes. The provider leaves alone the lifecycle hooks that are not resources of its own.
func (o *outsider) applyTerraform(g *group, apply scenario.TerraformApply) error {
	now := g.describe()
	manages := func(attribute string) bool { return !slices.Contains(apply.IgnoreChanges, attribute) }
	var errs []error

	update := &autoscaling.UpdateAutoScalingGroupInput{AutoScalingGroupName: &g.Name}
	if g.declared.Min != now.Min {
		update.MinSize = size(&g.declared.Min)
	}
	if manages(scenario.MaxSize) && g.declared.Max != now.Max {
		update.MaxSize = size(&g.declared.Max)
	}
	if manages(scenario.DesiredCapacity) && g.declared.Desired != now.Desired {
		update.DesiredCapacity = size(&g.declared.Desired)
	}
	errs = append(errs, o.account.Do(update))

	for _, key := range slices.Sorted(maps.Keys(now.Tags)) {
		_, declared := g.declared.Tags[key]
		if (!declared || slices.Contains(apply.Undeclared, key)) && !slices.Contains(apply.IgnoreTags, key) {
			errs = append(errs, o.account.Do(&autoscaling.DeleteTagsInput{Tags: g.tag(key, now.Tags[key])}))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(g.declared.Tags)) {
		if value := g.declared.Tags[key]; value != now.Tags[key] && !slices.Contains(apply.Undeclared, key) {
			errs = append(errs, o.account.Do(&autoscaling.CreateOrUpdateTagsInput{Tags: g.tag(key, value)}))
		}
	}

	if !manages(scenario.SuspendedProcesses) {
		return errors.Join(errs...)
	}
	undeclared := lists.Where(now.Suspended, func(process string) bool {
		return !slices.Contains(g.Suspended, process)
	})
	// A call that names no process would resume them all.
	if len(undeclared) > 0 {
		errs = append(errs, o.account.Do(
			&autoscaling.ResumeProcessesInput{AutoScalingGroupName: &g.Name, ScalingProcesses: undeclared}))
	}
	for _, process := range g.Suspended {
		if !now.IsSuspended(process) {
			errs = append(errs, o.account.AutoScaling.Suspend(g.Name, process))
		}
	}
	return errors.Join(errs...)
}

func (g *group) tag(key, value string) []astypes.Tag {
	return []astypes.Tag{{
		ResourceId: &g.Name, ResourceType: new("auto-scaling-group"), Key: &key, Value: &value,
		PropagateAtLaunch: new(false),
	}}
}
