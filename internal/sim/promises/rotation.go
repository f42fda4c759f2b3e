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
	rec := c.record(group)
	r := c.open(rec)
	last := rec.stages
	rec.stages = map[string]replacement.Phase{}
	for _, move := range r.InFlight {
		rec.stages[move.Instance] = move.Phase
	}
	if explained(r.Wait) || explained(r.CallFailure) {
		return
	}
	if len(r.InFlight) == 0 && len(last) == 0 {
		c.broken(rec, ExplainedWait, "the rotation waits with no move in flight, and no stored reason and deadline")
	}
	for _, move := range r.InFlight {
		if last[move.Instance] == move.Phase && !explained(move.Wait) {
			c.broken(rec, ExplainedWait, "%s stands still at %s with no stored reason and deadline",
				move.Instance, move.Phase)
		}
	}
}

func explained(w reason.Wait) bool { return w.Message != "" && !w.Deadline.IsZero() }

// Ended is told when a rotation has been stored with an outcome.
func (c *Checker) Ended(r *rotation.Rotation) {
	rec := c.record(r.Group)
	c.checkGroupTraces(rec, r)
	c.checkBadImageTaints(rec)
	for _, instance := range c.world.Group(rec.name).Instances {
		if !instance.State.Leaving() {
			c.checkInstanceTraces(rec, instance, r)
		}
	}
	if r.Outcome == rotation.Succeeded {
		c.checkSuccess(rec)
	}
	rec.stages = nil
	rec.rebalances.ended(c.world, rec.name)
	c.harm.wayBack.ended(rec.name)
	clear(rec.ownerMarks)
	clear(rec.parked)
	clear(rec.short)
}

// checkGroupTraces allows a setting to be left changed only if the rotation has kept the owner's value on record. The
// owner's settings stay as they were, so that later rotations are held to them too.
func (c *Checker) checkGroupTraces(rec *groupRecord, r *rotation.Rotation) {
	now, onRecord := groupMarks(c.world.Group(rec.name)), marks{}
	if left := r.Leftovers.Desired; left != nil {
		onRecord[desiredSize] = strconv.Itoa(left.Owner)
	}
	if left := r.Leftovers.Max; left != nil {
		onRecord[maxSize] = strconv.Itoa(left.Owner)
	}
	if r.Leftovers.Rebalance {
		onRecord[mark{suspension, fleet.AZRebalance}] = ""
	}
	for _, left := range rec.owner.differences(now) {
		if value, recorded := onRecord[left]; r.Outcome == rotation.Succeeded || !recorded || value != rec.owner[left] {
			c.broken(rec, NoTrace, "%s", difference(left, now, rec.owner))
		}
	}
}

func (c *Checker) checkBadImageTaints(rec *groupRecord) {
	for _, instance := range c.world.Instances() {
		node := c.cluster.Node(instance.ID)
		if taintedAsBad(node) && !instance.BreaksApps {
			c.broken(rec, NoTrace, "node %s is tainted as bad, and its image breaks no workload", node.Name)
		}
	}
}

func (c *Checker) checkInstanceTraces(rec *groupRecord, instance fleet.Instance, r *rotation.Rotation) {
	if node := c.cluster.Node(instance.ID); node != nil {
		owner, now := rec.ownerMarks[instance.ID], nodeMarks(node)
		wanted := maps.Clone(now)
		maps.Copy(wanted, owner)
		for _, left := range wanted.differences(now) {
			c.broken(rec, NoTrace, "on node %s, %s", node.Name, difference(left, now, owner))
		}
	}
	// Auto Scaling lets no instance out of Standby while the owner has Launch suspended.
	impossible := r.Outcome != rotation.Succeeded && rec.owner[mark{suspension, fleet.Launch}] == present
	if isParked(instance) && rec.parked[instance.ID] && !impossible {
		c.broken(rec, NoTrace, "%s is still in Standby", instance.ID)
	}
}

func difference(m mark, now, owner marks) string {
	return fmt.Sprintf("%s is %s, and the owner left it %s", m, cmp.Or(now[m], "absent"), cmp.Or(owner[m], "absent"))
}

func (c *Checker) checkSuccess(rec *groupRecord) {
	if outdated := c.world.Outdated(rec.name); len(outdated) > 0 && rec.race.last.IsZero() {
		c.broken(rec, TrueSuccess, "%d instances are still outdated, such as %s", len(outdated), outdated[0])
	}
	for _, w := range c.cluster.Workloads() {
		key := workload{w.Namespace, w.Name}
		if before, short := rec.short[key]; short && !displaced(c.cluster, key) {
			c.broken(rec, TrueSuccess, "%s/%s has %d Ready pods, and had %d before it was moved",
				w.Namespace, w.Name, w.Ready, before)
		}
	}
}
