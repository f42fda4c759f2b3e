package rotation

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/drift"
)

// badNodes are those that the rotation keeps pods off, each with the image to blame, if that is known.
func badNodes(v *View) map[*cluster.Node]string {
	bad := map[*cluster.Node]string{}
	for _, node := range v.Reading.Nodes {
		if image, found := badImage(v, node); found {
			bad[node] = image
		}
	}
	return bad
}

func isBad(v *View, node *cluster.Node) bool {
	_, found := badImage(v, node)
	return found
}

func badImage(v *View, node *cluster.Node) (image string, found bool) {
	if v.Undo == nil || len(v.Undo.Recall.Workloads) == 0 {
		return "", false
	}
	recall := &v.Undo.Recall
	switch m := v.Members.Get(node.Instance); {
	case m != nil && (m.State.Leaving() || reopened(v, m)):
		return "", false
	case m != nil && ((v.Undo.BadTarget || recall.Mistaken) && isNew(v, m) || v.breaksMovedPods(m)):
		return m.Source.Image, true
	}
	return recall.Image, slices.Contains(recall.Instances, node.Instance)
}

// reopened is true of a withdrawn node while all the workloads that have yet to come back have failed only elsewhere.
func reopened(v *View, m *drift.Member) bool {
	failedThere := func(id cluster.WorkloadID) bool { return slices.Contains(v.Withdrawal.Crashed, id) }
	return v.breaksMovedPods(m) && len(stranded(v)) > 0 && !slices.ContainsFunc(stranded(v), failedThere)
}

// Taintings keep pods off the nodes on which a workload has failed. They lift the taint that an earlier rotation left
// on nodes of this one's target, since somebody has asked for that target again, and that of a reopened node.
func Taintings(v *View) []cluster.Tainting {
	var taintings []cluster.Tainting
	for _, node := range v.Reading.Nodes {
		taint, m := node.BadImage(), v.Members.Get(node.Instance)
		image, repels := badImage(v, node)
		askedAgain := v.Undo == nil && v.claimed() && m != nil && isNew(v, m)
		switch mistaken := repels && v.Undo.Recall.Mistaken; {
		case taint != nil && (mistaken || m != nil && reopened(v, m) || askedAgain && !taintedSince(node, v.StartedAt)):
			taintings = append(taintings, cluster.Tainting{Node: node})
		case repels && !mistaken && (taint == nil || !taintedSince(node, v.StartedAt)):
			taintings = append(taintings, cluster.Tainting{Node: node, Taint: &corev1.Taint{
				Key: cluster.BadImageTaint, Value: image, Effect: corev1.TaintEffectNoSchedule,
				TimeAdded: &metav1.Time{Time: v.now()},
			}})
		}
	}
	return taintings
}

func taintedSince(node *cluster.Node, since time.Time) bool {
	taint := node.BadImage()
	return taint != nil && taint.TimeAdded != nil && taint.TimeAdded.After(since)
}

// TaintedNodes are those that keep the taint when the rotation ends. LastingTaintings needs their pods.
func TaintedNodes(v *View) []string {
	var names []string
	for node := range badNodes(v) {
		if node.BadImage() != nil && !v.Undo.Recall.Mistaken {
			names = append(names, node.Name)
		}
	}
	slices.Sort(names)
	return names
}

// LastingTaintings soften the taint on each node that other workloads are using. The cluster may need that room.
func LastingTaintings(v *View) []cluster.Tainting {
	var taintings []cluster.Tainting
	for _, name := range TaintedNodes(v) {
		node := v.Reading.Node(name)
		soft := *node.BadImage()
		soft.Effect = corev1.TaintEffectPreferNoSchedule
		if node.BadImage().Effect != soft.Effect &&
			slices.ContainsFunc(v.Reading.MovablePods(name), (*cluster.Pod).Serving) {
			taintings = append(taintings, cluster.Tainting{Node: node, Taint: &soft})
		}
	}
	return taintings
}
