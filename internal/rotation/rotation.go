// Package rotation makes the decisions about one group: which nodes go when, what holds them back, and how it ends.
//
// A decision is a function from a View, which is a stored Rotation beside a reading, to values: the rotation's next
// state, and any calls to make. It makes no call, reads no clock and changes nothing that it was given.
package rotation

import (
	"bytes"
	"encoding/json"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/capacity"
	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/drain"
	"github.com/noderoll/noderoll/internal/drift"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/replacement"
	"github.com/noderoll/noderoll/internal/trial"
)

// Rotation is the stored state of one attempt to bring a group up to date. Every list in it is bounded by the
// nodes in flight or by a constant, never by the size of the fleet.
type Rotation struct {
	ID    string `json:"id"`
	Group string `json:"group"`
	// Runner says where the rotation runs, such as "stack noderoll" or "a local run".
	Runner      string `json:"runner"`
	RequestedBy string `json:"requestedBy,omitempty"`
	// Request is the same for the rotations that one request has started, if it started several.
	Request   string        `json:"request,omitempty"`
	Policy    policy.Policy `json:"policy"`
	Scope     drift.Scope   `json:"scope,omitzero"`
	StartedAt time.Time     `json:"startedAt"`
	// OutdatedSince is when the group was first known to be outdated, which a retry inherits.
	OutdatedSince time.Time `json:"outdatedSince,omitzero"`
	// ChangedAt is when anything but the lease last changed.
	ChangedAt time.Time `json:"changedAt"`
	EndedAt   time.Time `json:"endedAt,omitzero"`
	Lease     Lease     `json:"lease,omitzero"`

	Target      fleet.Spec `json:"target"`
	TargetSince time.Time  `json:"targetSince"`
	// NewImage is set if the target brings an image that some outdated node lacks.
	NewImage bool `json:"newImage,omitempty"`
	// EarlierImages are those that the group ran before its last change of image, and could go back to.
	EarlierImages []string   `json:"earlierImages,omitempty"`
	Withdrawal    Withdrawal `json:"withdrawal,omitzero"`
	// AskedAt is when somebody last asked for this target, which lifts the holds from before then.
	AskedAt time.Time `json:"askedAt,omitzero"`
	// Pinned is set when only the target that it started with was approved.
	Pinned bool `json:"pinned,omitempty"`

	// Undo is set once the rotation has given up and is putting things back.
	Undo *Undo `json:"undo,omitempty"`
	// Outcome is empty until the rotation has ended. Summary then says how it went, and Gist is the part of that
	// which Totals, Skipped and Problems do not repeat.
	Outcome Outcome `json:"outcome,omitempty"`
	Summary string  `json:"summary,omitempty"`
	Gist    string  `json:"gist,omitempty"`
	// Paused is set once a pause has been acknowledged: nothing is evicted or terminated.
	Paused bool `json:"paused,omitempty"`
	// Wait is what the rotation as a whole waits for. Each node in flight has a wait of its own.
	Wait reason.Wait `json:"wait,omitzero"`
	// CallFailure is a call that keeps failing. Its topic is the step's name.
	CallFailure reason.Wait `json:"trouble,omitzero"`
	// Resumed is the end of the last pause or outage. No deadline counts from before it.
	Resumed time.Time `json:"resumed,omitzero"`
	// LaunchError is what Auto Scaling last said of a launch that failed, while one is outstanding.
	LaunchError string `json:"launchError,omitempty"`
	// LaunchFailed stays set once there has been such an error.
	LaunchFailed bool  `json:"launchFailed,omitempty"`
	Share        Share `json:"share,omitzero"`
	// MostSlots is the most that a share has ever allowed, if that is more than the policy's own.
	MostSlots int `json:"mostSlots,omitempty"`

	// InFlight also holds the nodes that have ended in this step, until they are stored on their own.
	InFlight []replacement.Node `json:"moves,omitempty"`
	Totals   Totals             `json:"totals"`
	// Skipped holds the nodes that were given up on.
	Skipped []Skip `json:"skipped,omitempty"`
	// Orders are those that the rotation has carried out, oldest first.
	Orders []Order `json:"orders,omitempty"`
	// Notices are the latest things that an operator should know, such as a change of target.
	Notices []Notice `json:"notices,omitempty"`
	// Problems keep the rotation from counting as a success.
	Problems []string `json:"problems,omitempty"`

	// Alerted names the alerts that have been given, by this rotation or by those that it retries.
	Alerted []string `json:"alerted,omitempty"`

	Launches []Launch `json:"launches,omitempty"`
	Booted   Booted   `json:"booted,omitzero"`
	// Trials says which workloads have been moved, and which have been Ready on the target.
	Trials trial.Record `json:"trials,omitempty"`
	// Suspect is a moved pod that is crashing, and may yet recover. No other is moved meanwhile.
	Suspect reason.Wait `json:"suspect,omitzero"`
	// ExcusedCrashes is how often it had crashed while other moved workloads were still starting.
	ExcusedCrashes int32 `json:"excusedCrashes,omitempty"`
	// BlockedBefore holds the workloads that kept the previous rotation from draining a node.
	BlockedBefore []cluster.WorkloadID `json:"blockedBefore,omitempty"`
	Canary        Canary               `json:"canary,omitzero"`
	Listing       Listing              `json:"survey,omitzero"`
	// ServingBalancers holds the attached load balancers that have been seen with a healthy target.
	ServingBalancers []fleet.Balancer `json:"served,omitempty"`
	// LastTermination is where the policy's nodeInterval counts from.
	LastTermination time.Time `json:"lastTermination,omitzero"`

	// Weight is the most capacity units that one of the group's instances counts for. It is zero without weights.
	Weight int `json:"weight,omitempty"`
	// Overshoot is how many units a launch can add beyond those asked for. It is zero unless weights differ.
	Overshoot int `json:"overshoot,omitempty"`
	// WarmUntil is when the warm pool was first seen to be empty. An outdated launch from before then came from there.
	WarmUntil time.Time `json:"warmUntil,omitzero"`

	UndoLog capacity.UndoLog `json:"footprint"`
	// Leftovers are set at the end.
	Leftovers capacity.Leftovers `json:"leftovers,omitzero"`

	// Format1Disruptions are set only in an item of format 1, until Migrate moves them to the cluster's ledger.
	Format1Disruptions []drain.Disruption `json:"recovering,omitempty"`
}

