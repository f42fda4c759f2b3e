package kube

import (
	"hash/crc32"
	"regexp"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/utils/ptr"

	"github.com/noderoll/noderoll/internal/cluster"
)

const (
	doNotDisrupt = "karpenter.sh/do-not-disrupt"
	safeToEvict  = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	// A pod that turned Ready later than this after its start has probably been unready in between.
	longestStartup = time.Hour
)

// batchKind matches the kinds of controller whose pods end by themselves: Jobs of every framework, Tekton's TaskRuns,
// Argo's Workflows, CI runners, Spark's applications, and the driver Pod that owns Spark's executors. Many other pods
// have restartPolicy Never and run for ever, such as storage daemons, stream workers and virtual machines.
var batchKind = regexp.MustCompile(`(Job|Run|Workflow|Runner|Build|Task|Application|^Pod)$`)

func toPod(p *corev1.Pod) *cluster.Pod {
	_, mirror := p.Annotations[corev1.MirrorPodAnnotationKey]
	requests := toResources(resourcehelper.PodRequests(p, resourcehelper.PodResourcesOptions{}))
	grace := ptr.Deref(p.Spec.TerminationGracePeriodSeconds, corev1.DefaultTerminationGracePeriodSeconds)
	mayExit := []corev1.RestartPolicy{corev1.RestartPolicyNever, corev1.RestartPolicyOnFailure}
	pod := &cluster.Pod{
		UID:           string(p.UID),
		Namespace:     p.Namespace,
		Name:          p.Name,
		Node:          p.Spec.NodeName,
		Labels:        p.Labels,
		Owner:         ownerOf(p),
		Created:       p.CreationTimestamp.Time,
		Images:        hashOfImages(&p.Spec),
		Finished:      p.Status.Phase == corev1.PodSucceeded || p.Status.Phase == corev1.PodFailed,
		Failed:        p.Status.Phase == corev1.PodFailed,
		Mirror:        mirror,
		MayExit:       slices.Contains(mayExit, p.Spec.RestartPolicy),
		Critical:      slices.Contains([]string{"system-cluster-critical", "system-node-critical"}, p.Spec.PriorityClassName),
		Priority:      ptr.Deref(p.Spec.Priority, 0),
		NeverPreempts: ptr.Deref(p.Spec.PreemptionPolicy, "") == corev1.PreemptNever,
		Grace:         time.Duration(grace) * time.Second,
		DiscardsData:  p.Annotations[cluster.SafeToEvictAnnotation] == "true",
		Requests:      append(requests, cluster.Resource{Name: corev1.ResourcePods, Amount: 1}),
		Placement:     toPlacement(&p.Spec, p.Namespace),
	}
	if p.DeletionTimestamp != nil {
		pod.DeletionDue = p.DeletionTimestamp.Time
	}
	pod.Batch = pod.MayExit &&
		(pod.Owner == "" || p.Spec.ActiveDeadlineSeconds != nil || batchKind.MatchString(pod.Owner.Kind()))
	pod.Placement.Pinned = pod.Placement.Pinned || boundByCreator(p)
	pod.SafeToEvict = pod.DiscardsData || p.Annotations[safeToEvict] == "true"
	pod.Ready, pod.Startup = readiness(p)
	pod.Unschedulable, pod.Scheduled = scheduling(p)
	pod.CrashLooping, pod.Restarts = crashes(p)
	pod.Protection, pod.ProtectedFor = protection(p.Annotations)
	for _, volume := range p.Spec.Volumes {
		pod.EmptyDir = pod.EmptyDir || volume.EmptyDir != nil
		if claim := volume.PersistentVolumeClaim; claim != nil {
			pod.Claims = append(pod.Claims, p.Namespace+"/"+claim.ClaimName)
		}
		if volume.Ephemeral != nil {
			pod.EphemeralClaims = append(pod.EphemeralClaims, p.Namespace+"/"+p.Name+"-"+volume.Name)
		}
	}
	return pod
}

// ownerOf looks through a Deployment's ReplicaSet, whose name is the Deployment's and the pod's template hash.
func ownerOf(p *corev1.Pod) cluster.WorkloadID {
	owner := metav1.GetControllerOfNoCopy(p)
	if owner == nil {
		return ""
	}
	hash := p.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
	switch name, ofDeployment := strings.CutSuffix(owner.Name, "-"+hash); {
	case owner.Kind == cluster.ReplicaSetKind && hash != "" && ofDeployment:
		return cluster.NewWorkloadID(cluster.DeploymentKind, p.Namespace, name)
	case owner.Kind == cluster.DeploymentKind:
		// Flink gives its task managers the job manager's Deployment as their owner. They are not its replicas.
		return cluster.NewWorkloadID("DeploymentWorkers", p.Namespace, owner.Name)
	}
	return cluster.NewWorkloadID(owner.Kind, p.Namespace, owner.Name)
}

func hashOfImages(spec *corev1.PodSpec) uint32 {
	var hash uint32
	for i := range spec.Containers {
		hash = crc32.Update(hash, crc32.IEEETable, []byte(spec.Containers[i].Image))
	}
	return hash
}

// boundByCreator is true of a pod that was created with spec.nodeName set. The scheduler's binding leaves no entry in
// managedFields.
func boundByCreator(p *corev1.Pod) bool {
	return slices.ContainsFunc(p.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.FieldsV1 != nil && strings.Contains(entry.FieldsV1.GetRawString(), `"f:nodeName":`)
	})
}

func scheduling(p *corev1.Pod) (unschedulable bool, scheduled time.Time) {
	for _, condition := range p.Status.Conditions {
		switch {
		case condition.Type != corev1.PodScheduled:
		case condition.Status == corev1.ConditionFalse:
			return true, time.Time{}
		case condition.Status == corev1.ConditionTrue:
			return false, condition.LastTransitionTime.Time
		}
	}
	return false, time.Time{}
}

func readiness(p *corev1.Pod) (ready bool, startup time.Duration) {
	for _, condition := range p.Status.Conditions {
		if condition.Type != corev1.PodReady || condition.Status != corev1.ConditionTrue {
			continue
		}
		if p.Status.StartTime != nil {
			startup = condition.LastTransitionTime.Sub(p.Status.StartTime.Time)
		}
		if startup > longestStartup {
			startup = 0
		}
		return true, startup
	}
	return false, 0
}

func crashes(p *corev1.Pod) (looping bool, restarts int32) {
	for _, status := range slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses) {
		restarts = max(restarts, status.RestartCount)
		backingOff := status.State.Waiting != nil && status.State.Waiting.Reason == "CrashLoopBackOff"
		// The kubelet shows the exit itself for a while before it shows the back-off.
		exited := status.RestartCount > 0 && status.State.Terminated != nil && status.State.Terminated.ExitCode != 0
		looping = looping || backingOff || exited
	}
	return looping, restarts
}

func protection(annotations map[string]string) (annotation string, lasts time.Duration) {
	if annotations[safeToEvict] == "false" {
		return safeToEvict + "=false", 0
	}
	value := annotations[doNotDisrupt]
	if value == "true" {
		return doNotDisrupt, 0
	}
	if lasts, err := time.ParseDuration(value); err == nil && lasts > 0 {
		return doNotDisrupt, lasts
	}
	return "", 0
}
