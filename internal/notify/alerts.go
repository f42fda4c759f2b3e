package notify

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/noderoll/noderoll/internal/advice"
	"github.com/noderoll/noderoll/internal/interruption"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/replacement"
	"github.com/noderoll/noderoll/internal/rollout"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/words"
)

const (
	// longestMessage keeps an alert within what chat shows, and the outbox within an item's size.
	longestMessage = 2000
	// unprovenFor is how long an ending's alert stays if nothing that a sweep reads can show its cause to have gone.
	unprovenFor = 24 * time.Hour
)

// Alert is something that a person has to act on.
type Alert struct {
	// Cause tells alerts apart. Groups that have the same cause share an alert, which describes the first.
	Cause string `json:"cause"`
	Details
	Commands []advice.Command `json:"commands,omitempty"`
}

// Details are what a stored alert and its page have in common.
type Details struct {
	Groups   []string    `json:"groups"`
	Kind     Kind        `json:"kind"`
	Outcome  string      `json:"outcome,omitempty"`
	Rotation string      `json:"rotation,omitempty"`
	Instance string      `json:"instance,omitempty"`
	Code     reason.Code `json:"code,omitempty"`
	Message  string      `json:"message"`
	// Deadline is when noderoll stops waiting for a person, and Then what happens.
	Deadline time.Time `json:"deadline,omitzero"`
	Then     string    `json:"then,omitempty"`
}

// State is everything stored that alerts follow from. An alert that a crash has kept from being raised is therefore
// found by whoever looks next.
type State struct {
	Status    rollout.ClusterStatus
	Rotations []rotation.Rotation
	Drains    []interruption.Drain
	Now       time.Time
}

// Firing lists the alerts that apply now.
func (s State) Firing() []Alert {
	var alerts []Alert
	for i := range s.Rotations {
		if r := &s.Rotations[i]; !s.isPast(r) {
			for _, name := range r.Alerted {
				alerts = append(alerts, s.ofRotation(r, name))
			}
		}
	}
	for _, status := range s.Status.Groups {
		alerts = append(alerts, ofGroupStatus(status)...)
	}
	byDeadline := func(a, b interruption.Drain) int { return a.Wait.Deadline.Compare(b.Wait.Deadline) }
	for _, d := range slices.SortedStableFunc(slices.Values(s.Drains), byDeadline) {
		alerts = append(alerts, ofDrain(d)...)
	}
	return merged(alerts)
}

func merged(all []Alert) (alerts []Alert) {
	for _, a := range all {
		i := slices.IndexFunc(alerts, func(other Alert) bool { return other.Cause == a.Cause })
		if i < 0 {
			a.Message = fmt.Sprintf("%.*s", longestMessage, a.Message)
			alerts, i = append(alerts, a), len(alerts)
		}
		alerts[i].Groups = lists.With(alerts[i].Groups, a.Groups[0])
		if a.Kind == ApprovalNeeded {
			alerts[i].Commands = []advice.Command{advice.Run("approve", alerts[i].Groups...)}
		}
	}
	return alerts
}

// isPast is true of an ended rotation whose group needs nothing any more.
func (s State) isPast(r *rotation.Rotation) bool {
	status := s.Status.Of(r.Group)
	switch {
	case !r.Ended():
		return false
	case !s.Status.Has(r.Group):
		return true
	case status.Seen != r.ID || status.Outdated > 0 || status.State == rollout.Refused:
		return false
	}
	// A group with nothing outdated may still have a workload down, or the node that somebody asked to have replaced.
	onlyOutdated := r.Totals.Outdated > 0 && len(r.Problems) == 0 && status.State != rollout.DrainOnly &&
		!r.Scope.ForceRefresh && len(r.Scope.Instances) == 0
	return onlyOutdated || s.Now.Sub(r.EndedAt) >= unprovenFor
}

func (s State) ofRotation(r *rotation.Rotation, name string) Alert {
	a := Alert{
		Cause: name + " " + r.Group,
		Details: Details{
			Groups: []string{r.Group}, Kind: RotationBlocked, Rotation: r.ID,
			Message: "rotation " + r.ID + " has not got past what held the group up",
		},
		Commands: []advice.Command{advice.Run("status", r.Group)},
	}
	if strings.HasPrefix(name, badImage) {
		a.Cause = name
	}
	switch n := blockedNode(r, s.Now); {
	case r.Ended():
		a.Kind, a.Outcome, a.Code, a.Message = RotationEnded, string(r.Outcome), endCode(r), r.Summary
		a.Commands = append(a.Commands, advice.Run("history", r.Group, r.ID))
		a.Commands = append(a.Commands, s.retries(r)...)
	case name != blocked:
	case n != nil:
		a.Instance, a.Code, a.Message = n.Instance, n.Wait.Code, n.String()+": "+n.Wait.Sentence()
		a.Deadline, a.Then, a.Commands = n.Wait.Deadline, atTimeout(r, n), append(a.Commands, advice.ForNode(r, n)...)
	case r.CallFailure.Exists():
		a.Code, a.Message = r.CallFailure.Code, r.CallFailure.Sentence()
		a.Deadline, a.Then = r.CallFailure.Deadline, "the rotation is given up"
		a.Commands = append(a.Commands, advice.Run("doctor", r.Group))
	}
	return a
}

