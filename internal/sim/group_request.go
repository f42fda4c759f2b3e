package sim

import (
	"cmp"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/drift"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/sim/account"
)

// asked is what a group's latest rotation was asked to do, or its first will be.
type asked struct {
	at     time.Time
	policy policy.Policy
	scope  drift.Scope
}

// rotateRequest is the request that the scenario and the options make for the group.
func (g *group) rotateRequest(options Options) api.Request {
	request := api.Request{
		Action: api.Rotate, Group: g.Name, RequestedBy: requester, Scope: api.Scope{ForceRefresh: g.Scope.ForceRefresh},
		Policy: options.Policy, Overrides: policy.Overrides{
			MaxSurge: options.MaxSurge, MaxUnavailable: options.MaxUnavailable,
		},
	}
	for _, index := range g.Scope.Nodes {
		request.Scope.Instances = append(request.Scope.Instances, g.first[index])
	}
	return request
}

// ask works out what a rotate request means for the group.
func (g *group) ask(request api.Request, now time.Time) (asked, error) {
	p, err := cmp.Or(request.Policy, &g.enrolled).Override(request.Overrides)
	return asked{at: now, policy: p, scope: drift.Scope(request.Scope)}, err
}

// steered takes note of a force or a set. Nodes in flight finish under the old limits, so the promises keep to the
// wider ones.
func (g *group) steered(request api.Request, instance string) {
	if request.Action == api.ForceNode {
		g.forced = append(g.forced, instance)
	}
	changed, err := g.asked.policy.Override(request.Overrides)
	if request.Action != api.Set || err != nil {
		return
	}
	surge, unavailable := g.asked.policy.Limits(g.ownersDesired)
	newSurge, newUnavailable := changed.Limits(g.ownersDesired)
	if newSurge < surge {
		changed.MaxSurge = g.asked.policy.MaxSurge
	}
	if newUnavailable < unavailable {
		changed.MaxUnavailable = g.asked.policy.MaxUnavailable
	}
	g.asked.policy = changed
}

func (g *group) outdates(instance account.Instance) bool {
	age, limit := g.asked.at.Sub(instance.Launched), g.asked.policy.MaxNodeAge.Duration
	return g.source.differs(instance, g.asked.policy.IgnoreTagChanges) ||
		slices.Contains(g.asked.scope.Instances, instance.ID) ||
		slices.Contains(g.retiring, instance.ID) && !instance.Maintained ||
		g.asked.scope.ForceRefresh && age >= 0 ||
		limit > 0 && age >= limit
}

// outdated lists the instances that the group's latest rotation should replace and that are not on their way out.
func (g *group) outdated() []string {
	var ids []string
	for instance := range g.autoScaling.Instances(g.Name) {
		if staying(instance) && g.outdates(instance) {
			ids = append(ids, instance.ID)
		}
	}
	for _, instance := range g.autoScaling.WarmInstances(g.Name) {
		if g.source.differs(instance, g.asked.policy.IgnoreTagChanges) {
			ids = append(ids, instance.ID)
		}
	}
	return ids
}
