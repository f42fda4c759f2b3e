package rehearsal

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/saved"
	"github.com/noderoll/noderoll/internal/sim/apps"
)

// selectorLabel tells a workload's pods from the rest, since a snapshot has no controller's selector.
const selectorLabel = "simulator.noderoll.io/workload"

// workloads are the simulated workloads.
type workloads struct {
	objects []apps.Object
	// services has, by simulated namespace/name, the real name of each workload whose absence is an outage.
	services map[string]api.Outage
	// simplified says what was left out of which workload.
	simplified []string
	observations

	classes priorityClasses
	taken   map[string]bool
}

func newWorkloads(s *saved.Snapshot, nodes *nodes, fullGrace bool) (*workloads, error) {
	all := &workloads{
		services: map[string]api.Outage{}, classes: priorityClasses{}, taken: map[string]bool{},
		observations: newObservations(s, nodes, fullGrace),
	}
	// The simulator wants names that differ even between kinds. Kubernetes's own controllers get to keep theirs.
	moving := lists.Where(s.Workloads, func(w saved.Workload) bool { return !isStatic(w) })
	slices.SortStableFunc(moving, func(a, b saved.Workload) int {
		return lists.TrueFirst(a.Spec != nil, b.Spec != nil)
	})
	for _, whole := range moving {
		for _, w := range split(all.simplify(whole), s.TakenAt) {
			if err := all.add(w.withSpec()); err != nil {
				return nil, fmt.Errorf("%s %s: %w", cmp.Or(w.Kind, "pod"), w, err)
			}
		}
	}
	all.objects = append(all.objects, all.classes.objects()...)
	return all, nil
}

// simplify takes out of a workload's templates what the simulated cluster would refuse.
func (all *workloads) simplify(w saved.Workload) saved.Workload {
	w.Templates = slices.Clone(w.Templates)
	var left simplifier
	for i, template := range w.Templates {
		w.Templates[i] = left.template(template)
	}
	if len(left) > 0 {
		all.simplified = append(all.simplified, left.of(w.Namespace+"/"+w.Name))
	}
	return w
}

func (all *workloads) add(w workload) error {
	meta := metav1.ObjectMeta{Namespace: w.Namespace, Name: all.freeName(w)}
	own := map[string]string{selectorLabel: strconv.Itoa(len(all.objects))}
	templates := podTemplates{all.nodes, all.classes, w, own, map[string]*corev1.PodTemplateSpec{}}
	base := templates.of(w.model())
	object := apps.Object{Behaviour: all.behaviour(w)}
	object.API, object.Behaviour.Owner = w.controller(meta, *base, &metav1.LabelSelector{MatchLabels: own})
	for _, pod := range w.firstPods(meta.Name) {
		first := all.firstPod(w, pod, object.Behaviour.StartTime())
		if template := templates.of(pod); template != base || pod.Superseded {
			first.Template = template
		}
		object.FirstPods = append(object.FirstPods, first)
	}
	if err := object.AdmitWorkload(); err != nil {
		return err
	}
	all.objects = append(all.objects, object)
	if !w.Templates[0].Batch && (!w.alone || w.Kind == "") {
		all.services[w.Namespace+"/"+meta.Name] = api.Outage{Kind: cmp.Or(w.Kind, "Pod"), Workload: w.String()}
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
