package notify

import (
	"strings"
	"testing"
	"time"

	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/interruption"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/replacement"
	"github.com/noderoll/noderoll/internal/rollout"
	"github.com/noderoll/noderoll/internal/rotation"
)

var now = time.Date(2030, 1, 7, 9, 0, 0, 0, time.UTC)

func heldFor(d time.Duration) reason.Wait {
	return reason.Until(reason.New("Held", "a pod is held").WithFix("act"), now.Add(-d), now.Add(15*time.Minute-d))
}

// brief lists each notification as its kind and code, then each node's Event. An alert or a warning ends in "!".
func brief(report Report) string {
	mark := map[bool]string{true: "!"}
	var parts []string
	for _, n := range report.Notifications {
		parts = append(parts, strings.TrimSpace(string(n.Kind)+" "+string(n.Code))+mark[n.Alert])
	}
	for _, e := range report.Nodes {
		parts = append(parts, e.Node+" "+e.Reason+mark[e.Warning])
	}
	return strings.Join(parts, ", ")
}

func TestOfRotationSaysEachThingOnce(t *testing.T) {
	type r = rotation.Rotation
	block := func(after *r) { after.InFlight[0].Wait = heldFor(5 * time.Minute) }
	for name, c := range map[string]struct {
		change func(*r)
		want   string
	}{
		"the group is claimed": {func(after *r) { after.UndoLog.Claimed = true }, "Rotation Started"},
		"a short block":        {func(after *r) { after.InFlight[0].Wait = heldFor(4 * time.Minute) }, ""},
		"a long block":         {block, "Rotation Blocked Held!"},
		"blocked while paused": {func(after *r) { block(after); after.Paused = true }, ""},
		"a canary on trial":    {func(after *r) { block(after); after.Canary.Instance, after.Totals.Recovering = "i-1", 1 }, ""},
		"calls keep failing":   {func(after *r) { after.CallFailure = heldFor(time.Hour) }, "Rotation Blocked Held!"},
		"a success":            {func(after *r) { after.Outcome = rotation.Succeeded }, "Rotation Ended"},
		"an abort":             {func(after *r) { after.Outcome, after.Undo = rotation.Aborted, &rotation.Undo{Code: "Aborted"} }, "Rotation Ended Aborted"},
		"a failure":            {func(after *r) { after.Outcome, after.Undo = rotation.Failed, &rotation.Undo{Code: "Bad"} }, "Rotation Ended Bad!"},
		"another group's failure": {func(after *r) {
			after.Outcome, after.Undo = rotation.Failed, &rotation.Undo{Code: rotation.FailedInOtherGroup, BadTarget: true}
		}, "Rotation Ended FailedInOtherGroup"},
		"a skipped node":         {func(after *r) { after.Outcome, after.Skipped = rotation.Incomplete, []rotation.Skip{{Code: "Held"}} }, "Rotation Ended Held!"},
		"a skip after its alert": {func(after *r) { after.Outcome, after.Alerted = rotation.Incomplete, []string{blocked} }, "Rotation Ended"},
		"a drain starts":         {func(after *r) { after.InFlight[0].Instance = "i-2" }, "old Draining"},
		"a termination":          {func(after *r) { after.InFlight[0].Phase = replacement.Terminated }, "old Terminating"},
		"a forced termination": {func(after *r) {
			after.InFlight[0].Phase, after.InFlight[0].Forced = replacement.Terminated, []string{"x"}
		}, "old Terminating!"},
		"a node is skipped":  {func(after *r) { after.InFlight[0].Phase, after.InFlight[0].Blocked = replacement.Returning, "x" }, "old Skipped!"},
		"a node is put back": {func(after *r) { after.InFlight[0].Phase = replacement.Returning }, ""},
	} {
		draining := replacement.Node{Instance: "i-1", Name: "old", Phase: replacement.Draining}
		before, after := &r{InFlight: []replacement.Node{draining}}, &r{InFlight: []replacement.Node{draining}}
		c.change(after)
		var report Report
		report, after.Alerted = OfRotation(before, after, now)
		repeat, _ := OfRotation(after, after, now)
		if brief(report) != c.want || brief(repeat) != "" {
			t.Errorf("%s: got %q and then %q, want %q once", name, brief(report), brief(repeat), c.want)
		}
	}
}

func TestOfInterruptionSaysEachThingOnce(t *testing.T) {
	type d = interruption.Drain
	for name, c := range map[string]struct {
		change func(*d)
		want   string
	}{
		"an empty node":     {func(after *d) { after.Result = interruption.Drained }, ""},
		"a clean drain":     {func(after *d) { after.Found, after.Result = 2, interruption.Drained }, "Drain Ended, old Draining"},
		"a long block":      {func(after *d) { after.Wait = heldFor(10 * time.Minute) }, "Drain Blocked Held!"},
		"forced by a hook":  {func(after *d) { after.HeartbeatAt, after.Result = now, interruption.Forced }, "Drain Ended!, old DrainForced!"},
		"forced by reclaim": {func(after *d) { after.ReclaimAt, after.Result = now, interruption.Forced }, "Drain Ended, old DrainForced!"},
	} {
		before := interruption.New("workers", "i-1", now).Held(now)
		before.Name = "old"
		after := before
		c.change(&after)
		var report Report
		report, after.Alerted = OfInterruption(before, after, now)
		repeat, _ := OfInterruption(after, after, now)
		if brief(report) != c.want || brief(repeat) != "" {
			t.Errorf("%s: got %q and then %q, want %q once", name, brief(report), brief(repeat), c.want)
		}
	}
}

func TestOfClusterStatus(t *testing.T) {
	status := func(state rollout.State, image string) rollout.ClusterStatus {
		return rollout.ClusterStatus{Groups: []rollout.GroupStatus{{Group: "a", State: state, Target: fleet.Spec{Source: fleet.Source{Image: image}}}}}
	}
	for _, c := range []struct {
		before, after rollout.State
		image, want   string
	}{
		{rollout.UpToDate, rollout.Queued, "", ""},
		{rollout.UpToDate, rollout.Refused, "", "Group Refused!"},
		{rollout.Rotating, rollout.Held, "", "Group Held"},
		{rollout.AwaitingApproval, rollout.AwaitingApproval, "", ""},
		{rollout.AwaitingApproval, rollout.AwaitingApproval, "ami-next", "Approval Needed!"},
	} {
		if got := brief(OfClusterStatus(status(c.before, ""), status(c.after, c.image))); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestOnlyTheSecondFailureToStartIsAnAlert(t *testing.T) {
	for count, want := range map[int]string{1: "", 2: "Group Refused!", 3: ""} {
		if got := brief(OfStartFailure(rollout.GroupStatus{StartFailure: rollout.StartFailure{Count: count}})); got != want {
			t.Errorf("failure %d: got %q, want %q", count, got, want)
		}
	}
}
