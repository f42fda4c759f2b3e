package behaviour

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/replacement"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/sim/scenario"
	"github.com/noderoll/noderoll/statemachine"
)

// atEveryChange runs try at each state that the scenario's rotation goes through, from a fresh start.
func atEveryChange(t *testing.T, text string, try func(r *run)) {
	t.Helper()
	states := len(rotate(t, text, rotation.Succeeded).states)
	for n := 1; n < states; n++ {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			t.Parallel()
			r := start(t, text)
			r.until("that state", func(*rotation.Rotation) bool { return len(r.states) >= n })
			// The control is read at the start of a pass, and the last pass may be under way.
			if stored := r.Rotation(group); stored.Totals.Outdated > 0 && !stored.Ended() {
				try(r)
			}
		})
	}
}

var tightGroups = map[string]string{
	"surge":           "groups: [{nodes: 2, min: 2, max: 2}]",
	"terminate first": "groups: [{nodes: 2, min: 2, max: 2}]\npolicy: {strategy: terminateFirst}",
	"load-balanced":   "groups: [{nodes: 2, min: 2, max: 2, loadBalancer: {deregistrationDelay: 30s}}]",
}

func TestPauseAtEveryStepStopsEvictionsAndTerminationsUntilResumed(t *testing.T) {
	t.Parallel()
	for name, text := range tightGroups {
		t.Run(name, func(t *testing.T) {
			atEveryChange(t, text+webApps, func(r *run) {
				r.send(api.Pause)
				r.until("the pause", func(stored *rotation.Rotation) bool { return stored.Paused })
				before := len(r.calls(evict, terminate))
				r.RunFor(r.t.Context(), 20*time.Minute)
				equal(r.t, "evictions and terminations", len(r.calls(evict, terminate)), before)
				r.send(api.Resume)
				r.ends(rotation.Succeeded).said("paused by on-call")
			})
		})
	}
}

func TestAbortAtEveryStepPutsThingsBack(t *testing.T) {
	t.Parallel()
	for name, text := range tightGroups {
		t.Run(name, func(t *testing.T) {
			atEveryChange(t, text+webApps, func(r *run) {
				r.send(api.Abort)
				g := r.ends(rotation.Aborted, "aborted by on-call").Group(group)
				equal(r.t, "min, desired and max", fmt.Sprint(g.Min, g.Desired, g.Max), "2 2 2")
				equal(r.t, "problems", fmt.Sprint(r.Rotation(group).Problems), "[]")
				equal(r.t, "pods killed", r.result.PodsKilled, 0)
				r.RunFor(r.t.Context(), 10*time.Second)
				equal(r.t, "instances", len(r.Group(group).Instances), 2)
			})
		})
	}
}

func TestMarksThatWereThereBeforeStay(t *testing.T) {
	t.Parallel()
	const protect = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
	r := prepare(t, "nodes: 3\npolicy: {maxSurge: 3}"+webApps)
	ids := r.FirstInstances(group)
	r.must(r.Outside(group, func() error {
		r.Cluster.Cordon(ids[0], true)
		r.Cluster.SetAnnotation(ids[1], protect, "true")
		r.Cluster.SetAnnotation(ids[0], protect, "false")
		return nil
	}))
	r.request().untilStage(replacement.Draining)
	equal(t, "a declined annotation while the node is parked", r.Cluster.Node(ids[0]).Annotations[protect], "true")
	r.send(api.Abort)
	r.ends(rotation.Aborted).asBegun()
	equal(t, "a person's cordon", r.Cluster.Node(ids[0]).Spec.Unschedulable, true)
	equal(t, "a person's annotation", r.Cluster.Node(ids[1]).Annotations[protect], "true")
	equal(t, "a declined annotation", r.Cluster.Node(ids[0]).Annotations[protect], "false")
	equal(t, "our annotation", r.Cluster.Node(ids[2]).Annotations[protect], "")
}

func TestAbortListsASurplusThatItCouldNotRemove(t *testing.T) {
	t.Parallel()
	r := start(t, "nodes: 1"+webApps+"- {name: held, kind: StatefulSet, pdbMaxUnavailable: 0}")
	r.untilStage(replacement.Draining)
	r.must(r.Do(addApp(t, "{name: bare, kind: Pod}")))
	r.send(api.Abort)
	r.ends(rotation.Aborted, "the surplus node", "budget default/held")
	equal(t, "pods killed", r.result.PodsKilled, 0)
}

