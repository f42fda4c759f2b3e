package rollout

import (
	"testing"
	"time"

	"github.com/noderoll/noderoll/internal/capacity"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/replacement"
	"github.com/noderoll/noderoll/internal/rotation"
)

func begun(group string) *rotation.Rotation {
	r := &rotation.Rotation{ID: group + "1", Group: group, Request: "one", Policy: policy.Default(), Target: target}
	r.Listing.At, r.NewImage = now, true
	return r
}

func TestLeftoverInstancesCountAgainstTheLimitUntilTheirRecordIsStale(t *testing.T) {
	for _, groups := range []int{0, 1} {
		for ago, want := range map[time.Duration]int{time.Minute: 1, 2 * longestDelay: 2} {
			a, b := begun("a"), begun("b")
			a.Outcome, a.EndedAt = rotation.Incomplete, now.Add(-ago)
			a.Leftovers.Desired = &capacity.Raised{Owner: 3, Left: 4}
			s := &sharer{rotation: b, demand: rotation.Demand{Own: 2, Most: 2}}
			leftovers := leftoverInstances(map[string]*rotation.Rotation{"a": a, "b": b}, now)
			Pool{}.divide([]*sharer{s}, Limits{Groups: groups, ExtraInstances: 2}, leftovers)
			if got := s.demand.Own + s.share.Borrowed; got != want {
				t.Errorf("MaxGroups %d, left %s ago: got %d slots, want %d", groups, ago, got, want)
			}
		}
	}
}

func TestRequestAndSweepCountTheSameGroupsTowardsTheLimit(t *testing.T) {
	for name, c := range map[string]struct {
		arrange func(*rotation.Rotation)
		counts  bool
	}{
		"running": {func(*rotation.Rotation) {}, true},
		"paused":  {func(a *rotation.Rotation) { a.Paused, a.Wait.Code = true, rotation.PausedByOperator }, true},
		"batch work": {func(a *rotation.Rotation) {
			a.InFlight = []replacement.Node{{Wait: reason.Wait{Reason: reason.Reason{Routine: true}}}}
		}, false},
	} {
		a, b, s := begun("a"), begun("b"), newScene()
		c.arrange(a)
		b.Listing.At, s.Rotations["a"] = time.Time{}, a
		status, _ := s.decide()
		inRequest, inSweep := ahead(b, []*rotation.Rotation{a, b}, Limits{Groups: 1}, now) != nil, status.Of("b").State == Queued
		if inRequest != c.counts || inSweep != c.counts {
			t.Errorf("%s: counts in a request: %t, and in a sweep: %t", name, inRequest, inSweep)
		}
	}
}

func TestEndedTryCountsOnlyForTheBakeThatItWasWatchedFor(t *testing.T) {
	for name, c := range map[string]struct {
		try  FirstTry
		want bool
	}{
		"long enough": {FirstTry{Baked: time.Hour}, true},
		"too short":   {FirstTry{Baked: time.Minute}, false},
		"cut short":   {FirstTry{Baked: time.Hour, Baking: true}, false},
	} {
		b := begun("b")
		b.Policy.BakeTime.Duration = time.Hour
		c.try.Change, c.try.Group, c.try.PassedAt = b.Change(), "a", now.AddDate(0, 0, -1)
		_, shared := Commons{Images: []FirstTry{c.try}}.Share([]Participant{{Rotation: b}}, nil, Limits{}, now)
		if got := shared[0].ImageProven(); got != c.want {
			t.Errorf("%s: proven is %t", name, got)
		}
	}
}
