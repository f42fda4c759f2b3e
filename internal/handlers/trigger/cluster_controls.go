package trigger

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/cloud"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/handlers/sweep"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/rollout"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/store"
	"github.com/noderoll/noderoll/internal/words"
)

// ClusterControls takes the requests that are kept in the cluster's status: approvals, rejections and its pause.
type ClusterControls struct {
	Cloud   *cloud.Client
	Store   *store.Store
	Sweeper *sweep.Sweeper
	// ClusterName is empty for a local run.
	ClusterName string
	Now         func() time.Time
	Log         *slog.Logger
}

// pauseCluster pauses every rotation and keeps others from starting, or ends that.
func (c *ClusterControls) pauseCluster(ctx context.Context, request api.Request) (api.Response, error) {
	pause, message := rotation.Order{}, "rotations may start again"
	if request.Action == api.Pause {
		pause = rotation.Order{Command: rotation.Pause, By: request.RequestedBy, At: c.Now()}
		message = "no rotation starts until the cluster is resumed"
	}
	err := c.Store.UpdateCluster(ctx, func(status rollout.ClusterStatus) rollout.ClusterStatus {
		status.Pause = pause
		return status
	})
	if err == nil {
		c.trySweep(ctx)
	}
	return api.Response{Status: api.Accepted, Message: message}, err
}

// reject holds an image back from every group. The rotations to that image abort when they see the hold.
func (c *ClusterControls) reject(ctx context.Context, request api.Request) (api.Response, error) {
	if !fleet.IsImageID(request.Image) {
		return api.Refuse("%.40q is not an AMI ID, such as ami-0123456789abcdef0", request.Image), nil
	}
	response, err := c.usesOf(ctx, request.Image)
	if err != nil || response.Status == api.Refused || request.DryRun {
		return response, err
	}
	err = c.Store.UpdateCluster(ctx, func(status rollout.ClusterStatus) rollout.ClusterStatus {
		return status.WithRejected(request.Image, request.RequestedBy, c.Now())
	})
	if err == nil {
		c.Log.WarnContext(ctx, "image rejected", "image", request.Image, "by", request.RequestedBy)
		c.trySweep(ctx)
	}
	return response, err
}

// usesOf says what rejecting an image means for each group. A mistyped ID would hold nothing back, and is refused.
func (c *ClusterControls) usesOf(ctx context.Context, image string) (response api.Response, err error) {
	status, err := c.Store.ClusterStatus(ctx)
	if err != nil {
		return response, err
	}
	rotations, err := c.Store.Rotations(ctx)
	if err != nil {
		return response, err
	}
	var launching []string
	for _, r := range rotations {
		uses := slices.Contains(r.Target.Images(), image)
		if uses && r.IsOpen() && r.NewImage {
			response.Groups = append(response.Groups, api.Answer{
				Group: r.Group, Status: api.Running, Rotation: r.ID, Message: "the rotation of " + r.Group + " is aborted",
			})
		}
		if uses && !status.Value.Has(r.Group) {
			launching = append(launching, r.Group)
		}
	}
	for _, group := range status.Value.Groups {
		if slices.Contains(group.Target.Images(), image) && !group.Published(image) {
			launching = lists.With(launching, group.Group)
		}
	}
	response.Status, response.Message = api.Accepted, image+" is held back from every group, until somebody asks for it"
	if len(launching) > 0 {
		response.Message += fmt.Sprintf(". To take it out of %s, revert their launch templates", words.Some(launching))
		return response, nil
	}
	known, err := c.Cloud.Images(ctx, image)
	if _, exists := known[image]; err == nil && !exists && len(response.Groups) == 0 {
		return api.Refuse("this account and Region have no image %s, and no group launches it", image), nil
	}
	return response, err
}

// trySweep has a stack act at once on a stored approval, pause or rejection. After a failure the next sweep does that.
func (c *ClusterControls) trySweep(ctx context.Context) {
	if c.ClusterName == "" {
		return
	}
	if _, err := c.Sweeper.Run(ctx); err != nil {
		c.Log.WarnContext(ctx, "sweep failed", "error", err)
	}
}
