package saved

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/policy"
)

// These names stay. They are the same in every cluster, and noderoll or the simulator acts on them.
var (
	publicKinds = []string{
		"", cluster.DeploymentKind, cluster.StatefulSetKind, cluster.DaemonSetKind, cluster.ReplicaSetKind,
		cluster.JobKind, cluster.NodeKind,
	}
	publicKeys = []string{
		"", metav1.ObjectNameField, corev1.LabelHostname, corev1.LabelTopologyZone, corev1.LabelOSStable,
		corev1.LabelNodeExcludeBalancers, corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable,
		corev1.TaintNodeUnschedulable, corev1.TaintNodeNetworkUnavailable, corev1.TaintNodeOutOfService,
		corev1.TaintNodeMemoryPressure, corev1.TaintNodeDiskPressure, corev1.TaintNodePIDPressure,
		cluster.BadImageTaint,
		"pod-template-hash", "statefulset.kubernetes.io/pod-name", "apps.kubernetes.io/pod-index",
		string(corev1.ResourceCPU), string(corev1.ResourceMemory), string(corev1.ResourcePods),
		string(corev1.ResourceEphemeralStorage),
	}
	// The operators Gt and Lt compare numbers. One that is long enough to be an account's is replaced.
	publicValue = regexp.MustCompile(`^(|true|false|linux|windows|\d{1,6})$`)
	longNumber  = regexp.MustCompile(`"([1-9]\d{6,17})"`)
	// The end of a key says that a volume is zonal.
	publicKeyEnd = regexp.MustCompile(`/(zone|zone-id|region)$`)
)

// aliases numbers names in the order that they are met. Unlike a hash, a number cannot be checked against a guess.
type aliases struct {
	byName map[string]string
	counts map[string]int
}

func newAliases() aliases { return aliases{map[string]string{}, map[string]int{}} }

// of gives a name an alias of this format, unless it has one.
func (a aliases) of(format, name string) string {
	if _, known := a.byName[name]; !known && name != "" {
		a.counts[format]++
		a.byName[name] = fmt.Sprintf(format, a.counts[format])
	}
	return a.byName[name]
}

type anonymizer struct {
	// values has label values, and the names that a label can hold: those of nodes, instances, pods and the like.
	values, keys, kinds, namespaces, workloads, claims aliases
}

// Anonymize replaces each name with a numbered one, the same wherever it occurs, so that selectors still match.
func (s *Snapshot) Anonymize() {
	a := anonymizer{newAliases(), newAliases(), newAliases(), newAliases(), newAliases(), newAliases()}
	s.Anonymized = true
	a.rankLongNumbers(s)
	// Names come before labels, so that an alias says what it stands for.
	a.rankInstances(s)
	for i := range s.Nodes {
		n := &s.Nodes[i]
		n.Instance = a.instance(n.Instance)
		n.Name = a.values.of("node-%d", n.Name)
	}
	for i := range s.Groups {
		a.group(&s.Groups[i], i)
	}
	for i := range s.Workloads {
		a.workloadNames(&s.Workloads[i])
	}
	for i := range s.Nodes {
		a.node(&s.Nodes[i])
	}
	for _, w := range s.Workloads {
		for i := range w.Templates {
			a.template(&w.Templates[i])
		}
	}
	for i := range s.Budgets {
		b := &s.Budgets[i]
		b.Namespace, b.Name, b.Operator = a.namespace(b.Namespace), fmt.Sprint("budget-", i+1), a.kind(b.Operator)
		a.selector(b.Selector)
	}
	for i := range s.Volumes {
		v := &s.Volumes[i]
		v.Name, v.Namespace, v.Claim = fmt.Sprint("volume-", i+1), a.namespace(v.Namespace), a.claim(v.Claim)
		a.nodeSelector(v.Nodes)
	}
}

// rankInstances keeps the order of IDs and of types, which decides a rehearsal's ties and draws.
func (a anonymizer) rankInstances(s *Snapshot) {
	ids, types := sets.New[string](), sets.New[string]()
	for _, g := range s.Groups {
		for _, instance := range g.Instances {
			ids.Insert(instance.ID)
			types.Insert(instance.Type)
		}
	}
	each(sets.List(ids), a.instance)
	each(sets.List(types), a.instanceType)
}

// rankLongNumbers gives the long numbers aliases that are numbers in the same order, above every short one.
func (a anonymizer) rankLongNumbers(s *Snapshot) {
	text, _ := json.Marshal(s) // no field can fail
	numbers := sets.New[int64]()
	for _, match := range longNumber.FindAllSubmatch(text, -1) {
		number, _ := strconv.ParseInt(string(match[1]), 10, 64) // the pattern has only digits
		numbers.Insert(number)
	}
	for _, number := range sets.List(numbers) {
		a.values.of("1%06d", strconv.FormatInt(number, 10))
	}
}

func (a anonymizer) instance(id string) string       { return a.values.of("i-%017d", id) }
func (a anonymizer) instanceType(name string) string { return a.values.of("type-%03d", name) }
func (a anonymizer) zone(name string) string         { return a.values.of("zone-%d", name) }
func (a anonymizer) namespace(name string) string    { return a.namespaces.of("namespace-%d", name) }
func (a anonymizer) claim(name string) string        { return a.claims.of("claim-%d", name) }

