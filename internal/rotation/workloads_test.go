package rotation

import (
	"testing"
	"time"

	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/drain"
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
