package promises

import (
	"cmp"
	"fmt"
	"maps"
	"strconv"

	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/replacement"
	"github.com/noderoll/noderoll/internal/rotation"
)

// Waiting is told when a group's execution enters a Wait state. A move stands still if it is at the stage where
// the last wait found it.
func (c *Checker) Waiting(group string) {
	l := c.ledger(group)
	r := c.open(l)
	last := l.stages
	l.stages = map[string]replacement.Phase{}
	for _, move := range r.InFlight {
		l.stages[move.Instance] = move.Phase
	}
	if explained(r.Wait) || explained(r.CallFailure) {
		return
	}
	if len(r.InFlight) == 0 && len(last) == 0 {
		c.broken(l, ExplainedWait, "the rotation waits with no move in flight, and no stored reason and deadline")
	}
	for _, move := range r.InFlight {
		if last[move.Instance] == move.Phase && !explained(move.Wait) {
			c.broken(l, ExplainedWait, "%s stands still at %s with no stored reason and deadline", move.Instance, move.Phase)
		}
	}
}

func explained(w reason.Wait) bool { return w.Message != "" && !w.Deadline.IsZero() }

// Ended is told when a rotation has been stored with an outcome.
func (c *Checker) Ended(r *rotation.Rotation) {
	l := c.ledger(r.Group)
	c.checkGroupTraces(l, r)
	c.checkBadImageTaints(l)
	for _, instance := range c.world.Group(l.name).Instances {
		if !instance.State.Leaving() {
			c.checkInstanceTraces(l, instance, r)
		}
	}
	if r.Outcome == rotation.Succeeded {
		c.checkSuccess(l)
	}
	l.stages = nil
	l.rebalances.ended(c.world, l.name)
	c.harm.wayBack.ended(l.name)
	clear(l.ownerMarks)
	clear(l.parked)
	clear(l.short)
}

// checkGroupTraces allows a setting to be left changed only if the rotation has kept the owner's value on record. The
// owner's settings stay as they were, so that later rotations are held to them too.
func (c *Checker) checkGroupTraces(l *ledger, r *rotation.Rotation) {
	now, onRecord := groupMarks(c.world.Group(l.name)), marks{}
	if left := r.Leftovers.Desired; left != nil {
		onRecord[desiredSize] = strconv.Itoa(left.Owner)
	}
	if left := r.Leftovers.Max; left != nil {
		onRecord[maxSize] = strconv.Itoa(left.Owner)
	}
	if r.Leftovers.Rebalance {
		onRecord[mark{suspension, fleet.AZRebalance}] = ""
	}
	for _, left := range l.owner.differences(now) {
		if value, recorded := onRecord[left]; r.Outcome == rotation.Succeeded || !recorded || value != l.owner[left] {
			c.broken(l, NoTrace, "%s", difference(left, now, l.owner))
		}
	}
}

func (c *Checker) checkBadImageTaints(l *ledger) {
	for _, instance := range c.world.Instances() {
		node := c.cluster.Node(instance.ID)
		if taintedAsBad(node) && !instance.BreaksApps {
			c.broken(l, NoTrace, "node %s is tainted as bad, and its image breaks no workload", node.Name)
		}
	}
}

func (c *Checker) checkInstanceTraces(l *ledger, instance fleet.Instance, r *rotation.Rotation) {
	if node := c.cluster.Node(instance.ID); node != nil {
		owner, now := l.ownerMarks[instance.ID], nodeMarks(node)
		wanted := maps.Clone(now)
		maps.Copy(wanted, owner)
		for _, left := range wanted.differences(now) {
			c.broken(l, NoTrace, "on node %s, %s", node.Name, difference(left, now, owner))
		}
	}
	// Auto Scaling lets no instance out of Standby while the owner has Launch suspended.
	impossible := r.Outcome != rotation.Succeeded && l.owner[mark{suspension, fleet.Launch}] == present
	if isParked(instance) && l.parked[instance.ID] && !impossible {
		c.broken(l, NoTrace, "%s is still in Standby", instance.ID)
	}
}

func difference(m mark, now, owner marks) string {
	return fmt.Sprintf("%s is %s, and the owner left it %s", m, cmp.Or(now[m], "absent"), cmp.Or(owner[m], "absent"))
}

func (c *Checker) checkSuccess(l *ledger) {
	if outdated := c.world.Outdated(l.name); len(outdated) > 0 && l.race.last.IsZero() {
		c.broken(l, TrueSuccess, "%d instances are still outdated, such as %s", len(outdated), outdated[0])
	}
	for _, w := range c.cluster.Workloads() {
		key := workload{w.Namespace, w.Name}
		if before, short := l.short[key]; short && !displaced(c.cluster, key) {
			c.broken(l, TrueSuccess, "%s/%s has %d Ready pods, and had %d before it was moved", w.Namespace, w.Name, w.Ready, before)
		}
	}
}
