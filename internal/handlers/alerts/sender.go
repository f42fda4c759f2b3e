// Package alerts sends the events and alerts that package notify words.
package alerts

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/noderoll/noderoll/internal/cloud"
	"github.com/noderoll/noderoll/internal/handlers/metrics"
	"github.com/noderoll/noderoll/internal/kube"
	"github.com/noderoll/noderoll/internal/notify"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/store"
)

// Sender tells people and other systems what has happened.
type Sender struct {
	// Notifier is nil where no notifications are sent.
	Notifier    *cloud.Notifier
	Store       *store.Store
	Cluster     func(ctx context.Context) (*kube.Client, error)
	ClusterName string
	Metrics     *metrics.Recorder
	Now         func() time.Time
	Log         *slog.Logger
}

// Enabled is false where no notifications are sent.
func (s *Sender) Enabled() bool { return s.Notifier != nil }

// notifyTimeout bounds what a service that does not answer can take from a step.
const notifyTimeout = 20 * time.Second

// Notify sends a report's events, after the write that gave rise to them. A failure is logged and stops nothing.
func (s *Sender) Notify(ctx context.Context, report notify.Report) {
	if !s.Enabled() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, notifyTimeout)
	defer cancel()
	var failures []error
	for _, n := range report.Notifications {
		n.Cluster = s.ClusterName
		if n.Outcome == string(rotation.Failed) || n.Outcome == string(rotation.Incomplete) {
			s.Metrics.Record(ctx, "", metrics.Count("Failed", 1))
		}
		// A block can come and go between two sweeps.
		if n.Kind == notify.RotationBlocked || n.Kind == notify.DrainBlocked {
			s.Metrics.Record(ctx, "", metrics.Count("Blocked", 1))
		}
		if n.Alert {
			s.Log.WarnContext(ctx, "alert", "kind", n.Kind, "group", n.Group, "message", n.Message)
		}
		failures = append(failures, s.Notifier.Put(ctx, n))
	}
	if len(report.Nodes) > 0 {
		client, err := s.Cluster(ctx)
		if err == nil {
			err = client.Record(ctx, report.Nodes, s.Now())
		}
		failures = append(failures, err)
	}
	if err := errors.Join(failures...); err != nil {
		s.Log.ErrorContext(ctx, "could not notify", "error", err)
	}
}
