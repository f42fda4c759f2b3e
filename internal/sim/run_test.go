package sim_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/noderoll/noderoll/examples"
	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/sim"
	"github.com/noderoll/noderoll/internal/sim/scenario"
	"github.com/noderoll/noderoll/internal/strictyaml"
)

func run(t testing.TB, text string, options sim.Options) sim.Result {
	t.Helper()
	r, err := sim.Run(t.Context(), parse(t, text), options)
	check(t, err)
	return r
}

func TestThirtyNodesAreReplacedWithinTheSurgeAndNoPodIsKilled(t *testing.T) {
	var last rotation.Rotation
	r := run(t, string(examples.Demo), sim.Options{Seed: 1, Observe: func(_ time.Time, r rotation.Rotation) { last = r }})
	expect(t, r, rotation.Succeeded)
	if diff := cmp.Diff(*r.Groups[0].Rotation, last); diff != "" || len(r.Groups[0].Nodes) != 30 {
		t.Errorf("%d moves, and the last rotation observed differs by %s", len(r.Groups[0].Nodes), diff)
	}

	text, err := json.Marshal(r)
	check(t, err)
	var keys map[string]any
	check(t, json.Unmarshal(text, &keys))
	for key, bounds := range map[string][2]float64{
		"oldLeft": {0, 0}, "podsKilled": {0, 0}, "peakExtraInstances": {5, 5}, "floorSeconds": {542, 542}, "seconds": {450, 1200},
		"movesPerPod": {1, 1.2}, "lowestReadyShare": {0.7, 0.99}, "costUSD": {0.001, 0.2}, "executions": {1, 2},
	} {
		if value, ok := keys[key].(float64); !ok || value < bounds[0] || value > bounds[1] {
			t.Errorf("%s is %v, want it within %v", key, keys[key], bounds)
		}
	}
}

func TestOneSeedGivesOneResult(t *testing.T) {
	text := small + "account: {throttle: 0.05}"
	first := run(t, text, sim.Options{Seed: 7})
	if diff := cmp.Diff(first, run(t, text, sim.Options{Seed: 7})); diff != "" {
		t.Error(diff)
	}
	if other := run(t, text, sim.Options{Seed: 8}); other.Seconds == first.Seconds {
		t.Errorf("two seeds both took %v s", first.Seconds)
	}
}

func TestOptionsOverrideTheScenarioPolicy(t *testing.T) {
	r := run(t, small+"policy: {maxSurge: 1}", sim.Options{MaxSurge: new(policy.Count(3))})
	expect(t, r, rotation.Succeeded)
	if r.PeakExtraInstances != 3 || r.FloorSeconds != 107 {
		t.Errorf("%d extra instances and a floor of %v s, want 3 and 107", r.PeakExtraInstances, r.FloorSeconds)
	}
	_, err := sim.Run(t.Context(), parse(t, small), sim.Options{MaxSurge: new(policy.Count(0))})
	if _, ok := errors.AsType[*strictyaml.Error](err); !ok {
		t.Errorf("no surge and no unavailability gave %v, want a document error", err)
	}
}

func TestAnImageThatNeverJoinsCostsNoPod(t *testing.T) {
	w := build(t, "groups: [{newImage: {neverJoins: true}}]"+webApp)
	before := w.Group(workers)
	_, err := w.Rotate(t.Context(), workers)
	check(t, err)
	w.RunUntil(t.Context(), func() bool { return w.Rotation(workers).Undo != nil })
	launched := w.Group(workers).Instances[3].ID

	r := finish(t, w, rotation.Failed)
	if !strings.Contains(r.Summary, launched) {
		t.Errorf("the summary does not name %s: %s", launched, r.Summary)
	}
	if evictions := callsTo(w, "create pods/eviction"); len(evictions) > 0 {
		t.Errorf("pods were evicted: %v", evictions)
	}
	if diff := cmp.Diff(before, w.Group(workers)); diff != "" {
		t.Error(diff)
	}
}

func TestARequestThatCannotStartChangesNothing(t *testing.T) {
	for name, test := range map[string]struct{ scenario, group, want string }{
		"unknown group":       {small, "nope", "no Auto Scaling group of that name"},
		"unreachable cluster": {small + "events: [{at: 0, outage: {api: kubernetes, for: 1h}}]", workers, "unable to handle the request"},
		"launches suspended":  {"groups: [{suspended: [Launch]}]", workers, "Launch"},
		"managed by EKS":      {`groups: [{tags: {"eks:nodegroup-name": a}}]`, workers, "managed"},
		"not enrolled":        {"groups: [{withoutTags: [noderoll.io/policy]}]", workers, "noderoll.io/policy"},
	} {
		t.Run(name, func(t *testing.T) {
			w := build(t, test.scenario)
			response, err := w.Send(t.Context(), api.Request{Action: api.Rotate, Group: test.group})
			if said := fmt.Sprint(response.Message, err); !strings.Contains(said, test.want) {
				t.Errorf("got %q, want %q", said, test.want)
			}
			finish(t, w, sim.Refused)
			if writes := callsWhere(w, func(call sim.Call) bool { return call.Writes }); len(writes) > 0 {
				t.Errorf("it wrote: %v", writes)
			}
		})
	}
}

