package api

import (
	"time"

	"github.com/noderoll/noderoll/internal/capacity"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/replacement"
	"github.com/noderoll/noderoll/internal/rotation"
)

// Rotation is how a rotation stands, or how it ended.
type Rotation struct {
	ID          string        `json:"id"`
	Group       string        `json:"group"`
	Runner      string        `json:"runner"`
	RequestedBy string        `json:"requestedBy,omitempty"`
	Policy      policy.Policy `json:"policy"`
	Scope       Scope         `json:"scope,omitzero"`
	StartedAt   time.Time     `json:"startedAt"`
	ChangedAt   time.Time     `json:"changedAt"`
	EndedAt     time.Time     `json:"endedAt,omitzero"`
	Lease       Lease         `json:"lease,omitzero"`

	// SecondsToPatch runs from OutdatedSince, across retries, to the end of a rotation that succeeded.
	OutdatedSince  time.Time `json:"outdatedSince,omitzero"`
	SecondsToPatch int       `json:"secondsToPatch,omitempty"`

	Target      fleet.Spec `json:"target"`
	TargetSince time.Time  `json:"targetSince"`
	Pinned      bool       `json:"pinned,omitempty"`

	Undo    *Undo  `json:"undo,omitempty"`
	Outcome string `json:"outcome,omitempty"`
	Summary string `json:"summary,omitempty"`
	Paused  bool   `json:"paused,omitempty"`
	Wait    Wait   `json:"wait,omitzero"`
	// CallFailure is a call that keeps failing.
	CallFailure Wait   `json:"trouble,omitzero"`
	LaunchError string `json:"launchError,omitempty"`

	// Nodes are those in flight. In a history they also include those that have ended.
	Nodes    []Node   `json:"moves"`
	Totals   Totals   `json:"totals"`
	Skipped  []Skip   `json:"skipped,omitempty"`
	Orders   []Order  `json:"orders,omitempty"`
	Notices  []Notice `json:"notices,omitempty"`
	Problems []string `json:"problems,omitempty"`
	UndoLog  UndoLog  `json:"footprint"`
}

// Lease names the execution that drives a rotation.
type Lease struct {
	Execution string    `json:"execution"`
	Expires   time.Time `json:"expires,omitzero"`
	Count     int       `json:"count"`
}

// Undo says why a rotation is putting things back.
type Undo struct {
	Outcome   string      `json:"outcome"`
	Code      reason.Code `json:"code,omitempty"`
	Reason    string      `json:"reason"`
	Since     time.Time   `json:"since"`
	BadTarget bool        `json:"badTarget,omitempty"`
}

// Wait is why something stands still, what an operator can do, and when noderoll will stop waiting.
type Wait struct {
	For      string      `json:"for"`
	Code     reason.Code `json:"code,omitempty"`
	Reason   string      `json:"reason"`
	Remedy   string      `json:"remedy,omitempty"`
	Pod      string      `json:"pod,omitempty"`
	Workload string      `json:"workload,omitempty"`
	Instance string      `json:"instance,omitempty"`
	Since    time.Time   `json:"since"`
	Deadline time.Time   `json:"deadline"`
}

// Totals count a group's nodes.
type Totals struct {
	Desired   int `json:"desired"`
	Outdated  int `json:"outdated"`
	Replaced  int `json:"replaced"`
	Slots     int `json:"places"`
	Evictions int `json:"evictions"`
}

// Skip is a node that was given up on.
type Skip struct {
	Instance string      `json:"instance"`
	Code     reason.Code `json:"code,omitempty"`
	Reason   string      `json:"reason"`
}

// Order is something that an operator has asked of a rotation.
type Order struct {
	Action   string           `json:"action"`
	By       string           `json:"by,omitempty"`
	At       time.Time        `json:"at"`
	Instance string           `json:"instance,omitempty"`
	Node     string           `json:"node,omitempty"`
	Settings policy.Overrides `json:"settings,omitzero"`
}

