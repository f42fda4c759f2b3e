package account

import (
	"encoding/base64"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// LaunchTemplates are EC2's launch templates.
type LaunchTemplates struct {
	env        *Environment
	ssm        *SSM
	cloudTrail *CloudTrail
	byName     catalog[*template]
}

// TemplateData is the content of a launch template version.
type TemplateData struct {
	// ImageID is an image's id or resolve:ssm:<parameter>.
	ImageID      string
	InstanceType string
	// UserData is plain text.
	UserData       string
	SecurityGroups []string
	InstanceTags   map[string]string
}

func (d TemplateData) request() *ec2types.RequestLaunchTemplateData {
	data := &ec2types.RequestLaunchTemplateData{
		ImageId: optional(d.ImageID), InstanceType: ec2types.InstanceType(d.InstanceType),
		SecurityGroupIds: d.SecurityGroups,
		UserData:         optional(base64.StdEncoding.EncodeToString([]byte(d.UserData))),
	}
	if len(d.InstanceTags) > 0 {
		data.TagSpecifications = []ec2types.LaunchTemplateTagSpecificationRequest{
			{ResourceType: ec2types.ResourceTypeInstance, Tags: ec2Tags(d.InstanceTags)},
		}
	}
	return data
}

type template struct {
	id, name       string
	versions       []ec2types.LaunchTemplateVersion
	defaultVersion int
	byClientToken  map[string]int
	tags           map[string]string
}

// Create adds a launch template whose version 1 is the default, and returns its id.
func (s *LaunchTemplates) Create(name string, data TemplateData) (string, error) {
	out, err := s.createLaunchTemplate(&ec2.CreateLaunchTemplateInput{
		LaunchTemplateName: &name, LaunchTemplateData: data.request(),
	})
	if err != nil {
		return "", err
	}
	return *out.LaunchTemplate.LaunchTemplateId, nil
}

// Tag sets a template's tags, which only IAM reads.
func (s *LaunchTemplates) Tag(name string, tags map[string]string) error {
	t, err := s.find(nil, &name)
	if err == nil {
		t.tags = tags
	}
	return err
}

func (s *LaunchTemplates) find(id, name *string) (*template, error) {
	if id != nil {
		for _, t := range s.byName.all {
			if t.id == *id {
				return t, nil
			}
		}
		return nil, refusal("InvalidLaunchTemplateId.NotFound",
			"The specified launch template, with template ID %s, does not exist.", *id)
	}
	if t, ok := s.byName.get(aws.ToString(name)); ok {
		return t, nil
	}
	return nil, refusal("InvalidLaunchTemplateName.NotFoundException",
		"The specified launch template, with template name %s, does not exist.", aws.ToString(name))
}

// requestedTemplate finds the template of an EC2 call, which may name it in only one way.
func (s *LaunchTemplates) requestedTemplate(id, name *string) (*template, error) {
	if id != nil && name != nil {
		return nil, refusal("InvalidParameterCombination",
			"Specify either the launch template ID or the name, but not both.")
	}
	return s.find(id, name)
}

func (t *template) describe() ec2types.LaunchTemplate {
	return ec2types.LaunchTemplate{
		LaunchTemplateId: &t.id, LaunchTemplateName: &t.name, CreateTime: t.versions[0].CreateTime,
		DefaultVersionNumber: new(int64(t.defaultVersion)), LatestVersionNumber: new(int64(len(t.versions))),
	}
}

func (s *LaunchTemplates) describeLaunchTemplates(
	in *ec2.DescribeLaunchTemplatesInput,
) (*ec2.DescribeLaunchTemplatesOutput, error) {
	for _, id := range in.LaunchTemplateIds {
		if _, err := s.find(&id, nil); err != nil {
			return nil, err
		}
	}
	for _, name := range in.LaunchTemplateNames {
		if _, err := s.find(nil, &name); err != nil {
			return nil, err
		}
	}
	wanted, err := ec2Filter(in.Filters, func(*template) []ec2types.Tag { return nil },
		map[string]func(*template) string{"launch-template-name": func(t *template) string { return t.name }})
	if err != nil {
		return nil, err
	}
	out := &ec2.DescribeLaunchTemplatesOutput{}
	out.LaunchTemplates, out.NextToken, err = page(s.env, s.byName.pick(in.LaunchTemplateNames), paging{
		in.NextToken, in.MaxResults, 200, 200,
	},
		func(t *template) (ec2types.LaunchTemplate, bool) {
			return t.describe(), among(in.LaunchTemplateIds, t.id) && wanted(t)
		})
	return out, err
}

func (s *LaunchTemplates) createLaunchTemplate(
	in *ec2.CreateLaunchTemplateInput,
) (*ec2.CreateLaunchTemplateOutput, error) {
	name := aws.ToString(in.LaunchTemplateName)
	if _, exists := s.byName.get(name); exists {
		return nil, refusal("InvalidLaunchTemplateName.AlreadyExistsException",
			"Launch template name %s already in use.", name)
	}
	t := &template{id: s.env.newID("lt"), name: name, defaultVersion: 1, byClientToken: map[string]int{}}
	if err := s.addVersion(t, &ec2.CreateLaunchTemplateVersionInput{
		LaunchTemplateData: in.LaunchTemplateData,
	}); err != nil {
		return nil, err
	}
	s.byName.put(name, t)
	return &ec2.CreateLaunchTemplateOutput{LaunchTemplate: new(t.describe())}, nil
}

// deleteLaunchTemplate does not mind a group that uses the template, and nor does EC2.
func (s *LaunchTemplates) deleteLaunchTemplate(
	in *ec2.DeleteLaunchTemplateInput,
) (*ec2.DeleteLaunchTemplateOutput, error) {
	doomed, err := s.requestedTemplate(in.LaunchTemplateId, in.LaunchTemplateName)
	if err != nil {
		return nil, err
	}
	var rest catalog[*template]
	for _, t := range s.byName.all {
		if t != doomed {
			rest.put(t.name, t)
		}
	}
	s.byName = rest
	return &ec2.DeleteLaunchTemplateOutput{LaunchTemplate: new(doomed.describe())}, nil
}
