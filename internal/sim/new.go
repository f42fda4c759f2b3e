package sim

import (
	"cmp"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"time"

	cwtypes "github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"

	"github.com/noderoll/noderoll/internal/sim/account"
	"github.com/noderoll/noderoll/internal/sim/clock"
	"github.com/noderoll/noderoll/internal/sim/promises"
	"github.com/noderoll/noderoll/internal/sim/scenario"
	"github.com/noderoll/noderoll/internal/wiring"
)

// Each source of chance has a stream of its own, so that boot times, for one, do not shift with the number of calls.
// The account has stream 0.
const (
	bootStream    = 1
	networkStream = 2
	busStream     = 4
	// firstJoinStream is the first group's, and each further group has the next.
	firstJoinStream = 100
)

// New builds the world of a scenario that has been parsed. No request has been sent yet.
func New(s scenario.Scenario, options Options) (*World, error) {
	options.Start = cmp.Or(options.Start, Epoch)
	options.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	if options.Handler == nil {
		options.Handler = wiring.Handler
	}
	w := &World{
		Faults:   Faults{Throttle: s.Account.Throttle, Crashes: s.Account.Crashes, LostReplies: s.Account.LostReplies},
		scenario: s, options: options, clock: clock.New(options.Start),
	}
	if err := w.buildAccount(); err != nil {
		return nil, err
	}
	machines := &machines{clock: w.clock, account: w.Account, groups: w.groups, images: w.images}
	if err := machines.buildCluster(s, options.Seed, &w.stack.role); err != nil {
		return nil, fmt.Errorf("build the cluster: %w", err)
	}
	w.Cluster = machines.cluster
	w.addJudges(machines)
	w.addServices()
	w.addActors()
	w.start(machines)
	return w, nil
}

// buildAccount makes the account, with the stack and the groups.
func (w *World) buildAccount() error {
	s := w.scenario
	w.Account = account.New(account.Options{
		Clock: w.clock, Seed: w.options.Seed, Region: w.options.Region, ID: w.options.AccountID,
	})
	w.Account.Assume = s.Account.Assumptions
	w.Account.Faults = account.Faults{
		Lag: s.Account.ReadLag.Duration, PageSize: s.Account.PageSize, InstanceQuota: s.Account.InstanceQuota,
	}
	for _, alarm := range s.Alarms {
		w.Account.CloudWatch.SetAlarm(alarm, cwtypes.StateValueOk)
	}
	w.stack = &deployment{}
	if err := w.stack.deploy(w.Account, s, w.options); err != nil {
		return fmt.Errorf("deploy the stack: %w", err)
	}
	w.images = &imageCatalog{ec2: w.Account.Images, behaviours: map[string]scenario.Image{}}
	builder := &groupBuilder{
		clock: w.clock, account: w.Account, images: w.images, scenario: s, options: w.options,
		bootTimes: rand.New(rand.NewPCG(w.options.Seed, bootStream)),
	}
	for _, spec := range s.Groups {
		if err := builder.add(spec); err != nil {
			return err
		}
	}
	w.groups = builder.groups
	return nil
}

// addJudges makes the promise checks and the measures, which take the world as it is now for the start.
func (w *World) addJudges(machines *machines) {
	w.table = newStateTable(w.clock, w.Account, w.groups, w.options.Observe)
	w.endings = newEndings(w.clock, w.Account, w.groups)
	truth := &truth{
		clock: w.clock, account: w.Account, cluster: w.Cluster, groups: w.groups, images: w.images,
		machines: machines, endings: w.endings,
		maxExtraInstances: maxExtraInstances(w.scenario, w.options), customRBAC: w.options.RBAC != nil,
	}
	w.promises = promises.New(truth, w.Cluster, w.groups.names())
	truth.promises = w.promises
	noteWithdrawn(w.groups, w.Cluster, w.promises)
	w.measures = &measures{clock: w.clock, account: w.Account, cluster: w.Cluster, groups: w.groups, record: &w.Record}
	w.measures.start(truth.maxExtraInstances)
}

// addServices makes what runs the handlers and carries their calls.
func (w *World) addServices() {
	w.lambda = &lambda{
		clock: w.clock, stack: w.stack, table: w.table, promises: w.promises, measures: w.measures,
		settings: w.scenario.Functions, options: w.options,
	}
	w.network = &network{
		clock: w.clock, account: w.Account, cluster: w.Cluster, lambda: w.lambda, record: &w.Record,
		options: w.options, faults: &w.Faults, chance: rand.New(rand.NewPCG(w.options.Seed, networkStream)),
	}
	w.lambda.hostOf = w.network.host
	w.quotas = &quotas{settings: w.scenario.Account, buckets: map[string]*bucket{}}
	iam := &iam{stack: w.stack, record: &w.Record, eks: w.Account.EKS, access: w.scenario.Access}
	gateway := &gateway{
		clock: w.clock, account: w.Account, cluster: w.Cluster, groups: w.groups, network: w.network, lambda: w.lambda,
		quotas: w.quotas, iam: iam, table: w.table, endings: w.endings, promises: w.promises,
	}
	gateway.install()
	w.bus = &bus{
		clock: w.clock, account: w.Account, stack: w.stack, lambda: w.lambda, record: &w.Record,
		automation: w.scenario.Automation,
	}
	w.stepFunctions = &stepFunctions{
		clock: w.clock, stack: w.stack, iam: iam, lambda: w.lambda, bus: w.bus, promises: w.promises,
		log: w.options.Log,
	}
	w.Account.StepFunctions.Executions = w.stepFunctions
	w.Account.Lambda.Functions = &hookFunctions{
		clock: w.clock, stack: w.stack, lambda: w.lambda, record: &w.Record, scenario: w.scenario,
	}
}

// addActors makes everybody who acts besides noderoll.
func (w *World) addActors() {
	w.operator = &operator{
		clock: w.clock, account: w.Account, cluster: w.Cluster, groups: w.groups, lambda: w.lambda, options: w.options,
	}
	w.outsider = &outsider{
		clock: w.clock, account: w.Account, cluster: w.Cluster, groups: w.groups, images: w.images,
		endings: w.endings, promises: w.promises, bus: w.bus,
	}
	w.events = &eventPlayer{
		clock: w.clock, cluster: w.Cluster, groups: w.groups, bus: w.bus, network: w.network,
		stepFunctions: w.stepFunctions, operator: w.operator, outsider: w.outsider,
		scenario: w.scenario, options: w.options,
	}
}

// start sets going whatever acts by itself. What is due at one instant happens in this order.
func (w *World) start(machines *machines) {
	observer := &observer{
		clock: w.clock, account: w.Account, cluster: w.Cluster, groups: w.groups, machines: machines,
		endings: w.endings, promises: w.promises, measures: w.measures, bus: w.bus,
	}
	observer.install()
	for _, g := range w.groups {
		if g.LoadBalancer != nil {
			g.targets = &targets{
				clock: w.clock, account: w.Account, cluster: w.Cluster, images: w.images, quotas: w.quotas, group: g,
			}
			g.targets.start()
		}
	}
	w.bus.start(w.options.Seed)
	w.events.schedule()
	if settings := w.scenario.Autoscaler; settings != nil {
		autoscaler := &autoscaler{
			clock: w.clock, account: w.Account, cluster: w.Cluster, groups: w.groups, outsider: w.outsider,
			idleFor: settings.IdleFor.Duration, idleSince: map[string]time.Time{}, protected: map[string]bool{},
		}
		w.clock.After(autoscalerInterval, autoscaler.look)
	}
	w.quotas.startOtherCallers(w.clock)
	w.clock.Advance(0)
}
