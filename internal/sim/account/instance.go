package account

import (
	"slices"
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
	// Weight is how many units of desired capacity the instance fills.
	Weight int

	// State is the lifecycle state, and Terminated once the group no longer lists the instance.
	State astypes.LifecycleState
	// Machine is the instance's state in EC2.
	Machine   ec2types.InstanceStateName
	Unhealthy bool
	Protected bool
	// Maintained is set once the last of its scheduled events has been completed.
	Maintained bool
	// Serving is whether the instance would pass a load balancer's health check.
	Serving bool
	// RequestsEnd is when the last deregistration delay is over.
	RequestsEnd time.Time
	// Ending is zero until something ends the instance.
	Ending Ending
}

// Ending says why an instance was ended.
type Ending struct {
	Reason Reason
	// AccessKeyID made the terminate call, and is empty for other reasons.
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

// instance is one EC2 instance, together with its place in its group and in load balancers.
type instance struct {
	Instance
	past  history[Instance]
	env   *Environment
	group *group
	tags  []ec2types.Tag

	weighted, imageOverridden bool
	replacedInStandby         bool // entered Standby without a decrement
	moves                     int  // counts changes of State, so that a stale timer can be told
	gone                      time.Time
	activity                  *activity
	scheduled                 []*ec2types.InstanceStatusEvent
	atRisk                    bool // being replaced by Capacity Rebalancing
	actions                   []*lifecycleAction
	targets                   []*target
}

// change is the only way to alter an instance, so that counts and lagging reads follow.
func (i *instance) change(alter func()) {
	i.count(-1)
	alter()
	i.count(+1)
	i.past.record(i.env, i.Instance)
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

func (i *instance) move(state astypes.LifecycleState) {
	i.moves++
	i.change(func() { i.State = state })
	tell(i.env.On.Moved, i.Instance)
}

// unlessMoved runs do after delay, if the instance is still in the state that it is in now.
func (i *instance) unlessMoved(delay time.Duration, do func()) {
	moves := i.moves
	i.env.clock.After(delay, func() {
		if i.moves == moves {
			do()
		}
	})
}

func (i *instance) setTag(key, value string) {
	i.tags = slices.DeleteFunc(i.tags, func(tag ec2types.Tag) bool { return *tag.Key == key })
	i.tags = append(i.tags, ec2types.Tag{Key: &key, Value: &value})
}
