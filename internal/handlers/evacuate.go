package handlers

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/drain"
	"github.com/noderoll/noderoll/internal/drift"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/interruption"
	"github.com/noderoll/noderoll/internal/kube"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/notify"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/replacement"
	"github.com/noderoll/noderoll/internal/snapshot"
	"github.com/noderoll/noderoll/internal/store"
	"github.com/noderoll/noderoll/statemachine"
)

const (
	// evacuationWindow is how long one execution's name lasts, so that a burst of events starts few. The definition
	// waits longer than this before its first pass, which therefore sees all that those events stored.
	evacuationWindow = 2 * time.Second
	// mostPasses stay under 25,000 history events even if each crashes six times.
	mostPasses = 800
	// failedPassSeconds is the wait after a pass that failed before it knew its hooks: a third of the shortest timeout.
	failedPassSeconds = 10
)

// startEvacuation starts an execution, which takes over from any that is running.
func (h *Handlers) startEvacuation(ctx context.Context) error {
	name := "evacuation-" + h.Now().Truncate(evacuationWindow).UTC().Format("20060102-150405")
	return h.Evacuations.Start(ctx, name, statemachine.EvacuationPass{Execution: name})
}

// Evacuate takes the drain of every ending instance as far as it can go. One pass serves them all, so that they share
// one read of the cluster. A failed call is a reason to wait.
func (h *Handlers) Evacuate(
	ctx context.Context, pass statemachine.EvacuationPass,
) (statemachine.EvacuationPass, error) {
	defer h.timeStep(ctx, statemachine.Evacuate, h.Now())
	pass.Passes++
	pass.WaitSeconds = failedPassSeconds
	e := &evacuation{Handlers: h, pass: &pass}
	if err := e.run(ctx); err != nil {
		h.Log.WarnContext(ctx, "step failed", "step", statemachine.Evacuate, "error", err)
	}
	if !pass.Done && pass.Passes >= mostPasses {
		pass.Done = true
		return pass, h.startEvacuation(ctx)
	}
	return pass, ctx.Err()
}

// evacuation is one run of the evacuate function.
type evacuation struct {
	*Handlers
	pass   *statemachine.EvacuationPass
	ledger *store.Versioned[drain.Ledger]
	// groups are the enrolled ones, and instances all of theirs.
	instances []fleet.Instance
	groups    []fleet.Group
	items     []*ending
}

// ending is one instance's item, its value as last stored, and the Events that wait for the end of the pass.
type ending struct {
	*store.Versioned[interruption.Drain]
	stored interruption.Drain
	events []notify.NodeEvent
}

func (e *evacuation) run(ctx context.Context) error {
	if err := e.lead(ctx); err != nil || e.pass.Done {
		return err
	}
	if err := e.gather(ctx); err != nil {
		return err
	}
	failure := e.keepHooks(ctx)
	if len(e.open()) > 0 {
		err := e.drain(ctx)
		if err != nil {
			e.update(func(d interruption.Drain) interruption.Drain { return d.WithError(err) })
		}
		failure = errors.Join(failure, err)
	}
	failure = errors.Join(failure, e.each(ctx, e.settle))
	var all notify.Report
	for _, item := range e.items {
		all.Nodes = append(all.Nodes, item.events...)
	}
	e.notify(ctx, all)
	if slices.ContainsFunc(e.open(), func(d interruption.Drain) bool { return d.Alerted }) {
		e.tryAlerts(ctx)
	}
	if open := e.open(); len(open) > 0 {
		e.pass.WaitSeconds = int(interruption.Pace(open, e.Now()) / time.Second)
	}
	e.pass.Done = failure == nil && !slices.ContainsFunc(e.items, func(item *ending) bool {
		return item.Value.Result == "" && !item.Value.IsResting()
	})
	return failure
}

// lead takes over from the execution before, or finds that a later one has taken over.
func (e *evacuation) lead(ctx context.Context) error {
	return store.RetryOnConflict(func() (err error) {
		if e.ledger, err = e.Store.Ledger(ctx, e.LedgerName); err != nil {
			return err
		}
		if e.pass.Leads {
			e.pass.Done = e.ledger.Value.Execution != e.pass.Execution
			return nil
		}
		e.ledger.Value.Execution = e.pass.Execution
		err = e.ledger.Save(ctx)
		e.pass.Leads = err == nil
		return err
	})
}

