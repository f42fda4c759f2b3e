package sim

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"k8s.io/client-go/rest"

	"github.com/noderoll/noderoll/internal/interpreter"
	"github.com/noderoll/noderoll/internal/parallel"
	"github.com/noderoll/noderoll/internal/wiring"
)

// What Lambda adds to a handler's own time. Both are modelled, not measured.
const (
	invokeLatency = 20 * time.Millisecond
	coldStart     = 250 * time.Millisecond
)

// invocation is one run of a function. Only one is under way at a time.
type invocation struct {
	function *function
	// groups are those that the payload names.
	groups []string
	// Between began and deadline, reached is the time of the lane that is running, which may trail the clock.
	began, reached, deadline time.Time
	// death is set once the invocation has been killed.
	death  *interpreter.Error
	cancel context.CancelFunc
	// retry is what the answer to its last call asked for.
	retry retryAfter
}

// Invoke calls a function, such as trigger or check-ready, as Lambda would.
func (w *World) Invoke(ctx context.Context, name string, payload []byte) (output []byte, err error) {
	err = w.run(ctx, name, groupsIn(name, payload), func(ctx context.Context, f *function) (err error) {
		if err := w.thaw(f); err != nil {
			return err
		}
		defer w.freeze(f)
		if f.warm == nil {
			w.spend(coldStart)
			host := w.host(f)
			host.Now = w.clockOf(f)
			if f.warm, err = w.options.Handler(f.name, host); err != nil {
				return err
			}
		}
		output, err = f.warm.Invoke(ctx, payload)
		return err
	})
	// The handler reuses its buffer.
	return slices.Clone(output), err
}

// invokeWithin is Invoke for a function that the running one calls and waits for.
func (w *World) invokeWithin(name string, payload []byte) ([]byte, error) {
	caller := w.running
	output, err := w.Invoke(context.Background(), name, payload)
	w.running, caller.reached = caller, w.Now()
	return output, asRefusal(err)
}

// As runs do in place of a function's handler, with its credentials and environment, on behalf of a group.
func (w *World) As(ctx context.Context, name, group string, do func(context.Context, wiring.Host) error) error {
	return w.run(ctx, name, []string{group}, func(ctx context.Context, f *function) error { return do(ctx, w.host(f)) })
}

func (w *World) run(
	ctx context.Context, name string, groups []string, handle func(context.Context, *function) error,
) error {
	f := w.stack.function(func(f *function) bool { return f.name == name })
	if f == nil {
		return fmt.Errorf("the stack has no function %q", name)
	}
	w.clock.Advance(invokeLatency)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	began := w.Now()
	inv := &invocation{
		function: f, groups: groups, began: began, reached: began, deadline: began.Add(f.Timeout), cancel: cancel,
	}
	w.running = inv
	w.promises.Invoking(groups)

	err := handle(ctx, f)

	w.running = nil
	w.measureInvocation(f, w.Now().Sub(began))
	for _, r := range w.state.ended {
		w.promises.Ended(r)
	}
	w.state.ended = nil
	if inv.death != nil {
		f.warm = nil
		return inv.death
	}
	return err
}

func (w *World) host(f *function) wiring.Host {
	config := w.Account.Config(f.accessKeyID)
	config.HTTPClient = &http.Client{Transport: wire{w, w.Account}}
	config.Retryer = func() aws.Retryer {
		return retry.NewStandard(func(o *retry.StandardOptions) { o.Backoff = retry.BackoffDelayerFunc(w.backOff) })
	}
	if w.options.Quick {
		w.shortcut.install(&config)
	}
	return wiring.Host{
		Getenv: func(key string) string { return f.Environment[key] },
		AWS:    config, Now: w.Now, Each: w.each, WaitUntil: w.waitUntil,
		Log: w.options.Log.With("function", f.name),
		TuneCluster: func(config *rest.Config) {
			config.Transport, config.TLSClientConfig = wire{w, w.Cluster}, rest.TLSClientConfig{}
		},
	}
}

// kill ends the invocation. Its handler runs on to its return, but reaches nothing.
func (inv *invocation) kill(name, cause string) {
	if inv.death == nil {
		inv.death = &interpreter.Error{Name: name, Cause: cause}
		inv.cancel()
	}
}

// spend lets time pass for the running lane, while the rest of the world goes on.
func (w *World) spend(d time.Duration) {
	inv := w.running
	if inv.death != nil {
		return
	}
	if inv.reached = inv.reached.Add(d); inv.reached.After(inv.deadline) {
		inv.reached = inv.deadline
		inv.kill("Sandbox.Timedout", fmt.Sprintf("%s timed out after %s", inv.function.name, inv.function.Timeout))
	}
	w.clock.AdvanceTo(inv.reached)
}

func (w *World) waitUntil(_ context.Context, t time.Time) {
	if wait := t.Sub(w.running.reached); wait > 0 {
		w.spend(wait)
	}
}

// each runs calls one after another, but takes only as long as they would in parallel lanes.
func (w *World) each(ctx context.Context, n int, call func(context.Context, int) error) (err error) {
	inv := w.running
	lanes := slices.Repeat([]time.Time{inv.reached}, parallel.Lanes)
	for i := 0; i < n && err == nil; i++ {
		slices.SortFunc(lanes, time.Time.Compare)
		inv.reached = lanes[0]
		if err = ctx.Err(); err == nil {
			err = call(ctx, i)
		}
		lanes[0] = inv.reached
	}
	inv.reached = slices.MaxFunc(lanes, time.Time.Compare)
	return err
}

// backOff is the SDK's jittered backoff, spent on the virtual clock.
func (w *World) backOff(attempt int, _ error) (time.Duration, error) {
	w.spend(time.Duration(w.chance.Float64() * float64(min(time.Second<<min(attempt, 5), retry.DefaultMaxBackoff))))
	return 0, nil
}

// cutIn is something that runs in the middle of an invocation.
type cutIn struct {
	call int
	do   func()
}

// Interleave runs do just before the call of that number, while its handler stands still. It may invoke functions,
// which then run in processes of their own.
func (w *World) Interleave(call int, do func()) { w.cutIn = cutIn{call, do} }

func (w *World) letIn() {
	if w.cutIn.call != len(w.Calls)+1 {
		return
	}
	inv, do, warm := w.running, w.cutIn.do, w.running.function.warm
	w.cutIn, inv.function.warm = cutIn{}, nil
	do()
	w.running, inv.function.warm, inv.reached = inv, warm, w.Now()
}
