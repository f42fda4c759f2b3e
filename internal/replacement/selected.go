package replacement

import (
	"cmp"

	"github.com/noderoll/noderoll/internal/reason"
)

// GroupBusy is the wait for the group to accept a call about the instance.
const GroupBusy reason.Code = "GroupBusy"

// AwaitGroup is the phases Selected and Releasing, in which package capacity has a call to make for the node. held
// says why that call is being kept back, if it is.
func AwaitGroup(n Node, f Facts, held reason.Reason) Decision {
	busy := reason.New(GroupBusy, "waiting for the group to take %s, which is %s",
		n.Instance, f.Members.Get(n.Instance).State)
	why := cmp.Or(held, busy)
	n.Wait = f.WaitFor(reason.Topic(GroupBusy), n.Wait, why, f.groupTimeout())
	if f.Expired(n.Wait) {
		return Skip(n, why, f.Now)
	}
	return keep(n)
}

// Requested follows the group's acceptance of the request for a node's replacement.
func Requested(n Node, f Facts) Decision {
	return AwaitReplacement(n.Enter(Waiting, f.Now), f, NotLaunched(), false)
}

// OwnerResized sends a node that has not been released back to Waiting: it was cleared against a desired capacity
// that no longer holds.
func OwnerResized(n Node, f Facts) Decision {
	if !n.At(Releasing) || f.Members.Get(n.Instance) == nil || f.Scaler.Released(n.Instance) {
		return keep(n)
	}
	n.Replacement = ""
	return Requested(n, f)
}
