package kubernetes

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/noderoll/noderoll/internal/sim/apps"
)

// notReadySeconds is how long a pod is left on a node that is not Ready, unless it says otherwise.
const notReadySeconds = 300

var (
	readinessTaints = []string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable}
	// daemonTolerated are the NoSchedule taints that every DaemonSet pod tolerates.
	daemonTolerated = []string{
		corev1.TaintNodeDiskPressure, corev1.TaintNodeMemoryPressure, corev1.TaintNodePIDPressure,
		corev1.TaintNodeUnschedulable,
	}
)

// admitted adds what the DaemonSet controller and the API server add to a pod.
func (w *workload) admitted(spec corev1.PodSpec) corev1.PodSpec {
	class := w.cluster.priorityClass(spec.PriorityClassName)
	spec.PriorityClassName, spec.Priority, spec.PreemptionPolicy = class.Name, &class.Value, class.PreemptionPolicy
	spec.SchedulerName = cmp.Or(spec.SchedulerName, corev1.DefaultSchedulerName)
	spec.Containers, spec.InitContainers = withRequests(spec.Containers), withRequests(spec.InitContainers)

	spec.Tolerations = slices.Clone(spec.Tolerations)
	tolerate := func(key string, effect corev1.TaintEffect, seconds *int64) {
		spec.Tolerations = append(spec.Tolerations, corev1.Toleration{
			Key: key, Operator: corev1.TolerationOpExists, Effect: effect, TolerationSeconds: seconds,
		})
	}
	for _, key := range readinessTaints {
		if w.kind == apps.DaemonSet {
			tolerate(key, corev1.TaintEffectNoExecute, nil)
		} else if !tolerates(spec.Tolerations, &corev1.Taint{Key: key, Effect: corev1.TaintEffectNoExecute}) {
			tolerate(key, corev1.TaintEffectNoExecute, new(int64(notReadySeconds)))
		}
	}
	if w.kind == apps.DaemonSet {
		for _, key := range daemonTolerated {
			tolerate(key, corev1.TaintEffectNoSchedule, nil)
		}
	}
	return spec
}

// withRequests makes a container request its limit of each resource that it does not request.
func withRequests(containers []corev1.Container) []corev1.Container {
	containers = slices.Clone(containers)
	for i, container := range containers {
		if len(container.Resources.Limits) > 0 {
			requests := maps.Clone(container.Resources.Limits)
			maps.Copy(requests, container.Resources.Requests)
			containers[i].Resources.Requests = requests
		}
	}
	return containers
}

// firstToleration returns the first toleration that matches the taint, or nil.
func firstToleration(tolerations []corev1.Toleration, taint *corev1.Taint) *corev1.Toleration {
	for i := range tolerations {
		if tolerations[i].ToleratesTaint(klog.Logger{}, taint, true) {
			return &tolerations[i]
		}
	}
	return nil
}

func tolerates(tolerations []corev1.Toleration, taint *corev1.Taint) bool {
	return firstToleration(tolerations, taint) != nil
}
