package api

import (
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/reason"
)

// Forecast is what a rotation of one group would do if it started now.
type Forecast struct {
	Group string `json:"group"`
	// Refusal says why the group cannot be rotated. The rest is then empty.
	Refusal     string      `json:"refusal,omitempty"`
	RefusalCode reason.Code `json:"refusalCode,omitempty"`
	Target      fleet.Spec  `json:"target,omitzero"`
	Instances   int         `json:"instances"`
	// MaxSurge and MaxUnavailable are the policy's, as counts.
	MaxSurge       int `json:"maxSurge"`
	MaxUnavailable int `json:"maxUnavailable"`
	// MaxOverlap is how much more may be extra while it is waiting for a load balancer. If it is above zero, the group
	// may also use what the groups beside it leave unused.
	MaxOverlap int `json:"maxOverlap,omitempty"`
	// Weighted is set if those count capacity units. LimitTooSmall then says how a single node can pass one of them.
	Weighted      bool   `json:"weighted,omitempty"`
	LimitTooSmall string `json:"limitTooSmall,omitempty"`
	// Nodes are the outdated ones, in the order that they would go.
	Nodes []ForecastNode `json:"nodes,omitempty"`
	// Holds are what would keep the rotation from starting any node.
	Holds    []Finding `json:"holds,omitempty"`
	Blockers []Finding `json:"blockers,omitempty"`
	// Disruptions are what would be restarted or lost without blocking anything.
	Disruptions []Finding `json:"disruptions,omitempty"`

	// The rest comes from the CLI's rehearsal, and is zero in the trigger function's own answer.
	// Seconds is this group's time, and TotalSeconds that of all the plan's groups together.
	Seconds      int `json:"seconds"`
	TotalSeconds int `json:"totalSeconds"`
	// CostUSD is the group's share of Step Functions, Lambda and DynamoDB at list prices.
	// ExtraInstanceHours comes on top.
	CostUSD            float64 `json:"costUSD"`
	ExtraInstanceHours float64 `json:"extraInstanceHours"`
	// RehearsedOutcome and RehearsedSummary say how the group's rotation ended in the rehearsal.
	RehearsedOutcome string `json:"rehearsedOutcome,omitempty"`
	RehearsedSummary string `json:"rehearsedSummary,omitempty"`
	// NoEstimate says why there was no rehearsal.
	NoEstimate string `json:"noEstimate,omitempty"`
}

// ForecastNode is an outdated instance.
type ForecastNode struct {
	Instance string `json:"instance"`
	Node     string `json:"node,omitempty"`
	Zone     string `json:"zone"`
	Why      string `json:"why"`
	Pods     int    `json:"pods"`
}

// Finding is something that a rotation would run into, and what to do about it.
type Finding struct {
	Code reason.Code `json:"code"`
	What string      `json:"what"`
	Fix  string      `json:"fix,omitempty"`
	// Node is where it was first found. Pods is how many pods of the same workload share it.
	Node string `json:"node,omitempty"`
	Pods int    `json:"pods,omitempty"`
}
