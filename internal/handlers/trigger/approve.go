package trigger

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/rollout"
)

// approve lets groups be rotated, each to one target, which the request may pin. If one is refused, none is approved.
func (c *ClusterControls) approve(ctx context.Context, request api.Request) (response api.Response, err error) {
	err = c.Store.UpdateCluster(ctx, func(status rollout.ClusterStatus) rollout.ClusterStatus {
		var next rollout.ClusterStatus
		if next, response = withApprovals(status, request, c.Now()); response.Status == api.Refused {
			return status
		}
		return next
	})
	if err != nil || response.Status == api.Refused {
		return response, err
	}
	c.trySweep(ctx)
	return response, nil
}

func withApprovals(
	cluster rollout.ClusterStatus, request api.Request, now time.Time,
) (rollout.ClusterStatus, api.Response) {
	groups := request.Named()
	for _, status := range cluster.Groups {
		if request.All && status.State == rollout.AwaitingApproval {
			groups = lists.With(groups, status.Group)
		}
	}
	if len(groups) == 0 {
		return cluster, api.Refuse("the request names no group that is awaiting approval")
	}
	var approved []string
	for _, group := range groups {
		status := cluster.Of(group)
		meant := cmp.Or(request.Targets[group], request.Target, &status.Target)
		switch {
		case status.State != rollout.AwaitingApproval:
			return cluster, api.Refuse("%s is not awaiting approval", group)
		case !meant.Same(status.Target):
			return cluster, api.Refuse("the target of %s is now %s; look at it and approve again", group, status.Target)
		}
		status.Approved = new(status.Target)
		cluster = cluster.With(status.WithRequest(rollout.Request{By: request.RequestedBy, At: now}))
		approved = append(approved, status.Target.String()+" for "+group)
	}
	return cluster, api.Response{Status: api.Accepted, Message: "approved " + strings.Join(approved, "; ")}
}
