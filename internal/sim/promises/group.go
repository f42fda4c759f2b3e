package promises

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/noderoll/noderoll/internal/capacity"
	"github.com/noderoll/noderoll/internal/fleet"
)

// exitTime is how long after an ExitStandby the group may still lower its own desired capacity.
const exitTime = 3 * time.Second

// GroupWrite is told before a call of noderoll's that may change a group. Call the result once it has been answered.
func (c *Checker) GroupWrite(group, action string) (answered func()) {
	rec := c.record(group)
	if rec == nil {
		return func() {}
	}
	if !rec.rebalances.rotating {
		c.notePending()
	}
	rec.rebalances.groupWrite(c.world, group)
	before, targets := c.world.Group(group), c.world.HealthyTargets(group)
	return func() {
		after := c.world.Group(group)
		if left := c.world.HealthyTargets(group); left < targets {
			c.checkFloor(rec, after, left, "healthy targets", action)
		}
		// The read that this write rests on could not have shown the owner's change.
		sets := action == "SetDesiredCapacity"
		if (sets || after.Desired != before.Desired) && c.reads.groupsAt.Sub(rec.scaledAt) <= c.world.ReadLag() {
			rec.crossings = append(rec.crossings, rec.scaledAt)
			// An activity does not say who set a value.
			resize := c.open(rec).UndoLog.Desired.Resize
			rec.indistinct = rec.indistinct || sets && resize != nil && resize.To == before.Desired
		}
		if action == "ExitStandby" {
			rec.exitedAt = c.world.Now()
		}
		c.checkParkingRecorded(rec, before, after)
		c.checkSurge(rec, before, after, action)
		now := groupMarks(after)
		for _, changed := range groupMarks(before).differences(now) {
			undoes := changed != desiredSize && now[changed] == rec.owner[changed]
			if !undoes && !recorded(c.open(rec).UndoLog, changed, before, after) {
				c.broken(rec, RecordFirst, "%s made %s %s with no stored record",
					action, changed, cmp.Or(now[changed], "absent"))
			}
		}
	}
}

func (c *Checker) checkParkingRecorded(rec *groupRecord, before, after fleet.Group) {
	wasParked := map[string]bool{}
	for _, instance := range before.Instances {
		if isParked(instance) {
			wasParked[instance.ID] = true
		}
	}
	for _, instance := range after.Instances {
		if !isParked(instance) || wasParked[instance.ID] {
			continue
		}
		rec.parked[instance.ID] = true
		if c.open(rec).Node(instance.ID) == nil {
			c.broken(rec, RecordFirst, "%s entered Standby with no stored move", instance.ID)
		}
	}
}

func recorded(f capacity.UndoLog, changed mark, before, after fleet.Group) bool {
	switch {
	case changed == desiredSize:
		// A relative call lands elsewhere than planned if the owner has just moved the value.
		resize := f.Desired.Resize
		// The time of a new maximum is what lets a later read tell that the maximum has pulled the value down.
		pulledDown := f.Max != nil && !f.Max.At.IsZero() && after.Max != before.Max && f.Max.Raised == after.Desired
		return pulledDown ||
			resize != nil && (resize.To == after.Desired || resize.To-resize.From == after.Desired-before.Desired)
	case changed == maxSize:
		return f.Max != nil && f.Max.Raised == after.Max
	case changed == warmPoolSize:
		return f.WarmPool != nil
	case changed.kind == suspension:
		return slices.Contains(f.Suspended, changed.key)
	}
	return changed == mark{tag, fleet.ClaimTag} && f.Claimed
}

// Outside runs a change that somebody else makes to a group or its nodes, and takes the result as the owner's
// wish. Setting a value that is already there changes nothing, for noderoll and so for the checks.
func (c *Checker) Outside(group string, change func()) {
	rec := c.record(group)
	before := c.world.Group(group)
	margin, targetMargin := c.margins(rec, before)
	nodes := make([]*corev1.Node, len(before.Instances))
	for i, instance := range before.Instances {
		nodes[i] = c.cluster.Node(instance.ID)
	}
	rec.race.last, rec.race.desired = c.world.Now(), max(rec.race.desired, rec.owner.desired())

	change()

	after := c.world.Group(group)
	now := groupMarks(after)
	for _, changed := range groupMarks(before).differences(now) {
		rec.owner[changed] = now[changed]
	}
	if after.Desired != before.Desired {
		// A handler may have died before or after setting just that value, or not have seen it go away.
		stored := c.open(rec).UndoLog.Desired
		setting := stored.Resize != nil && (len(stored.Resize.Instances) == 0 || rec.exitedAt.After(stored.Resize.At))
		indistinct := setting && stored.Resize.To == after.Desired ||
			stored.Expected != stored.Owner && stored.Expected == after.Desired
		rec.scaledAt = c.world.Now()
		rec.indistinct = rec.indistinct || indistinct || rec.scaledAt.Sub(rec.exitedAt) < exitTime && c.world.ScalesInAfterExit()
		rec.ownerScaleIns = max(0, count(after, func(i fleet.Instance) bool { return i.State.Counted() })-after.Desired)
	}
	if after.Desired > before.Desired && after.UnequalWeights() {
		rec.othersLaunchedAt = c.world.Now()
	}
	for i, instance := range before.Instances {
		rec.ownerMarked(instance.ID, nodes[i], c.cluster.Node(instance.ID))
	}
	marginLeft, targetMarginLeft := c.margins(rec, after)
	rec.race.lostMargin += max(0, margin-marginLeft, targetMargin-targetMarginLeft)
}

// OutsideRemovesSurge is Outside for an autoscaler that removes an instance which was never used, while the group has
// extra ones. Desired capacity falls with it, but without a rotation there would have been nothing to remove.
func (c *Checker) OutsideRemovesSurge(group string, change func()) {
	rec := c.record(group)
	desired := rec.owner[desiredSize]
	c.Outside(group, change)
	rec.owner[desiredSize] = desired
}

// OutsideScalesDown is Outside for a termination with a decrement, which lowers the owner's size by an amount.
func (c *Checker) OutsideScalesDown(group string, change func()) {
	rec := c.record(group)
	owners, before := rec.owner.desired(), c.world.Group(group).Desired
	c.Outside(group, change)
	after := c.world.Group(group)
	rec.owner[desiredSize] = strconv.Itoa(max(after.Min, owners-(before-after.Desired)))
}

// margins is how far usable nodes and healthy targets are above the floor.
func (c *Checker) margins(rec *groupRecord, g fleet.Group) (nodes, targets int) {
	floor := c.floor(rec, g)
	return c.usable(g) - floor, c.world.HealthyTargets(rec.name) - floor
}
