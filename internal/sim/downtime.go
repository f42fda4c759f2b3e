package sim

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/sim/kubernetes"
)

type workloadName struct{ namespace, name string }

// downtime adds up the time for which workloads that have had a Ready pod want one and have none.
type downtime struct {
	hasRun    map[workloadName]bool
	downSince map[workloadName]time.Time
	// ended is the length of each workload's outages that are over.
	ended map[workloadName]time.Duration
}

func newDowntime() downtime {
	return downtime{
		hasRun: map[workloadName]bool{}, downSince: map[workloadName]time.Time{},
		ended: map[workloadName]time.Duration{},
	}
}

func (d *downtime) observe(w kubernetes.Workload, now time.Time) {
	if w.Kind.PerNode() {
		return
	}
	name := workloadName{w.Namespace, w.Name}
	if w.Ready > 0 {
		d.hasRun[name] = true
	}
	since, wasDown := d.downSince[name]
	switch down := d.hasRun[name] && w.Ready == 0 && w.Wanted > 0; {
	case down && !wasDown:
		d.downSince[name] = now
	case wasDown && !down:
		d.ended[name] += now.Sub(since)
		delete(d.downSince, name)
	}
}

// lengths includes the outages that are still going on.
func (d *downtime) lengths(now time.Time) map[workloadName]time.Duration {
	lengths := maps.Clone(d.ended)
	for name, since := range d.downSince {
		lengths[name] += now.Sub(since)
	}
	return lengths
}

// outages has the longest first.
func (d *downtime) outages(now time.Time) []api.Outage {
	outages := []api.Outage{}
	for name, length := range d.lengths(now) {
		_, ongoing := d.downSince[name]
		outages = append(outages, api.Outage{
			Workload: name.namespace + "/" + name.name, Seconds: round(length.Seconds(), 1), Ongoing: ongoing,
		})
	}
	slices.SortFunc(outages, func(a, b api.Outage) int {
		return cmp.Or(cmp.Compare(b.Seconds, a.Seconds), cmp.Compare(a.Workload, b.Workload))
	})
	return outages
}

func (d *downtime) seconds(now time.Time) float64 {
	// Whole milliseconds add up alike in any order, and months of them for every workload still fit.
	var total int64
	for _, length := range d.lengths(now) {
		total += length.Milliseconds()
	}
	return float64(total) / 1000
}
