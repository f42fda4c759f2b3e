package readiness

import (
	"github.com/noderoll/noderoll/internal/drift"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/reason"
)

// The reasons why a group cannot spare a node.
const (
	TooFewUsableNodes reason.Code = "TooFewUsableNodes"
	ReplacementLost   reason.Code = "ReplacementLost"
	LastHealthyTarget reason.Code = "LastHealthyTarget"
)

// Report is which members are usable in one reading.
type Report struct {
	// Spare is how many more usable capacity units may be taken. Nodes that are cleared to go count as taken.
	Spare int

	members   drift.Members
	faults    map[string]string
	takesPods map[string]bool
	// missing is a member that should be usable and is not, or nil.
	missing *drift.Member
}

// Fault completes a sentence that begins with the instance's name. It is empty for a usable member.
func (r Report) Fault(instance string) string { return r.faults[instance] }

// TakesPods is true of a member that is usable, or would be but for minReady or what a load balancer says.
func (r Report) TakesPods(instance string) bool { return r.takesPods[instance] }

// Gives is how many usable capacity units the group loses with the instance.
func (r Report) Gives(instance string) int {
	if member := r.members.Get(instance); member != nil && r.faults[instance] == "" {
		return member.Units()
	}
	return 0
}

// Shortage is the reason to keep a node when none is spare.
func (r Report) Shortage() reason.Reason {
	const tooFew = "too few nodes are usable to take another: "
	if r.missing == nil {
		return reason.New(TooFewUsableNodes, tooFew+"the group has yet to launch all that it desires")
	}
	return reason.New(TooFewUsableNodes, tooFew+"%s %s", r.missing.Name(), r.faults[r.missing.ID]).
		WithFix("repair or terminate that node, or raise maxUnavailable").About(r.missing.ID)
}

// Lost gives a reason if a node's replacement, once usable, no longer is. The ID may be empty.
func (r Report) Lost(replacement string) reason.Reason {
	fault := r.faults[replacement]
	if r.members.Gone(replacement) {
		fault = "has been terminated"
	}
	if replacement == "" || fault == "" {
		return reason.Reason{}
	}
	return reason.New(ReplacementLost, "its replacement %s %s", replacement, fault).About(replacement)
}

// Pair is a node that has been cleared to go, and its replacement.
type Pair struct{ Instance, Replacement string }

// Recheck says, by instance, why nodes that were cleared on an earlier reading cannot go now. Each node that is held
// keeps serving, which may let the next one go.
func (r Report) Recheck(cleared []Pair) map[string]reason.Reason {
	held, spare := map[string]reason.Reason{}, r.Spare
	for _, pair := range cleared {
		why := r.Lost(pair.Replacement)
		if !why.Exists() && spare < 0 && r.takesPods[pair.Instance] {
			why = r.Shortage()
		}
		if why.Exists() {
			held[pair.Instance], spare = why, spare+r.Gives(pair.Instance)
		}
	}
	return held
}

// LastTarget gives a reason if the instance is the only healthy target of a load balancer that is staying. leaving
// holds the instances that have been cleared to go.
func LastTarget(balancers []fleet.Targets, instance string, leaving map[string]bool) reason.Reason {
	for _, targets := range balancers {
		servedByAnother := false
		for other, healthy := range targets.Healthy {
			servedByAnother = servedByAnother || healthy && other != instance && !leaving[other]
		}
		if targets.Healthy[instance] && !servedByAnother {
			return reason.New(LastHealthyTarget, "%s is the last healthy target of %s", instance, targets.Balancer).
				WithFix("run the pods behind it on a second node, or find out why the other nodes are not healthy in it").
				About(instance)
		}
	}
	return reason.Reason{}
}
