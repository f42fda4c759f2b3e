package automation

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/rollout"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/sim"
	"github.com/noderoll/noderoll/internal/sim/scenario"
)

type fleetMetrics struct{ Sweeps, OutdatedNodes, OldestOutdatedDays, RefusedGroups float64 }

// measuredAfter gives the metrics of the last sweep within that time.
func measuredAfter(t *testing.T, d time.Duration, groups string) (r *run, last fleetMetrics) {
	var log bytes.Buffer
	options := sim.Options{Log: slog.New(slog.NewJSONHandler(&log, nil))}
	r = buildWith(t, "automation: {monitoring: true}\ngroups:\n"+groups, options).wait(d)
	for line := range bytes.Lines(log.Bytes()) {
		var metrics fleetMetrics
		if r.must(json.Unmarshal(line, &metrics)); metrics.Sweeps > 0 {
			last = metrics
		}
	}
	return r, last
}

func TestRefusedGroupsAreCountedAndBecomeOverdue(t *testing.T) {
	r, metrics := measuredAfter(t, 3*time.Hour+time.Minute, `
- {name: stuck, nodes: 2, suspended: [Launch]}
- {name: lost, nodes: 1, tags: {noderoll.io/policy: missing}}
- {name: current, nodes: 1, suspended: [Launch], change: nothing}`)
	equal(t, "refused groups", metrics.RefusedGroups, 3)
	equal(t, "outdated nodes", metrics.OutdatedNodes, 3)
	equal(t, "hours outdated", fmt.Sprintf("%.1f", 24*metrics.OldestOutdatedDays), "3.0")
	equal(t, "outdated nodes of stuck", r.stands("stuck", rollout.Refused, "suspended").Outdated, 2)
	equal(t, "rotations", len(r.started), 0)
	equal(t, "alerts", len(r.Account.SNS.Messages()), 3)

	_, metrics = measuredAfter(t, time.Hour, "- {nodes: 1, suspended: [Launch], policy: {mode: observe}}")
	equal(t, "metrics of an observed group", metrics, fleetMetrics{Sweeps: 1, OutdatedNodes: 1, RefusedGroups: 1})
}

func TestSweepNamesTheGroupsThatCouldBeEnrolled(t *testing.T) {
	r := build(t, `automation: {}
groups:
- {name: forgotten, nodes: 1, withoutTags: [noderoll.io/policy]}
- {name: managed, nodes: 1, withoutTags: [noderoll.io/policy], tags: {"eks:nodegroup-name": x}}
- {name: enrolled, nodes: 1, change: nothing}`).wait(time.Minute)
	status, err := r.Store().ClusterStatus(t.Context())
	r.must(err)
	equal(t, "unenrolled groups", fmt.Sprint(status.Value.Unenrolled), "[forgotten]")
	equal(t, "rotations", len(r.started), 0)
}

func TestTimeToPatchSpansRetriesAndStartsAfreshWithTheNextImage(t *testing.T) {
	r := build(t, "automation: {}\nnodes: 1\npolicy: {readyTimeout: 3m}\nevents: [{at: 0s, failLaunches: {for: 30m}}]")
	r.settle()
	r.wait(2 * time.Hour)
	patched := r.Rotation(workers)
	equal(t, "outcome", fmt.Sprint(len(r.started), " ", patched.Outcome), "2 Succeeded")
	between(t, "outdated since", patched.OutdatedSince, 0, time.Minute)
	equal(t, "the first attempt counts", patched.TimeToPatch() > time.Hour, true)

	published := r.Now().Sub(sim.Epoch)
	r.must(r.Do(scenario.Action{NewVersion: &scenario.Image{}}))
	r.wait(time.Hour)
	between(t, "outdated again since", r.Rotation(workers).OutdatedSince, published, published+11*time.Minute)
}

func TestTimeToPatchOfARequestCountsFromTheSweepOrTheFirstAttempt(t *testing.T) {
	rotate := func(r *run) {
		_, err := r.Send(t.Context(), api.Request{Action: api.Rotate, Group: workers})
		r.must(err)
		r.wait(time.Hour)
	}
	observed := build(t, "automation: {}\nnodes: 1\npolicy: {mode: observe}").wait(time.Hour)
	rotate(observed)
	between(t, "outdated since", observed.Rotation(workers).OutdatedSince, 0, time.Minute)

	unswept := build(t, "nodes: 1\npolicy: {readyTimeout: 3m}\nevents: [{at: 0s, failLaunches: {for: 30m}}]")
	rotate(unswept)
	equal(t, "time to patch of a failure", unswept.Rotation(workers).TimeToPatch(), 0)
	rotate(unswept)
	equal(t, "outcome", unswept.Rotation(workers).Outcome, rotation.Succeeded)
	between(t, "outdated since", unswept.Rotation(workers).OutdatedSince, 0, time.Minute)
}
