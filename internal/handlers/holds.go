package handlers

import (
	"context"
	"fmt"
	"slices"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/rollout"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/words"
)

// pauseCluster pauses every rotation and keeps others from starting, or ends that.
func (h *Handlers) pauseCluster(ctx context.Context, request api.Request) (api.Response, error) {
	pause, message := rotation.Order{}, "rotations may start again"
	if request.Action == api.Pause {
		pause = rotation.Order{Command: rotation.Pause, By: request.RequestedBy, At: h.Now()}
		message = "no rotation starts until the cluster is resumed"
	}
	err := h.updateCluster(ctx, func(status rollout.ClusterStatus) rollout.ClusterStatus {
		status.Pause = pause
		return status
	})
	if err == nil {
		h.trySweep(ctx)
	}
	return api.Response{Status: api.Accepted, Message: message}, err
}

// reject holds an image back from every group. The rotations that are bringing it in abort when they see that.
func (h *Handlers) reject(ctx context.Context, request api.Request) (api.Response, error) {
	if !fleet.IsImageID(request.Image) {
		return refuse("%.40q is not an AMI ID, such as ami-0123456789abcdef0", request.Image), nil
	}
	response, err := h.usesOf(ctx, request.Image)
	if err != nil || response.Status == api.Refused || request.DryRun {
		return response, err
	}
	err = h.updateCluster(ctx, func(status rollout.ClusterStatus) rollout.ClusterStatus {
		return status.WithRejected(request.Image, request.RequestedBy, h.Now())
	})
	if err == nil {
		h.Log.WarnContext(ctx, "image rejected", "image", request.Image, "by", request.RequestedBy)
		h.trySweep(ctx)
	}
	return response, err
}

// usesOf says what rejecting an image means for each group. A mistyped ID would hold nothing back, so it is refused.
func (h *Handlers) usesOf(ctx context.Context, image string) (response api.Response, err error) {
	status, err := h.Store.ClusterStatus(ctx)
	if err != nil {
		return response, err
	}
	rotations, err := h.Store.Rotations(ctx)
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
	known, err := h.Cloud.Images(ctx, image)
	if _, exists := known[image]; err == nil && !exists && len(response.Groups) == 0 {
		return refuse("this account and Region have no image %s, and no group launches it", image), nil
	}
	return response, err
}

// trySweep has a stack act at once on a stored approval, pause or rejection. After a failure the next sweep does that.
func (h *Handlers) trySweep(ctx context.Context) {
	if h.ClusterName == "" {
		return
	}
	if _, err := h.sweep(ctx); err != nil {
		h.Log.WarnContext(ctx, "sweep failed", "error", err)
	}
}
