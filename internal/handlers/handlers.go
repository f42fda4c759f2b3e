// Package handlers holds the Lambda handlers. Each reads, asks the deciding packages, acts and returns. None
// sleeps, except to keep within a request quota.
package handlers

import (
	"context"
	"log/slog"
	"time"

	"github.com/noderoll/noderoll/internal/cloud"
	"github.com/noderoll/noderoll/internal/doctor"
	"github.com/noderoll/noderoll/internal/hook"
	"github.com/noderoll/noderoll/internal/kube"
	"github.com/noderoll/noderoll/internal/parallel"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/quota"
	"github.com/noderoll/noderoll/internal/rollout"
	"github.com/noderoll/noderoll/internal/store"
	"github.com/noderoll/noderoll/statemachine"
)

// Timeout is the functions' timeout in template.yaml.
const Timeout = 5 * time.Minute

// Executions starts and inspects runs of the rotation state machine.
type Executions interface {
	// Start does nothing if an execution of that name is running.
	Start(ctx context.Context, name string, input statemachine.Pass) error
	Running(ctx context.Context, name string) (bool, error)
}

// Automation is what only a stack has.
type Automation struct {
	Evacuations cloud.Machine[statemachine.EvacuationPass]
	LaterSweeps cloud.Machine[statemachine.LaterSweep]
	// Parameter reads Parameter Store.
	Parameter             func(ctx context.Context, name string) (string, error)
	Limits                rollout.Limits
	FollowImages, Metrics bool
	// Notifier is nil where no notifications are sent.
	Notifier *cloud.Notifier
}

// Handlers is everything that the handlers work with.
type Handlers struct {
	Cloud *cloud.Client
	// Quotas paces the calls of Cloud.
	Quotas *quota.Pacer
	// Cluster connects on first use, and again once credentials may have changed.
	Cluster    func(ctx context.Context) (*kube.Client, error)
	Store      *store.Store
	Executions Executions
	Hooks      hook.Caller
	// Policy reads the policy that a group's tag names.
	Policy func(ctx context.Context, name string) (policy.Policy, error)

	Automation

	// Runner names this stack or machine in the tag that claims a group.
	Runner string
	// ClusterName is empty for a local run, whose groups need no tags.
	ClusterName string
	// LedgerName keeps apart the ledgers of clusters that share a state file. It is empty in a stack.
	LedgerName string
	// Stack is empty for a local run, which takes no doctor request.
	Stack doctor.Stack
	// FencingDelay is how long a handler may go on after its execution has stopped.
	FencingDelay time.Duration

	Now  func() time.Time
	Each parallel.Each
	Log  *slog.Logger
}