// NewOrder describes a stored order.
func NewOrder(o rotation.Order) *Order {
	return &Order{Action: string(o.Command), By: o.By, At: o.At, Instance: o.Instance, Node: o.Node, Settings: o.Settings}
}

// Notice is something that happened, in words.
type Notice struct {
	At   time.Time `json:"at"`
	Text string    `json:"text"`
}

// UndoLog is what a person needs in order to put a group back by hand.
type UndoLog struct {
	Claimed   bool      `json:"claimed,omitempty"`
	Suspended []string  `json:"suspended,omitempty"`
	Desired   Size      `json:"desired"`
	Max       *Size     `json:"max,omitempty"`
	WarmPool  *WarmPool `json:"warmPool,omitempty"`
}

// WarmPool is the sizes that the owner gave a warm pool. MaxPrepared is -1 for the group's maximum size.
type WarmPool struct {
	Min         int `json:"min"`
	MaxPrepared int `json:"maxPrepared"`
}

// Size is the owner's value of a setting, and noderoll's.
type Size struct {
	Owner    int `json:"owner"`
	Noderoll int `json:"ours"`
}

// NewRotation describes a stored rotation, with these of its nodes.
func NewRotation(r *rotation.Rotation, nodes []replacement.Node) *Rotation {
	out := &Rotation{
		ID: r.ID, Group: r.Group, Runner: r.Runner, RequestedBy: r.RequestedBy, Policy: r.Policy, Scope: Scope(r.Scope),
		StartedAt: r.StartedAt, ChangedAt: r.ChangedAt, EndedAt: r.EndedAt,
		OutdatedSince: r.OutdatedSince, SecondsToPatch: int(r.TimeToPatch().Seconds()),
		Lease:  Lease{Execution: r.Lease.Execution, Expires: r.Lease.Expires, Count: r.Lease.Count},
		Target: r.Target, TargetSince: r.TargetSince, Pinned: r.Pinned,
		Outcome: string(r.Outcome), Summary: r.Summary, Paused: r.Paused,
		Wait: newWait(r.Wait), CallFailure: newWait(r.CallFailure), LaunchError: r.LaunchError,
		Totals: Totals{
			Desired: r.Totals.Desired, Outdated: r.Totals.Outdated, Replaced: r.Totals.Replaced, Slots: r.Totals.Slots,
			Evictions: r.Totals.Evictions,
		},
		Nodes: []Node{}, Problems: r.Problems, UndoLog: newUndoLog(r.UndoLog),
	}
	if u := r.Undo; u != nil {
		out.Undo = &Undo{Outcome: string(u.Outcome), Code: u.Code, Reason: u.Reason, Since: u.Since, BadTarget: u.BadTarget}
	}
	for _, n := range nodes {
		out.Nodes = append(out.Nodes, newNode(n))
	}
	for _, skip := range r.Skipped {
		out.Skipped = append(out.Skipped, Skip{Instance: skip.Instance, Code: skip.Code, Reason: skip.Reason})
	}
	for _, order := range r.Orders {
		out.Orders = append(out.Orders, *NewOrder(order))
	}
	for _, notice := range r.Notices {
		out.Notices = append(out.Notices, Notice(notice))
	}
	return out
}

func newWait(w reason.Wait) Wait {
	return Wait{
		For: string(w.For), Code: w.Code, Reason: w.Message, Remedy: w.Fix, Pod: w.Pod, Workload: w.Workload,
		Instance: w.Instance, Since: w.Since, Deadline: w.Deadline,
	}
}

func newUndoLog(log capacity.UndoLog) UndoLog {
	out := UndoLog{Claimed: log.Claimed, Suspended: log.Suspended, Desired: Size{log.Desired.Owner, log.Desired.Expected}}
	if pool := log.WarmPool; pool != nil {
		out.WarmPool = &WarmPool{pool.Min, pool.MaxPrepared}
	}
	if log.Max != nil {
		out.Max = &Size{log.Max.Owner, log.Max.Raised}
	}
	return out
}
