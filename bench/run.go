package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/noderoll/noderoll/internal/sim"
	"github.com/noderoll/noderoll/internal/sim/kubernetes"
	"github.com/noderoll/noderoll/internal/sim/peers"
	"github.com/noderoll/noderoll/statemachine"
)

const (
	noderoll       = "noderoll"
	upgradeManager = "upgrade-manager"
	karpenter      = "karpenter"
)

var (
	tools  = []string{noderoll, upgradeManager, karpenter}
	models = map[string]sim.Peer{upgradeManager: peers.UpgradeManager, karpenter: peers.Karpenter}
)

// label is a tool's name wherever a figure is shown.
func label(tool string) string {
	if models[tool] != nil {
		return tool + " (model)"
	}
	return tool
}

// run is one rotation of one fleet by one tool.
type run struct {
	Fleet string `json:"fleet"`
	Tool  string `json:"tool"`
	Model bool   `json:"model"`
	Seed  uint64 `json:"seed"`
	Nodes int    `json:"nodes"`
	Surge int    `json:"surge"`
	// BoundSeconds is the greater of the floor and the time that the slowest workload needs.
	BoundSeconds float64 `json:"boundSeconds"`
	sim.Result
	// Load is known for noderoll alone.
	Load load `json:"load,omitzero"`
}

// load is what a rotation asks of its surroundings, beyond the totals in its result.
type load struct {
	// Functions holds what each function's own process used. These are measured, not simulated.
	Functions        map[string]usage `json:"functions"`
	LargestItemBytes int              `json:"largestItemBytes"`
	// AllPodLists counts the lists of every pod in the cluster, and the other field those in the busiest minute.
	AllPodLists         int `json:"allPodLists"`
	AllPodListsInMinute int `json:"allPodListsInMinute"`
	// A pass runs from one discover step to the next.
	Passes             int `json:"passes"`
	ScalingReads       int `json:"scalingReads"`
	ScalingReadsInPass int `json:"scalingReadsInPass"`
}

func (r run) String() string { return fmt.Sprintf("%s, %s, seed %d", r.Fleet, label(r.Tool), r.Seed) }

func (r *run) measure(ctx context.Context, f fleet) (err error) {
	r.Nodes = f.NodeCount()
	for _, group := range f.Groups {
		surge, _ := cmp.Or(group.Policy, &f.Policy).Limits(group.Nodes)
		r.Surge += surge
	}
	defer func() { r.BoundSeconds = max(r.FloorSeconds, workloadBound(f)) }()
	if model := models[r.Tool]; model != nil {
		r.Model = true
		r.Result, err = sim.RunPeer(ctx, f.Scenario, sim.Options{Seed: r.Seed}, model)
		return err
	}
	functions := &processes{used: map[string]usage{}}
	defer func() { err = errors.Join(err, functions.close()) }()
	w, err := sim.New(f.Scenario, sim.Options{Seed: r.Seed, Handler: functions.start})
	if err != nil {
		return err
	}
	var lists []time.Time
	admit := w.Cluster.Before
	w.Cluster.Before = func(request kubernetes.Request) int {
		if request.AllPods {
			lists = append(lists, w.Now())
		}
		return admit(request)
	}
	var passes []int
	functions.invoking = func(name string) {
		if name == statemachine.Discover {
			passes = append(passes, len(w.Calls))
		}
	}
	r.Result, err = w.Run(ctx)
	// The stored rotations are large, and every run is kept to the end.
	r.Groups, r.Requests = nil, nil
	r.Load = load{
		Functions: functions.used, LargestItemBytes: w.Account.DynamoDB.LargestItem(),
		AllPodLists: len(lists), AllPodListsInMinute: mostWithin(time.Minute, lists), Passes: len(passes),
	}
	passes = append(passes, len(w.Calls))
	for i := range r.Load.Passes {
		reads := scalingReads(w.Calls[passes[i]:passes[i+1]])
		r.Load.ScalingReads += reads
		r.Load.ScalingReadsInPass = max(r.Load.ScalingReadsInPass, reads)
	}
	return err
}

func scalingReads(calls []sim.Call) (reads int) {
	for _, call := range calls {
		if call.API == "autoscaling" && !call.Writes {
			reads++
		}
	}
	return reads
}

// mostWithin is the largest number of the sorted times that are less than span apart.
func mostWithin(span time.Duration, times []time.Time) (most int) {
	first := 0
	for last, at := range times {
		for at.Sub(times[first]) >= span {
			first++
		}
		most = max(most, last-first+1)
	}
	return most
}
