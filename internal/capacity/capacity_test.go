package capacity

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/noderoll/noderoll/internal/drift"
	"github.com/noderoll/noderoll/internal/fleet"
)

var now = time.Date(2030, 1, 7, 9, 0, 0, 0, time.UTC)

// group takes each instance as "ID [state] [xWeight]". An ID's letter is its zone, and later instances are newer.
// The group is at its maximum size, and AZRebalance has been suspended.
func group(owner, desired int, instances ...string) Group {
	asg := &fleet.Group{Desired: desired, Max: desired, Zones: []string{"a", "b"}, Suspended: []string{fleet.AZRebalance}}
	for i, text := range instances {
		words := strings.Fields(text)
		instance := fleet.Instance{ID: words[0], Zone: text[:1], State: fleet.InService, LaunchedAt: now.Add(time.Duration(i))}
		for _, word := range words[1:] {
			if _, err := fmt.Sscanf(word, "x%d", &instance.Weight); err != nil {
				instance.State = fleet.State(word)
			}
		}
		asg.Instances = append(asg.Instances, instance)
	}
	return Group{
		Group: asg, Members: drift.Match(asg.Instances, nil), Claimed: true, Now: now,
		Log: UndoLog{Claimed: true, Suspended: []string{fleet.AZRebalance}, Desired: Desired{Owner: owner, Expected: desired}},
	}
}

func (g Group) with(strategy Strategy, need Need, instances ...string) Group {
	for _, id := range instances {
		g.Nodes = append(g.Nodes, Node{Instance: id, Strategy: strategy, Need: need})
	}
	return g
}

func (g Group) suspending(process string) Group {
	g.Suspended, g.Log.Suspended = append(g.Suspended, process), append(g.Log.Suspended, process)
	return g
}

func (g Group) resizing(r *Resize) Group {
	g.Log.Desired.Resize, g.Log.Desired.Expected = r, r.From
	return g
}

func resize(from, to int, instances ...string) *Resize {
	return &Resize{Instances: instances, From: from, To: to, At: now}
}

// A call that could set off a scale-in asks again for every suspension, since a late read may show one that is over.
func TestCalls(t *testing.T) {
	terminate, launch := []string{fleet.Terminate}, []string{fleet.Launch}
	guard := []string{fleet.AZRebalance, fleet.Terminate}
	fresh := group(1, 1, "a1")
	fresh.Suspended, fresh.Log.Suspended = nil, nil
	ownersSuspension := group(1, 1, "a1")
	ownersSuspension.Suspended = append(ownersSuspension.Suspended, fleet.Terminate)
	for name, c := range map[string]struct {
		group      Group
		conditions Conditions
		want       Calls
	}{
		"nothing in flight":              {group: group(1, 1, "a1")},
		"AZRebalance is suspended first": {group: fresh, want: Calls{Suspend: []string{fleet.AZRebalance}}},
		"Standby needs no resize": {
			group: group(2, 2, "a1", "a2 Pending").with(Standby, NeedsReplacement, "a1", "a2"), want: Calls{Standby: []string{"a1"}},
		},
		"a surge raises the maximum too": {
			group: group(2, 2, "a1", "a2").with(Surge, NeedsReplacement, "a1", "a2"),
			want:  Calls{Suspend: guard, Max: 4, Resize: resize(2, 4)},
		},
		"a surge is by weight": {
			group: group(6, 6, "a1 x4", "a2 x2").with(Surge, NeedsReplacement, "a1"),
			want:  Calls{Suspend: guard, Max: 10, Resize: resize(6, 10)},
		},
		"a release lowers desired capacity by weight": {
			group: group(4, 8, "a1 x4", "a2 x4").with(Surge, NeedsRelease, "a1"), want: Calls{Resize: resize(8, 4, "a1")},
		},
		"a held node is not released": {
			group: group(1, 2, "a1", "a2").with(Surge, NeedsRelease, "a1"), conditions: Conditions{Held: map[string]bool{"a1": true}},
		},
		"no call follows an unsettled resize": {
			group: group(2, 2, "a1", "a2").with(Standby, NeedsReplacement, "a1").resizing(resize(2, 3)),
			want:  Calls{Suspend: terminate},
		},
		"leaving Standby raises desired capacity by weight, with scale-in suspended": {
			group: group(3, 3, "a1 Standby x3", "a2 x3").with(Standby, NeedsPuttingBack, "a1"),
			want:  Calls{Suspend: []string{fleet.AZRebalance, fleet.Terminate}, Max: 6, Resize: resize(3, 6, "a1")},
		},
		"Launch is suspended before a launch that never came is cancelled": {group: group(1, 2, "a1"), want: Calls{Suspend: launch}},
		"and desired capacity is lowered afterwards": {
			group: group(1, 2, "a1").suspending(fleet.Launch),
			want:  Calls{Suspend: []string{fleet.AZRebalance, fleet.Launch, fleet.Terminate}, Resize: resize(2, 1)},
		},
		"the next outdated node inherits that launch": {group: group(1, 2, "a1"), conditions: Conditions{MoreToReplace: true}},
		"Terminate is resumed once there is no excess": {
			group: group(1, 1, "a1").suspending(fleet.Terminate), want: Calls{Resume: terminate},
		},
		"the owner's suspension stands": {group: ownersSuspension},
		"an excess instance enters Standby with no decrement": {
			group: group(1, 1, "a1", "a2").suspending(fleet.Terminate).with(ScaleIn, NeedsRelease, "a2"),
			want:  Calls{Resize: resize(1, 1, "a2")},
		},
		"a stalled launch gets room for what is in Standby": {
			group:      group(4, 4, "a1 Standby x2", "a2 x2").with(Standby, NeedsToStay, "a1"),
			conditions: Conditions{LaunchStalled: true}, want: Calls{Max: 6},
		},
	} {
		got, log := c.group.Calls(c.conditions)
		if !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %+v with %+v, want %+v with %+v", name, got, got.Resize, c.want, c.want.Resize)
		}
		unlogged := func(process string) bool { return !slices.Contains(log.Suspended, process) }
		if slices.ContainsFunc(got.Suspend, unlogged) || got.Resize != nil && log.Desired.Resize != got.Resize ||
			got.Max > 0 && *log.Max != (Max{Owner: c.group.Max, Before: c.group.Max, Raised: got.Max, At: now}) {
			t.Errorf("%s: the undo log %+v does not record %+v", name, log, got)
		}
	}
}

