package promises

import (
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/sim/apps"
	"github.com/noderoll/noderoll/internal/sim/kubernetes"
)

const (
	// longOverdue is how far past its deletion time a pod on a dead node must be before it counts as gone.
	longOverdue = time.Minute
	// overshootTime is how long a group takes to launch an instance, and to scale in what that makes spare.
	overshootTime = 15 * time.Second
)

// ClusterWrite is told before a write of noderoll's to the cluster. Call the result once it has been answered.
func (c *Checker) ClusterWrite(request kubernetes.Request) (answered func(kubernetes.Response)) {
	if request.Resource == "nodes" {
		return andIfAccepted(c.nodeWrite(request.Name), c.harm.clusterWrite(request))
	}
	return andIfAccepted(c.workloadWrite(request), c.harm.clusterWrite(request))
}

func andIfAccepted(answered func(kubernetes.Response), accepted func()) func(kubernetes.Response) {
	return func(response kubernetes.Response) {
		answered(response)
		if response.Status < http.StatusMultipleChoices {
			accepted()
		}
	}
}

func (c *Checker) workloadWrite(request kubernetes.Request) func(kubernetes.Response) {
	c.acting = c.groupOfPod(request)
	rec := c.acting
	c.evicting = request.Resource == "pods"
	// Deleting is the only way to bring back a pod that its image breaks and that cannot be evicted. On an image that
	// the owner has withdrawn, nothing tells such a pod from one that crashes by itself.
	pod, _ := c.cluster.Pod(request.Namespace, request.Name)
	stuck := request.Verb == "delete" && !pod.Ready && c.cluster.RefusesEviction(pod.Namespace, pod.Name) &&
		(pod.Broken || !pod.CrashingSince.IsZero() &&
			slices.Contains(c.open(rec).Withdrawal.Images, c.world.Instance(pod.Instance).Image))
	return func(response kubernetes.Response) {
		removed := c.evicting && response.Status < http.StatusMultipleChoices
		c.evicting = false
		if !removed {
			return
		}
		if c.open(rec).Paused {
			c.broken(rec, Pause, "pod %s/%s was removed during a pause", request.Namespace, request.Name)
		}
		if request.Verb == "delete" && !c.world.Forced(pod.Instance) && !stuck {
			c.broken(rec, EvictOnly, "pod %s/%s was deleted, and nobody said force", request.Namespace, request.Name)
		}
	}
}

// groupOfPod is the one, among those that the handler works on, whose node runs the pod of a request.
func (c *Checker) groupOfPod(request kubernetes.Request) *groupRecord {
	pod, _ := c.cluster.Pod(request.Namespace, request.Name)
	for _, rec := range c.invoked {
		if len(c.invoked) == 1 || pod.Instance != "" && c.world.GroupOf(pod.Instance) == rec.name {
			return rec
		}
	}
	return c.acting
}

func (c *Checker) nodeWrite(name string) func(kubernetes.Response) {
	id := c.cluster.InstanceOf(name)
	rec := c.record(c.world.GroupOf(id))
	if rec == nil {
		return func(kubernetes.Response) {}
	}
	before, wasUsable := nodeMarks(c.cluster.Node(id)), c.cluster.Usable(id)
	return func(kubernetes.Response) {
		if rec.ownerMarks[id] == nil {
			rec.ownerMarks[id] = marks{}
		}
		owner, now := rec.ownerMarks[id], nodeMarks(c.cluster.Node(id))
		for _, changed := range before.differences(now) {
			if _, known := owner[changed]; !known {
				owner[changed] = before[changed]
			}
			if now[changed] != owner[changed] && !c.open(rec).UndoLog.Claimed {
				c.broken(rec, RecordFirst, "node %s was marked with no stored claim on the group", name)
			}
		}
		if wasUsable && !c.cluster.Usable(id) {
			c.checkNodeLost(rec, id, "cordoning "+name)
		}
	}
}

// checkNodeLost judges noderoll's removal of a node that was usable to Kubernetes.
func (c *Checker) checkNodeLost(rec *groupRecord, id, change string) {
	g := c.world.Group(rec.name)
	if taintedAsBad(c.cluster.Node(id)) && c.world.Instance(id).BreaksApps {
		return
	}
	i := slices.IndexFunc(g.Instances, func(i fleet.Instance) bool { return i.ID == id })
	if i >= 0 && c.passesGates(g.Instances[i], c.world.Policy(rec.name)) {
		c.checkFloor(rec, g, c.usable(g), "usable nodes", change)
	}
}

