package store

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/noderoll/noderoll/internal/parallel"
	"github.com/noderoll/noderoll/internal/rotation"
)

// Record is a group's latest rotation, opened for writing.
type Record struct {
	// Rotation is nil for a group that has never been rotated.
	Rotation *rotation.Rotation

	table    Table
	key      Key
	revision int64
	saved    []byte
}

// Open reads a group's record.
func (s *Store) Open(ctx context.Context, group string) (*Record, error) {
	key := Key{rotations, group}
	item, err := s.table.Get(ctx, key)
	if item == nil || err != nil {
		return &Record{table: s.table, key: key}, err
	}
	return s.record(item)
}

// OpenEach opens the groups' records side by side.
func (s *Store) OpenEach(ctx context.Context, each parallel.Each, groups []string) ([]*Record, error) {
	records := make([]*Record, len(groups))
	err := each(ctx, len(groups), func(ctx context.Context, i int) (err error) {
		records[i], err = s.Open(ctx, groups[i])
		return err
	})
	return records, err
}

// OpenAll reads every group's record. It leaves out those that this release cannot read, so that one damaged item
// does not stop the other groups. Open says what is wrong with such an item.
func (s *Store) OpenAll(ctx context.Context) ([]*Record, error) {
	items, err := s.table.List(ctx, rotations)
	var records []*Record
	for i := range items {
		if record, unreadable := s.record(&items[i]); unreadable == nil {
			records = append(records, record)
		}
	}
	return records, err
}

func (s *Store) record(item *Item) (record *Record, err error) {
	record = &Record{Rotation: new(rotation.Rotation), table: s.table, key: item.Key, revision: item.Revision}
	if record.saved, err = decodeToWrite(item, record.Rotation); err != nil {
		return nil, err
	}
	return record, nil
}

// Changed reports whether the rotation differs from what is stored.
func (r *Record) Changed() bool {
	text, err := json.Marshal(r.Rotation)
	return err != nil || !bytes.Equal(text, r.saved)
}

// Save writes the rotation if it has changed. It returns ErrConflict if anybody else has written it meanwhile.
func (r *Record) Save(ctx context.Context, now time.Time) error {
	if !r.Changed() {
		return nil
	}
	r.Rotation.ChangedAt = now
	return r.write(ctx)
}

// Extend moves the end of the lease, which does not count as a change to the rotation.
func (r *Record) Extend(ctx context.Context, until time.Time) error {
	r.Rotation.Lease.Expires = until
	return r.write(ctx)
}

func (r *Record) write(ctx context.Context) error {
	text, err := json.Marshal(r.Rotation)
	if err != nil {
		return err
	}
	return r.swap(ctx, text)
}

func (r *Record) swap(ctx context.Context, text []byte) error {
	item := Item{Key: r.key, Revision: r.revision + 1}
	if err := item.pack(text); err != nil {
		return err
	}
	err := r.table.Swap(ctx, item)
	if errors.Is(err, ErrConflict) {
		err = r.confirm(ctx, item)
	}
	if err == nil {
		r.revision, r.saved = item.Revision, text
	}
	return err
}

// confirm tells a real conflict from the SDK's retry of a write whose reply was lost.
func (r *Record) confirm(ctx context.Context, written Item) error {
	stored, err := r.table.Get(ctx, r.key)
	if err != nil {
		return err
	}
	if stored == nil || stored.Revision != written.Revision || !bytes.Equal(stored.Body, written.Body) {
		return ErrConflict
	}
	return nil
}

// Group is the name of the record's group.
func (r *Record) Group() string { return r.key.Sort }
