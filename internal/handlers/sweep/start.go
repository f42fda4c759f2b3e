package sweep

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/handlers/inspect"
	"github.com/noderoll/noderoll/internal/notify"
	"github.com/noderoll/noderoll/internal/rollout"
	"github.com/noderoll/noderoll/internal/store"
)

// startGroups starts the rotations that a sweep has chosen, and records why any could not start.
func (sw *Sweeper) startGroups(ctx context.Context, chosen []rollout.Finding, status rollout.ClusterStatus) error {
	var failures []error
	var starts []start
	for _, f := range chosen {
		s := start{Finding: f, status: status.Of(f.Group)}
		var err error
		s.record, err = sw.Store.Open(ctx, f.Group)
		if err == nil && s.record.Rotation.IsOpen() {
			continue
		}
		if err == nil && f.Upgrade != nil {
			s.status.Target, err = sw.publish(ctx, s.status)
		}
		if err != nil {
			failures = append(failures, sw.postpone(ctx, f.Group, err))
			continue
		}
		starts = append(starts, s)
	}
	if len(starts) > 0 {
		failures = append(failures, sw.startPublished(ctx, starts))
	}
	return errors.Join(failures...)
}

// start is a group that a sweep has chosen.
type start struct {
	rollout.Finding
	status rollout.GroupStatus
	record *store.Record
}

// startPublished reads the groups afresh, now that each launches its target.
func (sw *Sweeper) startPublished(ctx context.Context, starts []start) error {
	var names []string
	for _, s := range starts {
		names = append(names, s.Group)
	}
	var failures []error
	var records []*store.Record
	p, unread := sw.Inspector.Proposer(ctx, names)
	for _, s := range starts {
		err := unread
		if err == nil {
			err = s.prepare(ctx, p)
		}
		if err != nil {
			failures = append(failures, sw.postpone(ctx, s.Group, err))
			continue
		}
		records = append(records, s.record)
	}
	started, err := sw.Driver.Drive(ctx, records)
	for _, record := range records {
		if r := record.Rotation; err != nil {
			failures = append(failures, sw.postpone(ctx, r.Group, err))
		} else if slices.Contains(started, record) {
			sw.Log.InfoContext(ctx, "rotation started", "group", r.Group, "rotation", r.ID, "target", r.Target.String())
		}
	}
	return errors.Join(failures...)
}

// prepare puts the new rotation in the group's record.
func (s start) prepare(ctx context.Context, p *inspect.Proposer) error {
	request := api.Request{RequestedBy: "the sweep", Scope: api.Scope{Instances: s.status.Retiring}}
	v, refusal, err := p.ProposeToStart(ctx, s.Group, request, s.record.Rotation)
	if err != nil {
		return err
	}
	if refusal.Exists() {
		return errors.New(refusal.Message)
	}
	r, err := rollout.Prepare(v.Rotation, s.record.Rotation, s.status, s.Finding)
	s.record.Rotation = &r
	return err
}

// postpone records why a group's rotation could not start, and returns that as an error.
func (sw *Sweeper) postpone(ctx context.Context, group string, failure error) error {
	var status rollout.GroupStatus
	err := sw.Store.UpdateGroup(ctx, group, func(stored rollout.GroupStatus) rollout.GroupStatus {
		status = stored.WithStartFailure(failure, sw.Now())
		return status
	})
	if err == nil {
		sw.Alerts.Notify(ctx, notify.OfStartFailure(status))
	}
	return errors.Join(fmt.Errorf("start the rotation of %s: %w", group, failure), err)
}
