package rotation

import (
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/capacity"
	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/replacement"
	"github.com/noderoll/noderoll/internal/trial"
)

// Baking is the wait for the policy's bakeTime, or for that of a group which relies on this one's canary.
const Baking reason.Code = "Baking"

// A bake is over when the moved workloads have been seen well after its time, and never by the clock alone.

// baking is true while the rotation's own pods may not move because its canary's are baking.
func baking(r *Rotation) bool { return r.NeedsTry() && !r.Canary.PassedAt.IsZero() }

// nextBake is how long after its canary passed the rotation next has to vouch for the image, or zero if it need not.
func nextBake(r *Rotation) time.Duration {
	var bakes []time.Duration
	if baking(r) {
		bakes = append(bakes, r.BakeTime().Duration)
	}
	if r.Share.Watch > r.Canary.Baked {
		bakes = append(bakes, r.Share.Watch)
	}
	if len(bakes) == 0 || r.Undo != nil || r.Canary.PassedAt.IsZero() {
		return 0
	}
	return slices.Min(bakes)
}

func watchesBake(r *Rotation) bool { return nextBake(r) > 0 }

// bakeWait is the wait for a bake of that length.
func bakeWait(r *Rotation, bake time.Duration) reason.Wait {
	switch {
	case r.Suspect.Exists():
		return r.Suspect
	case r.Canary.Unready.Exists():
		return r.Canary.Unready
	}
	why := reason.New(Baking, "the canary's pods bake for %s", r.BakeTime())
	if bake != r.BakeTime().Duration {
		why = reason.New(Baking, "watching the moved pods for another group's bakeTime")
	}
	return reason.Until(why, r.Canary.PassedAt, r.Canary.PassedAt.Add(bake))
}

// observeLostBake starts a bake again if its pods have lost their instances.
func observeLostBake(d *draft) {
	runs := func(instance string) bool { return !d.Members.Gone(instance) }
	if !watchesBake(&d.Rotation) || len(d.Canary.Hosts) == 0 || slices.ContainsFunc(d.Canary.Hosts, runs) {
		return
	}
	d.notify("the canary's pods have lost their new nodes before the end of the bake, which starts again")
	if d.Totals.Outdated > len(d.nodes(replacement.Draining, replacement.Drained)) {
		// The pods have gone back to old nodes, so another node must be the canary.
		d.Canary, d.Trials = Canary{}, d.Trials.WithoutProofs()
	} else {
		// The pods wait for the next new node.
		d.Canary = Canary{PassedAt: d.now().Add(d.Booted.Slowest)}
	}
}

// judgeBake ends a bake whose time is up, unless a moved pod is crashing or is no longer Ready.
func judgeBake(d *draft) {
	bake, lasted, before := nextBake(&d.Rotation), d.now().Sub(d.Canary.PassedAt), d.Canary.Unready
	d.Canary.Unready = reason.Wait{}
	if bake > 0 && len(d.Canary.Hosts) == 0 {
		d.Canary.Hosts = canaryHosts(&d.View)
	}
	if bake == 0 || lasted < bake || d.Suspect.Exists() {
		return
	}
	pod := unreadyOnTarget(&d.View)
	if pod == nil {
		d.Canary.Baked = lasted
		return
	}
	why := reason.New(Baking, "pod %s is not Ready on the new node %s at the end of the bake", pod, pod.Node)
	why.Pod, why.Workload = pod.String(), string(pod.Owner)
	d.Canary.Unready = d.clock().Wait(before, why.WithFix("look at its events"), d.Policy.ReadyTimeout.Duration)
	if d.clock().Expired(d.Canary.Unready) {
		d.giveUp(Failed, reason.New(WorkloadNotBack, "%s", why.Message))
	}
}

// unreadyOnTarget is a pod on a new node that keeps a moved workload short. Crashing pods have been judged already.
func unreadyOnTarget(v *View) *cluster.Pod {
	all := hosts(v)
	for _, id := range shortWorkloads(v) {
		pods := lists.Where(v.Reading.WorkloadPods[id], func(pod *cluster.Pod) bool {
			return all[pod.Node] == trial.New && pod.Movable() && !pod.Ready && !pod.Terminating() && !pod.CrashLooping
		})
		if len(pods) > 0 && !v.Reading.Workloads[id].RollingOut {
			return pods[0]
		}
	}
	return nil
}

// keptForBake is true of the group's last old node until its pods have baked: they have no other to go back to.
func keptForBake(v *View, n *replacement.Node) bool {
	willBake := v.Canary.Instance == n.Instance && v.NeedsTry() && v.BakeTime().Duration > 0
	replaced := n.Strategy.Traits().Replacement == capacity.BeforeDrain
	return (willBake || baking(&v.Rotation)) && replaced && v.Totals.Outdated == 1
}