func TestStoppedExecutionIsResumedOnceByTwoRequests(t *testing.T) {
	t.Parallel()
	r := start(t, "nodes: 3"+webApps)
	r.untilStage(replacement.Draining)
	r.must(r.Do(scenario.Action{StopExecution: true}))
	for _, want := range []api.Status{api.Resumed, api.Running} {
		response, err := r.Rotate(t.Context(), group)
		r.must(err)
		equal(t, "status", response.Status, want)
	}
	stopped, writes := r.Now(), len(r.calls(evict, terminate))
	r.RunFor(t.Context(), 4*time.Minute)
	equal(t, "writes while the old handler may still run", len(r.calls(evict, terminate)), writes)
	r.ends(rotation.Succeeded, "replaced 3 nodes")
	between(t, "resumed after", r.calls(terminate)[0].At.Sub(stopped), 5*time.Minute, 6*time.Minute)
}

func TestReplayedCleanUpOfAnEarlierRotationChangesNothing(t *testing.T) {
	t.Parallel()
	r := rotate(t, "nodes: 2"+webApps, rotation.Succeeded)
	old := r.Rotation(group).Lease.Execution
	r.must(r.Do(scenario.Action{NewVersion: &scenario.Image{}}))
	r.request().untilStage(replacement.Draining)
	r.Calls = nil
	replayed := fmt.Appendf(nil, `{"groups": [{"name": %q, "due": {"finish": true}}], "execution": %q}`, group, old)
	output, err := r.Invoke(t.Context(), "finish", replayed)
	r.must(err)
	output, err = r.Invoke(t.Context(), "discover", output)
	r.must(err)
	r.wroteNothing()
	equal(t, "superseded", strings.Contains(string(output), statemachine.Superseded), true)
	r.ends(rotation.Succeeded)
}

func TestLongRotationHandsOverAndRenewsItsTokens(t *testing.T) {
	t.Parallel()
	r := rotate(t, "nodes: 14\npolicy: {maxSurge: 1, headStart: false}\napps:\n- {name: x, kind: Deployment, replicas: 14, stopSeconds: 600}", rotation.Succeeded)
	between(t, "executions", r.result.Executions, 2, 5)
	for _, s := range r.states {
		equal(t, "trouble", s.CallFailure.Message, "")
	}
}

// The simulation starts on a Monday at 09:00 UTC.
func TestNodesStartOnlyInsideAWindow(t *testing.T) {
	t.Parallel()
	const windowed = "nodes: 6\npolicy: {timeZone: Europe/Berlin, windows: [{days: [%s], from: %s, to: %s}]}" + webApps

	r := rotate(t, fmt.Sprintf(windowed, "Thu", "01:00", "05:00"), rotation.Deferred, "before Thu 10 Jan 2030 01:00 CET").untouched()
	equal(t, "changes to the group", len(r.calls("CreateOrUpdateTags", "SuspendProcesses", "EnterStandby")), 0)

	r = rotate(t, fmt.Sprintf(windowed, "Mon", "10:30", "12:00"), rotation.Succeeded).said("no maintenance window is open")
	between(t, "first node", since(r.calls("EnterStandby")[0].At), 30*time.Minute, 31*time.Minute)

	r = rotate(t, fmt.Sprintf(windowed, "Mon", "10:00", "10:01"), rotation.Deferred, "replaced 1 node", "Mon 14 Jan")
	between(t, "the node in flight finished", since(r.calls(terminate)[0].At), time.Minute, 3*time.Minute)
}

func TestFreezeDefersARotation(t *testing.T) {
	t.Parallel()
	text := "nodes: 2\npolicy: {timeZone: UTC, freezes: [{from: 2030-01-01, to: 2030-01-08, reason: sales}]}"
	rotate(t, text+webApps, rotation.Deferred, "a freeze is on: sales", "Wed 9 Jan 2030 00:00 UTC").untouched()
}

func TestAlarmPausesARotationUntilItClears(t *testing.T) {
	t.Parallel()
	r := prepare(t, "nodes: 3\npolicy: {alarms: [errors]}"+webApps)
	r.setAlarm("errors", false)
	r.request().untilStage(replacement.Draining)
	r.setAlarm("errors", true)
	r.until("the pause", func(stored *rotation.Rotation) bool { return stored.Paused })
	before := len(r.calls(evict, terminate))
	r.RunFor(t.Context(), time.Hour)
	equal(t, "evictions and terminations", len(r.calls(evict, terminate)), before)
	r.setAlarm("errors", false)
	r.ends(rotation.Succeeded).said("the alarm errors is firing")
}

func TestAlarmThatDoesNotExistVouchesForNothing(t *testing.T) {
	t.Parallel()
	rotate(t, "nodes: 2\npolicy: {alarms: [erors]}"+webApps, rotation.Incomplete, "the alarm erors is missing").untouched()
}
