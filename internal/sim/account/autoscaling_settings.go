package account

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
)

// SetDesired sets desired capacity, as an autoscaler or a person would.
func (s *AutoScaling) SetDesired(group string, desired int) error {
	_, err := s.setDesiredCapacity(&autoscaling.SetDesiredCapacityInput{
		AutoScalingGroupName: &group, DesiredCapacity: new(int32(desired)),
	})
	return err
}

func (s *AutoScaling) createAutoScalingGroup(
	in *autoscaling.CreateAutoScalingGroupInput,
) (*autoscaling.CreateAutoScalingGroupOutput, error) {
	name := aws.ToString(in.AutoScalingGroupName)
	if _, err := s.group(&name); err == nil {
		return nil, refusal("AlreadyExists",
			"AutoScalingGroup by this name already exists - A group with the name %s already exists", name)
	}
	g := s.newGroup(astypes.AutoScalingGroup{
		AutoScalingGroupName: &name,
		AutoScalingGroupARN:  new(s.env.groupARN(s.env.newUUID(), name)),
		CreatedTime:          new(s.env.now()),
		DefaultCooldown:      aws.Int32(300),
		HealthCheckType:      new("EC2"),
		TerminationPolicies:  []string{"Default"},
		LoadBalancerNames:    in.LoadBalancerNames,
		TargetGroupARNs:      in.TargetGroupARNs,
	})
	// Every setting that an update takes has the same name and type in a create.
	var settings autoscaling.UpdateAutoScalingGroupInput
	if err := overlay(&settings, in); err != nil {
		return nil, err
	}
	if err := g.configure(&settings); err != nil {
		return nil, err
	}
	for _, reference := range slices.Concat(g.TargetGroupARNs, g.LoadBalancerNames) {
		b, ok := s.elb.balancer(reference)
		if !ok {
			return nil, invalid("Provided load balancer or target group %s is not valid.", reference)
		}
		g.balancers = append(g.balancers, b)
	}
	for _, hook := range in.LifecycleHookSpecificationList {
		if err := g.putHook(hook); err != nil {
			return nil, err
		}
	}
	for _, tag := range in.Tags {
		var err error
		if g.Tags, err = withTag(name, g.Tags, tag); err != nil {
			return nil, err
		}
	}
	s.groups.put(name, g)
	g.changed()
	return &autoscaling.CreateAutoScalingGroupOutput{}, nil
}

func (s *AutoScaling) updateAutoScalingGroup(
	in *autoscaling.UpdateAutoScalingGroupInput,
) (*autoscaling.UpdateAutoScalingGroupOutput, error) {
	g, err := s.changeableGroup(in.AutoScalingGroupName)
	if err != nil {
		return nil, err
	}
	if err := g.configure(in); err != nil {
		return nil, err
	}
	g.changed()
	s.cloudTrail.record("autoscaling", "UpdateAutoScalingGroup", parametersOf(in), nil)
	return &autoscaling.UpdateAutoScalingGroupOutput{}, nil
}

