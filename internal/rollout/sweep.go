// Package rollout makes the decisions about the cluster as a whole: which groups are rotated next, and which images
// are held back. It makes no call and reads no clock.
package rollout

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/noderoll/noderoll/internal/capacity"
	"github.com/noderoll/noderoll/internal/drift"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/rotation"
)

// unreadTimeout is how long a group that cannot be read keeps its place in the order.
const unreadTimeout = 30 * time.Minute

// The reasons why an outdated group is not being rotated.
const (
	GroupUnreadable reason.Code = "GroupUnreadable"
	ObserveOnly     reason.Code = "ObserveOnly"
	DrainsOnly      reason.Code = "DrainsOnly"
	NeedsApproval   reason.Code = "NeedsApproval"
	StartFailed     reason.Code = "StartFailed"
	RetryDelay      reason.Code = "RetryDelay"
	TargetFailed    reason.Code = "TargetFailed"
	TargetAborted   reason.Code = "TargetAborted"
)

// UndoingLeftovers is the reason of a rotation that replaces nothing, and only undoes what the last one left.
const UndoingLeftovers reason.Code = "UndoingLeftovers"

// Finding is what was read of one enrolled group. Of one that is being rotated, only the first four fields are.
type Finding struct {
	Group            string
	Policy           policy.Policy
	Retiring, AtRisk []string
	// Unread is the error that cut the reading short, Refusal why the group cannot be rotated, and Busy who else is at
	// work on the group.
	Unread, Refusal, Busy reason.Reason
	Target                fleet.Spec
	// Members counts its instances, and Outdated those that Target outdates.
	Members, Outdated int
	// NewImages are those that replacing the outdated instances would bring into the group.
	NewImages []string
	// Upgrade is the image to publish when the group starts. Note says why there is none.
	Upgrade *Upgrade
	Note    string
	// Leftovers are what its last rotation has yet to undo. EvenZones is set if AZRebalance would do nothing now.
	Leftovers capacity.Leftovers
	EvenZones bool
	// UndoOnly is set by Decide if the group is started only to undo its leftovers.
	UndoOnly bool
}

// WithMembers fills in what is outdated.
func (f Finding) WithMembers(target fleet.Spec, members drift.Members) Finding {
	f.Target, f.Outdated = target, len(members.Outdated())
	f.Members = len(members.Where(func(m *drift.Member) bool { return !m.State.Leaving() }))
	f.NewImages = members.NewImages(target)
	return f
}

// Sweep is what is stored when a sweep looks at the cluster.
type Sweep struct {
	Status ClusterStatus
	// Rotations holds each group's latest, read after Status.
	Rotations map[string]*rotation.Rotation
	// Limit is how many groups may be rotated at once, or zero for no limit.
	Limit int
	// StartTimeout is how long a sweep that chose a group can still be running.
	StartTimeout time.Duration
	Now          time.Time
}

// Decide returns the cluster's next status, and the findings of the groups to start.
func (s Sweep) Decide(findings []Finding) (next ClusterStatus, start []Finding) {
	findings = slices.SortedFunc(slices.Values(findings), func(a, b Finding) int { return a.turn().compare(b.turn()) })
	s.Status = s.withEndings(findings)
	next = ClusterStatus{Holds: s.Status.Holds, Pause: s.Status.Pause}
	// everyone is what all the groups from here on wait for, whatever their groupOrder.
	active, everyone := s.active(), s.recalling()
	counted := lists.Where(active, func(group string) bool { return countsTowardsLimit(s.Rotations[group]) })
	var turns []turn
	for _, r := range s.Rotations {
		if r.IsOpen() {
			turns = append(turns, turnOf(r))
		}
	}
	for i, f := range findings {
		status := s.Status.Groups[i]
		if !s.starting(status) {
			status.Starting = nil
		}
		if slices.Contains(active, f.Group) {
			if !s.Rotations[f.Group].IsOpen() {
				turns = append(turns, f.turn())
			}
			next.Groups = append(next.Groups, s.rotating(status))
			continue
		}
		status, f = s.assess(status, f)
		switch first := firstAhead(turns, &f.Policy, status.Target, s.Now); {
		case status.State == Postponed && (f.Unread.Exists() || s.justFailedToStart(status) || s.justGaveWay(status)):
			// What may be a passing fault must not let a later group go first.
			retried := f.turn()
			retried.retried = true
			turns = append(turns, retried)
			if s.Limit > 0 {
				everyone = cmp.Or(everyone, retried.reason())
			}
		case status.State != Queued:
		case everyone.Exists():
			status = status.in(Queued, everyone)
		case first != nil:
			status = status.in(Queued, first.reason())
		case s.Limit > 0 && len(counted) >= s.Limit:
			status = status.in(Queued, reason.New(rotation.BehindOthers, "waiting for %s", strings.Join(counted, ", ")))
		default:
			status = status.in(Rotating, reason.Reason{})
			status.Starting, status.Upgrade = &Start{At: s.Now, After: s.lastID(f.Group)}, cmp.Or(f.Upgrade, status.Upgrade)
			counted, start, turns = append(counted, f.Group), append(start, f), append(turns, f.turn())
		}
		next.Groups = append(next.Groups, status)
	}
	return next, start
}

