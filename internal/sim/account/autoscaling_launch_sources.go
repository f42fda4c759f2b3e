package account

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// launchSources resolves a group's launch template, mixed instances policy or launch configuration.
type launchSources struct {
	env            *Environment
	templates      *LaunchTemplates
	configurations *LaunchConfigurations
	images         *Images
}

// configure sets what the group launches from.
func (s *launchSources) configure(
	next *astypes.AutoScalingGroup, in *autoscaling.UpdateAutoScalingGroupInput,
) (err error) {
	name, single, mixed := in.LaunchConfigurationName, in.LaunchTemplate, in.MixedInstancesPolicy
	switch {
	case name != nil && single == nil && mixed == nil:
		if _, ok := s.configurations.byName.get(*name); !ok {
			return invalid("Launch configuration name not found - "+
				"A launch configuration with the name: %s does not exist", *name)
		}
	case name == nil && single != nil && mixed == nil:
		single, err = s.completeReference(single)
	case name == nil && single == nil && mixed != nil:
		mixed, err = s.completePolicy(*mixed, next.MixedInstancesPolicy)
	case name == nil && single == nil &&
		(next.LaunchConfigurationName != nil || next.LaunchTemplate != nil || next.MixedInstancesPolicy != nil):
		return nil
	default:
		return invalid("Valid requests must contain either LaunchTemplate, " +
			"LaunchConfigurationName or MixedInstancesPolicy parameter.")
	}
	next.LaunchConfigurationName, next.LaunchTemplate, next.MixedInstancesPolicy = name, single, mixed
	return err
}

// completeReference checks a reference to a template and gives it both id and name.
func (s *launchSources) completeReference(
	given *astypes.LaunchTemplateSpecification,
) (*astypes.LaunchTemplateSpecification, error) {
	t, err := s.templates.find(given.LaunchTemplateId, given.LaunchTemplateName)
	if err == nil {
		_, err = t.number(aws.ToString(given.Version))
	}
	if err != nil {
		return nil, invalid("You must use a valid fully-formed launch template. %v", err)
	}
	return &astypes.LaunchTemplateSpecification{
		LaunchTemplateId: &t.id, LaunchTemplateName: &t.name, Version: given.Version,
	}, nil
}

// completePolicy checks a mixed policy, and takes the parts that are left out from the old policy.
func (s *launchSources) completePolicy(
	policy astypes.MixedInstancesPolicy, old *astypes.MixedInstancesPolicy,
) (*astypes.MixedInstancesPolicy, error) {
	var launch astypes.LaunchTemplate
	if old != nil {
		launch = *old.LaunchTemplate
		policy.InstancesDistribution = cmp.Or(policy.InstancesDistribution, old.InstancesDistribution)
	}
	var err error
	given := cmp.Or(policy.LaunchTemplate, &astypes.LaunchTemplate{})
	if given.LaunchTemplateSpecification != nil || old == nil {
		reference := cmp.Or(given.LaunchTemplateSpecification, &astypes.LaunchTemplateSpecification{})
		if launch.LaunchTemplateSpecification, err = s.completeReference(reference); err != nil {
			return nil, err
		}
	}
	if given.Overrides != nil {
		launch.Overrides = slices.Clone(given.Overrides)
	}
	for n, override := range given.Overrides {
		if weight, err := strconv.Atoi(*cmp.Or(override.WeightedCapacity, new("1"))); err != nil || weight < 1 ||
			weight > 999 {
			return nil, invalid("WeightedCapacity must be between 1 and 999.")
		}
		if override.LaunchTemplateSpecification != nil {
			launch.Overrides[n].LaunchTemplateSpecification, err = s.completeReference(
				override.LaunchTemplateSpecification)
			if err != nil {
				return nil, err
			}
		}
	}
	policy.LaunchTemplate = &launch
	return &policy, nil
}

// newInstance works out what the group would launch now, except where wanted says otherwise.
func (s *launchSources) newInstance(g *group, wanted Running) (*instance, error) {
	i := &instance{env: s.env, group: g, Instance: Instance{
		Group: g.name, Weight: 1, Protected: aws.ToBool(g.NewInstancesProtectedFromScaleIn),
	}}
	i.setTag("aws:autoscaling:groupName", g.name)
	if name := cmp.Or(wanted.LaunchConfiguration, aws.ToString(g.LaunchConfigurationName)); name != "" {
		configuration, ok := s.configurations.byName.get(name)
		if !ok {
			return nil, fmt.Errorf("launch configuration %s does not exist", name)
		}
		i.LaunchConfiguration, i.ImageID, i.Type = name, *configuration.ImageId, *configuration.InstanceType
	} else if err := s.applyTemplate(i, wanted); err != nil {
		return nil, err
	}
	for _, tag := range g.Tags {
		if aws.ToBool(tag.PropagateAtLaunch) {
			i.setTag(*tag.Key, *tag.Value)
		}
	}
	imageID, err := s.templates.resolveImage(cmp.Or(wanted.ImageID, i.ImageID))
	if err != nil {
		return nil, err
	}
	if image, ok := s.images.byID.get(imageID); !ok || image.State != ec2types.ImageStateAvailable {
		//nolint:staticcheck // AWS's wording
		return nil, errors.New("The image id '[" + imageID + "]' does not exist or is not available")
	}
	i.ImageID, i.Type = imageID, cmp.Or(wanted.Type, i.Type)
	return i, nil
}

func (s *launchSources) applyTemplate(i *instance, wanted Running) error {
	override := s.chooseOverride(i.group, wanted.Type)
	reference := cmp.Or(override.LaunchTemplateSpecification, i.group.baseTemplate())
	t, err := s.templates.find(reference.LaunchTemplateId, reference.LaunchTemplateName)
	if err != nil {
		return err
	}
	version := aws.ToString(reference.Version)
	if wanted.Version != 0 {
		version = strconv.Itoa(wanted.Version)
	}
	number, err := t.number(version)
	if err != nil {
		return err
	}
	data := t.versions[number-1].LaunchTemplateData
	i.TemplateID, i.TemplateName, i.TemplateVersion = t.id, t.name, number
	i.ImageID, i.imageOverridden = aws.ToString(cmp.Or(override.ImageId, data.ImageId)), override.ImageId != nil
	i.Type = cmp.Or(aws.ToString(override.InstanceType), string(data.InstanceType))
	if i.weighted = override.WeightedCapacity != nil; i.weighted {
		i.Weight, _ = strconv.Atoi(*override.WeightedCapacity) // checked when the policy was set
	}
	i.setTag("aws:ec2launchtemplate:id", t.id)
	i.setTag("aws:ec2launchtemplate:version", strconv.Itoa(number))
	for _, specification := range data.TagSpecifications {
		if specification.ResourceType == ec2types.ResourceTypeInstance {
			for _, tag := range specification.Tags {
				i.setTag(aws.ToString(tag.Key), aws.ToString(tag.Value))
			}
		}
	}
	return nil
}

// chooseOverride picks the override of the wanted type, or else any: AWS chooses by price and spare capacity.
func (s *launchSources) chooseOverride(g *group, instanceType string) astypes.LaunchTemplateOverrides {
	if g.MixedInstancesPolicy == nil || len(g.MixedInstancesPolicy.LaunchTemplate.Overrides) == 0 {
		return astypes.LaunchTemplateOverrides{}
	}
	overrides := g.MixedInstancesPolicy.LaunchTemplate.Overrides
	for _, override := range overrides {
		if instanceType != "" && aws.ToString(override.InstanceType) == instanceType {
			return override
		}
	}
	return overrides[s.env.random.IntN(len(overrides))]
}
