package rehearsal

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/saved"
	"github.com/noderoll/noderoll/internal/sim/apps"
	"github.com/noderoll/noderoll/internal/sim/scenario"
)

// What is assumed where a snapshot shows nothing.
const (
	usualStartSeconds  = 10
	usualStopSeconds   = 5
	usualDetachSeconds = 10
	// leastWait is the least that batch work still takes, and that a pod is given to become Ready.
	leastWait = time.Minute
	// longPending is more than an autoscaler needs to bring a node.
	longPending = 15 * time.Minute
)

// observations work out how pods behave, and remember which workloads needed an assumption.
type observations struct {
	now       time.Time
	nodes     *nodes
	fullGrace bool
	// attached has the claims, as namespace/name, whose volumes a driver attaches.
	attached map[string]bool

	timed int
	// These name workloads.
	untimed, stuck, pending, overdue, lacking, batch, ownSchedule, anyNamespace []string
}

func newObservations(s *saved.Snapshot, nodes *nodes, fullGrace bool) observations {
	o := observations{now: s.TakenAt, nodes: nodes, fullGrace: fullGrace, attached: map[string]bool{}}
	for _, v := range lists.Where(s.Volumes, func(v saved.Volume) bool { return v.Attached }) {
		o.attached[v.Namespace+"/"+v.Claim] = true
	}
	return o
}

func (o *observations) behaviour(w workload) apps.Behaviour {
	name, template := w.String(), &w.Templates[0]
	b := apps.Behaviour{StartSeconds: usualStartSeconds, StopSeconds: int(template.PreStopSeconds) + usualStopSeconds}
	if starts := o.starts(w); len(starts) > 0 {
		b.StartSeconds = lists.Median(starts)
		o.timed++
	} else if !template.Batch {
		o.untimed = append(o.untimed, name)
	}
	if o.fullGrace {
		b.StopSeconds = int(template.GraceSeconds)
	}
	if template.Batch && w.Spec == nil {
		b.RunSeconds, o.batch = o.secondsLeft(w), append(o.batch, name)
	}
	if template.OtherScheduling {
		o.ownSchedule = append(o.ownSchedule, name)
	}
	selectsNamespaces := func(term *corev1.PodAffinityTerm) bool { return term.NamespaceSelector != nil }
	if slices.ContainsFunc(saved.PodTerms(template.Affinity), selectsNamespaces) {
		o.anyNamespace = append(o.anyNamespace, name)
	}
	if w.Spec != nil && w.Kind != cluster.DaemonSetKind && w.Spec.Replicas > w.staying() {
		o.lacking = append(o.lacking, name)
	}
	for _, pod := range w.Pods {
		if slices.ContainsFunc(pod.Claims, func(claim string) bool { return o.attached[w.Namespace+"/"+claim] }) {
			b.DetachSeconds = usualDetachSeconds
		}
	}
	return b
}

// starts are the seconds that the workload's pods took to become Ready.
func (o *observations) starts(w workload) (starts []int) {
	for _, pod := range w.Pods {
		if pod.StartSeconds == nil {
			continue
		}
		took := *pod.StartSeconds
		// A DaemonSet's pod starts while its node boots, and the simulator counts from when the node is Ready.
		if node := o.nodes.byName[pod.Node]; w.Kind == cluster.DaemonSetKind && node != nil {
			took = min(took, int(age(node.ReadySince, pod.ReadySince).Seconds()))
		}
		starts = append(starts, took)
	}
	return starts
}

// secondsLeft takes batch work to last as long as its earlier runs, or else as long again as it has so far.
func (o *observations) secondsLeft(w workload) int {
	longest := leastWait
	for _, pod := range w.Pods {
		left := age(pod.Created, o.now)
		if usual := seconds(w.RunSeconds); usual > left {
			left = usual - left
		}
		longest = max(longest, left)
	}
	return int(min(longest, scenario.MaxTime).Seconds())
}

// firstPod is one of the workload's pods in the state in which it was found. start is the workload's usual time.
func (o *observations) firstPod(w workload, pod saved.Pod, start time.Duration) apps.FirstPod {
	first := apps.FirstPod{
		Name: pod.Name, Node: pod.Node, Age: age(pod.Created, o.now).Truncate(time.Second), Superseded: pod.Superseded,
	}
	switch {
	case isOverdue(pod, o.now):
		first.NeverStops, o.overdue = true, append(o.overdue, w.String())
	case pod.Node == "" && pod.ReadySince.IsZero() && first.Age > longPending:
		first.LongPending, o.pending = true, append(o.pending, w.String())
	case o.isStuck(pod, start):
		first.Fault = apps.Fault{NeverReady: true, CrashLoop: pod.CrashLoop, Unstarted: pod.Unstarted}
		o.stuck = append(o.stuck, w.String())
	}
	return first
}

// isOverdue is true of a terminating pod that is still on its node well after its grace period.
func isOverdue(pod saved.Pod, now time.Time) bool {
	return pod.Terminating && pod.Node != "" && age(pod.GraceEnds, now) > leastWait
}

// isStuck is true of a pod that has had ample time to become Ready on a working node, and is not.
func (o *observations) isStuck(pod saved.Pod, start time.Duration) bool {
	node := o.nodes.byName[pod.Node]
	if node == nil || node.ReadySince.IsZero() || !pod.ReadySince.IsZero() || pod.Terminating {
		return false
	}
	return pod.CrashLoop || min(age(pod.Created, o.now), age(node.ReadySince, o.now)) > max(2*start, leastWait)
}
