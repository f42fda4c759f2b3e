// Package sim runs noderoll's own state machine and handlers against a simulated account and cluster, on a
// virtual clock. One scenario and one seed give one result.
package sim

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"time"

	cwtypes "github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"

	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/sim/account"
	"github.com/noderoll/noderoll/internal/sim/clock"
	"github.com/noderoll/noderoll/internal/sim/kubernetes"
	"github.com/noderoll/noderoll/internal/sim/promises"
	"github.com/noderoll/noderoll/internal/sim/scenario"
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

// World is a cluster, its account and a deployed stack. It is not safe for concurrent use.
type World struct {
	// Account and Cluster may be read freely. Change them inside Outside, so that the checks know whose doing it is.
	Account *account.Account
	Cluster *kubernetes.Cluster
	// Faults may be changed between runs.
	Faults Faults
	// Calls are those that handlers have made, and Hooks the ones among them that called a hook.
	Calls []Call
	Hooks []HookCall
	// Deliveries are the invocations that rules have made, and Permissions what IAM has been asked, once each.
	Deliveries  []Delivery
	Permissions []Permission

	scenario scenario.Scenario
	options  Options
	clock    *clock.Clock
	// Boot times have a source of their own, so that they do not shift with the number of calls.
	boots, chance *rand.Rand

	groups      []*group
	images      map[string]scenario.Image
	firstImages []firstImage
	stack       deployment
	state       state
	promises    *promises.Checker
	measures    measures
	quotas      quotas

	executions executions
	running    *invocation
	events     events
	requests   []Exchange
	bus        bus
	cutIn      cutIn
	// warnings has the instances with a scheduled event or a rebalance recommendation, and when each ends.
	warnings map[string]time.Time
	shortcut shortcut
	// reclaims has the end of each Spot notice, and holds each wait on our hook, by instance.
	reclaims map[string]time.Time
	holds    map[string]hold
}

// Run rotates every group, or leaves that to a scenario's automation, and goes on until nothing is left to
// happen. A rotation that fails is a result, not an error.
func Run(ctx context.Context, s scenario.Scenario, options Options) (Result, error) {
	w, err := New(s, options)
	if err != nil {
		return Result{}, err
	}
	return w.Run(ctx)
}

// Run is the function Run, for a world that the caller has built.
func (w *World) Run(ctx context.Context) (Result, error) {
	if w.scenario.Automation == nil {
		w.rotateAll(ctx)
	}
	w.RunToEnd(ctx)
	if err := ctx.Err(); err != nil {
		return Result{}, err
	}
	return w.Result(ctx)
}

// New builds the world of a scenario that has been parsed. No request has been sent yet.
func New(s scenario.Scenario, options Options) (*World, error) {
	options.Start = cmp.Or(options.Start, Epoch)
	w := &World{
		Faults:   Faults{Throttle: s.Account.Throttle, Crashes: s.Account.Crashes, LostReplies: s.Account.LostReplies},
		scenario: s, options: options, clock: clock.New(options.Start), images: map[string]scenario.Image{},
		reclaims: map[string]time.Time{}, warnings: map[string]time.Time{}, holds: map[string]hold{},
		boots: rand.New(rand.NewPCG(options.Seed, 1)), chance: rand.New(rand.NewPCG(options.Seed, 2)),
	}
	w.quotas = quotas{settings: s.Account, buckets: map[string]*bucket{}}
	w.options.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	if options.Handler == nil {
		w.options.Handler = wiring.Handler
	}
	w.Account = account.New(account.Options{
		Clock: w.clock, Seed: options.Seed, Region: options.Region, ID: options.AccountID,
	})
	w.Account.Assume = s.Account.Assumptions
	w.Account.Faults = account.Faults{Lag: s.Account.ReadLag.Duration, PageSize: s.Account.PageSize, InstanceQuota: s.Account.InstanceQuota}
	for _, alarm := range s.Alarms {
		w.Account.CloudWatch.SetAlarm(alarm, cwtypes.StateValueOk)
	}
	if err := w.deploy(); err != nil {
		return nil, fmt.Errorf("deploy the stack: %w", err)
	}
	var names []string
	for _, spec := range s.Groups {
		if err := w.addGroup(spec); err != nil {
			return nil, err
		}
		names = append(names, spec.Name)
	}
	if err := w.buildCluster(); err != nil {
		return nil, fmt.Errorf("build the cluster: %w", err)
	}
	w.promises = promises.New(truth{w}, w.Cluster, names)
	w.noteWithdrawn()
	w.startMeasuring()
	w.watchMachines()
	w.watchCalls()
	w.startBus()
	w.scheduleEvents()
	w.startAutoscaler()
	w.startOtherCallers()
	w.clock.Advance(0)
	return w, nil
}

// Now is the virtual time.
func (w *World) Now() time.Time { return w.clock.Now() }

// RunUntil runs until done, which is asked between handlers, holds. It reports false if instead nothing is left
// to happen, the scenario's time is up or ctx ends.
func (w *World) RunUntil(ctx context.Context, done func() bool) bool {
	for !done() {
		if w.idle() || !w.step(ctx, w.options.Start.Add(w.scenario.TimeLimit.Duration)) {
			return false
		}
	}
	return true
}

// RunToEnd runs until no execution is running and no timed event is still to come. With automation, two scheduled
// sweeps in a row must also have started nothing.
func (w *World) RunToEnd(ctx context.Context) { w.RunUntil(ctx, w.idle) }

// RunFor lets time pass. A handler that is running when it is over runs to its end.
func (w *World) RunFor(ctx context.Context, d time.Duration) {
	end := w.Now().Add(d)
	for w.step(ctx, end) {
		continue
	}
}

func (w *World) idle() bool {
	return w.executions.running == 0 && w.events.timed == 0 && len(w.events.requests) == 0 && w.bus.atRest()
}

// step does the next thing that happens before end, and reports whether there is time left.
func (w *World) step(ctx context.Context, end time.Time) bool {
	next, scheduled := w.clock.Next()
	switch {
	case ctx.Err() != nil || !w.Now().Before(end):
		return false
	case len(w.events.requests) > 0:
		w.sendQueued(ctx)
	case len(w.bus.due) > 0:
		w.deliver(ctx)
	case len(w.executions.due) > 0:
		w.stepExecution(ctx)
	case scheduled && next.Before(end):
		w.clock.AdvanceTo(next)
	default:
		w.clock.AdvanceTo(end)
	}
	return true
}

// group finds a group by name, or is nil.
func (w *World) group(name string) *group {
	if i := slices.IndexFunc(w.groups, func(g *group) bool { return g.Name == name }); i >= 0 {
		return w.groups[i]
	}
	return nil
}

// must is for calls that fail only if the simulator has lost track of what it created itself.
func must(err error) {
	if err != nil {
		panic(fmt.Errorf("simulator: %w", err))
	}
}