// TimeToPatch is how long the group was outdated. It is zero unless this rotation ended that, and recorded its start.
func (r *Rotation) TimeToPatch() time.Duration {
	if r.Outcome != Succeeded || r.OutdatedSince.IsZero() {
		return 0
	}
	return r.EndedAt.Sub(r.OutdatedSince)
}

// Lease makes one execution the only writer of a rotation.
type Lease struct {
	Execution string `json:"execution"`
	// Expires is zero until the execution has run a step for this rotation.
	Expires time.Time `json:"expires,omitzero"`
	// NotBefore is when a handler of the previous execution can no longer be running.
	NotBefore time.Time `json:"notBefore,omitzero"`
	// Count is how many executions the rotation has had.
	Count int `json:"count"`
}

// Outcome is how a rotation ended.
type Outcome string

// The outcomes.
const (
	Succeeded  Outcome = "Succeeded"
	Incomplete Outcome = "Incomplete"
	Failed     Outcome = "Failed"
	Aborted    Outcome = "Aborted"
	// Deferred: a window, a freeze or an instance refresh holds the rest back for a later rotation.
	Deferred Outcome = "Deferred"
)

// Undo says why a rotation is putting things back, and how it will end.
type Undo struct {
	Outcome Outcome     `json:"outcome"`
	Code    reason.Code `json:"code,omitempty"`
	Reason  string      `json:"reason"`
	Since   time.Time   `json:"since"`
	// BadTarget is set when the fault lies with the image or template.
	BadTarget bool   `json:"badTarget,omitempty"`
	Recall    Recall `json:"recall,omitzero"`
}

// Totals count the group's nodes.
type Totals struct {
	Desired int `json:"desired"`
	// Outdated is how many outdated instances are left, those in flight and skipped included.
	Outdated int `json:"outdated"`
	Replaced int `json:"replaced"`
	// Slots is how many nodes may be in flight at once.
	Slots     int `json:"places"`
	Evictions int `json:"evictions"`
	// Held sums, over the replaced nodes, the time from selection to termination.
	Held time.Duration `json:"held,omitempty"`
	// Recovering is how many moved workloads were not back at the last drain.
	Recovering int `json:"recovering,omitempty"`
}

