package rehearsal

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/saved"
	"github.com/noderoll/noderoll/internal/sim/apps"
	"github.com/noderoll/noderoll/internal/sim/scenario"
	"github.com/noderoll/noderoll/internal/words"
)

// simplifier takes out what a real cluster can hold and the simulated one refuses: a rule of a newer Kubernetes, one
// from before validation was tightened, or an absurd amount. The list has the kinds of thing that were changed.
type simplifier []string

func (s *simplifier) note(what string) { *s = lists.With(*s, what) }

// of is an object's name, followed by the list.
func (s *simplifier) of(object string) string { return object + " (" + words.Some(*s) + ")" }

func (s *simplifier) template(t saved.Template) saved.Template {
	t.Requests = saved.Resources(s.amounts(t.Requests))
	// A period too long for a time.Duration has been saved as a negative one.
	if longest := int64(scenario.MaxTime.Seconds()); t.GraceSeconds < 0 || t.GraceSeconds > longest {
		t.GraceSeconds = longest
		s.note("a grace period of over 30 days")
	}
	t.PreStopSeconds = max(0, min(t.PreStopSeconds, t.GraceSeconds))
	t.Tolerations = kept(s, "a toleration", t.Tolerations, func(toleration corev1.Toleration) bool {
		return accepted(corev1.PodSpec{Tolerations: []corev1.Toleration{toleration}})
	})
	t.Spread = kept(s, "a spread constraint", t.Spread, func(spread corev1.TopologySpreadConstraint) bool {
		return accepted(corev1.PodSpec{TopologySpreadConstraints: []corev1.TopologySpreadConstraint{spread}})
	})
	if t.Affinity != nil {
		apart := s.podAffinity((*corev1.PodAffinity)(t.Affinity.PodAntiAffinity))
		t.Affinity = &corev1.Affinity{
			NodeAffinity: s.nodeAffinity(t.Affinity.NodeAffinity), PodAffinity: s.podAffinity(t.Affinity.PodAffinity),
			PodAntiAffinity: (*corev1.PodAntiAffinity)(apart),
		}
	}
	return t
}

// amounts returns a new list.
func (s *simplifier) amounts(resources saved.Resources) corev1.ResourceList {
	list := corev1.ResourceList(resources).DeepCopy()
	for _, name := range slices.Sorted(maps.Keys(list)) {
		if amount := list[name]; amount.AsApproximateFloat64() > apps.MaxQuantity {
			list[name] = *resource.NewQuantity(apps.MaxQuantity, resource.DecimalSI)
			s.note("a request of " + amount.String())
		}
	}
	return list
}

const nodeTerm = "a term of node affinity"

func (s *simplifier) nodeAffinity(affinity *corev1.NodeAffinity) *corev1.NodeAffinity {
	if affinity == nil {
		return nil
	}
	required := s.nodeSelector(affinity.RequiredDuringSchedulingIgnoredDuringExecution)
	return &corev1.NodeAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: required,
		PreferredDuringSchedulingIgnoredDuringExecution: kept(s, nodeTerm,
			affinity.PreferredDuringSchedulingIgnoredDuringExecution,
			func(term corev1.PreferredSchedulingTerm) bool { return isNodeTerm(term.Preference) }),
	}
}

// nodeSelector is nil, and so allows any node, if no term is left.
func (s *simplifier) nodeSelector(selector *corev1.NodeSelector) *corev1.NodeSelector {
	if selector == nil {
		return nil
	}
	terms := kept(s, nodeTerm, selector.NodeSelectorTerms, isNodeTerm)
	if len(terms) == 0 {
		return nil
	}
	return &corev1.NodeSelector{NodeSelectorTerms: terms}
}

func isNodeTerm(term corev1.NodeSelectorTerm) bool {
	_, err := nodeaffinity.NewNodeSelector(&corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}})
	return err == nil
}

func (s *simplifier) podAffinity(affinity *corev1.PodAffinity) *corev1.PodAffinity {
	if affinity == nil {
		return nil
	}
	const what = "a term of pod affinity"
	return &corev1.PodAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: kept(s, what,
			affinity.RequiredDuringSchedulingIgnoredDuringExecution, isPodTerm),
		PreferredDuringSchedulingIgnoredDuringExecution: kept(s, what,
			affinity.PreferredDuringSchedulingIgnoredDuringExecution,
			func(term corev1.WeightedPodAffinityTerm) bool { return isPodTerm(term.PodAffinityTerm) }),
	}
}

func isPodTerm(term corev1.PodAffinityTerm) bool {
	near := &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{term}}
	return accepted(corev1.PodSpec{Affinity: &corev1.Affinity{PodAffinity: near}})
}

func kept[T any](s *simplifier, what string, rules []T, usable func(T) bool) []T {
	left := lists.Where(rules, usable)
	if len(left) < len(rules) {
		s.note(what)
	}
	return left
}

// accepted reports whether the simulated cluster takes a pod with these rules.
func accepted(spec corev1.PodSpec) bool {
	spec.Containers = []corev1.Container{{}}
	pod := apps.Object{API: &corev1.Pod{Spec: spec}}
	return pod.AdmitWorkload() == nil
}
