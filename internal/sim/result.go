package sim

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/replacement"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/sim/promises"
	"github.com/noderoll/noderoll/internal/sim/scenario"
)

// Result is how a run went. Every figure is simulated.
type Result struct {
	// Outcome and Summary are those of the first group that did not end well, or else of the first rotated.
	Outcome string `json:"outcome"`
	Summary string `json:"summary"`

	// Seconds runs from the first AWS call to the termination of the last outdated instance. If some are left, or
	// there were none, the time runs to the last handler's return.
	Seconds      float64 `json:"seconds"`
	FloorSeconds float64 `json:"floorSeconds"`
	OldLeft      int     `json:"oldLeft"`
	// PodsKilled counts the pods on instances when they shut down, whoever ended them.
	PodsKilled         int     `json:"podsKilled"`
	MovesPerPod        float64 `json:"movesPerPod"`
	PeakExtraInstances int     `json:"peakExtraInstances"`
	LowestReadyShare   float64 `json:"lowestReadyShare"`
	CostUSD            float64 `json:"costUSD"`
	// PeakExtraInCluster is over all groups at once, and counts what earlier rotations have left.
	PeakExtraInCluster int `json:"peakExtraInCluster"`
	// OutageSeconds sums, over workloads, the time with no Ready pod after having had one.
	OutageSeconds float64 `json:"outageSeconds"`
	// WorkloadsLeftDown counts those that end short of the Ready pods that they began with, or on a bad image.
	WorkloadsLeftDown int `json:"workloadsLeftDown"`
	// TotalSeconds runs from the first AWS call until the last rotation or hook drain has ended.
	TotalSeconds float64 `json:"totalSeconds"`
	// ExtraInstanceHours is how long instances ran beyond desired capacity.
	ExtraInstanceHours float64      `json:"extraInstanceHours"`
	Outages            []api.Outage `json:"outages"`
	HookDrains         []HookDrain  `json:"hookDrains"`

	// PeakQuotaShare is the most of any request quota that noderoll took in one minute. Throttled counts noderoll's
	// calls that a quota refused, and OthersThrottled those of other callers.
	PeakQuotaShare  float64 `json:"peakQuotaShare"`
	Throttled       int     `json:"throttled"`
	OthersThrottled int     `json:"othersThrottled"`

	AWS         Traffic `json:"aws"`
	Kubernetes  Traffic `json:"kubernetes"`
	Transitions int     `json:"transitions"`
	Executions  int     `json:"executions"`

	Violations []promises.Violation `json:"violations"`
	// MissedEvents says which of the scenario's events did not happen, and why.
	MissedEvents []string      `json:"missedEvents,omitempty"`
	Requests     []Exchange    `json:"requests"`
	Groups       []GroupResult `json:"groups"`
}

// Traffic counts calls, and the bytes of their bodies in both directions.
type Traffic struct {
	Calls int `json:"calls"`
	Bytes int `json:"bytes"`
}

// HookDrain is the drain of an instance that something other than a rotation ended.
type HookDrain struct {
	Group    string             `json:"group"`
	Instance string             `json:"instance"`
	Node     string             `json:"node,omitempty"`
	Why      string             `json:"why"`
	Result   replacement.Result `json:"result"`
	Pods     int                `json:"pods"`
	Seconds  float64            `json:"seconds"`
	EndedAt  time.Time          `json:"endedAt"`
}

// GroupResult is how a group's latest rotation went.
type GroupResult struct {
	Group   string `json:"group"`
	Outcome string `json:"outcome"`
	Summary string `json:"summary"`
	// Desired, Max and Suspended are the group's settings at the end.
	Desired   int      `json:"desired"`
	Max       int      `json:"max"`
	Suspended []string `json:"suspended"`
	// Rotation is nil if none was started. Nodes are those whose replacement has ended.
	Rotation *rotation.Rotation `json:"-"`
	Nodes    []replacement.Node `json:"-"`
}

// OK reports whether every group is up to date and every promise was kept.
func (r Result) OK() bool { return endedWell(r.Outcome) && len(r.Violations) == 0 }

// Result is how the run has gone so far.
func (w *World) Result(ctx context.Context) (Result, error) {
	m := w.measures
	r := Result{
		FloorSeconds: m.floor.Seconds(), PodsKilled: m.podsKilled, PeakExtraInstances: m.peakExtra,
		PeakExtraInCluster: m.peakExtraInCluster, WorkloadsLeftDown: m.workloadsLeftDown(),
		PeakQuotaShare: round(w.quotas.peakShare, 3), Throttled: w.quotas.throttled, OthersThrottled: w.quotas.starved,
		OutageSeconds:    round(m.downtime.seconds(w.Now()), 1),
		MovesPerPod:      round(float64(w.Cluster.Deletions())/float64(max(m.pods, 1)), 3),
		LowestReadyShare: round(m.lowestReadyShare, 3), Executions: len(w.stepFunctions.all),
		Violations: append([]promises.Violation{}, w.promises.Violations()...), MissedEvents: w.events.missed(),
		Requests: w.operator.exchanges,
	}
	outcomes := &outcomes{
		clock: w.clock, table: w.table, operator: w.operator, stepFunctions: w.stepFunctions,
		start: w.options.Start, timeLimit: w.scenario.TimeLimit,
	}
	for _, g := range w.groups {
		result, err := outcomes.of(ctx, g)
		if err != nil {
			return Result{}, fmt.Errorf("read the moves of group %s: %w", g.Name, err)
		}
		r.Groups = append(r.Groups, result)
		r.OldLeft += len(g.outdated())
		if r.Outcome == "" || endedWell(r.Outcome) && !endedWell(result.Outcome) ||
			r.Outcome == Current && result.Outcome != Current {
			r.Outcome, r.Summary = result.Outcome, result.Summary
		}
	}
	for _, call := range w.Calls {
		traffic := &r.AWS
		if call.API == scenario.Kubernetes {
			traffic = &r.Kubernetes
		}
		traffic.Calls++
		traffic.Bytes += call.Bytes
	}
	for _, e := range w.stepFunctions.all {
		r.Transitions += e.Transitions
	}
	if len(w.Calls) > 0 {
		end := m.lastTermination
		if r.OldLeft > 0 || end.IsZero() {
			end = m.lastInvocation
		}
		r.Seconds = round(end.Sub(w.Calls[0].At).Seconds(), 1)
	}
	r.CostUSD = round(m.cost(r.Transitions), 6)
	r.Outages, r.ExtraInstanceHours = m.downtime.outages(w.Now()), round(m.extraTime.until(w.Now()).Hours(), 3)
	var err error
	r.HookDrains, err = w.table.hookDrains(ctx)
	r.TotalSeconds = round(m.totalTime(r.HookDrains).Seconds(), 1)
	return r, err
}

func round(value float64, digits int) float64 {
	scale := math.Pow10(digits)
	return math.Round(value*scale) / scale
}
