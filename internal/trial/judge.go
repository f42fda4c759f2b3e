package trial

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/drain"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/reading"
	"github.com/noderoll/noderoll/internal/reason"
)

const (
	// Many pods crash once or twice while what they depend on moves. A third restart takes about half a minute.
	restartsOnFirstMove = 3
	// A workload that has worked on the image gets about five minutes to recover by itself.
	restartsOnceProven = 5
)

// Evidence is what the moved workloads are judged on.
type Evidence struct {
	Reading *reading.Reading
	Record  Record
	Hosts   Hosts
	// Disruptions are the workloads that have yet to recover, and Overdue those of them that are past their deadline.
	Disruptions []drain.Disruption
	Overdue     func(drain.Disruption) bool
	// Patience is the least time that a pod gets, however late it was scheduled.
	Patience time.Duration
	// Lacking is how many Ready pods each workload lacked at Since, before any was moved.
	Lacking map[cluster.WorkloadID]int
	Since   time.Time
}

// Failure is a moved workload with pods that do not work on the nodes that they went to.
type Failure struct {
	Workload cluster.WorkloadID
	Pods     []*cluster.Pod
	// Overdue is set once the workload has had all its time. Crashed is set once a pod has crashed too often to be
	// merely starting, and Crashes is the highest count.
	Overdue, Crashed bool
	Crashes          int32
	// OneNode is set if the workload works on other new nodes, so that the fault may lie with one node alone.
	OneNode bool
	// InterimNodes are the interim ones among the pods' nodes.
	InterimNodes []string
}

// Failures lists them by workload. It finds only those whose pods are in the reading.
func (e Evidence) Failures() []Failure {
	disruptions := map[cluster.WorkloadID]*drain.Disruption{}
	for i, d := range e.Disruptions {
		disruptions[d.Workload] = &e.Disruptions[i]
	}
	// A pod on a dead node says nothing about the image.
	working := map[string]bool{}
	for _, node := range e.Reading.Nodes {
		working[node.Name] = node.Ready
	}
	byWorkload := map[cluster.WorkloadID][]*cluster.Pod{}
	for pod := range e.Reading.AllPods() {
		if working[pod.Node] && (pod.Movable() || pod.Failed) && !pod.Terminating() && e.Record.Of(pod.Owner).Moved {
			byWorkload[pod.Owner] = append(byWorkload[pod.Owner], pod)
		}
	}
	var failures []Failure
	for _, id := range slices.Sorted(maps.Keys(byWorkload)) {
		if f := e.judge(id, byWorkload[id], disruptions[id]); len(f.Pods) > 0 {
			failures = append(failures, f)
		}
	}
	return failures
}

// judge looks at one workload's pods. d is nil if the workload had recovered.
func (e Evidence) judge(id cluster.WorkloadID, pods []*cluster.Pod, d *drain.Disruption) Failure {
	entry, f := e.Record.Of(id), Failure{Workload: id}
	// What fails on the old nodes too, or in a rollout of its owner's, says nothing about the new ones.
	failsAnyway := slices.ContainsFunc(pods, func(pod *cluster.Pod) bool {
		return pod.CrashLooping && e.Hosts[pod.Node] == Old
	})
	ownersRollout := e.Reading.Workloads[id].RollingOut && (d == nil || d.Restart == nil)
	if failsAnyway || ownersRollout {
		return f
	}
	nodes, working, failed := map[string]bool{}, 0, int32(0)
	for _, pod := range pods {
		host := e.Hosts[pod.Node]
		// Another group's rotation brings back only the workloads that it has moved itself.
		onTrial := host == New || host == Interim ||
			host == Elsewhere && (d != nil || pod.CrashLooping && e.Reading.Node(pod.Node).BadImage() != nil)
		moved := pod.Images == entry.Images && !pod.Created.Before(e.Since) && onTrial
		overdue := d != nil && e.Overdue(*d) && e.Reading.Now.Sub(onNodeSince(pod)) >= max(e.Patience, d.Startup)
		switch {
		case pod.Ready && host == New:
			working++
		// A pod that is never restarted crashes by failing, and its controller creates another.
		case pod.Failed && moved && d != nil && !entry.Proven && !pod.EndsByItself():
			failed++
			f.Pods, nodes[pod.Node], f.Crashes = append(f.Pods, pod), true, max(f.Crashes, failed)
		case !pod.Failed && !pod.Ready && moved && (pod.CrashLooping || overdue):
			f.Pods, nodes[pod.Node], f.Crashes = append(f.Pods, pod), true, max(f.Crashes, pod.Restarts)
			f.Overdue = f.Overdue || overdue
		}
	}
	if entry.Proven && len(f.Pods) <= e.Lacking[id] {
		return Failure{}
	}
	f.Crashed = f.Crashes >= restartsOnceProven || !entry.Proven && f.Crashes >= restartsOnFirstMove
	slices.SortFunc(f.Pods, func(a, b *cluster.Pod) int { return strings.Compare(a.Name, b.Name) })
	f.InterimNodes = lists.Where(slices.Sorted(maps.Keys(nodes)), func(node string) bool { return e.Hosts[node] == Interim })
	f.OneNode = len(nodes) == 1 && working > len(f.Pods)
	return f
}

// FailsForCertain is true of a pod that has crashed too often, or been starting since before cutOff.
func FailsForCertain(pod *cluster.Pod, cutOff time.Time) bool {
	return pod.CrashLooping && pod.Restarts >= restartsOnFirstMove || !pod.Ready && onNodeSince(pod).Before(cutOff)
}

// onNodeSince leaves out the time that a pod was Pending, which says nothing about its node.
func onNodeSince(pod *cluster.Pod) time.Time { return reason.Latest(pod.Created, pod.Scheduled) }
