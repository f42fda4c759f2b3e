// Package sweep starts the rotations that are due, and makes up for lost events and dead executions.
package sweep

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/cloud"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/handlers"
	"github.com/noderoll/noderoll/internal/handlers/alerts"
	"github.com/noderoll/noderoll/internal/handlers/evacuation"
	"github.com/noderoll/noderoll/internal/handlers/executions"
	"github.com/noderoll/noderoll/internal/handlers/inspect"
	"github.com/noderoll/noderoll/internal/handlers/metrics"
	"github.com/noderoll/noderoll/internal/handlers/reads"
	"github.com/noderoll/noderoll/internal/interruption"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/notify"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/rollout"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/store"
	"github.com/noderoll/noderoll/statemachine"
)

// Sweeper looks at every enrolled group.
type Sweeper struct {
	Read        *reads.Reader
	Cloud       *cloud.Client
	Store       *store.Store
	Inspector   *inspect.Inspector
	Driver      *executions.Driver
	Evacuations *evacuation.Starter
	LaterSweeps cloud.Machine[statemachine.LaterSweep]
	Alerts      *alerts.Sender
	Metrics     *metrics.Recorder
	ClusterName string
	// MaxGroups is zero for no limit.
	MaxGroups int
	Now       func() time.Time
	Log       *slog.Logger
}

// Run finds whatever events should have said: it revives what has died, and starts the groups that are next.
func (sw *Sweeper) Run(ctx context.Context) (api.Response, error) {
	var response api.Response
	err := store.RetryOnConflict(func() error {
		started, err := sw.sweepOnce(ctx)
		response = api.Response{Status: api.Swept, Message: "started no rotation"}
		if len(started) > 0 {
			response.Message = "gave a turn to " + strings.Join(started, ", ")
		}
		return err
	})
	return response, errors.Join(err, sw.sweepAlerts(ctx))
}

// sweepAlerts needs nothing of the cluster, and so runs however the rest of the sweep went.
func (sw *Sweeper) sweepAlerts(ctx context.Context) error {
	outbox, err := sw.Alerts.Review(ctx)
	if err == nil && outbox.WantsRetry(sw.Now()) {
		_, err = sw.bookSweep(ctx, time.Minute)
	}
	return err
}

func (sw *Sweeper) sweepOnce(ctx context.Context) (started []string, err error) {
	// The status comes first: a group that is no longer shown as starting is then among the rotations.
	status, err := sw.Store.ClusterStatus(ctx)
	if err != nil {
		return nil, err
	}
	latest, err := sw.Store.Rotations(ctx)
	if err != nil {
		return nil, err
	}
	// What this sweep does about an ending, such as a revert, may end its alert. That must have been raised by then.
	if slices.ContainsFunc(latest, func(r rotation.Rotation) bool {
		return r.Ended() && len(r.Alerted) > 0 && status.Value.Has(r.Group) && status.Value.Of(r.Group).Seen != r.ID
	}) {
		if _, err := sw.Alerts.Review(ctx); err != nil {
			return nil, err
		}
	}
	groups, unenrolled, err := sw.clusterGroups(ctx)
	if err != nil {
		return nil, err
	}
	sweep := rollout.Sweep{
		Status: status.Value, Rotations: map[string]*rotation.Rotation{},
		Limit: sw.MaxGroups, StartTimeout: handlers.Timeout,
	}
	for i := range latest {
		sweep.Rotations[latest[i].Group] = &latest[i]
	}
	// None of these needs the cluster, and the failure of one must not keep the rest from being done.
	drains, failure := sw.rescueInterruptions(ctx, groups)
	failure = errors.Join(failure, sw.reviveAll(ctx, latest))
	scheduled, unread := sw.Cloud.ScheduledEvents(ctx)
	failure = errors.Join(failure, unread)

	findings, err := sw.find(ctx, groups, sweep, scheduled)
	if err != nil {
		return nil, errors.Join(failure, err)
	}
	if unread == nil {
		failure = errors.Join(failure, sw.drainScheduled(ctx, groups, findings, scheduled, drains))
	}
	sweep.Now = sw.Now()
	next, starts := sweep.Decide(findings)
	next.Unenrolled = unenrolled
	status.Value = next
	if err := status.Save(ctx); err != nil {
		return nil, err
	}
	sw.Alerts.Notify(ctx, notify.OfClusterStatus(sweep.Status, next))
	blocked := lists.Count(drains, func(d interruption.Drain) bool { return notify.DrainIsBlocked(d, sweep.Now) })
	sw.measureFleet(ctx, sweep, next, findings, blocked)
	for _, f := range starts {
		started = append(started, f.Group)
	}
	return started, errors.Join(failure, sw.startGroups(ctx, starts, next))
}

// clusterGroups reads the groups that have the cluster's tag. Of those that are not enrolled, it names the ones that
// are not somebody else's to rotate.
func (sw *Sweeper) clusterGroups(ctx context.Context) (enrolled []fleet.Group, unenrolled []string, err error) {
	groups, err := sw.Cloud.GroupsTagged(ctx, map[string]string{fleet.ClusterTagPrefix + sw.ClusterName: ""})
	if errors.Is(err, cloud.ErrNoGroup) {
		return nil, nil, nil
	}
	for _, g := range groups {
		if g.HasTag(fleet.PolicyTag) {
			enrolled = append(enrolled, g)
		} else if code := rotation.Refusal(&g).Code; code != rotation.GroupManaged && code != rotation.ControlPlane {
			unenrolled = append(unenrolled, g.Name)
		}
	}
	return enrolled, unenrolled, err
}

func (sw *Sweeper) reviveAll(ctx context.Context, latest []rotation.Rotation) error {
	if !slices.ContainsFunc(latest, func(r rotation.Rotation) bool { return r.IsOpen() }) {
		return nil
	}
	records, err := sw.Store.OpenAll(ctx)
	if err != nil {
		return err
	}
	return sw.Driver.Revive(ctx, records)
}

func (sw *Sweeper) measureFleet(
	ctx context.Context, sweep rollout.Sweep, status rollout.ClusterStatus, findings []rollout.Finding, blocked int,
) {
	var outdated, refused int
	var oldest time.Duration
	for _, f := range findings {
		group := status.Of(f.Group)
		outdated += group.Outdated
		if group.State == rollout.Refused {
			refused++
		}
		observed := group.State == rollout.Observed || group.State == rollout.Refused && f.Policy.Mode == policy.Observe
		if group.Outdated > 0 && !observed {
			oldest = max(oldest, sweep.Now.Sub(group.OutdatedSince))
		}
	}
	for _, r := range sweep.Rotations {
		if notify.Blocked(r, sweep.Now).Exists() {
			blocked++
		}
	}
	sw.Metrics.Record(ctx, "", metrics.Count("Sweeps", 1), metrics.Count("OutdatedNodes", outdated),
		metrics.Days("OldestOutdatedDays", oldest), metrics.Count("Blocked", blocked),
		metrics.Count("RefusedGroups", refused))
}
