package evacuation

import (
	"context"
	"errors"

	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/interruption"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/notify"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/store"
)

// ending is one instance's item, its value as last stored, and the Events that wait for the end of the pass.
type ending struct {
	*store.Versioned[interruption.Drain]
	stored interruption.Drain
	events []notify.NodeEvent
}

// gather finds the stored drains, and the instances that the hook holds with no event to say so.
func (e *run) gather(ctx context.Context) error {
	stored, err := e.Store.Interruptions(ctx)
	if err != nil {
		return err
	}
	groups, err := e.Read.EnrolledOrNone(ctx)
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

// each goes through every item, so that one instance's failure is not another's.
func (e *run) each(ctx context.Context, do func(context.Context, *ending) error) error {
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

func (e *run) open() []interruption.Drain {
	var open []interruption.Drain
	for _, item := range lists.Where(e.items, (*ending).isOpen) {
		open = append(open, item.Value)
	}
	return open
}

// update takes each open drain to its next state.
func (e *run) update(next func(interruption.Drain) interruption.Drain) {
	for _, item := range lists.Where(e.items, (*ending).isOpen) {
		item.Value = next(item.Value)
	}
}

func (e *run) save(ctx context.Context, item *ending) error {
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
	e.Alerts.Notify(ctx, notify.Report{Notifications: report.Notifications})
	return nil
}

// settle stores a drain. One that has a result is then recorded, and its instance let go.
func (e *run) settle(ctx context.Context, item *ending) error {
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
		// The outbox must have the ending before the drain's item is deleted.
		if _, err := e.Alerts.Review(ctx); err != nil {
			return err
		}
	}
	return item.Delete(ctx)
}
