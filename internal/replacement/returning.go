package replacement

import (
	"fmt"
	"time"

	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/reason"
)

// The reasons why a node is not known to be back in service yet.
const (
	ResizeUnseen   reason.Code = "ResizeUnseen"
	StandbyUnseen  reason.Code = "StandbyUnseen"
	LeavingStandby reason.Code = "LeavingStandby"
)

// PutBack starts a node's return to service.
func PutBack(n Node, f Facts) Decision { return observeReturn(n.Enter(Returning, f.Now), f) }

// BackInService ends the life cycle of a node that is known to count in desired capacity.
func BackInService(n Node, now time.Time) Decision {
	if !n.At(Returning) {
		n = n.Enter(Returning, now)
	}
	return keep(n.End(Returned, now))
}

// observeReturn ends the return of a node that was never released, once no late read can hide a call about it. A
// released node's return ends when the group shows the call that put it back.
func observeReturn(n Node, f Facts) Decision {
	switch since := f.Scaler.ResizingSince(); {
	case f.Scaler.Released(n.Instance):
		return keep(n)
	case !since.IsZero():
		why := reason.New(ResizeUnseen, "waiting for the group to show noderoll's last change to its size")
		n.Wait = reason.Until(why, since, since.Add(fleet.ReadLag))
		return keep(n)
	case !f.Scaler.RequestMayLag(n.Strategy):
		return BackInService(n, f.Now)
	}
	why := reason.New(StandbyUnseen, "making sure that %s is not in Standby", n.Instance)
	return f.wait(n, why, fleet.ReadLag, func(n Node, _ reason.Reason, now time.Time) Decision {
		return BackInService(n, now)
	})
}

// AwaitReturn is the phase Returning, while package capacity puts a released node back.
func AwaitReturn(n Node, f Facts, launchSuspended bool) Decision {
	if !f.Scaler.Released(n.Instance) {
		return keep(n)
	}
	state := f.Members.Get(n.Instance).State
	why := reason.New(LeavingStandby, "waiting for %s to leave %s", n.Instance, state)
	if launchSuspended {
		why = why.WithFix("resume the group's Launch process")
	}
	return f.wait(n, why, fleet.LongestDeregistration, func(n Node, _ reason.Reason, now time.Time) Decision {
		problem := fmt.Sprintf("%s is still in %s: take it out with aws autoscaling exit-standby", n.Instance, state)
		return Decision{Node: n.End(Returned, now), Problem: problem}
	})
}
