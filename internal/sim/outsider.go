package sim

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	cwtypes "github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/sim/account"
	"github.com/noderoll/noderoll/internal/sim/clock"
	"github.com/noderoll/noderoll/internal/sim/kubernetes"
	"github.com/noderoll/noderoll/internal/sim/promises"
	"github.com/noderoll/noderoll/internal/sim/scenario"
)

// refreshTime is how long an instance refresh stays in progress. A refresh replaces no instance.
const refreshTime = 10 * time.Minute

// rebootTime is how long a node is NotReady for a scheduled reboot.
const rebootTime = 2 * time.Minute

// outsider changes groups, instances and nodes as anybody but noderoll: an owner, an autoscaler or EC2 itself. The
// promise checks are told, so that noderoll is not blamed.
type outsider struct {
	clock    *clock.Clock
	account  *account.Account
	cluster  *kubernetes.Cluster
	groups   groupList
	images   *imageCatalog
	endings  *endings
	promises *promises.Checker
	bus      *bus
}

// do runs a change to a group, its instances or its nodes as the doing of somebody other than noderoll.
func (o *outsider) do(group string, change func() error) (err error) {
	o.bus.stir()
	before, _ := o.account.AutoScaling.Group(group)
	o.promises.Outside(group, func() { err = change() })
	if after, _ := o.account.AutoScaling.Group(group); after.Desired != before.Desired {
		o.groups.find(group).ownersDesired = after.Desired
	}
	return err
}

// undoAfter ends an outsider's change after a time, unless that is zero.
func (o *outsider) undoAfter(g *group, d policy.Duration, undo func()) {
	if d.Duration > 0 {
		o.clock.After(d.Duration, func() { o.promises.Outside(g.Name, undo) })
	}
}

func (o *outsider) changeGroup(g *group, action scenario.Action) error {
	switch {
	case action.AddApp != nil:
		return o.cluster.AddApp(*action.AddApp)
	case action.Alarm != nil:
		o.account.CloudWatch.SetAlarm(action.Alarm.Name, cwtypes.StateValueAlarm)
		o.undoAfter(g, action.Alarm.For, func() {
			o.account.CloudWatch.SetAlarm(action.Alarm.Name, cwtypes.StateValueOk)
		})
		return nil
	case action.Scale != nil:
		return o.account.Do(&autoscaling.UpdateAutoScalingGroupInput{
			AutoScalingGroupName: &g.Name,
			MinSize:              size(action.Scale.Min),
			DesiredCapacity:      size(action.Scale.Desired),
			MaxSize:              size(action.Scale.Max),
		})
	case action.FailLaunches != nil:
		o.undoAfter(g, action.FailLaunches.For, func() {
			must(o.account.AutoScaling.FailLaunches(g.Name, account.LaunchFailure{}))
		})
		return o.account.AutoScaling.FailLaunches(g.Name, account.LaunchFailure{Message: action.FailLaunches.Message})
	case action.TerraformApply != nil:
		return o.applyTerraform(g, *action.TerraformApply)
	case action.InstanceRefresh:
		err := o.account.AutoScaling.StartRefresh(g.Name)
		if err == nil {
			o.clock.After(refreshTime, func() { must(o.account.AutoScaling.EndRefresh(g.Name)) })
		}
		return err
	case action.NewVersion != nil:
		return errors.Join(g.source.publish(o.images.add(*action.NewVersion)), o.account.Do(g.source.settings()))
	case action.Revert:
		return errors.Join(g.source.revert(), o.account.Do(g.source.settings()))
	}
	return errors.New("the action is empty")
}

func size(n *int) *int32 {
	if n == nil {
		return nil
	}
	return new(int32(*n))
}

// release makes one image, and has every group launch the image, except those whose policies follow images.
func (o *outsider) release(behaviour scenario.Image) error {
	image := o.images.add(behaviour)
	o.account.SSM.PutParameter(scenario.ImageParameter, image)
	var errs []error
	for _, g := range o.groups {
		if g.enrolled.Image == nil {
			errs = append(errs, o.do(g.Name, func() error {
				return errors.Join(g.source.publish(image), o.account.Do(g.source.settings()))
			}))
		}
	}
	return errors.Join(errs...)
}

