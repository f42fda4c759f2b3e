package evacuation

import (
	"context"
	"errors"

	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/handlers/reads"
)

// keepHooks sends the heartbeats that are due. They come first, and need nothing of the cluster.
func (e *run) keepHooks(ctx context.Context) error {
	var failure error
	hooks := map[string]*fleet.Hook{}
	for _, item := range e.items {
		d := &item.Value
		if !d.Hooked || d.Heartbeat > 0 {
			continue
		}
		hook, err := reads.Once(hooks, d.Group, func() (*fleet.Hook, error) { return e.Cloud.Hook(ctx, d.Group) })
		if err != nil {
			failure = err
			break
		}
		*d = d.WithHook(hook)
	}
	return errors.Join(failure, e.each(ctx, e.keepHook))
}

func (e *run) keepHook(ctx context.Context, item *ending) error {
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
