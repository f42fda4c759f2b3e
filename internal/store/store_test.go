package store_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/google/go-cmp/cmp"

	"github.com/noderoll/noderoll/internal/capacity"
	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/drain"
	"github.com/noderoll/noderoll/internal/interruption"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/replacement"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/sim/account"
	"github.com/noderoll/noderoll/internal/sim/clock"
	"github.com/noderoll/noderoll/internal/store"
)

const (
	group     = "workers"
	tableName = "state"
)

var (
	now         = time.Date(2030, time.January, 7, 9, 0, 0, 0, time.UTC)
	rotationKey = store.Key{Partition: "rotation", Sort: group}
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newDynamo() (*account.Account, store.Table) {
	a := account.New(account.Options{Clock: clock.New(now)})
	a.DynamoDB.CreateTable(tableName, "pk", "sk")
	return a, store.NewDynamo(dynamodb.NewFromConfig(a.Config("TEST")), tableName)
}

func inBothTables(t *testing.T, test func(*testing.T, store.Table)) {
	t.Helper()
	_, dynamo := newDynamo()
	t.Run("DynamoDB", func(t *testing.T) { test(t, dynamo) })
	t.Run("file", func(t *testing.T) { test(t, store.NewFile(filepath.Join(t.TempDir(), "state.json"))) })
}

func opened(t *testing.T, table store.Table) *store.Record {
	t.Helper()
	record, err := store.New(table).Open(t.Context(), group)
	check(t, err)
	return record
}

func save(t *testing.T, record *store.Record, id string) error {
	t.Helper()
	record.Rotation = &rotation.Rotation{ID: id, Group: group}
	return record.Save(t.Context(), now)
}

func zipped(t testing.TB, text []byte) []byte {
	t.Helper()
	var body bytes.Buffer
	w := gzip.NewWriter(&body)
	_, err := w.Write(text)
	check(t, errors.Join(err, w.Close()))
	return body.Bytes()
}

func TestOnlyTheFirstOfTwoWritersWins(t *testing.T) {
	inBothTables(t, func(t *testing.T, table store.Table) {
		for _, write := range []string{"create", "change"} {
			first, second := opened(t, table), opened(t, table)
			check(t, save(t, first, write))
			if err := save(t, second, "loser"); !errors.Is(err, store.ErrConflict) || opened(t, table).Rotation.ID != write {
				t.Errorf("%s: got %v, and %s is stored", write, err, opened(t, table).Rotation.ID)
			}
		}
	})
}

func TestWriteWhoseReplyIsLostIsNoConflict(t *testing.T) {
	a, table := newDynamo()
	writes := 0
	a.After = func(call *account.Call) error {
		if call.Writes {
			if writes++; writes == 1 {
				return errors.New("read: connection reset by peer")
			}
		}
		return nil
	}
	record := opened(t, table)
	check(t, save(t, record, "first"))
	check(t, save(t, record, "second"))
	if id := opened(t, table).Rotation.ID; writes != 3 || id != "second" {
		t.Errorf("%s is stored after %d writes, want the first of two sent again", id, writes)
	}
}

func TestItemOfANewerFormatIsNeitherReadNorOverwritten(t *testing.T) {
	inBothTables(t, func(t *testing.T, table store.Table) {
		ctx, s := t.Context(), store.New(table)
		r := &rotation.Rotation{ID: "id", Group: group}
		// These two were opened before the newer release wrote.
		record, evacuation := opened(t, table), s.NewInterruption(interruption.New(group, "i-1", now))
		var newer []store.Item
		for _, key := range []store.Key{
			rotationKey, {Partition: "control", Sort: group}, {Partition: "history#" + group, Sort: r.ID},
			{Partition: "cluster", Sort: "board"}, {Partition: "evacuation", Sort: "i-1"},
		} {
			newer = append(newer, store.Item{Key: key, Format: store.Format + 1, Revision: 1, Body: zipped(t, []byte("{}"))})
			check(t, table.Swap(ctx, newer[len(newer)-1]))
		}
		for name, err := range map[string]error{
			"Open": second(s.Open(ctx, group)), "Rotations": second(s.Rotations(ctx)), "History": second(s.History(ctx, group)),
			"Control": second(s.Control(ctx, group)), "Board": second(s.ClusterStatus(ctx)), "Evacuations": second(s.Interruptions(ctx)),
			"Controls": second(s.Controls(ctx)), "AddHistory": s.AddHistory(ctx, r, now),
		} {
			if err == nil || !strings.Contains(err.Error(), "newer noderoll") {
				t.Errorf("%s gave %v", name, err)
			}
		}
		if a, b := save(t, record, "id"), evacuation.Save(ctx); !errors.Is(a, store.ErrConflict) || !errors.Is(b, store.ErrConflict) {
			t.Errorf("saving gave %v and %v", a, b)
		}
		for _, want := range newer {
			got, err := table.Get(ctx, want.Key)
			check(t, err)
			if diff := cmp.Diff(&want, got); diff != "" {
				t.Error(diff)
			}
		}
	})
}

func second[T any](_ T, err error) error { return err }

func asJSON[T any](t testing.TB, value T) string {
	t.Helper()
	text, err := json.Marshal(value)
	check(t, err)
	return string(text)
}

func TestStoredPolicyGetsTheDefaultOfAKeyThatItLacks(t *testing.T) {
	_, table := newDynamo()
	body := zipped(t, []byte(`{"policy": {"canary": false}}`))
	check(t, table.Swap(t.Context(), store.Item{Key: rotationKey, Format: 1, Revision: 1, Body: body}))
	want := policy.Default()
	want.Canary = false
	if diff := cmp.Diff(asJSON(t, want), asJSON(t, opened(t, table).Rotation.Policy)); diff != "" {
		t.Error(diff)
	}
}

// A key with a default other than zero must not be omitempty, or the default would come back in place of a zero.
func TestStoredPolicyKeepsEveryZero(t *testing.T) {
	_, table := newDynamo()
	check(t, save(t, opened(t, table), "id"))
	if diff := cmp.Diff(asJSON(t, policy.Policy{}), asJSON(t, opened(t, table).Rotation.Policy)); diff != "" {
		t.Error(diff)
	}
}

func TestFullestRotationFitsInOneItem(t *testing.T) {
	a, table := newDynamo()
	record := opened(t, table)
	record.Rotation = fullest()
	check(t, record.Save(t.Context(), now))
	if asJSON(t, opened(t, table).Rotation) != asJSON(t, record.Rotation) {
		t.Error("it does not read back the same")
	}
	t.Logf("%d KB", a.DynamoDB.LargestItem()/1024)
}

func TestFullestLedgerFitsInOneItem(t *testing.T) {
	a, table := newDynamo()
	ledger, err := store.New(table).Ledger(t.Context(), "")
	check(t, err)
	n := names{rand.New(rand.NewPCG(1, 1))}
	for range 6000 {
		ledger.Value.Disruptions = append(ledger.Value.Disruptions, drain.Disruption{
			Workload: n.workload(), Ready: 1 + n.IntN(30), Since: now.Add(time.Duration(n.IntN(700)) * 5_123_456_789),
			Version: fmt.Sprint(4_000_000_000 + n.Int64N(10_000_000)), Watchers: []string{fmt.Sprint("20300107-090000-", n.IntN(50))},
		})
	}
	check(t, ledger.Save(t.Context()))
	read, err := store.New(table).Ledger(t.Context(), "")
	check(t, err)
	if asJSON(t, read.Value) != asJSON(t, ledger.Value) {
		t.Error("it does not read back the same")
	}
	t.Logf("%d KB", a.DynamoDB.LargestItem()/1024)
}

// names makes up what a large cluster might call things.
type names struct{ *rand.Rand }

func (n names) word() string {
	words := strings.Fields(`payments checkout ledger search catalog inventory shipping identity session gateway billing
		fraud pricing ranking media upload export report audit notify email mobile partner tenant stream batch worker api
		frontend backend indexer consumer scheduler cache proxy metrics canary preview staging production europe america`)
	return words[n.IntN(len(words))]
}

func (n names) words(count int) string {
	var parts []string
	for range count {
		parts = append(parts, n.word())
	}
	return strings.Join(parts, "-")
}

// name is like a Helm release's, with the hash of a branch or a tenant in it.
func (n names) name() string {
	return fmt.Sprintf("%s-%d/%s-%08x", n.words(2), n.IntN(100), n.words(3+n.IntN(3)), n.Uint32())
}

func (n names) workload() cluster.WorkloadID { return cluster.WorkloadID("Deployment/" + n.name()) }

func (n names) instance() string { return fmt.Sprintf("i-0%016x", n.Uint64()) }

func (n names) reason() string {
	workload := n.name()
	return fmt.Sprintf("pod %s-%010x-%05x is held by budget %[1]s, with %d of %d pods healthy", workload, n.Uint64()>>24, n.Uint32()>>12, n.IntN(50), n.IntN(50))
}

func (n names) blocker() reason.Reason {
	return reason.Reason{
		Code: drain.PDBUnhealthy, Message: n.reason(), Fix: "get the budget's other pods Ready, or loosen it",
		Pod: n.name(), Workload: string(n.workload()),
	}
}

// fullest has every list at its limit, at times from an hour of passes.
func fullest() *rotation.Rotation {
	n := names{rand.New(rand.NewPCG(1, 1))}
	passes := make([]time.Time, 700)
	for i := range passes {
		passes[i] = now.Add(time.Duration(n.Int64N(int64(time.Hour))))
	}
	at := func() time.Time { return passes[n.IntN(len(passes))] }
	r := &rotation.Rotation{ID: "id", Group: group, Policy: policy.Default()}
	for range 500 {
		m := replacement.Node{
			Instance: n.instance(), Name: fmt.Sprintf("ip-10-%d-%d-%d.eu-central-1.compute.internal", n.IntN(256), n.IntN(256), n.IntN(256)),
			Zone: "eu-central-1a", Image: "ami-0123456789abcdef0", Why: "launch template workers version 41 → 42 (image)",
			Strategy: capacity.Standby, Phase: replacement.Draining, Replacement: n.instance(), Since: at(), Pods: n.IntN(100),
			Wait:  reason.Wait{For: "drain", Reason: n.blocker(), Since: at(), Deadline: at()},
			Times: replacement.Times{Selected: at(), Cleared: at(), Cordoned: at()}, LongestBlock: replacement.Block{Reason: n.reason(), Since: at(), Until: at()},
		}
		r.InFlight, r.Launches = append(r.InFlight, m), append(r.Launches, rotation.Launch{Instance: m.Replacement, At: at().Truncate(time.Second)})
		r.Listing.Slow, r.Listing.Rescheduled = append(r.Listing.Slow, n.workload()), append(r.Listing.Rescheduled, n.workload())
	}
	for range 1520 {
		r.Listing.Queue = append(r.Listing.Queue, n.instance())
	}
	for range 100 {
		r.Skipped = append(r.Skipped, rotation.Skip{Instance: n.instance(), Reason: n.reason()})
	}
	for range 20 {
		r.Notices, r.Problems = append(r.Notices, rotation.Notice{At: at(), Text: n.reason()}), append(r.Problems, n.reason())
	}
	return r
}
