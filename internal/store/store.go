// Package store keeps rotations, in DynamoDB or in a file, with conditional writes.
package store

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/noderoll/noderoll/internal/replacement"
	"github.com/noderoll/noderoll/internal/rotation"
)

// Format is the version of the stored items that this release writes, and the newest that it reads.
const Format = 2

// ErrConflict means that somebody else has written the item since it was read.
var ErrConflict = errors.New("the item was changed by another writer")

// Key addresses an item.
type Key struct {
	Partition string `dynamodbav:"pk" json:"pk"`
	Sort      string `dynamodbav:"sk" json:"sk"`
}

// Item is what a Table holds.
type Item struct {
	Key
	Format int `dynamodbav:"format" json:"format"`
	// Revision counts the writes of an item that has a single writer.
	Revision int64 `dynamodbav:"revision" json:"revision"`
	// Expires is when the item may be dropped, in Unix seconds. Zero is never.
	Expires int64 `dynamodbav:"expires,omitempty" json:"expires,omitempty"`
	// Body is gzipped JSON, which keeps 500 nodes in flight well within an item's 400 KB.
	Body []byte `dynamodbav:"body" json:"body"`
}

// Table is a sorted key-value store with consistent reads.
type Table interface {
	// Get returns nil for a missing item.
	Get(ctx context.Context, key Key) (*Item, error)
	// List returns a partition in order.
	List(ctx context.Context, partition string) ([]Item, error)
	// Put writes an item unless a newer format is stored there.
	Put(ctx context.Context, item Item) error
	// Swap writes an item if the stored revision is the one before, and returns ErrConflict otherwise.
	Swap(ctx context.Context, item Item) error
	// Delete removes an item, if it is there.
	Delete(ctx context.Context, key Key) error
}

// Store is noderoll's state.
type Store struct{ table Table }

// New keeps state in the table.
func New(table Table) *Store { return &Store{table: table} }

const (
	rotations = "rotation"
	controls  = "control"
)

func historyOf(group string) string   { return "history#" + group }
func nodesOf(group, id string) string { return "moves#" + id + "#" + group }

// Rotation is the group's latest rotation, open or ended, or nil.
func (s *Store) Rotation(ctx context.Context, group string) (*rotation.Rotation, error) {
	return get[rotation.Rotation](ctx, s.table, Key{rotations, group})
}

// Rotations lists each group's latest rotation.
func (s *Store) Rotations(ctx context.Context) ([]rotation.Rotation, error) {
	return list[rotation.Rotation](ctx, s.table, rotations)
}

// Latest lists the latest rotation of each of the groups that has one, or of every group if none is named. It makes
// one read.
func (s *Store) Latest(ctx context.Context, groups []string) ([]*rotation.Rotation, error) {
	latest := []*rotation.Rotation{}
	if len(groups) == 1 {
		r, err := s.Rotation(ctx, groups[0])
		if r != nil {
			latest = append(latest, r)
		}
		return latest, err
	}
	all, err := s.Rotations(ctx)
	for i := range all {
		if len(groups) == 0 || slices.Contains(groups, all[i].Group) {
			latest = append(latest, &all[i])
		}
	}
	return latest, err
}

// History lists the group's ended rotations, oldest first.
func (s *Store) History(ctx context.Context, group string) ([]rotation.Rotation, error) {
	return list[rotation.Rotation](ctx, s.table, historyOf(group))
}

// EndedNodes lists a rotation's ended nodes, in the order they were selected.
func (s *Store) EndedNodes(ctx context.Context, group, id string) ([]replacement.Node, error) {
	nodes, err := list[replacement.Node](ctx, s.table, nodesOf(group, id))
	slices.SortStableFunc(nodes, func(a, b replacement.Node) int { return a.Times.Selected.Compare(b.Times.Selected) })
	return nodes, err
}

// AddHistory records an ended rotation until it expires.
func (s *Store) AddHistory(ctx context.Context, r *rotation.Rotation, expires time.Time) error {
	return put(ctx, s.table, Item{Key: Key{historyOf(r.Group), r.ID}, Expires: expires.Unix()}, r)
}

// AddEndedNode records an ended node until it expires. Adding it again changes nothing.
func (s *Store) AddEndedNode(ctx context.Context, r *rotation.Rotation, m replacement.Node, expires time.Time) error {
	key := Key{nodesOf(r.Group, r.ID), m.Instance + "#" + m.Times.Selected.UTC().Format(time.RFC3339)}
	return put(ctx, s.table, Item{Key: key, Expires: expires.Unix()}, m)
}

// Controls holds each group's orders.
func (s *Store) Controls(ctx context.Context) (map[string]rotation.Control, error) {
	items, err := s.table.List(ctx, controls)
	byGroup := map[string]rotation.Control{}
	for i := 0; i < len(items) && err == nil; i++ {
		var control rotation.Control
		err = decode(&items[i], &control)
		byGroup[items[i].Sort] = control
	}
	return byGroup, err
}

func get[T any](ctx context.Context, table Table, key Key) (*T, error) {
	item, err := table.Get(ctx, key)
	if item == nil || err != nil {
		return nil, err
	}
	value := new(T)
	return value, decode(item, value)
}

func list[T any](ctx context.Context, table Table, partition string) ([]T, error) {
	items, err := table.List(ctx, partition)
	if err != nil {
		return nil, err
	}
	values := make([]T, len(items))
	for i := range items {
		if err := decode(&items[i], &values[i]); err != nil {
			return nil, err
		}
	}
	return values, nil
}

func put[T any](ctx context.Context, table Table, item Item, value T) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	if err := item.pack(text); err != nil {
		return err
	}
	return table.Put(ctx, item)
}

// compressors saves the megabyte that each new one allocates.
var compressors = sync.Pool{New: func() any {
	w, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // the only error is for a level that does not exist
	return w
}}

func (item *Item) pack(text []byte) error {
	var body bytes.Buffer
	w, _ := compressors.Get().(*gzip.Writer)
	defer compressors.Put(w)
	w.Reset(&body)
	_, err := w.Write(text)
	err = errors.Join(err, w.Close())
	if err != nil {
		return fmt.Errorf("compress item %s: %w", item.Key, err)
	}
	item.Format, item.Body = Format, body.Bytes()
	return nil
}

func decode[T any](item *Item, into *T) error {
	_, err := decodeText(item, into)
	return err
}

// decodeToWrite also returns the text that the value has for as long as it is unchanged.
func decodeToWrite[T any](item *Item, into *T) ([]byte, error) {
	text, err := decodeText(item, into)
	if err != nil || item.Format == Format {
		return text, err
	}
	return json.Marshal(into)
}

func decodeText[T any](item *Item, into *T) ([]byte, error) {
	if item.Format > Format {
		return nil, newerFormat(item.Key)
	}
	if value, ok := any(into).(interface{ SetDefaults() }); ok {
		value.SetDefaults()
	}
	text, err := item.unpack()
	if err == nil {
		err = json.Unmarshal(text, into)
	}
	if err != nil {
		return nil, fmt.Errorf("stored item %s is damaged: %w; %s", item.Key, err, seeRecovery)
	}
	return text, nil
}

const seeRecovery = `see "Damaged state" in docs/operating.md`

// unpack reads to the end, which is where gzip verifies its checksum.
func (item *Item) unpack() ([]byte, error) {
	r, err := gzip.NewReader(bytes.NewReader(item.Body))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}

func newerFormat(key Key) error {
	return fmt.Errorf("stored item %s was written by a newer noderoll than this one, which reads up to format %d: upgrade",
		key, Format)
}

func (k Key) String() string { return k.Partition + "/" + k.Sort }