// recalling gives a reason while some rotation is bringing a failed workload back. Nothing else is moved meanwhile.
func (s Sweep) recalling() reason.Reason {
	for _, group := range slices.Sorted(maps.Keys(s.Rotations)) {
		if r := s.Rotations[group]; r.IsOpen() && r.Undo != nil && len(r.Undo.Recall.Workloads) > 0 {
			return reason.New(rotation.BehindOthers, "waiting for %s, which is bringing a failed workload back", group)
		}
	}
	return reason.Reason{}
}

func (s Sweep) justFailedToStart(status GroupStatus) bool {
	return status.StartFailure.Count == 1 && s.Now.Sub(status.StartFailure.At) < shortDelay
}

// justGaveWay is true of a group whose rotation another group's pause has deferred, until it is tried again.
func (s Sweep) justGaveWay(status GroupStatus) bool {
	last := s.Rotations[status.Group]
	return status.Code == RetryDelay && last.Undo != nil && last.Undo.Code == rotation.OtherGroupPaused
}

// starting is true while the sweep that chose the group may still be about to store its rotation.
func (s Sweep) starting(status GroupStatus) bool {
	start := status.Starting
	return start != nil && start.After == s.lastID(status.Group) && s.Now.Sub(start.At) <= s.StartTimeout
}

// active lists the groups that count towards the limit, whoever started their rotations.
func (s Sweep) active() []string {
	var groups []string
	for group, r := range s.Rotations {
		if r.IsOpen() {
			groups = append(groups, group)
		}
	}
	for _, status := range lists.Where(s.Status.Groups, s.starting) {
		groups = append(groups, status.Group)
	}
	slices.Sort(groups)
	return groups
}

func (s Sweep) lastID(group string) string {
	if r := s.Rotations[group]; r != nil {
		return r.ID
	}
	return ""
}

func (s Sweep) rotating(status GroupStatus) GroupStatus {
	if r := s.Rotations[status.Group]; r.IsOpen() {
		status.Target, status.Outdated, status.StartFailure = r.Target, r.Totals.Outdated, StartFailure{}
		status.OutdatedSince = cmp.Or(r.OutdatedSince, status.OutdatedSince, r.StartedAt)
	}
	return status.in(Rotating, reason.Reason{})
}

// assess gives the state of a group that is not being rotated. It is Queued if only other groups could be in its way.
func (s Sweep) assess(status GroupStatus, f Finding) (GroupStatus, Finding) {
	if f.Unread.Exists() {
		status.UnreadSince = cmp.Or(status.UnreadSince, s.Now)
		if s.Now.Sub(status.UnreadSince) >= unreadTimeout {
			return status.in(Refused, f.Unread), f
		}
		return status.in(Postponed, f.Unread), f
	}
	status.UnreadSince, status.Note = time.Time{}, f.Note
	if f.Policy.Mode == policy.DrainOnly {
		// Nothing of what an earlier mode has counted or begun applies.
		status = GroupStatus{Group: f.Group, Seen: status.Seen, Retiring: f.Retiring, HeedsRebalance: status.HeedsRebalance}
		return status.in(DrainOnly, reason.New(DrainsOnly, "its policy says to drain only")), f
	}
	// A refused group whose target could not be read keeps its last count.
	if f.Target.Source != (fleet.Source{}) || !f.Refusal.Exists() {
		status, f = s.withTarget(status, f)
	}
	if f.Refusal.Exists() {
		return status.in(Refused, f.Refusal), f
	}
	due := s.postponedOrQueued(status, f)
	switch hold := s.hold(status, f); {
	case status.Outdated == 0 && (!f.Leftovers.Any() || f.Policy.Mode == policy.Observe):
		status.Approved, status.Failures, status.StartFailure = nil, 0, StartFailure{}
		return status.in(UpToDate, reason.Reason{}), f
	case f.Policy.Mode == policy.Observe:
		return status.in(Observed, reason.New(ObserveOnly, "its policy says to observe only")), f
	case status.Outdated == 0:
		return due, f
	case hold.Exists():
		status = status.in(Held, hold)
	case f.Policy.Mode == policy.Approve && (status.Approved == nil || !status.Approved.Same(status.Target)):
		status = status.in(AwaitingApproval, reason.New(NeedsApproval, "%s needs approval", status.Target))
	default:
		return due, f
	}
	// Without launching an instance, a size can be put back but uneven zones cannot.
	undoable := f.Leftovers.Desired != nil || f.Leftovers.Max != nil || f.Leftovers.Rebalance && f.EvenZones
	if undoable && due.State == Queued {
		f.UndoOnly, f.Upgrade, due.Target = true, nil, f.Target
		return due, f
	}
	return status, f
}

