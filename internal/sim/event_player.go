package sim

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/sim/clock"
	"github.com/noderoll/noderoll/internal/sim/kubernetes"
	"github.com/noderoll/noderoll/internal/sim/scenario"
)

// eventPlayer makes the scenario's events happen, each at its time or before its step.
type eventPlayer struct {
	clock         *clock.Clock
	cluster       *kubernetes.Cluster
	groups        groupList
	bus           *bus
	network       *network
	stepFunctions *stepFunctions
	operator      *operator
	outsider      *outsider
	scenario      scenario.Scenario
	options       Options

	// timed is how many events with a time are still to come.
	timed int
	// results holds, for each event, why the event has not happened, or nil once it has.
	results []error
	// runs counts the runs of each step.
	runs map[stepOf]int
}

type stepOf struct{ group, step string }

func (p *eventPlayer) schedule() {
	p.runs = map[stepOf]int{}
	p.results = slices.Repeat([]error{errors.New("the run ended first")}, len(p.scenario.Events))
	for i, event := range p.scenario.Events {
		if event.At == nil {
			continue
		}
		p.timed++
		p.clock.After(event.At.Duration, func() {
			p.timed--
			p.results[i] = p.do(event.Action)
		})
	}
}

// beforeStep lets the events happen that wait for this run of a step.
func (p *eventPlayer) beforeStep(ctx context.Context, group, step string) {
	p.runs[stepOf{group, step}]++
	for i, event := range p.scenario.Events {
		if event.Step != step || event.Run != p.runs[stepOf{group, step}] {
			continue
		}
		if spec, _ := p.scenario.Group(event.Group); spec.Name == group {
			p.results[i] = p.do(event.Action)
		}
	}
	p.operator.sendQueued(ctx)
}

// missed says which events have not happened, and why.
func (p *eventPlayer) missed() []string {
	var missed []string
	for i, err := range p.results {
		if err != nil {
			missed = append(missed, fmt.Sprintf("events[%d] (%s): %v", i, p.scenario.Events[i].Name(), err))
		}
	}
	return missed
}

// do carries out an event's action now. A request is sent once the world runs.
func (p *eventPlayer) do(action scenario.Action) error {
	spec, found := p.scenario.Group(action.Group)
	if !found {
		return fmt.Errorf("no group is named %q", action.Group)
	}
	g := p.groups.find(spec.Name)
	p.bus.stir()
	switch {
	case action.Release != nil:
		return p.outsider.release(*action.Release)
	case action.Outage != nil:
		p.network.startOutage(*action.Outage)
	case action.IsRequest():
		request, err := p.requestFor(g, action)
		if err != nil {
			return err
		}
		p.operator.queued = append(p.operator.queued, request)
	case action.StopExecution:
		return p.stepFunctions.stopDriving(g)
	case action.SetBudget != nil:
		return p.cluster.SetBudget(*action.SetBudget)
	case action.RemoveBudget != nil:
		return p.cluster.RemoveBudget(action.RemoveBudget.Namespace, action.RemoveBudget.Name)
	case action.SetQuota != nil:
		return p.cluster.SetQuota(*action.SetQuota)
	case action.RemoveQuota != nil:
		return p.cluster.RemoveQuota(action.RemoveQuota.Namespace, action.RemoveQuota.Name)
	case action.Target() != nil:
		return p.outsider.do(g.Name, func() error {
			id, err := p.pick(g, action.Target().Node)
			if err != nil {
				return err
			}
			return p.outsider.changeNode(g, id, action)
		})
	default:
		return p.outsider.do(g.Name, func() error { return p.outsider.changeGroup(g, action) })
	}
	return nil
}

// requestFor is the request that an event's action stands for.
func (p *eventPlayer) requestFor(g *group, action scenario.Action) (request api.Request, err error) {
	request = api.Request{Action: action.Request, Group: g.Name, RequestedBy: requester}
	switch {
	case action.Request == api.Rotate || action.RotateNow:
		request = g.rotateRequest(p.options)
		request.Now = action.RotateNow
	case action.RequestAll != "":
		request.Action, request.Group, request.All = action.RequestAll, "", true
	case action.Skip != nil:
		request.Action = api.SkipNode
		request.Node, err = p.pick(g, action.Skip.Node)
	case action.Force != nil:
		request.Action = api.ForceNode
		request.Node, err = p.pick(g, action.Force.Node)
	case action.Set != nil:
		request.Action, request.Overrides = api.Set, *action.Set
	case action.Reject:
		request.Action, request.Image = api.Reject, g.source.lines[0].wanted.image
	}
	return request, err
}

// pick finds the instance that an event means.
func (p *eventPlayer) pick(g *group, node scenario.Node) (string, error) {
	instances := g.describe().Instances
	if node == scenario.Newest {
		slices.Reverse(instances)
	}
	i := slices.IndexFunc(instances, func(instance fleet.Instance) bool {
		switch object := p.cluster.Node(instance.ID); node {
		case scenario.Parked:
			return instance.State.InStandby()
		case scenario.Draining:
			return object != nil && object.Spec.Unschedulable
		case scenario.Newest:
			return instance.LaunchedAt.After(p.options.Start)
		}
		index, numbered := node.Index()
		return numbered && slices.Index(g.first, instance.ID) == index
	})
	if i < 0 {
		return "", fmt.Errorf("no running instance matched node: %s", node)
	}
	return instances[i].ID, nil
}
