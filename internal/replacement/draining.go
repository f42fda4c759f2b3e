package replacement

import (
	"cmp"
	"fmt"
	"time"

	"github.com/noderoll/noderoll/internal/drain"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/reason"
)

// MayStillJoin is the wait for an instance with no node to be old enough to count as never having joined.
const MayStillJoin reason.Code = "MayStillJoin"

// orderedPatience is how long the drain of a node that an operator has forced may stand still.
const orderedPatience = 30 * time.Second

// DrainTopic gives a drain one deadline, whichever pod it waits for.
const DrainTopic reason.Topic = "drain"

// AwaitCordon is the phase Cleared. held says why the group can no longer spare the node, if it cannot.
func AwaitCordon(n Node, f Facts, held reason.Reason) Decision {
	switch atHook, passed := n.passHook(f, policy.BeforeDrain); {
	case !passed:
		return atHook
	case held.Exists():
		return f.wait(n, held, f.groupTimeout(), stop)
	}
	return keep(n.Enter(Draining, f.Now))
}

// ToDrain describes the node to package drain.
func (n Node) ToDrain() drain.Node {
	return drain.Node{Name: n.Name, Zone: n.Zone, CordonedAt: n.Times.Cordoned, ForcedAt: n.ForcedAt, Returns: n.Returns}
}

// WithProgress takes in one pass of the node's drain.
func (n Node) WithProgress(p drain.Progress, now time.Time) Node {
	// Throttling stops the drain's clock. To restart it would let a server that throttles now and then hold it for good.
	if !n.ThrottledAt.IsZero() {
		n.Since = n.Since.Add(now.Sub(reason.Latest(n.ThrottledAt, n.Since)))
	}
	n.ThrottledAt = time.Time{}
	if p.Throttled {
		n.ThrottledAt = now
	}
	if p.Advanced || len(p.Pods) < n.Pods {
		n.Since = now
	}
	if p.Returned {
		n.Returns++
	}
	n.Pods = len(p.Pods)
	for _, claim := range p.Expendable {
		n.Expendable = lists.With(n.Expendable, claim)
	}
	return n.WithForced(p.Abandoned...)
}

// checkIdentity adds to what remains on a node the doubt about whether that is the instance's node at all.
func checkIdentity(n Node, f Facts, remaining drain.Remaining) drain.Remaining {
	member := f.Members.Get(n.Instance)
	switch doubt := f.Members.MayHaveNode(member); {
	case doubt.Exists():
		return drain.Remaining{Unknown: doubt}
	case n.Name != "":
		return remaining
	case !member.OlderThan(f.Policy.JoinTimeout(), f.Now):
		return drain.Remaining{Unknown: reason.New(MayStillJoin, "%s may still be about to join the cluster", n.Instance)}
	}
	return drain.Remaining{}
}

// DrainFacts are what the phase Draining is decided on.
type DrainFacts struct {
	drain.Progress
	// ReplacementLost is set if the node's replacement has stopped being usable.
	ReplacementLost reason.Reason
	// WayBack keeps an empty node for pods that may have to return to it, until WayBackEnds at the latest.
	WayBack     reason.Reason
	WayBackEnds time.Time
}

// AwaitDrain is the phase Draining.
func AwaitDrain(n Node, f Facts, d DrainFacts) Decision {
	d.Remaining = checkIdentity(n, f, d.Remaining)
	n = n.WithProgress(d.Progress, f.Now)
	other := cmp.Or(d.ReplacementLost, d.Unknown)
	switch {
	case other.Exists() || len(d.Pods) > 0:
	case d.WayBack.Exists():
		n.Wait = reason.Until(d.WayBack, n.Since, d.WayBackEnds)
		if f.Expired(n.Wait) {
			return Skip(n, d.WayBack, f.Now)
		}
		return keep(n)
	default:
		return keep(n.Enter(Drained, f.Now))
	}
	why := cmp.Or(other, d.Reason)
	if n.Wait.Routine && !why.Routine {
		n.Since = f.Now
	}
	timeout := f.Policy.DrainTimeout.Duration
	if d.ReplacementLost.Exists() {
		// The replacement must first be given up on, and another then has to boot.
		timeout = max(timeout, f.Policy.JoinTimeout()+f.Policy.ReadyTimeout.Duration)
	}
	deadline := f.Deadline(reason.Latest(n.Since, d.BusyUntil), timeout)
	if why.Routine {
		deadline = f.Deadline(n.Times.Cordoned, f.Policy.BatchTimeout.Duration)
	}
	if n.ForceOrdered && n.ForcedAt.IsZero() && !other.Exists() {
		deadline = f.Deadline(n.Since, orderedPatience)
	}
	n.Wait = reason.Wait{For: DrainTopic, Reason: why, Since: n.Since, Deadline: deadline}
	if !f.Expired(n.Wait) || d.Throttled {
		return keep(n)
	}
	return timeOutDrain(n, f, !other.Exists())
}

// timeOutDrain does what the policy says. Force is for pods that will not go, never for a missing replacement.
func timeOutDrain(n Node, f Facts, heldByPods bool) Decision {
	why := n.Wait.Reason
	switch {
	case n.WillBeForced(f.Policy) && heldByPods && n.ForcedAt.IsZero():
		n.ForcedAt, n.Since, n.Wait.Deadline = f.Now, f.Now, f.Now.Add(f.Policy.DrainTimeout.Duration)
		return Decision{Node: n, Notice: fmt.Sprintf("forcing the drain of %s: %s", n, why.Message)}
	case f.Policy.OnDrainTimeout == policy.Stop:
		why.Message = fmt.Sprintf("the drain of %s timed out: %s", n, why.Sentence())
		return stop(n, why, f.Now)
	}
	why.Message = why.Sentence()
	return Skip(n, why, f.Now)
}
