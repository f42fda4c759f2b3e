package kubernetes

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/noderoll/noderoll/internal/sim/apps"
)

// build is the pod as the API shows it.
func (p *pod) build() object {
	w, r := p.workload, p.revision
	built := &corev1.Pod{Spec: r.podSpec, Status: p.status()}
	built.Labels, built.Annotations, built.OwnerReferences = p.record.labels, r.template.Annotations, p.owners()
	if built.OwnerReferences != nil && w.kind != apps.Pod && w.kind != apps.MirrorPod {
		built.GenerateName = r.namePrefix
	}
	if p.node != nil {
		built.Spec.NodeName = p.node.record.name
	}
	if w.kind == apps.NodePod {
		// The API server records that the pod's creator chose its node.
		built.ManagedFields = []metav1.ManagedFieldsEntry{{
			Manager: "operator", Operation: metav1.ManagedFieldsOperationUpdate,
			FieldsType: "FieldsV1", FieldsV1: metav1.NewFieldsV1(`{"f:spec":{"f:nodeName":{}}}`),
		}}
	}
	if w.kind == apps.DaemonSet {
		built.Spec.Affinity = pinnedTo(p.home, built.Spec.Affinity)
	}
	for _, claim := range w.claimTemplates() {
		volume := apps.ClaimedVolume(claim.Name, claim.Name+"-"+p.record.name)
		built.Spec.Volumes = slices.Concat([]corev1.Volume{volume}, built.Spec.Volumes)
	}
	if p.terminating() {
		built.DeletionTimestamp, built.DeletionGracePeriodSeconds = new(metav1.NewTime(p.deadline)), &p.deletionGrace
	}
	return built
}

func (p *pod) owners() []metav1.OwnerReference {
	switch w := p.workload; {
	case w.kind == apps.MirrorPod || w.behaviour.Owner.IsNode():
		return p.home.record.ownerReference()
	case w.kind == apps.NodePod: // each pod has an owner of its own
		return w.cluster.store.customOwner(*w.behaviour.Owner, p.record.key)
	default:
		return p.revision.owner
	}
}

// pinnedTo puts one node in place of an affinity's required nodes, as the DaemonSet controller does.
func pinnedTo(n *node, affinity *corev1.Affinity) *corev1.Affinity {
	var pinned corev1.Affinity
	if affinity != nil {
		pinned = *affinity
	}
	pinned.NodeAffinity = &corev1.NodeAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{
				{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{n.record.name}},
			}}},
		},
	}
	return &pinned
}

func (p *pod) phase() corev1.PodPhase {
	switch {
	case p.failed:
		return corev1.PodFailed
	case p.finished:
		return corev1.PodSucceeded
	case p.started() && !p.fault().Unstarted:
		return corev1.PodRunning
	default:
		return corev1.PodPending
	}
}

func (p *pod) status() corev1.PodStatus {
	status := corev1.PodStatus{Phase: p.phase()}
	add := func(kind corev1.PodConditionType, holds bool, since time.Time, reason string) {
		condition := corev1.PodCondition{
			Type: kind, Status: corev1.ConditionFalse, LastTransitionTime: metav1.NewTime(since), Reason: reason,
		}
		if holds {
			condition.Status = corev1.ConditionTrue
		}
		status.Conditions = append(status.Conditions, condition)
	}
	if p.nominee != nil {
		status.NominatedNodeName = p.nominee.record.name
	}
	if p.node == nil {
		if p.unschedulable {
			add(corev1.PodScheduled, false, p.record.created, corev1.PodReasonUnschedulable)
			status.Conditions[0].Message = "no node is available for the pod"
		}
		return status
	}
	if p.disruption != "" && p.terminating() {
		add(corev1.DisruptionTarget, true, p.deletionBegan(), p.disruption)
	}
	add(corev1.PodInitialized, true, p.scheduled, "")
	add(corev1.PodReady, p.ready, p.readinessChanged, "")
	add(corev1.ContainersReady, p.ready, p.readinessChanged, "")
	add(corev1.PodScheduled, true, p.scheduled, "")
	status.StartTime = new(metav1.NewTime(p.scheduled))
	if p.failed && p.crashes == 0 {
		status.Reason = "Evicted" // by the kubelet, which is how a healthy workload comes to have Failed pods
	}
	for i, container := range p.revision.podSpec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, p.containerStatus(container.Name, i == 0))
	}
	return status
}

func (p *pod) containerStatus(name string, first bool) corev1.ContainerStatus {
	status := corev1.ContainerStatus{Name: name, Ready: p.ready}
	switch {
	case p.failed:
		status.State.Terminated = &corev1.ContainerStateTerminated{ExitCode: 1, Reason: "Error"}
	case p.finished:
		status.State.Terminated = &corev1.ContainerStateTerminated{Reason: "Completed"}
	case p.crashes > 0 && first && p.restartable():
		status.RestartCount = int32(p.crashes)
		status.State.Waiting = &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}
		status.LastTerminationState.Terminated = &corev1.ContainerStateTerminated{ExitCode: 1, Reason: "Error"}
	case p.started():
		status.State.Running = &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(p.running)}
	default:
		status.State.Waiting = &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}
	}
	return status
}
