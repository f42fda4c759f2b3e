// Package api defines noderoll's public JSON: the trigger function's requests and responses, and what the CLI prints.
// Users rely on these keys, so they are declared apart from what is stored, which can then change freely.
package api

import (
	"fmt"
	"slices"

	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/reason"
)

// Action is what a request asks for.
type Action string

// The actions.
const (
	Rotate Action = "rotate"
	Pause  Action = "pause"
	Resume Action = "resume"
	Abort  Action = "abort"
	// SkipNode and ForceNode concern one node of a rotation, and Set its surge and timeouts.
	SkipNode  Action = "skip"
	ForceNode Action = "force"
	Set       Action = "set"
	// Reject holds an image back from every group.
	Reject Action = "reject"
	// Plan asks what rotations would do, and changes nothing.
	Plan Action = "plan"
	// Snapshot asks for a part of a copy of the cluster, and changes nothing.
	Snapshot Action = "snapshot"
	// Doctor checks the stack's setup, and changes nothing.
	Doctor Action = "doctor"
	// Inventory lists every node of the cluster, and changes nothing.
	Inventory Action = "inventory"
	// Identify asks which cluster the stack serves.
	Identify Action = "identify"
	// Approve lets the sweep rotate a group to the target that awaits approval.
	Approve Action = "approve"
	// Sweep looks at every enrolled group, as the schedule does.
	Sweep Action = "sweep"
	// HandOver is the state machine's own request for a fresh execution.
	HandOver Action = "handOver"
)

// OnlyReads is true of the actions that change nothing.
func (a Action) OnlyReads() bool {
	return slices.Contains([]Action{Plan, Snapshot, Doctor, Inventory, Identify}, a)
}

// Request is the input of the trigger function.
type Request struct {
	Action      Action `json:"action"`
	Group       string `json:"group"`
	RequestedBy string `json:"requestedBy,omitempty"`
	// Policy takes the place of the one that the group's tag names.
	Policy *policy.Policy `json:"policy,omitempty"`
	policy.Overrides
	Scope Scope `json:"scope,omitzero"`
	// Now passes windows, freezes and approval for this rotation alone.
	Now bool `json:"now,omitempty"`
	// Node is the name, or the instance's ID, of the one to skip or force. Image is the one to reject.
	Node  string `json:"node,omitempty"`
	Image string `json:"image,omitempty"`
	// DryRun makes every check of a rotate request or an order, and changes nothing. A rotation that would start is forecast.
	DryRun bool `json:"dryRun,omitempty"`
	// Groups are further groups for rotate, approve, plan and doctor. All stands for every group in rotate,
	// approve, pause and resume.
	Groups []string `json:"groups,omitempty"`
	All    bool     `json:"all,omitempty"`
	// Tags choose the groups of a plan request that names none. An empty value stands for any.
	Tags map[string]string `json:"tags,omitempty"`
	// Target is the one that an approve request means, and Targets the same by group. Without them, whichever awaits
	// approval is approved.
	Target  *fleet.Spec            `json:"target,omitempty"`
	Targets map[string]*fleet.Spec `json:"targets,omitempty"`
	// Execution is the one that hands over.
	Execution string `json:"execution,omitempty"`
	// Continue is from the last response to a snapshot request. The first request chooses groups as a plan does.
	Continue string `json:"continue,omitempty"`
}

// Named lists Group and Groups, each once.
func (r Request) Named() []string {
	names := slices.DeleteFunc(append([]string{r.Group}, r.Groups...), func(name string) bool { return name == "" })
	slices.Sort(names)
	return slices.Compact(names)
}

// Scope makes instances outdated for one rotation only.
type Scope struct {
	// ForceRefresh replaces every node created before the rotation started.
	ForceRefresh bool `json:"forceRefresh,omitempty"`
	// Instances are replaced even if they are current.
	Instances []string `json:"instances,omitempty"`
}

// Status is what became of a request.
type Status string

// The statuses.
const (
	Started Status = "started"
	// Resumed: an open rotation whose execution had died goes on, with the policy that it started with.
	Resumed Status = "resumed"
	// Running: the group is being rotated already.
	Running Status = "running"
	// Current: nothing is outdated.
	Current Status = "current"
	// Accepted: an order, a rejection, an approval or a drain has been stored.
	Accepted Status = "accepted"
	// Swept: every enrolled group has been looked at.
	Swept Status = "swept"
	// Planned: the response holds forecasts.
	Planned Status = "planned"
	// Saved: the response holds a parcel of a snapshot.
	Saved Status = "saved"
	// Examined: the response holds checks, an inventory or the cluster's name.
	Examined Status = "examined"
	// Refused: the request or the group is at fault, and nothing was changed.
	Refused Status = "refused"
)

// Response is the output of the trigger function.
type Response struct {
	Status Status `json:"status"`
	// Code is set where a group is refused.
	Code      reason.Code     `json:"code,omitempty"`
	Message   string          `json:"message"`
	Inventory PackedInventory `json:"inventory,omitempty"`
	// Cluster answers an identify request.
	Cluster string `json:"cluster,omitempty"`
	// Rotation is the ID of the rotation concerned.
	Rotation string `json:"rotation,omitempty"`
	// Order is the one that has been stored. Deletes answers the dry run of a force.
	Order   *Order   `json:"order,omitempty"`
	Deletes []string `json:"deletes,omitempty"`
	// Groups has each group's answer to a rotate request. The fields above repeat the one that matters most.
	Groups    []Answer   `json:"groups,omitempty"`
	Forecasts []Forecast `json:"forecasts,omitempty"`
	Checks    []Check    `json:"checks,omitempty"`
	// Parcel is for package saved to unpack. Continue is empty after the last.
	Parcel   []byte `json:"parcel,omitempty"`
	Continue string `json:"continue,omitempty"`
}

// Answer is what became of a request for one group.
type Answer struct {
	Group    string      `json:"group"`
	Status   Status      `json:"status"`
	Code     reason.Code `json:"code,omitempty"`
	Message  string      `json:"message"`
	Rotation string      `json:"rotation,omitempty"`
}

// Refuse is the response to a request that has changed nothing.
func Refuse(format string, args ...any) Response {
	return Response{Status: Refused, Message: fmt.Sprintf(format, args...)}
}
