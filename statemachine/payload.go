package statemachine

import (
	"time"

	"github.com/noderoll/noderoll/internal/quota"
)

// Pass is the rotation state machine's whole payload: every step takes one and returns the next.
type Pass struct {
	Execution string `json:"execution"`
	// Groups are those whose rotations the execution drives, as discover last found them.
	Groups []Group `json:"groups"`
	// Steps counts the handlers that this execution has run, so that it can hand over in time.
	Steps int `json:"steps"`
	// Due has a step if any group has. WaitSeconds is the shortest of the groups' waits.
	Due         Due `json:"due"`
	WaitSeconds int `json:"waitSeconds"`
	// Quotas is how much of each request quota the steps have lately spent.
	Quotas quota.Spent `json:"quotas,omitempty"`
	// HandOver asks for a fresh execution, because the end of this one is the event that starts the next groups.
	HandOver bool `json:"handOver"`
	// End is empty while the execution should go on. Then it is a rotation's outcome, Superseded or Stuck.
	End string `json:"end"`
	// Failure is what the state machine caught.
	Failure *Failure `json:"failure,omitempty"`
	// FormerGroup is only passed on. An execution keeps its definition through an upgrade, and the HandOver state of a
	// definition that drove one group fails without this key.
	FormerGroup string `json:"group,omitempty"`
}

// Group is what a pass carries for one group.
type Group struct {
	Name        string `json:"name"`
	Due         Due    `json:"due"`
	WaitSeconds int    `json:"waitSeconds"`
	// HeadStartAt is when pods were last looked at for a head start. If it were stored, it would pass for progress.
	HeadStartAt time.Time `json:"headStartAt,omitzero"`
	// NoRefreshAt is when the group was last found to have no instance refresh.
	NoRefreshAt time.Time `json:"noRefreshAt,omitzero"`
	// Stuck is set if not even the group's undo could go on.
	Stuck bool `json:"stuck,omitempty"`
}

// The ends of an execution that are not the end of a rotation.
const (
	// Superseded: other executions hold the leases.
	Superseded = "Superseded"
	// Stuck: every group is stuck. The rotations stay open, to be resumed.
	Stuck = "Stuck"
)

// Due says which steps have something to do.
type Due struct {
	SelectBatch bool `json:"selectBatch"`
	Standby     bool `json:"standby"`
	CheckReady  bool `json:"checkReady"`
	Drain       bool `json:"drain"`
	Terminate   bool `json:"terminate"`
	Finish      bool `json:"finish"`
}

// The steps' names, which are also those of their functions.
const (
	Discover    = "discover"
	SelectBatch = "select-batch"
	Standby     = "standby"
	CheckReady  = "check-ready"
	Drain       = "drain"
	Terminate   = "terminate"
	Finish      = "finish"
	Trigger     = "trigger"
	Evacuate    = "evacuate"
)

// Steps lists those that follow discover when they are due, in the order of the definition's NextStep.
var Steps = []string{SelectBatch, Standby, CheckReady, Drain, Terminate, Finish}

// Flag is the field of one of Steps.
func (d *Due) Flag(step string) *bool {
	return map[string]*bool{
		SelectBatch: &d.SelectBatch, Standby: &d.Standby, CheckReady: &d.CheckReady,
		Drain: &d.Drain, Terminate: &d.Terminate, Finish: &d.Finish,
	}[step]
}

// Next is the step that the state machine runs next, unless it waits first.
func (d Due) Next() string {
	for _, step := range Steps {
		if *d.Flag(step) {
			return step
		}
	}
	return Discover
}

// For lists the groups that a step works on.
func (p Pass) For(step string) []string {
	var names []string
	for _, g := range p.Groups {
		if step == Discover || *g.Due.Flag(step) {
			names = append(names, g.Name)
		}
	}
	return names
}

// Failure is an error as Step Functions reports it.
type Failure struct {
	Error string `json:"Error"`
	Cause string `json:"Cause"`
}

// EvacuationPass is the evacuation state machine's whole payload.
type EvacuationPass struct {
	Execution string `json:"execution"`
	// Leads is set once the execution has put its name in the ledger.
	Leads       bool `json:"leads"`
	Passes      int  `json:"rounds"`
	WaitSeconds int  `json:"waitSeconds"`
	Done        bool `json:"done"`
}

// LaterSweep is the sweep state machine's payload, which the trigger reads as a request.
type LaterSweep struct {
	Action      string `json:"action"`
	WaitSeconds int    `json:"waitSeconds"`
}