// gather finds the stored drains, and the instances that the hook holds with no event to say so.
func (e *evacuation) gather(ctx context.Context) error {
	stored, err := e.Store.Interruptions(ctx)
	if err != nil {
		return err
	}
	groups, err := e.enrolledOrNone(ctx)
	if err != nil {
		return err
	}
	byInstance, listed := map[string]*interruption.Drain{}, map[string]bool{}
	for _, item := range stored {
		byInstance[item.Value.Instance] = &item.Value
	}
	for _, group := range groups {
		e.groups, e.instances = append(e.groups, group), append(e.instances, group.Instances...)
		for _, instance := range group.Instances {
			listed[instance.ID] = true
			if d := byInstance[instance.ID]; instance.State == fleet.Hooked && d != nil {
				*d = d.Held(e.Now())
			} else if instance.State == fleet.Hooked {
				found := interruption.New(group.Name, instance.ID, e.Now()).Held(e.Now())
				stored = append(stored, e.Store.NewInterruption(found))
			}
		}
	}
	for _, item := range stored {
		e.items = append(e.items, &ending{Versioned: item, stored: item.Value})
		if d := &item.Value; !listed[d.Instance] {
			*d = d.Unlisted(e.Now())
		}
	}
	return nil
}

// keepHooks sends the heartbeats that are due. It comes before the cluster is touched, and needs nothing of it.
func (e *evacuation) keepHooks(ctx context.Context) error {
	var failure error
	hooks := map[string]*fleet.Hook{}
	for _, item := range e.items {
		d := &item.Value
		if !d.Hooked || d.Heartbeat > 0 {
			continue
		}
		hook, err := once(hooks, d.Group, func() (*fleet.Hook, error) { return e.Cloud.Hook(ctx, d.Group) })
		if err != nil {
			failure = err
			break
		}
		*d = d.WithHook(hook)
	}
	return errors.Join(failure, e.each(ctx, e.keepHook))
}

func (e *evacuation) keepHook(ctx context.Context, item *ending) error {
	d, now := &item.Value, e.Now()
	if d.HeartbeatDue(now) {
		held, err := e.Cloud.Heartbeat(ctx, d.Group, d.Instance)
		if err != nil {
			return err
		}
		d.Hooked = held
		if held {
			d.HeartbeatAt = now
		}
	}
	if d.Result == "" && !d.Hooked && !d.IsEarly() && !now.Before(d.ReclaimAt) {
		*d = d.Ended(now)
	}
	if d.Result != "" {
		return nil
	}
	return e.save(ctx, item)
}

// each goes through every item, so that one instance's failure is not another's.
func (e *evacuation) each(ctx context.Context, do func(context.Context, *ending) error) error {
	failures := make([]error, len(e.items))
	err := e.Each(ctx, len(e.items), func(ctx context.Context, i int) error {
		failures[i] = do(ctx, e.items[i])
		return nil
	})
	return errors.Join(append(failures, err)...)
}

// isOpen is true of a drain to work on: one that is stored, with a deadline and no result.
func (item *ending) isOpen() bool {
	return item.Stored() && item.Value.Result == "" && !item.Value.Deadline().IsZero()
}

func (e *evacuation) open() []interruption.Drain {
	var open []interruption.Drain
	for _, item := range lists.Where(e.items, (*ending).isOpen) {
		open = append(open, item.Value)
	}
	return open
}

// update takes each open drain to its next state.
func (e *evacuation) update(next func(interruption.Drain) interruption.Drain) {
	for _, item := range lists.Where(e.items, (*ending).isOpen) {
		item.Value = next(item.Value)
	}
}

