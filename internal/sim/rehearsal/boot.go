package rehearsal

import (
	"math"
	"time"

	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/sim/scenario"
)

// boot is how long after its launch a node appeared, and was Ready.
type boot struct{ registered, ready time.Duration }

// A node that appeared and turned Ready later than this after its launch must have registered a second time.
const latestRegistration = time.Hour

// observedBoots also leaves out a node that turned Ready so long after appearing that it must have been NotReady in
// between. A boot that is too slow for the policy stays in, since a rotation would fail too.
func observedBoots(members []member, longest time.Duration) (boots []boot) {
	for _, m := range members {
		b := boot{m.node.Created.Sub(m.Launched), m.node.ReadySince.Sub(m.Launched)}
		if b.ready > 0 && min(b.registered, b.ready) < latestRegistration && b.ready-max(0, b.registered) < longest {
			boots = append(boots, b)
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
