package rehearsal

import (
	"fmt"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/saved"
)

// workload is a workload, or one pod of it that gets no successor.
type workload struct {
	saved.Workload
	alone bool
}

// split leaves out the pods that are on their way out for good, and sets apart those that nothing would replace.
func split(w saved.Workload, now time.Time) (parts []workload) {
	rest := w
	rest.Pods = nil
	for _, pod := range w.Pods {
		switch belongsToNode := w.Spec == nil && w.Templates[pod.Template].Pinned; {
		case pod.Terminating && w.Kind != cluster.StatefulSetKind && !isOverdue(pod, now):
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

func (w workload) String() string { return w.Namespace + "/" + w.Name }

// staying counts the pods that are not terminating.
func (w workload) staying() int32 {
	return int32(lists.Count(w.Pods, func(pod saved.Pod) bool { return !pod.Terminating }))
}

// withSpec takes a Deployment or ReplicaSet that was not read to want the pods that it has. Replicas are capped, since
// a controller that is far short of them is being refused its pods.
func (w workload) withSpec() workload {
	switch replicated := w.Kind == cluster.DeploymentKind || w.Kind == cluster.ReplicaSetKind; {
	case w.Spec != nil:
		spec := *w.Spec
		spec.Replicas = min(spec.Replicas, w.staying()+mostMissing)
		w.Spec = &spec
	case replicated && !w.alone:
		w.Spec = &saved.Spec{Replicas: w.staying()}
	}
	return w
}

// mostMissing is how many more pods a controller may make than the snapshot shows.
const mostMissing = 100

// model is the pod that new ones are made like. Those of a StatefulSet each have claims of their own.
func (w workload) model() saved.Pod {
	i := slices.IndexFunc(w.Pods, func(pod saved.Pod) bool { return pod.Template == 0 })
	if i < 0 || w.Kind == cluster.StatefulSetKind || w.Kind == cluster.DaemonSetKind {
		return saved.Pod{}
	}
	return w.Pods[i]
}

// firstPods adds the pods that a StatefulSet has yet to make, under names that are free. It leaves out a DaemonSet's
// Pending pods, since the snapshot does not say which nodes those are for.
func (w workload) firstPods(name string) []saved.Pod {
	pods := w.Pods
	if w.Kind == cluster.DaemonSetKind {
		return lists.Where(pods, func(pod saved.Pod) bool { return pod.Node != "" })
	}
	if w.Kind != cluster.StatefulSetKind || w.Spec == nil {
		return pods
	}
	for ordinal := 0; len(pods) < int(w.Spec.Replicas); ordinal++ {
		missing := saved.Pod{Name: fmt.Sprint(name, "-", ordinal)}
		if !slices.ContainsFunc(w.Pods, func(pod saved.Pod) bool { return pod.Name == missing.Name }) {
			pods = append(slices.Clip(pods), missing)
		}
	}
	return pods
}
