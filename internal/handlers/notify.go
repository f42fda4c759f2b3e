package handlers

import (
	"context"
	"errors"
	"time"

	"github.com/noderoll/noderoll/internal/notify"
	"github.com/noderoll/noderoll/internal/rotation"
)

// notifyTimeout bounds what a service that does not answer can take from a step.
const notifyTimeout = 20 * time.Second

// notify sends a report's events, after the write that gave rise to them. A failure is logged and stops nothing.
func (h *Handlers) notify(ctx context.Context, report notify.Report) {
	if h.Notifier == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, notifyTimeout)
	defer cancel()
	var failures []error
	for _, n := range report.Notifications {
		n.Cluster = h.ClusterName
		if n.Outcome == string(rotation.Failed) || n.Outcome == string(rotation.Incomplete) {
			h.measure(ctx, "", metric{Name: "Failed", Unit: "Count", value: 1})
		}
		// A block can come and go between two sweeps.
		if n.Kind == notify.RotationBlocked || n.Kind == notify.DrainBlocked {
			h.measure(ctx, "", metric{Name: "Blocked", Unit: "Count", value: 1})
		}
		if n.Alert {
			h.Log.WarnContext(ctx, "alert", "kind", n.Kind, "group", n.Group, "message", n.Message)
		}
		failures = append(failures, h.Notifier.Put(ctx, n))
	}
	if len(report.Nodes) > 0 {
		client, err := h.Cluster(ctx)
		if err == nil {
			err = client.Record(ctx, report.Nodes, h.Now())
		}
		failures = append(failures, err)
	}
	if err := errors.Join(failures...); err != nil {
		h.Log.ErrorContext(ctx, "could not notify", "error", err)
	}
}

// metric is one value, and its definition in CloudWatch's embedded metric format.
type metric struct {
	Name, Unit string
	value      float64
}

// measure logs metrics of the cluster, or of one of its steps, in a line that CloudWatch extracts them from.
func (h *Handlers) measure(ctx context.Context, step string, metrics ...metric) {
	if !h.Metrics {
		return
	}
	type directive struct {
		Namespace  string
		Dimensions [][]string
		Metrics    []metric
	}
	dimensions, fields := []string{"Cluster"}, []any{"Cluster", h.ClusterName}
	if step != "" {
		dimensions, fields = append(dimensions, "Step"), append(fields, "Step", step)
	}
	for _, m := range metrics {
		fields = append(fields, m.Name, m.value)
	}
	h.Log.InfoContext(ctx, "metrics", append(fields, "_aws", struct {
		Timestamp         int64
		CloudWatchMetrics []directive
	}{h.Now().UnixMilli(), []directive{{notify.Source, [][]string{dimensions}, metrics}}})...)
}

// timeStep is deferred with the time at which the step began.
func (h *Handlers) timeStep(ctx context.Context, step string, began time.Time) {
	h.measure(ctx, step, metric{Name: "StepSeconds", Unit: "Seconds", value: h.Now().Sub(began).Seconds()})
}
