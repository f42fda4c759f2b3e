// Package replacement is the life cycle of one node on its way out of a group. lifecycle.go has the phases and their
// legal transitions. Each phase has a function that takes the node and some facts, and returns a Decision.
package replacement

import (
	"cmp"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/capacity"
	"github.com/noderoll/noderoll/internal/drift"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/reason"
)

// Node is one node being replaced. It is stored in its rotation while in flight, and on its own once it has ended.
type Node struct {
	Instance string `json:"instance"`
	// Name is empty for an instance that never joined the cluster.
	Name string `json:"node,omitempty"`
	Zone string `json:"zone"`
	// ZoneBound is set if a pod's volume keeps the pod in that zone.
	ZoneBound bool `json:"zoneBound,omitempty"`
	// Image is the one that the instance ran.
	Image string `json:"image,omitempty"`
	// Why says what makes the instance outdated.
	Why      string            `json:"why"`
	Strategy capacity.Strategy `json:"way"`
	Phase    Phase             `json:"stage"`
	// Replacement is the new instance that takes this one's place.
	Replacement string `json:"replacement,omitempty"`
	// Since is where the phase's deadline counts from: its start, or the last progress of a drain.
	Since time.Time   `json:"since"`
	Wait  reason.Wait `json:"wait,omitzero"`
	Times Times       `json:"times"`

	// Pods is how many pods have yet to leave.
	Pods int `json:"pods,omitempty"`
	// ThrottledAt is when the last pass of the drain was throttled, if it was.
	ThrottledAt time.Time `json:"throttledAt,omitzero"`
	// HeadStartDone is set once a waiting node has no pod left that could go early.
	HeadStartDone bool `json:"emptied,omitempty"`
	// Returns counts the evictions of pods that arrived after the cordon.
	Returns int `json:"returns,omitempty"`
	// Hooks lists the points whose hook is over.
	Hooks []policy.HookPoint `json:"hooks,omitempty"`
	// Excluded is set before the node is taken out of the load balancers that controllers manage.
	Excluded bool `json:"excluded,omitempty"`
	Lap      Lap  `json:"lap,omitzero"`
	// Deregistering is set while a load balancer is finishing its requests to the node, and nothing else holds it up.
	Deregistering bool `json:"deregistering,omitempty"`
	// ForceOrdered is set if an operator has forced the node. ForcedAt is when its pods' deletion began.
	ForceOrdered bool      `json:"forceOrdered,omitempty"`
	ForcedAt     time.Time `json:"forcedAt,omitzero"`
	// Forced says what was deleted, left behind or not waited for.
	Forced []string `json:"forced,omitempty"`
	// Expendable lists the claims whose data may end with the node, as its pods said while they were there.
	Expendable []string `json:"expendable,omitempty"`
	// Blocked and BlockedCode say why the node was given up on.
	Blocked     string      `json:"blocked,omitempty"`
	BlockedCode reason.Code `json:"blockedCode,omitempty"`
	// LongestBlock is the longest wait, now over, that called for an operator.
	LongestBlock Block `json:"held,omitzero"`
	// Result is empty while the node is in flight.
	Result Result `json:"result,omitempty"`
}

// Block is a wait that called for an operator, and has ended.
type Block struct {
	Code   reason.Code `json:"code,omitempty"`
	Reason string      `json:"reason"`
	Since  time.Time   `json:"since"`
	Until  time.Time   `json:"until"`
}

// Times are when a node reached each milestone.
type Times struct {
	Selected   time.Time `json:"selected"`
	Cleared    time.Time `json:"cleared,omitzero"`
	Cordoned   time.Time `json:"cordoned,omitzero"`
	Drained    time.Time `json:"drained,omitzero"`
	Terminated time.Time `json:"terminated,omitzero"`
	Ended      time.Time `json:"ended,omitzero"`
}

// New starts a member's life cycle. requested is set if the group is launching its replacement already.
func New(m *drift.Member, strategy capacity.Strategy, requested bool, now time.Time) Node {
	phase := Waiting
	if strategy.Traits().Replacement == capacity.BeforeDrain && !requested {
		phase = Selected
	}
	return Node{
		Instance: m.ID, Name: m.NodeName(), Zone: m.Zone, Image: m.Source.Image, Why: cmp.Or(m.Outdated, "surplus"),
		Strategy: strategy, Phase: phase, Since: now, Times: Times{Selected: now},
	}
}

// String is the node's name, or the instance's ID if it has no node.
func (n Node) String() string { return cmp.Or(n.Name, n.Instance) }

// At reports whether the node is in one of the phases.
func (n Node) At(phases ...Phase) bool { return slices.Contains(phases, n.Phase) }

// IsSurplus is true of an instance that is removed with no replacement, and so does not count as replaced.
func (n Node) IsSurplus() bool { return n.Strategy.Traits().Replacement == capacity.Never }

// ScalesIn is true of a surplus instance whose removal brings the group back to its size. An undo goes on with it.
func (n Node) ScalesIn() bool { return n.IsSurplus() && n.Strategy.Traits().Decrements }

// WillBeForced is true if the pods that hold the node are deleted in the end, and its data given up.
func (n Node) WillBeForced(p *policy.Policy) bool {
	return (n.ForceOrdered || p.OnDrainTimeout == policy.Force) && !n.IsSurplus()
}

// MayBeForced is true while there are pods that force would delete.
func (n Node) MayBeForced() bool { return n.Pods > 0 && n.ForcedAt.IsZero() && !n.IsSurplus() }

// WithForced records things that were deleted, left behind or not waited for. The list is bounded, whatever keeps
// coming back to the node.
func (n Node) WithForced(notes ...string) Node {
	const most = 20
	for _, note := range notes {
		n.Forced = lists.First(lists.With(n.Forced, note), most)
	}
	return n
}

// WithBlockRemembered keeps, for the history, the wait that the node had before, if that called for an operator,
// is over, and is its longest so far.
func (n Node) WithBlockRemembered(before reason.Wait, now time.Time) Node {
	over := before.Fix != "" && (n.Wait.Fix == "" || !n.Wait.Since.Equal(before.Since))
	if over && now.Sub(before.Since) > max(time.Minute, n.LongestBlock.Until.Sub(n.LongestBlock.Since)) {
		n.LongestBlock = Block{Code: before.Code, Reason: before.Message, Since: before.Since, Until: now}
	}
	return n
}
