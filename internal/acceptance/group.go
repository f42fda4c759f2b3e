package acceptance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/smithy-go"

	"github.com/noderoll/noderoll/internal/capacity"
	"github.com/noderoll/noderoll/internal/cloud"
	"github.com/noderoll/noderoll/internal/fleet"
)

const hooked fleet.State = "Terminating:Wait"

// group is the Auto Scaling group that one point is tried on.
type group struct {
	*lab
	name string
	// first is the instance that it started with.
	first string
	// seen is the latest read, whose name is empty while there is no such group.
	seen fleet.Group
	// evidence is AWS's own wording, where the point turns on it.
	evidence string
}

// happens reports whether a read within the time shows the condition.
func (g *group) happens(ctx context.Context, within time.Duration, condition func() bool) (bool, error) {
	for waited := time.Duration(0); waited <= within; waited += poll {
		var err error
		g.seen, err = g.product.GroupWithoutFacts(ctx, g.name)
		if err != nil && !errors.Is(err, cloud.ErrNoGroup) {
			return false, err
		}
		if condition() {
			return true, nil
		}
		g.Sleep(ctx, poll)
	}
	return false, ctx.Err()
}

func (g *group) await(ctx context.Context, what string, condition func() bool) error {
	happened, err := g.happens(ctx, longest, condition)
	if err == nil && !happened {
		err = fmt.Errorf("%s: waited %s in vain for %s", g.name, longest, what)
	}
	return err
}

func (g *group) in(state fleet.State) (ids []string) {
	for _, instance := range g.seen.Instances {
		if instance.State == state {
			ids = append(ids, instance.ID)
		}
	}
	return ids
}

func (g *group) firstIs(state fleet.State) bool { return slices.Contains(g.in(state), g.first) }

func (g *group) firstIsGone() bool {
	return !slices.ContainsFunc(g.seen.Instances, func(i fleet.Instance) bool { return i.ID == g.first })
}

func (g *group) anyIsLeaving() bool {
	return slices.ContainsFunc(g.seen.Instances, func(i fleet.Instance) bool { return i.State.Leaving() })
}

// refused reports whether AWS rejected a call as invalid. Any other error, such as a lack of permission, is no answer.
func (g *group) refused(err error) (bool, error) {
	if answer, ok := errors.AsType[smithy.APIError](err); ok && answer.ErrorCode() == "ValidationError" {
		g.evidence = answer.ErrorMessage()
		return true, nil
	}
	return false, err
}

// A step sets a group up for a point.
type step func(context.Context) error

