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

// leastOverlap is how many deregistering instances the manual allows beyond even the smallest pool.
const leastOverlap = 3

func (c *Checker) borrows(group string) bool {
	p := c.world.Policy(group)
	return p.MaxSurge == policy.Auto && p.Strategy != policy.TerminateFirst
}

// checkSurge counts instances when they are asked for, which is when the limits are resolved for them.
func (c *Checker) checkSurge(rec *groupRecord, before, after fleet.Group, action string) {
	if askedFor(rec, after) <= askedFor(rec, before) {
		return
	}
	if extra, most := c.surgeUnits(rec, after); !c.borrows(rec.name) && extra > most {
		c.broken(rec, Surge, "%s made it %d beyond desired capacity, and maxSurge allows %d", action, extra, most)
	}
	var rotations []*rotation.Rotation
	for _, other := range c.groups {
		if r := c.world.Rotation(other.name); r != nil {
			rotations = append(rotations, r)
		}
	}
	pool, extra, deregistering := 0, 0, 0
	for _, r := range rotation.Together(rotations) {
		other, g := c.record(r.Group), c.world.Group(r.Group)
		pool, extra = pool+c.ownSurge(other), extra+extraIn(other, g)
		if c.borrows(r.Group) {
			deregistering += lists.Count(g.Instances, func(i fleet.Instance) bool { return c.deregisters(other, i) })
		}
	}
	deregistering = min(deregistering, max(pool, leastOverlap))
	// A group that keeps to a surge which it states is not at fault when the owner of another shrinks the pool.
	if c.borrows(rec.name) && extra-deregistering > pool {
		c.broken(rec, Surge, "%s made it %d extra instances in the cluster, whose groups' surges come to %d",
			action, extra-deregistering, pool)
	}
	if most := c.world.MaxExtraInstances(); most > 0 && extra > most {
		c.broken(rec, Surge, "%s made it %d extra instances in the cluster, and MaxExtraInstances is %d",
			action, extra, most)
	}
}

// surgeUnits is how many capacity units have been asked for beyond the owner's size, and how many maxSurge allows. One
// instance may always be replaced, by a launch that overshoots if weights differ.
func (c *Checker) surgeUnits(rec *groupRecord, g fleet.Group) (extra, most int) {
	heaviest, surge := c.world.Heaviest(rec.name), c.statedSurge(rec)
	extra, one := askedFor(rec, g)-rec.owner.desired(), min(surge, 1)*heaviest
	if g.UnequalWeights() {
		return extra, max(surge, one+heaviest-1)
	}
	// Equal weights that do not divide the owner's size overshoot it with no rotation.
	return extra - (heaviest-rec.owner.desired()%heaviest)%heaviest, max(surge, one)
}

// extraIn is how many instances the group will be rid of again: those that noderoll parked, and those beyond the
// owner's size. The lighter instances that replace a heavy one stay, and so are not extra.
func extraIn(rec *groupRecord, g fleet.Group) int {
	parked := func(i fleet.Instance) bool { return isParked(i) && rec.parked[i.ID] }
	beyond := askedFor(rec, g) - count(g, parked) - rec.owner.desired()
	return max(0, lists.Count(g.Instances, parked)+beyond/g.Heaviest())
}

// askedFor leaves out an instance that somebody else parked, which is their extra one. One beyond desired is there
// already, parked or not.
func askedFor(rec *groupRecord, g fleet.Group) int {
	return max(g.Desired, count(g, func(i fleet.Instance) bool { return i.State.Counted() })) +
		count(g, func(i fleet.Instance) bool { return isParked(i) && rec.parked[i.ID] })
}

func (c *Checker) statedSurge(rec *groupRecord) int {
	desired := max(rec.owner.desired(), rec.race.desired)
	if r := c.world.Rotation(rec.name); r != nil && r.Ended() {
		desired = r.Totals.Desired
	}
	surge, _ := c.world.Policy(rec.name).Limits(desired)
	return surge
}

// ownSurge is in instances.
func (c *Checker) ownSurge(rec *groupRecord) int {
	surge := c.statedSurge(rec)
	if heaviest := c.world.Heaviest(rec.name); surge > 0 {
		surge = max(1, surge/heaviest)
	}
	return surge
}

// deregisters is true of an instance that noderoll has taken out of a load balancer, while that finishes its requests or
// the instance is empty.
func (c *Checker) deregisters(rec *groupRecord, i fleet.Instance) bool {
	// A node is selected on a late read, and its replacement is asked for a pass or two after that.
	lately := c.world.ReadLag() + 15*time.Second
	instance := c.world.Instance(i.ID)
	node := c.cluster.Node(i.ID)
	excluded := node != nil && metav1.HasLabel(node.ObjectMeta, corev1.LabelNodeExcludeBalancers)
	return rec.parked[i.ID] && isParked(i) && (instance.Deregistered || excluded) &&
		(c.world.Now().Before(instance.RequestsEnd.Add(lately)) || len(c.runningPods(i.ID)) == 0)
}

// ShuttingDown is told when an instance stops running. serving is set if a load balancer may have a request on it.
func (c *Checker) ShuttingDown(id string, serving bool) {
	if rec := c.record(c.world.GroupOf(id)); serving && rec.terminated[id] {
		c.broken(rec, NoRequestDropped, "%s shut down while a load balancer was still sending to it or draining it", id)
	}
}
