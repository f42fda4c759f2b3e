package account

import (
	"fmt"
	"iter"
	"strings"
	"time"

	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// Instance is the truth about one instance at one moment.
type Instance struct {
	ID, Group, Zone, Type, ImageID string
	PrivateIP, PrivateDNSName      string
	// An instance comes from a template version or from a launch configuration.
	TemplateID, TemplateName string
	TemplateVersion          int
	LaunchConfiguration      string
	Launched                 time.Time
	// Weight is how many units of desired capacity it fills.
	Weight int

	// State is its place in the group, and Terminated once the group no longer lists it.
	State astypes.LifecycleState
	// Machine is what EC2 says of it.
	Machine   ec2types.InstanceStateName
	Unhealthy bool
	Protected bool
	// Serving is whether it would pass a load balancer's health check.
	Serving bool
	// RequestsEnd is when its last deregistration delay is over.
	RequestsEnd time.Time
	// Ending is zero until something ends the instance.
	Ending Ending
}

// Ending says why an instance was ended.
type Ending struct {
	Reason Reason
	// AccessKeyID made the terminate call. It is empty for other reasons.
	AccessKeyID string
}

// Reason is a kind of Ending.
type Reason string

// The reasons for which an instance ends.
const (
	Requested       Reason = "requested"
	ScaledIn        Reason = "scaled in"
	Rebalanced      Reason = "rebalanced"
	AtRisk          Reason = "at risk"
	FailedHealth    Reason = "unhealthy"
	LaunchAbandoned Reason = "launch abandoned"
	GroupDeleted    Reason = "group deleted"
	Lost            Reason = "lost"
)

// ProviderID is how a Kubernetes Node names the instance.
func (i Instance) ProviderID() string { return "aws:///" + i.Zone + "/" + i.ID }

// Alive reports whether the machine has not begun to shut down.
func (i Instance) Alive() bool {
	return i.Machine == ec2types.InstanceStateNamePending || i.Machine == ec2types.InstanceStateNameRunning
}

func (i Instance) pending() bool     { return strings.HasPrefix(string(i.State), "Pending") }
func (i Instance) inService() bool   { return i.State == astypes.LifecycleStateInService }
func (i Instance) standby() bool     { return strings.HasSuffix(string(i.State), "Standby") }
func (i Instance) terminating() bool { return strings.HasPrefix(string(i.State), "Terminating") }
func (i Instance) warm() bool        { return strings.HasPrefix(string(i.State), "Warmed") }
func (i Instance) listed() bool      { return i.State != astypes.LifecycleStateTerminated }

type instance struct {
	Instance
	past  history[Instance]
	group *group
	tags  []ec2types.Tag

	weighted, imageOverridden bool
	replacedInStandby         bool // it entered Standby without a decrement
	moves                     int  // counts changes of State, so that a timer can tell it is stale
	gone                      time.Time
	activity                  *activity
	scheduled                 []*ec2types.InstanceStatusEvent
	atRisk                    bool // Capacity Rebalancing is replacing it
	actions                   []*lifecycleAction
	targets                   []*target
}

// Instance finds an instance, even one that is long gone.
func (a *Account) Instance(id string) (Instance, bool) {
	if i, ok := a.instances.get(id); ok {
		return i.Instance, true
	}
	return Instance{}, false
}

// Instances yields what a group lists, in order of launch.
func (a *Account) Instances(group string) iter.Seq[Instance] {
	return func(yield func(Instance) bool) {
		g, ok := a.groups.get(group)
		if !ok {
			return
		}
		for _, i := range g.members {
			if i.listed() && !yield(i.Instance) {
				return
			}
		}
	}
}

// change is the only way to alter an instance, so that counts and lagging reads follow.
func (a *Account) change(i *instance, alter func()) {
	i.count(-1)
	alter()
	i.count(+1)
	i.past.record(a, i.Instance)
}

func (i *instance) count(sign int) {
	g := i.group
	if i.Alive() {
		g.counts.Alive += sign
	}
	switch {
	case i.pending():
		g.counts.Pending += sign
	case i.inService():
		g.counts.InService += sign
	case i.standby():
		g.counts.Standby += sign
		g.standbyUnits += sign * i.Weight
	case i.terminating():
		g.counts.Terminating += sign
	}
	if i.pending() || i.inService() {
		g.counts.Capacity += sign * i.Weight
		g.perZone[i.Zone] += sign * i.Weight
	}
	for _, t := range i.targets {
		if t.healthy() {
			t.balancer.healthy += sign
		}
	}
}

func (a *Account) move(i *instance, state astypes.LifecycleState) {
	i.moves++
	a.change(i, func() { i.State = state })
	tell(a.On.Moved, i.Instance)
}

// unlessMoved runs do after delay, if the instance is still in the state that it is in now.
func (a *Account) unlessMoved(i *instance, delay time.Duration, do func()) {
	moves := i.moves
	a.clock.After(delay, func() {
		if i.moves == moves {
			do()
		}
	})
}

func (a *Account) withInstance(id string, do func(*instance)) error {
	i, ok := a.instances.get(id)
	if !ok {
		return fmt.Errorf("no instance %q", id)
	}
	do(i)
	return nil
}
