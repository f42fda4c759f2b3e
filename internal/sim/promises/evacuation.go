package promises

import (
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/sim/kubernetes"
)

// lastMoment is how long before its instance's deadline a deleted pod's grace period may end.
const lastMoment = 45 * time.Second

// Ending is the end of an instance that noderoll cannot prevent.
type Ending struct {
	// Deadline is how long the instance can be counted on. It is zero if nothing holds it.
	Deadline time.Time
	// Visible is set if noderoll's hook held it early enough for the running handler to see that.
	Visible bool
}

// EvacuationWrite is ClusterWrite for the function that drains instances which are ending anyway.
func (c *Checker) EvacuationWrite(request kubernetes.Request, ending map[string]Ending) (answered func(kubernetes.Response)) {
	switch request.Resource {
	case "nodes":
		id := c.cluster.InstanceOf(request.Name)
		rec, before := c.record(c.world.GroupOf(id)), c.cluster.Node(id)
		if rec == nil {
			return nil
		}
		if _, ends := ending[id]; !ends {
			c.broken(rec, NoTrace, "node %s was cordoned for good, and its instance is staying", request.Name)
		}
		// To a rotation, this is somebody else's cordon.
		return func(kubernetes.Response) { rec.ownerMarked(id, before, c.cluster.Node(id)) }
	case "pods":
		return andIfAccepted(c.evacuationRemoval(request, ending), c.harm.evacuating(request))
	}
	return nil
}

func (c *Checker) evacuationRemoval(request kubernetes.Request, ending map[string]Ending) func(kubernetes.Response) {
	named := func(p kubernetes.Pod) bool { return p.Namespace == request.Namespace && p.Name == request.Name }
	var from, open string
	for _, id := range slices.Sorted(maps.Keys(ending)) {
		if slices.ContainsFunc(c.cluster.Pods(id), named) {
			from = id
		}
		if c.cluster.Usable(id) && ending[id].Visible {
			open = id
		}
	}
	return func(response kubernetes.Response) {
		if response.Status >= http.StatusMultipleChoices {
			return
		}
		if from == "" {
			c.broken(c.acting, EvictOnly, "pod %s/%s was removed from a node that is staying",
				request.Namespace, request.Name)
			return
		}
		rec := c.record(c.world.GroupOf(from))
		if open != "" {
			c.broken(rec, CordonFirst, "a pod was evicted while %s, which is ending too, took pods", open)
		}
		pods := c.cluster.Pods(from)
		i := slices.IndexFunc(pods, named)
		if request.Verb == "delete" && i >= 0 && pods[i].DeletionTime.Add(lastMoment).Before(ending[from].Deadline) {
			c.broken(rec, EvictOnly, "pod %s/%s was deleted long before the deadline of %s",
				request.Namespace, request.Name, from)
		}
	}
}

// Released is told when an instance that noderoll's hook held shuts down, while its node still runs.
func (c *Checker) Released(id string, deadline time.Time) {
	if pods := c.runningPods(id); len(pods) > 0 && c.world.Now().Before(deadline) && !c.world.Forced(id) {
		c.broken(c.record(c.world.GroupOf(id)), NoPodKilled, "the hook let go of %s before its deadline with %d pods on it, such as %s/%s",
			id, len(pods), pods[0].Namespace, pods[0].Name)
	}
}

// runningPods leaves out those of a dead node that are long past their deletion time.
func (c *Checker) runningPods(id string) []kubernetes.Pod {
	return slices.DeleteFunc(c.cluster.Pods(id), func(p kubernetes.Pod) bool {
		return !IsReady(c.cluster.Node(id)) && p.Terminating && c.world.Now().Sub(p.DeletionTime) >= longOverdue
	})
}
