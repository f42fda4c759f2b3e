package replacement

import (
	"time"

	"github.com/noderoll/noderoll/internal/capacity"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/reason"
)

// ReplacementNotLaunched is the wait for the group to launch an instance.
const ReplacementNotLaunched reason.Code = "ReplacementNotLaunched"

// replacementTopic gives a replacement one deadline, from its request until it is usable.
const replacementTopic reason.Topic = "replacement"

// NotLaunched is the reason to wait while no instance has appeared.
func NotLaunched() reason.Reason {
	return reason.New(ReplacementNotLaunched, "waiting for the group to launch a replacement")
}

// AwaitReplacement is the phases Waiting and Replacing, for a node that has no usable replacement yet. booting is
// set if an instance is on its way.
func AwaitReplacement(n Node, f Facts, why reason.Reason, booting bool) Decision {
	limit := f.Policy.ReadyTimeout.Duration
	n.Wait = f.WaitFor(replacementTopic, n.Wait, why, limit)
	if booting && f.Expired(n.Wait) {
		// A booting instance has a deadline of its own. This one ends a series of instances that each vanish in time.
		n.Wait.Deadline = f.Deadline(n.Wait.Since, 2*limit)
	}
	return Decision{Node: n, Overdue: f.Expired(n.Wait)}
}

// Clearance is what the rest of the rotation says to a node that has its replacement, or needs none.
type Clearance struct {
	// Replacement is empty if the node needs none.
	Replacement string
	// Gate keeps every next drain from starting, as the canary does, until GateEnds at the latest.
	Gate     reason.Reason
	GateEnds time.Time
	// Needed says why the group cannot spare the node.
	Needed reason.Reason
}

// IsPaced is false of a node that no gate holds back, because it is surplus or serves nothing.
func (n Node) IsPaced() bool {
	return !n.IsSurplus() && n.Strategy.Traits().Slot != capacity.UnhealthySlot
}

// AwaitClearance is the rest of the phases Waiting and Replacing.
func AwaitClearance(n Node, f Facts, c Clearance) Decision {
	switch {
	case n.At(Replacing):
		n.Replacement = c.Replacement
		return keep(n.End(Replaced, f.Now))
	case n.IsPaced() && c.Gate.Exists():
		n.Wait = f.Wait(n.Wait, c.Gate, 0)
		n.Wait.Deadline = c.GateEnds
		return keep(n)
	case c.Needed.Exists():
		return f.wait(n, c.Needed, f.groupTimeout(), stop)
	}
	n.Replacement = c.Replacement
	if n.IsSurplus() && f.Reading.HasPods(n.Name) && len(f.Reading.MovablePods(n.Name)) == 0 {
		// No workload ever settled on this node, and a hook that failed on the old node must not strand it too.
		n.Hooks = []policy.HookPoint{policy.BeforeDrain, policy.AfterDrain, policy.AfterWait, policy.AfterTerminate}
	}
	if n.Strategy.Traits().Decrements {
		return keep(n.Enter(Releasing, f.Now))
	}
	return keep(n.Enter(Cleared, f.Now))
}
