package alerts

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

// Review brings the outbox up to date with what is stored, and sends the messages that are due. Each is recorded
// before it is sent and struck off afterwards, so a crash can repeat one but lose none. A failed send is no error.
func (s *Sender) Review(ctx context.Context) (outbox notify.Outbox, err error) {
	if !s.Enabled() {
		return outbox, nil
	}
	var due []notify.Message
	err = store.RetryOnConflict(func() error {
		// The outbox comes first: a state older than one of its alerts would seem to resolve that.
		item, err := s.Store.Outbox(ctx)
		if err != nil {
			return err
		}
		state, err := s.readState(ctx)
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
	sent := slices.Concat(s.send(ctx, due, notify.Topic), s.send(ctx, due, notify.Bus))
	if len(sent) == 0 {
		return outbox, nil
	}
	err = store.RetryOnConflict(func() error {
		item, err := s.Store.Outbox(ctx)
		if err != nil {
			return err
		}
		item.Value = item.Value.WithSent(sent, s.Now())
		outbox = item.Value
		return item.Save(ctx)
	})
	return outbox, err
}

// TryReview is Review for a caller that has other work to get on with. The next sweep makes up for a failure.
func (s *Sender) TryReview(ctx context.Context) {
	if _, err := s.Review(ctx); err != nil {
		s.Log.ErrorContext(ctx, "could not notify", "error", err)
	}
}

func (s *Sender) readState(ctx context.Context) (state notify.State, err error) {
	status, err := s.Store.ClusterStatus(ctx)
	if err != nil {
		return state, err
	}
	rotations, rotationsErr := s.Store.Rotations(ctx)
	drains, drainsErr := s.Store.Drains(ctx)
	state = notify.State{Status: status.Value, Rotations: rotations, Drains: drains, Now: s.Now()}
	return state, errors.Join(rotationsErr, drainsErr)
}

// send returns those of one channel's messages that have gone. A resolution never overtakes its alert.
func (s *Sender) send(ctx context.Context, due []notify.Message, channel notify.Channel) (sent []notify.Message) {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	failed := map[string]bool{}
	for _, m := range lists.Where(due, func(m notify.Message) bool { return m.Channel == channel }) {
		if failed[m.Cause] {
			continue
		}
		if err := s.Notifier.Send(ctx, m); err != nil {
			s.Log.ErrorContext(ctx, "could not notify", "group", m.Groups[0], "error", err)
			failed[m.Cause] = true
			continue
		}
		sent = append(sent, m)
	}
	return sent
}
