package report

import (
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/policy"
)

// plotWidth is the range of x, which the browser stretches to the width that a chart has. A y is in pixels.
const plotWidth = 1000.0

// axis maps times to x.
type axis struct {
	from, to time.Time
	ticks    []tick
}

type tick struct {
	at    float64
	label string
}

// newAxis spans from..to, with ticks at round times since the origin.
func newAxis(origin, from, to time.Time) axis {
	const mostTicks = 8
	a := axis{from: from, to: from.Add(max(to.Sub(from), time.Second))}
	least := a.to.Sub(from) / mostTicks
	round := []time.Duration{
		time.Second, 5 * time.Second, 15 * time.Second, 30 * time.Second,
		time.Minute, 2 * time.Minute, 5 * time.Minute, 10 * time.Minute, 15 * time.Minute, 30 * time.Minute,
		time.Hour, 2 * time.Hour, 6 * time.Hour, 12 * time.Hour, least.Truncate(24*time.Hour) + 24*time.Hour,
	}
	step := round[slices.IndexFunc(round, func(d time.Duration) bool { return d >= least })]
	for at := (from.Sub(origin) + step - 1).Truncate(step); at <= a.to.Sub(origin); at += step {
		a.ticks = append(a.ticks, tick{a.x(origin.Add(at)), policy.Duration{Duration: at}.String()})
	}
	return a
}

func (a axis) x(t time.Time) float64 {
	share := float64(t.Sub(a.from)) / float64(a.to.Sub(a.from))
	return plotWidth * min(max(share, 0), 1)
}

// roundStep is the least of 1, 2, 5, 10, 20... that cuts total into at most the given number of parts.
func roundStep(total, parts int) int {
	for power := 1; ; power *= 10 {
		for _, step := range []int{power, 2 * power, 5 * power} {
			if step*parts >= total {
				return step
			}
		}
	}
}