func inOrder(ctx context.Context, steps ...step) error {
	for _, do := range steps {
		if err := do(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (g *group) awaitFirst(state fleet.State) step {
	return func(ctx context.Context) error {
		return g.await(ctx, g.first+" to be in "+string(state), func() bool { return g.firstIs(state) })
	}
}

// enterStandby leaves desired capacity as it is, so that a replacement launches.
func (g *group) enterStandby(ctx context.Context) error {
	if _, err := g.product.EnterStandby(ctx, g.name, []string{g.first}); err != nil {
		return err
	}
	return g.awaitFirst(fleet.Standby)(ctx)
}

func (g *group) awaitReplacement(ctx context.Context) error {
	return g.await(ctx, "a replacement", func() bool { return len(g.in(fleet.InService)) > 0 })
}

func (g *group) exitStandby(ctx context.Context) error {
	_, err := g.product.Resize(ctx, g.name, capacity.Resize{Instances: []string{g.first}, From: 1, To: 2})
	return err
}

func (g *group) terminate(ctx context.Context) error {
	accepted, err := g.product.Terminate(ctx, g.first)
	if err == nil && !accepted {
		err = fmt.Errorf("a scaling activity stood in the way of terminating %s", g.first)
	}
	return err
}

func (g *group) awaitTermination(ctx context.Context) error {
	return g.await(ctx, g.first+" to go", g.firstIsGone)
}

func (g *group) suspend(process string) step {
	return func(ctx context.Context) error {
		if err := g.product.Suspend(ctx, g.name, []string{process}); err != nil {
			return err
		}
		return g.await(ctx, process+" to be suspended", func() bool { return g.seen.IsSuspended(process) })
	}
}

func (g *group) setDesired(desired int) step {
	return func(ctx context.Context) error {
		if _, err := g.product.Resize(ctx, g.name, capacity.Resize{From: g.seen.Desired, To: desired}); err != nil {
			return err
		}
		return g.await(ctx, "the new desired capacity", func() bool { return g.seen.Desired == desired })
	}
}

// weigh makes each instance count for two units, and the group desire two.
func (g *group) weigh(ctx context.Context) error {
	first := g.seen.Instances[0]
	_, err := g.scaling.UpdateAutoScalingGroup(ctx, &autoscaling.UpdateAutoScalingGroupInput{
		AutoScalingGroupName: &g.name, DesiredCapacity: new(int32(0)),
		MixedInstancesPolicy: &types.MixedInstancesPolicy{LaunchTemplate: &types.LaunchTemplate{
			LaunchTemplateSpecification: &types.LaunchTemplateSpecification{LaunchTemplateId: &first.Source.TemplateID},
			Overrides:                   []types.LaunchTemplateOverrides{{InstanceType: &first.Type, WeightedCapacity: new("2")}},
		}},
	})
	if err != nil {
		return fmt.Errorf("give %s weights: %w", g.name, err)
	}
	return inOrder(ctx, g.awaitTermination, g.setDesired(2), g.awaitReplacement)
}

// awaitWarm waits until the warm pool has instances, or until it has none.
func (g *group) awaitWarm(ctx context.Context, wanted bool) (bool, error) {
	var failure error
	came, err := g.happens(ctx, quiet, func() bool {
		failure = g.product.AddFacts(ctx, &g.seen)
		return failure != nil || len(g.seen.Warm) > 0 == wanted
	})
	return came, cmp.Or(err, failure)
}

func (g *group) addHook(ctx context.Context) error {
	_, err := g.scaling.PutLifecycleHook(ctx, &autoscaling.PutLifecycleHookInput{
		AutoScalingGroupName: &g.name, LifecycleHookName: new("acceptance"), LifecycleTransition: new(fleet.HookTransition),
		HeartbeatTimeout: new(int32(quiet / time.Second)), DefaultResult: new("CONTINUE"),
	})
	if err != nil {
		return fmt.Errorf("add a lifecycle hook to %s: %w", g.name, err)
	}
	return nil
}

// delete starts the deletion of the group and its instances, which a suspended Terminate might otherwise hold up.
func (g *group) delete(ctx context.Context) error {
	if err := g.product.Resume(ctx, g.name, []string{fleet.Terminate}); err != nil && !cloud.Rejected(err) {
		return err
	}
	_, err := g.scaling.DeleteAutoScalingGroup(ctx, &autoscaling.DeleteAutoScalingGroupInput{
		AutoScalingGroupName: &g.name, ForceDelete: new(true),
	})
	if err != nil {
		return fmt.Errorf("delete %s: %w", g.name, err)
	}
	return nil
}

// pressDeletion asks for the deletion unless it has begun, and returns nil once the group is gone.
func (g *group) pressDeletion(ctx context.Context) (err error) {
	// A read can lag behind the creation, so it takes a refused deletion too to show that there is no such group.
	var absent bool
	if !g.seen.Deleting {
		absent, err = g.refused(g.delete(ctx))
	}
	switch seen, unread := g.product.GroupWithoutFacts(ctx, g.name); {
	case unread == nil:
		g.seen = seen
	case !errors.Is(unread, cloud.ErrNoGroup):
		err = unread
	case absent || g.seen.Deleting || cloud.Denied(err):
		return nil
	}
	return errors.Join(fmt.Errorf("%s may still exist", g.name), err)
}
