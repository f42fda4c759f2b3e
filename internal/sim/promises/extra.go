package promises

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/rotation"
)

// checkSurge counts instances when they are asked for, which is when the limits are resolved for them.
func (c *Checker) checkSurge(l *ledger, before, after fleet.Group, action string) {
	if askedFor(l, after) <= askedFor(l, before) {
		return
	}
	if extra := extraIn(l, after); c.world.Policy(l.name).MaxSurge != policy.Auto && extra > c.ownSurge(l) {
		c.broken(l, Surge, "%s made it %d instances beyond desired, and maxSurge is %d", action, extra, c.ownSurge(l))
	}
	var rotations []*rotation.Rotation
	for _, other := range c.groups {
		if r := c.world.Rotation(other.name); r != nil {
			rotations = append(rotations, r)
		}
	}
	pool, extra, deregistering := 0, 0, 0
	for _, r := range rotation.Together(rotations) {
		other, g := c.ledger(r.Group), c.world.Group(r.Group)
		pool, extra = pool+c.ownSurge(other), extra+extraIn(other, g)
		if c.world.Policy(r.Group).MaxSurge == policy.Auto {
			deregistering += lists.Count(g.Instances, func(i fleet.Instance) bool { return c.deregisters(other, i) })
		}
	}
	// A group that keeps to a surge which it states is not at fault when the owner of another shrinks the pool.
	borrows := c.world.Policy(l.name).MaxSurge == policy.Auto
	if borrows && extra-deregistering > pool {
		c.broken(l, Surge, "%s made it %d extra instances in the cluster, whose groups' surges come to %d", action, extra-deregistering, pool)
	}
	if most := c.world.MaxExtraInstances(); most > 0 && extra > most {
		c.broken(l, Surge, "%s made it %d extra instances in the cluster, and MaxExtraInstances is %d", action, extra, most)
	}
}

// extraIn is how many instances have been asked for beyond the owner's size. With weights they are counted as the
// heaviest, and a launch may overshoot by less than one of those.
func extraIn(l *ledger, g fleet.Group) int {
	return max(0, askedFor(l, g)-l.owner.desired()) / g.Heaviest()
}

// askedFor leaves out an instance that somebody else parked, which is their extra one. One beyond desired is there
// already, parked or not.
func askedFor(l *ledger, g fleet.Group) int {
	return max(g.Desired, count(g, func(i fleet.Instance) bool { return i.State.Counted() })) +
		count(g, func(i fleet.Instance) bool { return isParked(i) && l.parked[i.ID] })
}

func (c *Checker) ownSurge(l *ledger) int {
	desired := max(l.owner.desired(), l.race.desired)
	if r := c.world.Rotation(l.name); r != nil && r.Ended() {
		desired = r.Totals.Desired
	}
	surge, _ := c.world.Policy(l.name).Limits(desired)
	if heaviest := c.world.Heaviest(l.name); surge > 0 {
		surge = max(1, surge/heaviest)
	}
	return surge
}

// deregisters is true of an instance that we have taken out of a load balancer, while that finishes its requests or
// the instance is empty.
func (c *Checker) deregisters(l *ledger, i fleet.Instance) bool {
	// A node is selected on a late read, and its replacement is asked for a pass or two after that.
	lately := c.world.ReadLag() + 15*time.Second
	instance := c.world.Instance(i.ID)
	node := c.cluster.Node(i.ID)
	excluded := node != nil && metav1.HasLabel(node.ObjectMeta, corev1.LabelNodeExcludeBalancers)
	return l.parked[i.ID] && isParked(i) && (instance.Deregistered || excluded) &&
		(c.world.Now().Before(instance.RequestsEnd.Add(lately)) || len(c.runningPods(i.ID)) == 0)
}

// ShuttingDown is told when an instance stops running. serving is set if a load balancer may have a request on it.
func (c *Checker) ShuttingDown(id string, serving bool) {
	if l := c.ledger(c.world.GroupOf(id)); serving && l.terminated[id] {
		c.broken(l, NoRequestDropped, "%s shut down while a load balancer was still sending to it or draining it", id)
	}
}
