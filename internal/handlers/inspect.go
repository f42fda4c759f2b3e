package handlers

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/capacity"
	"github.com/noderoll/noderoll/internal/drift"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/rollout"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/snapshot"
)

// inspection is the reads of one sweep. It lists no pods, and reads what groups share once.
type inspection struct {
	*Handlers
	sweep      rollout.Sweep
	snapshot   snapshot.Snapshot
	policies   map[string]policy.Policy
	parameters map[string]string
	// unread says why a group's target could not be read.
	unread map[string]error
	// scheduled is nil if EC2's scheduled events could not be read.
	scheduled map[string]fleet.ScheduledEvent
}

func (h *Handlers) newInspection(sweep rollout.Sweep) *inspection {
	return &inspection{Handlers: h, sweep: sweep, policies: map[string]policy.Policy{}, parameters: map[string]string{}}
}

func (h *Handlers) inspect(
	ctx context.Context, groups []fleet.Group, sweep rollout.Sweep, scheduled map[string]fleet.ScheduledEvent,
) ([]rollout.Finding, error) {
	if len(groups) == 0 {
		return nil, nil
	}
	x := h.newInspection(sweep)
	x.scheduled = scheduled
	if _, err := h.readNodes(ctx, &x.snapshot); err != nil {
		return nil, err
	}
	x.readPolicies(ctx, groups)
	findings, asgs := make([]rollout.Finding, len(groups)), make([]*snapshot.Group, len(groups))
	for i := range groups {
		asgs[i] = &snapshot.Group{Group: groups[i]}
	}
	x.unread = h.addTargets(ctx, lists.Where(asgs, func(asg *snapshot.Group) bool {
		return !sweep.Rotations[asg.Name].IsOpen() && x.policies[asg.Tags[fleet.PolicyTag]].Mode != policy.DrainOnly
	})...)
	for i := range groups {
		f := &findings[i]
		f.Group = groups[i].Name
		err := x.read(ctx, asgs[i], f)
		if err == nil {
			continue
		}
		h.Log.WarnContext(ctx, "cannot read a group", "group", f.Group, "error", err)
		switch {
		case f.Refusal.Exists():
			f.Target = fleet.Spec{}
		// The policy's image parameter is missing.
		case faultyPolicy(err):
			f.Refusal = reason.New(rotation.InvalidPolicy, "%v", err)
		default:
			f.Unread = reason.New(rollout.GroupUnreadable, "%v", err)
		}
	}
	return findings, ctx.Err()
}

func (x *inspection) read(ctx context.Context, asg *snapshot.Group, f *rollout.Finding) (err error) {
	group := &asg.Group
	status, last := x.sweep.Status.Of(group.Name).WithRetiring(group, x.scheduled), x.sweep.Rotations[group.Name]
	f.Retiring, f.AtRisk = status.Retiring, status.AtRisk
	if err := x.readPolicy(ctx, group, f); err != nil || last.IsOpen() || f.Policy.Mode == policy.DrainOnly {
		return err
	}
	// A refused group's outdated nodes are counted all the same, so that it can become overdue.
	f.Refusal = cmp.Or(f.Refusal, x.refusal(group))
	err = x.unread[group.Name]
	if err == nil && !f.Refusal.Exists() && x.sweep.RevertDue(status, asg.Target.Spec) {
		if err := x.revert(ctx, status, asg.Target.Spec); err != nil {
			return err
		}
		err = x.readTarget(ctx, asg)
	}
	if err != nil {
		return err
	}
	rules := drift.Rules{Target: asg.Target, Policy: f.Policy, Scope: drift.Scope{Instances: f.Retiring}, At: x.Now()}
	members := rules.Members(group.Instances, x.snapshot.Nodes)
	*f = f.WithMembers(asg.Target.Spec, members)
	f.Outdated += len(rules.OutdatedWarm(group))
	if f.Policy.Image != nil {
		if err := x.follow(ctx, group, f); err != nil {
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

// readPolicies reads the groups' policies side by side, since a function is billed for the time that it waits.
// One that fails is left for readPolicy to try again and report.
func (x *inspection) readPolicies(ctx context.Context, groups []fleet.Group) {
	var distinct []*fleet.Group
	for i, g := range groups {
		samePolicy := func(other *fleet.Group) bool { return other.Tags[fleet.PolicyTag] == g.Tags[fleet.PolicyTag] }
		if !slices.ContainsFunc(distinct, samePolicy) {
			distinct = append(distinct, &groups[i])
		}
	}
	var mu sync.Mutex
	// The only error left is that of the context, which inspect returns.
	_ = x.Each(ctx, len(distinct), func(ctx context.Context, i int) error {
		if read, err := x.policyFor(ctx, api.Request{}, distinct[i]); err == nil {
			mu.Lock()
			defer mu.Unlock()
			x.policies[distinct[i].Tags[fleet.PolicyTag]] = read
		}
		return nil
	})
}

// readPolicy refuses a group whose policy is at fault, and gives it the default one to be measured by.
func (x *inspection) readPolicy(ctx context.Context, group *fleet.Group, f *rollout.Finding) (err error) {
	f.Policy, err = once(x.policies, group.Tags[fleet.PolicyTag], func() (policy.Policy, error) {
		return x.policyFor(ctx, api.Request{}, group)
	})
	if faultyPolicy(err) {
		f.Policy, f.Refusal = policy.Default(), reason.New(rotation.InvalidPolicy, "%v", err)
		return nil
	}
	return err
}

// once reads a value unless it has been read.
func once[T any](known map[string]T, key string, read func() (T, error)) (T, error) {
	value, ok := known[key]
	if ok {
		return value, nil
	}
	value, err := read()
	if err == nil {
		known[key] = value
	}
	return value, err
}

// follow finds out whether the policy's parameter names an image to move to.
func (x *inspection) follow(ctx context.Context, group *fleet.Group, f *rollout.Finding) error {
	const cannot = "its image is not followed: "
	followed, from := f.Policy.Image, f.Target.Source
	if why := x.unfollowable(group); why != "" {
		f.Note = cannot + why
		return nil
	}
	value, err := once(x.parameters, followed.Parameter, func() (string, error) {
		return x.Parameter(ctx, followed.Parameter)
	})
	wanted := strings.TrimSpace(value)
	if err != nil || wanted == from.Image {
		return err
	}
	images, err := x.Cloud.Images(ctx, from.Image, wanted)
	if err != nil {
		return err
	}
	f.Upgrade, f.Note = rollout.Newer(group, from, wanted, images, followed.MinAge.Duration, x.Now())
	if f.Upgrade == nil {
		return nil
	}
	aliases, err := x.Cloud.ImageAliases(ctx, group)
	if len(aliases) > 0 {
		f.Upgrade, f.Note = nil, cannot+"its launch template follows "+aliases[0]+" by itself"
	}
	return err
}

func (x *inspection) unfollowable(group *fleet.Group) string {
	if !x.FollowImages {
		return "the stack's parameter FollowImages is false"
	}
	return rollout.Unfollowable(group)
}
