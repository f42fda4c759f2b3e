package steps

import (
	"context"
	"slices"

	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/notify"
	"github.com/noderoll/noderoll/internal/replacement"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/statemachine"
)

// save stores a group's rotation, and then sends the notifications for what has changed. Nodes that have ended go
// to items of their own first, so that a crash loses none.
func (s *step) save(ctx context.Context, g *group) error {
	now, next := s.Now(), *g.rotation()
	next.InFlight = slices.Clone(next.InFlight)
	for i, n := range next.InFlight {
		if before := g.stored.Node(n.Instance); before != nil {
			next.InFlight[i] = n.WithBlockRemembered(before.Wait, now)
		}
	}
	hasEnded := func(n replacement.Node) bool { return n.Result != "" }
	ended := lists.Where(next.InFlight, hasEnded)
	err := s.Each(ctx, len(ended), func(ctx context.Context, i int) error {
		n := ended[i]
		s.Log.InfoContext(ctx, "move ended",
			"group", next.Group, "rotation", next.ID, "instance", n.Instance, "node", n.Name, "result", n.Result)
		return s.Store.AddEndedNode(ctx, &next, n, now.Add(next.Policy.KeepHistory.Duration))
	})
	if err != nil {
		return err
	}
	var report notify.Report
	if s.Alerts.Enabled() {
		report, next.Alerted = notify.OfRotation(&g.stored, &next, now)
	}
	next.InFlight = slices.DeleteFunc(next.InFlight, hasEnded)
	unsaved := *g.rotation()
	g.set(next)
	if err := g.record.Save(ctx, now); err != nil {
		g.set(unsaved)
		return err
	}
	// A blocked rotation looks on every pass, so that an alert which failed to go is not left until its deadline.
	review := !slices.Equal(g.stored.Alerted, next.Alerted) ||
		s.name == statemachine.Discover && notify.Blocked(&next, now).Exists()
	g.stored = *g.rotation()
	g.set(g.stored)
	s.Alerts.Notify(ctx, report)
	if review {
		s.Alerts.TryReview(ctx)
	}
	return nil
}

// mark stores the rotation, and then gives its nodes the cordons, taints and annotations that are due.
func (s *step) mark(ctx context.Context, g *group) error {
	markings, taintings := rotation.Markings(g.view), rotation.Taintings(g.view)
	if len(markings)+len(taintings) == 0 {
		return nil
	}
	if err := s.save(ctx, g); err != nil {
		return err
	}
	if err := s.kube.Mark(ctx, markings); err != nil {
		return err
	}
	return s.kube.Taint(ctx, taintings)
}
