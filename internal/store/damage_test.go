package store_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/store"
)

// withBadChecksum leaves the compressed text whole, so only the checksum shows the damage.
func withBadChecksum(item store.Item) store.Item {
	const trailer = 8
	item.Body = slices.Clone(item.Body)
	item.Body[len(item.Body)-trailer]++
	return item
}

func TestItemWithABadChecksumIsNotRead(t *testing.T) {
	inBothTables(t, func(t *testing.T, table store.Table) {
		item := store.Item{Key: store.Key{Partition: "rotation", Sort: "a"}, Format: store.Format, Body: zipped(t, []byte(`{"id": "r1"}`))}
		check(t, table.Put(t.Context(), withBadChecksum(item)))
		s := store.New(table)
		for _, err := range []error{second(s.Rotation(t.Context(), "a")), second(s.Rotations(t.Context())), second(s.Open(t.Context(), "a"))} {
			if err == nil || !strings.Contains(err.Error(), "checksum") || !strings.Contains(err.Error(), "Damaged state") {
				t.Errorf("got %v, want an error that names the checksum and the way to recover", err)
			}
		}
	})
}

func TestDamagedFileIsNamedAndNeverOverwritten(t *testing.T) {
	item := func(group string) store.Item {
		return store.Item{Key: store.Key{Partition: "rotation", Sort: group}, Format: store.Format, Body: zipped(t, []byte("{}"))}
	}
	unsorted, err := json.Marshal([]store.Item{item("b"), item("a")})
	check(t, err)
	for name, text := range map[string]string{
		"empty": "", "cut short": string(unsorted[:40]), "out of order": string(unsorted), "another list": `[{"name": "a"}]`,
	} {
		path := filepath.Join(t.TempDir(), "state.json")
		check(t, os.WriteFile(path, []byte(text), 0o600))
		s := store.New(store.NewFile(path))
		for _, err := range []error{second(s.Rotation(t.Context(), "a")), s.AddHistory(t.Context(), &rotation.Rotation{Group: "a"}, time.Time{})} {
			if err == nil || !strings.Contains(err.Error(), path) || !strings.Contains(err.Error(), "Damaged state") {
				t.Errorf("%s: got %v, want an error that names the file and the way to recover", name, err)
			}
		}
		if after, err := os.ReadFile(path); err != nil || string(after) != text {
			t.Errorf("%s: the file now holds %q (%v)", name, after, err)
		}
	}
}
