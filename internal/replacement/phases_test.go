package replacement

import (
	"cmp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/noderoll/noderoll/internal/capacity"
	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/drain"
	"github.com/noderoll/noderoll/internal/drift"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/reading"
	"github.com/noderoll/noderoll/internal/reason"
)

var (
	now      = time.Date(2030, 1, 7, 9, 0, 0, 0, time.UTC)
	none     reason.Reason
	obstacle = reason.New("Obstacle", "something is in the way")
)

// scene is the outdated instance i-1, in Standby, with a cordoned and empty node. The instance i-2 has joined too.
type scene struct {
	TerminationFacts
	n      Node
	member *drift.Member
	group  *capacity.Group
}

func newScene(phase Phase) *scene {
	asg := &reading.Group{Group: fleet.Group{Instances: []fleet.Instance{
		{ID: "i-1", State: fleet.Standby, LaunchedAt: now.Add(-time.Hour)}, {ID: "i-2", State: fleet.InService},
	}}}
	read := &reading.Reading{Now: now, Pods: map[string][]*cluster.Pod{"old": nil}, Nodes: []*cluster.Node{
		{Name: "old", Instance: "i-1", Ready: true, Marks: cluster.Marks{Cordon: true}}, {Name: "new", Instance: "i-2", Ready: true},
	}}
	members := drift.Match(asg.Instances, read.Nodes)
	s := &scene{member: members.Get("i-1"), group: &capacity.Group{Group: &asg.Group, Members: members}}
	s.member.Outdated = "old image"
	s.Group = asg
	s.Facts = Facts{Clock: reason.Clock{Now: now}, Policy: new(policy.Default()), Reading: read, Members: members, Scaler: s.group}
	s.n = Node{Instance: "i-1", Name: "old", Strategy: capacity.Standby, Phase: phase, Since: now}
	return s
}

// brief is a decision's phase or result, the code of its wait, and what else follows from it.
func brief(d Decision) string {
	parts := []string{cmp.Or(string(d.Node.Result), string(d.Node.Phase)), string(d.Node.Wait.Code)}
	for _, flag := range []struct {
		name string
		set  bool
	}{
		{"terminate", d.Terminate}, {"skip", d.Skipped.Exists()}, {"stop", d.Stop.Exists()}, {"fail", d.Fail.Exists()},
		{"overdue", d.Overdue}, {"notice", d.Notice != ""}, {"problem", d.Problem != ""}, {"forced", len(d.Node.Forced) > 0},
	} {
		if flag.set {
			parts = append(parts, flag.name)
		}
	}
	return strings.Join(strings.Fields(strings.Join(parts, " ")), " ")
}

// phaseCase runs a phase's function on a scene, and if later is set, again after that long.
type phaseCase struct {
	phase   Phase
	arrange func(*scene)
	want    string
	later   time.Duration
	then    string
}

func check(t *testing.T, decide func(*scene) Decision, cases map[string]phaseCase) {
	t.Helper()
	for name, c := range cases {
		s := newScene(c.phase)
		if c.arrange != nil {
			c.arrange(s)
		}
		first := decide(s)
		if got := brief(first); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
		if c.later == 0 {
			continue
		}
		s.n, s.Now = first.Node, now.Add(c.later-time.Second)
		if got := brief(decide(s)); got != c.want {
			t.Errorf("%s, a second before %s: got %q, want %q", name, c.later, got, c.want)
		}
		s.Now = now.Add(c.later)
		if got := brief(decide(s)); got != c.then {
			t.Errorf("%s, after %s: got %q, want %q", name, c.later, got, c.then)
		}
	}
}

func all(changes ...func(*scene)) func(*scene) {
	return func(s *scene) {
		for _, change := range changes {
			change(s)
		}
	}
}

func state(to fleet.State) func(*scene)          { return func(s *scene) { s.member.State = to } }
func strategy(to capacity.Strategy) func(*scene) { return func(s *scene) { s.n.Strategy = to } }
func undoing(s *scene)                           { s.Undoing = true }

func hooks(s *scene) {
	hook := &policy.Hook{Timeout: policy.Duration{Duration: time.Minute}}
	s.Policy.Hooks = policy.Hooks{BeforeDrain: hook, AfterDrain: hook, AfterWait: hook, AfterTerminate: hook}
}

