package promises

import (
	"net/http"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/sim/kubernetes"
)

// quickestJoin is the least time after which an instance with no node may be taken to have never joined.
const quickestJoin = time.Minute

// reads is what the running invocation has read with success.
type reads struct {
	nodes, pods bool
	// groupsAt is when groups were last read, or zero.
	groupsAt time.Time
	// resizes are the calls that change a group's size, made since groups were last read.
	resizes []string
}

var resizing = []string{
	"EnterStandby", "ExitStandby", "LaunchInstances", "SetDesiredCapacity", "TerminateInstanceInAutoScalingGroup",
}

// GroupsRead is told when Auto Scaling has described groups to a handler.
func (c *Checker) GroupsRead() { c.reads.groupsAt, c.reads.resizes = c.world.Now(), nil }

// GroupAsked is told of each write of noderoll's to a group, with its parameters, even if it is then refused.
func (c *Checker) GroupAsked(group, action, parameters string) {
	rec := c.record(group)
	if rec == nil {
		return
	}
	if slices.Contains(resizing, action) && slices.Contains(c.reads.resizes, action+parameters) {
		c.broken(rec, NoBlindRetry, "%s was sent again with no read of the group in between", action)
	}
	c.reads.resizes = append(c.reads.resizes, action+parameters)
	if (action == "SetDesiredCapacity" || action == "UpdateAutoScalingGroup") && c.reads.groupsAt.IsZero() {
		c.broken(rec, OwnersSize, "a size was set by a handler that had not read it")
	}
}

// ClusterAnswered is told of each answer that the cluster gives a handler.
func (c *Checker) ClusterAnswered(request kubernetes.Request, response kubernetes.Response) {
	switch {
	case response.Status >= http.StatusMultipleChoices:
	case !request.Writes:
		c.reads.nodes = c.reads.nodes || request.Resource == "nodes"
		c.reads.pods = c.reads.pods || request.Resource == "pods"
	case request.Resource == "pods" && !response.ByUID:
		c.broken(c.acting, Identity, "pod %s/%s was removed by its name alone", request.Namespace, request.Name)
	}
}

// checkEvidence judges what a termination by a call of noderoll's was decided on.
func (c *Checker) checkEvidence(rec *groupRecord, id string) {
	g := c.world.Group(rec.name)
	// A node outlives its instance for a moment, and still shows that this is the group's cluster.
	ofGroup := func(instance string) bool { return c.world.GroupOf(instance) == rec.name }
	booting := func(i fleet.Instance) bool {
		return i.ID == id && c.world.Now().Sub(i.LaunchedAt) < min(quickestJoin, c.world.Policy(rec.name).ReadyTimeout.Duration)
	}
	switch node := c.cluster.Node(id); {
	case !c.reads.nodes || node != nil && !c.reads.pods:
		c.broken(rec, FailClosed, "%s was terminated by a handler that had not read its node and pods", id)
	case node != nil || !rec.race.last.IsZero():
	case slices.ContainsFunc(g.Instances, booting):
		c.broken(rec, FailClosed, "%s was terminated while it could still be about to join", id)
	case !slices.ContainsFunc(c.cluster.Instances(), ofGroup):
		c.broken(rec, FailClosed, "%s was terminated for having no node, in a cluster that has none of the group's", id)
	}
}