// retries are the commands that go on from an ended rotation.
func (s State) retries(r *rotation.Rotation) (commands []advice.Command) {
	situation := advice.Situation{Paused: s.Status.PauseReason().Exists(), Groups: s.Status.Groups, Now: s.Now}
	if r.Undo == nil || !r.Undo.BadTarget {
		commands = append(commands, situation.ToStart(advice.Run("rotate", r.Group)))
	}
	for _, skip := range lists.First(r.Skipped, 1) {
		commands = append(commands, situation.ForSkipped(r, skip)...)
	}
	return advice.Merged(commands)
}

func atTimeout(r *rotation.Rotation, n *replacement.Node) string {
	switch {
	case n.WillBeForced(&r.Policy) && n.MayBeForced():
		return "its pods are deleted"
	case r.Policy.OnDrainTimeout == policy.Stop:
		return "the rotation fails and is undone"
	}
	return "the node is skipped"
}

func ofGroupStatus(status rollout.GroupStatus) []Alert {
	a := Alert{
		Details:  Details{Groups: []string{status.Group}, Kind: GroupRefused, Code: status.Code, Message: status.Reason},
		Commands: []advice.Command{advice.Run("doctor", status.Group)},
	}
	switch {
	case status.State == rollout.AwaitingApproval:
		a.Kind, a.Cause = ApprovalNeeded, "approval "+cmp.Or(imageOf(status.Target), status.Target.String())
	case status.State == rollout.Refused:
		a.Cause = "refused " + string(status.Code) + " " + status.Group
	case status.StartFailure.Count >= startFailures:
		a.Cause, a.Code, a.Message = "start "+status.Group, rollout.StartFailed, status.StartFailure.Reason
	default:
		return nil
	}
	return []Alert{a}
}

// ofDrain gives a group one alert, since one budget can block every node of a scale-in.
func ofDrain(d interruption.Drain) []Alert {
	a := Alert{Details: Details{Groups: []string{d.Group}, Instance: d.Instance}}
	switch {
	case d.Result == "" && d.Alerted && !d.IsResting():
		a.Cause, a.Kind, a.Code, a.Message = "drain "+d.Group, DrainBlocked, d.Wait.Code, d.String()+": "+d.Wait.Sentence()
		a.Deadline, a.Then = d.Wait.Deadline, "what is left on the node is deleted"
		a.Commands = []advice.Command{advice.Run("status", d.Group)}
		if d.IsScheduled() {
			// This one can last for weeks, and must not hide a hook's.
			a.Cause, a.Message = "scheduled "+d.Group, words.Clauses(a.Message, d.Why)
			if !d.Warning.Final {
				a.Then = "EC2 may begin its maintenance"
			}
		}
	case EndsInAlert(d):
		a.Cause, a.Kind, a.Outcome, a.Code = "forced "+d.Group, DrainEnded, string(d.Result), d.BlockedCode
		a.Message, a.Commands = d.String()+": "+howItEnded(d), []advice.Command{advice.Run("history", d.Group)}
	default:
		return nil
	}
	return []Alert{a}
}

// isUnknown is true while one of the alert's groups cannot be read, which must not pass for good news.
func (s State) isUnknown(a Alert) bool {
	return (a.Kind == ApprovalNeeded || a.Kind == GroupRefused) &&
		slices.ContainsFunc(a.Groups, func(group string) bool { return !s.Status.Of(group).UnreadSince.IsZero() })
}

// resolution says what has become of an alert that no longer applies.
func (s State) resolution(a Alert) string {
	group := a.Groups[0]
	if a.Kind == DrainBlocked {
		for _, d := range s.Drains {
			if d.Group == group && d.Alerted && d.Result != "" {
				return fmt.Sprintf("the drain of %s has ended: %s", d, howItEnded(d))
			}
		}
		return "the drain is blocked no longer"
	}
	status := s.Status.Of(group)
	for i := range s.Rotations {
		switch r := &s.Rotations[i]; {
		case r.Group != group:
		case !r.Ended():
			return "rotation " + r.ID + " is under way"
		case r.ID != status.Seen && s.Status.Has(group):
			return fmt.Sprintf("rotation %s has ended %s", r.ID, r.Outcome)
		}
	}
	return "the group is " + cmp.Or(string(status.State), "not enrolled")
}
