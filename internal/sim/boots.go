package sim

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/sim/scenario"
)

// boots decides how each launch of one group goes.
type boots struct {
	scenario.Boot
	// Failures to join have a source of their own, so that asking for some shifts no boot time.
	times, joins *rand.Rand
	launches     int
}

func newBoots(spec scenario.Boot, times *rand.Rand, seed uint64, groupIndex int) boots {
	return boots{Boot: spec, times: times, joins: rand.New(rand.NewPCG(seed, firstJoinStream+uint64(groupIndex)))}
}

// next draws the next launch's time to Ready, and whether its node registers at all.
func (b *boots) next() (readyAfter time.Duration, joins bool) {
	b.launches++
	drawn := time.Duration(float64(b.Ready.Duration) * math.Exp(b.Sigma*b.times.NormFloat64()))
	fails := b.joins.Float64() < b.NeverJoinShare || slices.Contains(b.NeverJoinLaunches, b.launches)
	return max(b.EarliestReady(), drawn.Round(time.Millisecond)), !fails
}
