package sweep

import (
	"cmp"
	"context"

	"github.com/noderoll/noderoll/internal/capacity"
	"github.com/noderoll/noderoll/internal/drift"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/handlers/inspect"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/reading"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/rollout"
	"github.com/noderoll/noderoll/internal/rotation"
)

// survey is the reads of one sweep, which lists no pods.
type survey struct {
	*inspect.Inspection
	sweeper *Sweeper
	sweep   rollout.Sweep
	reading reading.Reading
	// unread says why a group's target could not be read.
	unread map[string]error
	// scheduled is nil if EC2's scheduled events could not be read.
	scheduled map[string]fleet.ScheduledEvent
}

// find gives a finding for each group, in the same order.
func (sw *Sweeper) find(
	ctx context.Context, groups []fleet.Group, sweep rollout.Sweep, scheduled map[string]fleet.ScheduledEvent,
) ([]rollout.Finding, error) {
	if len(groups) == 0 {
		return nil, nil
	}
	x := &survey{Inspection: sw.Inspector.Begin(), sweeper: sw, sweep: sweep, scheduled: scheduled}
	if _, err := sw.Read.Nodes(ctx, &x.reading); err != nil {
		return nil, err
	}
	x.ReadPolicies(ctx, groups)
	findings, asgs := make([]rollout.Finding, len(groups)), make([]*reading.Group, len(groups))
	for i := range groups {
		asgs[i] = &reading.Group{Group: groups[i]}
	}
	x.unread = sw.Read.Targets(ctx, lists.Where(asgs, func(asg *reading.Group) bool {
		return !sweep.Rotations[asg.Name].IsOpen() && !x.DrainsOnly(&asg.Group)
	})...)
	for i := range groups {
		f := &findings[i]
		f.Group = groups[i].Name
		err := x.read(ctx, asgs[i], f)
		if err == nil {
			continue
		}
		sw.Log.WarnContext(ctx, "cannot read a group", "group", f.Group, "error", err)
		switch {
		case f.Refusal.Exists():
			f.Target = fleet.Spec{}
		// The policy's image parameter is missing.
		case inspect.FaultyPolicy(err):
			f.Refusal = reason.New(rotation.InvalidPolicy, "%v", err)
		default:
			f.Unread = reason.New(rollout.GroupUnreadable, "%v", err)
		}
	}
	return findings, ctx.Err()
}

func (x *survey) read(ctx context.Context, asg *reading.Group, f *rollout.Finding) (err error) {
	group := &asg.Group
	status, last := x.sweep.Status.Of(group.Name).WithRetiring(group, x.scheduled), x.sweep.Rotations[group.Name]
	f.Retiring, f.AtRisk = status.Retiring, status.AtRisk
	if err := x.ReadPolicy(ctx, group, f); err != nil || last.IsOpen() || f.Policy.Mode == policy.DrainOnly {
		return err
	}
	// A refused group's outdated nodes are counted all the same, so that it can become overdue.
	f.Refusal = cmp.Or(f.Refusal, x.Refusal(group))
	err = x.unread[group.Name]
	if err == nil && !f.Refusal.Exists() && x.sweep.RevertDue(status, asg.Target.Spec) {
		if err := x.sweeper.revert(ctx, status, asg.Target.Spec); err != nil {
			return err
		}
		err = x.Read.Target(ctx, asg)
	}
	if err != nil {
		return err
	}
	rules := drift.Rules{Target: asg.Target, Policy: f.Policy, Scope: drift.Scope{Instances: f.Retiring}, At: x.Now()}
	members := rules.Members(group.Instances, x.reading.Nodes)
	*f = f.WithMembers(asg.Target.Spec, members)
	f.Outdated += len(rules.OutdatedWarm(group))
	if f.Policy.Image != nil {
		if err := x.Follow(ctx, group, f); err != nil {
			return err
		}
	}
	if f.Refusal.Exists() {
		return nil
	}
	f.Busy = rotation.ClaimRefusal(group, last)
	if last != nil {
		f.Leftovers = last.Leftovers.In(group)
		f.EvenZones = len(capacity.Group{Group: group, Members: members}.Crowded()) == 0
	}
	if f.Outdated == 0 && f.Upgrade == nil && !f.Leftovers.Any() || f.Policy.Mode == policy.Observe {
		return nil
	}
	refresh, err := x.Cloud.ActiveRefresh(ctx, group.Name)
	if refresh != nil {
		f.Busy = reason.New(rotation.InstanceRefresh, "instance refresh %s is %s", refresh.ID, refresh.Status)
	}
	return err
}
