package steps

import (
	"context"
	"errors"
	"slices"

	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/handlers/reads"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/replacement"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/statemachine"
)

// SelectBatch fills the free slots with outdated nodes, or picks the surplus instances to remove.
func (h *Handler) SelectBatch(ctx context.Context, pass statemachine.Pass) (statemachine.Pass, error) {
	return h.runStep(ctx, statemachine.SelectBatch, pass, (*step).selectBatch)
}

func (s *step) selectBatch(ctx context.Context) error {
	if err := s.observe(ctx, false); err != nil {
		return err
	}
	s.act(ctx, s.readRefresh)
	if err := s.list(ctx); err != nil {
		return err
	}
	for _, g := range s.active() {
		before := len(g.view.InFlight)
		if rotation.CanRelaunch(g.view) {
			g.set(rotation.Relaunch(g.view))
		}
		if rotation.CanScaleIn(g.view) {
			err := reads.Pods(ctx, s.kube, s.reading, rotation.ScaleInNodes(g.view))
			if err == nil {
				s.reading.Volumes, err = s.kube.Volumes(ctx)
			}
			if err != nil {
				return err
			}
			g.set(rotation.ScaleIn(g.view))
		}
		if rotation.CanStart(g.view) {
			g.set(rotation.Start(g.view, g.refresh))
		}
		if nodes := g.view.InFlight; len(nodes) > before {
			g.Due.Standby, g.Due.Finish = true, false
			g.Due.CheckReady = g.Due.CheckReady || nodes[len(nodes)-1].At(replacement.Waiting)
		}
	}
	return nil
}

// readRefresh takes a call for each group. A large group starts nodes on every pass, and so is asked less often.
func (s *step) readRefresh(ctx context.Context, g *group) (err error) {
	if !rotation.CanStart(g.view) || s.Now().Sub(g.NoRefreshAt) < fleet.ReadLag {
		return nil
	}
	if g.refresh, err = s.Cloud.ActiveRefresh(ctx, g.Name); err == nil && g.refresh == nil {
		g.NoRefreshAt = s.Now()
	}
	return err
}

// list reads every pod if any group is due for that, and then gives each group a new listing.
func (s *step) list(ctx context.Context) error {
	groups := lists.Where(s.active(), func(g *group) bool { return g.refresh == nil && rotation.UsesListing(g.view) })
	if !slices.ContainsFunc(groups, func(g *group) bool { return rotation.ListingDue(g.view) }) {
		return nil
	}
	if err := errors.Join(s.findBalancers(ctx, groups), s.readAttached(ctx, groups)); err != nil {
		return err
	}
	if err := reads.Everything(ctx, s.kube, s.reading); err != nil {
		return err
	}
	for _, g := range groups {
		g.set(rotation.List(g.view))
	}
	return nil
}

// findBalancers lists the load balancers of the groups' VPC, which a rotation does only once.
func (s *step) findBalancers(ctx context.Context, groups []*group) error {
	byVPC := map[string][]fleet.Balancer{}
	for _, g := range lists.Where(groups, func(g *group) bool { return g.view.Listing.At.IsZero() }) {
		vpc := g.view.ASG.VPC()
		near, err := reads.Once(byVPC, vpc, func() ([]fleet.Balancer, error) {
			return s.Cloud.InstanceBalancers(ctx, vpc)
		})
		if err != nil {
			return err
		}
		g.set(rotation.WithBalancers(g.view, near))
	}
	return nil
}
