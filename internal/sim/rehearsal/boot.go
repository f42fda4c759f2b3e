package rehearsal

import (
	"math"
	"time"

	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/sim/scenario"
)

// boot is how long after its launch a node appeared, and was Ready.
type boot struct{ registered, ready time.Duration }

// observedBoots leaves out a node that turned Ready so late that it must have been NotReady in between.
func observedBoots(members []member, longest time.Duration) (boots []boot) {
	for _, m := range members {
		if ready := m.node.ReadySince.Sub(m.Launched); ready > 0 && ready < longest {
			boots = append(boots, boot{m.node.Created.Sub(m.Launched), ready})
		}
	}
	return boots
}

// typicalBoot fits the simulator's log-normal time by medians, which a few odd nodes do not move.
func typicalBoot(boots []boot) scenario.Boot {
	var typical scenario.Boot
	typical.SetDefaults()
	if len(boots) == 0 {
		return typical
	}
	var registered, ready []time.Duration
	for _, b := range boots {
		registered, ready = append(registered, b.registered), append(ready, b.ready)
	}
	typical.Ready.Duration, typical.Registers.Duration = lists.Median(ready), 0
	latest := typical.Ready.Duration - typical.EarliestReady()
	typical.Registers.Duration = max(0, min(lists.Median(registered), latest))

	var deviations []float64
	for _, took := range ready {
		deviations = append(deviations, math.Abs(math.Log(took.Seconds()/typical.Ready.Seconds())))
	}
	// A normal distribution's median deviation is this share of its sigma.
	const medianDeviation, widest = 0.6745, 0.5
	typical.Sigma = min(lists.Median(deviations)/medianDeviation, widest)
	return typical
}
