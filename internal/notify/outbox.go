package notify

import (
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/lists"
)

const (
	// claimTime outlasts any try to send, and spaces out the tries that fail.
	claimTime = 45 * time.Second
	// eagerFor is how long a message is worth sweeps of its own. The schedule's go on trying afterwards.
	eagerFor = 10 * time.Minute
	// keepUnsent bounds the outbox of a stack that can send nothing.
	keepUnsent = 14 * 24 * time.Hour
)

// Outbox holds each alert from before it is sent until its resolution has been. It is one item, so that groups
// which fail together raise one alert.
type Outbox struct {
	Entries []Entry `json:"entries,omitempty"`
}

// Entry is an alert, and what is still to be sent of it.
type Entry struct {
	Alert
	RaisedAt   time.Time  `json:"raisedAt"`
	ResolvedAt time.Time  `json:"resolvedAt,omitzero"`
	Resolution string     `json:"resolution,omitempty"`
	Unsent     []Delivery `json:"unsent,omitempty"`
	// ClaimedAt is when somebody last set out to send the entry. Nobody else does for claimTime.
	ClaimedAt time.Time `json:"claimedAt,omitzero"`
}

// Delivery is an alert, or its resolution, on one channel.
type Delivery struct {
	Channel  Channel `json:"channel"`
	Resolved bool    `json:"resolved,omitempty"`
}

// Channel is where a message goes.
type Channel string

// The channels.
const (
	Topic Channel = "topic"
	Bus   Channel = "bus"
)

// Message is one thing to send.
type Message struct {
	Entry
	Delivery
}

// Review raises the alerts that are new and resolves those that are over. It returns the messages that the caller
// is to send, in order, once it has stored the outbox.
func (o Outbox) Review(s State) (next Outbox, send []Message) {
	firing := s.Firing()
	for _, e := range o.Entries {
		switch i := slices.IndexFunc(firing, func(a Alert) bool { return a.Cause == e.Cause }); {
		case !e.ResolvedAt.IsZero():
		case i >= 0:
			if len(e.Unsent) > 0 {
				// An alert that goes late says what is true by then.
				e.Alert = firing[i]
			}
			firing = slices.Delete(firing, i, i+1)
		case !s.isUnknown(e.Alert):
			e = e.resolved(s)
		}
		next.Entries = append(next.Entries, e)
	}
	for _, a := range firing {
		raised := Entry{Alert: a, RaisedAt: s.Now, Unsent: []Delivery{{Topic, false}, {Bus, false}}}
		next.Entries = append(next.Entries, raised)
	}
	next = next.pruned(s.Now)
	for i := range next.Entries {
		if e := &next.Entries[i]; len(e.Unsent) > 0 && s.Now.Sub(e.ClaimedAt) >= claimTime {
			e.ClaimedAt = s.Now
			for _, delivery := range e.Unsent {
				send = append(send, Message{*e, delivery})
			}
		}
	}
	return next, send
}

func (e Entry) resolved(s State) Entry {
	e.ResolvedAt = s.Now
	// A drain that has ended is past mending, so there is no good news to follow its alert.
	if e.Kind != DrainEnded {
		e.Resolution, e.Deadline, e.Then, e.Commands = s.resolution(e.Alert), time.Time{}, "", nil
		e.Unsent = slices.Concat(e.Unsent, []Delivery{{Topic, true}, {Bus, true}})
	}
	return e
}

// WithSent records the messages that have gone.
func (o Outbox) WithSent(sent []Message, now time.Time) Outbox {
	o.Entries = slices.Clone(o.Entries)
	for i := range o.Entries {
		e := &o.Entries[i]
		for _, m := range sent {
			if m.Cause == e.Cause && m.RaisedAt.Equal(e.RaisedAt) {
				e.Unsent = lists.Without(e.Unsent, m.Delivery)
			}
		}
		if len(e.Unsent) == 0 {
			e.ClaimedAt = time.Time{}
		}
	}
	return o.pruned(now)
}

func (o Outbox) pruned(now time.Time) Outbox {
	return Outbox{lists.Where(o.Entries, func(e Entry) bool {
		return e.ResolvedAt.IsZero() || len(e.Unsent) > 0 && now.Sub(e.ResolvedAt) < keepUnsent
	})}
}

// WantsRetry reports whether some recent message has yet to go.
func (o Outbox) WantsRetry(now time.Time) bool {
	return slices.ContainsFunc(o.Entries, func(e Entry) bool {
		return len(e.Unsent) > 0 && (now.Sub(e.RaisedAt) < eagerFor || now.Sub(e.ResolvedAt) < eagerFor)
	})
}
