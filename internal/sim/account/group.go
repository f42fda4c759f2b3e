package account

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// Group is the truth about a group's size at one moment.
type Group struct {
	Name              string
	Min, Max, Desired int
	Counts
}

// Counts are a group's instances by state.
type Counts struct {
	// Standby includes EnteringStandby; Pending and Terminating include their waits.
	Pending, InService, Standby, Terminating int
	// Alive counts machines that have not begun to shut down, whatever their state.
	Alive int
	// Capacity is the units of desired capacity that Pending and InService instances fill.
	Capacity int
}

type group struct {
	// Its slices are replaced, never edited, since past values share them. Instances stays empty.
	astypes.AutoScalingGroup
	past    history[*astypes.AutoScalingGroup] // nil once deleted
	name    string
	deleted bool

	members      []*instance // those that have left too, while a lagging read can see them
	warm         []*instance // whatever has ever been in its warm pool
	counts       Counts
	standbyUnits int
	perZone      map[string]int // in capacity units

	hooks      catalog[astypes.LifecycleHook]
	activities []*activity
	changes    string // of desired capacity, for the next cause
	refreshes  []astypes.InstanceRefresh

	due          []time.Time // when each missing unit of capacity is to be launched
	nextLook     time.Time
	unhealthy    []*instance
	rebalancer   *instance // launched to even out zones, and not yet made up for
	failure      LaunchFailure
	failingSince time.Time
}

func (g *group) desired() int { return int(aws.ToInt32(g.DesiredCapacity)) }
func (g *group) minSize() int { return int(aws.ToInt32(g.MinSize)) }
func (g *group) maxSize() int { return int(aws.ToInt32(g.MaxSize)) }

func (g *group) suspended(process string) bool {
	return slices.ContainsFunc(g.SuspendedProcesses, func(p astypes.SuspendedProcess) bool { return *p.ProcessName == process })
}

func (g *group) tags() map[string]string {
	tags := make(map[string]string, len(g.Tags))
	for _, tag := range g.Tags {
		tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	return tags
}

func (a *Account) groupARN(id, name string) string {
	return a.ARN("autoscaling", "autoScalingGroup:"+id+":autoScalingGroupName/"+name)
}

func (a *Account) group(name *string) (*group, error) {
	g, ok := a.groups.get(aws.ToString(name))
	if !ok || g.deleted {
		return nil, invalid("AutoScalingGroup name not found - AutoScalingGroup '%s' not found", aws.ToString(name))
	}
	return g, nil
}

// changeableGroup finds a group that callers may change.
func (a *Account) changeableGroup(name *string) (*group, error) {
	g, err := a.group(name)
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

// changed publishes a group's settings and lets the group act on them.
func (a *Account) changed(g *group) {
	g.past.record(a, new(g.AutoScalingGroup))
	a.review(g)
}

func (a *Account) resize(g *group, desired int) {
	g.DesiredCapacity = new(int32(desired))
	a.changed(g)
}

// Group reads a group's size in constant time.
func (a *Account) Group(name string) (Group, bool) {
	g, ok := a.groups.get(name)
	if !ok || g.deleted {
		return Group{}, false
	}
	return Group{name, g.minSize(), g.maxSize(), g.desired(), g.counts}, true
}

// GroupNames lists the groups in order of creation.
func (a *Account) GroupNames() []string {
	var names []string
	for _, g := range a.groups.all {
		if !g.deleted {
			names = append(names, g.name)
		}
	}
	return names
}

// Settings are a group's tags, suspensions and all else but its instances. They must not be edited.
func (a *Account) Settings(name string) (astypes.AutoScalingGroup, bool) {
	g, err := a.group(&name)
	if err != nil {
		return astypes.AutoScalingGroup{}, false
	}
	return g.AutoScalingGroup, true
}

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
	// ID is for a batch of one. It is made up by default.
	ID string
	// These default to what the group would launch now.
	Version                                  int
	LaunchConfiguration, ImageID, Type, Zone string
}

// CreateGroup adds a group and its running instances, which even a lagging read sees at once.
func (a *Account) CreateGroup(spec GroupSpec) error {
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
		in.AvailabilityZones = a.zones()
	}
	if spec.Template != "" {
		in.LaunchTemplate = &astypes.LaunchTemplateSpecification{LaunchTemplateName: &spec.Template, Version: optional(spec.Version)}
	}
	for _, key := range slices.Sorted(maps.Keys(spec.Tags)) {
		in.Tags = append(in.Tags, astypes.Tag{Key: &key, Value: new(spec.Tags[key])})
	}
	for _, name := range spec.Balancers {
		if b, ok := a.balancers.get(name); ok && !b.Classic {
			in.TargetGroupARNs = append(in.TargetGroupARNs, b.arn)
		} else {
			in.LoadBalancerNames = append(in.LoadBalancerNames, name)
		}
	}
	if _, err := a.createGroup(in); err != nil {
		return fmt.Errorf("create group %s: %w", spec.Name, err)
	}
	g, _ := a.groups.get(spec.Name)
	g.WarmPoolConfiguration = spec.WarmPool
	if spec.Operator != "" {
		g.Operator = &astypes.Operator{Principal: &spec.Operator}
	}
	g.past = always(new(g.AutoScalingGroup))
	for _, batch := range spec.Running {
		if err := a.addRunning(g, batch); err != nil {
			return fmt.Errorf("fill group %s: %w", spec.Name, err)
		}
	}
	for range g.warmPoolSize() {
		like := append(spec.Running, Running{})[0]
		like.ID = ""
		i, err := a.addWarm(g, like)
		if err != nil {
			return fmt.Errorf("fill the warm pool of %s: %w", spec.Name, err)
		}
		i.past = always(i.Instance)
	}
	a.review(g)
	return nil
}

func (a *Account) zones() []string { return []string{a.region + "a", a.region + "b", a.region + "c"} }

func (a *Account) addRunning(g *group, batch Running) error {
	for range batch.Count {
		i, err := a.design(g, batch)
		if err != nil {
			return err
		}
		i.ID, i.Zone = batch.ID, cmp.Or(batch.Zone, g.zonesByRoom()[0])
		i.Launched, i.Serving = a.now().Add(-batch.Age), true
		i.State, i.Machine = astypes.LifecycleStateInService, ec2types.InstanceStateNameRunning
		a.admit(i)
		a.registerWithGroup(i)
		i.past = always(i.Instance)
	}
	return nil
}
