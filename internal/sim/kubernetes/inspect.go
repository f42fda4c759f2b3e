package kubernetes

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

// Pod finds an unfinished pod.
func (c *Cluster) Pod(namespace, name string) (Pod, bool) {
	p := c.store.pod(keyOf(namespace, name))
	if p == nil || p.finished {
		return Pod{}, false
	}
	return p.view(), true
}

// PodsOf lists a workload's unfinished pods.
func (c *Cluster) PodsOf(namespace, workload string) []Pod {
	w := c.byWorkload[keyOf(namespace, workload)]
	if w == nil {
		return nil
	}
	var found []Pod
	for _, p := range w.pods {
		if !p.finished {
			found = append(found, p.view())
		}
	}
	return found
}

// Workload finds a workload.
func (c *Cluster) Workload(namespace, name string) (Workload, bool) {
	if w := c.byWorkload[keyOf(namespace, name)]; w != nil {
		return w.view(), true
	}
	return Workload{}, false
}

// RefusesEviction reports whether a disruption budget or a webhook would refuse the pod's eviction now.
func (c *Cluster) RefusesEviction(namespace, name string) bool {
	p := c.store.pod(keyOf(namespace, name))
	if p == nil {
		return false
	}
	_, refusal := p.budgetToCharge()
	return refusal != nil || p.webhookDenial(true) != nil
}

// PodObject is a pod as the API would show it, or nil. Callers must not change this or the objects below.
func (c *Cluster) PodObject(namespace, name string) *corev1.Pod {
	return objectAt[*corev1.Pod](c, pods, keyOf(namespace, name))
}

// PodObjectsOn lists every unfinished pod on a node.
func (c *Cluster) PodObjectsOn(instanceID string) []*corev1.Pod {
	n := c.byInstance[instanceID]
	if n == nil {
		return nil
	}
	var found []*corev1.Pod
	for _, p := range n.pods {
		if !p.finished {
			found = append(found, objectAt[*corev1.Pod](c, pods, p.record.key))
		}
	}
	return found
}

// Deployment is a Deployment's object, or nil.
func (c *Cluster) Deployment(namespace, name string) *appsv1.Deployment {
	return objectAt[*appsv1.Deployment](c, deployments, keyOf(namespace, name))
}

// Volume is the volume that a claim is bound to, or nil.
func (c *Cluster) Volume(namespace, claim string) *corev1.PersistentVolume {
	bound := objectAt[*corev1.PersistentVolumeClaim](c, claims, keyOf(namespace, claim))
	if bound == nil {
		return nil
	}
	return objectAt[*corev1.PersistentVolume](c, volumes, key{name: bound.Spec.VolumeName})
}

// UserAnnotations are those of the last pod that used a claim.
func (c *Cluster) UserAnnotations(namespace, claim string) map[string]string {
	if v := c.storage.byClaim[keyOf(namespace, claim)]; v != nil {
		return v.podAnnotations
	}
	return nil
}

func objectAt[T object](c *Cluster, resource string, at key) (found T) {
	if r := c.store.find(resource, at); r != nil {
		found, _ = r.object().(T)
	}
	return found
}

func (p *pod) view() Pod {
	w := p.workload
	view := Pod{
		Namespace: w.namespace, Name: p.record.name, Workload: w.name, Kind: w.kind,
		Ready: p.ready, Terminating: p.terminating(), DeletionTime: p.deadline, CrashingSince: p.firstCrash,
	}
	if n := p.node; n != nil {
		view.Instance, view.Broken = n.machine.InstanceID, n.machine.breaks(w)
	}
	return view
}