func TestObserve(t *testing.T) {
	gone, inService := state("Terminating"), state(fleet.InService)
	check(t, func(s *scene) Decision { return Observe(s.n, s.Facts) }, map[string]phaseCase{
		"the request does not show yet":   {phase: Selected, arrange: inService, want: "selected"},
		"the request shows":               {phase: Selected, want: "waiting"},
		"somebody undoes the request":     {Waiting, inService, "waiting", fleet.ReadLag + time.Second, "selected notice"},
		"the release shows":               {phase: Releasing, want: "cleared"},
		"somebody terminates the node":    {phase: Draining, arrange: gone, want: "lost notice"},
		"the cordon is missing":           {phase: Drained, arrange: func(s *scene) { s.member.Node.Marks.Cordon = false }, want: "cleared"},
		"the target is reverted":          {phase: Draining, arrange: func(s *scene) { s.member.Outdated = "" }, want: "returning"},
		"an undo":                         {phase: Drained, arrange: undoing, want: "returning"},
		"an undo leaves a surplus going":  {phase: Draining, arrange: all(undoing, strategy(capacity.ScaleIn)), want: "draining"},
		"an undo awaits no replacement":   {phase: Replacing, arrange: undoing, want: "replaced"},
		"a termination was never stored":  {phase: Drained, arrange: gone, want: "replaced"},
		"a termination does not show":     {Terminated, nil, "terminated TerminationUnseen", 2 * fleet.ReadLag, "drained"},
		"afterTerminate is still to call": {phase: Terminated, arrange: all(gone, hooks), want: "terminated HookDue"},
		"a surplus instance has gone":     {phase: Terminated, arrange: all(gone, strategy(capacity.ScaleIn)), want: "removed"},
		"the replacement comes after":     {phase: Terminated, arrange: all(gone, strategy(capacity.TerminateFirst)), want: "replacing"},
		"a node was never released":       {phase: Returning, arrange: inService, want: "returned"},
		"a late read may hide Standby": {
			Returning, all(inService, func(s *scene) { s.group.Log.Claimed = true }), "returning StandbyUnseen", fleet.ReadLag, "returned",
		},
		"a late read may hide a resize": {
			phase: Returning, want: "returning ResizeUnseen",
			arrange: all(inService, func(s *scene) { s.group.Log.Desired.Resize = &capacity.Resize{At: now} }),
		},
	})
}

func TestWaitsForTheGroup(t *testing.T) {
	const readyTimeout = 12 * time.Minute
	check(t, func(s *scene) Decision { return AwaitGroup(s.n, s.Facts, none) }, map[string]phaseCase{
		"the group stays busy": {Selected, nil, "selected GroupBusy", readyTimeout, "returning skip"},
		"a short readyTimeout": {
			Releasing, func(s *scene) { s.Policy.ReadyTimeout.Duration = time.Minute }, "parking GroupBusy", 3 * time.Minute, "returning skip",
		},
	})
	check(t, func(s *scene) Decision { return OwnerResized(s.n, s.Facts) }, map[string]phaseCase{
		"resized before the release": {phase: Releasing, arrange: state(fleet.InService), want: "waiting ReplacementNotLaunched"},
		"resized after the release":  {phase: Releasing, want: "parking"},
	})
	check(t, func(s *scene) Decision { return AwaitReturn(s.n, s.Facts, false) }, map[string]phaseCase{
		"stuck in Standby": {Returning, nil, "returning LeavingStandby", fleet.LongestDeregistration, "returned problem"},
	})
	for booting, limit := range map[bool]time.Duration{false: readyTimeout, true: 2 * readyTimeout} {
		check(t, func(s *scene) Decision { return AwaitReplacement(s.n, s.Facts, obstacle, booting) }, map[string]phaseCase{
			"no replacement": {Waiting, nil, "waiting Obstacle", limit, "waiting Obstacle overdue"},
		})
	}
}

func TestAwaitClearance(t *testing.T) {
	under := func(c Clearance) func(*scene) Decision {
		return func(s *scene) Decision { return AwaitClearance(s.n, s.Facts, c) }
	}
	check(t, under(Clearance{Replacement: "i-2"}), map[string]phaseCase{
		"in Standby":         {phase: Waiting, want: "cleared"},
		"surged for":         {phase: Waiting, arrange: strategy(capacity.Surge), want: "parking"},
		"already terminated": {phase: Replacing, want: "replaced"},
	})
	check(t, under(Clearance{Gate: obstacle}), map[string]phaseCase{
		"a gate holds a healthy node": {phase: Waiting, want: "waiting Obstacle"},
		"but no unhealthy one":        {phase: Waiting, arrange: strategy(capacity.Unhealthy), want: "cleared"},
		"and no surplus one":          {phase: Waiting, arrange: strategy(capacity.ScaleIn), want: "parking"},
	})
	check(t, under(Clearance{Needed: obstacle}), map[string]phaseCase{
		"a needed node stops the rotation": {Waiting, nil, "waiting Obstacle", 12 * time.Minute, "returning skip stop"},
		"unless it is surplus":             {Waiting, strategy(capacity.ScaleIn), "waiting Obstacle", 12 * time.Minute, "returning skip"},
	})
}

