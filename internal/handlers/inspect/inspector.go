// Package inspect finds what a group is due for: its policy, the image to follow and the rotation that would start.
// Nothing here writes.
package inspect

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/cloud"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/handlers/reads"
	"github.com/noderoll/noderoll/internal/parallel"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/store"
	"github.com/noderoll/noderoll/internal/strictyaml"
)

// Inspector is what proposals and inspections read through.
type Inspector struct {
	Read  *reads.Reader
	Cloud *cloud.Client
	Store *store.Store
	// Policy reads the policy that a group's tag names, and Parameter any other value of Parameter Store.
	Policy    func(ctx context.Context, name string) (policy.Policy, error)
	Parameter func(ctx context.Context, name string) (string, error)
	// ClusterName is empty for a local run.
	ClusterName string
	// Runner names this stack or machine in the tag that claims a group.
	Runner       string
	FollowImages bool
	Now          func() time.Time
	Each         parallel.Each
}

// Refusal says why the group itself cannot be rotated.
func (in *Inspector) Refusal(group *fleet.Group) reason.Reason {
	return cmp.Or(rotation.Refusal(group), rotation.TagRefusal(group, in.ClusterName))
}

// FaultyPolicy tells a policy that is invalid, or names a missing parameter, from one that could not be read.
func FaultyPolicy(err error) bool {
	_, invalid := errors.AsType[*strictyaml.Error](err)
	return invalid || errors.Is(err, cloud.ErrNoParameter)
}

// PolicyFor is the request's policy, or else the group's, with the request's overrides.
func (in *Inspector) PolicyFor(ctx context.Context, request api.Request, group *fleet.Group) (policy.Policy, error) {
	chosen := policy.Default()
	if name := group.Tags[fleet.PolicyTag]; request.Policy != nil {
		chosen = *request.Policy
	} else if name != "" && name != "default" {
		var err error
		if chosen, err = in.Policy(ctx, name); err != nil {
			return chosen, err
		}
	}
	return chosen.Override(request.Overrides)
}
