package rotation

import (
	"fmt"
	"strings"
	"time"

	"github.com/noderoll/noderoll/internal/capacity"
	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/words"
)

// The reasons why a rotation with no node in flight has not ended.
const (
	GroupSettling       reason.Code = "GroupSettling"
	WorkloadRecovering  reason.Code = "WorkloadRecovering"
	NodeNotSelectable   reason.Code = "NodeNotSelectable"
	InstanceUndescribed reason.Code = "InstanceUndescribed"
	NewInstanceStarting reason.Code = "NewInstanceStarting"
)

const (
	// endTopic gives all of those reasons one deadline.
	endTopic reason.Topic = "end"
	// longestSettling covers noderoll's own fixed waits, however short the policy's timeouts are.
	longestSettling = 10 * fleet.ReadLag
)

// AwaitEnd reports whether nothing is left to do but clean up. If something is, and no node is in flight, the
// rotation's wait says what.
func AwaitEnd(v *View) (next Rotation, over bool) {
	d := v.draft()
	if canStart := CanStart(v); canStart || CanRelaunch(v) || len(v.nodes()) > 0 {
		// If a node could start, the wait is that of a closed gate, and belongs to Start.
		if d.Wait.For == endTopic || !canStart {
			d.Wait = reason.Wait{}
		}
		return d.Rotation, false
	}
	if why := queued(v); why.Exists() {
		awaitOthers(d, why)
		return d.Rotation, false
	}
	if bake := nextBake(&v.Rotation); bake > 0 {
		d.Wait = bakeWait(&v.Rotation, bake)
		return d.Rotation, false
	}
	why := unfinished(v)
	if !why.Exists() {
		return d.Rotation, true
	}
	var grace time.Duration
	for _, disruption := range v.Disruptions {
		grace = max(grace, disruption.Grace+2*disruption.Startup)
	}
	d.Wait = d.clock().WaitFor(endTopic, d.Wait, why, d.Policy.ReadyTimeout.Duration+grace+longestSettling)
	if d.clock().Expired(d.Wait) {
		d.report("gave up " + why.Message)
		return d.Rotation, true
	}
	return d.Rotation, false
}

func unfinished(v *View) reason.Reason {
	if ids := stranded(v); len(ids) > 0 {
		return reason.New(WorkloadRecovering, "waiting for %s to be back on nodes that it works on", ids[0])
	}
	if v.rival() == "" && !v.capacity().Settled() {
		return reason.New(GroupSettling, "waiting for the group to settle at the size that its owner set")
	}
	for _, disruption := range v.Disruptions {
		if !overdue(v, disruption) {
			return reason.New(WorkloadRecovering, "waiting for %s to have its moved pods Ready", disruption.Workload)
		}
	}
	if v.Suspect.Exists() || v.Undo != nil {
		return v.Suspect.Reason
	}
	if len(outdatedWarm(v)) > 0 {
		return warmPoolGate(v)
	}
	if left := candidates(v); len(left) > 0 {
		return reason.New(NodeNotSelectable, "waiting for the turn of %s, which is %s", left[0].Name(), left[0].State)
	}
	for _, m := range v.Members.All {
		if m.LaunchedAt.IsZero() && !m.State.Leaving() {
			return reason.New(InstanceUndescribed, "waiting for EC2 to say which image %s runs", m.ID)
		}
	}
	if starting := newInstances(v); len(starting) > 0 && v.UndoLog.Claimed && !v.UndoLog.Desired.Stuck {
		return reason.New(NewInstanceStarting, "waiting for the new instance %s to be usable", starting[0].ID)
	}
	return reason.Reason{}
}

// Restoration is what to put back on the group.
type Restoration struct {
	Resume []string
	// Max is the maximum size to set, if SetMax.
	Max    int
	SetMax bool
	// WarmPool is the owner's settings, or nil.
	WarmPool *fleet.WarmPool
	// Release removes the rotation's tag.
	Release bool
}