func (e *evacuation) drain(ctx context.Context) error {
	// A cluster that does not answer must not keep the next heartbeat from being sent.
	ctx, cancel := context.WithTimeout(ctx, interruption.Timeout(e.open()))
	defer cancel()
	read := &snapshot.Snapshot{}
	client, err := e.readNodes(ctx, read)
	if err != nil {
		return err
	}
	pass := interruption.Pass{Snapshot: read, Members: drift.Match(e.instances, read.Nodes), Groups: e.groups}
	if err := client.Uncordon(ctx, pass.ToUncordon(e.open())); err != nil {
		return err
	}
	e.update(pass.Release)
	if err := client.CordonForGood(ctx, pass.ToCordon(e.open())); err != nil {
		return err
	}
	ledger := e.ledger.Value.WithoutStale(read.Now, interruption.RecoveryTimeout)
	requests := []drain.Request{pass.Request(e.open())}
	if err := readForDrain(ctx, client, read, ledger, func() []drain.Request { return requests }); err != nil {
		return err
	}
	e.update(pass.Begin)
	plan := drain.Decide(read, ledger.Observe(read), requests)
	e.ledger.Value = plan.Ledger
	// What was found on each node is stored first: after a crash, an emptied node would look as if it had held nothing.
	if err := e.each(ctx, e.save); err != nil {
		return err
	}
	switch err := e.ledger.Save(ctx); {
	case errors.Is(err, store.ErrConflict):
		// A rotation has just evicted, so the next pass decides again.
		return nil
	case err != nil:
		return err
	}
	answers, err := client.Evict(ctx, plan.Evict)
	if err != nil {
		return err
	}
	result := plan.Result(answers, nil)
	if err := errors.Join(e.advance(ctx, client, pass, result), settleLedger(ctx, e.ledger, result)); err != nil {
		return err
	}
	e.update(pass.Conclude)
	return nil
}

// advance deletes the pods that cannot wait, and reads the attachments of the nodes that are empty.
func (e *evacuation) advance(
	ctx context.Context, client *kube.Client, pass interruption.Pass, result drain.Result,
) error {
	var late []*cluster.Pod
	anyEmpty := false
	e.update(func(d interruption.Drain) interruption.Drain {
		next, pods := pass.Advance(d, result)
		late = append(late, pods...)
		anyEmpty = anyEmpty || next.At(replacement.Drained)
		return next
	})
	if len(late) > 0 {
		if err := e.each(ctx, e.save); err != nil {
			return err
		}
		if err := client.Delete(ctx, late); err != nil {
			return err
		}
	}
	if !anyEmpty {
		return nil
	}
	return readStorage(ctx, client, pass.Snapshot)
}

func (e *evacuation) save(ctx context.Context, item *ending) error {
	d := &item.Value
	if d.Result != "" && !item.Stored() {
		return nil
	}
	report, alerted := notify.OfInterruption(item.stored, *d, e.Now())
	d.Alerted = alerted
	if err := item.Save(ctx); err != nil {
		d.Alerted = item.stored.Alerted
		return err
	}
	item.stored, item.events = *d, append(item.events, report.Nodes...)
	// Whatever comes between the write and an event is a chance to lose the event.
	e.notify(ctx, notify.Report{Notifications: report.Notifications})
	return nil
}

// settle stores a drain. One that has a result is then recorded, and its instance let go.
func (e *evacuation) settle(ctx context.Context, item *ending) error {
	d := &item.Value
	if err := e.save(ctx, item); err != nil || d.Result == "" {
		return err
	}
	if d.Hooked {
		if err := e.Cloud.CompleteHook(ctx, d.Group, d.Instance); err != nil {
			return err
		}
	}
	if d.Noteworthy() {
		e.Log.InfoContext(ctx, "evacuation ended",
			"group", d.Group, "instance", d.Instance, "node", d.Name, "result", d.Result, "forced", d.Forced)
		if err := e.Store.AddEndedInterruption(ctx, d, e.Now().Add(policy.Default().KeepHistory.Duration)); err != nil {
			return err
		}
	}
	if d.Alerted || notify.EndsInAlert(*d) {
		// The outbox must have the ending before the item that tells of it goes.
		if _, err := e.reviewAlerts(ctx); err != nil {
			return err
		}
	}
	return item.Delete(ctx)
}
