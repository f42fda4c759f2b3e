package store_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/cloud"
	"github.com/noderoll/noderoll/internal/sim"
	"github.com/noderoll/noderoll/internal/sim/account"
	"github.com/noderoll/noderoll/internal/sim/scenario"
	"github.com/noderoll/noderoll/internal/store"
	"github.com/noderoll/noderoll/internal/wiring"
)

// The files under testdata are what released versions have stored. Never change one: a new format adds a directory.
// Each has an item of every kind for the group full, with every field set, and a rotation of midFlight in the group
// workers, which has just put its first nodes in Standby.
const midFlight = "nodes: 3\npolicy: {maxSurge: 2}"

func inEachFormat(t *testing.T, test func(t *testing.T, directory string)) {
	t.Helper()
	for format := 1; format <= store.Format; format++ {
		name := fmt.Sprint("format-", format)
		t.Run(name, func(t *testing.T) { test(t, filepath.Join("testdata", name)) })
	}
}

// loadTable puts the fixture's items in a table as they are.
func loadTable(t *testing.T, directory string, a *account.Account, name string) store.Table {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(directory, "table.json"))
	check(t, err)
	var items []map[string]struct {
		S, N string
		B    []byte
	}
	check(t, json.Unmarshal(text, &items))
	client := dynamodb.NewFromConfig(a.Config(account.Outsider))
	for _, item := range items {
		attributes := map[string]types.AttributeValue{}
		for key, value := range item {
			switch {
			case value.B != nil:
				attributes[key] = &types.AttributeValueMemberB{Value: value.B}
			case value.N != "":
				attributes[key] = &types.AttributeValueMemberN{Value: value.N}
			default:
				attributes[key] = &types.AttributeValueMemberS{Value: value.S}
			}
		}
		check(t, second(client.PutItem(t.Context(), &dynamodb.PutItemInput{TableName: &name, Item: attributes})))
	}
	return store.NewDynamo(client, name)
}

func TestEveryStoredItemOpensWhole(t *testing.T) {
	inEachFormat(t, func(t *testing.T, directory string) {
		a, _ := newDynamo()
		for _, table := range []store.Table{loadTable(t, directory, a, tableName), store.NewFile(filepath.Join(directory, "state.json"))} {
			for partition, values := range readAll(t, store.New(table)) {
				items, err := table.List(t.Context(), partition)
				check(t, err)
				var stored []any
				for _, item := range items {
					stored = append(stored, unzip(t, item.Body))
				}
				var read any
				check(t, json.Unmarshal([]byte(values), &read))
				if lost := lost(partition, stored, read); len(stored) == 0 || len(lost) > 0 {
					t.Errorf("%s has %d items, and lost %q", partition, len(stored), lost)
				}
			}
		}
	})
}

// readAll gives, by partition, a JSON list of what the store reads.
func readAll(t *testing.T, s *store.Store) map[string]string {
	t.Helper()
	ctx := t.Context()
	must := func(value any, err error) string { check(t, err); return asJSON(t, value) }
	status, statusErr := s.ClusterStatus(ctx)
	ledger, ledgerErr := s.Ledger(ctx, "")
	commons, commonsErr := s.Commons(ctx, "")
	evacuation, err := s.Interruption(ctx, "i-1")
	control, controlErr := s.Control(ctx, "full")
	check(t, errors.Join(controlErr, statusErr, ledgerErr, commonsErr, err))
	cluster := []any{status.Value, ledger.Value}
	// Format 1 has no commons.
	if len(commons.Value.Pool) > 0 {
		cluster = slices.Insert(cluster, 1, any(commons.Value))
	}
	return map[string]string{
		"rotation": must(s.Rotations(ctx)), "history#full": must(s.History(ctx, "full")), "moves#id#full": must(s.EndedNodes(ctx, "full", "id")),
		"control": asJSON(t, []any{control.Value}), "cluster": asJSON(t, cluster),
		"evacuation": asJSON(t, []any{evacuation.Value}), "evacuated#full": must(s.EndedInterruptions(ctx, "full")),
	}
}