func TestEachKindOfChangeOutdatesTheRightInstances(t *testing.T) {
	for settings, want := range map[string]int{
		"groups: [{nodes: 2, version: pinned}]":                                    2,
		"groups: [{nodes: 2, version: $Default}]":                                  2,
		"groups: [{nodes: 2, version: $Default, change: unused}]":                  0,
		"groups: [{nodes: 2, launch: configuration}]":                              2,
		"groups: [{nodes: 2, launch: parameter}]":                                  2,
		"groups: [{nodes: 2, launch: mixed}]":                                      2,
		"groups: [{nodes: 2, launch: mixed, change: override}]":                    1,
		"groups: [{nodes: 2, change: tags}]":                                       2,
		"groups: [{change: tags}]\npolicy: {ignoreTagChanges: true}":               0,
		"groups: [{change: nothing, scope: {nodes: [1]}}]":                         1,
		"groups: [{nodes: 2, change: nothing, scope: {forceRefresh: true}}]":       2,
		"groups: [{nodes: 2, change: nothing, age: 9d}]\npolicy: {maxNodeAge: 7d}": 2,
		"nodes: 2\naccess: kubeconfig":                                             2,
	} {
		t.Run(settings, func(t *testing.T) {
			if outdated := build(t, settings).Outdated(workers); len(outdated) != want {
				t.Errorf("%d instances are outdated, want %d", len(outdated), want)
			}
			r := run(t, settings, sim.Options{})
			if !r.OK() || r.OldLeft != 0 || len(r.Groups[0].Nodes) != want {
				t.Errorf("%s after %d moves, want %d: %s %v", r.Outcome, len(r.Groups[0].Nodes), want, r.Summary, r.Violations)
			}
		})
	}
}

func TestGroupsAreRotatedTogetherAndTheWorstOutcomeStands(t *testing.T) {
	r := run(t, `groups: [{name: a, change: nothing}, {name: b, nodes: 1}, {name: c, nodes: 1, newImage: {neverReady: true}}]`, sim.Options{})
	expect(t, r, rotation.Failed)
	b, c := r.Groups[1].Rotation, r.Groups[2].Rotation
	if r.Groups[0].Outcome != sim.Current || b.Outcome != rotation.Succeeded || c.StartedAt.After(b.EndedAt) || r.OldLeft != 1 {
		t.Errorf("groups ended as %+v", r.Groups)
	}
}

func TestARunThatIsCutShortSaysSo(t *testing.T) {
	for extra, want := range map[string]string{"timeLimit: 1m": "timeLimit is 1m", "events: [{at: 1m, stopExecution: true}]": "was stopped"} {
		r := run(t, small+extra, sim.Options{})
		expect(t, r, sim.Unfinished)
		if !strings.Contains(r.Summary, want) || r.OldLeft != 3 {
			t.Errorf("%d are left, and the summary is %q", r.OldLeft, r.Summary)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	_, err := sim.Run(ctx, parse(t, small), sim.Options{Observe: func(time.Time, rotation.Rotation) { cancel() }})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled run gave %v", err)
	}
}

func TestExamplesEndAsTheySay(t *testing.T) {
	outcomes := map[string]rotation.Outcome{
		"abort.yaml": rotation.Aborted, "bad-image.yaml": rotation.Failed, "own-manifests.yaml": rotation.Succeeded,
		"rough-day.yaml": rotation.Succeeded, "stuck-budget.yaml": rotation.Incomplete, "unattended.yaml": rotation.Succeeded,
	}
	paths, err := filepath.Glob("../../examples/scenarios/*")
	if paths = slices.DeleteFunc(paths, func(path string) bool { return filepath.Base(path) == "demo.yaml" }); len(paths) != len(outcomes) {
		t.Fatalf("found %v (%v), want one for each of %v", paths, err, outcomes)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			s, err := scenario.Load(path)
			check(t, err)
			r, err := sim.Run(t.Context(), s, sim.Options{Seed: 1})
			check(t, err)
			expect(t, r, outcomes[filepath.Base(path)])
		})
	}
}

func BenchmarkThousandNodes(b *testing.B) {
	const text = `
nodes: 1000
apps:
- {name: web, kind: Deployment, count: 600, replicas: 12, cpu: 500m, startSeconds: 15, stopSeconds: 20, pdbMaxUnavailable: 25%}
- {name: batch, kind: Deployment, count: 300, replicas: 8, cpu: 500m, startSeconds: 5, stopSeconds: 10}
- {name: db, kind: StatefulSet, count: 50, replicas: 3, cpu: 1, startSeconds: 60, stopSeconds: 20, pdbMaxUnavailable: 1}
- {name: agent, kind: DaemonSet, cpu: 100m, startSeconds: 5}`
	for b.Loop() {
		r := run(b, text, sim.Options{Seed: 1})
		expect(b, r, rotation.Succeeded)
		b.ReportMetric(r.Seconds, "simulated-s")
	}
}
