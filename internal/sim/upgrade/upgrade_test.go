package upgrade

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"testing"
	"time"

	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/google/go-cmp/cmp"
)

// The files under testdata/format-1 were written by the handlers of commit c5e743f, in that commit's simulator with
// the spread of boot times set to zero. A tap on the wire logged each write that succeeded, with stored items byte for
// byte. Left out are Events, calls to Step Functions, the resource versions in patches, and items that were overwritten
// before anything else happened. For each kill the scenario was run twice more, with the handler killed after that
// write and the execution stopped, and then resumed or aborted by the same commit.
//
// Never change these files: a new format adds a directory. The tests know nothing of what an item holds.

func TestMain(m *testing.M) {
	// Each case builds a world and drops it, so by default much of the time would go on collecting them.
	debug.SetGCPercent(800)
	m.Run()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAKilledRotationOrDrainIsFinished(t *testing.T) {
	atEachKill(t, func(t *testing.T, from recording, k kill) {
		got := afterUpgrade(t, from, k, "rotate")
		if diff := cmp.Diff(k.Resumed, got); diff != "" {
			t.Errorf("the ending (-earlier release +this one):\n%s", diff)
		}
	})
}

func TestAKilledRotationIsAborted(t *testing.T) {
	atEachKill(t, func(t *testing.T, from recording, k kill) {
		if k.Aborted == nil {
			return
		}
		// Whether a node that is half drained is put back or finished is each release's own choice.
		got, want := afterUpgrade(t, from, k, "abort"), *k.Aborted
		if got.Outcome != want.Outcome || got.Launches > want.Launches || got.PodsKilled > want.PodsKilled {
			t.Errorf("ended %+v, and the earlier release ended %+v", got, want)
		}
	})
}

func atEachKill(t *testing.T, test func(*testing.T, recording, kill)) {
	paths, err := filepath.Glob("testdata/format-*/*.json")
	if len(paths) == 0 {
		t.Fatalf("found no recording: %v", err)
	}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		check(t, err)
		var from recording
		check(t, json.Unmarshal(text, &from))
		name := strings.TrimSuffix(strings.TrimPrefix(filepath.ToSlash(path), "testdata/"), ".json")
		for _, k := range from.Kills {
			t.Run(name+"/"+k.Name, func(t *testing.T) {
				t.Parallel()
				test(t, from, k)
			})
		}
	}
}

// afterUpgrade brings a world to the kill, lets today's handlers take over, and checks that nothing is left behind.
// A hook drain has no rotation to send the request for, and is left to the sweep.
func afterUpgrade(t *testing.T, from recording, k kill, action string) ending {
	r, err := newReplay(from)
	check(t, err)
	owners := settingsOf(r.World)
	reach(t, r, from, k)
	before, err := r.Result(t.Context())
	check(t, err)

	r.upgraded = true
	if k.Rotation != "" {
		request(t, r, action, k.Rotation)
	}
	r.RunToEnd(t.Context())
	// A scale-in or a rebalance that the ending has set off would come within this time.
	r.RunFor(t.Context(), 10*time.Minute)

	result, err := r.Result(t.Context())
	check(t, err)
	// The replay reads nothing before it writes, and the earlier release made fewer promises.
	for _, violation := range result.Violations[len(before.Violations):] {
		t.Errorf("broken promise: %s", violation)
	}
	if result.WorkloadsLeftDown > 0 {
		t.Errorf("%d workloads were left down", result.WorkloadsLeftDown)
	}
	checkNoTrace(t, r, owners)
	t.Log(result.Summary)
	launches := len(r.ids.launched) - len(r.FirstInstances(group))
	return ending{Outcome: result.Outcome, OldLeft: result.OldLeft, Launches: launches, PodsKilled: result.PodsKilled}
}

func reach(t *testing.T, r *replay, from recording, k kill) {
	for _, w := range from.Writes[:k.Writes] {
		check(t, r.write(t.Context(), w))
	}
	// Calls take a little more or less time than they did, and so does what follows from them.
	deadline := r.Now().Add(2 * time.Second)
	for !cmp.Equal(k.State, stateOf(r.World, r.ids.launched)) && r.Now().Before(deadline) {
		r.RunFor(t.Context(), 50*time.Millisecond)
	}
	if diff := cmp.Diff(k.State, stateOf(r.World, r.ids.launched)); diff != "" {
		t.Fatalf("the replay has not reached the recorded state (-recorded +replayed):\n%s", diff)
	}
}

func request(t *testing.T, r *replay, action, rotation string) {
	answer, err := r.Invoke(t.Context(), "trigger", fmt.Appendf(nil, `{"action": %q, "group": %q}`, action, group))
	check(t, err)
	var response struct{ Status, Rotation string }
	check(t, json.Unmarshal(answer, &response))
	want := map[string]string{"rotate": "resumed", "abort": "accepted"}[action]
	if response.Status != want || response.Rotation != rotation {
		t.Fatalf("%s was answered with %s, want %s for rotation %s", action, answer, want, rotation)
	}
}

func checkNoTrace(t *testing.T, r *replay, owners string) {
	if got := settingsOf(r.World); got != owners {
		t.Errorf("the group has %s, and its owner left it with %s", got, owners)
	}
	inService := 0
	for instance := range r.Account.AutoScaling.Instances(group) {
		if instance.State != astypes.LifecycleStateInService {
			t.Errorf("%s is %s", instance.ID, instance.State)
			continue
		}
		inService++
		if marks := marksOf(r.Cluster.Node(instance.ID)); len(marks) > 0 {
			t.Errorf("the node of %s has %v", instance.ID, marks)
		}
	}
	if want := len(r.FirstInstances(group)); inService != want {
		t.Errorf("%d instances are in service, want %d", inService, want)
	}
}
