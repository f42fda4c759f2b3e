package account

import (
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// AddVersion adds a version that is the latest one with the fields that changes sets, and returns its number.
func (s *LaunchTemplates) AddVersion(template string, changes TemplateData) (int, error) {
	out, err := s.createLaunchTemplateVersion(&ec2.CreateLaunchTemplateVersionInput{
		LaunchTemplateName: &template, SourceVersion: new("$Latest"), LaunchTemplateData: changes.request(),
	})
	if err != nil {
		return 0, err
	}
	return int(*out.LaunchTemplateVersion.VersionNumber), nil
}

// SetDefaultVersion changes what $Default means for a template.
func (s *LaunchTemplates) SetDefaultVersion(template string, version int) error {
	_, err := s.modifyLaunchTemplate(&ec2.ModifyLaunchTemplateInput{
		LaunchTemplateName: &template, DefaultVersion: new(strconv.Itoa(version)),
	})
	return err
}

// Images gives the image of each version of a template, and the number of its default.
func (s *LaunchTemplates) Images(name string) (images []string, defaultVersion int) {
	t, ok := s.byName.get(name)
	if !ok {
		return nil, 0
	}
	for _, version := range t.versions {
		images = append(images, aws.ToString(version.LaunchTemplateData.ImageId))
	}
	return images, t.defaultVersion
}

func (t *template) number(version string) (int, error) {
	switch version {
	case "", "$Default":
		return t.defaultVersion, nil
	case "$Latest":
		return len(t.versions), nil
	}
	number, err := strconv.Atoi(version)
	if err != nil || number < 1 || number > len(t.versions) {
		return 0, refusal("InvalidLaunchTemplateId.VersionNotFound",
			"Could not find launch template version %s for template %s.", version, t.id)
	}
	return number, nil
}

func (t *template) describeVersion(number int) ec2types.LaunchTemplateVersion {
	version := t.versions[number-1]
	version.DefaultVersion = new(number == t.defaultVersion)
	return version
}

func (s *LaunchTemplates) addVersion(t *template, in *ec2.CreateLaunchTemplateVersionInput) error {
	var source, data *ec2types.ResponseLaunchTemplateData
	if in.SourceVersion != nil {
		number, err := t.number(*in.SourceVersion)
		if err != nil {
			return err
		}
		if err := overlay(&source, t.versions[number-1].LaunchTemplateData); err != nil {
			return err
		}
		// Snapshots are not inherited.
		for _, device := range source.BlockDeviceMappings {
			if device.Ebs != nil {
				device.Ebs.SnapshotId = nil
			}
		}
	}
	if err := overlay(&data, source, in.LaunchTemplateData); err != nil {
		return err
	}
	t.versions = append(t.versions, ec2types.LaunchTemplateVersion{
		LaunchTemplateId: &t.id, LaunchTemplateName: &t.name, VersionNumber: new(int64(len(t.versions) + 1)),
		VersionDescription: in.VersionDescription, CreateTime: new(s.env.now()), LaunchTemplateData: data,
	})
	return nil
}

func (s *LaunchTemplates) createLaunchTemplateVersion(
	in *ec2.CreateLaunchTemplateVersionInput,
) (*ec2.CreateLaunchTemplateVersionOutput, error) {
	t, err := s.requestedTemplate(in.LaunchTemplateId, in.LaunchTemplateName)
	if err != nil {
		return nil, err
	}
	number, repeated := t.byClientToken[aws.ToString(in.ClientToken)]
	if !repeated {
		if err := s.addVersion(t, in); err != nil {
			return nil, err
		}
		if number = len(t.versions); in.ClientToken != nil {
			t.byClientToken[*in.ClientToken] = number
		}
		s.cloudTrail.record("ec2", "CreateLaunchTemplateVersion", detail{
			"CreateLaunchTemplateVersionRequest": detail{"LaunchTemplateId": t.id},
		},
			detail{
				"CreateLaunchTemplateVersionResponse": detail{
					"launchTemplateVersion": detail{"launchTemplateId": t.id, "versionNumber": number},
				},
			})
	}
	return &ec2.CreateLaunchTemplateVersionOutput{LaunchTemplateVersion: new(t.describeVersion(number))}, nil
}

func (s *LaunchTemplates) modifyLaunchTemplate(
	in *ec2.ModifyLaunchTemplateInput,
) (*ec2.ModifyLaunchTemplateOutput, error) {
	t, err := s.requestedTemplate(in.LaunchTemplateId, in.LaunchTemplateName)
	if err != nil {
		return nil, err
	}
	number, err := t.number(aws.ToString(in.DefaultVersion))
	if err != nil {
		return nil, err
	}
	t.defaultVersion = number
	s.cloudTrail.record("ec2", "ModifyLaunchTemplate", detail{
		"ModifyLaunchTemplateRequest": detail{"LaunchTemplateId": t.id},
	},
		detail{"ModifyLaunchTemplateResponse": detail{"launchTemplate": detail{"launchTemplateId": t.id}}})
	return &ec2.ModifyLaunchTemplateOutput{LaunchTemplate: new(t.describe())}, nil
}

func (s *LaunchTemplates) requestedVersions(
	in *ec2.DescribeLaunchTemplateVersionsInput,
) ([]ec2types.LaunchTemplateVersion, error) {
	if len(in.Filters) > 0 || in.MinVersion != nil || in.MaxVersion != nil {
		return nil, unsupported("filters or ranges of launch template versions")
	}
	t, err := s.requestedTemplate(in.LaunchTemplateId, in.LaunchTemplateName)
	if err != nil {
		return nil, err
	}
	numbers := make([]int, len(in.Versions))
	for n, version := range in.Versions {
		if numbers[n], err = t.number(version); err != nil {
			return nil, err
		}
	}
	var versions []ec2types.LaunchTemplateVersion
	for number := len(t.versions); number > 0; number-- {
		if len(numbers) == 0 || slices.Contains(numbers, number) {
			versions = append(versions, t.describeVersion(number))
		}
	}
	return versions, nil
}

func (s *LaunchTemplates) describeLaunchTemplateVersions(
	in *ec2.DescribeLaunchTemplateVersionsInput,
) (*ec2.DescribeLaunchTemplateVersionsOutput, error) {
	versions, err := s.requestedVersions(in)
	if err != nil {
		return nil, err
	}
	for n, version := range versions {
		if data := *version.LaunchTemplateData; aws.ToBool(in.ResolveAlias) && data.ImageId != nil {
			imageID, err := s.resolveImage(*data.ImageId)
			if err != nil {
				return nil, err
			}
			data.ImageId, versions[n].LaunchTemplateData = &imageID, &data
		}
	}
	out := &ec2.DescribeLaunchTemplateVersionsOutput{}
	out.LaunchTemplateVersions, out.NextToken, err = page(s.env, versions, paging{
		in.NextToken, in.MaxResults, 200, 200,
	}, itself)
	return out, err
}

const aliasPrefix = "resolve:ssm:"

// aliasesResolvedBy lists the parameters that EC2 reads with the caller's permissions.
func (s *LaunchTemplates) aliasesResolvedBy(in *ec2.DescribeLaunchTemplateVersionsInput) []string {
	versions, _ := s.requestedVersions(in) // a bad request resolves nothing, and is refused later
	var names []string
	for _, version := range versions {
		if name, ok := strings.CutPrefix(aws.ToString(version.LaunchTemplateData.ImageId), aliasPrefix); ok &&
			aws.ToBool(in.ResolveAlias) {
			names = append(names, name)
		}
	}
	return names
}

func (s *LaunchTemplates) resolveImage(reference string) (string, error) {
	name, ok := strings.CutPrefix(reference, aliasPrefix)
	if !ok {
		return reference, nil
	}
	parameter, err := s.ssm.parameter(name)
	if err != nil {
		return "", refusal("SsmInvalidParameter", "The following SSM parameter cannot be resolved: %s", name)
	}
	return *parameter.Value, nil
}
