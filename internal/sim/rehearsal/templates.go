package rehearsal

import (
	"cmp"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/noderoll/noderoll/internal/saved"
	"github.com/noderoll/noderoll/internal/sim/apps"
	"github.com/noderoll/noderoll/internal/sim/scenario"
)

// podTemplates makes one workload's pod templates, and gives pods that are alike the same one.
type podTemplates struct {
	nodes    *nodes
	classes  priorityClasses
	workload workload
	// labels are added to each.
	labels map[string]string
	made   map[string]*corev1.PodTemplateSpec
}

func (p podTemplates) of(pod saved.Pod) *corev1.PodTemplateSpec {
	t := &p.workload.Templates[pod.Template]
	var host string
	if node := p.nodes.byName[pod.Node]; t.Pinned && node != nil {
		host = cmp.Or(node.Labels[corev1.LabelHostname], node.Name)
	}
	key := fmt.Sprint(pod.Template, pod.Claims, host)
	if p.made[key] != nil {
		return p.made[key]
	}
	spec := p.spec(t)
	if host != "" {
		spec.NodeSelector = with(spec.NodeSelector, map[string]string{corev1.LabelHostname: host})
	}
	for i, claim := range pod.Claims {
		spec.Volumes = append(spec.Volumes, apps.ClaimedVolume(fmt.Sprint("claim-", i), claim))
	}
	meta := metav1.ObjectMeta{Labels: with(t.Labels, p.labels), Annotations: t.Annotations}
	p.made[key] = &corev1.PodTemplateSpec{ObjectMeta: meta, Spec: spec}
	return p.made[key]
}

func (p podTemplates) spec(t *saved.Template) corev1.PodSpec {
	container := corev1.Container{Name: "main"}
	container.Resources.Requests = corev1.ResourceList(t.Requests)
	for _, port := range t.HostPorts {
		container.Ports = append(container.Ports,
			corev1.ContainerPort{ContainerPort: port.Port, HostPort: port.Port, Protocol: port.Protocol})
	}
	spec := corev1.PodSpec{
		Containers: []corev1.Container{container}, RestartPolicy: corev1.RestartPolicyAlways,
		TerminationGracePeriodSeconds: &t.GraceSeconds, PriorityClassName: p.classes.of(t),
		NodeSelector: t.NodeSelector, Affinity: t.Affinity, Tolerations: t.Tolerations,
		TopologySpreadConstraints: t.Spread,
	}
	// Kubernetes's own controllers may adopt a pod that can exit, but make none.
	if (t.MayExit || t.Batch) && p.workload.Spec == nil {
		spec.RestartPolicy = corev1.RestartPolicyOnFailure
	}
	if t.Batch {
		// A deadline marks batch work whatever its controller's kind is called.
		spec.ActiveDeadlineSeconds = new(int64(scenario.MaxTime.Seconds()))
	}
	if t.OtherScheduling {
		spec.SchedulerName = "other"
	}
	if t.EmptyDir {
		scratch := corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}
		spec.Volumes = []corev1.Volume{{Name: "scratch", VolumeSource: scratch}}
	}
	return spec
}

// with is a new map, in which the second's values stand.
func with[M ~map[K]V, K comparable, V any](first, second M) M {
	both := M{}
	maps.Copy(both, first)
	maps.Copy(both, second)
	return both
}
