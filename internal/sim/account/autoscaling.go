package account

import (
	"iter"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
)

// AutoScaling holds the groups and answers the service's calls. What a group does by itself is in scaler.
type AutoScaling struct {
	env    *Environment
	groups catalog[*group]

	sources     *launchSources
	ec2         *EC2
	elb         *ELB
	eventBridge *EventBridge
	cloudTrail  *CloudTrail
}

func (s *AutoScaling) newGroup(settings astypes.AutoScalingGroup) *group {
	g := &group{
		AutoScalingGroup: settings, name: *settings.AutoScalingGroupName, perZone: map[string]int{},
		env: s.env, ec2: s.ec2, sources: s.sources, eventBridge: s.eventBridge,
	}
	g.scaler = &scaler{env: s.env, group: g}
	g.activities = &activityLog{env: s.env, group: g}
	g.warmPool = &warmPool{env: s.env, group: g}
	return g
}

func (s *AutoScaling) group(name *string) (*group, error) {
	g, ok := s.groups.get(aws.ToString(name))
	if !ok || g.deleted {
		return nil, invalid("AutoScalingGroup name not found - AutoScalingGroup '%s' not found", aws.ToString(name))
	}
	return g, nil
}

// changeableGroup finds a group that callers may change.
func (s *AutoScaling) changeableGroup(name *string) (*group, error) {
	g, err := s.group(name)
	switch {
	case err != nil:
		return nil, err
	case g.Status != nil:
		return nil, invalid("AutoScalingGroup %s is pending delete.", g.name)
	case g.Operator != nil:
		return nil, invalid("AutoScalingGroup %s is managed by %s.", g.name, aws.ToString(g.Operator.Principal))
	}
	return g, nil
}

// membersOf finds the instances that a call names. One bad id fails them all.
func (s *AutoScaling) membersOf(name *string, ids []string, limit int) (*group, []*instance, error) {
	g, err := s.changeableGroup(name)
	switch {
	case err != nil:
		return nil, nil, err
	case len(ids) == 0:
		return nil, nil, invalid("At least one instance id is required.")
	case len(ids) > limit:
		return nil, nil, tooMany("instanceIds", limit)
	}
	var instances []*instance
	for _, id := range ids {
		i, ok := s.ec2.instances.get(id)
		if !ok || i.group != g || !i.listed() || i.warm() {
			return nil, nil, invalid("The instance %s is not part of Auto Scaling group %s.", id, g.name)
		}
		if slices.Contains(instances, i) {
			return nil, nil, invalid("The instance %s is named twice.", id)
		}
		instances = append(instances, i)
	}
	return g, instances, nil
}

// Group is the truth about a group's size at one moment.
type Group struct {
	Name              string
	Min, Max, Desired int
	Counts
}

// Group reads a group's size in constant time.
func (s *AutoScaling) Group(name string) (Group, bool) {
	g, ok := s.groups.get(name)
	if !ok || g.deleted {
		return Group{}, false
	}
	return Group{name, g.minSize(), g.maxSize(), g.desired(), g.counts}, true
}

// GroupNames lists the groups in order of creation.
func (s *AutoScaling) GroupNames() []string {
	var names []string
	for _, g := range s.groups.all {
		if !g.deleted {
			names = append(names, g.name)
		}
	}
	return names
}

// Settings are a group's tags, suspensions and all else but its instances. They must not be edited.
func (s *AutoScaling) Settings(name string) (astypes.AutoScalingGroup, bool) {
	g, err := s.group(&name)
	if err != nil {
		return astypes.AutoScalingGroup{}, false
	}
	return g.AutoScalingGroup, true
}

// Instances yields what a group lists, in order of launch.
func (s *AutoScaling) Instances(group string) iter.Seq[Instance] {
	return func(yield func(Instance) bool) {
		g, ok := s.groups.get(group)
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
