package handlers

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/cloud"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/interruption"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/notify"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/rollout"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/store"
)

// sweep finds whatever events should have said: it revives what has died, and starts the groups that are next.
func (h *Handlers) sweep(ctx context.Context) (api.Response, error) {
	var response api.Response
	err := store.RetryOnConflict(func() error {
		started, err := h.sweepOnce(ctx)
		response = api.Response{Status: api.Swept, Message: "started no rotation"}
		if len(started) > 0 {
			response.Message = "gave a turn to " + strings.Join(started, ", ")
		}
		return err
	})
	return response, errors.Join(err, h.sweepAlerts(ctx))
}

// sweepAlerts needs nothing of the cluster, and so runs however the rest of the sweep went.
func (h *Handlers) sweepAlerts(ctx context.Context) error {
	outbox, err := h.reviewAlerts(ctx)
	if err == nil && outbox.WantsRetry(h.Now()) {
		_, err = h.bookSweep(ctx, time.Minute)
	}
	return err
}

func (h *Handlers) sweepOnce(ctx context.Context) (started []string, err error) {
	// The status comes first: a group that it no longer shows as starting is then among the rotations.
	status, err := h.Store.ClusterStatus(ctx)
	if err != nil {
		return nil, err
	}
	latest, err := h.Store.Rotations(ctx)
	if err != nil {
		return nil, err
	}
	// What this sweep does about an ending, such as a revert, may end its alert. That must have been raised by then.
	if slices.ContainsFunc(latest, func(r rotation.Rotation) bool {
		return r.Ended() && len(r.Alerted) > 0 && status.Value.Has(r.Group) && status.Value.Of(r.Group).Seen != r.ID
	}) {
		if _, err := h.reviewAlerts(ctx); err != nil {
			return nil, err
		}
	}
	groups, unenrolled, err := h.clusterGroups(ctx)
	if err != nil {
		return nil, err
	}
	sweep := rollout.Sweep{
		Status: status.Value, Rotations: map[string]*rotation.Rotation{}, Limit: h.Limits.Groups, StartTimeout: Timeout,
	}
	for i := range latest {
		sweep.Rotations[latest[i].Group] = &latest[i]
	}
	// None of these needs the cluster, and the failure of one must not keep the rest from being done.
	drains, failure := h.rescueInterruptions(ctx, groups)
	failure = errors.Join(failure, h.reviveAll(ctx, latest))
	scheduled, unread := h.Cloud.ScheduledEvents(ctx)
	failure = errors.Join(failure, unread)

	findings, err := h.inspect(ctx, groups, sweep, scheduled)
	if err != nil {
		return nil, errors.Join(failure, err)
	}
	if unread == nil {
		failure = errors.Join(failure, h.drainScheduled(ctx, groups, findings, scheduled, drains))
	}
	sweep.Now = h.Now()
	next, starts := sweep.Decide(findings)
	next.Unenrolled = unenrolled
	status.Value = next
	if err := status.Save(ctx); err != nil {
		return nil, err
	}
	h.notify(ctx, notify.OfClusterStatus(sweep.Status, next))
	blocked := lists.Count(drains, func(d interruption.Drain) bool { return notify.DrainIsBlocked(d, sweep.Now) })
	h.measureFleet(ctx, sweep, next, findings, blocked)
	for _, f := range starts {
		started = append(started, f.Group)
	}
	return started, errors.Join(failure, h.startGroups(ctx, starts, next))
}

// clusterGroups reads the groups that have the cluster's tag. Of those that are not enrolled, it names the ones that
// are not somebody else's to rotate.
func (h *Handlers) clusterGroups(ctx context.Context) (enrolled []fleet.Group, unenrolled []string, err error) {
	groups, err := h.Cloud.GroupsTagged(ctx, map[string]string{fleet.ClusterTagPrefix + h.ClusterName: ""})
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

// rescueInterruptions starts the evacuation state machine if any instance needs it, since an event may be lost or an
// execution dead. It returns the drains that are stored.
func (h *Handlers) rescueInterruptions(ctx context.Context, groups []fleet.Group) ([]interruption.Drain, error) {
	stored, err := h.storedDrains(ctx)
	hooked := slices.ContainsFunc(groups, func(g fleet.Group) bool {
		return slices.ContainsFunc(g.Instances, func(i fleet.Instance) bool { return i.State == fleet.Hooked })
	})
	if hooked || len(stored) > 0 {
		err = errors.Join(err, h.startEvacuation(ctx))
	}
	return stored, err
}

func (h *Handlers) storedDrains(ctx context.Context) (drains []interruption.Drain, err error) {
	items, err := h.Store.Interruptions(ctx)
	for _, item := range items {
		drains = append(drains, item.Value)
	}
	return drains, err
}

func (h *Handlers) reviveAll(ctx context.Context, latest []rotation.Rotation) error {
	if !slices.ContainsFunc(latest, func(r rotation.Rotation) bool { return r.IsOpen() }) {
		return nil
	}
	records, err := h.Store.OpenAll(ctx)
	if err != nil {
		return err
	}
	return h.revive(ctx, records)
}

func (h *Handlers) measureFleet(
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
	h.measure(ctx, "", metric{"Sweeps", "Count", 1}, metric{"OutdatedNodes", "Count", float64(outdated)},
		metric{"OldestOutdatedDays", "None", oldest.Hours() / 24}, metric{"Blocked", "Count", float64(blocked)},
		metric{"RefusedGroups", "Count", float64(refused)})
}
