package inspect

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/handlers/reads"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/rollout"
	"github.com/noderoll/noderoll/internal/rotation"
)

// Inspection reads each policy and image parameter once, however many groups share one.
type Inspection struct {
	*Inspector
	policies   map[string]policy.Policy
	parameters map[string]string
}

// Begin starts an inspection that has read nothing yet.
func (in *Inspector) Begin() *Inspection {
	return &Inspection{Inspector: in, policies: map[string]policy.Policy{}, parameters: map[string]string{}}
}

// ReadPolicies reads the groups' policies side by side, since a function is billed for the time that it waits.
// One that fails is left for ReadPolicy to try again and report.
func (x *Inspection) ReadPolicies(ctx context.Context, groups []fleet.Group) {
	var distinct []*fleet.Group
	for i, g := range groups {
		samePolicy := func(other *fleet.Group) bool { return other.Tags[fleet.PolicyTag] == g.Tags[fleet.PolicyTag] }
		if !slices.ContainsFunc(distinct, samePolicy) {
			distinct = append(distinct, &groups[i])
		}
	}
	var mu sync.Mutex
	// The only error left is that of the context, which the caller checks.
	_ = x.Each(ctx, len(distinct), func(ctx context.Context, i int) error {
		if read, err := x.PolicyFor(ctx, api.Request{}, distinct[i]); err == nil {
			mu.Lock()
			defer mu.Unlock()
			x.policies[distinct[i].Tags[fleet.PolicyTag]] = read
		}
		return nil
	})
}

// DrainsOnly is true if the group's policy has been read, and says so.
func (x *Inspection) DrainsOnly(group *fleet.Group) bool {
	return x.policies[group.Tags[fleet.PolicyTag]].Mode == policy.DrainOnly
}

// ReadPolicy refuses a group whose policy is at fault, and measures that group by the default policy.
func (x *Inspection) ReadPolicy(ctx context.Context, group *fleet.Group, f *rollout.Finding) (err error) {
	f.Policy, err = reads.Once(x.policies, group.Tags[fleet.PolicyTag], func() (policy.Policy, error) {
		return x.PolicyFor(ctx, api.Request{}, group)
	})
	if FaultyPolicy(err) {
		f.Policy, f.Refusal = policy.Default(), reason.New(rotation.InvalidPolicy, "%v", err)
		return nil
	}
	return err
}

// Follow finds out whether the policy's parameter names an image to move to.
func (x *Inspection) Follow(ctx context.Context, group *fleet.Group, f *rollout.Finding) error {
	const cannot = "its image is not followed: "
	followed, from := f.Policy.Image, f.Target.Source
	if why := x.Unfollowable(group); why != "" {
		f.Note = cannot + why
		return nil
	}
	value, err := reads.Once(x.parameters, followed.Parameter, func() (string, error) {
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

// Unfollowable says why the group's image cannot be followed, or is empty.
func (x *Inspection) Unfollowable(group *fleet.Group) string {
	if !x.FollowImages {
		return "the stack's parameter FollowImages is false"
	}
	return rollout.Unfollowable(group)
}