func (a anonymizer) kind(kind string) string {
	if slices.Contains(publicKinds, kind) {
		return kind
	}
	return a.kinds.of("Kind%d", kind)
}

func (a anonymizer) key(key string) string {
	switch end := publicKeyEnd.FindString(key); {
	case slices.Contains(publicKeys, key):
		return key
	case cluster.IsStartupTaint(key): // the alias must pass too
		return a.keys.of("key-%d.example/agent-not-ready", key)
	case end != "":
		return a.keys.of("key-%d.example"+end, key)
	case strings.Contains(key, "/"): // an extended resource needs a domain
		return a.keys.of("example.com/key-%d", key)
	}
	return a.keys.of("key-%d", key)
}

func (a anonymizer) value(value string) string {
	if _, named := a.values.byName[value]; !named && publicValue.MatchString(value) {
		return value
	}
	return a.values.of("value-%d", value)
}

// each returns a new list, since lists may be shared.
func each(names []string, replace func(string) string) []string {
	var replaced []string
	for _, name := range names {
		replaced = append(replaced, replace(name))
	}
	return replaced
}

func (a anonymizer) labels(labels map[string]string) map[string]string {
	replaced := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		replaced[a.key(key)] = a.value(labels[key])
	}
	return replaced
}

func (a anonymizer) resources(list Resources) Resources {
	replaced := Resources{}
	for _, name := range slices.Sorted(maps.Keys(list)) {
		replaced[corev1.ResourceName(a.key(string(name)))] = list[name]
	}
	return replaced
}

func (a anonymizer) group(g *Group, index int) {
	g.Name, g.Zones = fmt.Sprint("group-", index+1), each(g.Zones, a.zone)
	for i := range g.Instances {
		instance := &g.Instances[i]
		instance.ID, instance.Zone = a.instance(instance.ID), a.zone(instance.Zone)
		instance.Type = a.instanceType(instance.Type)
	}
	if p := g.Policy; p != nil {
		p.StartupTaints, p.ExpectedTaints = each(p.StartupTaints, a.key), each(p.ExpectedTaints, a.key)
		var gates []policy.ReadinessGate
		for _, gate := range p.ReadinessGates {
			gates = append(gates, policy.ReadinessGate{MatchLabels: a.labels(gate.MatchLabels)})
		}
		p.ReadinessGates = gates
	}
}

func (a anonymizer) node(n *Node) {
	n.Labels, n.Allocatable = a.labels(n.Labels), a.resources(n.Allocatable)
	for i := range n.Taints {
		taint := &n.Taints[i]
		taint.Key, taint.Value = a.key(taint.Key), a.value(taint.Value)
	}
}

func (a anonymizer) workloadNames(w *Workload) {
	w.Name = a.workloads.of("workload-%d", string(w.ID()))
	w.Kind, w.Namespace = a.kind(w.Kind), a.namespace(w.Namespace)
	for i := range w.Pods {
		pod := &w.Pods[i]
		pod.Name = a.values.of(w.Name+"-%d", pod.Name)
		pod.Node, pod.Claims = a.values.of("node-%d", pod.Node), each(pod.Claims, a.claim)
	}
}

func (a anonymizer) template(t *Template) {
	t.Labels, t.NodeSelector, t.Requests = a.labels(t.Labels), a.labels(t.NodeSelector), a.resources(t.Requests)
	for i := range t.Tolerations {
		toleration := &t.Tolerations[i]
		toleration.Key, toleration.Value = a.key(toleration.Key), a.value(toleration.Value)
	}
	for i := range t.Spread {
		spread := &t.Spread[i]
		spread.TopologyKey, spread.MatchLabelKeys = a.key(spread.TopologyKey), each(spread.MatchLabelKeys, a.key)
		a.selector(spread.LabelSelector)
	}
	for _, term := range PodTerms(t.Affinity) {
		term.TopologyKey, term.Namespaces = a.key(term.TopologyKey), each(term.Namespaces, a.namespace)
		term.MatchLabelKeys = each(term.MatchLabelKeys, a.key)
		term.MismatchLabelKeys = each(term.MismatchLabelKeys, a.key)
		a.selector(term.LabelSelector)
	}
	if t.Affinity != nil && t.Affinity.NodeAffinity != nil {
		a.nodeSelector(t.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
		for _, preferred := range t.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution {
			a.nodeTerm(preferred.Preference)
		}
	}
}

func (a anonymizer) selector(selector *metav1.LabelSelector) {
	if selector == nil {
		return
	}
	selector.MatchLabels = a.labels(selector.MatchLabels)
	for i := range selector.MatchExpressions {
		r := &selector.MatchExpressions[i]
		r.Key, r.Values = a.key(r.Key), each(r.Values, a.value)
	}
}

func (a anonymizer) nodeSelector(selector *corev1.NodeSelector) {
	if selector == nil {
		return
	}
	for _, term := range selector.NodeSelectorTerms {
		a.nodeTerm(term)
	}
}

func (a anonymizer) nodeTerm(term corev1.NodeSelectorTerm) {
	for _, requirements := range [][]corev1.NodeSelectorRequirement{term.MatchExpressions, term.MatchFields} {
		for i := range requirements {
			r := &requirements[i]
			r.Key, r.Values = a.key(r.Key), each(r.Values, a.value)
		}
	}
}
