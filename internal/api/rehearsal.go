package api

import (
	"time"

	"github.com/noderoll/noderoll/internal/reason"
)

// Rehearsal is how a rotation went on a simulated copy of a cluster. Every figure in it is simulated.
type Rehearsal struct {
	// TakenAt is the snapshot's time.
	TakenAt time.Time `json:"takenAt"`
	// Outcome is that of the first group that did not end well. It is Current if nothing was outdated.
	Outcome string `json:"outcome"`
	// Seconds runs until the last group's rotation has ended.
	Seconds  float64 `json:"seconds"`
	Replaced int     `json:"replaced"`
	OldLeft  int     `json:"oldLeft"`
	// Rebalanced is how many of the replaced nodes were current, and went to even out the zones.
	Rebalanced int `json:"rebalanced"`
	// Blockers kept a node from being replaced. Delays held one up and then passed, and come longest first.
	Blockers []Obstacle `json:"blockers"`
	Delays   []Obstacle `json:"delays"`
	Outages  []Outage   `json:"outages"`
	// CostUSD is for Step Functions, Lambda and DynamoDB at list prices. ExtraInstanceHours comes on top.
	CostUSD            float64          `json:"costUSD"`
	ExtraInstanceHours float64          `json:"extraInstanceHours"`
	PeakExtraInstances int              `json:"peakExtraInstances"`
	Groups             []RehearsedGroup `json:"groups"`
	Assumptions        []string         `json:"assumptions"`
	// Violations are the promises that noderoll broke.
	Violations []string `json:"violations"`
}

// RehearsedGroup is one group's part in a rehearsal.
type RehearsedGroup struct {
	Group    string  `json:"group"`
	Outcome  string  `json:"outcome"`
	Summary  string  `json:"summary"`
	Seconds  float64 `json:"seconds"`
	Replaced int     `json:"replaced"`
	OldLeft  int     `json:"oldLeft"`
}

// Obstacle is something that stood in one node's way.
type Obstacle struct {
	Group    string      `json:"group"`
	Instance string      `json:"instance"`
	Code     reason.Code `json:"code,omitempty"`
	What     string      `json:"what"`
	// Seconds is set for a delay.
	Seconds float64 `json:"seconds,omitempty"`
}

// Outage is the time, in all, for which a workload wanted a pod and had none Ready.
type Outage struct {
	// Workload is namespace/name. Kind is set in a rehearsal, where two kinds may share a name.
	Workload string  `json:"workload"`
	Kind     string  `json:"kind,omitempty"`
	Seconds  float64 `json:"seconds"`
	// Ongoing is set if the workload is still down at the end.
	Ongoing bool `json:"ongoing,omitempty"`
}
