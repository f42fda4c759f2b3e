package kube

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	requests "k8s.io/component-helpers/resource"
	"k8s.io/utils/ptr"

	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/saved"
)

func savedController(kind string, object *metav1.ObjectMeta, spec saved.Spec) saved.Workload {
	return saved.Workload{Kind: kind, Namespace: object.Namespace, Name: object.Name, Spec: &spec}
}

func saveDeployments(page *appsv1.DeploymentList) (part saved.Part) {
	for i := range page.Items {
		d := &page.Items[i]
		limits := cmp.Or(d.Spec.Strategy.RollingUpdate, &appsv1.RollingUpdateDeployment{})
		part.Workloads = append(part.Workloads, savedController(cluster.DeploymentKind, &d.ObjectMeta, saved.Spec{
			Replicas: ptr.Deref(d.Spec.Replicas, 1), Recreate: d.Spec.Strategy.RollingUpdate == nil,
			MaxSurge: limits.MaxSurge, MaxUnavailable: limits.MaxUnavailable, MinReadySeconds: d.Spec.MinReadySeconds,
			Paused: d.Spec.Paused, Operated: len(d.OwnerReferences) > 0,
		}))
	}
	return part
}

func saveStatefulSets(page *appsv1.StatefulSetList) (part saved.Part) {
	for i := range page.Items {
		s := &page.Items[i]
		part.Workloads = append(part.Workloads, savedController(cluster.StatefulSetKind, &s.ObjectMeta, saved.Spec{
			Replicas: ptr.Deref(s.Spec.Replicas, 1),
			Parallel: s.Spec.PodManagementPolicy == appsv1.ParallelPodManagement,
		}))
	}
	return part
}

func saveReplicaSets(page *appsv1.ReplicaSetList) (part saved.Part) {
	for i := range page.Items {
		r := &page.Items[i]
		spec := saved.Spec{Replicas: ptr.Deref(r.Spec.Replicas, 1)}
		part.Workloads = append(part.Workloads, savedController(cluster.ReplicaSetKind, &r.ObjectMeta, spec))
	}
	return part
}

func saveDaemonSets(page *appsv1.DaemonSetList) (part saved.Part) {
	for i := range page.Items {
		if d := &page.Items[i]; d.DeletionTimestamp == nil {
			w := savedController(cluster.DaemonSetKind, &d.ObjectMeta,
				saved.Spec{Replicas: d.Status.DesiredNumberScheduled})
			model := &corev1.Pod{ObjectMeta: d.Spec.Template.ObjectMeta, Spec: d.Spec.Template.Spec}
			w.Templates = []saved.Template{savedTemplate(model, toPod(model))}
			part.Workloads = append(part.Workloads, w)
		}
	}
	return part
}

// savePods gives each run of one workload's pods an entry, since replicas are listed side by side.
func savePods(page *corev1.PodList) (part saved.Part) {
	var lastTemplate string
	for i := range page.Items {
		p := &page.Items[i]
		pod := toPod(p)
		owner := savedOwner(pod)
		part.EphemeralClaims = append(part.EphemeralClaims, pod.EphemeralClaims...)
		if pod.Finished {
			if ran, known := sinceStart(p); known && pod.Batch && !pod.Failed {
				part.Runs = append(part.Runs, saved.Run{Workload: string(owner.ID()), Seconds: int(ran.Seconds())})
			}
			continue
		}
		if n := len(part.Workloads); n == 0 || part.Workloads[n-1].ID() != owner.ID() {
			part.Workloads, lastTemplate = append(part.Workloads, owner), ""
		}
		w, template := &part.Workloads[len(part.Workloads)-1], savedTemplate(p, pod)
		if w.Kind == cluster.DaemonSetKind {
			template.Affinity = nil // each pod's names its node
		}
		if text := template.Text(); text != lastTemplate {
			w.Templates, lastTemplate = append(w.Templates, template), text
		}
		w.Pods = append(w.Pods, savedPod(p, pod, len(w.Templates)-1))
	}
	return part
}

func savedOwner(pod *cluster.Pod) saved.Workload {
	if pod.Mirror {
		return saved.Workload{Kind: cluster.NodeKind, Namespace: pod.Namespace, Name: cmp.Or(pod.Node, pod.Name)}
	}
	return saved.Workload{Kind: pod.Owner.Kind(), Namespace: pod.Namespace, Name: cmp.Or(pod.Owner.Name(), pod.Name)}
}

