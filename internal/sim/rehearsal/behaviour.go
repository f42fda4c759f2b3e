package rehearsal

import (
	"slices"
	"time"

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
)

// observations work out how pods behave, and remember which workloads needed an assumption.
type observations struct {
	now       time.Time
	nodes     *nodes
	fullGrace bool
	// attached has the claims, as namespace/name, whose volumes a driver attaches.
	attached map[string]bool

	timed                              int
	untimed, stuck, batch, ownSchedule []string
}

func newObservations(s *saved.Snapshot, nodes *nodes, fullGrace bool) observations {
	o := observations{now: s.TakenAt, nodes: nodes, fullGrace: fullGrace, attached: map[string]bool{}}
	for _, v := range lists.Where(s.Volumes, func(v saved.Volume) bool { return v.Attached }) {
		o.attached[v.Namespace+"/"+v.Claim] = true
	}
	return o
}

func (o *observations) behaviour(w workload) apps.Behaviour {
	name, template := w.Namespace+"/"+w.Name, &w.Templates[0]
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
	stuck := lists.Where(w.Pods, func(pod saved.Pod) bool { return o.isStuck(pod, b.StartTime()) })
	if len(stuck) > 0 {
		o.stuck = append(o.stuck, name)
		// If no pod works, a new one will not either.
		b.NeverReady = len(stuck) == len(w.Pods)
		b.CrashLoop = b.NeverReady && slices.ContainsFunc(stuck, func(pod saved.Pod) bool { return pod.CrashLoop })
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

// isStuck is true of a pod that has had ample time to become Ready on a working node, and is not.
func (o *observations) isStuck(pod saved.Pod, start time.Duration) bool {
	node := o.nodes.byName[pod.Node]
	if node == nil || node.ReadySince.IsZero() || !pod.ReadySince.IsZero() || pod.Terminating {
		return false
	}
	return pod.CrashLoop || age(pod.Created, o.now) > max(2*start, leastWait)
}
