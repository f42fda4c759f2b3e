package kube

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/noderoll/noderoll/internal/cluster"
)

// PodsOn lists the pods of each named node, with one request a node. The empty name gives the unscheduled pods.
func (c *Client) PodsOn(ctx context.Context, nodes []string) (map[string][]*cluster.Pod, error) {
	lists := make([][]*cluster.Pod, len(nodes))
	err := c.each(ctx, len(nodes), func(ctx context.Context, i int) (err error) {
		on := fields.OneTermEqualSelector("spec.nodeName", nodes[i]).String()
		lists[i], err = c.pods(ctx, metav1.NamespaceAll, metav1.ListOptions{FieldSelector: on}, &c.nodePods)
		return err
	})
	byNode := make(map[string][]*cluster.Pod, len(nodes))
	for i, node := range nodes {
		byNode[node] = lists[i]
	}
	return byNode, err
}

// AllPods lists every pod of the cluster, by node. Those not yet scheduled are under the empty name.
func (c *Client) AllPods(ctx context.Context) (map[string][]*cluster.Pod, error) {
	// A memo of every pod would not fit in a function's memory.
	pods, err := c.pods(ctx, metav1.NamespaceAll, metav1.ListOptions{}, nil)
	byNode := map[string][]*cluster.Pod{}
	for _, pod := range pods {
		byNode[pod.Node] = append(byNode[pod.Node], pod)
	}
	return byNode, err
}

func (c *Client) pods(
	ctx context.Context, namespace string, options metav1.ListOptions, known *memo[cluster.Pod],
) ([]*cluster.Pod, error) {
	var pods []*cluster.Pod
	list := c.resource(corev1.SchemeGroupVersion, "pods").in(namespace)
	convert := func(pod *corev1.Pod) cluster.Pod { return *toPod(pod) }
	err := listWithMemo(ctx, "pods", options, list, known, convert, func(pod cluster.Pod) {
		if len(pods) > 0 {
			share(&pod, pods[len(pods)-1])
		}
		pods = append(pods, &pod)
	})
	return pods, err
}

// share lets a pod use what it has in common with the one before, as replicas are listed side by side. Every pod of
// the largest cluster must fit in a function's memory.
func share(pod, before *cluster.Pod) {
	if pod.Owner != before.Owner || pod.Owner == "" {
		return
	}
	pod.Owner, pod.Namespace = before.Owner, before.Namespace
	if maps.Equal(pod.Labels, before.Labels) {
		pod.Labels = before.Labels
	}
	if slices.Equal(pod.Requests, before.Requests) {
		pod.Requests = before.Requests
	}
	// The seconds of a toleration have no bearing on where a pod can be placed.
	if slices.EqualFunc(pod.Placement.Tolerations, before.Placement.Tolerations, func(a, b corev1.Toleration) bool { return a.MatchToleration(&b) }) {
		pod.Placement.Tolerations = before.Placement.Tolerations
	}
}
