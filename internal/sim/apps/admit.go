package apps

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/noderoll/noderoll/internal/strictyaml"
)

// BehaviourAnnotation holds a Behaviour in YAML, on a workload in a manifest or on its pod template.
const BehaviourAnnotation = annotationPrefix + "behaviour"

const annotationPrefix = "simulator.noderoll.io/"

// How the pods of a manifest behave unless the annotation says otherwise. A probe's initial delay adds to the start.
const (
	defaultStartSeconds = 10
	defaultStopSeconds  = 5
	defaultRunSeconds   = 60
)

// admit fills in defaults and checks what the simulator relies on, as the API server would.
func (o *Object) admit() error {
	if err := admitMeta(o.API); err != nil {
		return err
	}
	controller, isWorkload := o.Controller()
	if !isWorkload {
		return o.AdmitSpec()
	}
	if err := o.readBehaviour(controller); err != nil {
		return err
	}
	return o.AdmitWorkload()
}

// AdmitSpec is AdmitWorkload for any other object.
func (o *Object) AdmitSpec() error {
	switch api := o.API.(type) {
	case *policyv1.PodDisruptionBudget:
		api.Status = policyv1.PodDisruptionBudgetStatus{}
		return strictyaml.Under("spec", checkBudget(&api.Spec))
	case *schedulingv1.PriorityClass:
		api.PreemptionPolicy = cmp.Or(api.PreemptionPolicy, new(corev1.PreemptLowerPriority))
		if api.Name == clusterCritical || api.Name == nodeCritical {
			return nil
		}
		return cmp.Or(checkPriorityValue("value", api.Value), checkPreemptionPolicy(api))
	case *corev1.ResourceQuota:
		return checkResourceList("spec.hard", api.Spec.Hard)
	case *corev1.PersistentVolume:
		if affinity := api.Spec.NodeAffinity; affinity != nil && affinity.Required != nil {
			_, err := nodeaffinity.NewNodeSelector(affinity.Required)
			return strictyaml.Under("spec.nodeAffinity.required", err)
		}
	}
	return nil
}

func admitMeta(api APIObject) error {
	switch api.(type) {
	case *corev1.Namespace, *corev1.PersistentVolume, *schedulingv1.PriorityClass, *storagev1.StorageClass:
		api.SetNamespace("")
	default:
		api.SetNamespace(namespaceOrDefault(api.GetNamespace()))
	}
	api.SetName(cmp.Or(api.GetName(), strings.TrimSuffix(api.GetGenerateName(), "-")))
	api.SetManagedFields(nil)
	// The copy that kubectl keeps would show the behaviour to callers of the API.
	delete(api.GetAnnotations(), corev1.LastAppliedConfigAnnotation)
	const fix = "%.80q is not a name; use lower-case letters, digits and inner hyphens"
	if len(validation.IsDNS1123Subdomain(api.GetName())) > 0 {
		return strictyaml.Invalid("metadata.name", fix, api.GetName())
	}
	if len(validation.IsDNS1123Label(namespaceOrDefault(api.GetNamespace()))) > 0 {
		return strictyaml.Invalid("metadata.namespace", fix, api.GetNamespace())
	}
	return nil
}

// readBehaviour takes the annotation off the workload, since callers of the API must not learn its times.
func (o *Object) readBehaviour(controller Controller) error {
	b := &o.Behaviour
	b.StartSeconds, b.StopSeconds = defaultStartSeconds+probeDelay(&controller.Template.Spec), defaultStopSeconds
	at := strictyaml.Key("metadata.annotations", BehaviourAnnotation)
	for _, annotations := range []map[string]string{o.API.GetAnnotations(), controller.Template.Annotations} {
		for _, key := range slices.Sorted(maps.Keys(annotations)) {
			if !strings.HasPrefix(key, annotationPrefix) {
				continue
			}
			err := cmp.Or(strictyaml.OneOf("", key, BehaviourAnnotation),
				strictyaml.Decode("", []byte(annotations[key]), b))
			if fault, failed := errors.AsType[*strictyaml.Error](err); failed {
				// The fault's own line counts from the annotation's start.
				return strictyaml.Under(at, &strictyaml.Error{Field: fault.Field, Err: fault.Err})
			}
			delete(annotations, key)
		}
	}
	if _, ends := b.RunTime(); controller.Kind == Job && !ends && b.Owner == nil {
		b.RunSeconds = defaultRunSeconds
	}
	return strictyaml.Under(at, b.check(controller.Kind))
}