// withTarget settles what the group is to be brought to. An upgrade that is held back gives way to other work.
func (s Sweep) withTarget(status GroupStatus, f Finding) (GroupStatus, Finding) {
	if f.Upgrade != nil && f.Outdated > 0 {
		if held := s.Status.HoldOn([]string{f.Upgrade.Image}, status.Asked.At); held.Exists() {
			f.Upgrade, status.Note = nil, held.Message
		}
	}
	status.Target, status.Outdated = f.Target, f.Outdated
	if f.Upgrade != nil {
		status.Target, status.Outdated = Upgraded(f.Target, f.Upgrade.From.Version, f.Upgrade.Image), f.Members
		f.NewImages = []string{f.Upgrade.Image}
	}
	status.OutdatedSince = cmp.Or(status.OutdatedSince, s.Now)
	if status.Outdated == 0 {
		status.OutdatedSince = time.Time{}
	}
	return status, f
}

func (s Sweep) postponedOrQueued(status GroupStatus, f Finding) GroupStatus {
	if paused := s.Status.PauseReason(); paused.Exists() {
		return status.in(Postponed, paused)
	}
	retry, why := s.retry(status)
	if !retry.After(s.Now) {
		retry, why = s.Now, reason.Reason{}
	}
	opening, closed := f.Policy.Opening(retry)
	if closed != "" {
		why = cmp.Or(why, reason.New(rotation.OutsideWindow, "%s", closed))
	}
	switch {
	case why.Exists():
		status = status.in(Postponed, why)
		status.Until = opening.UTC()
		return status
	case f.Busy.Exists():
		return status.in(Postponed, f.Busy)
	}
	return status.in(Queued, reason.Reason{})
}

// Prepare fits a rotation that is about to start to what the sweep chose, or says why the start is off.
func Prepare(r rotation.Rotation, last *rotation.Rotation, status GroupStatus, f Finding) (rotation.Rotation, error) {
	if !r.Target.Same(status.Target) {
		return r, fmt.Errorf("the target changed to %s as its turn came", r.Target)
	}
	r.OutdatedSince = status.OutdatedSinceFor(&r, last)
	r.Pinned, r.AskedAt = r.Policy.Mode == policy.Approve, status.AskedFor(r.Target, last)
	switch asked := status.Asked; {
	case f.UndoOnly:
		// The rotation ends as the last one did, so that whatever holds the group back still does.
		undo := rotation.Undo{Outcome: rotation.Incomplete, Code: UndoingLeftovers, Since: r.StartedAt}
		if last.Undo != nil && last.Target.Same(r.Target) {
			undo.Outcome, undo.BadTarget = last.Undo.Outcome, last.Undo.BadTarget
		}
		undo.Reason = "started only to undo what rotation " + last.ID + " left"
		r.Undo, r.Alerted = &undo, last.Alerted
	case last == nil && !asked.At.IsZero(), last != nil && asked.At.After(last.EndedAt):
		r.RequestedBy = cmp.Or(asked.By, "a request event")
	case last != nil && last.Outcome != rotation.Succeeded && last.Target.Same(r.Target):
		// Nobody needs the same alert on every retry.
		r.Alerted = last.Alerted
	}
	return r, nil
}