func TestObserveTellsTheOwnersSizeFromNoderolls(t *testing.T) {
	changed, overdue := group(2, 3), group(2, 2).resizing(resize(2, 3))
	changed.Desired, overdue.Now = 5, now.Add(fleet.ReadLag)
	raisedMin := group(2, 3)
	raisedMin.Min = 3
	for name, c := range map[string]struct {
		group   Group
		want    Desired
		putBack []string
	}{
		"no change":               {group: group(2, 3), want: Desired{Owner: 2, Expected: 3}},
		"the owner sets a size":   {group: changed, want: Desired{Owner: 5, Expected: 5}},
		"the owner raises Min":    {group: raisedMin, want: Desired{Owner: 3, Expected: 3}},
		"a resize shows":          {group: group(2, 3).resizing(resize(2, 3)), want: Desired{Owner: 2, Expected: 3}},
		"a resize may yet show":   {group: group(2, 2).resizing(resize(2, 3)), want: Desired{Owner: 2, Expected: 2, Resize: resize(2, 3)}},
		"a resize never showed":   {group: overdue, want: Desired{Owner: 2, Expected: 2}},
		"the owner crosses a set": {group: group(2, 7).resizing(resize(2, 3)), want: Desired{Owner: 7, Expected: 2, Resize: resize(2, 3)}},
		"an exit from Standby shows": {
			group: group(2, 4, "a1 x2").resizing(resize(2, 4, "a1")),
			want:  Desired{Owner: 2, Expected: 4, ExposedAt: now, ExitedFrom: 2}, putBack: []string{"a1"},
		},
		"the group takes back what an exit added to a raised value": {
			group: group(1, 2, "a1").resizing(resize(2, 3, "a1")),
			want:  Desired{Owner: 1, Expected: 2, ExposedAt: now, ExitedFrom: 2}, putBack: []string{"a1"},
		},
	} {
		got, putBack := c.group.Observe()
		if got.Unverified, got.KnownUntil = nil, (time.Time{}); !reflect.DeepEqual(got, c.want) || !slices.Equal(putBack, c.putBack) {
			t.Errorf("%s: got %+v and %v, want %+v and %v", name, got, putBack, c.want, c.putBack)
		}
	}
}

