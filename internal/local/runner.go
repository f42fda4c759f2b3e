// Package local runs the stack's state machine and handlers in this process, with state in a file.
package local

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/gofrs/flock"
	"k8s.io/client-go/rest"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/handlers"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/wiring"
	"github.com/noderoll/noderoll/statemachine"
)

// Runner stands in for Step Functions and Lambda. Its executions go on until they end or it is closed.
type Runner struct {
	state *State
	host  wiring.Host
	// cluster is read only when needed, so that a run in another process can be stopped with no kubeconfig at hand.
	cluster func() (*rest.Config, error)

	open   context.Context
	cancel context.CancelFunc
	active sync.WaitGroup

	mu sync.Mutex
	// locks holds those that this process has, by group.
	locks map[string]*flock.Flock
	// executions are those under way: two during a hand-over. failure is why the last of them failed.
	executions []string
	failure    error
}

// NewRunner returns a runner that has started nothing.
func NewRunner(state *State, host wiring.Host, cluster func() (*rest.Config, error)) *Runner {
	r := &Runner{state: state, host: host, cluster: sync.OnceValues(cluster), locks: map[string]*flock.Flock{}}
	r.open, r.cancel = context.WithCancel(context.Background())
	return r
}

// Trigger hands a request to the trigger handler. Unless another process is running a group's rotation, this one takes
// it up.
func (r *Runner) Trigger(ctx context.Context, request api.Request) (api.Response, error) {
	groups := request.Named()
	if request.Action.OnlyReads() {
		groups = nil
	}
	elsewhere, err := firstWhere(groups, r.elsewhere)
	if err != nil {
		return api.Response{}, err
	}
	var cluster *rest.Config
	if needsCluster(request, elsewhere != "") {
		if cluster, err = r.cluster(); err != nil {
			return api.Response{}, err
		}
	}
	if elsewhere == "" && !request.DryRun {
		elsewhere, err = firstWhere(groups, func(group string) (bool, error) {
			taken, err := r.take(ctx, group)
			return !taken, err
		})
	}
	switch {
	case err != nil:
		return api.Response{}, err
	case elsewhere != "" && request.Action == api.Rotate:
		message := elsewhere + " is being rotated by another noderoll process on this machine"
		return api.Response{Status: api.Refused, Message: message}, nil
	}
	return wiring.Local(r.host, cluster, r.state.Store, executions{r, groups}).Trigger().Answer(ctx, request)
}

// needsCluster is false of a request that is only stored, so that it can be made with no kubeconfig at hand.
func needsCluster(request api.Request, runsElsewhere bool) bool {
	clusterWide := request.Action == api.Reject || request.All && (request.Action == api.Pause || request.Action == api.Resume)
	return request.Node != "" || !runsElsewhere && !clusterWide
}

func firstWhere(groups []string, match func(string) (bool, error)) (string, error) {
	for _, group := range groups {
		if matches, err := match(group); matches || err != nil {
			return group, err
		}
	}
	return "", nil
}

// Holds reports whether the group's rotation runs in this process, and so stops with it.
func (r *Runner) Holds(group string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.locks[group] != nil
}

func (r *Runner) elsewhere(group string) (bool, error) {
	if r.Holds(group) {
		return false, nil
	}
	return r.state.Alive(group)
}

func (r *Runner) take(ctx context.Context, group string) (bool, error) {
	if r.Holds(group) {
		return true, nil
	}
	lock, err := r.state.lock(ctx, group)
	if lock == nil {
		return false, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.locks[group] = lock
	return true, nil
}

// Latest is store.Store's, with the leases put right: a stack has to wait for one to run out, but here the lock says at
// once whether anything drives the rotation.
func (r *Runner) Latest(ctx context.Context, groups []string) ([]*rotation.Rotation, error) {
	latest, err := r.state.Latest(ctx, groups)
	for i := 0; i < len(latest) && err == nil; i++ {
		if latest[i].IsOpen() {
			latest[i], err = r.withTrueLease(ctx, latest[i])
		}
	}
	return latest, err
}

func (r *Runner) withTrueLease(ctx context.Context, stored *rotation.Rotation) (*rotation.Rotation, error) {
	alive, err := r.elsewhere(stored.Group)
	if err != nil {
		return nil, err
	}
	var failure error
	r.mu.Lock()
	if r.locks[stored.Group] != nil {
		alive, failure = len(r.executions) > 0, r.failure
	}
	r.mu.Unlock()
	if alive {
		stored.Lease.Expires = r.host.Now().Add(handlers.Timeout)
		return stored, nil
	}
	// A run that has ended since the first read must not seem to have died.
	if stored, err = r.state.Rotation(ctx, stored.Group); err != nil || stored.Ended() {
		return stored, err
	}
	stored.Lease.Expires = stored.ChangedAt
	if failure != nil && !stored.CallFailure.Exists() {
		stored.CallFailure = reason.Wait{Reason: reason.New(rotation.CallFailing, "%v", failure), Since: stored.ChangedAt}
	}
	return stored, nil
}

// Close stops every execution where it stands, and gives up the locks.
func (r *Runner) Close() error {
	r.cancel()
	r.active.Wait()
	var errs []error
	for _, lock := range r.locks {
		errs = append(errs, lock.Unlock())
	}
	return errors.Join(errs...)
}

// executions stands in for the rotation state machine, for a request about some groups.
type executions struct {
	*Runner
	groups []string
}

func (e executions) Start(_ context.Context, name string, input statemachine.Pass) error {
	for _, g := range input.Groups {
		if !e.Holds(g.Name) {
			return fmt.Errorf("another noderoll process holds %s but is not driving it; end that process, then try again",
				g.Name)
		}
	}
	cluster, err := e.cluster()
	if err != nil {
		return err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if slices.Contains(e.executions, name) {
		return nil
	}
	e.executions = append(e.executions, name)
	e.active.Go(func() {
		err := execute(e.open, wiring.Local(e.host, cluster, e.state.Store, e), input)
		e.mu.Lock()
		defer e.mu.Unlock()
		e.executions, e.failure = lists.Without(e.executions, name), err
	})
	return nil
}

// Running knows only this process's executions, so groups that it holds never join another process's. If it does not
// hold the request's groups, the lock of a group that the execution has leased answers.
func (e executions) Running(ctx context.Context, name string) (bool, error) {
	if slices.ContainsFunc(e.groups, e.Holds) {
		e.mu.Lock()
		defer e.mu.Unlock()
		return slices.Contains(e.executions, name), nil
	}
	latest, err := e.state.Latest(ctx, e.groups)
	for _, stored := range latest {
		if stored.IsOpen() && stored.Lease.Execution == name {
			return e.state.Alive(stored.Group)
		}
	}
	return false, err
}
