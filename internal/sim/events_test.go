package sim_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/hook"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/sim"
	"github.com/noderoll/noderoll/internal/sim/scenario"
)

func TestEventsChangeTheWorld(t *testing.T) {
	node := func(w *sim.World) string { return w.FirstInstances(workers)[1] }
	for name, test := range map[string]struct {
		scenario string
		// after holds half a minute after the events, and not before them.
		after func(*sim.World) bool
	}{
		"scale":      {"events: [{at: 1m, scale: {desired: 4, max: 9}}]", func(w *sim.World) bool { return len(w.Group(workers).Instances) == 4 }},
		"lose":       {"events: [{at: 1m, loseInstance: {node: 1}}]", func(w *sim.World) bool { return result(t, w).PodsKilled == 2 }},
		"notReady":   {"events: [{at: 1m, notReady: {node: 1}}]", func(w *sim.World) bool { return !w.Cluster.Usable(node(w)) }},
		"uncordon":   {"events: [{at: 0, cordon: {node: 1, for: 1m}}]", func(w *sim.World) bool { return w.Cluster.Usable(node(w)) }},
		"annotate":   {"events: [{at: 1m, annotate: {node: 1, key: a, value: b}}]", func(w *sim.World) bool { return w.Cluster.Node(node(w)).Annotations["a"] == "b" }},
		"addApp":     {"events: [{at: 1m, addApp: {name: job, kind: Pod}}]", func(w *sim.World) bool { return w.Cluster.Totals().Ready == 7 }},
		"revert":     {"events: [{at: 1m, revert: true}]", func(w *sim.World) bool { return len(w.Outdated(workers)) == 0 }},
		"newVersion": {"events: [{at: 0, revert: true}, {at: 1m, newVersion: {}}]", func(w *sim.World) bool { return len(w.Outdated(workers)) == 3 }},
	} {
		t.Run(name, func(t *testing.T) {
			w := build(t, small+test.scenario)
			w.RunFor(t.Context(), 59*time.Second)
			before := test.after(w)
			w.RunFor(t.Context(), 31*time.Second)
			if missed := result(t, w).MissedEvents; before || !test.after(w) || len(missed) > 0 {
				t.Errorf("before: %v, after: %v, missed: %v", before, test.after(w), missed)
			}
		})
	}
}

func TestObstaclesHoldARotationUpUntilTheyAreOver(t *testing.T) {
	const one = "nodes: 2\napps: [{name: web, kind: Deployment, replicas: 2}]\n"
	image := func(behaviour string) string { return "groups: [{nodes: 1, newImage: " + behaviour + "}]\n" }
	for name, text := range map[string]string{
		"budget":     one + "events: [{at: 0, setBudget: {workload: web, maxUnavailable: 0}}, {at: 10m, removeBudget: {name: web}}]",
		"launches":   one + "events: [{at: 0, failLaunches: {for: 9m}}]",
		"refresh":    one + "events: [{step: select-batch, instanceRefresh: true}]",
		"outage":     one + "events: [{step: drain, outage: {api: kubernetes, status: 401, for: 9m}}]",
		"alarm":      one + "alarms: [errors]\npolicy: {alarms: [errors]}\nevents: [{step: check-ready, alarm: {name: errors, for: 9m}}]",
		"pause":      one + "events: [{step: check-ready, request: pause}, {at: 10m, request: resume}]",
		"stop":       one + "events: [{step: drain, stopExecution: true}, {at: 10m, request: rotate}]",
		"taint":      image("{startupTaint: {key: example.com/boot, for: 9m}}") + "policy: {startupTaints: [example.com/boot]}",
		"label":      image("{lateLabel: {key: a, value: b, after: 9m}}") + "policy: {readinessGates: [{matchLabels: {a: b}}]}",
		"attached":   "groups: [{nodes: 1, loadBalancer: {deregistrationDelay: 9m}}]",
		"classic":    "groups: [{nodes: 1, loadBalancer: {kind: classic, deregistrationDelay: 9m}}]",
		"controller": "groups: [{nodes: 1, loadBalancer: {kind: controller, deregistrationDelay: 9m}}]",
	} {
		t.Run(name, func(t *testing.T) {
			if r := finish(t, start(t, text), rotation.Succeeded); r.Seconds < 9*60 {
				t.Errorf("it was over after %v s", r.Seconds)
			}
		})
	}
}

