package drain

import (
	"cmp"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/words"
)

// The reasons why a pod's workload cannot spare it.
const (
	LastReadyPod       reason.Code = "LastReadyPod"
	PDBNeverAllows     reason.Code = "PDBNeverAllows"
	PDBOfOperator      reason.Code = "PDBOfOperator"
	PDBKeepsUnhealthy  reason.Code = "PDBKeepsUnhealthyPod"
	PDBUnhealthy       reason.Code = "PDBUnhealthy"
	PDBInUse           reason.Code = "PDBInUse"
	ImpliedBudgetSpent reason.Code = "ImpliedBudgetSpent"
)

// schedulingGrace is how long a pod with nowhere to go is given to get a node, when its workload's other pods are on
// instances that are ending. A replacement for such an instance boots within that time.
const schedulingGrace = 3 * time.Minute

// expendable is true of a pod that no budget of noderoll's own protects.
func (c *Checker) expendable(pod *cluster.Pod) bool {
	// Replicas that may lose their local data must still not lose it together.
	replaced := HasSuccessor(c.reading, pod) || pod.Owner != "" && localVolume(c.reading, pod) != ""
	if !pod.Ready || !replaced || c.borrowed[pod.UID] {
		return true
	}
	return c.node.Ending && slices.ContainsFunc(c.reading.Unscheduled(), func(other *cluster.Pod) bool {
		return other.Owner == pod.Owner && c.reading.Now.Sub(other.Created) >= schedulingGrace
	})
}

// lastReadyPod keeps a Deployment of several replicas from having none, which a generous PDB would allow.
func lastReadyPod(c *Checker, pod *cluster.Pod) Verdict {
	health := c.reading.Health(pod.Owner)
	ready := health.Ready - c.allowance.byWorkload[pod.Owner]
	if c.allowance.stale[pod.Owner] {
		// The status may not show the last eviction yet, which took at most what the PDB allows.
		if pdb := c.reading.PDB(pod); pdb != nil {
			ready = min(ready, pdb.Healthy-c.allowance.byPDB[pdb])
		}
	}
	if pod.Owner.Kind() != cluster.DeploymentKind || health.Desired <= 1 || ready > 1 || c.expendable(pod) {
		return Verdict{}
	}
	verdict := Verdict{Action: Keep, Reason: about(pod, LastReadyPod, "is the last Ready pod of %s", pod.Owner)}
	if c.options.Lacking[pod.Owner] >= health.Desired-1 {
		verdict.Block = UntilChanged
	}
	verdict.Fix = "get its other pods Ready"
	return verdict
}

func heldByPDB(c *Checker, pod *cluster.Pod) Verdict {
	pdb := c.reading.PDB(pod)
	if pdb == nil {
		return Verdict{}
	}
	verdict := Verdict{Action: Ask, Reason: pdbReason(pod, pdb)}
	if pdb.AllowedWhenHealthy < 1 || verdict.Code == PDBKeepsUnhealthy && c.options.Lacking[pod.Owner] > 0 {
		verdict.Block = UntilChanged
	}
	if pod.Ready && c.allowance.byPDB[pdb] >= pdb.Allowed || !pod.Ready && !pdb.AlwaysAllow && verdict.Block != 0 {
		return verdict
	}
	return Verdict{}
}

func pdbReason(pod *cluster.Pod, pdb *cluster.PDB) reason.Reason {
	switch {
	case !pod.Ready && pdb.KeepsUnhealthyPods():
		return about(pod, PDBKeepsUnhealthy, "is not Ready, and is held by budget %s, with %d of %d pods healthy", pdb,
			pdb.Healthy, pdb.Expected).
			WithFix("set the budget's unhealthyPodEvictionPolicy to AlwaysAllow, or get its pods Ready")
	case pdb.AllowedWhenHealthy < 1 && (pdb.Operator != "" || !pod.Owner.BuiltIn()):
		return about(pod, PDBOfOperator, "is held by budget %s, until its operator moves the pod or lifts the budget", pdb).
			WithFix("look at the operator's log and at the state of its " + cmp.Or(pdb.Operator, pod.Owner.Kind()))
	case pdb.AllowedWhenHealthy < 1:
		return about(pod, PDBNeverAllows, "is held by budget %s, which never allows a disruption", pdb).
			WithFix("add a replica, or loosen the budget")
	case pdb.Allowed > 0:
		return about(pod, PDBInUse, "waits its turn under budget %s", pdb)
	}
	fix := "get the budget's other pods Ready"
	if pdb.Operator == "" {
		fix += ", or loosen it"
	}
	return about(pod, PDBUnhealthy, "is held by budget %s, with %d of %d pods healthy", pdb, pdb.Healthy, pdb.Expected).
		WithFix(fix)
}

func heldByImpliedBudget(c *Checker, pod *cluster.Pod) Verdict {
	if c.reading.PDB(pod) != nil || c.expendable(pod) {
		return Verdict{}
	}
	health, lacking := c.reading.Health(pod.Owner), c.options.Lacking[pod.Owner]
	if d := c.allowance.disruption(pod.Owner); d != nil && !d.sizeKnown(c.reading) {
		health.Desired = max(health.Desired, d.Ready)
	}
	// Pods that were down before any drain began will not come back by themselves. A Deployment's budget is for the
	// rest of its pods. Another workload may need a quorum, or be failing to create pods.
	if pod.Owner.Kind() == cluster.DeploymentKind && c.reading.Workloads[pod.Owner].Pods >= health.Desired {
		health.Desired, lacking = max(health.Ready, health.Desired-lacking), 0
	}
	down, limit := health.Desired-health.Ready, ImpliedBudget(pod.Owner, health.Desired)
	if !c.allowance.stale[pod.Owner] && down+c.allowance.byWorkload[pod.Owner] < limit {
		return Verdict{}
	}
	r := about(pod, ImpliedBudgetSpent, "waits for %s, which has no budget and so may have %s down at a time",
		pod.Owner, words.Count(limit, "pod"))
	verdict := Verdict{Action: Keep, Reason: r.WithFix("get its other pods Ready, or give it a PodDisruptionBudget")}
	if min(lacking, down) >= limit {
		verdict.Block = UntilChanged
	}
	return verdict
}