func TestActivitiesGiveBackAValueThatACallHid(t *testing.T) {
	set := func(secondsAgo time.Duration, from, to int) fleet.Change {
		return fleet.Change{At: now.Add(-secondsAgo * time.Second), From: from, To: to}
	}
	grown, released := group(2, 3).resizing(resize(2, 3)), group(2, 6, "a1 Standby").resizing(resize(3, 2, "a1"))
	grown.Log.Desired.KnownUntil = now.Add(-time.Minute)
	moved := func(from int) []fleet.Change {
		return []fleet.Change{{At: now, From: from, To: from - 1, Instance: "a1"}}
	}
	zoned := group(2, 7).resizing(&Resize{From: 2, To: 3, Zone: "a", At: now.Add(-fleet.ReadLag)})
	capped := group(2, 3)
	capped.Log.Desired.Expected, capped.Log.Max = 2, &Max{Owner: 2, Before: 2, Raised: 3, At: now}
	for name, c := range map[string]struct {
		group             Group
		told              []fleet.Change
		owner, unverified int
	}{
		"nothing is told yet":                  {grown, nil, 2, 1},
		"the call met the value that was read": {grown, []fleet.Change{set(0, 2, 3)}, 2, 0},
		"it overwrote the owner's":             {grown, []fleet.Change{set(1, 2, 7), set(0, 7, 3)}, 7, 0},
		"only the owner's change is told":      {grown, []fleet.Change{set(9, 2, 7)}, 7, 0},
		"a change that is accounted for":       {grown, []fleet.Change{set(90, 2, 7)}, 2, 1},
		"a later change":                       {grown, []fleet.Change{set(-9, 2, 7)}, 2, 1},
		"a release after the owner's change":   {released, moved(7), 7, 0},
		"a release before it":                  {released, moved(3), 6, 0},
		"a launch after the owner's change":    {zoned, []fleet.Change{set(61, 2, 6)}, 6, 0},
		"a launch before it":                   {zoned, []fleet.Change{set(59, 3, 7)}, 7, 1},
		"a maximum pulled the value down":      {capped, []fleet.Change{set(1, 2, 7), set(0, 7, 3)}, 7, 0},
		"the owner filled the maximum":         {capped, []fleet.Change{set(0, 2, 3)}, 3, 0},
	} {
		c.group.Changes = c.told
		if got, _ := c.group.Observe(); got.Owner != c.owner || len(got.Unverified) != c.unverified {
			t.Errorf("%s: got %+v, want the owner's value %d and %d to verify", name, got, c.owner, c.unverified)
		}
	}
	capped.Changes = []fleet.Change{{At: now, From: 2, To: 7, Max: 20}, {At: now, From: 7, To: 3, Max: 3}}
	if got := capped.ObserveMax(); got.Owner != 20 {
		t.Errorf("got %+v, want the owner's maximum of 20", got)
	}
}

