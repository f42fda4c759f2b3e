package replacement

import (
	"slices"

	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/readiness"
	"github.com/noderoll/noderoll/internal/reason"
)

// CheckingTargets is the wait for a look at each load balancer that could make an empty node indispensable.
const CheckingTargets reason.Code = "CheckingTargets"

// Lap is how far an empty node has come in a round of the load balancers that controllers manage. There may be
// hundreds, and ELB's quota lets only a few be read in a pass. A node makes one lap to learn that each can spare it, is
// then excluded from them, and makes another to learn that each has finished with it.
type Lap struct {
	// First and Last name the balancers at the two ends of the stretch that has been passed, in order of name and around
	// the end of the list. Both are empty before the lap has begun.
	First string `json:"first,omitempty"`
	Last  string `json:"last,omitempty"`
	// StoppedAt names the balancer that holds the node. The lap begins afresh once that has let go.
	StoppedAt string `json:"stoppedAt,omitempty"`
	Done      bool   `json:"done,omitempty"`
}

// Left lists the balancers that the lap has yet to pass, in order. all are sorted by name. One that has not begun can
// begin anywhere, so it begins at from.
func (l Lap) Left(all []fleet.Balancer, from string) []fleet.Balancer {
	position := func(name string) int {
		i, _ := slices.BinarySearchFunc(all, name, fleet.Balancer.CompareName)
		return i
	}
	switch first, next := position(l.First), position(l.Last+"\x00"); {
	case l.Done:
		return nil
	case l.First == "":
		return slices.Concat(all[position(from):], all[:position(from)])
	case l.First <= l.Last:
		return slices.Concat(all[next:], all[:first])
	default:
		return all[next:first]
	}
}

// advance goes on for as long as the balancers have been read and pass. It returns the one that does not pass, if any.
func (l Lap) advance(f TerminationFacts, passes func(fleet.Targets) bool) (Lap, *fleet.Targets) {
	stillManaged := slices.ContainsFunc(f.Balancers, func(b fleet.Balancer) bool { return b.Name == l.StoppedAt })
	if targets, read := f.Reading.Managed[l.StoppedAt]; stillManaged && !read {
		return l, nil
	} else if stillManaged && !passes(targets) {
		return l, &targets
	}
	l.StoppedAt = ""
	for _, balancer := range l.Left(f.Balancers, f.Reading.ManagedFrom) {
		targets, read := f.Reading.Managed[balancer.Name]
		if !read {
			return l, nil
		}
		if !passes(targets) {
			return Lap{StoppedAt: balancer.Name}, &targets
		}
		if l.Last = balancer.Name; l.First == "" {
			l.First = balancer.Name
		}
	}
	return Lap{Done: true}, nil
}

// awaitManagedBalancers has the node excluded from the load balancers that controllers manage, and waits for their
// requests to it to end.
func awaitManagedBalancers(n Node, f TerminationFacts) (Decision, bool) {
	node := f.Members.Get(n.Instance).Node
	if len(f.Balancers) == 0 || node == nil {
		return keep(n), true
	}
	var holder *fleet.Targets
	if !n.Excluded {
		last := func(t fleet.Targets) reason.Reason {
			return readiness.LastTarget([]fleet.Targets{t}, n.Instance, f.Leaving)
		}
		n.Lap, holder = n.Lap.advance(f, func(t fleet.Targets) bool { return !last(t).Exists() })
		switch {
		case holder != nil:
			return f.wait(n, last(*holder), f.Policy.ReadyTimeout.Duration, stop), false
		case n.Lap.StoppedAt != "":
			return keep(n), false
		case !n.Lap.Done:
			why := reason.New(CheckingTargets, "checking that each of %d load balancers can spare it", len(f.Balancers))
			return f.wait(n, why, fleet.LongestDeregistration, stop), false
		}
		n.Excluded, n.Lap = true, Lap{}
	}
	n.Lap, holder = n.Lap.advance(f, func(t fleet.Targets) bool { return !t.Knows(n.Instance) })
	why := reason.New(TargetDraining, "checking that each of %d load balancers has finished with it", len(f.Balancers))
	switch {
	case n.Lap.Done:
		// Until the node has its label, a controller may yet register it, so the lap holds for this pass only.
		if !node.Marks.NoBalancers {
			n.Lap = Lap{}
		}
		return keep(n), true
	case holder != nil && holder.Healthy[n.Instance]:
		why = reason.New(TargetStillHealthy, "%s still sends requests to %s", holder.Balancer, n.Instance).
			WithFix("if no controller manages it, deregister the instance yourself")
		return f.wait(n, why, f.Policy.ReadyTimeout.Duration, stop), false
	case holder != nil:
		why = reason.New(TargetDraining, "%s is finishing its requests to %s", holder.Balancer, n.Instance)
	case n.Lap.StoppedAt != "":
		return keep(n), false
	}
	return f.wait(n, why, fleet.LongestDeregistration, stop), false
}