func unzip(t *testing.T, body []byte) (value any) {
	t.Helper()
	r, err := gzip.NewReader(bytes.NewReader(body))
	check(t, err)
	check(t, json.NewDecoder(r).Decode(&value))
	return value
}

// lost lists the paths at which a stored JSON value was not read as it was. What was read may have more.
func lost(path string, stored, read any) (paths []string) {
	switch stored := stored.(type) {
	case map[string]any:
		object, _ := read.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(stored)) {
			paths = append(paths, lost(path+"."+key, stored[key], object[key])...)
		}
	case []any:
		list, _ := read.([]any)
		if len(list) != len(stored) {
			return []string{path}
		}
		for i := range stored {
			paths = append(paths, lost(fmt.Sprint(path, ".", i), stored[i], list[i])...)
		}
	default:
		if stored != read {
			return []string{path}
		}
	}
	return paths
}

func TestStoredRotationIsResumedToItsEnd(t *testing.T) {
	inEachFormat(t, func(t *testing.T, directory string) {
		s, err := scenario.Parse("scenario", []byte(midFlight))
		check(t, err)
		w, err := sim.New(s, sim.Options{Seed: 1})
		check(t, err)
		id := opened(t, loadTable(t, directory, w.Account, sim.StackName+"-state")).Rotation.ID
		check(t, w.As(t.Context(), "standby", group, func(ctx context.Context, host wiring.Host) error {
			return replay(ctx, host, w.FirstInstances(group))
		}))
		if response, err := w.Rotate(t.Context(), group); err != nil || response.Status != api.Resumed {
			t.Fatalf("got %+v and %v", response, err)
		}
		w.RunToEnd(t.Context())
		result, err := w.Result(t.Context())
		check(t, err)
		if stored := w.Rotation(group); !result.OK() || stored.ID != id || stored.Totals.Replaced != 3 {
			t.Errorf("rotation %s ended %s: %s, with %v", stored.ID, result.Outcome, result.Summary, result.Violations)
		}
	})
}

// replay does to this world's group what the stored rotation had done to its own.
func replay(ctx context.Context, host wiring.Host, instances []string) error {
	record, err := store.New(store.NewDynamo(dynamodb.NewFromConfig(host.AWS), sim.StackName+"-state")).Open(ctx, group)
	if err != nil {
		return err
	}
	r, client := record.Rotation, cloud.New(host.AWS, host.Each)
	for i := range r.InFlight {
		r.InFlight[i].Instance = instances[i]
	}
	return errors.Join(
		record.Extend(ctx, r.Lease.Expires), client.Claim(ctx, group, r.Claim()), client.Suspend(ctx, group, r.UndoLog.Suspended),
		second(client.EnterStandby(ctx, group, instances[:len(r.InFlight)])),
	)
}

func FuzzStateFileIsRefusedUntouchedOrKeepsAWrite(f *testing.F) {
	text, err := os.ReadFile(filepath.Join("testdata", "format-1", "state.json"))
	check(f, err)
	f.Add(text, []byte(`{"id": "id", "moves": [{"stage": "waiting"}]}`))
	f.Add([]byte(`[{"pk": "z"}, null, {"pk": "rotation", "sk": "workers", "revision": -1}]`), []byte("null"))
	f.Fuzz(func(t *testing.T, text, body []byte) {
		path := filepath.Join(t.TempDir(), "state.json")
		// A mutated file seldom holds valid gzip, so the body is fuzzed apart.
		packed := asJSON(t, []store.Item{{Key: rotationKey, Format: 1, Revision: 1, Body: zipped(t, body)}})
		for _, text := range [][]byte{text, []byte(packed)} {
			check(t, os.WriteFile(path, text, 0o600))
			record, err := store.New(store.NewFile(path)).Open(t.Context(), group)
			if err == nil {
				err = save(t, record, "written")
			}
			if err == nil && opened(t, store.NewFile(path)).Rotation.ID != "written" {
				t.Error("the write was lost")
			}
			if after, _ := os.ReadFile(path); err != nil && !bytes.Equal(after, text) {
				t.Errorf("the file was changed, with %v", err)
			}
		}
	})
}
