package kubernetes

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/noderoll/noderoll/internal/sim/apps"
)

// createFirstPods puts the pods of a real cluster where they were found, before the controller looks.
func (w *workload) createFirstPods() {
	if w.kind.PerNode() { // such a pod has come with its node
		return
	}
	for ordinal, first := range w.firstPods {
		request := podRequest{revision: w.revisionOf(first), name: first.Name, ordinal: ordinal, first: first}
		if set, stateful := w.controller.(statefulSetController); stateful {
			request.labels = set.podLabels(first.Name, ordinal)
		}
		w.createPod(request)
	}
}

// sharedFault is the fault of the first pods that are superseded, or of those that are not, if none of them works.
func (w *workload) sharedFault(superseded bool) (shared apps.Fault) {
	for _, first := range w.firstPods {
		switch {
		case first.Superseded != superseded || first.Node == "" || first.NeverStops:
		case !first.NeverReady:
			return apps.Fault{}
		case !shared.CrashLoop:
			shared = first.Fault
		}
	}
	return shared
}

// fault is the pod's own, or for a later pod that of its revision.
func (p *pod) fault() apps.Fault { return cmp.Or(p.first.Fault, p.revision.counted().fault) }

// resumeRollout gives the superseded first pods a ReplicaSet of their own, before the present one.
func (c *deploymentController) resumeRollout() {
	i := slices.IndexFunc(c.firstPods, func(first apps.FirstPod) bool { return first.Superseded })
	if i < 0 {
		return
	}
	present := c.newest()
	earlier := c.addReplicaSet(c.firstPods[i].Template)
	c.revisions, earlier.fault = []*revision{earlier, present}, c.sharedFault(true)
	for _, first := range c.firstPods {
		c.revisionOf(first).counted().replicas += count(!first.NeverStops)
	}
}

// variant is a revision with another template.
type variant struct {
	of       *revision
	template *corev1.PodTemplateSpec
}

// revisionOf makes a variant for a first pod that brings a template.
func (w *workload) revisionOf(first apps.FirstPod) *revision {
	base := w.newest()
	if first.Superseded {
		base = w.revisions[0]
	}
	if first.Template == nil {
		return base
	}
	wanted := variant{base, first.Template}
	if known := w.variants[wanted]; known != nil {
		return known
	}
	own := *first.Template
	if deployment, hashes := w.controller.(*deploymentController); hashes {
		label := deployment.hashLabel()
		own.Labels = withLabels(own.Labels, map[string]string{label: base.template.Labels[label]})
	}
	r := w.newRevision(own, base.siblings)
	r.variantOf, r.owner, r.namePrefix = base, base.owner, base.namePrefix
	if w.variants == nil {
		w.variants = map[variant]*revision{}
	}
	w.variants[wanted] = r
	return r
}

// counted is the revision whose replicas the pods of this one are.
func (r *revision) counted() *revision { return cmp.Or(r.variantOf, r) }