// Percent is the share of desired capacity that is up to date, to the nearest whole percent.
func (t Totals) Percent() int {
	if t.Desired == 0 {
		return 100
	}
	return max(0, (200*(t.Desired-t.Outdated)+t.Desired)/(2*t.Desired))
}

// Skip is a node that the rotation gave up on.
type Skip struct {
	Instance string      `json:"instance"`
	Code     reason.Code `json:"code,omitempty"`
	Reason   string      `json:"reason"`
	// Workload is the one that blocked the node, if one did.
	Workload cluster.WorkloadID `json:"workload,omitempty"`
	// HeldByPods is set if a pod or its data kept the node, so that force would help.
	HeldByPods bool `json:"heldByPods,omitempty"`
	// Unstarted is set if the node was never selected. Each listing looks at such a node again.
	Unstarted bool `json:"unstarted,omitempty"`
}

// Notice is something that happened, in words.
type Notice struct {
	At   time.Time `json:"at"`
	Text string    `json:"text"`
}

// SetDefaults comes before a stored rotation is read, so that a policy key that it lacks gets its default.
func (r *Rotation) SetDefaults() { r.Policy = policy.Default() }

// Ended reports whether the rotation is over.
func (r *Rotation) Ended() bool { return r.Outcome != "" }

// IsOpen is true of a rotation that exists and has not ended.
func (r *Rotation) IsOpen() bool { return r != nil && !r.Ended() }

// Claim is the value of the tag that keeps other runners off the group.
func (r *Rotation) Claim() string { return r.ID + " by " + r.Runner }

// Node finds an instance in flight, or is nil.
func (r *Rotation) Node(instance string) *replacement.Node {
	for i := range r.InFlight {
		if n := &r.InFlight[i]; n.Result == "" && n.Instance == instance {
			return n
		}
	}
	return nil
}

// Count is how many nodes are in the phase.
func (r *Rotation) Count(phase replacement.Phase) int { return len(r.nodes(phase)) }

// nodes lists those that have not ended and are in one of the phases, or in any phase if none is given.
func (r *Rotation) nodes(phases ...replacement.Phase) []*replacement.Node {
	var nodes []*replacement.Node
	for i := range r.InFlight {
		if n := &r.InFlight[i]; n.Result == "" && (len(phases) == 0 || slices.Contains(phases, n.Phase)) {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

// running lists the nodes in flight whose instance has not been terminated.
func (r *Rotation) running() []*replacement.Node {
	return slices.DeleteFunc(r.nodes(), (*replacement.Node).IsTerminated)
}

func (r *Rotation) clock(now time.Time) reason.Clock {
	return reason.Clock{Now: now, Resumed: r.Resumed}
}

// limits are maxSurge and maxUnavailable in nodes, for the owner's desired capacity. With weights the policy is in
// capacity units: every node counts as the heaviest, a stated surge leaves room for an overshoot, and one may
// always go.
func (r *Rotation) limits() (surge, unavailable int) {
	surge, unavailable = r.Policy.Limits(r.UndoLog.Desired.Owner)
	if surge == 0 {
		return 0, max(unavailable/r.weight(), min(unavailable, 1))
	}
	if r.Policy.MaxSurge != policy.Auto {
		surge -= r.Overshoot
	}
	return max(surge/r.weight(), 1), unavailable / r.weight()
}

func (r *Rotation) weight() int { return max(1, r.Weight) }

// OnlyAwaitsBatchWork is true while every node in flight waits for pods that will end by themselves.
func (r *Rotation) OnlyAwaitsBatchWork() bool {
	nodes := r.nodes()
	return len(nodes) > 0 && !slices.ContainsFunc(nodes, func(n *replacement.Node) bool { return !n.Wait.Routine })
}

// Equal reports whether the two would be stored alike.
func (r *Rotation) Equal(other *Rotation) bool {
	a, errA := json.Marshal(r)
	b, errB := json.Marshal(other)
	return errA == nil && errB == nil && bytes.Equal(a, b)
}

// Migrate moves what format 1 kept in the rotation to the cluster's ledger. Store the ledger first: a repeat adds
// nothing twice.
func Migrate(r Rotation, ledger drain.Ledger) (Rotation, drain.Ledger) {
	for _, d := range r.Format1Disruptions {
		d.Lacking = r.Listing.Lacking[d.Workload]
		ledger = ledger.With(d, r.ID)
	}
	r.Format1Disruptions = nil
	return r, ledger
}
