package promises

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/noderoll/noderoll/internal/fleet"
)

// marks is everything changeable about a group or a node. What is not there has the empty value.
type marks map[mark]string

type mark struct {
	kind kind
	key  string
}

type kind string

const (
	size       kind = "size"
	suspension kind = "suspension"
	tag        kind = "tag"
	cordon     kind = "cordon"
	taint      kind = "taint"
	label      kind = "label"
	annotation kind = "annotation"

	present = "set"

	badImageTaint = "status-taint.cluster-autoscaler.kubernetes.io/noderoll-bad-image"
)

var (
	minSize      = mark{size, "min"}
	desiredSize  = mark{size, "desired"}
	maxSize      = mark{size, "max"}
	warmPoolSize = mark{size, "of the warm pool"}
	cordoned     = mark{kind: cordon}
)

func (m mark) String() string { return strings.TrimSpace(string(m.kind) + " " + m.key) }

func groupMarks(g fleet.Group) marks {
	found := marks{minSize: strconv.Itoa(g.Min), desiredSize: strconv.Itoa(g.Desired), maxSize: strconv.Itoa(g.Max)}
	for _, process := range g.Suspended {
		found[mark{suspension, process}] = present
	}
	if pool := g.WarmPool; pool != nil {
		found[warmPoolSize] = fmt.Sprintf("%d to %d", pool.Min, pool.MaxPrepared)
	}
	found.add(tag, g.Tags)
	return found
}

func nodeMarks(node *corev1.Node) marks {
	found := marks{}
	if node == nil {
		return found
	}
	if node.Spec.Unschedulable {
		found[cordoned] = present
	}
	for _, t := range node.Spec.Taints {
		// Kubernetes keeps these in step with the node's state by itself.
		// The bad-image taint is meant to outlast a rotation, and is judged on its own.
		if !strings.HasPrefix(t.Key, "node.kubernetes.io/") && t.Key != badImageTaint {
			found[mark{taint, t.Key + ":" + string(t.Effect)}] = strconv.Quote(t.Value)
		}
	}
	found.add(label, node.Labels)
	found.add(annotation, node.Annotations)
	return found
}

func taintedAsBad(node *corev1.Node) bool {
	return node != nil && slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool {
		return t.Key == badImageTaint
	})
}

func (m marks) add(kind kind, entries map[string]string) {
	for key, value := range entries {
		m[mark{kind, key}] = strconv.Quote(value)
	}
}

// differences lists the marks whose value is another in other.
func (m marks) differences(other marks) []mark {
	all := maps.Clone(m)
	maps.Copy(all, other)
	maps.DeleteFunc(all, func(key mark, _ string) bool { return m[key] == other[key] })
	return slices.SortedFunc(maps.Keys(all), func(a, b mark) int { return strings.Compare(a.String(), b.String()) })
}

func (m marks) desired() int {
	desired, _ := strconv.Atoi(m[desiredSize]) // written by groupMarks
	return desired
}