func TestAwaitCordon(t *testing.T) {
	check(t, func(s *scene) Decision { return AwaitCordon(s.n, s.Facts, none) }, map[string]phaseCase{
		"nothing is in the way":  {phase: Cleared, want: "draining"},
		"beforeDrain is to call": {phase: Cleared, arrange: hooks, want: "cleared HookDue"},
		"no node, so no hook":    {phase: Cleared, arrange: all(hooks, func(s *scene) { s.n.Name = "" }), want: "draining"},
	})
	check(t, func(s *scene) Decision { return AwaitCordon(s.n, s.Facts, obstacle) }, map[string]phaseCase{
		"capacity was lost": {Cleared, nil, "cleared Obstacle", 12 * time.Minute, "returning skip stop"},
	})
}

func TestAwaitDrain(t *testing.T) {
	const drainTimeout = 15 * time.Minute
	given := func(d DrainFacts) func(*scene) Decision {
		return func(s *scene) Decision { return AwaitDrain(s.n, s.Facts, d) }
	}
	force := func(s *scene) { s.Policy.OnDrainTimeout = policy.Force }
	check(t, given(DrainFacts{}), map[string]phaseCase{
		"no pod is left": {phase: Draining, want: "drained"},
		"the instance may yet join": {
			Draining, func(s *scene) { s.n.Name, s.member.Node, s.member.LaunchedAt = "", nil, now },
			"draining MayStillJoin", 5 * time.Minute, "drained",
		},
	})
	held := DrainFacts{Progress: drain.Progress{Remaining: drain.Remaining{Pods: []*cluster.Pod{{}}}, Reason: obstacle}}
	check(t, given(held), map[string]phaseCase{
		"skip":                   {Draining, nil, "draining Obstacle", drainTimeout, "returning skip"},
		"stop":                   {Draining, func(s *scene) { s.Policy.OnDrainTimeout = policy.Stop }, "draining Obstacle", drainTimeout, "returning skip stop"},
		"force":                  {Draining, force, "draining Obstacle", drainTimeout, "draining Obstacle notice"},
		"force is tried once":    {Draining, all(force, func(s *scene) { s.n.ForcedAt = now }), "draining Obstacle", drainTimeout, "returning skip"},
		"no force for a surplus": {Draining, all(force, strategy(capacity.ScaleIn)), "draining Obstacle", drainTimeout, "returning skip"},
	})
	held.BusyUntil = now.Add(time.Hour)
	check(t, given(held), map[string]phaseCase{
		"a grace period is not counted": {Draining, nil, "draining Obstacle", time.Hour + drainTimeout, "returning skip"},
	})
	check(t, given(DrainFacts{ReplacementLost: obstacle}), map[string]phaseCase{
		"no force for a lost replacement": {Draining, force, "draining Obstacle", 17 * time.Minute, "returning skip"},
	})
	check(t, given(DrainFacts{WayBack: obstacle, WayBackEnds: now.Add(time.Hour)}), map[string]phaseCase{
		"pods may have to come back": {Draining, force, "draining Obstacle", time.Hour, "returning skip"},
	})
	held.Reason.Routine = true
	check(t, given(held), map[string]phaseCase{
		"batch work has a day": {Draining, func(s *scene) { s.n.Times.Cordoned = now }, "draining Obstacle", 24 * time.Hour, "returning skip"},
	})
}

