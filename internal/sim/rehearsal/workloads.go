package rehearsal

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/saved"
	"github.com/noderoll/noderoll/internal/sim/apps"
)

const (
	// selectorLabel tells a workload's pods from the rest, since a snapshot has no controller's selector.
	selectorLabel = "simulator.noderoll.io/workload"
	// customVersion is that of every controller that Kubernetes does not bring itself.
	customVersion = "example.com/v1"
)

// workloads are the simulated workloads.
type workloads struct {
	objects []apps.Object
	// services has, by simulated namespace/name, the real name of each workload whose absence is an outage.
	services map[string]api.Outage
	observations

	nodes   *nodes
	classes priorityClasses
	taken   map[string]bool
}

func newWorkloads(s *saved.Snapshot, nodes *nodes, fullGrace bool) (*workloads, error) {
	all := &workloads{
		services: map[string]api.Outage{}, nodes: nodes, classes: priorityClasses{}, taken: map[string]bool{},
		observations: newObservations(s, nodes, fullGrace),
	}
	// The simulator wants names that differ even between kinds. Kubernetes's own controllers get to keep theirs.
	moving := lists.Where(s.Workloads, func(w saved.Workload) bool { return !isStatic(w) })
	slices.SortStableFunc(moving, func(a, b saved.Workload) int {
		return lists.TrueFirst(a.Spec != nil, b.Spec != nil)
	})
	for _, whole := range moving {
		for _, w := range split(whole) {
			if err := all.add(w); err != nil {
				return nil, fmt.Errorf("%s %s/%s: %w", cmp.Or(w.Kind, "pod"), w.Namespace, w.Name, err)
			}
		}
	}
	all.objects = append(all.objects, all.classes.objects()...)
	return all, nil
}

// workload is a workload, or one pod of it that gets no successor.
type workload struct {
	saved.Workload
	alone bool
}

// split leaves out the pods that are on their way out for good, and sets apart those that nothing would replace.
func split(w saved.Workload) (parts []workload) {
	rest := w
	rest.Pods = nil
	for _, pod := range w.Pods {
		switch belongsToNode := w.Spec == nil && w.Templates[pod.Template].Pinned; {
		case pod.Terminating && w.Kind != cluster.StatefulSetKind:
		case w.Kind == "" || belongsToNode:
			one := w
			one.Templates, pod.Template = w.Templates[pod.Template:pod.Template+1], 0
			one.Pods = []saved.Pod{pod}
			parts = append(parts, workload{one, true})
		default:
			rest.Pods = append(rest.Pods, pod)
		}
	}
	if len(rest.Pods) > 0 || w.Spec != nil {
		parts = append(parts, workload{Workload: rest})
	}
	return parts
}

func (all *workloads) add(w workload) error {
	meta := metav1.ObjectMeta{Namespace: w.Namespace, Name: all.freeName(w)}
	own := map[string]string{selectorLabel: strconv.Itoa(len(all.objects))}
	templates := podTemplates{all.nodes, all.classes, w.Templates, own, map[string]*corev1.PodTemplateSpec{}}
	base := templates.of(w.model())
	object := apps.Object{Behaviour: all.behaviour(w)}
	object.API, object.Behaviour.Owner = w.controller(meta, *base, &metav1.LabelSelector{MatchLabels: own})
	if w.Kind != cluster.DaemonSetKind {
		for _, pod := range w.firstPods(meta.Name) {
			first := all.firstPod(pod, object.Behaviour)
			if template := templates.of(pod); template != base {
				first.Template = template
			}
			object.FirstPods = append(object.FirstPods, first)
		}
	}
	if err := cmp.Or(object.AdmitWorkload(), templates.check()); err != nil {
		return err
	}
	all.objects = append(all.objects, object)
	if !w.Templates[0].Batch && (!w.alone || w.Kind == "") {
		service := api.Outage{Kind: cmp.Or(w.Kind, "Pod"), Workload: w.Namespace + "/" + w.Name}
		all.services[w.Namespace+"/"+meta.Name] = service
	}
	return nil
}

func (all *workloads) freeName(w workload) string {
	name := w.Name
	if w.alone {
		name = w.Pods[0].Name
	}
	for all.taken[w.Namespace+"/"+name] {
		name += "-" + strings.ToLower(cmp.Or(w.Kind, "pod"))
	}
	all.taken[w.Namespace+"/"+name] = true
	return name
}

// model is the pod that new ones are made like. Those of a StatefulSet each have claims of their own.
func (w workload) model() saved.Pod {
	i := slices.IndexFunc(w.Pods, func(pod saved.Pod) bool { return pod.Template == 0 })
	if i < 0 || w.Kind == cluster.StatefulSetKind || w.Kind == cluster.DaemonSetKind {
		return saved.Pod{}
	}
	return w.Pods[i]
}

// firstPods adds the pods that a StatefulSet has yet to make, under names that are free.
func (w workload) firstPods(name string) []saved.Pod {
	pods := w.Pods
	if w.Kind != cluster.StatefulSetKind || w.Spec == nil {
		return pods
	}
	for ordinal := 0; len(pods) < min(int(w.Spec.Replicas), len(w.Pods)+mostMissing); ordinal++ {
		missing := saved.Pod{Name: fmt.Sprint(name, "-", ordinal)}
		if !slices.ContainsFunc(w.Pods, func(pod saved.Pod) bool { return pod.Name == missing.Name }) {
			pods = append(slices.Clip(pods), missing)
		}
	}
	return pods
}

// mostMissing bounds the gaps that are looked for. The controller makes any further pods itself.
const mostMissing = 100

// controller is the object that runs the pods, and the owner that stands in for it where noderoll reads none.
func (w workload) controller(
	meta metav1.ObjectMeta, template corev1.PodTemplateSpec, selector *metav1.LabelSelector,
) (apps.APIObject, *apps.Owner) {
	spec, custom := w.Spec, &apps.Owner{APIVersion: customVersion, Kind: w.Kind}
	pods := new(int32(len(w.Pods)))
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
		job := batchv1.JobSpec{Parallelism: pods, Completions: pods, Template: template}
		return &batchv1.Job{ObjectMeta: meta, Spec: job}, custom
	case spec == nil:
		// An operator is taken to bring each pod back once it has gone, with the volumes that it had.
		set := appsv1.StatefulSetSpec{Replicas: pods, Selector: selector, Template: template}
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

func (all *workloads) firstPod(pod saved.Pod, b apps.Behaviour) apps.FirstPod {
	stuck := all.isStuck(pod, b.StartTime())
	return apps.FirstPod{
		Name: pod.Name, Node: pod.Node, Age: age(pod.Created, all.now).Truncate(time.Second),
		CrashLoop: stuck && pod.CrashLoop, NeverReady: stuck,
	}
}
