package drain

import (
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/reading"
	"github.com/noderoll/noderoll/internal/reason"
)

// The reasons why a Deployment's only pod is not evicted.
const (
	StartingFirst   reason.Code = "StartingFirst"
	RolloutUnderWay reason.Code = "RolloutUnderWay"
	RestartReverted reason.Code = "RestartReverted"
)

// CanStartFirst is true of a Deployment's only pod, if a restart would have the successor Ready before the pod
// stops. A successor could not attach a volume that only one node can hold.
func CanStartFirst(s *reading.Reading, pod *cluster.Pod) bool {
	workload := s.Workloads[pod.Owner]
	exclusive := slices.ContainsFunc(pod.Claims, func(claim string) bool { return !s.Volumes[claim].Shared })
	return workload.Desired == 1 && workload.Surges && pod.Ready && !exclusive
}

// restartOf is the ledger's restart for the pod, or nil.
func (a *allowance) restartOf(pod *cluster.Pod) *Restarted {
	if d := a.disruption(pod.Owner); d != nil && d.Restart != nil && d.Restart.Pod == pod.UID {
		return d.Restart
	}
	return nil
}

// restarted is true of a pod whose successor has been asked for already.
func (a *allowance) restarted(pod *cluster.Pod) bool {
	restart := a.restartOf(pod)
	return restart != nil && (restart.Done || restart.Stamp == a.reading.Workloads[pod.Owner].RestartedAt)
}

// justRestarted is true while even a drain that restarts nothing itself waits for the pod's successor.
func (a *allowance) justRestarted(pod *cluster.Pod) bool {
	const patience = 5 * time.Minute
	return a.restarted(pod) && a.reading.Workloads[pod.Owner].RollingOut &&
		a.reading.Now.Sub(a.disruption(pod.Owner).Since) < patience
}

func (c *Checker) mayRestart(pod *cluster.Pod) bool {
	restart := c.allowance.restartOf(pod)
	// A placeholder whose successor has been displaced has no reason to wait for it.
	displaced := pod.Placeholder() && c.reading.Health(pod.Owner).Desired < 1
	allowed := c.options.StartFirst && c.reading.MayRestart || c.allowance.justRestarted(pod)
	return allowed && CanStartFirst(c.reading, pod) && !displaced && (restart == nil || !restart.Refused)
}

func startsFirst(c *Checker, pod *cluster.Pod) Verdict {
	s, restart := c.reading, c.allowance.restartOf(pod)
	if !c.mayRestart(pod) || c.roomless[pod.UID] {
		return Verdict{}
	}
	workload := s.Workloads[pod.Owner]
	starting := about(pod, StartingFirst, "stays until the restarted %s has a Ready pod elsewhere", pod.Owner).
		WithFix("look at its new pod, or at its namespace's quota if it has none")
	switch {
	case c.allowance.restarted(pod) && workload.RestartedAt != restart.Stamp && !workload.RollingOut:
		return Verdict{Action: Keep, Block: UntilChanged, Reason: about(pod, RestartReverted,
			"is still there, because something has reverted the restart of %s", pod.Owner).
			WithFix("have the tool that manages it ignore the annotation kubectl.kubernetes.io/restartedAt, or delete the pod")}
	case c.allowance.restarted(pod):
		return Verdict{Action: Keep, Reason: starting}
	case workload.RollingOut:
		return Verdict{Action: Keep,
			Reason: about(pod, RolloutUnderWay, "stays until the rollout of %s replaces it", pod.Owner).
				WithFix("look at its new pod, or undo that rollout")}
	}
	return Verdict{Action: Restart, Reason: starting}
}

// restart stamps the pod's Deployment, and records that first.
func (p *planner) restart(pod *cluster.Pod, options Options) {
	workload, d := p.reading.Workloads[pod.Owner], p.allowance.expect(pod, options)
	if p.allowance.restartOf(pod) == nil {
		stamp := p.reading.Now.UTC().Format(time.RFC3339)
		d.Restart = &Restarted{Pod: pod.UID, Stamp: stamp, Previous: workload.RestartedAt}
		d.Expected, d.Since = true, p.reading.Now
	}
	p.Restart = append(p.Restart, cluster.Restart{Workload: pod.Owner, At: d.Restart.Stamp, Version: workload.Version})
}

// takeBackRestarts reverts each unfinished restart whose node is staying after all. The Deployment then drops its new
// pod, which may be failing or Pending, and keeps the old one.
func (p *planner) takeBackRestarts() {
	for _, d := range p.allowance.disruptions {
		if d.restarting(p.reading) && d.abandoned(p.reading) {
			version := p.reading.Workloads[d.Workload].Version
			p.Restart = append(p.Restart, cluster.Restart{Workload: d.Workload, At: d.Restart.Previous, Version: version})
		}
	}
}
