// Package rehearsal turns a snapshot of a real cluster into a simulated world, and rotates that.
package rehearsal

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/noderoll/noderoll"
	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/saved"
	"github.com/noderoll/noderoll/internal/sim"
	"github.com/noderoll/noderoll/internal/sim/scenario"
)

// Options are the ways in which one snapshot can be rehearsed.
type Options struct {
	Seed uint64
	// Policy takes the place of each group's own. Overrides then apply to either.
	Policy    *policy.Policy
	Overrides policy.Overrides
	// NewImage, if set, makes every node outdated. Otherwise the image is a good one.
	NewImage *scenario.Image
	// FullGrace makes every pod take its whole grace period to stop.
	FullGrace bool
	// Observe is called whenever a group's stored rotation changes.
	Observe func(now time.Time, r rotation.Rotation)
}

// Rehearsal is a simulated copy of a cluster that has yet to be rotated.
type Rehearsal struct {
	world     *sim.World
	snapshot  *saved.Snapshot
	workloads *workloads
	assumed   []string
}

// New builds the copy. An error is the fault of the snapshot or of the options.
func New(s *saved.Snapshot, options Options) (*Rehearsal, error) {
	nodes := newNodes(s)
	groups, err := newGroups(s, nodes, options)
	if err != nil {
		return nil, err
	}
	workloads, err := newWorkloads(s, nodes, options.FullGrace)
	if err != nil {
		return nil, err
	}
	budgets, err := budgets(s)
	if err != nil {
		return nil, err
	}
	volumes, simplified := volumes(s)
	simulation := sim.Options{
		Seed: options.Seed, Observe: options.Observe, MaxExtraInstances: s.MaxExtraInstances, Quick: true,
	}
	if s.MayRestart != nil && !*s.MayRestart {
		simulation.RBAC = noderoll.RBAC
	}
	world, err := sim.New(scenario.Scenario{
		Groups: groups.specs, ManifestObjects: slices.Concat(budgets, volumes, workloads.objects),
		Policy: policy.Default(), Access: scenario.EKS, TimeLimit: policy.Duration{Duration: scenario.MaxTime},
	}, simulation)
	if err != nil {
		return nil, err
	}
	for _, g := range groups.specs {
		// An instance was in service by the time that its node was seen to be Ready.
		world.Account.Timings.InService = min(world.Account.Timings.InService, g.Boot.Ready.Duration)
	}
	assumed := assumptions(s, groups, workloads, append(workloads.simplified, simplified...), options)
	return &Rehearsal{world, s, workloads, assumed}, enterStandby(world, s)
}

// enterStandby does again what the groups' owners had done.
func enterStandby(world *sim.World, s *saved.Snapshot) error {
	for _, g := range s.Groups {
		for _, i := range g.Instances {
			if !i.Standby || g.Refusal != "" {
				continue
			}
			err := world.Outside(g.Name, func() error { return world.Account.AutoScaling.PutInStandby(i.ID, true) })
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// Run rotates the copy, once. It returns the answers, and the simulator's own account of the snapshot's groups.
func (r *Rehearsal) Run(ctx context.Context) (api.Rehearsal, []sim.GroupResult, error) {
	result, err := r.world.Run(ctx)
	if err != nil {
		return api.Rehearsal{}, nil, fmt.Errorf("rehearse: %w", err)
	}
	var groups []sim.GroupResult
	for _, g := range result.Groups {
		if g.Group != otherNodes {
			groups = append(groups, g)
		}
	}
	return r.answer(result, groups), groups, nil
}