// Restore says what to put back on the group, and reports as problems what cannot be.
func Restore(v *View) (Rotation, Restoration) {
	d, log := v.draft(), v.UndoLog
	restoration := Restoration{
		Resume: log.Suspended, WarmPool: v.capacity().RestoredWarmPool(), Release: log.Claimed,
	}
	d.Leftovers = capacity.Leftovers{Rebalance: leavesZonesUneven(v)}
	if owner := log.Desired.Owner; log.Desired.Expected > owner {
		d.Leftovers.Desired = &capacity.Raised{Owner: owner, Left: log.Desired.Expected}
	}
	if owner := log.Desired.Owner; log.Desired.Expected != owner {
		d.report(fmt.Sprintf("desired capacity is %d, and was %d: the next rotation puts that right", v.ASG.Desired, owner))
	}
	if d.Leftovers.Rebalance {
		restoration.Resume = lists.Without(log.Suspended, fleet.AZRebalance)
		d.report("AZRebalance stays suspended: the zones are uneven, so it would end an instance of its own choice; " +
			"the next rotation evens them out and resumes it")
	}
	restoration.Max, d.UndoLog = v.capacity().RestoredMax()
	restoration.SetMax = restoration.Max != v.ASG.Max
	if raised := d.UndoLog.Max; raised != log.Max && restoration.Max != raised.Owner {
		d.Leftovers.Max = &capacity.Raised{Owner: raised.Owner, Left: restoration.Max}
		d.report(fmt.Sprintf("the maximum size is %d, and was %d: desired capacity is above that now", restoration.Max,
			raised.Owner))
	}
	if nodes := TaintedNodes(v); len(nodes) > 0 {
		d.report(fmt.Sprintf("the taint %s keeps pods off %s, until replaced", cluster.BadImageTaint, words.Some(nodes)))
	}
	return d.Rotation, restoration
}

// Conclude sets the outcome from what the reading shows.
func Conclude(v *View) Rotation {
	d, outdated := v.draft(), v.Members.Outdated()
	down := stranded(v)
	for _, disruption := range v.Disruptions {
		if !disruption.Expected {
			down = lists.With(down, disruption.Workload)
		}
	}
	for _, id := range down {
		d.report(id.String() + " has fewer Ready pods than before it was moved")
	}
	for _, m := range outdated {
		if m.State.InStandby() {
			d.report(m.ID + " is outdated and in Standby, where somebody else put it; it was left alone")
		}
	}
	d.Skipped = lists.Where(d.Skipped, func(s Skip) bool {
		member := v.Members.Get(s.Instance)
		return member != nil && member.Outdated != ""
	})
	switch {
	case d.Undo != nil:
		d.Outcome = d.Undo.Outcome
	case len(outdated) > 0 || len(d.Problems) > 0:
		d.Outcome = Incomplete
	default:
		d.Outcome = Succeeded
	}
	summarize(d, len(outdated), down)
	// The rotations that go on still need to know which workloads this one has moved.
	d.Launches, d.Listing, d.Trials, d.Suspect = nil, Listing{}, d.Trials.WithoutProofs(), reason.Wait{}
	return ended(d)
}

// summarize leads with the workloads that the rotation has affected.
func summarize(d *draft, outdated int, down []cluster.WorkloadID) {
	var affected, cause, skipped, problem string
	if len(down) > 0 {
		affected = "still short of Ready pods: " + words.Some(down)
	}
	if d.Undo != nil && len(d.Undo.Recall.Back) > 0 {
		affected = words.Clauses(affected, "failed and brought back: "+words.Some(d.Undo.Recall.Back))
	}
	progress := "replaced " + words.Count(d.Totals.Replaced, "node")
	if outdated > 0 {
		progress += fmt.Sprintf(", %d still outdated", outdated)
	}
	if d.Undo != nil {
		cause = strings.TrimSuffix(d.Undo.Reason, ".")
	} else if len(d.Skipped) > 0 {
		skipped = "skipped " + d.Skipped[0].Reason
	}
	if len(d.Problems) > 0 {
		problem = d.Problems[0]
	}
	d.Summary = words.Clauses(affected, cause, progress, skipped, problem)
	if d.Outcome != Succeeded {
		d.Gist = words.Clauses(affected, cause, progress)
	}
}

func ended(d *draft) Rotation {
	d.EndedAt, d.Paused, d.Wait, d.CallFailure = d.now(), false, reason.Wait{}, reason.Wait{}
	return d.Rotation
}

// GroupDeleted ends a rotation whose group has been deleted: there is nothing left to put back.
func GroupDeleted(r Rotation, now time.Time) Rotation {
	d := blindDraft(r, now)
	d.Outcome, d.Summary, d.InFlight = Failed, "the group was deleted during the rotation", nil
	return ended(d)
}
