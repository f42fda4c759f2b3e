package rotation

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/noderoll/noderoll/internal/capacity"
	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/drain"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/reading"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/replacement"
)

var now = time.Date(2030, 1, 7, 9, 0, 0, 0, time.UTC)

// view takes each instance as its ID and then its traits. The first letter of the ID is its zone, and the digit its
// age in days.
func view(t *testing.T, policyText string, desired int, instances ...string) *View {
	t.Helper()
	chosen, err := policy.Parse("policy", []byte(policyText))
	if err != nil {
		t.Fatal(err)
	}
	current := fleet.Source{Configuration: "new"}
	asg := &reading.Group{Group: fleet.Group{Desired: desired}, Target: fleet.Target{Spec: fleet.Spec{Source: current}}}
	s := &reading.Reading{
		Now: now, Groups: map[string]*reading.Group{"g": asg}, Pods: map[string][]*cluster.Pod{},
		Workloads: map[cluster.WorkloadID]cluster.Workload{}, PDBs: cluster.IndexPDBs(nil),
	}
	for _, text := range instances {
		words := strings.Fields(text)
		id, is := words[0], func(trait string) bool { return slices.Contains(words, trait) }
		instance := fleet.Instance{
			ID: id, Zone: id[:1], State: fleet.InService, LaunchedAt: now.AddDate(0, 0, -int(id[1]-'0')),
			Unhealthy: is("unhealthy"), LeftByUpgradeManager: is("tagged"),
		}
		for _, state := range []fleet.State{fleet.Standby, "Terminating", "Pending"} {
			if is(string(state)) {
				instance.State = state
			}
		}
		if is("current") {
			instance.Source = current
		}
		asg.Instances = append(asg.Instances, instance)
		node := &cluster.Node{Name: id, Instance: id, Ready: !is("unready"), ReadyChanged: now.Add(-time.Minute), Deleting: is("deleting")}
		if is("annotated") {
			node.DeleteAnnotation = "noderoll.io/delete"
		}
		if !is("nodeless") {
			s.Nodes, s.Pods[id] = append(s.Nodes, node), nil
		}
	}
	v := NewView(Rotation{ID: "r1", Group: "g", Policy: chosen, StartedAt: now, Target: asg.Target.Spec}, s, drain.Ledger{})
	return v.With(Observe(v))
}

func claimedBySelf(v *View) *View {
	v.ASG.Tags = map[string]string{fleet.ClaimTag: v.Claim()}
	return v
}

func orderOf(v *View) string {
	var ids []string
	for _, m := range Ordered(v) {
		ids = append(ids, m.ID)
	}
	return strings.Join(ids, " ")
}

func selectBatch(v *View) *View {
	v = v.With(List(v))
	return v.With(Start(v, nil))
}

func strategies(v *View) string {
	var nodes []string
	for _, n := range v.InFlight {
		nodes = append(nodes, fmt.Sprint(n.Instance, ":", n.Strategy))
	}
	return strings.Join(nodes, " ")
}

