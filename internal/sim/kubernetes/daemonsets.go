package kubernetes

import (
	appsv1 "k8s.io/api/apps/v1"

	"github.com/noderoll/noderoll/internal/sim/apps"
)

// daemonSetController runs a DaemonSet, or another workload with one pod on each node.
type daemonSetController struct {
	*workload
	spec appsv1.DaemonSetSpec
	// hosts are the nodes on which a pod should be.
	hosts map[*node]bool
	// unmade has the first pods that are yet to be created, by the name of their node.
	unmade map[string]apps.FirstPod
}

func (c *daemonSetController) begin() {
	c.hosts, c.unmade = map[*node]bool{}, map[string]apps.FirstPod{}
	for _, first := range c.firstPods {
		c.unmade[first.Node] = first
	}
	c.addRevision(c.name, *c.template, nil)
	c.cluster.perNode = append(c.cluster.perNode, c)
	for _, n := range c.cluster.nodes {
		// A copied cluster may have as many of these controllers as nodes, each for one node.
		if len(c.firstPods) == 0 || c.newest().selects(n) {
			n.syncAgents()
		}
	}
}

func (c *daemonSetController) wanted() int { return len(c.hosts) }

// sync has nothing to do, since the pods follow their nodes.
func (c *daemonSetController) sync() {}

// syncNode gives a node its pod, or takes it away.
func (c *daemonSetController) syncNode(n *node) {
	r, p := c.newest(), n.agents[c.workload]
	selected := !n.record.removed && r.selects(n)
	// A DaemonSet's automatic tolerations keep its pod on a node that is not Ready, but do not get it there.
	admitted := selected && (r.toleratesNode(n) || c.kind == apps.MirrorPod)
	// A NodePod stays on a cordoned node, and is not replaced there.
	wanted := admitted || selected && c.kind == apps.NodePod && p != nil && !p.terminating()
	if wanted != c.hosts[n] {
		c.hosts[n] = true
		if !wanted {
			delete(c.hosts, n)
		}
		c.changed()
	}
	switch first, found := c.unmade[n.record.name]; {
	case found && selected: // the pod may be older than a cordon or a taint
		delete(c.unmade, n.record.name)
		c.createPod(podRequest{revision: r, home: n, name: first.Name, first: first})
	case p == nil && admitted && c.kind == apps.DaemonSet:
		c.createPod(podRequest{revision: r, home: n})
	case p == nil && admitted && c.kind == apps.NodePod && !n.hasRoom(&r.placement, nil):
		n.crowded = true // the pod bypasses the scheduler, and the kubelet would reject it
	case p == nil && admitted:
		c.createPod(podRequest{revision: r, home: n, name: c.name + "-" + n.record.name})
	case p != nil && !selected:
		p.delete(p.graceSeconds())
	}
}

// lacksPod reports whether a DaemonSet belongs on the node once that is Ready, and has no Ready pod there.
func (c *daemonSetController) lacksPod(n *node) bool {
	r, p := c.newest(), n.agents[c.workload]
	return c.kind == apps.DaemonSet && (p == nil || !p.serving()) && r.selects(n) && r.toleratesOnceReady(n)
}

func (c *daemonSetController) build() object {
	s := c.status
	scheduled, ready := int32(min(s.active, s.wanted)), int32(min(s.ready, s.wanted))
	return &appsv1.DaemonSet{ObjectMeta: c.meta(), Spec: c.spec, Status: appsv1.DaemonSetStatus{
		ObservedGeneration: s.generation, DesiredNumberScheduled: int32(s.wanted),
		CurrentNumberScheduled: scheduled, UpdatedNumberScheduled: scheduled,
		NumberReady: ready, NumberAvailable: ready, NumberUnavailable: int32(s.wanted) - ready,
	}}
}