func TestBrokenImagesFailTheRotation(t *testing.T) {
	for _, fault := range []string{"breaksApps", "breaksDaemonSets"} {
		t.Run(fault, func(t *testing.T) {
			finish(t, start(t, "groups: [{newImage: {"+fault+": true}}]\npolicy: {readyTimeout: 4m}\n"+
				"apps: [{name: web, kind: Deployment, replicas: 6}, {name: agent, kind: DaemonSet}]"), rotation.Failed)
		})
	}
}

func TestNodesArePickedByWhatTheyAreDoing(t *testing.T) {
	w := start(t, small)
	w.RunUntil(t.Context(), func() bool { return w.Cluster.Deletions() > 0 })
	move := w.Rotation(workers).InFlight[0]
	for node, want := range map[scenario.Node]string{
		scenario.Parked: move.Instance, scenario.Draining: move.Instance, scenario.Newest: move.Replacement,
	} {
		check(t, w.Do(scenario.Action{Annotate: &scenario.Annotate{Target: scenario.Target{Node: node}, Key: "picked", Value: string(node)}}))
		if got := w.Cluster.Node(want).Annotations["picked"]; got != string(node) {
			t.Errorf("%s did not pick %s", node, want)
		}
	}
}

func TestEventsThatDoNotHappenAreReported(t *testing.T) {
	r := run(t, "nodes: 1\nevents: [{at: 0, loseInstance: {node: parked}}, {step: finish, run: 9, revert: true}]", sim.Options{})
	want := []string{"events[0] (loseInstance): no running instance matched node: parked", "events[1] (revert): the run ended first"}
	if diff := cmp.Diff(want, r.MissedEvents); diff != "" {
		t.Error(diff)
	}
}

func TestHooksGetTheScenariosAnswersAndNoScriptRuns(t *testing.T) {
	witness := filepath.Join(t.TempDir(), "ran")
	w := start(t, `
nodes: 1
policy: {hooks: {beforeDrain: {script: "touch `+witness+`"}, afterDrain: {function: noderoll-hook-check}}}
hooks: {beforeDrain: {notYetFor: 1m}, afterDrain: {failed: true, message: disk is full}}`)
	w.RunToEnd(t.Context())
	var answers []hook.Status
	for _, call := range w.Hooks {
		if call.Instance == w.FirstInstances(workers)[0] {
			answers = append(answers, call.Status)
		}
	}
	if diff := cmp.Diff([]hook.Status{hook.NotYet, hook.Done, hook.Failed}, slices.Compact(answers)); diff != "" {
		t.Error(diff)
	}
	if r := result(t, w); r.OK() || !strings.Contains(r.Summary, "disk is full") {
		t.Errorf("ended %s: %s", r.Outcome, r.Summary)
	}
	if _, err := os.Stat(witness); err == nil {
		t.Error("the script ran")
	}
}

func TestSampleRequestsAreAccepted(t *testing.T) {
	statuses := map[string]api.Status{
		"rotate.json": api.Started, "rotate-dry-run.json": api.Started, "rotate-with-overrides.json": api.Started,
		"pause.json": api.Accepted, "resume.json": api.Accepted, "abort.json": api.Accepted,
		"set.json": api.Accepted, "hand-over.json": api.Resumed, "plan.json": api.Planned,
	}
	paths, err := filepath.Glob("../../events/*.json")
	if len(paths) != len(statuses) {
		t.Fatalf("found %v (%v), want one for each of %v", paths, err, statuses)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			payload, err := os.ReadFile(path)
			check(t, err)
			var request api.Request
			strict := json.NewDecoder(strings.NewReader(string(payload)))
			strict.DisallowUnknownFields()
			check(t, strict.Decode(&request))

			w := build(t, small)
			if request.Action != api.Rotate && request.Action != api.Plan {
				w = start(t, small)
			}
			if request.Execution != "" {
				payload = []byte(strings.ReplaceAll(string(payload), request.Execution, w.Executions()[0].Name))
			}
			answer, err := w.Invoke(t.Context(), "trigger", payload)
			check(t, err)
			var response api.Response
			check(t, json.Unmarshal(answer, &response))
			if want := statuses[filepath.Base(path)]; response.Status != want || (w.Rotation(workers) == nil) != (request.DryRun || request.Action == api.Plan) {
				t.Errorf("got %+v, want %s", response, want)
			}
		})
	}
}