func probeDelay(spec *corev1.PodSpec) int {
	var longest int32
	for _, container := range spec.Containers {
		for _, probe := range []*corev1.Probe{container.StartupProbe, container.ReadinessProbe} {
			if probe != nil {
				longest = max(longest, probe.InitialDelaySeconds)
			}
		}
	}
	return int(longest)
}

// AdmitWorkload fills in a workload's defaults and says what is wrong with its spec, if anything.
func (o *Object) AdmitWorkload() error {
	controller, _ := o.Controller()
	spec, at := &controller.Template.Spec, "spec.template.spec"
	var err error
	switch api := o.API.(type) {
	case *corev1.Pod:
		spec, at = &api.Spec, "spec"
		if api.UID != "" { // read from a cluster, whose scheduler chose the node
			spec.NodeName = ""
		}
	case *appsv1.Deployment:
		err = strictyaml.Under("spec.strategy", admitStrategy(&api.Spec.Strategy))
	case *batchv1.Job:
		err = checkRange("spec.completions", int(orOne(api.Spec.Completions)), maxPods)
	case *appsv1.StatefulSet:
		api.Spec.PodManagementPolicy = cmp.Or(api.Spec.PodManagementPolicy, appsv1.OrderedReadyPodManagement)
		err = strictyaml.OneOf("spec.podManagementPolicy", api.Spec.PodManagementPolicy,
			appsv1.OrderedReadyPodManagement, appsv1.ParallelPodManagement)
	}
	setPodDefaults(spec)
	return cmp.Or(err, checkController(controller), strictyaml.Under(at, cmp.Or(
		checkPodSpec(spec), checkRestartPolicy(spec.RestartPolicy, controller.Kind, o.Behaviour))))
}

func checkController(controller Controller) error {
	field := "spec.replicas"
	if controller.Kind == Job {
		field = "spec.parallelism"
	}
	err := cmp.Or(checkRange(field, controller.Replicas, maxPods), checkSelector("spec.selector", controller.Selector))
	if err != nil || controller.Kind == Job || controller.Kind == Pod || controller.Kind == MirrorPod {
		return err
	}
	selector, _ := metav1.LabelSelectorAsSelector(controller.Selector)
	if selector.Empty() || !selector.Matches(labels.Set(controller.Template.Labels)) {
		return strictyaml.Invalid("spec.selector",
			"does not select the template's labels; repeat them under matchLabels")
	}
	return nil
}

func admitStrategy(strategy *appsv1.DeploymentStrategy) error {
	strategy.Type = cmp.Or(strategy.Type, appsv1.RollingUpdateDeploymentStrategyType)
	if strategy.Type != appsv1.RollingUpdateDeploymentStrategyType {
		return strictyaml.OneOf("type", strategy.Type,
			appsv1.RollingUpdateDeploymentStrategyType, appsv1.RecreateDeploymentStrategyType)
	}
	limits := cmp.Or(strategy.RollingUpdate, &appsv1.RollingUpdateDeployment{})
	limits.MaxSurge = cmp.Or(limits.MaxSurge, new(intstr.FromString("25%")))
	limits.MaxUnavailable = cmp.Or(limits.MaxUnavailable, new(intstr.FromString("25%")))
	strategy.RollingUpdate = limits
	// A surge, unlike other amounts, may pass 100%.
	surge, err := intstr.GetScaledValueFromIntOrPercent(limits.MaxSurge, 100, true)
	if err != nil || surge < 0 {
		return checkAmount("rollingUpdate.maxSurge", (*Amount)(limits.MaxSurge))
	}
	return checkAmount("rollingUpdate.maxUnavailable", (*Amount)(limits.MaxUnavailable))
}

func checkBudget(spec *policyv1.PodDisruptionBudgetSpec) error {
	if spec.MaxUnavailable != nil && spec.MinAvailable != nil {
		return strictyaml.Invalid("minAvailable", "a budget has one limit; remove this or maxUnavailable")
	}
	return cmp.Or(
		checkSelector("selector", spec.Selector),
		checkAmount("maxUnavailable", (*Amount)(spec.MaxUnavailable)),
		checkAmount("minAvailable", (*Amount)(spec.MinAvailable)),
	)
}

func checkSelector(field string, selector *metav1.LabelSelector) error {
	_, err := metav1.LabelSelectorAsSelector(selector)
	return strictyaml.Under(field, err)
}
