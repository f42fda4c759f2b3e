package sim

import (
	"time"

	"github.com/noderoll/noderoll/internal/policy"
)

// The floor is one launch, median boot and DaemonSet start for each round of nodes, and one last drain.
const (
	floorBesideBoot = 12 * time.Second
	floorDrain      = 20 * time.Second
)

// floorOf takes the cluster as one: its outdated nodes go through all of its slots. A group that states its surge
// cannot use the others'.
func floorOf(groups groupList, maxExtraInstances int) time.Duration {
	var floor, boots time.Duration
	nodes, slots := 0, 0
	rounds := func(nodes, slots int) time.Duration { return time.Duration((nodes + slots - 1) / slots) }
	for _, g := range groups {
		outdated := len(g.outdated())
		if outdated == 0 {
			continue
		}
		surge, unavailable := g.asked.policy.Limits(g.Nodes)
		boot := g.Boot.Ready.Duration + floorBesideBoot
		nodes, slots, boots = nodes+outdated, slots+surge+unavailable, boots+time.Duration(outdated)*boot
		if g.asked.policy.MaxSurge != policy.Auto {
			floor = max(floor, rounds(outdated, surge+unavailable)*boot)
		}
	}
	if nodes == 0 {
		return 0
	}
	if maxExtraInstances > 0 {
		slots = min(slots, maxExtraInstances)
	}
	return max(floor, rounds(nodes, slots)*boots/time.Duration(nodes)) + floorDrain
}