func (rec *groupRecord) ownerMarked(id string, before, after *corev1.Node) {
	if before == after {
		return
	}
	now := nodeMarks(after)
	for _, changed := range nodeMarks(before).differences(now) {
		if owner := rec.ownerMarks[id]; owner != nil {
			owner[changed] = now[changed]
		}
		if changed == cordoned {
			rec.withdrawn[id] = now[changed] == present
		}
	}
}

// Cause is why an instance is terminated.
type Cause string

// The causes that can be noderoll's doing.
const (
	Call      Cause = "a call"
	ScaleIn   Cause = "a scale-in"
	Rebalance Cause = "a zone rebalance"
)

// Lost is told when an instance has begun to leave its group for a cause that is nobody's scaling.
func (c *Checker) Lost(id string) {
	if rec := c.record(c.world.GroupOf(id)); c.world.Group(rec.name).UnequalWeights() {
		rec.othersLaunchedAt = c.world.Now()
	}
}

// Terminating is told when an instance has begun to leave its group, while its node still runs.
func (c *Checker) Terminating(id string, cause Cause) {
	rec := c.record(c.world.GroupOf(id))
	if cause == ScaleIn && rec.ownerScaleIns > 0 {
		rec.ownerScaleIns--
		return
	}
	// Launches that others cause can overshoot, and the group then sheds a light instance at once, rotation or not. A
	// suspension puts that off, and may be lifted on a read from before the launch.
	if cause == ScaleIn && c.world.Now().Sub(rec.othersLaunchedAt) < overshootTime+c.world.ReadLag() {
		rec.race.last = c.world.Now()
		rec.race.lostMargin += count(c.world.Group(rec.name), func(i fleet.Instance) bool { return i.ID == id })
		return
	}
	if cause == Rebalance && !rec.rebalances.blame(c.world, rec.name) {
		return
	}
	c.harm.terminating(id, cause, c.world.Now().Sub(rec.race.last) < c.world.ReadLag())
	// What the lifecycle hook drains is judged when the hook lets go.
	if cause == Rebalance && (c.world.Hooked(rec.name) || len(c.runningPods(id)) == 0) {
		return
	}
	if cause == Call {
		c.checkEvidence(rec, id)
		rec.terminated[id] = true
	}
	if cause == Call && c.open(rec).Paused {
		c.broken(rec, Pause, "%s was terminated during a pause", id)
	}
	if c.cluster.Usable(id) {
		c.checkNodeLost(rec, id, "terminating "+id)
	}
	node := c.cluster.Node(id)
	if node == nil {
		return
	}
	if !node.Spec.Unschedulable {
		c.broken(rec, NoPodKilled, "%s terminated %s, which was not cordoned", cause, id)
	}
	if pods := c.runningPods(id); len(pods) > 0 && (cause != Call || !c.world.Forced(id)) {
		c.broken(rec, NoPodKilled, "%s terminated %s with %d pods on it, such as %s/%s",
			cause, id, len(pods), pods[0].Namespace, pods[0].Name)
	}
}

// ReadyChanged is told of each change to a workload's counts.
func (c *Checker) ReadyChanged(w kubernetes.Workload) {
	c.harm.readyChanged(w)
	key := workload{w.Namespace, w.Name}
	// Only force removes a pod with no controller, and nothing can bring it back.
	if c.evicting && w.Kind != apps.Pod && w.Ready < c.ready[key] {
		c.acting.short[key] = max(c.acting.short[key], c.ready[key])
	}
	c.ready[key] = w.Ready
	for _, rec := range c.groups {
		if w.Ready >= min(rec.short[key], w.Wanted, max(1, w.Wanted-c.lacking[key])) {
			delete(rec.short, key)
		}
	}
}

// notePending is told when a rotation begins. The pods that have no node then are not the rotation's to keep.
func (c *Checker) notePending() {
	for _, w := range c.cluster.Workloads() {
		if key := (workload{w.Namespace, w.Name}); w.Ready < w.Wanted {
			c.lacking[key] = max(c.lacking[key], w.Wanted-scheduledPods(c.cluster, key))
		}
	}
}

// writeOff expects one Ready pod fewer of a workload.
func (c *Checker) writeOff(w workload) {
	if c.acting.short[w]--; c.acting.short[w] <= c.ready[w] {
		delete(c.acting.short, w)
	}
}

// IsReady reports whether there is a node and it is Ready.
func IsReady(node *corev1.Node) bool {
	return node != nil && slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}
