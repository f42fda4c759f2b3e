package rollout

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/rotation"
)

// ClusterStatus is what the sweep knows of the cluster. It is one item, so that groups are started by one conditional
// write. Nothing in it changes with the clock alone, so an idle sweep has nothing to write.
type ClusterStatus struct {
	// Groups are the enrolled ones, in the order that they are rotated in.
	Groups []GroupStatus `json:"groups,omitempty"`
	// Unenrolled names the groups that have the cluster's tag and could be enrolled, but are not.
	Unenrolled []string `json:"unenrolled,omitempty"`
	// Holds keep images back from every group.
	Holds []rotation.Hold `json:"badImages,omitempty"`
	// Pause is set while no rotation may start.
	Pause rotation.Order `json:"pause,omitzero"`
}

// GroupStatus is where one group stands.
type GroupStatus struct {
	Group string `json:"group"`
	State State  `json:"is"`
	// Code and Reason say why, and what to do. Until is when that ends by itself, if it does.
	Code   reason.Code `json:"code,omitempty"`
	Reason string      `json:"reason,omitempty"`
	Until  time.Time   `json:"until,omitzero"`
	// Note says why the policy's image is not being followed.
	Note string `json:"note,omitempty"`

	// Target is what a rotation would bring the group to.
	Target        fleet.Spec `json:"target,omitzero"`
	Outdated      int        `json:"outdated"`
	OutdatedSince time.Time  `json:"outdatedSince,omitzero"`
	// Retiring are the instances that have a scheduled event or are AtRisk, which the policy says to replace after a
	// rebalance recommendation.
	Retiring []string `json:"retiring,omitempty"`
	AtRisk   []string `json:"atRisk,omitempty"`
	// HeedsRebalance is set if the policy does anything about such a recommendation.
	HeedsRebalance bool `json:"heedsRebalance,omitempty"`

	// Asked is the last request event or approval, which lifts earlier holds and delays. noderoll rotate writes only the
	// rotation, and so records its request there. AskedFor takes both into account.
	Asked    Request     `json:"asked,omitzero"`
	Approved *fleet.Spec `json:"approved,omitempty"`
	// Starting is set from when a sweep chooses the group until its rotation is stored.
	Starting *Start `json:"turn,omitempty"`
	// Upgrade is the last image that noderoll set out to publish for the group.
	Upgrade *Upgrade `json:"upgrade,omitempty"`

	// Seen is the last ended rotation that has been taken into account, and Failures how many in a row fell short.
	Seen     string `json:"seen,omitempty"`
	Failures int    `json:"failures,omitempty"`
	// StartFailure is why the last start came to nothing.
	StartFailure StartFailure `json:"setback,omitzero"`
	// UnreadSince is when reads of the group began to fail.
	UnreadSince time.Time `json:"unreadSince,omitzero"`
}

// State is a group's status in a word or two.
type State string

// The states.
const (
	UpToDate State = "current"
	Rotating State = "rotating"
	// Queued: other groups come first.
	Queued State = "queued"
	// Postponed: for a window, a retry's delay, or somebody else's work on the group.
	Postponed State = "postponed"
	// Held: its target failed or was aborted, and is not tried again unasked.
	Held             State = "held"
	AwaitingApproval State = "awaiting approval"
	Observed         State = "observed"
	DrainOnly        State = "drain only"
	// Refused: the group or its policy is at fault.
	Refused State = "refused"
)

// Request is somebody's wish for a rotation.
type Request struct {
	By string    `json:"by,omitempty"`
	At time.Time `json:"at"`
}

// Start is a sweep's choice of a group, which counts towards MaxGroups.
type Start struct {
	At time.Time `json:"at"`
	// After is the ID of the group's previous rotation.
	After string `json:"after,omitempty"`
}

// StartFailure is a failure to start a rotation.
type StartFailure struct {
	Reason string    `json:"reason"`
	At     time.Time `json:"at"`
	// Count is how many there have been in a row.
	Count int `json:"count"`
}

// Of is a group's status. For a group that is not known, only the name is set.
func (c ClusterStatus) Of(group string) GroupStatus {
	if i := c.index(group); i >= 0 {
		return c.Groups[i]
	}
	return GroupStatus{Group: group}
}

// With replaces or adds one group's status. One that has only a name is not added.
func (c ClusterStatus) With(status GroupStatus) ClusterStatus {
	c.Groups = slices.Clone(c.Groups)
	if i := c.index(status.Group); i >= 0 {
		c.Groups[i] = status
	} else if !reflect.DeepEqual(status, GroupStatus{Group: status.Group}) {
		c.Groups = append(c.Groups, status)
	}
	return c
}

// PauseReason exists while the cluster is paused.
func (c ClusterStatus) PauseReason() reason.Reason {
	if c.Pause.Command == "" {
		return reason.Reason{}
	}
	return reason.New(rotation.PausedByOperator, "the cluster is paused by %s, until resume --all", c.Pause.Who())
}

// AnyQueued reports whether some group waits only for others.
func (c ClusterStatus) AnyQueued() bool {
	return slices.ContainsFunc(c.Groups, func(g GroupStatus) bool { return g.State == Queued })
}

func (c ClusterStatus) index(group string) int {
	return slices.IndexFunc(c.Groups, func(g GroupStatus) bool { return g.Group == group })
}

func (g GroupStatus) in(state State, why reason.Reason) GroupStatus {
	g.State, g.Code, g.Reason, g.Until = state, why.Code, why.Message, time.Time{}
	return g
}

// WithStartFailure postpones a group whose rotation could not start.
func (g GroupStatus) WithStartFailure(failure error, now time.Time) GroupStatus {
	why := reason.New(StartFailed, "its rotation could not start: %v", failure)
	g.Starting, g.StartFailure = nil, StartFailure{Reason: why.Message, At: now, Count: g.StartFailure.Count + 1}
	return g.in(Postponed, why)
}

// WithRequest notes a request. The request's own time counts, so that a repeat lifts no hold that began after it.
func (g GroupStatus) WithRequest(request Request) GroupStatus {
	if request.At.After(g.Asked.At) {
		g.Asked = request
	}
	return g
}

// WithRetiring finds which of the group's instances are retiring. If the scheduled events are nil, because they could
// not be read, those that were still are.
func (g GroupStatus) WithRetiring(group *fleet.Group, scheduled map[string]fleet.ScheduledEvent) GroupStatus {
	was := g
	g.Retiring, g.AtRisk = nil, nil
	for _, instance := range group.Instances {
		_, hasEvent := scheduled[instance.ID]
		switch {
		case instance.State.Leaving():
		case slices.Contains(was.AtRisk, instance.ID):
			g.Retiring, g.AtRisk = append(g.Retiring, instance.ID), append(g.AtRisk, instance.ID)
		case hasEvent, scheduled == nil && slices.Contains(was.Retiring, instance.ID):
			g.Retiring = append(g.Retiring, instance.ID)
		}
	}
	return g
}

// OutdatedSinceFor is when the group became outdated, as a new rotation that follows last is to record.
func (g GroupStatus) OutdatedSinceFor(r, last *rotation.Rotation) time.Time {
	switch {
	case last == nil || last.ID == g.Seen:
		return cmp.Or(g.OutdatedSince, r.StartedAt)
	// No sweep has looked since the last rotation ended, as none ever does for a local run.
	case last.Outcome != rotation.Succeeded && last.Target.Same(r.Target):
		return cmp.Or(last.OutdatedSince, last.StartedAt)
	case last.Outcome != rotation.Succeeded:
		return cmp.Or(g.OutdatedSince, r.StartedAt)
	}
	return r.StartedAt
}
