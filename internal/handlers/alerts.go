package handlers

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/notify"
	"github.com/noderoll/noderoll/internal/store"
)

// sendTimeout is short, since a channel that does not answer is tried again and again, between a hook's heartbeats.
const sendTimeout = 5 * time.Second

// reviewAlerts brings the outbox up to date with what is stored, and sends what it holds. A message is recorded before
// it is sent and struck off afterwards, so a crash can repeat one but not lose it. Only the table can fail it.
func (h *Handlers) reviewAlerts(ctx context.Context) (outbox notify.Outbox, err error) {
	if h.Notifier == nil {
		return outbox, nil
	}
	var due []notify.Message
	err = store.RetryOnConflict(func() error {
		// The outbox comes first: a state older than one of its alerts would seem to resolve that.
		item, err := h.Store.Outbox(ctx)
		if err != nil {
			return err
		}
		state, err := h.readAlertState(ctx)
		if err != nil {
			return err
		}
		item.Value, due = item.Value.Review(state)
		outbox = item.Value
		return item.Save(ctx)
	})
	if err != nil {
		return outbox, err
	}
	sent := slices.Concat(h.send(ctx, due, notify.Topic), h.send(ctx, due, notify.Bus))
	if len(sent) == 0 {
		return outbox, nil
	}
	err = store.RetryOnConflict(func() error {
		item, err := h.Store.Outbox(ctx)
		if err != nil {
			return err
		}
		item.Value = item.Value.WithSent(sent, h.Now())
		outbox = item.Value
		return item.Save(ctx)
	})
	return outbox, err
}

// tryAlerts is reviewAlerts for a caller that has other work to get on with. The next sweep makes up for a failure.
func (h *Handlers) tryAlerts(ctx context.Context) {
	if _, err := h.reviewAlerts(ctx); err != nil {
		h.Log.ErrorContext(ctx, "could not notify", "error", err)
	}
}

func (h *Handlers) readAlertState(ctx context.Context) (state notify.State, err error) {
	status, err := h.Store.ClusterStatus(ctx)
	if err != nil {
		return state, err
	}
	rotations, rotationsErr := h.Store.Rotations(ctx)
	drains, drainsErr := h.storedDrains(ctx)
	state = notify.State{Status: status.Value, Rotations: rotations, Drains: drains, Now: h.Now()}
	return state, errors.Join(rotationsErr, drainsErr)
}

// send returns those of one channel's messages that have gone. A resolution never overtakes its alert.
func (h *Handlers) send(ctx context.Context, due []notify.Message, channel notify.Channel) (sent []notify.Message) {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	failed := map[string]bool{}
	for _, m := range lists.Where(due, func(m notify.Message) bool { return m.Channel == channel }) {
		if failed[m.Cause] {
			continue
		}
		if err := h.Notifier.Send(ctx, m); err != nil {
			h.Log.ErrorContext(ctx, "could not notify", "group", m.Groups[0], "error", err)
			failed[m.Cause] = true
			continue
		}
		sent = append(sent, m)
	}
	return sent
}
