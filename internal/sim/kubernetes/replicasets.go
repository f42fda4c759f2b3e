package kubernetes

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const failedCreate = "FailedCreate"

// replicaSetController runs a ReplicaSet that no Deployment owns.
type replicaSetController struct{ *workload }

func (c replicaSetController) begin() {
	c.addRevision(c.name, *c.template, c.selector).record = c.record
}

func (c replicaSetController) wanted() int { return c.replicas }

func (c replicaSetController) sync() {
	c.newest().replicas = c.replicas
	c.syncReplicaSet(c.newest())
}

func (c replicaSetController) build() object {
	built := c.newest().buildReplicaSet(c.meta(), c.selector)
	built.Spec.Replicas, built.Status.ObservedGeneration = new(int32(c.replicas)), c.status.generation
	return built
}

// syncReplicaSet does not count terminating pods, so it replaces them at once.
func (w *workload) syncReplicaSet(r *revision) {
	r.refusal = ""
	for r.live.active < r.replicas && w.createPod(podRequest{revision: r}) {
		continue
	}
	if surplus := r.live.active - r.replicas; surplus > 0 {
		for _, p := range w.mostExpendable(r)[:surplus] {
			p.delete(p.graceSeconds())
		}
	}
	if written := (status{tally: r.live, wanted: r.replicas, refusal: r.refusal}); written != r.status {
		r.status = written
		w.cluster.store.touch(r.record)
	}
}

// mostExpendable orders a revision's active pods as a ReplicaSet does when it shrinks.
func (w *workload) mostExpendable(r *revision) []*pod {
	var active []*pod
	siblings := map[*node]int{}
	for _, p := range w.pods {
		if p.finished || p.terminating() {
			continue
		}
		siblings[p.node] += count(p.node != nil)
		if p.revision.counted() == r {
			active = append(active, p)
		}
	}
	progress := func(p *pod) int { return count(p.node != nil) + count(p.started()) + count(p.ready) }
	slices.SortStableFunc(active, func(a, b *pod) int {
		return cmp.Or(progress(a)-progress(b), siblings[b.node]-siblings[a.node],
			b.record.created.Compare(a.record.created))
	})
	return active
}

func (r *revision) buildReplicaSet(meta metav1.ObjectMeta, selector *metav1.LabelSelector) *appsv1.ReplicaSet {
	s := r.status
	built := &appsv1.ReplicaSet{
		ObjectMeta: meta,
		Spec:       appsv1.ReplicaSetSpec{Replicas: new(int32(s.wanted)), Selector: selector, Template: r.template},
		Status: appsv1.ReplicaSetStatus{
			ObservedGeneration: meta.Generation, Replicas: int32(s.active), FullyLabeledReplicas: int32(s.active),
			ReadyReplicas: int32(s.ready), AvailableReplicas: int32(s.available),
		},
	}
	if s.refusal != "" {
		built.Status.Conditions = []appsv1.ReplicaSetCondition{{
			Type: appsv1.ReplicaSetReplicaFailure, Status: corev1.ConditionTrue,
			Reason: failedCreate, Message: s.refusal,
		}}
	}
	return built
}
