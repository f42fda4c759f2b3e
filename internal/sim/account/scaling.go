package account

import (
	"cmp"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
)

// giveUpAfter is how long launches may fail before AWS suspends them.
const giveUpAfter = 24 * time.Hour

// review notes what a group is short of and has it look at itself shortly.
func (a *Account) review(g *group) {
	at, missing := a.now().Add(a.Timings.React), a.missing(g)
	if missing == 0 {
		g.failingSince = time.Time{}
	}
	g.due = g.due[:min(len(g.due), missing)]
	for len(g.due) < missing {
		g.due = append(g.due, at)
	}
	if !g.nextLook.Equal(at) {
		g.nextLook = at
		a.clock.After(a.Timings.React, func() { a.look(g) })
	}
}

// missing is the units of capacity that the group may launch.
func (a *Account) missing(g *group) int {
	wanted := g.desired()
	if a.Assume.StandbyCountsTowardMax {
		wanted = min(wanted, g.maxSize()-g.standbyUnits)
	}
	if g.suspended("Launch") {
		return 0
	}
	return max(wanted-g.counts.Capacity, 0)
}

func (a *Account) look(g *group) {
	if g.Status != nil {
		return
	}
	a.replaceUnhealthy(g)
	a.scaleOut(g)
	a.scaleIn(g)
	a.rebalance(g)
	a.resizeWarmPool(g)
}

func (a *Account) replaceUnhealthy(g *group) {
	if g.suspended("Terminate") || g.suspended("ReplaceUnhealthy") {
		return
	}
	g.unhealthy = slices.DeleteFunc(g.unhealthy, func(i *instance) bool {
		if i.inService() && (i.Unhealthy || !g.suspended("HealthCheck")) {
			a.change(i, func() { i.Unhealthy = true })
			a.terminate(i, Ending{Reason: FailedHealth}, "an instance was taken out of service in response to an EC2 health check.")
		}
		return i.terminating() || !i.listed()
	})
}

func (a *Account) scaleOut(g *group) {
	for len(g.due) > 0 && !g.due[0].After(a.now()) {
		cause := "an instance was started in response to a difference between desired and actual capacity"
		i := a.launch(g, g.zonesByRoom(), cause)
		if i == nil {
			a.retryLaunches(g)
			return
		}
		g.failingSince = time.Time{}
		g.due = g.due[min(i.Weight, len(g.due)):]
	}
}

func (a *Account) retryLaunches(g *group) {
	if g.failingSince.IsZero() {
		g.failingSince = a.now()
	}
	if a.now().Sub(g.failingSince) >= giveUpAfter {
		a.suspend(g, []string{"Launch"}, "Administrative suspension")
		return
	}
	for unit := range g.due {
		g.due[unit] = a.now().Add(a.Timings.LaunchRetry)
	}
	a.clock.After(a.Timings.LaunchRetry, func() { a.look(g) })
}

// zonesByRoom lists the group's zones, emptiest first.
func (g *group) zonesByRoom() []string {
	return slices.SortedStableFunc(slices.Values(g.AvailabilityZones), func(x, y string) int {
		return cmp.Compare(g.perZone[x], g.perZone[y])
	})
}

func (a *Account) scaleIn(g *group) {
	if g.suspended("Terminate") || g.rebalancer != nil && g.rebalancer.pending() {
		return
	}
	ending, cause := Ending{Reason: ScaledIn}, "an instance was taken out of service in response to a difference between desired and actual capacity"
	if g.rebalancer != nil {
		ending.Reason, cause = Rebalanced, "an instance was taken out of service to balance instances in zones"
		g.rebalancer = nil
	}
	for g.counts.Capacity > g.desired() {
		victim := g.victim()
		if victim == nil {
			return
		}
		if victim.atRisk {
			a.terminate(victim, Ending{Reason: AtRisk}, "an instance was taken out of service in response to an EC2 instance rebalance recommendation")
			continue
		}
		a.terminate(victim, ending, cause+a.capacities(g.counts.Capacity, g.counts.Capacity-victim.Weight))
	}
}

// victim is the instance that scale-in takes next: from the fullest zone, and then by termination policy.
func (g *group) victim() *instance {
	var first *instance
	for _, i := range g.members {
		if !i.inService() || i.Protected || g.counts.Capacity-i.Weight < g.desired() {
			continue
		}
		if i.atRisk {
			return i
		}
		if first == nil || cmp.Or(cmp.Compare(g.perZone[first.Zone], g.perZone[i.Zone]), g.byPolicy(i, first)) < 0 {
			first = i
		}
	}
	return first
}

func (g *group) byPolicy(x, y *instance) int {
	older := x.Launched.Compare(y.Launched)
	switch g.TerminationPolicies[0] {
	case "OldestInstance":
		return older
	case "NewestInstance":
		return -older
	}
	return cmp.Or(cmp.Compare(g.freshness(x), g.freshness(y)), older)
}

// freshness ranks launch configurations below other templates, and those below versions of the group's template.
func (g *group) freshness(i *instance) int {
	switch current := g.baseTemplate(); {
	case i.LaunchConfiguration != "" && i.LaunchConfiguration != aws.ToString(g.LaunchConfigurationName):
		return -2
	case i.LaunchConfiguration != "":
		return -1
	case current == nil || i.TemplateID != aws.ToString(current.LaunchTemplateId):
		return 0
	}
	return i.TemplateVersion
}

func (g *group) baseTemplate() *astypes.LaunchTemplateSpecification {
	if g.MixedInstancesPolicy != nil {
		return g.MixedInstancesPolicy.LaunchTemplate.LaunchTemplateSpecification
	}
	return g.LaunchTemplate
}

// rebalance launches one instance in the emptiest zone; scaleIn takes one from the fullest once it is in service.
func (a *Account) rebalance(g *group) {
	if g.suspended("AZRebalance") || g.suspended("Launch") || g.counts.Pending > 0 || g.counts.Capacity != g.desired() {
		return
	}
	zones := g.zonesByRoom()
	fullest := zones[len(zones)-1]
	// With weights, zones that differ in instances may be even in capacity, and one in need not mean one out.
	uneven := g.counts.Capacity == g.counts.InService && g.perZone[fullest]-g.perZone[zones[0]] > 1
	if uneven && slices.ContainsFunc(g.members, func(i *instance) bool { return i.Zone == fullest && i.inService() && !i.Protected }) {
		g.rebalancer = a.launch(g, zones[:1], "an instance was launched to aid in balancing the group's zones")
	}
}