func (o *outsider) changeNode(g *group, id string, action scenario.Action) error {
	switch {
	case action.LoseInstance != nil:
		return o.account.EC2.Lose(id)
	case action.Terminate != nil:
		return o.account.AutoScaling.Terminate(id, false)
	case action.Interrupt != nil:
		return o.interrupt(id)
	case action.Retire != nil:
		return o.schedule(g, id, ec2types.EventCodeInstanceRetirement, action.Retire.In.Duration)
	case action.Reboot != nil:
		return o.schedule(g, id, ec2types.EventCodeSystemReboot, action.Reboot.In.Duration)
	case action.Rebalance != nil:
		return o.recommendRebalance(id)
	case action.FailHealthCheck != nil && g.targets == nil:
		return fmt.Errorf("group %s has no load balancer", g.Name)
	case action.FailHealthCheck != nil:
		o.undoAfter(g, action.FailHealthCheck.For, g.targets.fail(id))
	case o.cluster.Node(id) == nil:
		return fmt.Errorf("instance %s had no node", id)
	case action.NotReady != nil:
		o.cluster.SetReady(id, false)
		o.undoAfter(g, action.NotReady.For, func() { o.cluster.SetReady(id, true) })
	case action.Cordon != nil:
		o.cluster.Cordon(id, true)
		o.undoAfter(g, action.Cordon.For, func() { o.cluster.Cordon(id, false) })
	default:
		o.cluster.SetAnnotation(id, action.Annotate.Key, action.Annotate.Value)
	}
	return nil
}

func (o *outsider) interrupt(id string) error {
	o.endings.noteSpotNotice(id)
	return o.account.EC2.Interrupt(id)
}

func (o *outsider) schedule(g *group, id string, code ec2types.EventCode, after time.Duration) error {
	deadline := forever
	if code == ec2types.EventCodeInstanceRetirement {
		deadline = o.clock.Now().Add(after)
	}
	o.endings.noteWarning(id, deadline)
	setReady := func(ready bool) func() {
		return func() {
			if instance, _ := o.account.EC2.Instance(id); instance.Alive() && o.cluster.Node(id) != nil {
				o.cluster.SetReady(id, ready)
			}
		}
	}
	return o.account.EC2.Schedule(id, code, after, func() {
		o.promises.Outside(g.Name, setReady(false))
		o.undoAfter(g, policy.Duration{Duration: rebootTime}, setReady(true))
	})
}

func (o *outsider) recommendRebalance(id string) error {
	o.endings.noteWarning(id, forever)
	return o.account.EC2.RecommendRebalance(id)
}

// scaleDown asks for one instance fewer than the owner had, whatever a rotation has added to desired capacity.
func (o *outsider) scaleDown(instance account.Instance) {
	g := o.groups.find(instance.Group)
	o.bus.stir()
	o.promises.OutsideScalesDown(g.Name, func() { _ = o.account.AutoScaling.Terminate(instance.ID, true) })
	if now, _ := o.account.EC2.Instance(instance.ID); staying(instance) && !staying(now) {
		sizes, _ := o.account.AutoScaling.Group(g.Name)
		g.ownersDesired = max(sizes.Min, g.ownersDesired-instance.Weight)
	}
}

// removeUnused terminates an instance that has never been used with a decrement, as cluster-autoscaler does.
func (o *outsider) removeUnused(id string) (err error) {
	instance, _ := o.account.EC2.Instance(id)
	remove := func() error { return o.account.AutoScaling.Terminate(id, true) }
	// An instance in Standby has had a replacement launched, even if its machine has died since.
	members := slices.Collect(o.account.AutoScaling.Instances(instance.Group))
	replacing := slices.ContainsFunc(members, func(i account.Instance) bool { return fleet.State(i.State).InStandby() })
	if o.groups.find(instance.Group).extra() == 0 && !replacing {
		return o.do(instance.Group, remove)
	}
	o.bus.stir()
	o.promises.OutsideRemovesSurge(instance.Group, func() { err = remove() })
	return err
}
