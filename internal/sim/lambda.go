package sim

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/interpreter"
	"github.com/noderoll/noderoll/internal/parallel"
	"github.com/noderoll/noderoll/internal/sim/clock"
	"github.com/noderoll/noderoll/internal/sim/promises"
	"github.com/noderoll/noderoll/internal/sim/scenario"
	"github.com/noderoll/noderoll/internal/wiring"
)

// What Lambda adds to a handler's own time. Both are modelled, not measured.
const (
	invokeLatency = 20 * time.Millisecond
	coldStart     = 250 * time.Millisecond
)

// lambda runs the stack's functions, one at a time.
type lambda struct {
	clock    *clock.Clock
	stack    *deployment
	table    *stateTable
	promises *promises.Checker
	measures *measures
	settings scenario.Functions
	options  Options
	// hostOf gives a function's process its clients.
	hostOf func(*function) wiring.Host

	// running is nil between invocations.
	running *invocation
}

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
	// retry is what the answer to the last call asked for.
	retry retryAfter
}

// kill ends the invocation. The handler runs on to its return, but reaches nothing.
func (inv *invocation) kill(name, cause string) {
	if inv.death == nil {
		inv.death = &interpreter.Error{Name: name, Cause: cause}
		inv.cancel()
	}
}

// invoke calls a function, such as trigger or check-ready, as Lambda would.
func (l *lambda) invoke(ctx context.Context, name string, payload []byte) (output []byte, err error) {
	err = l.run(ctx, name, groupsIn(name, payload), func(ctx context.Context, f *function) (err error) {
		if err := l.thaw(f); err != nil {
			return err
		}
		defer l.freeze(f)
		if f.warm == nil {
			l.spend(coldStart)
			host := l.hostOf(f)
			host.Now = l.clockOf(f)
			if f.warm, err = l.options.Handler(f.name, host); err != nil {
				return err
			}
		}
		output, err = f.warm.Invoke(ctx, payload)
		return err
	})
	// The handler reuses its buffer.
	return slices.Clone(output), err
}

// invokeWithin is invoke for a function that the running one calls and waits for.
func (l *lambda) invokeWithin(name string, payload []byte) ([]byte, error) {
	caller := l.running
	output, err := l.invoke(context.Background(), name, payload)
	l.running, caller.reached = caller, l.clock.Now()
	return output, asRefusal(err)
}

// runAs runs do in place of a function's handler, with its credentials and environment, on behalf of a group.
func (l *lambda) runAs(ctx context.Context, name, group string, do func(context.Context, wiring.Host) error) error {
	return l.run(ctx, name, []string{group}, func(ctx context.Context, f *function) error {
		return do(ctx, l.hostOf(f))
	})
}

func (l *lambda) run(
	ctx context.Context, name string, groups []string, handle func(context.Context, *function) error,
) error {
	f := l.stack.function(func(f *function) bool { return f.name == name })
	if f == nil {
		return fmt.Errorf("the stack has no function %q", name)
	}
	l.clock.Advance(invokeLatency)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	began := l.clock.Now()
	inv := &invocation{
		function: f, groups: groups, began: began, reached: began, deadline: began.Add(f.Timeout), cancel: cancel,
	}
	l.running = inv
	l.promises.Invoking(groups)

	err := handle(ctx, f)

	l.running = nil
	l.measures.noteInvocation(f, l.clock.Now().Sub(began))
	for _, r := range l.table.ended {
		l.promises.Ended(r)
	}
	l.table.ended = nil
	if inv.death != nil {
		f.warm = nil
		return inv.death
	}
	return err
}

// spend lets time pass for the running lane, while the rest of the world goes on.
func (l *lambda) spend(d time.Duration) {
	inv := l.running
	if inv.death != nil {
		return
	}
	if inv.reached = inv.reached.Add(d); inv.reached.After(inv.deadline) {
		inv.reached = inv.deadline
		inv.kill("Sandbox.Timedout", fmt.Sprintf("%s timed out after %s", inv.function.name, inv.function.Timeout))
	}
	l.clock.AdvanceTo(inv.reached)
}

func (l *lambda) waitUntil(_ context.Context, t time.Time) {
	if wait := t.Sub(l.running.reached); wait > 0 {
		l.spend(wait)
	}
}

// each runs calls one after another, but takes only as long as they would in parallel lanes.
func (l *lambda) each(ctx context.Context, n int, call func(context.Context, int) error) (err error) {
	inv := l.running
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