func TestAwaitTermination(t *testing.T) {
	managed := func(healthy map[string]bool) func(*scene) {
		return func(s *scene) {
			s.Balancers = []fleet.Balancer{{Name: "ingress"}}
			s.Reading.Managed = map[string]fleet.Targets{"ingress": {Balancer: s.Balancers[0], Healthy: healthy}}
		}
	}
	// The volume of a DaemonSet's pod stays attached for as long as the node runs.
	volumes := func(attachments ...cluster.Attachment) func(*scene) {
		return func(s *scene) {
			s.Reading.Pods["old"] = []*cluster.Pod{{Owner: "DaemonSet/ops/logs", Claims: []string{"ops/logs"}}}
			s.Reading.Volumes = map[string]cluster.Volume{"ops/logs": {Name: "pv-logs"}}
			s.Reading.Attachments = slices.Concat(attachments, []cluster.Attachment{{Node: "old", Volume: "pv-logs"}})
		}
	}
	const terminates, readyTimeout = "drained terminate", 12 * time.Minute
	await := func(s *scene) Decision {
		s.LocalData = drain.NewLocalData(s.Reading)
		return AwaitTermination(s.n, s.TerminationFacts)
	}
	check(t, await, map[string]phaseCase{
		"every wait is over":     {phase: Drained, want: terminates},
		"its pods were not read": {phase: Drained, arrange: func(s *scene) { s.Reading.Pods = nil }, want: "draining NotCordoned"},
		"a pod has appeared": {
			phase: Drained, arrange: func(s *scene) { s.Reading.Pods["old"] = []*cluster.Pod{{}} }, want: "draining PodsStopping",
		},
		"a hook is to call": {phase: Drained, arrange: hooks, want: "drained HookDue"},
		"postDrainDelay": {
			Drained, func(s *scene) { s.Policy.PostDrainDelay.Duration = time.Minute }, "drained PostDrainDelay", time.Minute, "drained PostDrainDelay terminate",
		},
		"its replacement has gone":   {Drained, func(s *scene) { s.n.Replacement = "i-9" }, "drained ReplacementLost", readyTimeout, "returning skip"},
		"it is the last target":      {Drained, managed(map[string]bool{"i-1": true}), "drained LastHealthyTarget", readyTimeout, "returning skip stop"},
		"it still gets requests":     {Drained, managed(map[string]bool{"i-1": true, "i-2": true}), "drained TargetStillHealthy", readyTimeout, "returning skip stop"},
		"its requests are finishing": {Drained, managed(map[string]bool{"i-1": false}), "drained TargetDraining", fleet.LongestDeregistration, "returning skip stop"},
		"it is entering Standby":     {Drained, state(fleet.EnteringStandby), "drained TargetDraining", fleet.LongestDeregistration, "drained TargetDraining fail"},
		"an evicted pod's volume": {
			Drained, volumes(cluster.Attachment{Node: "old", Volume: "pv-db"}), "drained VolumesAttached", drain.LongestDetach, "drained VolumesAttached terminate forced",
		},
		"only other volumes":  {phase: Drained, arrange: volumes(cluster.Attachment{Node: "new", Volume: "pv-db"}), want: terminates},
		"the pass has enough": {phase: Drained, arrange: func(s *scene) { s.Terminating = 100 }, want: "drained TerminationQueued"},
	})
}

func TestNodeThatIsRegisteredBeforeItHasItsLabelIsStillWaitedFor(t *testing.T) {
	s := newScene(Drained)
	s.Balancers, s.LocalData = []fleet.Balancer{{Name: "ingress"}}, drain.NewLocalData(s.Reading)
	for _, pass := range []struct {
		healthy map[string]bool
		want    string
	}{
		{map[string]bool{"i-2": true}, "drained terminate"},
		// The termination has failed.
		{map[string]bool{"i-1": true, "i-2": true}, "drained TargetStillHealthy"},
	} {
		s.Reading.Managed = map[string]fleet.Targets{"ingress": {Balancer: s.Balancers[0], Healthy: pass.healthy}}
		d := AwaitTermination(s.n, s.TerminationFacts)
		if s.n = d.Node; brief(d) != pass.want {
			t.Errorf("got %q, want %q", brief(d), pass.want)
		}
	}
}

func TestHooksAreDueInOrderAndTheirAnswersCount(t *testing.T) {
	s := newScene(Drained)
	hooks(s)
	s.Policy.PostDrainDelay.Duration = time.Minute
	first := s.n.DueHook(s.Policy, now)
	s.n = HookAnswered(s.n, s.Clock, s.Policy, HookAnswer{Point: first, Done: true}).Node
	during, after := s.n.DueHook(s.Policy, now), s.n.DueHook(s.Policy, now.Add(time.Minute))
	if first != policy.AfterDrain || during != "" || after != policy.AfterWait {
		t.Errorf("got %q, then %q during the delay and %q after it", first, during, after)
	}
	answering := func(failed bool) func(*scene) Decision {
		return func(s *scene) Decision {
			return HookAnswered(s.n, s.Clock, s.Policy, HookAnswer{Point: s.n.DueHook(s.Policy, now), Failed: failed})
		}
	}
	check(t, answering(false), map[string]phaseCase{
		"a hook is never done": {Cleared, hooks, "cleared HookNotDone", time.Minute, "returning skip"},
	})
	check(t, answering(true), map[string]phaseCase{
		"a hook fails":                   {phase: Drained, arrange: hooks, want: "returning skip"},
		"a hook fails after termination": {phase: Terminated, arrange: hooks, want: "terminated problem"},
	})
}

func TestOnlyTheLongestBlockIsRemembered(t *testing.T) {
	blockedFor := func(d time.Duration) reason.Wait { return reason.Until(obstacle.WithFix("act"), now.Add(-d), now) }
	n := Node{}
	for _, c := range []struct {
		before reason.Wait
		want   time.Duration
	}{
		{blockedFor(time.Minute), 0},
		{reason.Until(obstacle, now.Add(-time.Hour), now), 0},
		{blockedFor(5 * time.Minute), 5 * time.Minute},
		{blockedFor(3 * time.Minute), 5 * time.Minute},
	} {
		n = n.WithBlockRemembered(c.before, now)
		if got := n.LongestBlock.Until.Sub(n.LongestBlock.Since); got != c.want {
			t.Errorf("after %+v: got %s, want %s", c.before, got, c.want)
		}
	}
}
