package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
)

type file struct{ path string }

// NewFile is a table in one JSON file, which several processes may share. It is created by the first write.
func NewFile(path string) Table { return file{path} }

func (f file) Get(_ context.Context, key Key) (*Item, error) {
	items, err := f.read()
	if i, found := find(items, key); found {
		return &items[i], f.verify(items[i])
	}
	return nil, err
}

func (f file) List(_ context.Context, partition string) ([]Item, error) {
	items, err := f.read()
	items = slices.DeleteFunc(items, func(item Item) bool { return item.Partition != partition })
	return items, cmp.Or(err, f.verify(items...))
}

// verify finds a bad checksum here, where the error can name the file.
func (f file) verify(items ...Item) error {
	for _, item := range items {
		if _, err := item.unpack(); err != nil && item.Format <= Format {
			return f.damaged(fmt.Errorf("item %s: %w", item.Key, err))
		}
	}
	return nil
}

func (f file) damaged(cause error) error {
	return fmt.Errorf("%s is damaged, or is not a noderoll state file: %w; restore a copy or move it aside, and %s",
		f.path, cause, seeRecovery)
}

func (f file) Put(_ context.Context, item Item) error {
	return f.write(item, func(stored Item) error {
		if stored.Format > Format {
			return newerFormat(item.Key)
		}
		return nil
	})
}

func (f file) Swap(_ context.Context, item Item) error {
	return f.write(item, func(stored Item) error {
		if stored.Revision != item.Revision-1 {
			return ErrConflict
		}
		return nil
	})
}

func (f file) Delete(_ context.Context, key Key) error {
	return f.write(Item{Key: key}, func(Item) error { return nil })
}

func (f file) read() ([]Item, error) {
	text, err := os.ReadFile(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read the state file: %w", err)
	}
	var items []Item
	if err := json.Unmarshal(text, &items); err != nil {
		return nil, f.damaged(err)
	}
	// Either fault would make an item seem absent, and the next write would drop or repeat it.
	for i, item := range items {
		if item.Partition == "" || item.Body == nil || i > 0 && items[i-1].compare(item.Key) >= 0 {
			return nil, f.damaged(fmt.Errorf("item %d is incomplete or out of order", i+1))
		}
	}
	return items, nil
}

// write replaces the file whole, so that readers need no lock and a crash leaves the old one. An item with no
// body is removed.
func (f file) write(item Item, allow func(stored Item) error) (err error) {
	if err := os.MkdirAll(filepath.Dir(f.path), 0o700); err != nil {
		return fmt.Errorf("write the state file: %w", err)
	}
	lock := flock.New(f.path + ".write-lock")
	if err := lock.Lock(); err != nil {
		return fmt.Errorf("lock the state file: %w", err)
	}
	defer func() { err = errors.Join(err, lock.Unlock()) }()

	items, err := f.read()
	if err != nil {
		return err
	}
	now := time.Now().Unix()
	items = slices.DeleteFunc(items, func(old Item) bool { return old.Expires != 0 && old.Expires < now })
	i, found := find(items, item.Key)
	if !found {
		items = slices.Insert(items, i, Item{})
	}
	if err := allow(items[i]); err != nil {
		return err
	}
	items[i] = item
	text, err := json.Marshal(slices.DeleteFunc(items, func(old Item) bool { return old.Body == nil }))
	if err != nil {
		return err
	}
	return renameio.WriteFile(f.path, text, 0o600)
}

func find(items []Item, key Key) (int, bool) {
	return slices.BinarySearchFunc(items, key, Item.compare)
}

func (k Key) compare(other Key) int {
	return cmp.Or(strings.Compare(k.Partition, other.Partition), strings.Compare(k.Sort, other.Sort))
}
