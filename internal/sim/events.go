package sim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	cwtypes "github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/interpreter"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/sim/account"
	"github.com/noderoll/noderoll/internal/sim/scenario"
)

// refreshTime is how long an instance refresh stays in progress. It replaces no instance.
const refreshTime = 10 * time.Minute

// events is where the scenario's events stand.
type events struct {
	// timed is how many with a time are still to come.
	timed int
	// results holds, for each, why it has not happened, or nil once it has.
	results []error
	// runs counts the runs of each step.
	runs map[stepOf]int
	// requests wait for the running handler to return.
	requests []api.Request
	outages  []outage
}

type stepOf struct{ group, step string }

type outage struct {
	scenario.Outage
	until time.Time
}

func (w *World) scheduleEvents() {
	w.events.runs = map[stepOf]int{}
	w.events.results = slices.Repeat([]error{errors.New("the run ended first")}, len(w.scenario.Events))
	for i, event := range w.scenario.Events {
		if event.At == nil {
			continue
		}
		w.events.timed++
		w.clock.After(event.At.Duration, func() {
			w.events.timed--
			w.events.results[i] = w.Do(event.Action)
		})
	}
}

// beforeStep lets the events happen that wait for this run of a step.
func (w *World) beforeStep(ctx context.Context, group, step string) {
	w.events.runs[stepOf{group, step}]++
	for i, event := range w.scenario.Events {
		if event.Step != step || event.Run != w.events.runs[stepOf{group, step}] {
			continue
		}
		if spec, _ := w.scenario.Group(event.Group); spec.Name == group {
			w.events.results[i] = w.Do(event.Action)
		}
	}
	w.sendQueued(ctx)
}

// missedEvents says which events have not happened, and why.
func (w *World) missedEvents() []string {
	var missed []string
	for i, err := range w.events.results {
		if err != nil {
			missed = append(missed, fmt.Sprintf("events[%d] (%s): %v", i, w.scenario.Events[i].Name(), err))
		}
	}
	return missed
}

// Outside runs a change to a group, its instances or its nodes as the doing of somebody other than noderoll.
func (w *World) Outside(group string, change func() error) (err error) {
	w.stir()
	before, _ := w.Account.AutoScaling.Group(group)
	w.promises.Outside(group, func() { err = change() })
	if after, _ := w.Account.AutoScaling.Group(group); after.Desired != before.Desired {
		w.group(group).ownersDesired = after.Desired
	}
	return err
}

// Do carries out an event's action now. A request is sent once the world runs.
func (w *World) Do(action scenario.Action) error {
	spec, found := w.scenario.Group(action.Group)
	if !found {
		return fmt.Errorf("no group is named %q", action.Group)
	}
	g := w.group(spec.Name)
	w.stir()
	switch {
	case action.Release != nil:
		return w.release(*action.Release)
	case action.Outage != nil:
		w.events.outages = append(w.events.outages, outage{*action.Outage, w.Now().Add(action.Outage.For.Duration)})
	case action.IsRequest():
		request, err := w.requestFor(g, action)
		if err != nil {
			return err
		}
		w.events.requests = append(w.events.requests, request)
	case action.StopExecution:
		return w.stopExecution(g)
	case action.SetBudget != nil:
		return w.Cluster.SetBudget(*action.SetBudget)
	case action.RemoveBudget != nil:
		return w.Cluster.RemoveBudget(action.RemoveBudget.Namespace, action.RemoveBudget.Name)
	case action.SetQuota != nil:
		return w.Cluster.SetQuota(*action.SetQuota)
	case action.RemoveQuota != nil:
		return w.Cluster.RemoveQuota(action.RemoveQuota.Namespace, action.RemoveQuota.Name)
	case action.Target() != nil:
		return w.Outside(g.Name, func() error { return w.changeNode(g, action) })
	default:
		return w.Outside(g.Name, func() error { return w.changeGroup(g, action) })
	}
	return nil
}

