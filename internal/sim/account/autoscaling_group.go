package account

import (
	"cmp"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
)

// Counts are a group's instances by state.
type Counts struct {
	// Standby includes EnteringStandby; Pending and Terminating include their waits.
	Pending, InService, Standby, Terminating int
	// Alive counts machines that have not begun to shut down, whatever their state.
	Alive int
	// Capacity is the units of desired capacity that Pending and InService instances fill.
	Capacity int
}

// group is one Auto Scaling group: its settings and its members.
type group struct {
	// The slices of the settings are replaced, never edited, since past values share them. Instances stays empty.
	astypes.AutoScalingGroup
	past    history[*astypes.AutoScalingGroup] // nil once deleted
	name    string
	deleted bool

	members      []*instance // those that have left too, while a lagging read can see them
	counts       Counts
	standbyUnits int
	perZone      map[string]int // in capacity units

	balancers []*balancer
	hooks     catalog[astypes.LifecycleHook]
	refreshes []astypes.InstanceRefresh
	failure   LaunchFailure

	scaler     *scaler
	activities *activityLog
	warmPool   *warmPool

	env         *Environment
	ec2         *EC2
	sources     *launchSources
	eventBridge *EventBridge
}

func (g *group) desired() int { return int(aws.ToInt32(g.DesiredCapacity)) }
func (g *group) minSize() int { return int(aws.ToInt32(g.MinSize)) }
func (g *group) maxSize() int { return int(aws.ToInt32(g.MaxSize)) }

func (g *group) suspended(process string) bool {
	return slices.ContainsFunc(g.SuspendedProcesses, func(p astypes.SuspendedProcess) bool {
		return *p.ProcessName == process
	})
}

func (g *group) tags() map[string]string {
	tags := make(map[string]string, len(g.Tags))
	for _, tag := range g.Tags {
		tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	return tags
}

// changed publishes a group's settings and lets the group act on them.
func (g *group) changed() {
	g.past.record(g.env, new(g.AutoScalingGroup))
	g.scaler.review()
}

func (g *group) resize(desired int) {
	g.DesiredCapacity = new(int32(desired))
	g.changed()
}

func (g *group) empty() bool {
	return g.counts.Pending+g.counts.InService+g.counts.Standby+g.counts.Terminating == 0
}

// zonesByRoom lists the group's zones, emptiest first.
func (g *group) zonesByRoom() []string {
	return slices.SortedStableFunc(slices.Values(g.AvailabilityZones), func(x, y string) int {
		return cmp.Compare(g.perZone[x], g.perZone[y])
	})
}

func (g *group) baseTemplate() *astypes.LaunchTemplateSpecification {
	if g.MixedInstancesPolicy != nil {
		return g.MixedInstancesPolicy.LaunchTemplate.LaunchTemplateSpecification
	}
	return g.LaunchTemplate
}
