package account

import (
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
)

// giveUpAfter is how long launches may fail before AWS suspends them.
const giveUpAfter = 24 * time.Hour

// scaler is what a group does by itself: launch, scale in, replace unhealthy instances and balance zones.
type scaler struct {
	env   *Environment
	group *group

	due          []time.Time // when each missing unit of capacity is to be launched
	nextLook     time.Time
	failingSince time.Time
	unhealthy    []*instance
	rebalancer   *instance // launched to even out zones, and not yet made up for
}

// review notes what a group is short of and schedules the next look.
func (s *scaler) review() {
	at, missing := s.env.now().Add(s.env.Timings.React), s.missing()
	if missing == 0 {
		s.failingSince = time.Time{}
	}
	s.due = s.due[:min(len(s.due), missing)]
	for len(s.due) < missing {
		s.due = append(s.due, at)
	}
	if !s.nextLook.Equal(at) {
		s.nextLook = at
		s.env.clock.After(s.env.Timings.React, s.look)
	}
}

// missing is the units of capacity that the group may launch.
func (s *scaler) missing() int {
	g := s.group
	wanted := g.desired()
	if s.env.Assume.StandbyCountsTowardMax {
		wanted = min(wanted, g.maxSize()-g.standbyUnits)
	}
	if g.suspended("Launch") {
		return 0
	}
	return max(wanted-g.counts.Capacity, 0)
}

func (s *scaler) look() {
	g := s.group
	if g.Status != nil {
		return
	}
	s.replaceUnhealthy()
	s.scaleOut()
	s.scaleIn()
	s.rebalance()
	g.warmPool.resize()
}

func (s *scaler) scaleOut() {
	g := s.group
	for len(s.due) > 0 && !s.due[0].After(s.env.now()) {
		cause := "an instance was started in response to a difference between desired and actual capacity"
		i := g.launch(g.zonesByRoom(), cause)
		if i == nil {
			s.retryLaunches()
			return
		}
		s.failingSince = time.Time{}
		s.due = s.due[min(i.Weight, len(s.due)):]
	}
}

func (s *scaler) retryLaunches() {
	if s.failingSince.IsZero() {
		s.failingSince = s.env.now()
	}
	if s.env.now().Sub(s.failingSince) >= giveUpAfter {
		s.group.suspend([]string{"Launch"}, "Administrative suspension")
		return
	}
	for unit := range s.due {
		s.due[unit] = s.env.now().Add(s.env.Timings.LaunchRetry)
	}
	s.env.clock.After(s.env.Timings.LaunchRetry, s.look)
}

func (s *scaler) scaleIn() {
	g := s.group
	if g.suspended("Terminate") || s.rebalancer != nil && s.rebalancer.pending() {
		return
	}
	ending := Ending{Reason: ScaledIn}
	cause := "an instance was taken out of service in response to a difference between desired and actual capacity"
	if s.rebalancer != nil {
		ending.Reason, cause = Rebalanced, "an instance was taken out of service to balance instances in zones"
		s.rebalancer = nil
	}
	for g.counts.Capacity > g.desired() {
		victim := s.victim()
		if victim == nil {
			return
		}
		if victim.atRisk {
			victim.terminate(Ending{Reason: AtRisk},
				"an instance was taken out of service in response to an EC2 instance rebalance recommendation")
			continue
		}
		victim.terminate(ending, cause+g.activities.capacities(g.counts.Capacity, g.counts.Capacity-victim.Weight))
	}
}

// rebalance launches one instance in the emptiest zone; scaleIn takes one from the fullest once the new one is in
// service.
func (s *scaler) rebalance() {
	g := s.group
	if g.suspended("AZRebalance") || g.suspended("Launch") || g.counts.Pending > 0 || g.counts.Capacity != g.desired() {
		return
	}
	zones := g.zonesByRoom()
	fullest := zones[len(zones)-1]
	// With weights, zones that differ in instances may be even in capacity, and one in need not mean one out.
	uneven := g.counts.Capacity == g.counts.InService && g.perZone[fullest]-g.perZone[zones[0]] > 1
	if uneven && slices.ContainsFunc(g.members, func(i *instance) bool {
		return i.Zone == fullest && i.inService() && !i.Protected
	}) {
		s.rebalancer = g.launch(zones[:1], "an instance was launched to aid in balancing the group's zones")
	}
}

// replaceAtRisk is Capacity Rebalancing. scaleIn takes the instance at risk once the new one is in service.
func (s *scaler) replaceAtRisk(i *instance) {
	if g := s.group; aws.ToBool(g.CapacityRebalance) && i.inService() && !i.atRisk && !g.suspended("Launch") {
		i.atRisk = true
		s.rebalancer = g.launch(g.zonesByRoom(),
			"an instance was launched in response to an EC2 instance rebalance recommendation")
	}
}
