package sweep

import (
	"context"

	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/rollout"
)

// publish makes the group launch the image of its upgrade, and returns the new target. A repeat finds the same version.
func (sw *Sweeper) publish(ctx context.Context, status rollout.GroupStatus) (published fleet.Spec, err error) {
	u := *status.Upgrade
	if u.Version, err = sw.Cloud.PublishVersion(ctx, u.From, u.Image, "upgrade"); err != nil {
		return published, err
	}
	published = rollout.Upgraded(status.Target, u.Version, u.Image)
	err = sw.Store.UpdateGroup(ctx, status.Group, func(stored rollout.GroupStatus) rollout.GroupStatus {
		stored.Upgrade = &u
		if stored.Approved != nil && stored.Approved.Same(status.Target) {
			stored.Approved = &published
		}
		return stored
	})
	if err != nil {
		return published, err
	}
	sw.Log.InfoContext(ctx, "image published", "group", status.Group, "target", published.String())
	if u.Default {
		err = sw.Cloud.SetDefaultVersion(ctx, u.From.TemplateID, u.Version)
	}
	return published, err
}

// revert makes the group launch what it did before an upgrade. Under $Latest that takes a copy of the old version.
func (sw *Sweeper) revert(ctx context.Context, status rollout.GroupStatus, bad fleet.Spec) (err error) {
	u := status.Upgrade
	if u.Default {
		err = sw.Cloud.SetDefaultVersion(ctx, u.From.TemplateID, u.From.Version)
	} else {
		_, err = sw.Cloud.PublishVersion(ctx, u.From, u.From.Image, "revert-"+bad.Source.Version)
	}
	if err == nil {
		sw.Log.WarnContext(ctx, "image reverted", "group", status.Group, "from", u.Image, "to", u.From.Image)
	}
	return err
}
