package kubernetes

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
)

// createFirstPods puts the pods of a real cluster where they were found, before the controller looks.
func (w *workload) createFirstPods() {
	if w.kind.PerNode() { // such a pod has come with its node
		return
	}
	for ordinal, first := range w.firstPods {
		request := podRequest{revision: w.variant(first.Template), name: first.Name, ordinal: ordinal, first: first}
		if set, stateful := w.controller.(statefulSetController); stateful {
			request.labels = set.podLabels(first.Name, ordinal)
		}
		w.createPod(request)
	}
}

// variant is the first revision with another template, or without one that revision itself.
func (w *workload) variant(template *corev1.PodTemplateSpec) *revision {
	base := w.revisions[0]
	if template == nil {
		return base
	}
	if known := w.variants[template]; known != nil {
		return known
	}
	own := *template
	if deployment, hashes := w.controller.(*deploymentController); hashes {
		label := deployment.hashLabel()
		own.Labels = withLabels(own.Labels, map[string]string{label: base.template.Labels[label]})
	}
	r := w.newRevision(own, base.siblings)
	r.variantOf, r.owner, r.namePrefix = base, base.owner, base.namePrefix
	if w.variants == nil {
		w.variants = map[*corev1.PodTemplateSpec]*revision{}
	}
	w.variants[template] = r
	return r
}

// counted is the revision whose replicas the pods of this one are.
func (r *revision) counted() *revision { return cmp.Or(r.variantOf, r) }
