package trial

import (
	"testing"
	"time"

	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/drain"
	"github.com/noderoll/noderoll/internal/reading"
)

var (
	start = time.Date(2030, 1, 7, 9, 0, 0, 0, time.UTC)
	web   = cluster.NewWorkloadID(cluster.DeploymentKind, "shop", "web")
)

// evidence has a moved pod that has crashed three times on the node "new", and a Ready one on the node "old".
func evidence() (e *Evidence, moved, other *cluster.Pod) {
	moved = &cluster.Pod{UID: "1", Node: "new", Owner: web, Created: start.Add(time.Minute), CrashLooping: true, Restarts: 3}
	other = &cluster.Pod{UID: "2", Node: "old", Owner: web, Ready: true}
	disruptions := []drain.Disruption{{Workload: web}}
	return &Evidence{
		Reading: &reading.Reading{
			Now:   start.Add(time.Hour),
			Nodes: []*cluster.Node{{Name: "new", Ready: true}, {Name: "old", Ready: true}},
			Pods:  map[string][]*cluster.Pod{"new": {moved}, "old": {other}}, Workloads: map[cluster.WorkloadID]cluster.Workload{},
		},
		Record: Record{}.WithMoved(disruptions), Hosts: Hosts{"new": New, "old": Old}, Disruptions: disruptions, Since: start,
		Overdue: func(drain.Disruption) bool { return false },
	}, moved, other
}

func TestFailures(t *testing.T) {
	type arrange func(e *Evidence, moved, other *cluster.Pod)
	prove := func(e *Evidence) { e.Record[key(web)] = Entry{Moved: true, Proven: true} }
	for name, c := range map[string]struct {
		arrange arrange
		want    string
	}{
		"three crashes":               {func(*Evidence, *cluster.Pod, *cluster.Pod) {}, "crashed"},
		"two crashes":                 {func(_ *Evidence, moved, _ *cluster.Pod) { moved.Restarts = 2 }, "suspect"},
		"three, once it has run":      {func(e *Evidence, _, _ *cluster.Pod) { prove(e) }, "suspect"},
		"merely starting":             {func(_ *Evidence, moved, _ *cluster.Pod) { moved.CrashLooping = false }, ""},
		"it was never moved":          {func(e *Evidence, _, _ *cluster.Pod) { e.Record = nil }, ""},
		"it crashes on old nodes":     {func(_ *Evidence, _, other *cluster.Pod) { other.CrashLooping = true }, ""},
		"it is another release":       {func(_ *Evidence, moved, _ *cluster.Pod) { moved.Images = 7 }, ""},
		"its node is dead":            {func(e *Evidence, _, _ *cluster.Pod) { e.Reading.Nodes[0].Ready = false }, ""},
		"its node's target is over":   {func(e *Evidence, _, _ *cluster.Pod) { e.Hosts["new"] = Interim }, "crashed"},
		"its node goes first":         {func(e *Evidence, _, _ *cluster.Pod) { e.Hosts["new"] = Withdrawn }, ""},
		"it went to another group":    {func(e *Evidence, _, _ *cluster.Pod) { delete(e.Hosts, "new") }, "crashed"},
		"its owner is rolling it out": {func(e *Evidence, _, _ *cluster.Pod) { e.Reading.Workloads[web] = cluster.Workload{RollingOut: true} }, ""},
		"one always failed": {func(e *Evidence, _, _ *cluster.Pod) {
			prove(e)
			e.Lacking = map[cluster.WorkloadID]int{web: 1}
		}, ""},
		"never Ready": {func(e *Evidence, moved, _ *cluster.Pod) {
			moved.CrashLooping, moved.Restarts, e.Overdue = false, 0, func(drain.Disruption) bool { return true }
		}, "overdue"},
		"Pending until just now": {func(e *Evidence, moved, _ *cluster.Pod) {
			moved.CrashLooping, moved.Scheduled, e.Patience = false, e.Reading.Now, time.Minute
			e.Overdue = func(drain.Disruption) bool { return true }
		}, ""},
		"created only just now": {func(e *Evidence, moved, _ *cluster.Pod) {
			moved.CrashLooping, moved.Created, e.Patience = false, e.Reading.Now, time.Minute
			e.Overdue = func(drain.Disruption) bool { return true }
		}, ""},
	} {
		e, moved, other := evidence()
		c.arrange(e, moved, other)
		var got string
		switch failures := e.Failures(); {
		case len(failures) == 0:
		case failures[0].Overdue:
			got = "overdue"
		case failures[0].Crashed:
			got = "crashed"
		default:
			got = "suspect"
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestOnlyAReadyPodOnANewNodeIsProofAndOnlyForThatTarget(t *testing.T) {
	e, moved, _ := evidence()
	if e.Record.WithProofs(e.Reading, e.Hosts).Of(web).Proven {
		t.Error("a crashing pod is proof")
	}
	moved.Ready = true
	proven := e.Record.WithProofs(e.Reading, e.Hosts)
	if !proven.Of(web).Proven || e.Record.Of(web).Proven {
		t.Errorf("got %+v from %+v", proven, e.Record)
	}
	if got := proven.WithoutProofs().Of(web); got != (Entry{Moved: true}) {
		t.Errorf("for the next target: got %+v", got)
	}
}
