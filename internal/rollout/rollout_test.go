package rollout

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/rotation"
)

var (
	now    = time.Date(2030, 1, 7, 9, 0, 0, 0, time.UTC)
	target = fleet.Spec{Source: fleet.Source{TemplateID: "lt-1", Version: "2", Image: "ami-new"}}
)

// scene is a sweep of the groups a and b, which the same new image outdates. One group may rotate at a time.
type scene struct {
	Sweep
	a, b Finding
}

func newScene() *scene {
	a := Finding{Group: "a", Policy: policy.Default(), Target: target, Members: 3, Outdated: 3, NewImages: []string{"ami-new"}}
	b := a
	b.Group = "b"
	return &scene{Sweep{Rotations: map[string]*rotation.Rotation{}, Limit: 1, StartTimeout: 5 * time.Minute, Now: now}, a, b}
}

func (s *scene) aEnded(outcome rotation.Outcome, ago time.Duration) *rotation.Rotation {
	s.Rotations["a"] = &rotation.Rotation{ID: "r1", Target: target, Outcome: outcome, EndedAt: now.Add(-ago)}
	return s.Rotations["a"]
}

func (s *scene) aHas(status GroupStatus) {
	status.Group = "a"
	s.Status = s.Status.With(status)
}

// decide gives each group as "name state code", with "starts" in place of the state for those that the sweep starts.
func (s *scene) decide() (ClusterStatus, string) {
	next, start := s.Decide([]Finding{s.b, s.a})
	var groups []string
	for _, g := range next.Groups {
		for _, f := range start {
			if f.Group == g.Group && g.State == Rotating && g.Starting != nil {
				g.State = "starts"
			}
		}
		groups = append(groups, strings.TrimSpace(g.Group+" "+string(g.State)+" "+string(g.Code)))
	}
	return next, strings.Join(groups, ", ")
}