func TestOrder(t *testing.T) {
	for name, c := range map[string]struct {
		policy    string
		instances []string
		want      string
	}{
		"oldest":             {"order: oldest", []string{"a1", "a3", "a2"}, "a3 a2 a1"},
		"newest":             {"order: newest", []string{"a1", "a3", "a2"}, "a1 a2 a3"},
		"ties go by ID":      {"order: newest", []string{"a1y", "a1x"}, "a1x a1y"},
		"spread over zones":  {"{}", []string{"a9", "a8", "a7", "b2", "b1", "c3"}, "a9 c3 b2 a8 b1 a7"},
		"one zone at a time": {"zones: oneAtATime", []string{"c9", "b1", "b2", "a1 current"}, "b2 b1 c9"},
		"failed, deleting and annotated first, annotated first within each": {
			"{}", []string{"a9", "a8 annotated", "a7 deleting", "a6 deleting annotated", "a5 unready", "a4 unready annotated", "a3 annotated"},
			"a4 a5 a6 a7 a8 a3 a9",
		},
		"never what is current, leaving or a person's": {"{}", []string{"a1 current", "a2 Terminating", "a3 Standby", "a4"}, "a4"},
	} {
		if got := orderOf(view(t, c.policy, len(c.instances), c.instances...)); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestRandomOrderRepeatsWithinARotationAndDiffersBetweenThem(t *testing.T) {
	v := view(t, "order: random", 8, "a1", "a2", "a3", "a4", "a5", "a6", "a7", "a8")
	first := orderOf(v)
	if again := orderOf(v); again != first {
		t.Errorf("got %s, and then %s", first, again)
	}
	v.ID = "r2"
	if orderOf(v) == first || first == "a1 a2 a3 a4 a5 a6 a7 a8" {
		t.Errorf("two rotations both got %s", first)
	}
}

func TestStart(t *testing.T) {
	for name, c := range map[string]struct {
		policy    string
		desired   int
		instances []string
		want      string
	}{
		"a percentage is of desired, not of the members": {
			"maxSurge: 50%", 2, []string{"a1", "a2", "a3 Terminating", "a4 Terminating", "a5 Standby"}, "a2:park",
		},
		"what upgrade-manager left in Standby comes first": {"{}", 2, []string{"a1 Standby tagged", "a2", "a3 current"}, "a1:park"},
		"only what is in service enters Standby":           {"maxSurge: 2", 2, []string{"a9 Pending", "a1"}, "a1:park"},
		"failed instances need no slot": {
			"{}", 4, []string{"a1 nodeless", "a2 nodeless", "a3 unhealthy", "a4"}, "a1:discard a2:discard a3:discard a4:park",
		},
		"missing nodes prove nothing in what may be another cluster": {"{}", 2, []string{"a1 nodeless", "a2 nodeless"}, "a2:park"},
		"annotated nodes that are healthy keep to maxSurge":          {"{}", 2, []string{"a1 current annotated", "a2 current annotated"}, "a2:park"},
		"an unready node is replaced first, and blocks nothing":      {"{}", 3, []string{"a1 unready", "a2", "a3"}, "a1:park"},
		"terminate-first keeps to maxUnavailable": {
			"{strategy: terminateFirst, maxUnavailable: 2, canary: false}", 3, []string{"a1", "a2", "a3"}, "a3:inPlace a2:inPlace",
		},
	} {
		if got := strategies(selectBatch(view(t, c.policy, c.desired, c.instances...))); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestScaleInTakesTheLaunchThatFailedThoughItsNodeIsReady(t *testing.T) {
	for _, failed := range []string{"a0x", "a0y"} {
		v := view(t, "{}", 2, "a0x current", "a0y current")
		v.UndoLog.Desired.Owner, v.Undo = 1, &Undo{Outcome: Failed}
		v.Launches = []Launch{{Instance: "a0x", Failed: failed == "a0x"}, {Instance: "a0y", Failed: failed == "a0y"}}
		if got := strategies(v.With(ScaleIn(v))); got != failed+":shed" {
			t.Errorf("%s has failed, and ScaleIn takes %s", failed, got)
		}
	}
}

func TestNodeIsAWayBackUntilItHasBeenNotReadyForAMinute(t *testing.T) {
	for notReadyFor, want := range map[time.Duration]reason.Code{20 * time.Second: WorkloadStarting, time.Minute: ""} {
		v := view(t, "{}", 1, "a1 unready")
		v.Reading.Nodes[0].ReadyChanged = now.Add(-notReadyFor)
		v.Disruptions = []drain.Disruption{{Workload: "Deployment/shop/web", From: []string{"a1"}}}
		if why, _ := wayBack(v, &replacement.Node{Instance: "a1", Name: "a1", Strategy: capacity.Standby}); why.Code != want {
			t.Errorf("NotReady for %s: kept for %q, want %q", notReadyFor, why.Code, want)
		}
	}
}

func TestScaleInTakesADeadNodeBeforeAFailedLaunchThatRunsPods(t *testing.T) {
	v := view(t, "{}", 2, "a5 nodeless", "a0 current")
	v.UndoLog.Desired.Owner, v.Undo = 1, &Undo{Outcome: Failed}
	v.StartedAt, v.Launches = now.Add(-time.Hour), []Launch{{Instance: "a0", Failed: true}}
	if got := strategies(v.With(ScaleIn(v))); got != "a5:shed" {
		t.Errorf("ScaleIn takes %s", got)
	}
}

func TestNodesInFlightAreKeptWhenTheSlotsShrink(t *testing.T) {
	v := selectBatch(view(t, "maxSurge: 2", 3, "a1", "a2", "a3"))
	v.Policy.MaxSurge = policy.Count(1)
	if got := strategies(selectBatch(v)); got != "a3:park a2:park" {
		t.Errorf("got %s", got)
	}
}

func TestTerminateFirstTakesNoReadyNodeWhileTooFewAreReady(t *testing.T) {
	v := claimedBySelf(view(t, "{strategy: terminateFirst, canary: false}", 3, "a1", "a2 current unready", "a3 current"))
	if n := CheckReady(selectBatch(v)).InFlight[0]; !n.At(replacement.Waiting) || !strings.Contains(n.Wait.Message, "a2 is not Ready") {
		t.Errorf("got %s, waiting for %q", n.Phase, n.Wait.Message)
	}
}

func TestLimitsRoundAsInKubernetes(t *testing.T) {
	for _, c := range []struct {
		policy                      string
		desired, surge, unavailable int
	}{
		{"{maxSurge: 25%, maxUnavailable: 25%}", 10, 3, 2},
		{`{maxSurge: "3"}`, 10, 3, 0},
		{"{maxSurge: 50}", 10, 10, 0},
		{"{maxSurge: 0, maxUnavailable: 5%}", 10, 0, 1},
		{"{}", 0, 0, 0},
	} {
		if surge, unavailable := view(t, c.policy, c.desired).limits(); surge != c.surge || unavailable != c.unavailable {
			t.Errorf("%s of %d: got %d and %d, want %d and %d", c.policy, c.desired, surge, unavailable, c.surge, c.unavailable)
		}
	}
}

// drained has the instance a1 in the phase Drained.
func drained(v *View, name string) *View {
	v.InFlight = []replacement.Node{{Instance: "a1", Name: name, Strategy: capacity.Standby, Phase: replacement.Drained, Since: now}}
	return v
}

func TestInstanceWhoseNodeLacksAProviderIDIsNeverTakenAsUnjoined(t *testing.T) {
	v := view(t, "{}", 2, "a1 nodeless", "a2 current")
	v.ASG.Instances[0].Address = "10.0.0.7"
	v.Reading.Nodes = append(v.Reading.Nodes, &cluster.Node{Name: "edge", Addresses: []string{"10.0.0.7"}})
	v = NewView(v.Rotation, v.Reading, drain.Ledger{})
	if refusal := ClusterRefusal(v, true); unhealthy(v, v.Members.Get("a1")) || !strings.Contains(refusal.Message, "node edge") {
		t.Errorf("the instance counts as unhealthy, or the refusal is %q", refusal.Message)
	}
	next, terminated := Terminate(drained(v, ""))
	if why := next.InFlight[0].Wait.Message; len(terminated) > 0 || !strings.Contains(why, "no AWS provider ID") {
		t.Errorf("terminates %v, and waits for %q", terminated, why)
	}
}

func TestOnlyKubernetesOwnConditionTaintsMakeANodeUnusableAndPutItFirst(t *testing.T) {
	v := view(t, "{}", 3, "a3", "a2", "a1")
	v.Members.Get("a2").Node.Taints = []corev1.Taint{{Key: "node.kubernetes.io/lifecycle", Effect: corev1.TaintEffectNoSchedule}}
	v.Members.Get("a1").Node.Taints = []corev1.Taint{{Key: corev1.TaintNodeDiskPressure, Effect: corev1.TaintEffectNoSchedule}}
	if report := v.readiness(); report.Fault("a1") == "" || report.Fault("a2")+report.Fault("a3") != "" || orderOf(v) != "a1 a3 a2" {
		t.Errorf("the report is %+v, and the order %s", report, orderOf(v))
	}
}

func TestPodThatRunsToCompletionIsWaitedForWhateverOwnsIt(t *testing.T) {
	step := &cluster.Pod{Owner: cluster.NewWorkloadID("Workflow", "ci", "build"), Batch: true, MayExit: true}
	if why := view(t, "{}", 1, "a1").HeadStartRules().Checker.Blocker(step); !strings.Contains(why.Message, "is running Workflow ci/build") {
		t.Errorf("got %q", why.Message)
	}
}

func TestBalancerThatOnlySomeNodesServeKeepsItsLastTarget(t *testing.T) {
	v := claimedBySelf(view(t, "{requireHealthyTargets: false, canary: false, maxUnavailable: 3, strategy: terminateFirst}", 3, "a3", "a2", "a1"))
	v.ASG.Attached = []fleet.Targets{{Balancer: fleet.Balancer{Name: "ingress", Classic: true}, Healthy: map[string]bool{"a3": true, "a2": true}}}
	next := CheckReady(selectBatch(v))
	cleared, why := next.Count(replacement.Cleared), next.Node("a2").Wait.Message
	if cleared != 2 || !strings.Contains(why, "last healthy target of load balancer ingress") {
		t.Errorf("%d are cleared, and a2 waits for %q", cleared, why)
	}
}

func TestOnlyTheVolumesOfEvictedPodsAreWaitedFor(t *testing.T) {
	v := drained(view(t, "{}", 1, "a1"), "a1")
	s := v.Reading
	s.Nodes[0].Marks.Cordon = true
	s.Pods["a1"] = []*cluster.Pod{{Owner: cluster.NewWorkloadID(cluster.DaemonSetKind, "ops", "logs"), Claims: []string{"ops/logs"}}}
	s.Volumes = map[string]cluster.Volume{"ops/logs": {Name: "pv-logs"}}
	s.Attachments = []cluster.Attachment{{Node: "a1", Volume: "pv-logs"}, {Node: "b1", Volume: "pv-other"}, {Node: "a1", Volume: "pv-db"}}
	if next, terminated := Terminate(v); len(terminated) > 0 || !strings.HasSuffix(next.InFlight[0].Wait.Message, ": pv-db") {
		t.Errorf("with the evicted pod's volume attached, it waits for %q", next.InFlight[0].Wait.Message)
	}
	s.Attachments = s.Attachments[:2]
	if next, terminated := Terminate(v); len(terminated) != 1 {
		t.Errorf("with only the DaemonSet's volume attached, it waits for %q", next.InFlight[0].Wait.Message)
	}
}

func TestApplyControls(t *testing.T) {
	quiet, firing := map[string]bool{"errors": false}, map[string]bool{"errors": true}
	for name, c := range map[string]struct {
		control  Control
		alarms   map[string]bool
		pausedBy reason.Code
		aborted  bool
	}{
		"nothing":                  {Control{}, quiet, "", false},
		"a pause":                  {Control{Rotation: "r1", Order: Order{Command: Pause, At: now}}, firing, PausedByOperator, false},
		"a pause of a week":        {Control{Rotation: "r1", Order: Order{Command: Pause, At: now.AddDate(0, 0, -7)}}, quiet, "", true},
		"another rotation's abort": {Control{Rotation: "r0", Order: Order{Command: Abort}}, quiet, "", false},
		"no alarm stops an abort":  {Control{Rotation: "r1", Order: Order{Command: Abort}}, firing, "", true},
		"a resume under an alarm":  {Control{Rotation: "r1", Order: Order{Command: Resume}}, firing, AlarmFiring, false},
		"a missing alarm":          {Control{}, nil, AlarmMissing, false},
	} {
		got := ApplyControls(view(t, "alarms: [errors]", 1, "a1").Rotation, Controls{Control: c.control, Alarms: c.alarms}, now)
		if got.Wait.Code != c.pausedBy || got.Paused != (c.pausedBy != "") || (got.Undo != nil && got.Undo.Outcome == Aborted) != c.aborted {
			t.Errorf("%s: paused is %t, for %q, with the undo %+v", name, got.Paused, got.Wait.Code, got.Undo)
		}
	}
}

// busy has a1 in the phase, a2 being drained, b3 still to select, and a new instance.
func busy(t *testing.T, phase replacement.Phase, late time.Duration) *View {
	v := claimedBySelf(view(t, "{maxSurge: 2, onDrainTimeout: force, postDrainDelay: 1m}", 3, "a1 Standby", "a2", "b3", "a0 current"))
	v.Reading.Now = now.Add(late)
	v.Reading.Nodes[0].Marks.Cordon = true
	v.Reading.Pods["a2"] = []*cluster.Pod{{UID: "1", Node: "a2", Owner: "Deployment/shop/web", Ready: true}}
	v.Reading.Nodes[1].Marks.Cordon = true
	v.Launches = []Launch{{Instance: "a0"}}
	v.InFlight = []replacement.Node{
		{Instance: "a1", Name: "a1", Strategy: capacity.Standby, Phase: phase, Since: now},
		{Instance: "a2", Name: "a2", Strategy: capacity.TerminateFirst, Phase: replacement.Draining, Since: now},
	}
	return v
}

func TestDecisionsNeverChangeTheViewThatTheyAreGiven(t *testing.T) {
	plan := func(v *View) drain.Plan {
		return drain.Decide(v.Reading, drain.Ledger{}, []drain.Request{DrainRequest(v, true, nil)})
	}
	asking := func(ask func(*View)) func(*View) Rotation {
		return func(v *View) Rotation { ask(v); return v.Rotation }
	}
	decisions := []struct {
		name   string
		decide func(*View) Rotation
	}{
		{"Begin", func(v *View) Rotation { return Begin(v, nil) }},
		{"Relaunch", Relaunch}, {"Observe", Observe}, {"List", List}, {"ScaleIn", ScaleIn},
		{"Start", func(v *View) Rotation { return Start(v, nil) }},
		{"Scale", func(v *View) Rotation { next, _ := Scale(v); return next }},
		{"Scaled", func(v *View) Rotation { return Scaled(v, Answers{InStandby: []string{"a1"}}) }},
		{"CheckReady", CheckReady}, {"Cordon", Cordon},
		{"ObservePods", func(v *View) Rotation { return ObservePods(v, drain.Ledger{}, true) }},
		{"RecordDeletions", func(v *View) Rotation { return RecordDeletions(v, plan(v)) }},
		{"Drained", func(v *View) Rotation {
			p := plan(v)
			return Drained(v, p.Result(make([]cluster.Answer, len(p.Evict)), nil), true)
		}},
		{"Terminate", func(v *View) Rotation { next, _ := Terminate(v); return next }},
		{"Terminated", func(v *View) Rotation { return Terminated(v, map[string]bool{"a1": true}) }},
		{"AwaitEnd", func(v *View) Rotation { next, _ := AwaitEnd(v); return next }},
		{"Restore", func(v *View) Rotation { next, _ := Restore(v); return next }},
		{"Conclude", Conclude},
		{"ApplyControls", func(v *View) Rotation {
			return ApplyControls(v.Rotation, Controls{Control: Control{Rotation: v.ID, Order: Order{Command: Abort}}}, now)
		}},
		{"a question", asking(func(v *View) {
			_ = []any{
				CanStart(v), CanScaleIn(v), ScaleDue(v), CheckReadyDue(v), DrainDue(v), TerminateDue(v), ListingDue(v),
				HeadStartDue(v, time.Time{}), Ordered(v), Markings(v), Unmarkings(v), Taintings(v), NewNodes(v), Gates(v, nil, nil),
			}
		})},
	}
	changed := map[string]bool{}
	for _, row := range replacement.LifeCycle {
		for _, late := range []time.Duration{0, 2 * time.Hour} {
			for _, d := range decisions {
				v := busy(t, row.Phase, late)
				next := d.decide(v)
				if !reflect.DeepEqual(v, busy(t, row.Phase, late)) {
					t.Errorf("%s changed its view of a node that is %s, after %s", d.name, row.Phase, late)
				}
				changed[d.name] = changed[d.name] || !next.Equal(&v.Rotation)
			}
		}
	}
	for _, name := range []string{"Observe", "List", "Scale", "Scaled", "CheckReady", "Cordon", "Drained", "Terminate", "Terminated", "Conclude"} {
		if !changed[name] {
			t.Errorf("%s had nothing to decide in any view, so it was not tested", name)
		}
	}
}

func TestFallInDesiredCapacityIsByAnAmountOnlyIfATerminationLeadsToIt(t *testing.T) {
	raise := fleet.Change{From: 4, To: 7}
	fall := func(instance string, from int) fleet.Change {
		return fleet.Change{At: now, Instance: instance, From: from, To: from - 1}
	}
	for name, c := range map[string]struct {
		desired int
		changes []fleet.Change
		want    bool
	}{
		"an autoscaler's":                 {6, []fleet.Change{raise, fall("gone", 7)}, true},
		"with another that is not read":   {6, []fleet.Change{raise, fall("gone", 7), fall("a2", 6)}, true},
		"with a node's release after it":  {5, []fleet.Change{raise, fall("gone", 7), fall("a1", 6)}, true},
		"a value set with no activity":    {2, []fleet.Change{raise, fall("gone", 7)}, false},
		"a value set back to an old one":  {4, []fleet.Change{fall("gone", 5), raise}, false},
		"a value set after a release too": {2, []fleet.Change{raise, fall("gone", 7), fall("a1", 6)}, false},
		"two of an autoscaler's":          {5, []fleet.Change{raise, fall("gone", 7), fall("went", 6)}, true},
		"after one that has been read":    {6, []fleet.Change{{Instance: "went", From: 8, To: 7}, fall("gone", 7)}, true},
		"after a value set lower":         {2, []fleet.Change{raise, {From: 7, To: 3}, fall("gone", 3)}, false},
		"after one with no activity":      {2, []fleet.Change{raise, fall("gone", 3)}, false},
		"after a value set higher":        {6, []fleet.Change{raise, {From: 7, To: 8}, fall("gone", 8), fall("went", 7)}, false},
	} {
		v := view(t, "{}", c.desired, "a1", "a2")
		v.InFlight, v.ASG.Changes = []replacement.Node{{Instance: "a1", Phase: replacement.Draining}}, c.changes
		v.UndoLog.Desired.KnownUntil = now.Add(-time.Minute)
		released := lists.Count(c.changes, func(change fleet.Change) bool { return change.Instance == "a1" })
		if got := fellByTerminations(v, raise.To-released-c.desired); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestCordonedNodeLowersTheFloorOnlyWhileTheGroupKeepsIt(t *testing.T) {
	for _, desired := range []int{3, 2} {
		v := view(t, "{}", desired, "a1", "a2", "a3")
		v.Reading.Nodes[2].Marks.Cordon = true
		if got := v.readiness().Spare; got != 0 {
			t.Errorf("with a desired capacity of %d, %d nodes are spare", desired, got)
		}
	}
}

func TestOnlyOneNodeTakesWhatAnOvershootHasLeftOver(t *testing.T) {
	for overshoot, want := range map[int]int{0: 3, 1: 1} {
		r := view(t, "maxSurge: 100%", 3, "a1", "a2", "a3").Rotation
		r.Overshoot, r.UndoLog.Desired.Excess = overshoot, 1
		if got := IdleDemand(&r).Reuse; got != want {
			t.Errorf("with an overshoot of %d, %d nodes may take the surplus", overshoot, got)
		}
	}
}

func TestDecrementThatIsFirstReadAfterAnOutageIsNotTheOwners(t *testing.T) {
	v := view(t, "{}", 2, "a1", "a2", "a3 Standby")
	v.InFlight = []replacement.Node{{Instance: "a3", Strategy: capacity.ScaleIn, Phase: replacement.Releasing}}
	v.UndoLog.Desired = capacity.Desired{
		Owner: 2, Expected: 3, Resize: &capacity.Resize{Instances: []string{"a3"}, From: 3, To: 2, At: now.Add(-time.Hour)},
	}
	v.ASG.Changes = []fleet.Change{{Instance: "replaced", From: 4, To: 3}, {Instance: "a3", From: 3, To: 2}}
	if owner := Observe(v).UndoLog.Desired.Owner; owner != 2 {
		t.Errorf("the owner's desired capacity is taken to be %d", owner)
	}
}
