package replacement

import (
	"cmp"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/capacity"
	"github.com/noderoll/noderoll/internal/drain"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/readiness"
	"github.com/noderoll/noderoll/internal/reading"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/words"
)

// The reasons why an empty node's instance is not terminated yet.
const (
	PostDrainDelay     reason.Code = "PostDrainDelay"
	TargetStillHealthy reason.Code = "TargetStillHealthy"
	TargetDraining     reason.Code = "TargetDraining"
	TerminationQueued  reason.Code = "TerminationQueued"
	TerminationUnseen  reason.Code = "TerminationUnseen"
)

// TerminationFacts are what the phase Drained is decided on. The reading must be of this step.
type TerminationFacts struct {
	Facts
	Group *reading.Group
	// Balancers are those that controllers may have registered the group's instances with, in order of name.
	Balancers []fleet.Balancer
	Readiness readiness.Report
	LocalData drain.LocalData
	// Leaving holds the instances that have been cleared to go.
	Leaving map[string]bool
	// Suspect is the wait for a moved pod that is crashing, if there is one.
	Suspect reason.Wait
	// Terminating is how many instances this pass terminates already.
	Terminating int
}

// A terminationWait returns the node's next state, and whether the termination may go on to the next wait.
type terminationWait func(n Node, f TerminationFacts) (d Decision, over bool)

// terminationWaits are passed in order. A new wait before termination is one more entry.
var terminationWaits = []terminationWait{
	awaitEmpty,
	keepLocalData,
	awaitHook(policy.AfterDrain),
	awaitPostDrainDelay,
	awaitHook(policy.AfterWait),
	awaitCapacity,
	awaitManagedBalancers,
	awaitAttachedBalancers,
	awaitVolumeDetachment,
	awaitSuspect,
	awaitTurn,
}

// AwaitTermination is the phase Drained.
func AwaitTermination(n Node, f TerminationFacts) Decision {
	for _, await := range terminationWaits {
		d, over := await(n, f)
		if !over {
			return d
		}
		n = d.Node
	}
	return Decision{Node: n, Terminate: true}
}

func awaitEmpty(n Node, f TerminationFacts) (Decision, bool) {
	remaining := checkIdentity(n, f.Facts, drain.RemainingOn(f.Reading, n.ToDrain()))
	if remaining.Empty() {
		return keep(n.WithForced(remaining.Abandoned...)), true
	}
	n = n.Enter(Draining, f.Now)
	n.Wait = f.WaitFor(DrainTopic, n.Wait, cmp.Or(remaining.Unknown, remaining.Stopping), f.Policy.DrainTimeout.Duration)
	return keep(n), false
}

// keepLocalData gives up on a node that holds data, since waiting would not help.
func keepLocalData(n Node, f TerminationFacts) (Decision, bool) {
	var why reason.Reason
	if node := f.Members.Get(n.Instance).Node; node != nil {
		why = f.LocalData.On(node, n.Expendable)
	}
	switch {
	case !why.Exists():
		return keep(n), true
	case n.WillBeForced(f.Policy):
		return keep(n.WithForced("destroyed data: " + why.Message)), true
	}
	why.Message = why.Sentence()
	return Skip(n, why, f.Now), false
}

func awaitHook(point policy.HookPoint) terminationWait {
	return func(n Node, f TerminationFacts) (Decision, bool) { return n.passHook(f.Facts, point) }
}

// delayEnds counts postDrainDelay from the end of the drain, or of the afterDrain hook.
func (n Node) delayEnds(p *policy.Policy) time.Time { return n.Since.Add(p.PostDrainDelay.Duration) }

func awaitPostDrainDelay(n Node, f TerminationFacts) (Decision, bool) {
	until := n.delayEnds(f.Policy)
	if !f.Now.Before(until) {
		return keep(n), true
	}
	why := reason.New(PostDrainDelay, "postDrainDelay keeps the drained node for %s", f.Policy.PostDrainDelay)
	n.Wait = reason.Until(why, n.Since, until)
	return keep(n), false
}

