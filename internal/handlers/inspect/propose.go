package inspect

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/drain"
	"github.com/noderoll/noderoll/internal/drift"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/handlers/reads"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/reading"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/rollout"
	"github.com/noderoll/noderoll/internal/rotation"
)

// Proposer builds the rotations that a request asks for. It reads what the groups share once.
type Proposer struct {
	*Inspector
	reading  *reading.Reading
	policies map[string]policy.Policy
	status   rollout.ClusterStatus
	// unread says why a group's target could not be read.
	unread map[string]error
}

// Proposer reads the groups and their targets.
func (in *Inspector) Proposer(ctx context.Context, groups []string) (*Proposer, error) {
	status, err := in.Store.ClusterStatus(ctx)
	if err != nil {
		return nil, err
	}
	read, err := in.Read.Groups(ctx, groups)
	unread := in.Read.Targets(ctx, slices.Collect(maps.Values(read.Groups))...)
	return &Proposer{
		Inspector: in, reading: read, policies: map[string]policy.Policy{}, status: status.Value, unread: unread,
	}, err
}

// scope is the request's scope, plus the instances that the last sweep found to be retiring and so outdated.
func (p *Proposer) scope(group *fleet.Group, request api.Request) drift.Scope {
	scope, retiring := drift.Scope(request.Scope), p.status.Of(group.Name).Retiring
	for _, instance := range group.Instances {
		if slices.Contains(retiring, instance.ID) {
			scope.Instances = lists.With(scope.Instances, instance.ID)
		}
	}
	return scope
}

// Propose makes every check, and builds the group's rotation, to follow last. The view is nil after a refusal.
func (p *Proposer) Propose(
	ctx context.Context, group string, request api.Request, last *rotation.Rotation,
) (*rotation.View, reason.Reason, error) {
	var none reason.Reason
	asg := p.reading.Groups[group]
	if asg == nil {
		return nil,
			reason.New(rotation.GroupNotFound, "there is no Auto Scaling group of that name in this account and Region"), nil
	}
	// A plan or a rehearsal is how the owner decides whether to enrol a group.
	refusal, onlyLooks := p.Refusal(&asg.Group), request.Action == api.Plan || request.Action == api.Snapshot
	if refusal.Exists() && (refusal.Code != rotation.NotEnrolled || !onlyLooks) {
		return nil, refusal, nil
	}
	chosen, err := reads.Once(p.policies, asg.Tags[fleet.PolicyTag], func() (policy.Policy, error) {
		return p.PolicyFor(ctx, request, &asg.Group)
	})
	if FaultyPolicy(err) {
		return nil, reason.New(rotation.InvalidPolicy, "%v", err), nil
	}
	if err = cmp.Or(err, p.unread[group]); err == nil && p.reading.Now.IsZero() {
		_, err = p.Read.Nodes(ctx, p.reading)
	}
	if err != nil {
		return nil, none, err
	}
	now := p.reading.Now
	v := rotation.NewView(rotation.Rotation{
		ID: p.rotationID(group, now), Group: group, Runner: p.Runner, RequestedBy: request.RequestedBy,
		Policy: chosen, Scope: p.scope(&asg.Group, request), StartedAt: now, Target: asg.Target.Spec, TargetSince: now,
	}, p.reading, drain.Ledger{})
	if refusal := rotation.ClusterRefusal(v, p.ClusterName != ""); refusal.Exists() {
		return nil, refusal, nil
	}
	v.AskedAt = now
	v = v.With(rotation.Begin(v, last))
	if request.Now {
		v = v.With(rotation.WithOrder(v.Rotation, rotation.Order{Command: rotation.Now, By: request.RequestedBy, At: now}))
	}
	return v, none, nil
}

// ProposeToStart is Propose, and also refuses a group that another runner has claimed.
func (p *Proposer) ProposeToStart(
	ctx context.Context, group string, request api.Request, last *rotation.Rotation,
) (*rotation.View, reason.Reason, error) {
	v, refusal, err := p.Propose(ctx, group, request, last)
	if v != nil {
		refusal = rotation.ClaimRefusal(&v.ASG.Group, last)
	}
	return v, refusal, err
}

// rotationID has a checksum, which keeps apart the rotations that start within one second.
func (in *Inspector) rotationID(group string, now time.Time) string {
	checksum := crc32.ChecksumIEEE(fmt.Append(nil, group, in.Runner, now.Nanosecond()))
	return fmt.Sprintf("%s-%08x", now.UTC().Format("20060102-150405"), checksum)
}

// OnlyDrains is true whatever else would refuse the group. A policy that cannot be read is for Propose to report.
func (p *Proposer) OnlyDrains(ctx context.Context, group string, request api.Request) bool {
	asg := p.reading.Groups[group]
	if asg == nil {
		return false
	}
	chosen, err := reads.Once(p.policies, asg.Tags[fleet.PolicyTag], func() (policy.Policy, error) {
		return p.PolicyFor(ctx, request, &asg.Group)
	})
	return err == nil && chosen.Mode == policy.DrainOnly
}