// configure applies the settings that are given: all of them, or none.
func (g *group) configure(in *autoscaling.UpdateAutoScalingGroupInput) error {
	next := g.AutoScalingGroup
	least, most := aws.ToInt32(cmp.Or(in.MinSize, g.MinSize)), aws.ToInt32(cmp.Or(in.MaxSize, g.MaxSize))
	desired := *cmp.Or(in.DesiredCapacity, new(min(max(int32(g.desired()), least), most)))
	if least < 0 || least > most {
		return invalid("Max bound, %d, must be greater than or equal to min bound, %d", most, least)
	}
	if desired < least || desired > most {
		return invalid("Desired capacity:%d must be between the specified min size:%d and max size:%d", desired, least,
			most)
	}
	if g.DesiredCapacity != nil {
		g.activities.noteChange(fmt.Sprintf(
			"a user request update of AutoScalingGroup constraints to min: %d, max: %d, desired: %d",
			least, most, desired), int(desired))
	}
	next.MinSize, next.MaxSize, next.DesiredCapacity = &least, &most, &desired
	if err := g.sources.configure(&next, in); err != nil {
		return err
	}
	if len(in.AvailabilityZones) > 0 {
		next.AvailabilityZones = in.AvailabilityZones
	} else if in.VPCZoneIdentifier != nil {
		// Subnets are not simulated: each stands for the next zone.
		next.AvailabilityZones = g.env.zones()[:min(strings.Count(*in.VPCZoneIdentifier, ",")+1, len(g.env.zones()))]
	}
	if len(next.AvailabilityZones) == 0 {
		return invalid("At least one Availability Zone or VPC Subnet is required.")
	}
	if len(in.TerminationPolicies) > 0 {
		next.TerminationPolicies = in.TerminationPolicies
	}
	update(&next.VPCZoneIdentifier, in.VPCZoneIdentifier)
	update(&next.AvailabilityZoneDistribution, in.AvailabilityZoneDistribution)
	update(&next.CapacityRebalance, in.CapacityRebalance)
	update(&next.DefaultCooldown, in.DefaultCooldown)
	update(&next.DefaultInstanceWarmup, in.DefaultInstanceWarmup)
	update(&next.DesiredCapacityType, in.DesiredCapacityType)
	update(&next.HealthCheckGracePeriod, in.HealthCheckGracePeriod)
	update(&next.HealthCheckType, in.HealthCheckType)
	update(&next.InstanceLifecyclePolicy, in.InstanceLifecyclePolicy)
	update(&next.InstanceMaintenancePolicy, in.InstanceMaintenancePolicy)
	update(&next.MaxInstanceLifetime, in.MaxInstanceLifetime)
	update(&next.NewInstancesProtectedFromScaleIn, in.NewInstancesProtectedFromScaleIn)
	g.AutoScalingGroup = next
	return nil
}

func update[T any](setting **T, given *T) { *setting = cmp.Or(given, *setting) }

func (s *AutoScaling) setDesiredCapacity(
	in *autoscaling.SetDesiredCapacityInput,
) (*autoscaling.SetDesiredCapacityOutput, error) {
	g, err := s.changeableGroup(in.AutoScalingGroupName)
	if err != nil {
		return nil, err
	}
	desired := int(aws.ToInt32(in.DesiredCapacity))
	if desired > g.maxSize() {
		return nil, invalid("New SetDesiredCapacity value %d is above max value %d for the AutoScalingGroup.", desired,
			g.maxSize())
	}
	if desired < g.minSize() {
		return nil, invalid("New SetDesiredCapacity value %d is below min value %d for the AutoScalingGroup.", desired,
			g.minSize())
	}
	g.activities.noteChange("a user request explicitly set group desired capacity", desired)
	g.resize(desired)
	return &autoscaling.SetDesiredCapacityOutput{}, nil
}

func (s *AutoScaling) deleteAutoScalingGroup(
	in *autoscaling.DeleteAutoScalingGroupInput,
) (*autoscaling.DeleteAutoScalingGroupOutput, error) {
	g, err := s.changeableGroup(in.AutoScalingGroupName)
	if err != nil {
		return nil, err
	}
	if !g.empty() && !aws.ToBool(in.ForceDelete) {
		return nil, refusal("ResourceInUse",
			"You cannot delete an AutoScalingGroup while there are instances still in the group.")
	}
	g.Status, g.MinSize, g.MaxSize = new("Delete in progress"), aws.Int32(0), aws.Int32(0)
	g.resize(0)
	for _, i := range g.members {
		if i.listed() {
			i.terminate(Ending{Reason: GroupDeleted},
				"instance "+i.ID+" was taken out of service because its group was deleted.")
		}
	}
	g.finishDeleting()
	return &autoscaling.DeleteAutoScalingGroupOutput{}, nil
}

func (g *group) finishDeleting() {
	if g.Status != nil && g.empty() {
		g.deleted = true
		g.past.record(g.env, nil)
	}
}
