package apps

import (
	"cmp"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/noderoll/noderoll/internal/strictyaml"
)

// APIObject is a Kubernetes object of any kind.
type APIObject interface {
	runtime.Object
	metav1.Object
}

// Object is a valid API object with the API server's defaults filled in, from an app or a manifest.
type Object struct {
	API APIObject
	// Behaviour and App, the name of the app that it is one of, are for workloads.
	Behaviour Behaviour
	App       string
	// FirstPods run from the start. The workload's controller makes whatever else it wants.
	FirstPods []FirstPod
	// source is nil unless a manifest has the object.
	source *source
}

// Controller is what the kinds of workload have in common.
type Controller struct {
	Kind     Kind
	Template *corev1.PodTemplateSpec
	// Selector is nil for Jobs and pods.
	Selector *metav1.LabelSelector
	// Replicas is how many pods run at once, unless there is one on each node.
	Replicas int
}

// Controller reports false for an object that is not a workload.
func (o Object) Controller() (Controller, bool) {
	switch api := o.API.(type) {
	case *appsv1.Deployment:
		return Controller{Deployment, &api.Spec.Template, api.Spec.Selector, int(orOne(api.Spec.Replicas))}, true
	case *appsv1.ReplicaSet:
		return Controller{ReplicaSet, &api.Spec.Template, api.Spec.Selector, int(orOne(api.Spec.Replicas))}, true
	case *appsv1.StatefulSet:
		return Controller{StatefulSet, &api.Spec.Template, api.Spec.Selector, int(orOne(api.Spec.Replicas))}, true
	case *appsv1.DaemonSet:
		return Controller{DaemonSet, &api.Spec.Template, api.Spec.Selector, 1}, true
	case *batchv1.Job:
		return Controller{Job, &api.Spec.Template, nil, int(orOne(api.Spec.Parallelism))}, true
	case *corev1.Pod:
		kind := Pod
		if metav1.HasAnnotation(api.ObjectMeta, corev1.MirrorPodAnnotationKey) {
			kind = MirrorPod
		}
		meta := metav1.ObjectMeta{Labels: api.Labels, Annotations: api.Annotations}
		return Controller{kind, &corev1.PodTemplateSpec{ObjectMeta: meta, Spec: api.Spec}, nil, 1}, true
	}
	return Controller{}, false
}

// Objects are the API objects of valid apps.
func Objects(list ...App) []Object {
	var objects []Object
	for _, app := range list {
		for _, workload := range app.Workloads() {
			objects = append(objects, workload.Objects()...)
		}
	}
	return objects
}

func (o Object) name() types.NamespacedName {
	return types.NamespacedName{Namespace: o.API.GetNamespace(), Name: o.API.GetName()}
}

// CheckTogether says what keeps objects from being one cluster's, which starts with so many nodes.
func CheckTogether(objects []Object, nodes int) error {
	known := catalogue{
		classes: map[string]*schedulingv1.PriorityClass{},
		claims:  map[types.NamespacedName]bool{}, workloads: map[types.NamespacedName]bool{}, nodes: nodes,
	}
	for _, class := range SystemPriorityClasses() {
		known.classes[class.Name] = class
	}
	for _, step := range []func(Object) error{known.add, known.resolve} {
		for _, object := range objects {
			if err := step(object); err != nil {
				return object.locate(err)
			}
		}
	}
	return nil
}

func (o Object) locate(err error) error {
	if o.source != nil {
		return o.source.locate(err)
	}
	return strictyaml.Invalid("apps", "%s: %w", cmp.Or(o.App, o.API.GetName()), err)
}

// catalogue is what a cluster's objects can refer to or collide with.
type catalogue struct {
	classes           map[string]*schedulingv1.PriorityClass
	claims, workloads map[types.NamespacedName]bool
	nodes, pods       int
}

func (c *catalogue) add(o Object) error {
	switch api := o.API.(type) {
	case *schedulingv1.PriorityClass:
		earlier := c.classes[api.Name]
		if earlier != nil && (earlier.Value != api.Value || Preempts(earlier) != Preempts(api)) {
			return fmt.Errorf("the priority class %s already has another value or policy; rename one", api.Name)
		}
		c.classes[api.Name] = api
	case *corev1.PersistentVolumeClaim:
		c.claims[o.name()] = true
	}
	controller, isWorkload := o.Controller()
	if !isWorkload {
		return nil
	}
	if c.workloads[o.name()] {
		return fmt.Errorf("there is already a workload %s; rename one", o.name())
	}
	c.workloads[o.name()] = true
	if controller.Kind.PerNode() {
		controller.Replicas = cmp.Or(len(o.FirstPods), c.nodes)
	}
	c.pods += controller.Replicas + o.Behaviour.FailedPods + o.Behaviour.SucceededPods
	if c.pods > maxPods {
		return fmt.Errorf("the workloads come to more than %d pods; use fewer", maxPods)
	}
	return o.Behaviour.checkNode(c.nodes)
}

func (c *catalogue) resolve(o Object) error {
	controller, isWorkload := o.Controller()
	if !isWorkload {
		return nil
	}
	spec := &controller.Template.Spec
	if name := spec.PriorityClassName; name != "" && c.classes[name] == nil {
		return fmt.Errorf("there is no PriorityClass %.80q; add it to a manifest", name)
	}
	for _, volume := range spec.Volumes {
		claim := volume.PersistentVolumeClaim
		if claim != nil && !c.claims[types.NamespacedName{Namespace: o.API.GetNamespace(), Name: claim.ClaimName}] {
			return fmt.Errorf("there is no PersistentVolumeClaim %.80q in its namespace; add it to a manifest",
				claim.ClaimName)
		}
	}
	return nil
}

// Preempts reports whether pods of the class may take the room of pods with a lower priority.
func Preempts(class *schedulingv1.PriorityClass) bool {
	return class.PreemptionPolicy == nil || *class.PreemptionPolicy != corev1.PreemptNever
}