func TestDecide(t *testing.T) {
	const aFirst, bQueued = "a starts, b queued BehindOtherGroups", ", b queued BehindOtherGroups"
	blame := func(s *scene) { s.aEnded(rotation.Failed, 48*time.Hour).Undo = &rotation.Undo{BadTarget: true} }
	unread := reason.New(GroupUnreadable, "throttled")
	for name, c := range map[string]struct {
		arrange func(*scene)
		want    string
	}{
		"by name":                    {func(*scene) {}, aFirst},
		"by groupOrder":              {func(s *scene) { s.a.Policy.GroupOrder = 1 }, "b starts, a queued BehindOtherGroups"},
		"two at a time":              {func(s *scene) { s.Limit = 2 }, "a starts, b starts"},
		"up to date":                 {func(s *scene) { s.a.Outdated = 0 }, "a current, b starts"},
		"any open rotation counts":   {func(s *scene) { s.Rotations["other"] = &rotation.Rotation{} }, "a queued BehindOtherGroups" + bQueued},
		"another sweep is starting":  {func(s *scene) { s.aHas(GroupStatus{Starting: &Start{At: now}}) }, "a rotating" + bQueued},
		"that sweep must have died":  {func(s *scene) { s.aHas(GroupStatus{Starting: &Start{At: now.Add(-6 * time.Minute)}}) }, aFirst},
		"observed":                   {func(s *scene) { s.a.Policy.Mode = policy.Observe }, "a observed ObserveOnly, b starts"},
		"refused":                    {func(s *scene) { s.a.Refusal = reason.New(rotation.ControlPlane, "no") }, "a refused ControlPlane, b starts"},
		"busy":                       {func(s *scene) { s.a.Busy = reason.New(rotation.InstanceRefresh, "no") }, "a postponed InstanceRefresh, b starts"},
		"unread for a moment":        {func(s *scene) { s.a.Unread = unread }, "a postponed GroupUnreadable" + bQueued},
		"unread for half an hour":    {func(s *scene) { s.a.Unread = unread; s.aHas(GroupStatus{UnreadSince: now.Add(-30 * time.Minute)}) }, "a refused GroupUnreadable, b starts"},
		"approved":                   {func(s *scene) { s.a.Policy.Mode = policy.Approve; s.aHas(GroupStatus{Approved: &target}) }, aFirst},
		"another target is approved": {func(s *scene) { s.a.Policy.Mode = policy.Approve; s.aHas(GroupStatus{Approved: &fleet.Spec{}}) }, "a awaiting approval NeedsApproval, b starts"},
		"failed to start once":       {func(s *scene) { s.aHas(GroupStatus{}.WithStartFailure(errors.New("no"), now)) }, "a postponed StartFailed" + bQueued},
		"failed to start twice":      {func(s *scene) { s.aHas(GroupStatus{StartFailure: StartFailure{Reason: "no", At: now, Count: 2}}) }, "a postponed StartFailed, b starts"},
		"aborted":                    {func(s *scene) { s.aEnded(rotation.Aborted, 48*time.Hour) }, "a held TargetAborted, b starts"},
		"aborted on another target":  {func(s *scene) { s.aEnded(rotation.Aborted, 0).Target = fleet.Spec{} }, aFirst},
		"a bad image":                {blame, "a held TargetFailed, b held ImageHeldBack"},
		"a bad template":             {func(s *scene) { blame(s); s.a.NewImages = nil }, "a held TargetFailed, b starts"},
		"a request lifts one hold":   {func(s *scene) { blame(s); s.aHas(GroupStatus{}.WithRequest(Request{At: now})) }, "a starts, b held ImageHeldBack"},
	} {
		s := newScene()
		c.arrange(s)
		if _, got := s.decide(); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestRetryDelayDoublesUpToADayAndEachEndingCountsOnce(t *testing.T) {
	for _, c := range []struct {
		outcome rotation.Outcome
		earlier int
		want    time.Duration
	}{
		{rotation.Deferred, 3, 5 * time.Minute},
		{rotation.Incomplete, 0, time.Hour},
		{rotation.Failed, 2, 4 * time.Hour},
		{rotation.Failed, 70, 24 * time.Hour},
	} {
		s := newScene()
		s.aEnded(c.outcome, 0)
		s.aHas(GroupStatus{Failures: c.earlier})
		for range 2 {
			s.Status, _ = s.decide()
			if got := s.Status.Of("a"); got.Code != RetryDelay || got.Until.Sub(now) != c.want {
				t.Errorf("%+v: got %s for %s", c, got.Code, got.Until.Sub(now))
			}
		}
	}
}

func TestOnlyALaterSuccessClearsABadImage(t *testing.T) {
	for blamedAgo, want := range map[time.Duration]int{2 * time.Hour: 0, time.Minute: 1} {
		s := newScene()
		s.Status.Holds = []rotation.Hold{{Image: "ami-new", At: now.Add(-blamedAgo)}}
		last := s.aEnded(rotation.Succeeded, 0)
		last.StartedAt, last.Totals = now.Add(-time.Hour), rotation.Totals{Replaced: 3, Evictions: 9}
		if next, _ := s.decide(); len(next.Holds) != want {
			t.Errorf("blamed %s ago: got %+v", blamedAgo, next.Holds)
		}
	}
}

func TestPrepare(t *testing.T) {
	last := &rotation.Rotation{Target: target, Outcome: rotation.Failed, EndedAt: now, Alerted: []string{"blocked"}}
	for askedAfter, want := range map[time.Duration]string{-time.Second: "the sweep blocked", time.Second: "pipeline "} {
		status := GroupStatus{Target: target, Asked: Request{By: "pipeline", At: now.Add(askedAfter)}}
		r, err := Prepare(rotation.Rotation{Target: target, RequestedBy: "the sweep"}, last, status, Finding{})
		if got := r.RequestedBy + " " + strings.Join(r.Alerted, ""); got != want || err != nil {
			t.Errorf("asked %s after the last ending: got %q, %v; want %q", askedAfter, got, err, want)
		}
	}
	if _, err := Prepare(rotation.Rotation{}, last, GroupStatus{Target: target}, Finding{}); err == nil {
		t.Error("a rotation may start on another target than the sweep chose")
	}
}

func TestNewer(t *testing.T) {
	daysAgo := func(n int) time.Time { return now.AddDate(0, 0, -n) }
	images := map[string]fleet.Image{
		"current": {Available: true, Architecture: "x86_64", Created: daysAgo(30)},
		"ripe":    {Available: true, Architecture: "x86_64", Created: daysAgo(2)},
		"fresh":   {Available: true, Architecture: "x86_64", Created: daysAgo(1)},
		"older":   {Available: true, Architecture: "x86_64", Created: daysAgo(40)},
		"arm":     {Available: true, Architecture: "arm64", Created: daysAgo(2)},
	}
	for wanted, want := range map[string]string{
		"ripe": "", "fresh": "fresh is old enough at 2030-01-08T09:00:00Z", "older": "older is no newer than current",
		"arm": "arm is for arm64, and the group runs x86_64", "missing": `"missing" is not an available AMI`,
	} {
		upgrade, note := Newer(&fleet.Group{}, fleet.Source{Image: "current"}, wanted, images, 48*time.Hour, now)
		if note != want || (upgrade != nil) != (want == "") {
			t.Errorf("%s: got %+v and %q, want %q", wanted, upgrade, note, want)
		}
	}
}

func TestOnlyAVersionThatNoderollPublishedIsReverted(t *testing.T) {
	blamed := &rotation.Rotation{Target: target, Outcome: rotation.Failed, Undo: &rotation.Undo{BadTarget: true}}
	published := func(version string) *Upgrade {
		return &Upgrade{From: target.Source, Image: "ami-new", Version: version}
	}
	for name, c := range map[string]struct {
		upgrade *Upgrade
		last    *rotation.Rotation
		want    bool
	}{
		"published and blamed":       {published("2"), blamed, true},
		"its number was not stored":  {published(""), blamed, true},
		"the owner made the version": {published("1"), blamed, false},
		"nothing was published":      {nil, blamed, false},
		"failed for another reason":  {published("2"), &rotation.Rotation{Target: target, Outcome: rotation.Failed}, false},
	} {
		if got := (Sweep{Rotations: map[string]*rotation.Rotation{"": c.last}}).RevertDue(GroupStatus{Upgrade: c.upgrade}, target); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
