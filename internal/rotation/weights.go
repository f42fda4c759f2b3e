package rotation

import (
	"fmt"
	"slices"

	"github.com/noderoll/noderoll/internal/capacity"
	"github.com/noderoll/noderoll/internal/drift"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/replacement"
)

func observeWeights(d *draft) {
	if len(d.ASG.Weights) > 0 {
		d.Weight = max(d.Weight, d.ASG.Heaviest())
	}
	if d.ASG.UnequalWeights() {
		d.Overshoot = d.Weight - 1
	}
}

// LimitTooSmall says how the replacement of a single node can pass a limit that the policy states, or is empty.
func LimitTooSmall(r *Rotation) string {
	surge, unavailable := r.Policy.Limits(r.UndoLog.Desired.Owner)
	switch least := r.Weight + r.Overshoot; {
	case surge == 0 && unavailable < r.Weight:
		return fmt.Sprintf("maxUnavailable is less than one instance, so up to %d units may be unavailable", r.Weight)
	case surge > 0 && surge < least && r.Policy.MaxSurge != policy.Auto:
		return fmt.Sprintf("maxSurge is less than one replacement can take, so up to %d extra units may run", least)
	}
	return ""
}

// pairByCapacity takes the place of pair in a group with weights, where a node may need several new instances, or share
// one with other nodes. A node goes once the usable units are there without it.
func (p *pairing) pairByCapacity(nodes []*replacement.Node) {
	_, unavailable := p.d.limits()
	unavailable *= p.d.Weight
	newest := ""
	if len(p.free) > 0 {
		newest = p.free[len(p.free)-1].ID
	}
	for i, n := range nodes {
		covered := p.spare-unavailable >= p.report.Gives(n.Instance)
		if n.At(replacement.Replacing) {
			covered = p.spare >= p.d.Weight
		}
		switch {
		case covered || p.coming() == 0:
			p.clear(n, newest)
		case len(p.booting) > 0:
			p.await(n, p.booting[i%len(p.booting)])
		default:
			p.await(n, nil)
		}
	}
}

// neededByWeight is true of a usable new instance that some node in flight may be counting on.
func neededByWeight(v *View, m *drift.Member) bool {
	return slices.ContainsFunc(v.nodes(), func(n *replacement.Node) bool {
		return n.Strategy.Traits().Replacement != capacity.Never && !n.At(replacement.Returning) &&
			n.Times.Selected.Before(m.LaunchedAt)
	})
}
