package kubernetes

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// filter decides which nodes can take one pod. It holds only as long as no pod comes or goes.
type filter struct {
	pod *pod
	*placement
	// required has pods wherever the pod's affinity allows it, and forbidden wherever an anti-affinity does not.
	required, forbidden []domainCounts
	// founder is set for the first of some pods that have an affinity for each other, which may go anywhere.
	founder bool
	limits  []spreadLimit
}

// spreadLimit is the most pods that a domain may have for the pod to go there.
type spreadLimit struct {
	domainCounts
	most int
}

func newFilter(p *pod) *filter {
	f := &filter{pod: p, placement: &p.revision.placement}
	for _, term := range f.affinity {
		f.required = append(f.required, term.topology.sum(term.set.running, nil))
		f.founder = len(term.set.running) == 0 && slices.Contains(p.sets, term.set)
	}
	for _, term := range f.antiAffinity {
		f.forbidden = append(f.forbidden, term.topology.sum(term.set.running, nil))
	}
	for _, set := range p.sets {
		for _, term := range set.shunnedBy {
			if len(term.holders) > 0 {
				f.forbidden = append(f.forbidden, term.topology.sum(term.holders, nil))
			}
		}
	}
	for _, constraint := range f.hardSpread {
		f.limits = append(f.limits, f.limit(constraint))
	}
	return f
}

func (f *filter) limit(constraint spreadConstraint) spreadLimit {
	counted := func(n *node) bool { return f.spreadsOver(n, &constraint) && f.hasSpreadLabels(n) }
	counts := constraint.topology.sum(constraint.set.staying, counted)
	fewest, domains, seen := math.MaxInt32, 0, make([]bool, len(constraint.topology.numbers))
	for _, n := range f.pod.cluster.nodes {
		if domain := counts.domain(n); domain != noDomain && !seen[domain] && counted(n) {
			fewest, domains, seen[domain] = min(fewest, counts.pods[domain]), domains+1, true
		}
	}
	if domains < constraint.minDomains {
		fewest = 0
	}
	return spreadLimit{counts, fewest + constraint.maxSkew - count(slices.Contains(f.pod.sets, constraint.set))}
}

// spreadsOver reports whether a constraint counts the node. By default it counts cordoned and tainted ones too.
func (p *placement) spreadsOver(n *node, constraint *spreadConstraint) bool {
	return (!constraint.honoursAffinity || p.selects(n)) && (!constraint.honoursTaints || p.toleratesNode(n))
}

func (f *filter) hasSpreadLabels(n *node) bool {
	return !slices.ContainsFunc(f.hardSpread, func(c spreadConstraint) bool { return c.topology.domain(n) == noDomain })
}

func (f *filter) accepts(n *node) bool {
	return f.suits(n) && n.hasRoom(f.placement, f.pod) && f.allowsNeighbours(n)
}

// suits covers what no preemption can change.
func (f *filter) suits(n *node) bool {
	for _, v := range f.pod.volumes {
		if !v.reachableFrom(n) {
			return false
		}
	}
	return (f.pod.home == nil || f.pod.home == n) && f.toleratesNode(n) && f.selects(n) && !n.machine.Dead
}

// hasRoom leaves the room of nominated pods of at least the same priority to them, unless self is one.
func (n *node) hasRoom(p *placement, self *pod) bool {
	used := &n.used
	if len(n.nominated) > 0 {
		used = &resources{}
		used.add(n.used, +1)
		for _, other := range n.nominated {
			if other != self && other.revision.priority >= p.priority {
				used.add(other.revision.requests, +1)
			}
		}
	}
	return p.requests.fits(used, &n.allocatable) &&
		!slices.ContainsFunc(p.hostPorts, func(port corev1.ContainerPort) bool { return n.ports[port] > 0 })
}

func (f *filter) allowsNeighbours(n *node) bool {
	for _, counts := range f.required {
		if counts.domain(n) == noDomain || counts.around(n) == 0 && !f.founder {
			return false
		}
	}
	for _, counts := range f.forbidden {
		if counts.around(n) > 0 {
			return false
		}
	}
	for _, limit := range f.limits {
		if limit.domain(n) == noDomain || limit.around(n) > limit.most {
			return false
		}
	}
	return true
}

// Fits reports whether the scheduler's filters would accept a successor of the pod on a node now, with the pod itself
// gone and any pods that the successor may preempt.
func (c *Cluster) Fits(namespace, podName, instanceID string) bool {
	p, n := c.store.pod(keyOf(namespace, podName)), c.byInstance[instanceID]
	if p == nil || n == nil {
		return false
	}
	gone := p.preemptable(n)
	if p.placed() {
		gone = append(gone, p)
	}
	occupy(gone, -1)
	defer occupy(gone, +1)
	return newFilter(p).accepts(n)
}
