package rehearsal_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/saved"
	"github.com/noderoll/noderoll/internal/sim"
	"github.com/noderoll/noderoll/internal/sim/rehearsal"
	"github.com/noderoll/noderoll/internal/sim/scenario"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func near(t *testing.T, what string, got, want, share float64) {
	t.Helper()
	if got < want*(1-share) || got > want*(1+share) {
		t.Errorf("%s is %.3f, want %.3f within %.0f%%", what, got, want, 100*share)
	}
}

func newWorld(t *testing.T, text string, options sim.Options) *sim.World {
	t.Helper()
	s, err := scenario.Parse("scenario.yaml", []byte(text))
	must(t, err)
	options.Seed, options.Quick = 1, true
	w, err := sim.New(s, options)
	must(t, err)
	return w
}

// take gets a snapshot from the world's stack, by way of its file.
func take(t *testing.T, w *sim.World, groups ...string) *saved.Snapshot {
	t.Helper()
	before := len(w.Calls)
	s, err := saved.Collect(func(place string) ([]byte, string, error) {
		response, err := w.Send(t.Context(), api.Request{Action: api.Snapshot, Groups: groups, Continue: place})
		if response.Status != api.Saved {
			t.Fatalf("got %+v, %v", response, err)
		}
		return response.Parcel, response.Continue, err
	})
	must(t, err)
	if i := slices.IndexFunc(w.Calls[before:], func(c sim.Call) bool { return c.Writes || c.Status >= 400 }); i >= 0 {
		t.Errorf("a snapshot wrote, or was refused: %+v", w.Calls[before+i])
	}
	return reread(t, s)
}

func reread(t *testing.T, s *saved.Snapshot) *saved.Snapshot {
	t.Helper()
	var file bytes.Buffer
	must(t, s.Write(&file))
	read, err := saved.Parse(file.Bytes())
	must(t, err)
	return read
}

func rehearse(t *testing.T, s *saved.Snapshot, options rehearsal.Options) api.Rehearsal {
	t.Helper()
	options.Seed = 1
	copied, err := rehearsal.New(s, options)
	must(t, err)
	answer, _, err := copied.Run(t.Context())
	must(t, err)
	equal(t, "broken promises", answer.Violations, []string{})
	return answer
}

func assumes(t *testing.T, answer api.Rehearsal, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if all := strings.Join(answer.Assumptions, "\n"); !strings.Contains(all, part) {
			t.Errorf("%q is missing from:\n%s", part, all)
		}
	}
}

func blocked(answer api.Rehearsal) (found []string) {
	for _, b := range answer.Blockers {
		found = append(found, b.Instance+" "+string(b.Code))
	}
	slices.Sort(found)
	return found
}

func down(outages []api.Outage) (found []string) {
	for _, o := range outages {
		found = append(found, o.Workload)
	}
	slices.Sort(found)
	return found
}

func workloadOf(s *saved.Snapshot, name string) *saved.Workload {
	return &s.Workloads[slices.IndexFunc(s.Workloads, func(w saved.Workload) bool { return w.Name == name })]
}

// bothWays rehearses a snapshot, rotates the world that it is of, and compares the two.
func bothWays(t *testing.T, w *sim.World, snapshot *saved.Snapshot) (api.Rehearsal, sim.Result) {
	t.Helper()
	got := rehearse(t, snapshot, rehearsal.Options{})
	began := w.Now().Sub(w.Calls[0].At).Seconds()
	want, err := w.Run(t.Context())
	must(t, err)

	var skipped []string
	for _, g := range want.Groups {
		for i := 0; g.Rotation != nil && i < len(g.Rotation.Skipped); i++ {
			skipped = append(skipped, g.Rotation.Skipped[i].Instance+" "+string(g.Rotation.Skipped[i].Code))
		}
	}
	slices.Sort(skipped)
	equal(t, "outcome", got.Outcome, want.Outcome)
	equal(t, "blockers", blocked(got), skipped)
	equal(t, "outages", down(got.Outages), down(want.Outages))
	near(t, "time", got.Seconds, want.TotalSeconds-began, 0.15)
	equal(t, "extra instances", got.PeakExtraInstances, want.PeakExtraInCluster)
	near(t, "cost", got.CostUSD, want.CostUSD, 0.25)
	return got, want
}

func alikeWhenAnonymized(t *testing.T, snapshot *saved.Snapshot, plain api.Rehearsal) {
	t.Helper()
	snapshot = reread(t, snapshot)
	snapshot.Anonymize()
	hidden := rehearse(t, reread(t, snapshot), rehearsal.Options{})
	shape := func(a api.Rehearsal) string {
		return fmt.Sprint(a.Outcome, a.Replaced, len(a.Blockers), len(a.Outages), len(a.Assumptions))
	}
	equal(t, "anonymized", shape(hidden), shape(plain))
	near(t, "anonymized time", hidden.Seconds, plain.Seconds, 0.15)
}
