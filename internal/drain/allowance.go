package drain

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/reading"
)

// allowance is a tally, for one pass, of the disruptions that each workload and PDB has been charged with.
type allowance struct {
	reading *reading.Reading
	// disruptions is the ledger's list with this pass's added. index finds a workload in it.
	disruptions []Disruption
	index       map[cluster.WorkloadID]int
	// size is what counts towards mostDisruptions.
	size int
	// stale holds the workloads whose status is from before the last eviction.
	stale      map[cluster.WorkloadID]bool
	byPDB      map[*cluster.PDB]int
	byWorkload map[cluster.WorkloadID]int
	// gainsTaken counts the calls of takeGain that were answered yes.
	gainsTaken map[cluster.WorkloadID]int
}

func newAllowance(s *reading.Reading, ledger Ledger) *allowance {
	a := &allowance{
		reading:     s,
		disruptions: slices.Clone(ledger.Disruptions),
		index:       map[cluster.WorkloadID]int{},
		stale:       map[cluster.WorkloadID]bool{},
		byPDB:       map[*cluster.PDB]int{},
		byWorkload:  map[cluster.WorkloadID]int{},
		gainsTaken:  map[cluster.WorkloadID]int{},
	}
	for i, d := range a.disruptions {
		a.index[d.Workload], a.stale[d.Workload] = i, d.unreported(s)
		a.size += 1 + len(d.From)
	}
	return a
}

// ImpliedBudget is how many pods of a workload that has no PDB may be down at once.
func ImpliedBudget(id cluster.WorkloadID, desired int) int {
	if id.Kind() == cluster.StatefulSetKind {
		return 1
	}
	return max(1, (desired+3)/4)
}

// RecreatedLate is true of a workload that may create a pod's successor only once the pod has gone, as a StatefulSet
// and most operators do.
func RecreatedLate(id cluster.WorkloadID) bool {
	return !slices.Contains([]string{cluster.DeploymentKind, cluster.ReplicaSetKind, cluster.JobKind}, id.Kind())
}

// perNode is true of a pod that belongs to its node. That includes a pinned Deployment's, if its owner says so or an
// operator makes one for each node and gives it no PDB, as Rook does its crash collectors.
func perNode(s *reading.Reading, pod *cluster.Pod) bool {
	return pod.BelongsToNode() ||
		pod.Placement.Pinned && (pod.SafeToEvict || s.Workloads[pod.Owner].Operated && s.PDB(pod) == nil)
}

// HasSuccessor is false of a pod that nothing is expected to make up for elsewhere. It needs no room, and its
// workload is not waited for.
func HasSuccessor(s *reading.Reading, pod *cluster.Pod) bool {
	return pod.Owner != "" && !perNode(s, pod) && localVolume(s, pod) == ""
}

// disruption is the workload's entry, or nil.
func (a *allowance) disruption(id cluster.WorkloadID) *Disruption {
	if i, ok := a.index[id]; ok {
		return &a.disruptions[i]
	}
	return nil
}

// takeGain reports whether a workload that had Pending pods at the start has gained a Ready one, which it can lose
// again. Its Pending pods are the first to take a new node.
func (a *allowance) takeGain(id cluster.WorkloadID, pending, least int) bool {
	if pending == 0 || a.stale[id] {
		return false
	}
	health := a.reading.Health(id)
	if health.Ready-a.gainsTaken[id] <= max(least, health.Desired-pending) {
		return false
	}
	a.gainsTaken[id]++
	return true
}

// spend charges the pod's eviction to its workload and PDB. A pod that is not Ready costs nothing.
func (a *allowance) spend(pod *cluster.Pod) {
	if !pod.Ready {
		return
	}
	a.byWorkload[pod.Owner]++
	if pdb := a.reading.PDB(pod); pdb != nil {
		a.byPDB[pdb]++
	}
}

// record notes that the pod's workload is losing it now.
func (a *allowance) record(pod *cluster.Pod, options Options) *Disruption {
	d := a.entry(pod, options, options.needsWayBack(pod))
	if d.Expected {
		d.Ready = a.reading.Health(pod.Owner).Ready
	}
	d.Expected, d.Since, d.Short, d.Version, d.Restart = false, a.reading.Now, 0, "", nil
	a.describe(d, pod)
	return d
}

// expect notes that the pod is to leave its node, however that comes about.
func (a *allowance) expect(pod *cluster.Pod, options Options) *Disruption {
	return a.entry(pod, options, true)
}

func (a *allowance) entry(pod *cluster.Pod, options Options, withNode bool) *Disruption {
	if a.disruption(pod.Owner) == nil {
		_, listed := a.reading.Workloads[pod.Owner]
		a.index[pod.Owner] = len(a.disruptions)
		a.disruptions = append(a.disruptions, Disruption{
			Workload: pod.Owner, Unlisted: !listed, Expected: true, Since: a.reading.Now,
			Ready: a.reading.Health(pod.Owner).Ready, Lacking: options.Lacking[pod.Owner],
		})
		a.describe(a.disruption(pod.Owner), pod)
		a.size++
	}
	d := a.disruption(pod.Owner)
	if options.Watcher != "" {
		d.Watchers = lists.With(d.Watchers, options.Watcher)
	}
	if withNode && !slices.Contains(d.From, pod.Node) {
		d.From = lists.With(d.From, pod.Node)
		a.size++
	}
	return d
}

func (a *allowance) describe(d *Disruption, pod *cluster.Pod) {
	d.Startup, d.Images = max(d.Startup, pod.Startup), pod.Images
	d.Optional = pod.EndsByItself() || pod.MayExit && pod.SafeToEvict
	if a.reading.NeedsPodsListed(pod.Owner) || len(pod.Claims) > 0 {
		d.Grace = pod.Grace
	}
	if RecreatedLate(pod.Owner) {
		d.Successor = &Successor{Requests: pod.Requests, Claims: pod.Claims, Placement: pod.Placement, Priority: pod.Priority}
		// Every pod tolerates the NoExecute taints of a failing node, and such a node takes no pods in any case.
		d.Successor.Placement.Tolerations = lists.Where(pod.Placement.Tolerations, func(t corev1.Toleration) bool {
			return t.TolerationSeconds == nil
		})
	}
}