func TestAmountsAreInCapacityUnits(t *testing.T) {
	type amounts struct {
		shortfall, surplus, removable int
		settled                       bool
	}
	for name, c := range map[string]struct {
		group Group
		want  amounts
	}{
		"at the owner's size":      {group(6, 6, "a1 x4", "a2 x2"), amounts{settled: true}},
		"Standby does not count":   {group(6, 6, "a1 x4 Standby", "a2 x2", "a3 Terminating"), amounts{shortfall: 4, settled: true}},
		"yet to grow":              {group(6, 6, "a1 x4", "a2 x2").with(Surge, NeedsReplacement, "a1"), amounts{surplus: -4}},
		"left over from a skip":    {group(2, 6, "a1 x4", "a2 x2"), amounts{surplus: 4, removable: 4}},
		"kept for a replacement":   {group(2, 6, "a1 x4", "a2 x2").with(Surge, NeedsToStay, "a2"), amounts{surplus: 2}},
		"held by a suspension":     {group(2, 2, "a1 x4", "a2 x2").suspending(fleet.Terminate), amounts{surplus: 4, removable: 4}},
		"the owner's own scale-in": {group(2, 2, "a1 x4", "a2 x2"), amounts{settled: true}},
	} {
		if got := (amounts{c.group.Shortfall(), c.group.Surplus(), c.group.Removable(false), c.group.Settled()}); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestNodesThatTheOwnersNewSizeRulesOut(t *testing.T) {
	selected := group(4, 4, "a1 x2", "a2", "a3").with(Standby, NeedsToStay, "a1").with(Standby, NeedsReplacement, "a2", "a3")
	for maxSurge, want := range map[int][]string{3: nil, 2: {"a3"}, 1: {"a3", "a2"}, 0: {"a3", "a2"}} {
		if got := selected.OverSurge(maxSurge); !slices.Equal(got, want) {
			t.Errorf("over a surge of %d: got %v, want %v", maxSurge, got, want)
		}
	}
	for owner, want := range map[int][]string{1: nil, 2: nil, 3: {"a2"}, 4: {"a2", "a3"}} {
		g := group(owner, 4, "a1", "a2 x2", "a3").with(ScaleIn, NeedsToStay, "a2", "a3")
		if got := g.NoLongerSurplus(); !slices.Equal(got, want) {
			t.Errorf("no longer surplus at %d: got %v, want %v", owner, got, want)
		}
	}
}

func TestRestoredMax(t *testing.T) {
	for name, c := range map[string]struct{ max, desired, want int }{
		"the owner's comes back":            {5, 3, 3},
		"the last raise never arrived":      {4, 3, 3},
		"never below desired capacity":      {5, 4, 4},
		"the owner has since set a maximum": {9, 3, 9},
	} {
		g := group(c.desired, c.desired)
		g.Max, g.Log.Max = c.max, &Max{Owner: 3, Before: 4, Raised: 5}
		if got, _ := g.RestoredMax(); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

func TestSurgeStrategyAndWhenItsRequestShows(t *testing.T) {
	balanced := group(1, 1, "a1")
	balanced.Balancers = []fleet.Balancer{{Name: "ingress"}}
	if got := []Strategy{group(1, 1).SurgeStrategy(), balanced.SurgeStrategy(), group(1, 2).SurgeStrategy()}; !slices.Equal(got, []Strategy{Standby, Surge, Surge}) {
		t.Errorf("plain, balanced and surplus groups got %v", got)
	}
	for _, c := range []struct {
		group             Group
		strategy          Strategy
		requested, undone bool
	}{
		{group(1, 1, "a1"), Standby, false, true},
		{group(1, 1, "a1 EnteringStandby"), Standby, true, false},
		{group(1, 1, "a1"), Surge, false, false},
		{group(1, 2, "a1"), Surge, true, false},
		{group(2, 3, "a1 x2"), Surge, false, false},
	} {
		g := c.group.with(c.strategy, NeedsReplacement, "a1")
		if requested, undone := g.Requested("a1", c.strategy), g.RequestUndone("a1", c.strategy); requested != c.requested || undone != c.undone {
			t.Errorf("%s of %+v at %d: requested is %t and undone %t", c.strategy, g.Instances[0], g.Desired, requested, undone)
		}
	}
}

func TestCrowdedNamesTheNewestOfTheFullestZone(t *testing.T) {
	for instances, want := range map[string]string{
		"a1,a2,b1": "", "a1,a2,a3,b1": "a3", "a1,a2,a3,a4": "a4 a3", "a1,a2,a3 Standby,b1": "",
	} {
		g := group(0, 0, strings.Split(instances, ",")...)
		var ids []string
		for _, m := range g.Crowded() {
			ids = append(ids, m.ID)
		}
		if got := strings.Join(ids, " "); got != want || g.RebalanceDue() != (want != "") {
			t.Errorf("%s: got %q and a rebalance due is %t, want %q", instances, got, g.RebalanceDue(), want)
		}
	}
}

func TestAddedCountsEveryInstanceBeyondTheOwnersSize(t *testing.T) {
	overshot := group(5, 5, "a1 x3", "a2 x1", "a3 x1", "a4 x1").suspending(fleet.Terminate)
	for name, c := range map[string]struct {
		g      Group
		weight int
		want   int
	}{
		"nothing":                       {group(2, 2, "a1", "a2"), 1, 0},
		"a rise":                        {group(1, 2, "a1", "a2"), 1, 1},
		"a rise that no read shows yet": {group(1, 1, "a1").resizing(resize(1, 2)), 1, 1},
		"a light instance is spare":     {overshot, 3, 1},
	} {
		desired, _ := c.g.Observe()
		if got := desired.Added(c.weight); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

func TestSuspensionThatALateReadMayStillShowIsAskedForAgain(t *testing.T) {
	for resumedAgo, want := range map[time.Duration]bool{time.Second: true, fleet.ReadLag: false} {
		g := group(4, 4, "a1 x3", "a2").suspending(fleet.Terminate).with(TerminateFirst, NeedsNothing, "a1")
		g.Weights, g.Log.ResumedAt = []int{3, 1}, now.Add(-resumedAgo)
		if calls, _ := g.Calls(Conditions{}); slices.Contains(calls.Suspend, fleet.Terminate) != want {
			t.Errorf("resumed %s ago: suspends %v", resumedAgo, calls.Suspend)
		}
	}
}

func TestMaximumThatSomebodyHasUsedIsLoweredUnderASuspension(t *testing.T) {
	g := group(3, 3, "a1", "a2", "a3")
	g.Max, g.Log.Max = 5, &Max{Owner: 2, Before: 2, Raised: 5}
	calls, log := g.Calls(Conditions{})
	if calls.Max != 3 || !slices.Contains(calls.Suspend, fleet.Terminate) {
		t.Errorf("got %+v", calls)
	}
	// This read is from before the calls.
	g.Log = log
	if got := g.ObserveMax().Owner; got != 2 || g.Settled() {
		t.Errorf("the owner's maximum is %d, and settled is %t", got, g.Settled())
	}
}