func awaitCapacity(n Node, f TerminationFacts) (Decision, bool) {
	why := f.Readiness.Lost(n.Replacement)
	// A drained node serves the attached load balancers for as long as it is in service.
	serves := slices.ContainsFunc(f.Group.Attached, func(t fleet.Targets) bool { return t.Healthy[n.Instance] })
	if !why.Exists() && f.Readiness.Spare < 0 && serves {
		why = f.Readiness.Shortage()
	}
	if !why.Exists() {
		return keep(n), true
	}
	return f.wait(n, why, f.Policy.ReadyTimeout.Duration, Skip), false
}

// awaitAttachedBalancers waits for EnteringStandby to end, which takes as long as the group's deregistration delay.
func awaitAttachedBalancers(n Node, f TerminationFacts) (Decision, bool) {
	if f.Members.Get(n.Instance).State != fleet.EnteringStandby {
		return keep(n), true
	}
	return TerminationPutOff(n, f.Facts), false
}

func awaitVolumeDetachment(n Node, f TerminationFacts) (Decision, bool) {
	attached := drain.AttachedVolumes(f.Reading, n.Name)
	if len(attached) == 0 {
		return keep(n), true
	}
	n.Wait = f.Wait(n.Wait, drain.Detaching(attached), drain.LongestDetach)
	if !f.Expired(n.Wait) {
		return keep(n), false
	}
	return keep(n.WithForced("did not wait further for volumes to detach: " + words.Some(attached))), true
}

// awaitSuspect keeps the node for as long as pods may have to come back to it. At the deadline the rotation is undone.
func awaitSuspect(n Node, f TerminationFacts) (Decision, bool) {
	if !f.Suspect.Exists() || n.IsSurplus() && !n.ScalesIn() {
		return keep(n), true
	}
	n.Wait = f.Suspect
	return keep(n), false
}

func awaitTurn(n Node, f TerminationFacts) (Decision, bool) {
	// The limit keeps the read that allows a termination fresh, and spares the account's Auto Scaling quota.
	const mostTerminations = 100
	if f.Terminating < mostTerminations {
		return keep(n), true
	}
	why := reason.New(TerminationQueued, "only %d instances are terminated in one pass", mostTerminations)
	return f.wait(n, why, f.Policy.ReadyTimeout.Duration, keepWaiting), false
}

// TerminationPutOff follows the group's answer that it is still busy with the instance.
func TerminationPutOff(n Node, f Facts) Decision {
	why := reason.New(TargetDraining, "the group is still taking %s out of its load balancers", n.Instance)
	return f.wait(n, why, fleet.LongestDeregistration, fail)
}

// TerminationAccepted follows the group's acceptance of the call.
func TerminationAccepted(n Node, f Facts) Decision { return awaitGone(n.Enter(Terminated, f.Now), f) }

// awaitGone is the phase Terminated.
func awaitGone(n Node, f Facts) Decision {
	atHook, passed := n.passHook(f, policy.AfterTerminate)
	switch gone := f.Members.Gone(n.Instance); {
	case !gone && n.Wait.Code == HookNotDone:
		return keep(n)
	case !gone:
		why := reason.New(TerminationUnseen, "Auto Scaling does not yet show %s as terminating", n.Instance)
		return f.wait(n, why, 2*fleet.ReadLag, func(n Node, _ reason.Reason, now time.Time) Decision {
			return keep(n.Enter(Drained, now))
		})
	case !passed:
		return atHook
	case n.IsSurplus():
		return keep(n.End(Removed, f.Now))
	case n.Strategy.Traits().Replacement == capacity.AfterTermination:
		return keep(n.Enter(Replacing, f.Now))
	}
	return keep(n.End(Replaced, f.Now))
}
