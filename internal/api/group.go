package api

import (
	"time"

	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/rollout"
)

// Group is one entry of noderoll status: a group's latest rotation, and what the sweep knows of the group.
type Group struct {
	// Stack is set when several are listed. One that cannot be read has a single entry, with an Error and no group.
	Stack string `json:"stack,omitempty"`
	Error string `json:"error,omitempty"`
	Group string `json:"group"`
	State string `json:"state"`
	*Rotation
	Status *GroupStatus `json:"standing,omitempty"`
	Drains []Drain      `json:"drains,omitempty"`
}

// GroupStatus says whether a group is current, and if not what it waits for.
type GroupStatus struct {
	Group  string      `json:"group"`
	State  string      `json:"is"`
	Code   reason.Code `json:"code,omitempty"`
	Reason string      `json:"reason,omitempty"`
	Until  time.Time   `json:"until,omitzero"`
	Note   string      `json:"note,omitempty"`

	Target        fleet.Spec  `json:"target,omitzero"`
	Outdated      int         `json:"outdated"`
	OutdatedSince time.Time   `json:"outdatedSince,omitzero"`
	Retiring      []string    `json:"retiring,omitempty"`
	Approved      *fleet.Spec `json:"approved,omitempty"`
	// Failures is how many rotations in a row fell short.
	Failures int `json:"failures,omitempty"`
}

// NewGroupStatus describes a stored status.
func NewGroupStatus(s rollout.GroupStatus) *GroupStatus {
	return &GroupStatus{
		Group: s.Group, State: string(s.State), Code: s.Code, Reason: s.Reason, Until: s.Until, Note: s.Note,
		Target: s.Target, Outdated: s.Outdated, OutdatedSince: s.OutdatedSince, Retiring: s.Retiring, Approved: s.Approved,
		Failures: s.Failures,
	}
}
