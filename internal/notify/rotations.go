package notify

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/interruption"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/replacement"
	"github.com/noderoll/noderoll/internal/rollout"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/words"
)

// startFailures is how many in a row are worth an alert. One may be chance.
const startFailures = 2

// The names of a rotation's alerts, each of which is raised once. Any other failure's is its outcome.
const (
	blocked   = "blocked"
	badTarget = "bad target"
	// badImage is followed by the image.
	badImage = "image "
)

func alertFor(r *rotation.Rotation, now time.Time) string {
	var undo rotation.Undo
	if r.Undo != nil {
		undo = *r.Undo
	}
	switch {
	case r.Outcome == rotation.Incomplete || Blocked(r, now).Exists():
		return blocked
	case r.Outcome != rotation.Failed:
		return ""
	case undo.Code == rotation.FailedInOtherGroup || undo.Code == rollout.UndoingLeftovers:
		// The failure is another rotation's, and so is the alert.
		return ""
	case undo.Recall.Image != "":
		return badImage + undo.Recall.Image
	case undo.BadTarget && r.NewImage && imageOf(r.Target) != "":
		return badImage + imageOf(r.Target)
	case undo.BadTarget:
		return badTarget
	}
	return string(r.Outcome)
}

// imageOf names the target's images, of which it mostly has one.
func imageOf(target fleet.Spec) string {
	var images []string
	for _, source := range target.Sources() {
		images = lists.With(images, source.Image)
	}
	return strings.Join(slices.Sorted(slices.Values(lists.Without(images, ""))), " ")
}

// OfRotation is what to send once a rotation has been stored, and the alerts to store with the rotation.
func OfRotation(before, r *rotation.Rotation, now time.Time) (report Report, alerted []string) {
	add := func(kind Kind, code reason.Code, message string, alert bool) {
		report.Notifications = append(report.Notifications, Notification{
			Kind: kind, Group: r.Group, Rotation: r.ID, Outcome: string(r.Outcome),
			Code: code, Message: message, Alert: alert,
		})
	}
	alert, alerted := alertFor(r, now), r.Alerted
	fresh := alert != "" && !slices.Contains(alerted, alert)
	switch {
	case fresh:
		alerted = lists.With(alerted, alert)
	case r.Outcome == rotation.Succeeded || r.Outcome == rotation.Aborted:
		alerted = nil
	case alert == "" && unblocked(before, r, now):
		alerted = lists.Without(alerted, blocked)
	}
	if r.UndoLog.Claimed && !before.UndoLog.Claimed {
		add(RotationStarted, "", "bringing it to "+r.Target.String(), false)
	}
	if r.Ended() && !before.Ended() {
		add(RotationEnded, endCode(r), r.Summary, fresh)
	} else if why := Blocked(r, now); fresh {
		add(RotationBlocked, why.Code, why.Sentence(), true)
	}
	phases := map[string]replacement.Phase{}
	for _, n := range before.InFlight {
		phases[n.Instance] = n.Phase
	}
	for _, n := range r.InFlight {
		switch {
		case n.Phase == phases[n.Instance]:
		case n.At(replacement.Draining):
			report.onNode(n.Name, "Draining", "Rotation "+r.ID+" is replacing this node: "+n.Why, false)
		case n.At(replacement.Terminated):
			report.onNode(n.Name, "Terminating", words.Clauses("The drain is over", words.Clauses(n.Forced...)),
				len(n.Forced) > 0)
		case n.At(replacement.Returning) && n.Blocked != "":
			report.onNode(n.Name, "Skipped", n.Blocked, true)
		}
	}
	return report, alerted
}

func endCode(r *rotation.Rotation) reason.Code {
	switch {
	case r.Undo != nil:
		return r.Undo.Code
	case len(r.Skipped) > 0:
		return r.Skipped[0].Code
	}
	return ""
}

// OfClusterStatus is what to send about the groups whose state has changed.
func OfClusterStatus(before, after rollout.ClusterStatus) Report {
	var report Report
	kinds := map[rollout.State]Kind{
		rollout.AwaitingApproval: ApprovalNeeded, rollout.Held: GroupHeld, rollout.Refused: GroupRefused,
	}
	for _, status := range after.Groups {
		was, kind := before.Of(status.Group), kinds[status.State]
		if kind != "" && (was.State != status.State || !was.Target.Same(status.Target)) {
			// The failure or abort behind a hold has had its alert already.
			report.Notifications = append(report.Notifications, ofGroup(kind, status, kind != GroupHeld))
		}
	}
	return report
}

func ofGroup(kind Kind, status rollout.GroupStatus, alert bool) Notification {
	return Notification{Kind: kind, Group: status.Group, Code: status.Code, Message: status.Reason, Alert: alert}
}

// OfStartFailure is what to send about a rotation that could not start.
func OfStartFailure(status rollout.GroupStatus) Report {
	if status.StartFailure.Count != startFailures {
		return Report{}
	}
	return Report{Notifications: []Notification{ofGroup(GroupRefused, status, true)}}
}

// EndsInAlert is true of a drain that has ended badly with no warning. Two minutes are often too short for a budget,
// and nobody can change that, so a Spot notice's is left out.
func EndsInAlert(d interruption.Drain) bool {
	return (d.Result == interruption.Forced || d.Result == replacement.Lost) &&
		d.Noteworthy() && !d.Alerted && d.ReclaimAt.IsZero() && !d.IsPrecaution()
}

func howItEnded(d interruption.Drain) string {
	if d.Result == replacement.Returned {
		return "the warning has lapsed, and the node is back in service"
	}
	return cmp.Or(words.Clauses(words.Clauses(d.Forced...), d.Blocked), "every pod has left")
}

// OfInterruption is what to send once such a drain has been stored, and whether to mark the drain as blocked.
func OfInterruption(before, d interruption.Drain, now time.Time) (report Report, alerted bool) {
	alerted = d.Alerted
	add := func(kind Kind, code reason.Code, message string, alert bool) {
		report.Notifications = append(report.Notifications, Notification{
			Kind: kind, Group: d.Group, Instance: d.Instance, Outcome: string(d.Result), Code: code,
			Message: d.String() + ": " + message, Alert: alert,
		})
	}
	if before.Found == 0 && d.Found > 0 {
		report.onNode(d.Name, "Draining", "The instance is ending, or may be: "+d.Why, false)
	}
	switch {
	case d.Result == "" && !d.Alerted && DrainIsBlocked(d, now):
		add(DrainBlocked, d.Wait.Code, d.Wait.Sentence(), true)
		alerted = true
	case d.Result != "" && before.Result == "" && d.Noteworthy():
		add(DrainEnded, d.BlockedCode, howItEnded(d), EndsInAlert(d))
		if d.Result == interruption.Forced || d.Result == replacement.Lost {
			report.onNode(d.Name, "DrainForced", howItEnded(d), true)
		}
	}
	return report, alerted
}
