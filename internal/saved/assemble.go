package saved

import (
	"cmp"
	"maps"
	"regexp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/lists"
)

// assemble makes one snapshot of its parts, which it uses up. They come in the order that they were read, with the
// controllers before the pods.
func assemble(parts []Part) *Snapshot {
	s := &Snapshot{Format: Format}
	attached, ephemeral, runs := sets.New[string](), sets.New[string](), map[string][]int{}
	for _, part := range parts {
		s.TakenAt, s.MayRestart = cmp.Or(s.TakenAt, part.TakenAt), cmp.Or(s.MayRestart, part.MayRestart)
		s.MaxExtraInstances = cmp.Or(s.MaxExtraInstances, part.MaxExtraInstances)
		s.Groups, s.Nodes = append(s.Groups, part.Groups...), append(s.Nodes, part.Nodes...)
		s.Budgets, s.Volumes = append(s.Budgets, part.Budgets...), append(s.Volumes, part.Volumes...)
		s.Workloads = append(s.Workloads, part.Workloads...)
		attached.Insert(part.Attached...)
		ephemeral.Insert(part.EphemeralClaims...)
		for _, run := range part.Runs {
			runs[family(run.Workload)] = append(runs[family(run.Workload)], run.Seconds)
		}
	}
	s.Volumes = lists.Where(s.Volumes, func(v Volume) bool { return !ephemeral.Has(v.Namespace + "/" + v.Claim) })
	for i := range s.Volumes {
		s.Volumes[i].Attached = attached.Has(s.Volumes[i].Name)
	}
	s.Workloads = merged(s.Workloads)
	selected, nodes := s.selectedLabels(), s.nodeNames()
	for i := range s.Workloads {
		w := &s.Workloads[i]
		w.RunSeconds = lists.Median(runs[family(string(w.ID()))])
		w.tidyPods(nodes)
		w.markSuperseded()
		w.tidyTemplates(selected)
	}
	return s
}

var scheduledTime = regexp.MustCompile(`-\d{8,}$`)

// family is the same for the Jobs of one CronJob, which are named for it and for their time.
func family(workload string) string { return scheduledTime.ReplaceAllString(workload, "") }

// merged has each workload once, in order. One with no pods is left out, unless a new node may get one.
func merged(pieces []Workload) []Workload {
	byID := map[cluster.WorkloadID]*Workload{}
	for i := range pieces {
		piece := &pieces[i]
		whole, known := byID[piece.ID()]
		if !known {
			byID[piece.ID()] = piece
			continue
		}
		for _, pod := range piece.Pods {
			pod.Template += len(whole.Templates)
			whole.Pods = append(whole.Pods, pod)
		}
		whole.Templates = append(whole.Templates, piece.Templates...)
	}
	workloads := []Workload{}
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		if w := byID[id]; len(w.Templates) > 0 {
			workloads = append(workloads, *w)
		}
	}
	return workloads
}

func (s *Snapshot) nodeNames() sets.Set[string] {
	names := sets.New[string]()
	for _, node := range s.Nodes {
		names.Insert(node.Name)
	}
	return names
}

// selectedLabels are the keys by which something selects pods.
func (s *Snapshot) selectedLabels() sets.Set[string] {
	keys := sets.New[string]()
	add := func(selector *metav1.LabelSelector, more ...string) {
		selector = cmp.Or(selector, &metav1.LabelSelector{})
		keys.Insert(slices.AppendSeq(slices.Clone(more), maps.Keys(selector.MatchLabels))...)
		for _, requirement := range selector.MatchExpressions {
			keys.Insert(requirement.Key)
		}
	}
	for _, budget := range s.Budgets {
		add(budget.Selector)
	}
	for _, w := range s.Workloads {
		for _, template := range w.Templates {
			for _, term := range PodTerms(template.Affinity) {
				add(term.LabelSelector, slices.Concat(term.MatchLabelKeys, term.MismatchLabelKeys)...)
			}
			for _, spread := range template.Spread {
				add(spread.LabelSelector, spread.MatchLabelKeys...)
			}
		}
	}
	return keys
}
