package sim

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/rollout"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/sim/account"
	"github.com/noderoll/noderoll/internal/sim/clock"
	"github.com/noderoll/noderoll/internal/sim/kubernetes"
	"github.com/noderoll/noderoll/internal/sim/promises"
	"github.com/noderoll/noderoll/internal/sim/scenario"
	"github.com/noderoll/noderoll/internal/sim/stack"
	"github.com/noderoll/noderoll/internal/store"
	"github.com/noderoll/noderoll/internal/wiring"
)

// Epoch is when a simulation starts, unless its options say otherwise.
var Epoch = time.Date(2030, time.January, 7, 9, 0, 0, 0, time.UTC)

// The names that the stack is deployed with.
const (
	StackName   = "noderoll"
	ClusterName = "simulated"
)

// Options are what a command line adds to a scenario.
type Options struct {
	Seed uint64
	// Start, Region and AccountID have defaults. They are for a world that a process outside is to reach.
	Start             time.Time
	Region, AccountID string
	// Policy takes the place of the scenario's. MaxSurge and MaxUnavailable then override either.
	Policy                   *policy.Policy
	MaxSurge, MaxUnavailable *policy.Amount
	// MaxExtraInstances is that parameter of a stack with no automation.
	MaxExtraInstances int
	// Observe is called whenever a group's stored rotation changes.
	Observe func(now time.Time, r rotation.Rotation)
	// Quick spares the SDK the decoding of groups' descriptions, and changes no result.
	Quick bool
	// Template and RBAC take the place of the shipped ones.
	Template, RBAC []byte
	// Log takes the handlers' logs. Without one they are dropped.
	Log *slog.Logger
	// Handler takes the place of wiring.Handler at each cold start, so that a benchmark can measure the handlers.
	Handler func(name string, host wiring.Host) (wiring.Function, error)
}

// World is a cluster, its account and a deployed stack. A World is not safe for concurrent use.
type World struct {
	// Account and Cluster may be read freely. Change them inside Outside, so that the checks know whose change it is.
	Account *account.Account
	Cluster *kubernetes.Cluster
	// Faults may be changed between runs.
	Faults Faults
	Record

	scenario scenario.Scenario
	options  Options
	clock    *clock.Clock

	stack  *deployment
	images *imageCatalog
	groups groupList

	endings  *endings
	promises *promises.Checker
	measures *measures
	table    *stateTable

	lambda        *lambda
	network       *network
	quotas        *quotas
	bus           *bus
	stepFunctions *stepFunctions

	operator *operator
	outsider *outsider
	events   *eventPlayer
}

// Record is what the stack has done so far, in order.
type Record struct {
	// Calls are those that handlers have made, and Hooks the ones among them that called a hook.
	Calls []Call
	Hooks []HookCall
	// Deliveries are the invocations that rules have made, and Permissions what IAM has been asked, once each.
	Deliveries  []Delivery
	Permissions []Permission
}

// Now is the virtual time.
func (w *World) Now() time.Time { return w.clock.Now() }

// Rotate sends the rotate request that the scenario and the options make for one of the groups.
func (w *World) Rotate(ctx context.Context, group string) (api.Response, error) {
	return w.Send(ctx, w.groups.find(group).rotateRequest(w.options))
}

// Send invokes the trigger function. An execution that the trigger starts runs only when the world does.
func (w *World) Send(ctx context.Context, request api.Request) (api.Response, error) {
	return w.operator.send(ctx, request)
}

// Invoke calls a function, such as trigger or check-ready, as Lambda would.
func (w *World) Invoke(ctx context.Context, name string, payload []byte) ([]byte, error) {
	return w.lambda.invoke(ctx, name, payload)
}

// As runs do in place of a function's handler, with the function's credentials and environment, on behalf of a group.
func (w *World) As(ctx context.Context, name, group string, do func(context.Context, wiring.Host) error) error {
	return w.lambda.runAs(ctx, name, group, do)
}

// Interleave runs do just before the call of that number, while the call's handler stands still. Functions that do
// invokes run in processes of their own.
func (w *World) Interleave(call int, do func()) { w.network.cutIn = cutIn{call, do} }

// Do carries out an event's action now. A request is sent once the world runs.
func (w *World) Do(action scenario.Action) error { return w.events.do(action) }

// Outside runs a change to a group, its instances or its nodes as the doing of somebody other than noderoll.
func (w *World) Outside(group string, change func() error) error { return w.outsider.do(group, change) }

// RemoveUnregistered terminates an instance that has no node with a decrement, as cluster-autoscaler does.
func (w *World) RemoveUnregistered(id string) error { return w.outsider.removeUnused(id) }

// Publish puts an event on the default bus of a scenario with automation, and returns the rules that match the event.
func (w *World) Publish(event []byte) (rules []string) { return w.bus.publish(event) }

// StopExecution stops an execution, as from the console.
func (w *World) StopExecution(arn string) error { return w.stepFunctions.Stop(arn, "", "") }

// Executions lists every execution, oldest first.
func (w *World) Executions() []account.Execution { return w.stepFunctions.records() }

// Group is a group as it is now, whatever the read lag, with the instances that run or are in Standby.
func (w *World) Group(name string) fleet.Group { return w.groups.describe(w.Account.AutoScaling, name) }

// FirstInstances lists the instances that a group started with, in the order that scenarios number them.
func (w *World) FirstInstances(group string) []string { return w.groups.find(group).first }

// Outdated lists the instances that the group's latest rotation should replace and that are not on their way out.
func (w *World) Outdated(group string) []string { return w.groups.find(group).outdated() }

// Rotation is a group's stored rotation, or nil. Callers must not change the rotation.
func (w *World) Rotation(group string) *rotation.Rotation { return w.groups.find(group).stored }

// GroupStatus is what the sweep has stored of a group, and is zero before the first sweep.
func (w *World) GroupStatus(group string) rollout.GroupStatus { return w.table.groupStatus(group) }

// Store reads the stack's table, at no cost and in no time.
func (w *World) Store() *store.Store { return w.table.store }

// Deployed reads a template with the options that this world's stack was deployed with.
func (w *World) Deployed(template []byte) (*stack.Stack, error) { return w.stack.read(template) }

// UnusedGrants lists the template's IAM grants that have allowed nothing so far.
func (w *World) UnusedGrants() []string { return w.stack.template.Unused() }

// Violations are the promises that have been broken so far.
func (w *World) Violations() []promises.Violation { return w.promises.Violations() }

// must is for calls that fail only if the simulator has lost track of what it created itself.
func must(err error) {
	if err != nil {
		panic(fmt.Errorf("simulator: %w", err))
	}
}
