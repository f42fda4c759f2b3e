package rehearsal

import (
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/saved"
	"github.com/noderoll/noderoll/internal/sim/apps"
)

// customVersion is that of every controller that Kubernetes does not bring itself.
const customVersion = "example.com/v1"

// controller is the object that runs the pods, and the owner that stands in for it where noderoll reads none.
func (w workload) controller(
	meta metav1.ObjectMeta, template corev1.PodTemplateSpec, selector *metav1.LabelSelector,
) (apps.APIObject, *apps.Owner) {
	spec, custom := w.Spec, &apps.Owner{APIVersion: customVersion, Kind: w.Kind}
	switch {
	case w.alone && w.Kind != "" && !w.Templates[0].Batch && w.Pods[0].Node != "":
		// The template selects the one node that an operator runs the pod for.
		set := appsv1.DaemonSetSpec{Selector: selector, Template: template}
		return &appsv1.DaemonSet{ObjectMeta: meta, Spec: set}, custom
	case w.alone:
		meta.Labels, meta.Annotations = maps.Clone(template.Labels), template.Annotations
		if w.Kind != "" {
			meta.OwnerReferences = ownedBy(w.Kind, w.Name)
		}
		return &corev1.Pod{ObjectMeta: meta, Spec: template.Spec}, nil
	case spec == nil && w.Templates[0].Batch:
		pods := new(w.staying())
		job := batchv1.JobSpec{Parallelism: pods, Completions: pods, Template: template}
		return &batchv1.Job{ObjectMeta: meta, Spec: job}, custom
	case spec == nil:
		// An operator is taken to bring each pod back once it has gone, with the volumes that it had.
		set := appsv1.StatefulSetSpec{Replicas: new(int32(len(w.Pods))), Selector: selector, Template: template}
		return &appsv1.StatefulSet{ObjectMeta: meta, Spec: set}, custom
	case w.Kind == cluster.StatefulSetKind:
		set := appsv1.StatefulSetSpec{Replicas: &spec.Replicas, Selector: selector, Template: template}
		if spec.Parallel {
			set.PodManagementPolicy = appsv1.ParallelPodManagement
		}
		return &appsv1.StatefulSet{ObjectMeta: meta, Spec: set}, nil
	case w.Kind == cluster.DaemonSetKind:
		set := appsv1.DaemonSetSpec{Selector: selector, Template: template}
		return &appsv1.DaemonSet{ObjectMeta: meta, Spec: set}, nil
	case w.Kind == cluster.DeploymentKind:
		return deployment(meta, spec, template, selector), nil
	}
	set := appsv1.ReplicaSetSpec{Replicas: &spec.Replicas, Selector: selector, Template: template}
	return &appsv1.ReplicaSet{ObjectMeta: meta, Spec: set}, nil
}

func deployment(
	meta metav1.ObjectMeta, spec *saved.Spec, template corev1.PodTemplateSpec, selector *metav1.LabelSelector,
) *appsv1.Deployment {
	strategy := appsv1.DeploymentStrategy{
		RollingUpdate: &appsv1.RollingUpdateDeployment{MaxSurge: spec.MaxSurge, MaxUnavailable: spec.MaxUnavailable},
	}
	if spec.Recreate {
		strategy = appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType}
	}
	if spec.Operated {
		meta.OwnerReferences = ownedBy("Operator", meta.Name)
	}
	return &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{
		Replicas: &spec.Replicas, Selector: selector, Template: template, Strategy: strategy,
		MinReadySeconds: spec.MinReadySeconds, Paused: spec.Paused,
	}}
}

func ownedBy(kind, name string) []metav1.OwnerReference {
	return []metav1.OwnerReference{{APIVersion: customVersion, Kind: kind, Name: name, Controller: new(true)}}
}
