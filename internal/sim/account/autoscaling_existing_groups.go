package account

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// GroupSpec describes a group that exists before the story starts.
type GroupSpec struct {
	Name              string
	Min, Max, Desired int
	Tags              map[string]string
	// Zones default to the Region's a, b and c.
	Zones []string

	// Give one of Template (a name, with Version a number, $Latest, $Default or empty), LaunchConfiguration and Mixed.
	Template, Version   string
	LaunchConfiguration string
	Mixed               *astypes.MixedInstancesPolicy

	// Balancers are the names of target groups and classic balancers to attach.
	Balancers []string
	Hooks     []astypes.LifecycleHookSpecification
	// WarmPool is full from the start, of instances like the first of Running.
	WarmPool *astypes.WarmPoolConfiguration
	// Operator is the service principal that alone may change the group.
	Operator string
	// Protected protects instances from scale-in.
	Protected bool
	Running   []Running
}

// Running is a batch of instances that are InService and serving from the start, spread over the zones.
type Running struct {
	Count int
	Age   time.Duration
	// ID is for a batch of one, and is made up by default.
	ID string
	// These default to what the group would launch now.
	Version                                  int
	LaunchConfiguration, ImageID, Type, Zone string
}

// CreateGroup adds a group and its running instances, which even a lagging read sees at once.
func (s *AutoScaling) CreateGroup(spec GroupSpec) error {
	in := &autoscaling.CreateAutoScalingGroupInput{
		AutoScalingGroupName:             &spec.Name,
		MinSize:                          new(int32(spec.Min)),
		MaxSize:                          new(int32(spec.Max)),
		DesiredCapacity:                  new(int32(spec.Desired)),
		AvailabilityZones:                spec.Zones,
		LaunchConfigurationName:          optional(spec.LaunchConfiguration),
		MixedInstancesPolicy:             spec.Mixed,
		LifecycleHookSpecificationList:   spec.Hooks,
		NewInstancesProtectedFromScaleIn: &spec.Protected,
	}
	if len(spec.Zones) == 0 {
		in.AvailabilityZones = s.env.zones()
	}
	if spec.Template != "" {
		in.LaunchTemplate = &astypes.LaunchTemplateSpecification{
			LaunchTemplateName: &spec.Template, Version: optional(spec.Version),
		}
	}
	for _, key := range slices.Sorted(maps.Keys(spec.Tags)) {
		in.Tags = append(in.Tags, astypes.Tag{Key: &key, Value: new(spec.Tags[key])})
	}
	for _, name := range spec.Balancers {
		if b, ok := s.elb.balancers.get(name); ok && !b.Classic {
			in.TargetGroupARNs = append(in.TargetGroupARNs, b.arn)
		} else {
			in.LoadBalancerNames = append(in.LoadBalancerNames, name)
		}
	}
	if _, err := s.createAutoScalingGroup(in); err != nil {
		return fmt.Errorf("create group %s: %w", spec.Name, err)
	}
	g, _ := s.groups.get(spec.Name)
	g.WarmPoolConfiguration = spec.WarmPool
	if spec.Operator != "" {
		g.Operator = &astypes.Operator{Principal: &spec.Operator}
	}
	g.past = always(new(g.AutoScalingGroup))
	for _, batch := range spec.Running {
		if err := g.addRunning(batch); err != nil {
			return fmt.Errorf("fill group %s: %w", spec.Name, err)
		}
	}
	for range g.warmPool.size() {
		like := append(spec.Running, Running{})[0]
		like.ID = ""
		i, err := g.warmPool.add(like)
		if err != nil {
			return fmt.Errorf("fill the warm pool of %s: %w", spec.Name, err)
		}
		i.past = always(i.Instance)
	}
	g.scaler.review()
	return nil
}

func (g *group) addRunning(batch Running) error {
	for range batch.Count {
		i, err := g.sources.newInstance(g, batch)
		if err != nil {
			return err
		}
		i.ID, i.Zone = batch.ID, cmp.Or(batch.Zone, g.zonesByRoom()[0])
		i.Launched, i.Serving = g.env.now().Add(-batch.Age), true
		i.State, i.Machine = astypes.LifecycleStateInService, ec2types.InstanceStateNameRunning
		i.joinGroup()
		i.registerWithGroup()
		i.past = always(i.Instance)
	}
	return nil
}