func (w *World) changeGroup(g *group, action scenario.Action) error {
	switch {
	case action.AddApp != nil:
		return w.Cluster.AddApp(*action.AddApp)
	case action.Alarm != nil:
		w.Account.CloudWatch.SetAlarm(action.Alarm.Name, cwtypes.StateValueAlarm)
		w.undoAfter(g, action.Alarm.For, func() { w.Account.CloudWatch.SetAlarm(action.Alarm.Name, cwtypes.StateValueOk) })
		return nil
	case action.Scale != nil:
		return w.Account.Do(&autoscaling.UpdateAutoScalingGroupInput{
			AutoScalingGroupName: &g.Name,
			MinSize:              size(action.Scale.Min), DesiredCapacity: size(action.Scale.Desired), MaxSize: size(action.Scale.Max),
		})
	case action.FailLaunches != nil:
		w.undoAfter(g, action.FailLaunches.For, func() { must(w.Account.AutoScaling.FailLaunches(g.Name, account.LaunchFailure{})) })
		return w.Account.AutoScaling.FailLaunches(g.Name, account.LaunchFailure{Message: action.FailLaunches.Message})
	case action.TerraformApply != nil:
		return w.applyTerraform(g, *action.TerraformApply)
	case action.InstanceRefresh:
		err := w.Account.AutoScaling.StartRefresh(g.Name)
		if err == nil {
			w.clock.After(refreshTime, func() { must(w.Account.AutoScaling.EndRefresh(g.Name)) })
		}
		return err
	case action.NewVersion != nil:
		return errors.Join(g.source.publish(w.newImage(*action.NewVersion)), w.Account.Do(g.source.settings()))
	case action.Revert:
		return errors.Join(g.source.revert(), w.Account.Do(g.source.settings()))
	}
	return errors.New("the action is empty")
}

func size(n *int) *int32 {
	if n == nil {
		return nil
	}
	return new(int32(*n))
}

func (w *World) changeNode(g *group, action scenario.Action) error {
	id, err := w.pick(g, action.Target().Node)
	switch {
	case err != nil:
		return err
	case action.LoseInstance != nil:
		return w.Account.EC2.Lose(id)
	case action.Terminate != nil:
		return w.Account.AutoScaling.Terminate(id, false)
	case action.Interrupt != nil:
		return w.interrupt(id)
	case action.Retire != nil:
		return w.schedule(g, id, ec2types.EventCodeInstanceRetirement, action.Retire.In.Duration)
	case action.Reboot != nil:
		return w.schedule(g, id, ec2types.EventCodeSystemReboot, action.Reboot.In.Duration)
	case action.Rebalance != nil:
		return w.recommendRebalance(id)
	case action.FailHealthCheck != nil && g.targets == nil:
		return fmt.Errorf("group %s has no load balancer", g.Name)
	case action.FailHealthCheck != nil:
		w.undoAfter(g, action.FailHealthCheck.For, g.targets.fail(id))
	case w.Cluster.Node(id) == nil:
		return fmt.Errorf("instance %s had no node", id)
	case action.NotReady != nil:
		w.Cluster.SetReady(id, false)
		w.undoAfter(g, action.NotReady.For, func() { w.Cluster.SetReady(id, true) })
	case action.Cordon != nil:
		w.Cluster.Cordon(id, true)
		w.undoAfter(g, action.Cordon.For, func() { w.Cluster.Cordon(id, false) })
	default:
		w.Cluster.SetAnnotation(id, action.Annotate.Key, action.Annotate.Value)
	}
	return nil
}

// undoAfter ends an outsider's change after a time, unless that is zero.
func (w *World) undoAfter(g *group, d policy.Duration, undo func()) {
	if d.Duration > 0 {
		w.clock.After(d.Duration, func() { w.promises.Outside(g.Name, undo) })
	}
}

// pick finds the instance that an event means.
func (w *World) pick(g *group, node scenario.Node) (string, error) {
	instances := w.Group(g.Name).Instances
	if node == scenario.Newest {
		slices.Reverse(instances)
	}
	i := slices.IndexFunc(instances, func(instance fleet.Instance) bool {
		switch object := w.Cluster.Node(instance.ID); node {
		case scenario.Parked:
			return instance.State.InStandby()
		case scenario.Draining:
			return object != nil && object.Spec.Unschedulable
		case scenario.Newest:
			return instance.LaunchedAt.After(w.options.Start)
		}
		index, numbered := node.Index()
		return numbered && slices.Index(g.first, instance.ID) == index
	})
	if i < 0 {
		return "", fmt.Errorf("no running instance matched node: %s", node)
	}
	return instances[i].ID, nil
}

func (w *World) stopExecution(g *group) error {
	i := slices.IndexFunc(w.executions.all, func(e *execution) bool {
		return slices.Contains(e.groups(), g.Name) && e.Status == interpreter.Running
	})
	if i < 0 {
		return errors.New("no execution was running")
	}
	return w.StopExecution(w.executions.all[i].record.ARN)
}

// outageStatus is what an API answers with while it is out, and 0 otherwise.
func (w *World) outageStatus(api scenario.API) int {
	for _, o := range w.events.outages {
		if w.Now().Before(o.until) && (o.API == api || o.API == scenario.AWS && api != scenario.Kubernetes) {
			return o.Status
		}
	}
	return 0
}
