package rotation

import (
	"testing"
	"time"

	"github.com/noderoll/noderoll/internal/capacity"
	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/drain"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/replacement"
)

func TestCrashesDoNotCountWhileAnotherMovedWorkloadIsStarting(t *testing.T) {
	app := cluster.NewWorkloadID(cluster.DeploymentKind, "shop", "app")
	db := cluster.NewWorkloadID(cluster.StatefulSetKind, "shop", "db")
	v := view(t, "{}", 2, "a1", "a0 current")
	v.StartedAt, v.Members.Get("a0").Outdated = now.Add(-time.Hour), ""
	pod := &cluster.Pod{Name: "app", Node: "a0", Owner: app, Created: now, CrashLooping: true, Restarts: 4}
	v.Reading.Pods["a0"] = []*cluster.Pod{pod}
	v.Disruptions = []drain.Disruption{{Workload: app, Since: now}, {Workload: db, Since: now}}
	v.Trials = v.Trials.WithMoved(v.Disruptions)

	d := v.draft()
	judged := func(when string, wantUndo bool) {
		t.Helper()
		judgeWorkloads(d)
		if (d.Undo != nil) != wantUndo || d.Suspect.Exists() == wantUndo {
			t.Errorf("%s: undo %+v, suspect %+v", when, d.Undo, d.Suspect)
		}
	}
	judged("while the database starts", false)
	d.Disruptions = d.Disruptions[:1]
	judged("once it is back", false)
	pod.Restarts++
	judged("after one more crash", true)
}

func TestOnlyANodeThatWasInFlightWhenAPodLeftPutsItsDeadlineOff(t *testing.T) {
	db, left := cluster.NewWorkloadID(cluster.StatefulSetKind, "shop", "db"), now.Add(-10*time.Minute)
	for selected, want := range map[time.Time]int{left.Add(-time.Minute): 1, left.Add(time.Minute): 0} {
		v := view(t, "{}", 2, "a1", "a2")
		v.Reading.Pods[""] = []*cluster.Pod{{Name: "db-0", Owner: db, Unschedulable: true}}
		v.Disruptions = []drain.Disruption{{Workload: db, Since: left}}
		v.InFlight = []replacement.Node{{Instance: "a1", Strategy: capacity.TerminateFirst, Phase: replacement.Drained}}
		v.InFlight[0].Times.Selected = selected
		if got := obstructed(v); len(got) != want {
			t.Errorf("a node selected %s after the pod left obstructs %v", selected.Sub(left), got)
		}
	}
}

func TestAWorkloadIsLateOnlyByAFreshLookAtIt(t *testing.T) {
	db := cluster.NewWorkloadID(cluster.StatefulSetKind, "shop", "db")
	v := view(t, "{}", 2, "a1", "a2")
	v.Disruptions = []drain.Disruption{{Workload: db, Since: now.Add(-time.Hour), Watchers: []string{v.ID}}}
	if undo := List(v).Undo; undo != nil {
		t.Errorf("a listing gave up: %+v", undo)
	}
	if ObservePods(v, drain.Ledger{Disruptions: v.Disruptions}, false).Undo == nil {
		t.Error("the drain step went on")
	}
}

func TestADisruptionIsLookedAtWellBeforeItsDeadline(t *testing.T) {
	db := cluster.NewWorkloadID(cluster.StatefulSetKind, "shop", "db")
	for age, want := range map[time.Duration]bool{time.Minute: false, 7 * time.Minute: true} {
		v := view(t, "{}", 2, "a1", "a2")
		v.InFlight = []replacement.Node{{Instance: "a1", Strategy: capacity.TerminateFirst, Phase: replacement.Waiting}}
		v.Disruptions = []drain.Disruption{{Workload: db, Since: now.Add(-age)}}
		if got := DrainDue(v); got != want {
			t.Errorf("after %s the drain step is due: %t", age, got)
		}
	}
}

func TestAPodThatWasPendingGetsHalfItsTimeOnItsNode(t *testing.T) {
	db := cluster.NewWorkloadID(cluster.StatefulSetKind, "shop", "db")
	for name, c := range map[string]struct {
		left, scheduled time.Duration
		want            reason.Code
	}{
		"still has time":       {13 * time.Minute, 5 * time.Minute, ""},
		"has had its time":     {15 * time.Minute, 7 * time.Minute, WorkloadFailed},
		"came after the limit": {19 * time.Minute, time.Minute, WorkloadNotBack},
	} {
		v := view(t, "{}", 2, "a1", "a0 current")
		v.StartedAt, v.Members.Get("a0").Outdated = now.Add(-time.Hour), ""
		pod := &cluster.Pod{Name: "db-0", Node: "a0", Owner: db, Created: now.Add(-c.left), Scheduled: now.Add(-c.scheduled)}
		v.Reading.WorkloadPods = map[cluster.WorkloadID][]*cluster.Pod{db: {pod}}
		v.Reading.Workloads = map[cluster.WorkloadID]cluster.Workload{db: {Desired: 1}}
		v.Disruptions = []drain.Disruption{{Workload: db, Ready: 1, Since: pod.Created, Watchers: []string{v.ID}}}
		var got reason.Code
		if undo := ObservePods(v, drain.Ledger{Disruptions: v.Disruptions}.Observe(v.Reading), false).Undo; undo != nil {
			got = undo.Code
		}
		if got != c.want {
			t.Errorf("%s: the rotation gives up with %q, want %q", name, got, c.want)
		}
	}
}
