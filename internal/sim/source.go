package sim

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/noderoll/noderoll/internal/sim/account"
	"github.com/noderoll/noderoll/internal/sim/scenario"
)

// The instance types of a mixed policy. Any other group has only the first.
const (
	firstType  = "m6i.2xlarge"
	secondType = "m6a.2xlarge"
)

// source is what a group launches from. A source remembers what has been published, and so knows which instances are
// outdated without asking the product.
type source struct {
	account *account.Account
	spec    scenario.Group
	// parameter is the alias's, if the image has one.
	parameter string
	// lines holds the history of the first type and, in a mixed policy, of the second.
	lines []*line
}

// line is a launch template, or a series of launch configurations.
type line struct {
	name, instanceType string
	// versions holds version n at index n-1.
	versions []content
	// inUse is the version that the group launches.
	inUse int
	// wanted is what an instance launched now would have.
	wanted content
}

// content is all that tells one version from another.
type content struct{ image, team string }

// publish makes the group launch another image, in the way that its scenario says.
func (s *source) publish(image string) error {
	next := content{image: image, team: s.lines[0].wanted.team}
	switch {
	case s.spec.Change == scenario.NewOverride:
		return s.add(s.lines[1], next, true)
	case s.parameter != "":
		s.account.SSM.PutParameter(s.parameter, image)
		s.lines[0].wanted = next
		return nil
	}
	return s.addToAll(next, true)
}

// revert makes the group launch the first version again. Under $Latest that takes a new version.
func (s *source) revert() error {
	var errs []error
	for _, l := range s.lines {
		switch {
		case s.spec.Version != scenario.Latest || s.spec.Launch == scenario.Configuration:
			errs = append(errs, s.use(l, 1))
		case l.versions[l.inUse-1] == l.versions[0]:
			errs = append(errs, s.use(l, l.inUse))
		default:
			errs = append(errs, s.add(l, l.versions[0], true))
		}
	}
	return errors.Join(errs...)
}

func (s *source) addToAll(next content, use bool) error {
	var errs []error
	for _, l := range s.lines {
		errs = append(errs, s.add(l, next, use))
	}
	return errors.Join(errs...)
}

func (s *source) add(l *line, next content, use bool) (err error) {
	l.versions = append(l.versions, next)
	data := account.TemplateData{
		ImageID: next.image, InstanceType: l.instanceType, InstanceTags: map[string]string{"team": next.team},
	}
	if s.parameter != "" {
		data.ImageID = "resolve:ssm:" + s.parameter
	}
	switch {
	case s.spec.Launch == scenario.Configuration:
		s.account.LaunchConfigurations.Create(l.configuration(len(l.versions)), next.image, l.instanceType)
	case len(l.versions) == 1:
		_, err = s.account.LaunchTemplates.Create(l.name, data)
		err = errors.Join(err, s.account.LaunchTemplates.Tag(l.name, map[string]string{
			"noderoll.io/cluster": ClusterName,
		}))
	default:
		_, err = s.account.LaunchTemplates.AddVersion(l.name, data)
	}
	if err != nil || !use {
		return err
	}
	return s.use(l, len(l.versions))
}

func (s *source) use(l *line, version int) error {
	l.inUse, l.wanted = version, l.versions[version-1]
	if s.parameter != "" {
		s.account.SSM.PutParameter(s.parameter, l.wanted.image)
	}
	if s.spec.Version == scenario.Default {
		return s.account.LaunchTemplates.SetDefaultVersion(l.name, version)
	}
	return nil
}

func (l *line) configuration(version int) string { return fmt.Sprintf("%s-%d", l.name, version) }

// settings is the update that makes the group launch what is in use.
func (s *source) settings() *autoscaling.UpdateAutoScalingGroupInput {
	update := &autoscaling.UpdateAutoScalingGroupInput{AutoScalingGroupName: &s.spec.Name}
	first := s.lines[0]
	switch s.spec.Launch {
	case scenario.Configuration:
		update.LaunchConfigurationName = new(first.configuration(first.inUse))
	case scenario.Mixed:
		var firstWeight, secondWeight *string
		if s.spec.HasWeights() {
			firstWeight, secondWeight = new(strconv.Itoa(weightsOf(s.spec)[0])), new(strconv.Itoa(weightsOf(s.spec)[1]))
		}
		update.MixedInstancesPolicy = &astypes.MixedInstancesPolicy{LaunchTemplate: &astypes.LaunchTemplate{
			LaunchTemplateSpecification: s.reference(first),
			Overrides: []astypes.LaunchTemplateOverrides{
				{InstanceType: new(firstType), WeightedCapacity: firstWeight},
				{
					InstanceType: new(secondType), WeightedCapacity: secondWeight,
					LaunchTemplateSpecification: s.reference(s.lines[1]),
				},
			},
		}}
	default:
		update.LaunchTemplate = s.reference(first)
	}
	return update
}

func (s *source) reference(l *line) *astypes.LaunchTemplateSpecification {
	version := string(s.spec.Version)
	if s.spec.Version == scenario.Pinned {
		version = strconv.Itoa(l.inUse)
	}
	return &astypes.LaunchTemplateSpecification{LaunchTemplateName: &l.name, Version: &version}
}

// firstInstances are of version 1, and take the types in turn.
func (s *source) firstInstances() []account.Running {
	running := make([]account.Running, s.spec.Nodes)
	for i := range running {
		l := s.lines[i%len(s.lines)]
		running[i] = account.Running{
			Count: 1, Age: s.spec.Age.Duration, Version: 1, ImageID: l.versions[0].image, Type: l.instanceType,
		}
		if s.spec.Launch == scenario.Configuration {
			running[i].LaunchConfiguration = l.configuration(1)
		}
	}
	return running
}

func (s *source) lineOf(instance account.Instance) *line {
	if instance.Type == secondType && len(s.lines) > 1 {
		return s.lines[1]
	}
	return s.lines[0]
}

// differs reports whether an instance has other content than one of its type would get now.
func (s *source) differs(instance account.Instance, ignoreTags bool) bool {
	l := s.lineOf(instance)
	retagged := instance.TemplateVersion > 0 && l.versions[instance.TemplateVersion-1].team != l.wanted.team
	return instance.ImageID != l.wanted.image || retagged && !ignoreTags
}

// followTemplate takes in the versions that noderoll has published or made the default.
func (g *group) followTemplate() {
	l := g.source.lines[0]
	if g.enrolled.Image == nil || g.Launch != scenario.Template || g.Version == scenario.Pinned {
		return
	}
	images, inUse := g.source.account.LaunchTemplates.Images(l.name)
	for _, image := range images[len(l.versions):] {
		l.versions = append(l.versions, content{image: image, team: l.wanted.team})
	}
	if l.inUse = inUse; g.Version == scenario.Latest {
		l.inUse = len(images)
	}
	l.wanted = l.versions[l.inUse-1]
}
