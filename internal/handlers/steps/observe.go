package steps

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/noderoll/noderoll/internal/cloud"
	"github.com/noderoll/noderoll/internal/drain"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/handlers/reads"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/rotation"
)

// observe reads the step's groups in one call and the cluster's nodes once, and brings each rotation up to date with
// them. With readiness, the read also covers what tells which nodes are usable.
func (s *step) observe(ctx context.Context, readiness bool) (err error) {
	if err := s.readTargets(ctx); err != nil {
		return err
	}
	s.reading.Now = s.Now()
	for _, g := range s.active() {
		if g.idle = rotation.AtRest(g.rotation()); g.idle {
			g.set(rotation.ObserveTarget(rotation.NewView(*g.rotation(), s.reading, drain.Ledger{}), s.holds))
		}
	}
	if len(s.active()) == 0 {
		return nil
	}
	if s.kube, err = s.Read.Nodes(ctx, s.reading); err != nil {
		return err
	}
	if s.ledger == nil {
		if s.ledger, err = s.Store.Ledger(ctx, s.LedgerName); err != nil {
			return err
		}
	}
	if readiness {
		if err := s.readAttached(ctx, s.active()); err != nil {
			return err
		}
	}
	var newNodes []string
	for _, g := range s.active() {
		g.view = rotation.NewView(*g.rotation(), s.reading, s.ledger.Value)
		if len(s.holds) > 0 {
			g.set(rotation.ObserveTarget(g.view, s.holds))
		}
		if rotation.NeedsActivities(g.view) {
			if g.view.ASG.Activities, g.err = s.Cloud.Activities(ctx, g.Name); g.err != nil {
				continue
			}
		}
		g.set(rotation.Observe(g.view))
		newNodes = append(newNodes, rotation.NewNodes(g.view)...)
	}
	if !readiness || len(newNodes) == 0 {
		return nil
	}
	if s.reading.DaemonSets, err = s.kube.DaemonSets(ctx); err != nil {
		return err
	}
	if s.reading.Server, err = s.kube.Version(ctx); err != nil {
		return err
	}
	return reads.Pods(ctx, s.kube, s.reading, newNodes)
}

// readAttached reads each of the groups' load balancers once, however many groups share one.
func (s *step) readAttached(ctx context.Context, groups []*group) error {
	var balancers []fleet.Balancer
	for _, g := range groups {
		balancers = append(balancers, s.reading.Groups[g.Name].Balancers...)
	}
	all, err := s.Cloud.Targets(ctx, slices.Compact(fleet.SortedBalancers(balancers)))
	for _, g := range groups {
		asg := s.reading.Groups[g.Name]
		asg.Attached = lists.Where(all, func(t fleet.Targets) bool { return slices.Contains(asg.Balancers, t.Balancer) })
	}
	return err
}

func (s *step) readTargets(ctx context.Context) (err error) {
	var names []string
	for _, g := range s.active() {
		names = append(names, g.Name)
	}
	if s.reading, err = s.Read.Groups(ctx, names); err != nil {
		return err
	}
	failures := s.Read.Targets(ctx, slices.Collect(maps.Values(s.reading.Groups))...)
	for _, g := range s.active() {
		if g.err = failures[g.Name]; s.reading.Groups[g.Name] == nil {
			g.err = fmt.Errorf("%w: %s", cloud.ErrNoGroup, g.Name)
		}
	}
	return nil
}
