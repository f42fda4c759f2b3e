package sim

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/rest"

	"github.com/noderoll/noderoll/internal/cloud"
	"github.com/noderoll/noderoll/internal/kube"
	"github.com/noderoll/noderoll/internal/parallel"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/sim/account"
	"github.com/noderoll/noderoll/internal/sim/kubernetes"
	"github.com/noderoll/noderoll/internal/sim/scenario"
)

// cacheToken marks the reads that a controller would answer from its own memory.
const cacheToken = "cache"

// Peer is a model of another tool: a process that runs until it has rotated one group.
type Peer func(context.Context, Seat) error

// Seat is what a Peer works with.
type Seat struct {
	// World may be read at no cost, as a controller reads what it watches.
	World *World
	Group string
	// Surge is how many extra instances the group's policy allows by itself.
	Surge int
	// Calls through Cloud and Cluster take as long as a handler's, and Each has as many lanes.
	Cloud   *cloud.Client
	Cluster *kube.Client
	Each    parallel.Each
	// Cache reads the cluster at no cost.
	Cache *kube.Client

	// yield lets the other groups' processes catch up.
	yield func(struct{}) bool
}

// Sleep lets time pass, and fails once the scenario's time is up.
func (s Seat) Sleep(ctx context.Context, d time.Duration) error {
	s.World.lambda.running.reached = s.World.lambda.running.reached.Add(d)
	s.yield(struct{}{})
	s.World.lambda.spend(0)
	return context.Cause(ctx)
}

// RunPeer lets a model rotate all groups side by side in noderoll's place, and measures the model in the same way. The
// model is held neither to the stack's IAM roles nor to noderoll's promises, and its cost is not known.
func RunPeer(ctx context.Context, s scenario.Scenario, options Options, peer Peer) (Result, error) {
	w, err := New(s, options)
	if err != nil {
		return Result{}, err
	}
	w.network.admitPeer()
	outcome, summary := rotation.Succeeded, ""
	if err := runSideBySide(ctx, w, peer); err != nil {
		outcome, summary = rotation.Failed, err.Error()
	}
	w.measures.lastInvocation = w.Now()
	result, err := w.Result(ctx)
	result.Outcome, result.Summary, result.Groups, result.Violations = string(outcome), summary, nil, nil
	return result, errors.Join(err, ctx.Err())
}

// runSideBySide gives each group a process of its own, and always resumes the one whose sleep ends first.
func runSideBySide(ctx context.Context, w *World, peer Peer) (failure error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	type process struct {
		*invocation
		resume func() (struct{}, bool)
	}
	var processes []process
	for _, g := range w.groups {
		resume, stop := iter.Pull(func(yield func(struct{}) bool) {
			failure = cmp.Or(failure, takeSeat(ctx, w, g, peer, yield))
		})
		defer stop()
		processes = append(processes, process{resume: resume, invocation: &invocation{
			function: &function{name: "peer", accessKeyID: "PEER"}, reached: w.Now(),
			deadline: w.options.Start.Add(w.scenario.TimeLimit.Duration),
			cancel:   func() { cancel(errors.New("the scenario's time is up")) },
		}})
	}
	for len(processes) > 0 {
		slices.SortStableFunc(processes, func(a, b process) int { return a.reached.Compare(b.reached) })
		w.lambda.running = processes[0].invocation
		if _, sleeps := processes[0].resume(); !sleeps {
			processes = processes[1:]
		}
	}
	return failure
}

func takeSeat(ctx context.Context, w *World, g *group, peer Peer, yield func(struct{}) bool) error {
	host := w.network.host(w.lambda.running.function)
	seat := Seat{World: w, Group: g.Name, Cloud: cloud.New(host.AWS, host.Each), Each: host.Each, yield: yield}
	if seat.Surge, _ = g.asked.policy.Limits(g.Nodes); seat.Surge == 0 {
		return errors.New("the models launch first, and the policy allows no surge")
	}
	connect := func(token string, transport http.RoundTripper) (*kube.Client, error) {
		return kube.New(&rest.Config{Host: clusterEndpoint, BearerToken: token, Transport: transport}, host.Each)
	}
	var err error
	if seat.Cluster, err = connect("", wire{w.network, w.Cluster}); err != nil {
		return err
	}
	if seat.Cache, err = connect(cacheToken, w.Cluster); err != nil {
		return err
	}
	return peer(ctx, seat)
}

// admitPeer keeps the time and the record of every call, and drops the checks.
func (n *network) admitPeer() {
	n.account.After, n.cluster.After = nil, nil
	n.account.Before = func(call *account.Call) error {
		service, action, _ := strings.Cut(call.Action, ":")
		if n.arrive(Call{API: scenario.API(service), Action: action, Writes: call.Writes}) != 0 {
			return account.Throttling()
		}
		return nil
	}
	n.cluster.Before = func(request kubernetes.Request) int {
		if request.Token == cacheToken {
			return 0
		}
		action := request.Verb + " " + path.Join(request.Resource, request.Subresource)
		return n.arrive(Call{API: scenario.Kubernetes, Action: action, Writes: request.Writes})
	}
}
