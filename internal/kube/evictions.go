package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/noderoll/noderoll/internal/cluster"
)

// Evict asks for each pod's eviction. The answers hold even when an error cut the round short.
func (c *Client) Evict(ctx context.Context, pods []*cluster.Pod) ([]cluster.Answer, error) {
	answers := make([]cluster.Answer, len(pods))
	err := c.each(ctx, len(pods), func(ctx context.Context, i int) (err error) {
		if answers[i], err = c.evict(ctx, pods[i]); err != nil {
			return fmt.Errorf("evict pod %s: %w", pods[i], err)
		}
		return nil
	})
	return answers, err
}

func (c *Client) evict(ctx context.Context, pod *cluster.Pod) (cluster.Answer, error) {
	eviction := &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
		DeleteOptions: &metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(pod.UID)},
	}
	// Left to itself, client-go would sit out a budget's Retry-After ten times.
	err := c.podRequest(http.MethodPost, pod).SubResource("eviction").MaxRetries(0).Body(eviction).Do(ctx).Error()
	if err == nil || gone(err) {
		return cluster.Answer{Accepted: true}, nil
	}
	if apierrors.HasStatusCause(err, policyv1.DisruptionBudgetCause) {
		return cluster.Answer{}, nil
	}
	// A webhook, too, may answer 429, which asks for the same pod again. The server's own 429 is about its load.
	if apierrors.IsTooManyRequests(err) && !deniedByWebhook(err) {
		return cluster.Answer{Later: true}, nil
	}
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && concernsPod(status) {
		return cluster.Answer{Refusal: status.ErrStatus.Message}, nil
	}
	return cluster.Answer{}, err
}

func deniedByWebhook(err error) bool { return strings.Contains(err.Error(), "denied the request") }

// concernsPod tells a refusal of one pod, by a webhook for instance, from a failure of the server or a lack of rights.
func concernsPod(err *apierrors.StatusError) bool {
	switch {
	case apierrors.IsUnauthorized(err), apierrors.IsServiceUnavailable(err), apierrors.IsTimeout(err),
		apierrors.IsServerTimeout(err):
		return false
	case apierrors.IsForbidden(err):
		return !strings.Contains(err.ErrStatus.Message, "cannot create resource")
	}
	return true
}

// Delete deletes pods without asking their budgets. Each still gets its grace period.
func (c *Client) Delete(ctx context.Context, pods []*cluster.Pod) error {
	return c.each(ctx, len(pods), func(ctx context.Context, i int) error {
		pod := pods[i]
		options := metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(pod.UID)}
		if err := c.podRequest(http.MethodDelete, pod).Body(&options).Do(ctx).Error(); err != nil && !gone(err) {
			return fmt.Errorf("delete pod %s: %w", pod, err)
		}
		return nil
	})
}

func (c *Client) podRequest(method string, pod *cluster.Pod) *rest.Request {
	return c.resource(corev1.SchemeGroupVersion, "pods").in(pod.Namespace).request(method).Name(pod.Name)
}

// gone is true when the pod is missing, or its name now belongs to a pod with another UID.
func gone(err error) bool {
	return apierrors.IsNotFound(err) || apierrors.IsConflict(err) && strings.Contains(err.Error(), "UID")
}
