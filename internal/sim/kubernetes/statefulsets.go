package kubernetes

import (
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
)

// statefulSetController runs a StatefulSet, or the custom resource that stands in for one.
type statefulSetController struct {
	*workload
	set *appsv1.StatefulSet
}

func (c statefulSetController) begin() {
	siblings := c.selector
	if c.behaviour.Owner != nil {
		siblings = nil
	}
	c.addRevision(c.name, *c.template, siblings)
}

func (c statefulSetController) wanted() int { return c.replicas }

// sync works on one ordinal at a time, and only while all lower ones are Ready, unless the pods are independent.
func (c statefulSetController) sync() {
	ordered := c.set.Spec.PodManagementPolicy != appsv1.ParallelPodManagement && c.behaviour.Owner == nil
	for ordinal := range c.replicas {
		request := podRequest{revision: c.newest(), name: c.name + "-" + strconv.Itoa(ordinal), ordinal: ordinal}
		if ordinal < len(c.firstPods) {
			// A successor has its pod's template and data, and so its fault.
			first := c.firstPods[ordinal]
			request.name, request.revision, request.first.Fault = first.Name, c.revisionOf(first), first.Fault
		}
		existing := c.cluster.store.pod(key{c.namespace, request.name})
		if existing == nil {
			request.labels = c.podLabels(request.name, ordinal)
			c.createPod(request)
		}
		if ordered && (existing == nil || !existing.serving()) {
			return
		}
	}
	if len(c.pods) == 0 {
		return
	}
	last := slices.MaxFunc(c.pods, func(a, b *pod) int { return a.ordinal - b.ordinal })
	if last.ordinal >= c.replicas {
		last.delete(last.graceSeconds())
	}
}

func (c statefulSetController) podLabels(name string, ordinal int) map[string]string {
	if c.behaviour.Owner != nil {
		return nil
	}
	return map[string]string{appsv1.StatefulSetPodNameLabel: name, appsv1.PodIndexLabel: strconv.Itoa(ordinal)}
}

// build counts terminating pods, and counts them Ready while they are, as this controller alone does.
func (c statefulSetController) build() object {
	built, s := &appsv1.StatefulSet{ObjectMeta: c.meta(), Spec: c.set.Spec}, c.status
	built.Spec.Replicas = new(int32(c.replicas))
	ready := int32(s.ready + s.readyTerminating)
	built.Status = appsv1.StatefulSetStatus{
		ObservedGeneration: s.generation, Replicas: int32(s.active + s.terminating),
		CurrentReplicas: int32(s.active), UpdatedReplicas: int32(s.active), ReadyReplicas: ready,
		AvailableReplicas: ready,
	}
	return built
}
