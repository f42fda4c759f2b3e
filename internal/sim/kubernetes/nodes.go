package kubernetes

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/noderoll/noderoll/internal/sim/apps"
)

// Machine is an instance that joins the cluster.
type Machine struct {
	apps.Node
	// StartupTaints are on the node when it registers, and keep it unusable until they are removed.
	StartupTaints []corev1.Taint
	// Dead makes a node that the cluster starts with NotReady, once its pods have been placed.
	Dead bool
	// BreaksApps makes pods on the node crash-loop, DaemonSet and mirror pods aside.
	BreaksApps bool
	// BreaksDaemonSets does the same to DaemonSet and mirror pods.
	BreaksDaemonSets bool
	// BreaksOnly confines BreaksApps to the apps or workloads of these names.
	BreaksOnly []string
	// BreaksAfter is how long a broken pod is Ready first. With zero it never is.
	BreaksAfter time.Duration
}

func (m *Machine) breaks(w *workload) bool {
	if !w.drained() {
		return m.BreaksDaemonSets
	}
	named := slices.Contains(m.BreaksOnly, w.name) || slices.Contains(m.BreaksOnly, w.app)
	return m.BreaksApps && (named || len(m.BreaksOnly) == 0)
}

// Pod is a pod as seen from outside the API.
type Pod struct {
	Namespace, Name, Workload string
	Kind                      apps.Kind
	Terminating               bool
	// DeletionTime is the end of a terminating pod's grace period.
	DeletionTime time.Time
	// Broken is set if the node's image makes the pod crash-loop, now or later.
	Broken bool
	// CrashingSince is when its container first crashed, or zero.
	CrashingSince time.Time
	Ready         bool
	// Instance is empty until the pod has a node.
	Instance string
}

// Register adds a node that is not Ready yet.
func (c *Cluster) Register(machine Machine) {
	if c.byInstance[machine.InstanceID] != nil {
		return
	}
	n := &node{
		cluster: c, machine: machine, object: machine.Object(),
		agents: map[*workload]*pod{}, ports: map[corev1.ContainerPort]int{},
	}
	n.object.Spec.Taints = append(n.object.Spec.Taints, machine.StartupTaints...)
	c.storage.labelNode(n.object)
	n.record = c.store.insert(nodes, key{name: n.object.Name}, nil, func() object { return n.object })
	c.nodes = append(c.nodes, n)
	c.byInstance[machine.InstanceID], c.byName[n.object.Name] = n, n
	n.setCondition(corev1.ConditionFalse)
}

// SetReady makes a node Ready or NotReady. Its pods lose and regain their readiness with it.
func (c *Cluster) SetReady(instanceID string, ready bool) {
	n := c.byInstance[instanceID]
	switch {
	case n == nil || n.off || n.ready == ready:
	case ready:
		n.setCondition(corev1.ConditionTrue)
	default:
		n.setCondition(corev1.ConditionFalse)
	}
}

// PowerOff stops a node for good, and returns the pods that died with it as Pods does.
func (c *Cluster) PowerOff(instanceID string) []Pod {
	n := c.byInstance[instanceID]
	if n == nil || n.off {
		return nil
	}
	killed := c.Pods(instanceID)
	n.off = true
	n.setCondition(corev1.ConditionUnknown)
	return killed
}

// Remove deletes a node and its pods. Their controllers replace them.
func (c *Cluster) Remove(instanceID string) {
	n := c.byInstance[instanceID]
	if n == nil {
		return
	}
	n.off, n.ready, n.usable = true, false, false
	c.store.drop(n.record)
	delete(c.byInstance, instanceID)
	delete(c.byName, n.record.name)
	c.nodes = without(c.nodes, n)
	for _, p := range slices.Clone(n.pods) {
		p.remove()
	}
	n.syncAgents()
	c.scheduler.retry()
	n.announce()
}

// AddTaint puts a taint on a node, in place of any with the same key and effect.
func (c *Cluster) AddTaint(instanceID string, taint corev1.Taint) {
	c.edit(instanceID, func(node *corev1.Node) {
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool {
			return t.MatchTaint(&taint)
		})
		node.Spec.Taints = append(node.Spec.Taints, taint)
	})
}

// RemoveTaint takes every taint with the key off a node.
func (c *Cluster) RemoveTaint(instanceID, key string) {
	c.edit(instanceID, func(node *corev1.Node) {
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
	})
}

// SetLabel sets a label on a node.
func (c *Cluster) SetLabel(instanceID, key, value string) {
	c.edit(instanceID, func(node *corev1.Node) { metav1.SetMetaDataLabel(&node.ObjectMeta, key, value) })
}

// RemoveLabel takes a label off a node.
func (c *Cluster) RemoveLabel(instanceID, key string) {
	c.edit(instanceID, func(node *corev1.Node) { delete(node.Labels, key) })
}

// SetAnnotation sets an annotation on a node.
func (c *Cluster) SetAnnotation(instanceID, key, value string) {
	c.edit(instanceID, func(node *corev1.Node) { metav1.SetMetaDataAnnotation(&node.ObjectMeta, key, value) })
}

// RemoveAnnotation takes an annotation off a node.
func (c *Cluster) RemoveAnnotation(instanceID, key string) {
	c.edit(instanceID, func(node *corev1.Node) { delete(node.Annotations, key) })
}

// SetAllocatable changes how much of a resource a node offers, as a device plugin does when it registers.
func (c *Cluster) SetAllocatable(instanceID string, name corev1.ResourceName, quantity resource.Quantity) {
	c.edit(instanceID, func(node *corev1.Node) {
		node.Status.Capacity[name], node.Status.Allocatable[name] = quantity, quantity
	})
}

// Cordon cordons or uncordons a node, as a person would.
func (c *Cluster) Cordon(instanceID string, cordoned bool) {
	c.edit(instanceID, func(node *corev1.Node) { node.Spec.Unschedulable = cordoned })
}

// Usable reports whether a node is Ready, uncordoned and free of start-up taints, with its DaemonSet pods Ready.
func (c *Cluster) Usable(instanceID string) bool {
	n := c.byInstance[instanceID]
	return n != nil && n.usable
}

// Node is a node's current object, or nil. Callers must not change it.
func (c *Cluster) Node(instanceID string) *corev1.Node {
	if n := c.byInstance[instanceID]; n != nil {
		return n.object
	}
	return nil
}

// Instances lists the IDs of those that have a node, in order.
func (c *Cluster) Instances() []string { return slices.Sorted(maps.Keys(c.byInstance)) }

// InstanceOf is the instance ID of the named node, or "".
func (c *Cluster) InstanceOf(nodeName string) string {
	if n := c.byName[nodeName]; n != nil {
		return n.machine.InstanceID
	}
	return ""
}

// PodCount is the length of Pods.
func (c *Cluster) PodCount(instanceID string) int {
	if n := c.byInstance[instanceID]; n != nil {
		return n.appPods
	}
	return 0
}

// Pods are the unfinished pods on a node, but for those that a DaemonSet or the node itself owns.
func (c *Cluster) Pods(instanceID string) []Pod {
	n := c.byInstance[instanceID]
	if n == nil {
		return nil
	}
	var found []Pod
	for _, p := range n.pods {
		if p.workload.drained() && !p.finished {
			found = append(found, p.view())
		}
	}
	return found
}

func (c *Cluster) edit(instanceID string, change func(*corev1.Node)) {
	if n := c.byInstance[instanceID]; n != nil {
		n.edit(change)
	}
}
