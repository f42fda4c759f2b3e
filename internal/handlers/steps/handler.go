// Package steps holds the steps of a rotation, each in a file of its name. Only the state machine orders them.
package steps

import (
	"log/slog"
	"time"

	"github.com/noderoll/noderoll/internal/cloud"
	"github.com/noderoll/noderoll/internal/handlers/alerts"
	"github.com/noderoll/noderoll/internal/handlers/metrics"
	"github.com/noderoll/noderoll/internal/handlers/reads"
	"github.com/noderoll/noderoll/internal/hook"
	"github.com/noderoll/noderoll/internal/parallel"
	"github.com/noderoll/noderoll/internal/quota"
	"github.com/noderoll/noderoll/internal/rollout"
	"github.com/noderoll/noderoll/internal/store"
)

// Handler has a method for each step.
type Handler struct {
	Read  *reads.Reader
	Cloud *cloud.Client
	// Quotas paces the calls of Cloud.
	Quotas  *quota.Pacer
	Store   *store.Store
	Hooks   hook.Caller
	Alerts  *alerts.Sender
	Metrics *metrics.Recorder
	Limits  rollout.Limits
	// LedgerName keeps apart the ledgers of clusters that share a state file. A stack has none.
	LedgerName string
	Now        func() time.Time
	Each       parallel.Each
	Log        *slog.Logger
}
