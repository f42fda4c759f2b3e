package promises

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/component-helpers/resource"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/noderoll/noderoll/internal/sim/kubernetes"
)

// tenant is a pod and what it takes of a node.
type tenant struct {
	pod      *corev1.Pod
	priority int32
	// requests are in thousandths.
	requests map[corev1.ResourceName]int64
}

func newTenant(pod *corev1.Pod) tenant {
	t := tenant{pod: pod, priority: scheduling.PodPriority(pod), requests: map[corev1.ResourceName]int64{}}
	for name, quantity := range resource.PodRequests(pod, resource.PodResourcesOptions{}) {
		t.requests[name] = quantity.MilliValue()
	}
	t.requests[corev1.ResourcePods] = 1000
	return t
}

func (t *tenant) milliCPU() int64 { return t.requests[corev1.ResourceCPU] }

func (t *tenant) preempts(other *tenant) bool {
	policy := t.pod.Spec.PreemptionPolicy
	return other.priority < t.priority && (policy == nil || *policy != corev1.PreemptNever)
}

// shuns reports whether the pod's anti-affinity keeps it off any node that runs the other.
func (t *tenant) shuns(other *tenant) bool {
	affinity := t.pod.Spec.Affinity
	if affinity == nil || affinity.PodAntiAffinity == nil {
		return false
	}
	for _, term := range affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution {
		inScope := slices.Contains(term.Namespaces, other.pod.Namespace) ||
			len(term.Namespaces) == 0 && t.pod.Namespace == other.pod.Namespace
		selector, err := metav1.LabelSelectorAsSelector(term.LabelSelector)
		if inScope && err == nil && selector.Matches(labels.Set(other.pod.Labels)) {
			return true
		}
	}
	return false
}

// host is a node that successors may go to. Topology spread is left out: it counts cordoned nodes, so what it allows
// changes as soon as the old node has gone.
type host struct {
	// node is nil once the node has gone.
	node func() *corev1.Node
	// load lists the pods that run there. It is called once, and for few of a large cluster's hosts.
	load     func() []*corev1.Pod
	running  []tenant
	expected []*successor
}

func (h *host) takes(s *successor) bool {
	node := h.node()
	if node == nil || node.Spec.Unschedulable || node.Name == s.pod.Spec.NodeName || !suits(node, s.pod, s.volumes) {
		return false
	}
	neighbours := slices.DeleteFunc(h.tenants(), s.preempts)
	if slices.ContainsFunc(neighbours, func(other *tenant) bool { return s.shuns(other) || other.shuns(&s.tenant) }) {
		return false
	}
	for name, requested := range s.requests {
		allocatable := node.Status.Allocatable[name]
		free := allocatable.MilliValue()
		for _, other := range neighbours {
			free -= other.requests[name]
		}
		if requested > max(free, 0) {
			return false
		}
	}
	return true
}

func (h *host) tenants() []*tenant {
	if h.load != nil {
		for _, pod := range h.load() {
			h.running = append(h.running, newTenant(pod))
		}
		h.load = nil
	}
	all := make([]*tenant, 0, len(h.running)+len(h.expected))
	for i := range h.running {
		all = append(all, &h.running[i])
	}
	for _, s := range h.expected {
		all = append(all, &s.tenant)
	}
	return all
}

// suits reports whether the pod's selectors, tolerations and volumes allow the node.
func suits(node *corev1.Node, pod *corev1.Pod, volumes []*corev1.PersistentVolume) bool {
	selected, err := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node)
	hard := func(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }
	taints, tolerations := node.Spec.Taints, pod.Spec.Tolerations
	_, repelled := scheduling.FindMatchingUntoleratedTaint(klog.Logger{}, taints, tolerations, hard, true)
	outOfReach := func(v *corev1.PersistentVolume) bool {
		affinity := v.Spec.NodeAffinity
		if affinity == nil || affinity.Required == nil {
			return false
		}
		reaches, err := scheduling.MatchNodeSelectorTerms(node, affinity.Required)
		return err != nil || !reaches
	}
	return selected && err == nil && !repelled && !slices.ContainsFunc(volumes, outOfReach)
}

// volumesOf lists the volumes behind the pod's claims. An ephemeral one is made anew for each pod, and is left out.
func volumesOf(cluster *kubernetes.Cluster, pod *corev1.Pod) []*corev1.PersistentVolume {
	var volumes []*corev1.PersistentVolume
	for _, mounted := range pod.Spec.Volumes {
		if mounted.PersistentVolumeClaim == nil {
			continue
		}
		if bound := cluster.Volume(pod.Namespace, mounted.PersistentVolumeClaim.ClaimName); bound != nil {
			volumes = append(volumes, bound)
		}
	}
	return volumes
}
