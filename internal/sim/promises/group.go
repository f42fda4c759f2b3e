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

// GroupWrite is told before a call of ours that may change a group. Call the result once it has been answered.
func (c *Checker) GroupWrite(group, action string) (answered func()) {
	l := c.ledger(group)
	if l == nil {
		return func() {}
	}
	if !l.rebalances.rotating {
		c.notePending()
	}
	l.rebalances.groupWrite(c.world, group)
	before, targets := c.world.Group(group), c.world.HealthyTargets(group)
	return func() {
		after := c.world.Group(group)
		if left := c.world.HealthyTargets(group); left < targets {
			c.checkFloor(l, after, left, "healthy targets", action)
		}
		// The read that this write rests on could not have shown the owner's change.
		sets := action == "SetDesiredCapacity"
		if (sets || after.Desired != before.Desired) && c.reads.groupsAt.Sub(l.scaledAt) <= c.world.ReadLag() {
			l.crossings = append(l.crossings, l.scaledAt)
			// An activity does not say who set a value.
			resize := c.open(l).UndoLog.Desired.Resize
			l.likeOurs = l.likeOurs || sets && resize != nil && resize.To == before.Desired
		}
		if action == "ExitStandby" {
			l.exitedAt = c.world.Now()
		}
		c.checkParkingRecorded(l, before, after)
		c.checkSurge(l, before, after, action)
		now := groupMarks(after)
		for _, changed := range groupMarks(before).differences(now) {
			undoes := changed != desiredSize && now[changed] == l.owner[changed]
			if !undoes && !recorded(c.open(l).UndoLog, changed, before, after) {
				c.broken(l, RecordFirst, "%s made %s %s with no stored record", action, changed, cmp.Or(now[changed], "absent"))
			}
		}
	}
}

func (c *Checker) checkParkingRecorded(l *ledger, before, after fleet.Group) {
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
		l.parked[instance.ID] = true
		if c.open(l).Node(instance.ID) == nil {
			c.broken(l, RecordFirst, "%s entered Standby with no stored move", instance.ID)
		}
	}
}

func recorded(f capacity.UndoLog, changed mark, before, after fleet.Group) bool {
	switch {
	case changed == desiredSize:
		// A relative call lands elsewhere than planned if the owner has just moved the value.
		resize := f.Desired.Resize
		return resize != nil && (resize.To == after.Desired || resize.To-resize.From == after.Desired-before.Desired)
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
	l := c.ledger(group)
	before := c.world.Group(group)
	margin, targetMargin := c.margins(l, before)
	nodes := make([]*corev1.Node, len(before.Instances))
	for i, instance := range before.Instances {
		nodes[i] = c.cluster.Node(instance.ID)
	}
	l.race.last, l.race.desired = c.world.Now(), max(l.race.desired, l.owner.desired())

	change()

	after := c.world.Group(group)
	now := groupMarks(after)
	for _, changed := range groupMarks(before).differences(now) {
		l.owner[changed] = now[changed]
	}
	if after.Desired != before.Desired {
		// A handler may have died before or after setting just that value, or not have seen it go away.
		stored := c.open(l).UndoLog.Desired
		setting := stored.Resize != nil && (len(stored.Resize.Instances) == 0 || l.exitedAt.After(stored.Resize.At))
		likeOurs := setting && stored.Resize.To == after.Desired ||
			stored.Expected != stored.Owner && stored.Expected == after.Desired
		l.scaledAt = c.world.Now()
		l.likeOurs = l.likeOurs || likeOurs || l.scaledAt.Sub(l.exitedAt) < exitTime && c.world.ScalesInAfterExit()
		l.ownerScaleIns = max(0, count(after, func(i fleet.Instance) bool { return i.State.Counted() })-after.Desired)
	}
	if after.Desired > before.Desired && after.UnequalWeights() {
		l.othersLaunchedAt = c.world.Now()
	}
	for i, instance := range before.Instances {
		l.ownerMarked(instance.ID, nodes[i], c.cluster.Node(instance.ID))
	}
	marginLeft, targetMarginLeft := c.margins(l, after)
	l.race.lostMargin += max(0, margin-marginLeft, targetMargin-targetMarginLeft)
}

// OutsideRemovesSurge is Outside for an autoscaler that removes an instance which never joined, while the group has
// extra ones. Desired capacity falls with it, but without a rotation there would have been nothing to remove.
func (c *Checker) OutsideRemovesSurge(group string, change func()) {
	l := c.ledger(group)
	desired := l.owner[desiredSize]
	c.Outside(group, change)
	l.owner[desiredSize] = desired
}

// OutsideScalesDown is Outside for a termination with a decrement, which lowers the owner's size by an amount.
func (c *Checker) OutsideScalesDown(group string, change func()) {
	l := c.ledger(group)
	owners, before := l.owner.desired(), c.world.Group(group).Desired
	c.Outside(group, change)
	after := c.world.Group(group)
	l.owner[desiredSize] = strconv.Itoa(max(after.Min, owners-(before-after.Desired)))
}

// margins is how far usable nodes and healthy targets are above the floor.
func (c *Checker) margins(l *ledger, g fleet.Group) (nodes, targets int) {
	floor := c.floor(l, g)
	return c.usable(g) - floor, c.world.HealthyTargets(l.name) - floor
}
