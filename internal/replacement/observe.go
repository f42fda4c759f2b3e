package replacement

import (
	"time"

	"github.com/noderoll/noderoll/internal/drift"
	"github.com/noderoll/noderoll/internal/fleet"
)

// Observe brings a node up to date with what the group and the cluster show, whoever made that happen. Every step
// runs it before the function of the node's phase.
func Observe(n Node, f Facts) Decision {
	member, gone := f.Members.Get(n.Instance), f.Members.Gone(n.Instance)
	if !gone && member.Node != nil {
		n.Name = member.Node.Name
	}
	n.Deregistering = !gone && deregistering(n, member, f.Now)
	switch {
	case n.At(Replacing) && f.Undoing:
		return keep(n.End(Replaced, f.Now))
	case n.At(Replacing):
		return keep(n)
	case n.At(Terminated):
		return awaitGone(n, f)
	case gone && n.At(Drained):
		// The termination went through, and the step died before it could store that.
		return awaitGone(n.Enter(Terminated, f.Now), f)
	case gone:
		return Decision{Node: n.End(Lost, f.Now), Notice: n.String() + " was terminated or detached by somebody else"}
	case n.At(Returning):
		return observeReturn(n, f)
	case f.Undoing && !n.ScalesIn(), !n.IsSurplus() && noLongerOutdated(n, member):
		return PutBack(n, f)
	case n.At(Selected) && f.Scaler.Requested(n.Instance, n.Strategy):
		return keep(n.Enter(Waiting, f.Now))
	case n.At(Waiting) && f.Scaler.RequestUndone(n.Instance, n.Strategy) && f.Now.Sub(n.Since) > fleet.ReadLag:
		return Decision{Node: n.Enter(Selected, f.Now), Notice: n.String() + " was taken out of Standby by somebody else"}
	case n.At(Releasing) && f.Scaler.Released(n.Instance):
		return keep(n.Enter(Cleared, f.Now))
	case n.At(Draining, Drained) && member.Node != nil && !member.Node.Marks.Cordon && !member.Node.Owned.Cordon:
		// The cordon failed, or the node has only just joined. Whether the group can spare it must be asked again.
		return keep(n.Enter(Cleared, f.Now))
	}
	return keep(n)
}

func deregistering(n Node, member *drift.Member, now time.Time) bool {
	// A PDB may refuse an eviction, or a controller lag, for this long when all is well.
	const usualWait = time.Minute
	attached := n.At(Cleared, Draining, Drained) && n.Strategy.Traits().Decrements && member.State == fleet.EnteringStandby
	managed := n.At(Drained) && n.Excluded && member.Node != nil && member.Node.Marks.NoBalancers
	return (attached || managed) && !n.Wait.Routine && !n.Wait.NeedsOperator(now, usualWait)
}

// noLongerOutdated is true after a revert, for example. A node that has left the cluster may have been outdated by
// an annotation, so its absence shows nothing.
func noLongerOutdated(n Node, member *drift.Member) bool {
	return member.Outdated == "" && !member.LaunchedAt.IsZero() && (member.Node != nil || n.Name == "")
}
