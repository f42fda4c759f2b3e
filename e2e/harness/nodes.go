//go:build e2e

package harness

import (
	"encoding/json"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/noderoll/noderoll/internal/sim/apps"
)

var otherGroupsNode = apps.Node{
	InstanceID: "i-0123456789abcdef0", Name: "other-group", Zone: "us-east-1a",
	Taints: []corev1.Taint{{Key: "dedicated", Effect: corev1.TaintEffectNoSchedule}},
}

func (k *kubelet) register(description apps.Node) {
	node := description.Object()
	node.Status.Conditions = nodeConditions(corev1.ConditionFalse)
	node, err := k.api.CoreV1().Nodes().Create(k.t.Context(), node, metav1.CreateOptions{})
	for _, w := range k.workloads {
		if err == nil && w.Kind == apps.MirrorPod {
			_, err = k.api.CoreV1().Pods(w.Namespace).Create(k.t.Context(), w.MirrorPod(node), metav1.CreateOptions{})
		}
	}
	inBackground(k.t, err)
}

func (k *kubelet) setReady(name string) { k.setReadySince(name, time.Now()) }

func (k *kubelet) setReadySince(name string, since time.Time) {
	conditions := nodeConditions(corev1.ConditionTrue)
	conditions[0].LastTransitionTime = metav1.NewTime(since)
	k.patchNode(name, map[string]any{"conditions": conditions})
}

// offer adds resources to a node, as a device plugin does some time after the node is Ready.
func (k *kubelet) offer(name string, resources corev1.ResourceList) {
	k.patchNode(name, map[string]any{"capacity": resources, "allocatable": resources})
}

// die does at once what the controller manager does when a node's heartbeats stop.
func (k *kubelet) die(name string) {
	k.dead.Store(name, true)
	k.patchNode(name, map[string]any{"conditions": nodeConditions(corev1.ConditionUnknown)})
	pods, err := k.api.CoreV1().Pods("").List(k.t.Context(), metav1.ListOptions{FieldSelector: "spec.nodeName=" + name})
	if inBackground(k.t, err); err != nil {
		return
	}
	for _, pod := range pods.Items {
		k.patchStatus(&pod, corev1.PodStatus{Conditions: readyCondition(corev1.ConditionFalse, time.Now())})
	}
}

func (k *kubelet) isDead(name string) bool {
	_, dead := k.dead.Load(name)
	return dead
}

func (k *kubelet) patchNode(name string, status map[string]any) {
	patch, err := json.Marshal(map[string]any{"status": status})
	if err == nil {
		_, err = k.api.CoreV1().Nodes().PatchStatus(k.t.Context(), name, patch)
	}
	inBackground(k.t, err)
}

// deregister does what the cloud controller does once an instance has gone.
func (k *kubelet) deregister(name string) {
	k.check(k.api.CoreV1().Nodes().Delete(k.t.Context(), name, metav1.DeleteOptions{}))
}

func nodeConditions(ready corev1.ConditionStatus) []corev1.NodeCondition {
	now := metav1.Now()
	return []corev1.NodeCondition{
		{Type: corev1.NodeReady, Status: ready, LastHeartbeatTime: now, LastTransitionTime: now},
	}
}
