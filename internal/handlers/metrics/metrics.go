// Package metrics publishes what the handlers measure, through their log.
package metrics

import (
	"context"
	"log/slog"
	"time"

	"github.com/noderoll/noderoll/internal/notify"
)

// Recorder logs metrics in CloudWatch's embedded metric format.
type Recorder struct {
	// Enabled is the stack's parameter Metrics.
	Enabled     bool
	ClusterName string
	Now         func() time.Time
	Log         *slog.Logger
}

// Metric is one value, and its definition in CloudWatch's embedded metric format.
type Metric struct {
	Name, Unit string
	value      float64
}

// Count is a number of things.
func Count(name string, n int) Metric { return Metric{Name: name, Unit: "Count", value: float64(n)} }

// Days is a span of time in days, for which CloudWatch has no unit.
func Days(name string, span time.Duration) Metric {
	return Metric{Name: name, Unit: "None", value: span.Hours() / 24}
}

// Record logs metrics of the cluster, or of one of its steps, in a line that CloudWatch extracts them from.
func (r *Recorder) Record(ctx context.Context, step string, metrics ...Metric) {
	if !r.Enabled {
		return
	}
	type directive struct {
		Namespace  string
		Dimensions [][]string
		Metrics    []Metric
	}
	dimensions, fields := []string{"Cluster"}, []any{"Cluster", r.ClusterName}
	if step != "" {
		dimensions, fields = append(dimensions, "Step"), append(fields, "Step", step)
	}
	for _, m := range metrics {
		fields = append(fields, m.Name, m.value)
	}
	r.Log.InfoContext(ctx, "metrics", append(fields, "_aws", struct {
		Timestamp         int64
		CloudWatchMetrics []directive
	}{r.Now().UnixMilli(), []directive{{notify.Source, [][]string{dimensions}, metrics}}})...)
}

// TimeStep is deferred with the time at which the step began.
func (r *Recorder) TimeStep(ctx context.Context, step string, began time.Time) {
	r.Record(ctx, step, Metric{Name: "StepSeconds", Unit: "Seconds", value: r.Now().Sub(began).Seconds()})
}
