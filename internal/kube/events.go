package kube

import (
	"context"
	"fmt"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/noderoll/noderoll/internal/notify"
)

// Record adds Events to nodes.
func (c *Client) Record(ctx context.Context, events []notify.NodeEvent, now time.Time) error {
	return c.each(ctx, len(events), func(ctx context.Context, i int) error {
		e := events[i]
		event := &corev1.Event{
			ObjectMeta: metav1.ObjectMeta{GenerateName: "noderoll-"},
			// kubectl describe finds a node's events by its name in place of the UID, which is how the kubelet files them.
			InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: e.Node, UID: types.UID(e.Node)},
			Type:           corev1.EventTypeNormal, Reason: e.Reason, Message: e.Message,
			Source: corev1.EventSource{Component: notify.Source},
			Count:  1, FirstTimestamp: metav1.NewTime(now), LastTimestamp: metav1.NewTime(now),
		}
		if e.Warning {
			event.Type = corev1.EventTypeWarning
		}
		request := c.resource(corev1.SchemeGroupVersion, "events").in(metav1.NamespaceDefault).request(http.MethodPost)
		if err := request.Body(event).Do(ctx).Error(); err != nil {
			return fmt.Errorf("record an Event on node %s: %w", e.Node, err)
		}
		return nil
	})
}