func savedPod(p *corev1.Pod, pod *cluster.Pod, template int) saved.Pod {
	out := saved.Pod{
		Name: pod.Name, Node: pod.Node, Template: template, Created: pod.Created.UTC(),
		CrashLoop: pod.CrashLooping, Terminating: pod.Terminating(), GraceEnds: pod.DeletionDue.UTC(),
		Unstarted: pod.Node != "" && p.Status.Phase == corev1.PodPending,
	}
	for _, claim := range pod.Claims {
		out.Claims = append(out.Claims, strings.TrimPrefix(claim, pod.Namespace+"/"))
	}
	if !pod.Ready {
		return out
	}
	out.ReadySince = readyChanged(p).UTC()
	// A container's restart would be counted as part of the start.
	if took, known := sinceStart(p); known && took <= longestStartup && pod.Restarts == 0 {
		out.StartSeconds = new(int(took.Seconds()))
	}
	return out
}

func readyChanged(p *corev1.Pod) time.Time {
	for _, condition := range p.Status.Conditions {
		if condition.Type == corev1.PodReady {
			return condition.LastTransitionTime.Time
		}
	}
	return time.Time{}
}

// sinceStart is the time from a pod's start until it became Ready, or finished.
func sinceStart(p *corev1.Pod) (took time.Duration, known bool) {
	if p.Status.StartTime == nil {
		return 0, false
	}
	took = readyChanged(p).Sub(p.Status.StartTime.Time)
	return took, took >= 0
}

// savedTemplate is taken from a pod and not from its controller, since admission adds sidecars and a priority.
func savedTemplate(p *corev1.Pod, pod *cluster.Pod) saved.Template {
	spec := &p.Spec
	t := saved.Template{
		Labels: p.Labels, Annotations: evictionAnnotations(pod),
		Requests: saved.Resources(requests.PodRequests(p, requests.PodResourcesOptions{})),
		Priority: pod.Priority, NeverPreempts: pod.NeverPreempts,
		GraceSeconds: int64(pod.Grace.Seconds()), MayExit: pod.MayExit, Batch: pod.Batch, EmptyDir: pod.EmptyDir,
		NodeSelector: spec.NodeSelector, Affinity: spec.Affinity, Tolerations: spec.Tolerations,
		Spread: spec.TopologySpreadConstraints, Pinned: pod.Placement.Pinned,
		OtherScheduling: len(spec.ResourceClaims) > 0 ||
			cmp.Or(spec.SchedulerName, corev1.DefaultSchedulerName) != corev1.DefaultSchedulerName,
	}
	for _, container := range slices.Concat(spec.InitContainers, spec.Containers) {
		t.PreStopSeconds = max(t.PreStopSeconds, min(preStopSeconds(container.Lifecycle), t.GraceSeconds))
		for _, port := range container.Ports {
			if port.HostPort != 0 {
				t.HostPorts = append(t.HostPorts, saved.HostPort{Port: port.HostPort, Protocol: port.Protocol})
			}
		}
	}
	for _, term := range saved.PodTerms(t.Affinity) {
		withoutMerged(term.LabelSelector, slices.Concat(term.MatchLabelKeys, term.MismatchLabelKeys))
		if term.NamespaceSelector != nil {
			// Namespaces' labels are not read, so the selector is taken to match them all.
			term.NamespaceSelector = &metav1.LabelSelector{}
		}
	}
	for _, spread := range t.Spread {
		withoutMerged(spread.LabelSelector, spread.MatchLabelKeys)
	}
	return t
}

// withoutMerged takes out what the API server has added for matchLabelKeys, which holds for one revision only.
func withoutMerged(selector *metav1.LabelSelector, keys []string) {
	if selector != nil {
		selector.MatchExpressions = slices.DeleteFunc(selector.MatchExpressions,
			func(r metav1.LabelSelectorRequirement) bool { return slices.Contains(keys, r.Key) })
	}
}

// evictionAnnotations are written anew from what they were read to mean, so that no other text comes along.
func evictionAnnotations(pod *cluster.Pod) map[string]string {
	annotations := map[string]string{}
	if pod.DiscardsData {
		annotations[cluster.SafeToEvictAnnotation] = "true"
	} else if pod.SafeToEvict {
		annotations[safeToEvict] = "true"
	}
	switch key, value, _ := strings.Cut(pod.Protection, "="); {
	case pod.ProtectedFor > 0:
		annotations[key] = pod.ProtectedFor.String()
	case key != "":
		annotations[key] = cmp.Or(value, "true")
	}
	return annotations
}

var sleepCommand = regexp.MustCompile(`\bsleep (\d{1,5})\b`)

func preStopSeconds(lifecycle *corev1.Lifecycle) int64 {
	if lifecycle == nil || lifecycle.PreStop == nil {
		return 0
	}
	if sleep := lifecycle.PreStop.Sleep; sleep != nil {
		return sleep.Seconds
	}
	command := cmp.Or(lifecycle.PreStop.Exec, &corev1.ExecAction{}).Command
	var seconds int64
	if match := sleepCommand.FindStringSubmatch(strings.Join(command, " ")); match != nil {
		seconds, _ = strconv.ParseInt(match[1], 10, 64) // the pattern has only digits
	}
	return seconds
}
