package handlers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/cloud"
	"github.com/noderoll/noderoll/internal/drain"
	"github.com/noderoll/noderoll/internal/drift"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/snapshot"
	"github.com/noderoll/noderoll/internal/strictyaml"
)

// proposer builds the rotations that a request asks for. It reads what the groups share once.
type proposer struct {
	*Handlers
	snapshot *snapshot.Snapshot
	policies map[string]policy.Policy
	// unread says why a group's target could not be read.
	unread map[string]error
}

func (h *Handlers) newProposer(ctx context.Context, groups []string) (*proposer, error) {
	read, err := h.readGroups(ctx, groups)
	unread := h.addTargets(ctx, slices.Collect(maps.Values(read.Groups))...)
	return &proposer{Handlers: h, snapshot: read, policies: map[string]policy.Policy{}, unread: unread}, err
}

// propose makes every check, and builds the group's rotation, to follow last. The view is nil if it is refused.
func (p *proposer) propose(
	ctx context.Context, group string, request api.Request, last *rotation.Rotation,
) (*rotation.View, reason.Reason, error) {
	var none reason.Reason
	asg := p.snapshot.Groups[group]
	if asg == nil {
		return nil,
			reason.New(rotation.GroupNotFound, "there is no Auto Scaling group of that name in this account and Region"), nil
	}
	// A plan or a rehearsal is how the owner decides whether to enrol a group.
	refusal, onlyLooks := p.refusal(&asg.Group), request.Action == api.Plan || request.Action == api.Snapshot
	if refusal.Exists() && (refusal.Code != rotation.NotEnrolled || !onlyLooks) {
		return nil, refusal, nil
	}
	chosen, err := once(p.policies, asg.Tags[fleet.PolicyTag], func() (policy.Policy, error) {
		return p.policyFor(ctx, request, &asg.Group)
	})
	if faultyPolicy(err) {
		return nil, reason.New(rotation.InvalidPolicy, "%v", err), nil
	}
	if err = cmp.Or(err, p.unread[group]); err == nil && p.snapshot.Now.IsZero() {
		_, err = p.readNodes(ctx, p.snapshot)
	}
	if err != nil {
		return nil, none, err
	}
	now := p.snapshot.Now
	v := rotation.NewView(rotation.Rotation{
		ID: p.rotationID(group, now), Group: group, Runner: p.Runner, RequestedBy: request.RequestedBy,
		Policy: chosen, Scope: drift.Scope(request.Scope), StartedAt: now, Target: asg.Target.Spec, TargetSince: now,
	}, p.snapshot, drain.Ledger{})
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

// proposeToStart is propose, and also refuses a group that another runner has claimed.
func (p *proposer) proposeToStart(
	ctx context.Context, group string, request api.Request, last *rotation.Rotation,
) (*rotation.View, reason.Reason, error) {
	v, refusal, err := p.propose(ctx, group, request, last)
	if v != nil {
		refusal = rotation.ClaimRefusal(&v.ASG.Group, last)
	}
	return v, refusal, err
}

func (h *Handlers) refusal(group *fleet.Group) reason.Reason {
	return cmp.Or(rotation.Refusal(group), rotation.TagRefusal(group, h.ClusterName))
}

// rotationID has a checksum, which keeps apart the rotations that start within one second.
func (h *Handlers) rotationID(group string, now time.Time) string {
	checksum := crc32.ChecksumIEEE(fmt.Append(nil, group, h.Runner, now.Nanosecond()))
	return fmt.Sprintf("%s-%08x", now.UTC().Format("20060102-150405"), checksum)
}

// faultyPolicy tells a policy that is invalid, or names a missing parameter, from one that could not be read.
func faultyPolicy(err error) bool {
	_, invalid := errors.AsType[*strictyaml.Error](err)
	return invalid || errors.Is(err, cloud.ErrNoParameter)
}

func (h *Handlers) policyFor(ctx context.Context, request api.Request, group *fleet.Group) (policy.Policy, error) {
	chosen := policy.Default()
	if name := group.Tags[fleet.PolicyTag]; request.Policy != nil {
		chosen = *request.Policy
	} else if name != "" && name != "default" {
		var err error
		if chosen, err = h.Policy(ctx, name); err != nil {
			return chosen, err
		}
	}
	return chosen.Override(request.Overrides)
}
