package wiring

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/sfn"
	"github.com/aws/aws-sdk-go-v2/service/ssm"

	"github.com/noderoll/noderoll/internal/cloud"
	"github.com/noderoll/noderoll/internal/handlers/alerts"
	"github.com/noderoll/noderoll/internal/handlers/evacuation"
	"github.com/noderoll/noderoll/internal/handlers/executions"
	"github.com/noderoll/noderoll/internal/handlers/inspect"
	"github.com/noderoll/noderoll/internal/handlers/metrics"
	"github.com/noderoll/noderoll/internal/handlers/query"
	"github.com/noderoll/noderoll/internal/handlers/reads"
	"github.com/noderoll/noderoll/internal/handlers/steps"
	"github.com/noderoll/noderoll/internal/handlers/sweep"
	"github.com/noderoll/noderoll/internal/handlers/trigger"
	"github.com/noderoll/noderoll/statemachine"
)

// Steps builds the handler of a rotation's steps.
func (p *Parts) Steps() *steps.Handler {
	return &steps.Handler{
		Read: p.reader(), Cloud: p.cloud, Quotas: p.quotas, Store: p.store, Hooks: p.hooks,
		Alerts: p.alerts(), Metrics: p.recorder(), Limits: p.limits, LedgerName: p.ledgerName,
		Now: p.host.Now, Each: p.host.Each, Log: p.host.Log,
	}
}

// Evacuation builds the handler of hook drains, which only a stack has.
func (p *Parts) Evacuation() *evacuation.Handler {
	return &evacuation.Handler{
		Read: p.reader(), Cloud: p.cloud, Store: p.store, Evacuations: p.evacuations(),
		Alerts: p.alerts(), Metrics: p.recorder(), Now: p.host.Now, Each: p.host.Each, Log: p.host.Log,
	}
}

// Trigger builds the handler of requests and events.
func (p *Parts) Trigger() *trigger.Handler {
	now, log := p.host.Now, p.host.Log
	read, inspector, driver := p.reader(), p.inspector(), p.driver()
	sweeper := p.sweeper(inspector, driver)
	examiner := p.doctor()
	examiner.Policy, examiner.Running = inspector.Policy, driver.Machine.Running
	planner := &query.Planner{Read: read, Cloud: p.cloud, Inspector: inspector, Doctor: examiner}
	orders := &trigger.Orders{Store: p.store, MaxExtraInstances: p.limits.ExtraInstances}
	rotator := &trigger.Rotator{
		Read: read, Cloud: p.cloud, Store: p.store, Inspector: inspector, Planner: planner, Orders: orders,
		Driver: driver, ClusterName: p.clusterName, Now: now, Each: p.host.Each,
	}
	return &trigger.Handler{
		Rotator: rotator, Planner: planner, Doctor: examiner, Sweeper: sweeper, Driver: driver,
		ClusterName: p.clusterName, Log: log,
		Events: &trigger.Events{
			Read: read, Cloud: p.cloud, Store: p.store, Inspector: inspector, Sweeper: sweeper,
			Evacuations: sweeper.Evacuations, ClusterName: p.clusterName, Now: now,
		},
		Steering: &trigger.Steering{
			Read: read, Store: p.store, Orders: orders, Rotator: rotator, Driver: driver, Now: now,
		},
		Controls: &trigger.ClusterControls{
			Cloud: p.cloud, Store: p.store, Sweeper: sweeper, ClusterName: p.clusterName, Now: now, Log: log,
		},
		Snapshotter: &query.Snapshotter{
			Read: read, Cloud: p.cloud, Cluster: p.cluster, Inspector: inspector,
			MaxExtraInstances: p.limits.ExtraInstances, Now: now,
		},
		Inventory: &query.Inventory{
			Read: read, Cloud: p.cloud, Store: p.store, Inspector: inspector, ClusterName: p.clusterName, Now: now,
		},
	}
}

func (p *Parts) reader() *reads.Reader {
	return &reads.Reader{
		Cloud: p.cloud, Cluster: p.cluster, ClusterName: p.clusterName, Now: p.host.Now, Each: p.host.Each,
	}
}

func (p *Parts) recorder() *metrics.Recorder {
	return &metrics.Recorder{Enabled: p.metrics, ClusterName: p.clusterName, Now: p.host.Now, Log: p.host.Log}
}

func (p *Parts) alerts() *alerts.Sender {
	return &alerts.Sender{
		Notifier: p.notifier, Store: p.store, Cluster: p.cluster, ClusterName: p.clusterName, Metrics: p.recorder(),
		Now: p.host.Now, Log: p.host.Log,
	}
}

func (p *Parts) inspector() *inspect.Inspector {
	parameters := ssm.NewFromConfig(p.paced)
	return &inspect.Inspector{
		Read: p.reader(), Cloud: p.cloud, Store: p.store, Policy: cloud.Policies{Client: parameters}.Get,
		Parameter: func(ctx context.Context, name string) (string, error) {
			return cloud.Parameter(ctx, parameters, name)
		},
		ClusterName: p.clusterName, Runner: p.runner, FollowImages: p.followImages, Now: p.host.Now, Each: p.host.Each,
	}
}

func (p *Parts) driver() *executions.Driver {
	machine := p.localExecutions
	if machine == nil {
		machine = stackMachine[statemachine.Pass](p, "NODEROLL_STATE_MACHINE")
	}
	return &executions.Driver{
		Store: p.store, Machine: machine, FencingDelay: p.fencingDelay, Now: p.host.Now, Log: p.host.Log,
	}
}

func (p *Parts) evacuations() *evacuation.Starter {
	machine := stackMachine[statemachine.EvacuationPass](p, "NODEROLL_EVACUATION_MACHINE")
	return &evacuation.Starter{Store: p.store, Machine: machine, Now: p.host.Now}
}

func (p *Parts) sweeper(inspector *inspect.Inspector, driver *executions.Driver) *sweep.Sweeper {
	return &sweep.Sweeper{
		Read: p.reader(), Cloud: p.cloud, Store: p.store, Inspector: inspector, Driver: driver,
		Evacuations: p.evacuations(), LaterSweeps: stackMachine[statemachine.LaterSweep](p, "NODEROLL_SWEEP_MACHINE"),
		Alerts: p.alerts(), Metrics: p.recorder(), ClusterName: p.clusterName, MaxGroups: p.limits.Groups,
		Now: p.host.Now, Log: p.host.Log,
	}
}

// stackMachine is the state machine whose ARN is in the environment variable. A local run has none.
func stackMachine[Input any](p *Parts, variable string) cloud.Machine[Input] {
	if p.localExecutions != nil {
		return cloud.Machine[Input]{}
	}
	return cloud.Machine[Input]{Client: sfn.NewFromConfig(p.host.AWS), ARN: p.host.Getenv(variable)}
}
