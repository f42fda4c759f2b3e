package store

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/noderoll/noderoll/internal/drain"
	"github.com/noderoll/noderoll/internal/interruption"
	"github.com/noderoll/noderoll/internal/notify"
	"github.com/noderoll/noderoll/internal/rollout"
	"github.com/noderoll/noderoll/internal/rotation"
)

// Versioned is an item that several writers share, opened for writing.
type Versioned[T any] struct {
	// Value is zero if nothing is stored yet.
	Value T

	record Record
}

func open[T any](ctx context.Context, table Table, key Key) (*Versioned[T], error) {
	item, err := table.Get(ctx, key)
	if err != nil {
		return nil, err
	}
	return versioned[T](table, key, item)
}

func versioned[T any](table Table, key Key, item *Item) (v *Versioned[T], err error) {
	v = &Versioned[T]{record: Record{table: table, key: key}}
	if item == nil {
		v.record.saved, err = json.Marshal(v.Value)
		return v, err
	}
	v.record.revision = item.Revision
	if v.record.saved, err = decodeToWrite(item, &v.Value); err != nil {
		return nil, err
	}
	return v, nil
}

// Save writes the value if it has changed. It returns ErrConflict if anybody else has written it meanwhile.
func (v *Versioned[T]) Save(ctx context.Context) error {
	text, err := json.Marshal(v.Value)
	if err != nil || bytes.Equal(text, v.record.saved) {
		return err
	}
	return v.record.swap(ctx, text)
}

// Stored reports whether the item exists.
func (v *Versioned[T]) Stored() bool { return v.record.revision > 0 }

// Delete removes the item.
func (v *Versioned[T]) Delete(ctx context.Context) error {
	if !v.Stored() {
		return nil
	}
	return v.record.table.Delete(ctx, v.record.key)
}

// RetryOnConflict runs a read and a conditional write again for as long as other writers get in between, within reason.
func RetryOnConflict(attempt func() error) (err error) {
	const attempts = 8
	for range attempts {
		err = attempt()
		if !errors.Is(err, ErrConflict) {
			break
		}
	}
	return err
}

const (
	clusterWide   = "cluster"
	interruptions = "evacuation"
)

func endedInterruptionsOf(group string) string { return "evacuated#" + group }

// ClusterStatus opens what the sweep knows.
func (s *Store) ClusterStatus(ctx context.Context) (*Versioned[rollout.ClusterStatus], error) {
	return open[rollout.ClusterStatus](ctx, s.table, Key{clusterWide, "board"})
}

// Control opens the orders given to the group's latest rotation.
func (s *Store) Control(ctx context.Context, group string) (*Versioned[rotation.Control], error) {
	return open[rotation.Control](ctx, s.table, Key{controls, group})
}

// SweepBooking opens what spaces out the sweeps that changes cause.
func (s *Store) SweepBooking(ctx context.Context) (*Versioned[rollout.Booking], error) {
	return open[rollout.Booking](ctx, s.table, Key{clusterWide, "booking"})
}

// Outbox opens the cluster's alerts.
func (s *Store) Outbox(ctx context.Context) (*Versioned[notify.Outbox], error) {
	return open[notify.Outbox](ctx, s.table, Key{clusterWide, "outbox"})
}

// Ledger opens a cluster's record of disruptions. A stack's table has one cluster, whose name here is empty.
func (s *Store) Ledger(ctx context.Context, cluster string) (*Versioned[drain.Ledger], error) {
	return open[drain.Ledger](ctx, s.table, Key{clusterWide, "ledger" + cluster})
}

// Commons opens what a cluster's rotations share. The cluster's name is that of its ledger.
func (s *Store) Commons(ctx context.Context, cluster string) (*Versioned[rollout.Commons], error) {
	return open[rollout.Commons](ctx, s.table, Key{clusterWide, "commons" + cluster})
}

// Interruption opens the drain of an instance that is ending.
func (s *Store) Interruption(ctx context.Context, instance string) (*Versioned[interruption.Drain], error) {
	return open[interruption.Drain](ctx, s.table, Key{interruptions, instance})
}

// NewInterruption is one that is not stored yet.
func (s *Store) NewInterruption(e interruption.Drain) *Versioned[interruption.Drain] {
	return &Versioned[interruption.Drain]{Value: e, record: Record{table: s.table, key: Key{interruptions, e.Instance}}}
}

// Interruptions opens every such drain that is under way.
func (s *Store) Interruptions(ctx context.Context) ([]*Versioned[interruption.Drain], error) {
	items, err := s.table.List(ctx, interruptions)
	if err != nil {
		return nil, err
	}
	all := make([]*Versioned[interruption.Drain], len(items))
	for i := range items {
		all[i], err = versioned[interruption.Drain](s.table, items[i].Key, &items[i])
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

// Drains is Interruptions, for a caller that writes none.
func (s *Store) Drains(ctx context.Context) (drains []interruption.Drain, err error) {
	items, err := s.Interruptions(ctx)
	for _, item := range items {
		drains = append(drains, item.Value)
	}
	return drains, err
}

// AddEndedInterruption records an ended drain until it expires. Adding it again replaces it.
func (s *Store) AddEndedInterruption(ctx context.Context, e *interruption.Drain, expires time.Time) error {
	key := Key{endedInterruptionsOf(e.Group), e.Times.Selected.UTC().Format(time.RFC3339) + "#" + e.Instance}
	return put(ctx, s.table, Item{Key: key, Expires: expires.Unix()}, e)
}

// EndedInterruptions lists the group's ended drains of such instances, oldest first.
func (s *Store) EndedInterruptions(ctx context.Context, group string) ([]interruption.Drain, error) {
	return list[interruption.Drain](ctx, s.table, endedInterruptionsOf(group))
}
