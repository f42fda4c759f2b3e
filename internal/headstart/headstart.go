// Package headstart chooses the pods to move before their node is drained, while replacements are still booting.
// Each such node then drains in seconds, and each pod has still moved only once.
package headstart

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/drain"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/reading"
)

const (
	// Slow is how long a pod must be able to hold up a drain to be worth moving before its node is selected.
	Slow = 45 * time.Second
	// Interval spaces out the reads for a head start, which are the costliest. A moved pod is rarely back sooner.
	Interval = 8 * time.Second
	// MostListed bounds each stored list of workloads.
	MostListed = 500
	// SchedulerSample is the cluster size above which the scheduler scores only some of the nodes for each pod.
	SchedulerSample = 100
	// quickPodLoad is how full a quick pod may make a node. The rest absorbs the scheduler's different choices.
	quickPodLoad = 0.9
)

// Allowed is false for a policy that paces drains, or prepares for them with a hook: a head start would bypass both.
func Allowed(p *policy.Policy) bool {
	return p.HeadStart && p.NodeInterval.Duration == 0 && p.Hooks.BeforeDrain == nil
}

// SchedulerSamples is true where a pod can land on an outdated node by chance, because the scheduler saw no new one.
func SchedulerSamples(s *reading.Reading) bool { return len(s.Nodes) > SchedulerSample }

// Rules judge the pods of one reading.
type Rules struct {
	Reading *reading.Reading
	Policy  *policy.Policy
	Checker *drain.Checker
	// Rescheduled holds the workloads that have had a moved pod land on an outdated node. They get no head start.
	Rescheduled []cluster.WorkloadID
}

// Serial is how long the next pod of a workload that loses one at a time must wait for this one. It is zero for the
// pods of other workloads.
func (r Rules) Serial(pod *cluster.Pod) time.Duration {
	limit := drain.ImpliedBudget(pod.Owner, r.Reading.Workloads[pod.Owner].Desired)
	if pdb := r.Reading.PDB(pod); pdb != nil {
		limit = pdb.AllowedWhenHealthy
	}
	switch {
	case limit != 1:
		return 0
	case pod.Owner.Kind() == cluster.StatefulSetKind:
		return pod.Grace + pod.Startup
	}
	return pod.Startup
}

// Cost is how long the pod could hold up a drain, or zero if the pod is not slow.
func (r Rules) Cost(pod *cluster.Pod) time.Duration {
	if cost := max(pod.Grace, r.Serial(pod)); cost > Slow {
		return cost
	}
	return 0
}

// Eligible is true of a pod whose early move harms nobody and whose destination can be foreseen.
func (r Rules) Eligible(pod *cluster.Pod) bool {
	return Allowed(r.Policy) && r.Reading.Workloads[pod.Owner].Desired > 1 && !pod.Terminating() &&
		!pod.Placement.Unsupported && !pod.Placement.Tolerates(cluster.OutdatedTaint) && !r.Checker.Blocker(pod).Exists()
}

// GoesEarly is true of a pod that can leave any outdated node.
func (r Rules) GoesEarly(pod *cluster.Pod) bool {
	return r.Eligible(pod) && !slices.Contains(r.Rescheduled, pod.Owner)
}

// GoesEarlyFrom is true of a pod that can leave a node which was selected at that time. Where the scheduler samples,
// such a pod may land on an outdated node whenever it moves, so moving it early risks nothing more.
func (r Rules) GoesEarlyFrom(selected time.Time, pod *cluster.Pod) bool {
	if SchedulerSamples(r.Reading) {
		return r.Eligible(pod) && !pod.Created.After(selected)
	}
	return r.GoesEarly(pod)
}

// WithRescheduled adds the workloads of those pods, all on outdated nodes, that were put there after since.
func (r Rules) WithRescheduled(pods []*cluster.Pod, since time.Time) []cluster.WorkloadID {
	ids := r.Rescheduled
	for _, pod := range pods {
		matters := pod.Created.After(since) && pod.Owner != "" && (!SchedulerSamples(r.Reading) || r.Cost(pod) > 0)
		if matters && len(ids) < MostListed {
			ids = lists.With(ids, pod.Owner)
		}
	}
	return ids
}

// SlowWorkloads lists the workloads of these pods that would hold up drains, the longest chain first.
func (r Rules) SlowWorkloads(pods []*cluster.Pod) []cluster.WorkloadID {
	chains := map[cluster.WorkloadID]time.Duration{}
	for _, pod := range pods {
		if cost := r.Cost(pod); cost > 0 && r.GoesEarly(pod) {
			chains[pod.Owner] += cost
		}
	}
	return lists.First(slices.SortedFunc(maps.Keys(chains), func(a, b cluster.WorkloadID) int {
		return cmp.Or(cmp.Compare(chains[b], chains[a]), cmp.Compare(a, b))
	}), MostListed)
}

// Early describes a pod on a node of that zone to package drain. A slow pod is worth the last of a node's room.
func (r Rules) Early(pod *cluster.Pod, zone string) drain.EarlyPod {
	early := drain.EarlyPod{Pod: pod, MaxLoad: quickPodLoad}
	if pod.Placement.ZoneBound {
		early.Zone = zone
	}
	if r.Cost(pod) > 0 {
		early.MaxLoad = 1
	}
	return early
}
