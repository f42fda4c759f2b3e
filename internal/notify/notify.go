// Package notify says what to tell people. An event comes from comparing what was stored before a write with what is
// stored after, so it is sent at most once. An alert follows from what is stored and goes through the outbox, so it is
// sent at least once.
package notify

import "github.com/noderoll/noderoll/internal/reason"

// Source is that of noderoll's events.
const Source = "noderoll"

// Kind is an event's detail-type.
type Kind string

// The kinds.
const (
	RotationStarted Kind = "Rotation Started"
	RotationBlocked Kind = "Rotation Blocked"
	RotationEnded   Kind = "Rotation Ended"
	ApprovalNeeded  Kind = "Approval Needed"
	GroupHeld       Kind = "Group Held"
	GroupRefused    Kind = "Group Refused"
	DrainBlocked    Kind = "Drain Blocked"
	DrainEnded      Kind = "Drain Ended"
	AlertRaised     Kind = "Alert Raised"
	AlertResolved   Kind = "Alert Resolved"
)

// Notification is one event. Its JSON form is the event's detail.
type Notification struct {
	Kind     Kind        `json:"-"`
	Cluster  string      `json:"cluster"`
	Group    string      `json:"group"`
	Rotation string      `json:"rotation,omitempty"`
	Instance string      `json:"instance,omitempty"`
	Outcome  string      `json:"outcome,omitempty"`
	Code     reason.Code `json:"code,omitempty"`
	Message  string      `json:"message"`
	// Alert is set if somebody has to act.
	Alert bool `json:"alert"`
}

// NodeEvent is a Kubernetes Event on a node.
type NodeEvent struct {
	Node, Reason, Message string
	Warning               bool
}

// Report is everything that one write gives rise to.
type Report struct {
	Notifications []Notification
	Nodes         []NodeEvent
}

func (r *Report) onNode(node, why, message string, warning bool) {
	if node != "" {
		r.Nodes = append(r.Nodes, NodeEvent{node, why, message, warning})
	}
}
