package apps

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// KubernetesVersion is the simulated API server's version.
const KubernetesVersion = "v1.34.1"

// What a node offers by default.
const (
	NodeMilliCPU = 8000
	NodeMemory   = 32 << 30
	NodePods     = 58
	nodeStorage  = 100 << 30
)

// Node describes an instance that joins a cluster.
type Node struct {
	InstanceID string
	// Name defaults to the instance's resource name, <id>.ec2.internal.
	Name   string
	Zone   string
	Labels map[string]string
	Taints []corev1.Taint
	// Annotations and Cordoned are what people have added to a node that exists from the start.
	Annotations map[string]string
	Cordoned    bool
	// Allocatable overrides the defaults entry by entry, and may add extended resources.
	Allocatable corev1.ResourceList
	// KubeletVersion defaults to KubernetesVersion.
	KubeletVersion string
}

// Object is the node as its kubelet registers it, before it has any conditions.
func (n Node) Object() *corev1.Node {
	name := cmp.Or(n.Name, n.InstanceID+".ec2.internal")
	labels := map[string]string{
		corev1.LabelHostname: name, corev1.LabelTopologyZone: n.Zone, corev1.LabelOSStable: "linux",
		"beta." + corev1.LabelOSStable: "linux",
	}
	maps.Copy(labels, n.Labels)
	room := corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewMilliQuantity(NodeMilliCPU, resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(NodeMemory, resource.BinarySI),
		corev1.ResourcePods:   *resource.NewQuantity(NodePods, resource.DecimalSI),

		corev1.ResourceEphemeralStorage: *resource.NewQuantity(nodeStorage, resource.BinarySI),
	}
	maps.Copy(room, n.Allocatable)
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels, Annotations: maps.Clone(n.Annotations)},
		Spec: corev1.NodeSpec{
			ProviderID: "aws:///" + n.Zone + "/" + n.InstanceID, Taints: slices.Clone(n.Taints), Unschedulable: n.Cordoned,
		},
		Status: corev1.NodeStatus{
			Capacity: room, Allocatable: room,
			NodeInfo: corev1.NodeSystemInfo{KubeletVersion: cmp.Or(n.KubeletVersion, KubernetesVersion)},
		},
	}
}
