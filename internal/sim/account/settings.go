package account

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
)

func (a *Account) createGroup(in *autoscaling.CreateAutoScalingGroupInput) (*autoscaling.CreateAutoScalingGroupOutput, error) {
	name := aws.ToString(in.AutoScalingGroupName)
	if _, err := a.group(&name); err == nil {
		return nil, refusal("AlreadyExists", "AutoScalingGroup by this name already exists - A group with the name %s already exists", name)
	}
	g := &group{name: name, perZone: map[string]int{}, AutoScalingGroup: astypes.AutoScalingGroup{
		AutoScalingGroupName: &name,
		AutoScalingGroupARN:  new(a.groupARN(a.newUUID(), name)),
		CreatedTime:          new(a.now()),
		DefaultCooldown:      aws.Int32(300),
		HealthCheckType:      new("EC2"),
		TerminationPolicies:  []string{"Default"},
		LoadBalancerNames:    in.LoadBalancerNames,
		TargetGroupARNs:      in.TargetGroupARNs,
	}}
	// Every setting that an update takes has the same name and type in a create.
	var settings autoscaling.UpdateAutoScalingGroupInput
	if err := overlay(&settings, in); err != nil {
		return nil, err
	}
	if err := a.configure(g, &settings); err != nil {
		return nil, err
	}
	for _, reference := range g.balancerReferences() {
		if _, ok := a.balancer(reference); !ok {
			return nil, invalid("Provided load balancer or target group %s is not valid.", reference)
		}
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
	a.groups.put(name, g)
	a.changed(g)
	return &autoscaling.CreateAutoScalingGroupOutput{}, nil
}

func (a *Account) updateGroup(in *autoscaling.UpdateAutoScalingGroupInput) (*autoscaling.UpdateAutoScalingGroupOutput, error) {
	g, err := a.changeableGroup(in.AutoScalingGroupName)
	if err != nil {
		return nil, err
	}
	if err := a.configure(g, in); err != nil {
		return nil, err
	}
	a.changed(g)
	a.trail("autoscaling", "UpdateAutoScalingGroup", parametersOf(in), nil)
	return &autoscaling.UpdateAutoScalingGroupOutput{}, nil
}

// configure applies the settings that are given: all of them, or none.
func (a *Account) configure(g *group, in *autoscaling.UpdateAutoScalingGroupInput) error {
	next := g.AutoScalingGroup
	least, most := aws.ToInt32(cmp.Or(in.MinSize, g.MinSize)), aws.ToInt32(cmp.Or(in.MaxSize, g.MaxSize))
	desired := *cmp.Or(in.DesiredCapacity, new(min(max(int32(g.desired()), least), most)))
	if least < 0 || least > most {
		return invalid("Max bound, %d, must be greater than or equal to min bound, %d", most, least)
	}
	if desired < least || desired > most {
		return invalid("Desired capacity:%d must be between the specified min size:%d and max size:%d", desired, least, most)
	}
	if g.DesiredCapacity != nil {
		a.noteChange(g, fmt.Sprintf("a user request update of AutoScalingGroup constraints to min: %d, max: %d, desired: %d",
			least, most, desired), int(desired))
	}
	next.MinSize, next.MaxSize, next.DesiredCapacity = &least, &most, &desired
	if err := a.configureSource(&next, in); err != nil {
		return err
	}
	if len(in.AvailabilityZones) > 0 {
		next.AvailabilityZones = in.AvailabilityZones
	} else if in.VPCZoneIdentifier != nil {
		// Subnets are not simulated: each stands for the next zone.
		next.AvailabilityZones = a.zones()[:min(strings.Count(*in.VPCZoneIdentifier, ",")+1, len(a.zones()))]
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

// configureSource sets what the group launches from.
func (a *Account) configureSource(next *astypes.AutoScalingGroup, in *autoscaling.UpdateAutoScalingGroupInput) (err error) {
	name, single, mixed := in.LaunchConfigurationName, in.LaunchTemplate, in.MixedInstancesPolicy
	switch {
	case name != nil && single == nil && mixed == nil:
		if _, ok := a.configurations.get(*name); !ok {
			return invalid("Launch configuration name not found - A launch configuration with the name: %s does not exist", *name)
		}
	case name == nil && single != nil && mixed == nil:
		single, err = a.completeReference(single)
	case name == nil && single == nil && mixed != nil:
		mixed, err = a.completePolicy(*mixed, next.MixedInstancesPolicy)
	case name == nil && single == nil && (next.LaunchConfigurationName != nil || next.LaunchTemplate != nil || next.MixedInstancesPolicy != nil):
		return nil
	default:
		return invalid("Valid requests must contain either LaunchTemplate, LaunchConfigurationName or MixedInstancesPolicy parameter.")
	}
	next.LaunchConfigurationName, next.LaunchTemplate, next.MixedInstancesPolicy = name, single, mixed
	return err
}

// completeReference checks a reference to a template and gives it both id and name.
func (a *Account) completeReference(given *astypes.LaunchTemplateSpecification) (*astypes.LaunchTemplateSpecification, error) {
	t, err := a.template(given.LaunchTemplateId, given.LaunchTemplateName)
	if err == nil {
		_, err = t.number(aws.ToString(given.Version))
	}
	if err != nil {
		return nil, invalid("You must use a valid fully-formed launch template. %v", err)
	}
	return &astypes.LaunchTemplateSpecification{LaunchTemplateId: &t.id, LaunchTemplateName: &t.name, Version: given.Version}, nil
}

// completePolicy checks a mixed policy, taking the parts that it leaves out from the old one.
func (a *Account) completePolicy(policy astypes.MixedInstancesPolicy, old *astypes.MixedInstancesPolicy) (*astypes.MixedInstancesPolicy, error) {
	var launch astypes.LaunchTemplate
	if old != nil {
		launch = *old.LaunchTemplate
		policy.InstancesDistribution = cmp.Or(policy.InstancesDistribution, old.InstancesDistribution)
	}
	var err error
	given := cmp.Or(policy.LaunchTemplate, &astypes.LaunchTemplate{})
	if given.LaunchTemplateSpecification != nil || old == nil {
		reference := cmp.Or(given.LaunchTemplateSpecification, &astypes.LaunchTemplateSpecification{})
		if launch.LaunchTemplateSpecification, err = a.completeReference(reference); err != nil {
			return nil, err
		}
	}
	if given.Overrides != nil {
		launch.Overrides = slices.Clone(given.Overrides)
	}
	for n, override := range given.Overrides {
		if weight, err := strconv.Atoi(*cmp.Or(override.WeightedCapacity, new("1"))); err != nil || weight < 1 || weight > 999 {
			return nil, invalid("WeightedCapacity must be between 1 and 999.")
		}
		if override.LaunchTemplateSpecification != nil {
			if launch.Overrides[n].LaunchTemplateSpecification, err = a.completeReference(override.LaunchTemplateSpecification); err != nil {
				return nil, err
			}
		}
	}
	policy.LaunchTemplate = &launch
	return &policy, nil
}

func (a *Account) setDesiredCapacity(in *autoscaling.SetDesiredCapacityInput) (*autoscaling.SetDesiredCapacityOutput, error) {
	g, err := a.changeableGroup(in.AutoScalingGroupName)
	if err != nil {
		return nil, err
	}
	desired := int(aws.ToInt32(in.DesiredCapacity))
	if desired > g.maxSize() {
		return nil, invalid("New SetDesiredCapacity value %d is above max value %d for the AutoScalingGroup.", desired, g.maxSize())
	}
	if desired < g.minSize() {
		return nil, invalid("New SetDesiredCapacity value %d is below min value %d for the AutoScalingGroup.", desired, g.minSize())
	}
	a.noteChange(g, "a user request explicitly set group desired capacity", desired)
	a.resize(g, desired)
	return &autoscaling.SetDesiredCapacityOutput{}, nil
}

func (a *Account) deleteGroup(in *autoscaling.DeleteAutoScalingGroupInput) (*autoscaling.DeleteAutoScalingGroupOutput, error) {
	g, err := a.changeableGroup(in.AutoScalingGroupName)
	if err != nil {
		return nil, err
	}
	if !g.empty() && !aws.ToBool(in.ForceDelete) {
		return nil, refusal("ResourceInUse", "You cannot delete an AutoScalingGroup while there are instances still in the group.")
	}
	g.Status, g.MinSize, g.MaxSize = new("Delete in progress"), aws.Int32(0), aws.Int32(0)
	a.resize(g, 0)
	for _, i := range g.members {
		if i.listed() {
			a.terminate(i, Ending{Reason: GroupDeleted}, "instance "+i.ID+" was taken out of service because its group was deleted.")
		}
	}
	a.finishDeleting(g)
	return &autoscaling.DeleteAutoScalingGroupOutput{}, nil
}

func (g *group) empty() bool {
	return g.counts.Pending+g.counts.InService+g.counts.Standby+g.counts.Terminating == 0
}

func (a *Account) finishDeleting(g *group) {
	if g.Status != nil && g.empty() {
		g.deleted = true
		g.past.record(a, nil)
	}
}
