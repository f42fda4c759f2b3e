package saved

import (
	"cmp"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/noderoll/noderoll/internal/cluster"
)

// tidyPods puts a StatefulSet's pods in the order of their ordinals. A pod on a node that came or went during the
// reads is taken to have none.
func (w *Workload) tidyPods(nodes sets.Set[string]) {
	slices.SortFunc(w.Pods, func(a, b Pod) int { return cmp.Or(len(a.Name)-len(b.Name), cmp.Compare(a.Name, b.Name)) })
	for i := range w.Pods {
		if !nodes.Has(w.Pods[i].Node) {
			w.Pods[i].Node = ""
		}
	}
}

// markSuperseded takes the revision whose oldest pod is the youngest to be the one that a Deployment is rolling out.
func (w *Workload) markSuperseded() {
	if w.Kind != cluster.DeploymentKind {
		return
	}
	revision := func(pod Pod) string { return w.Templates[pod.Template].Labels[appsv1.DefaultDeploymentUniqueLabelKey] }
	began := map[string]time.Time{}
	for _, pod := range w.Pods {
		if since, known := began[revision(pod)]; !pod.Terminating && (!known || pod.Created.Before(since)) {
			began[revision(pod)] = pod.Created
		}
	}
	if len(began) < 2 {
		return
	}
	revisions := slices.Sorted(maps.Keys(began))
	latest := slices.MaxFunc(revisions, func(a, b string) int { return began[a].Compare(began[b]) })
	for i, pod := range w.Pods {
		w.Pods[i].Superseded = revision(pod) != latest
	}
}

// tidyTemplates keeps only the selected labels, and then each template once, the commonest first.
func (w *Workload) tidyTemplates(selected sets.Set[string]) {
	if w.Kind == cluster.DaemonSetKind && w.Spec != nil {
		w.useOwnTemplate()
	}
	texts, uses := make([]string, len(w.Templates)), map[string]int{}
	for i := range w.Templates {
		maps.DeleteFunc(w.Templates[i].Labels, func(key, _ string) bool { return !selected.Has(key) })
		texts[i] = w.Templates[i].Text()
	}
	distinct := map[string]Template{}
	for i, text := range texts {
		distinct[text] = w.Templates[i]
	}
	for _, pod := range w.Pods {
		if !pod.Superseded {
			uses[texts[pod.Template]]++
		}
	}
	// Of two that are as common, the shorter lacks the annotation that somebody has put on one pod.
	order := slices.SortedFunc(maps.Keys(distinct), func(a, b string) int {
		return cmp.Or(uses[b]-uses[a], len(a)-len(b), cmp.Compare(a, b))
	})
	w.Templates = nil
	place := map[string]int{}
	for i, text := range order {
		w.Templates, place[text] = append(w.Templates, distinct[text]), i
	}
	for i := range w.Pods {
		w.Pods[i].Template = place[texts[w.Pods[i].Template]]
	}
}

// useOwnTemplate is for a DaemonSet, whose pods each select one node. Only the pods show what admission adds.
func (w *Workload) useOwnTemplate() {
	own, admitted := w.Templates[0], w.Templates[len(w.Templates)-1]
	own.Requests, own.Priority, own.NeverPreempts = admitted.Requests, admitted.Priority, admitted.NeverPreempts
	own.HostPorts = admitted.HostPorts
	w.Templates = []Template{own}
	for i := range w.Pods {
		w.Pods[i].Template = 0
	}
}
