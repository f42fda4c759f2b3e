package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/noderoll/noderoll/internal/cluster"
)

const restartedAt = "kubectl.kubernetes.io/restartedAt"

// MayRestart reports whether this client has the right to restart Deployments.
func (c *Client) MayRestart(ctx context.Context) (bool, error) {
	return c.allowed(ctx, authorizationv1.ResourceAttributes{
		Verb: "patch", Group: appsv1.GroupName, Resource: "deployments",
	})
}

// Restart restarts Deployments as kubectl rollout restart does. Each patch is conditional, so a Deployment that a
// person has just paused or changed is left alone.
func (c *Client) Restart(ctx context.Context, restarts []cluster.Restart) ([]cluster.Answer, error) {
	answers := make([]cluster.Answer, len(restarts))
	err := c.each(ctx, len(restarts), func(ctx context.Context, i int) (err error) {
		if answers[i], err = c.restart(ctx, restarts[i]); err != nil {
			return fmt.Errorf("restart %s: %w", restarts[i].Workload, err)
		}
		return nil
	})
	return answers, err
}

func (c *Client) restart(ctx context.Context, restart cluster.Restart) (cluster.Answer, error) {
	stamp := "null"
	if restart.At != "" {
		quoted, err := json.Marshal(restart.At)
		if err != nil {
			return cluster.Answer{}, err
		}
		stamp = string(quoted)
	}
	patch := fmt.Appendf(nil,
		`{"metadata":{"resourceVersion":%q},"spec":{"template":{"metadata":{"annotations":{%q:%s}}}}}`,
		restart.Version, restartedAt, stamp)
	// Flux takes back the fields that kubectl has set, which would be a second rollout. It leaves other managers' alone.
	options := metav1.PatchOptions{FieldManager: userAgent}
	id := restart.Workload
	deployments := c.resource(appsv1.SchemeGroupVersion, "deployments").in(id.Namespace())
	err := deployments.mergePatch(id.Name(), patch).VersionedParams(&options, parameters).Do(ctx).Error()
	switch {
	case err == nil:
		return cluster.Answer{Accepted: true}, nil
	case apierrors.IsConflict(err), apierrors.IsNotFound(err), apierrors.IsTooManyRequests(err):
		return cluster.Answer{Later: true}, nil
	case apierrors.IsInvalid(err), deniedByWebhook(err), apierrors.IsForbidden(err) &&
		strings.Contains(err.Error(), "denied request"):
		return cluster.Answer{Refusal: err.Error()}, nil
	}
	return cluster.Answer{}, err
}
