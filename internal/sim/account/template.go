package account

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

const aliasPrefix = "resolve:ssm:"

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
		ImageId: optional(d.ImageID), InstanceType: ec2types.InstanceType(d.InstanceType), SecurityGroupIds: d.SecurityGroups,
		UserData: optional(base64.StdEncoding.EncodeToString([]byte(d.UserData))),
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

// CreateTemplate adds a launch template whose version 1 is the default, and returns its id.
func (a *Account) CreateTemplate(name string, data TemplateData) (string, error) {
	out, err := a.createTemplate(&ec2.CreateLaunchTemplateInput{LaunchTemplateName: &name, LaunchTemplateData: data.request()})
	if err != nil {
		return "", err
	}
	return *out.LaunchTemplate.LaunchTemplateId, nil
}

// AddVersion adds a version that is the latest one with the fields that changes sets, and returns its number.
func (a *Account) AddVersion(template string, changes TemplateData) (int, error) {
	out, err := a.createVersion(&ec2.CreateLaunchTemplateVersionInput{
		LaunchTemplateName: &template, SourceVersion: new("$Latest"), LaunchTemplateData: changes.request(),
	})
	if err != nil {
		return 0, err
	}
	return int(*out.LaunchTemplateVersion.VersionNumber), nil
}

// SetDefaultVersion changes what $Default means for a template.
func (a *Account) SetDefaultVersion(template string, version int) error {
	return a.Do(&ec2.ModifyLaunchTemplateInput{LaunchTemplateName: &template, DefaultVersion: new(strconv.Itoa(version))})
}

// TagTemplate sets a template's tags, which only IAM reads.
func (a *Account) TagTemplate(name string, tags map[string]string) error {
	t, err := a.template(nil, &name)
	if err == nil {
		t.tags = tags
	}
	return err
}

// TemplateImages gives the image of each version of a template, and the number of its default.
func (a *Account) TemplateImages(name string) (images []string, defaultVersion int) {
	t, ok := a.templates.get(name)
	if !ok {
		return nil, 0
	}
	for _, version := range t.versions {
		images = append(images, aws.ToString(version.LaunchTemplateData.ImageId))
	}
	return images, t.defaultVersion
}

func (a *Account) template(id, name *string) (*template, error) {
	if id != nil {
		for _, t := range a.templates.all {
			if t.id == *id {
				return t, nil
			}
		}
		return nil, refusal("InvalidLaunchTemplateId.NotFound", "The specified launch template, with template ID %s, does not exist.", *id)
	}
	if t, ok := a.templates.get(aws.ToString(name)); ok {
		return t, nil
	}
	return nil, refusal("InvalidLaunchTemplateName.NotFoundException",
		"The specified launch template, with template name %s, does not exist.", aws.ToString(name))
}

// requestedTemplate finds the template of an EC2 call, which may name it in only one way.
func (a *Account) requestedTemplate(id, name *string) (*template, error) {
	if id != nil && name != nil {
		return nil, refusal("InvalidParameterCombination", "Specify either the launch template ID or the name, but not both.")
	}
	return a.template(id, name)
}

func (a *Account) templatePermission(action string, id, name *string) []Permission {
	keys := map[string][]string{}
	if t, err := a.template(id, name); err == nil {
		id = &t.id
		for key, value := range t.tags {
			keys["aws:ResourceTag/"+key] = []string{value}
		}
	}
	return []Permission{{action, a.ARN("ec2", "launch-template/"+aws.ToString(id)), keys}}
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
		return 0, refusal("InvalidLaunchTemplateId.VersionNotFound", "Could not find launch template version %s for template %s.", version, t.id)
	}
	return number, nil
}

func (t *template) describe() ec2types.LaunchTemplate {
	return ec2types.LaunchTemplate{
		LaunchTemplateId: &t.id, LaunchTemplateName: &t.name, CreateTime: t.versions[0].CreateTime,
		DefaultVersionNumber: new(int64(t.defaultVersion)), LatestVersionNumber: new(int64(len(t.versions))),
	}
}

func (t *template) describeVersion(number int) ec2types.LaunchTemplateVersion {
	version := t.versions[number-1]
	version.DefaultVersion = new(number == t.defaultVersion)
	return version
}

func (a *Account) addVersion(t *template, in *ec2.CreateLaunchTemplateVersionInput) error {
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
		VersionDescription: in.VersionDescription, CreateTime: new(a.now()), LaunchTemplateData: data,
	})
	return nil
}

// overlay fills a struct from others whose fields have the same names. The last to set a field wins.
func overlay(into any, layers ...any) error {
	merged := map[string]json.RawMessage{}
	for _, layer := range layers {
		var fields map[string]json.RawMessage
		if err := json.Unmarshal(mustJSON(layer), &fields); err != nil {
			return fmt.Errorf("read %T: %w", layer, err)
		}
		maps.DeleteFunc(fields, func(_ string, value json.RawMessage) bool { return string(value) == "null" || string(value) == `""` })
		maps.Copy(merged, fields)
	}
	return json.Unmarshal(mustJSON(merged), into)
}

func (a *Account) createVersion(in *ec2.CreateLaunchTemplateVersionInput) (*ec2.CreateLaunchTemplateVersionOutput, error) {
	t, err := a.requestedTemplate(in.LaunchTemplateId, in.LaunchTemplateName)
	if err != nil {
		return nil, err
	}
	number, repeated := t.byClientToken[aws.ToString(in.ClientToken)]
	if !repeated {
		if err := a.addVersion(t, in); err != nil {
			return nil, err
		}
		if number = len(t.versions); in.ClientToken != nil {
			t.byClientToken[*in.ClientToken] = number
		}
		a.trail("ec2", "CreateLaunchTemplateVersion", detail{"CreateLaunchTemplateVersionRequest": detail{"LaunchTemplateId": t.id}},
			detail{"CreateLaunchTemplateVersionResponse": detail{"launchTemplateVersion": detail{"launchTemplateId": t.id, "versionNumber": number}}})
	}
	return &ec2.CreateLaunchTemplateVersionOutput{LaunchTemplateVersion: new(t.describeVersion(number))}, nil
}

func (a *Account) modifyTemplate(in *ec2.ModifyLaunchTemplateInput) (*ec2.ModifyLaunchTemplateOutput, error) {
	t, err := a.requestedTemplate(in.LaunchTemplateId, in.LaunchTemplateName)
	if err != nil {
		return nil, err
	}
	number, err := t.number(aws.ToString(in.DefaultVersion))
	if err != nil {
		return nil, err
	}
	t.defaultVersion = number
	a.trail("ec2", "ModifyLaunchTemplate", detail{"ModifyLaunchTemplateRequest": detail{"LaunchTemplateId": t.id}},
		detail{"ModifyLaunchTemplateResponse": detail{"launchTemplate": detail{"launchTemplateId": t.id}}})
	return &ec2.ModifyLaunchTemplateOutput{LaunchTemplate: new(t.describe())}, nil
}

func (a *Account) describeTemplates(in *ec2.DescribeLaunchTemplatesInput) (*ec2.DescribeLaunchTemplatesOutput, error) {
	for _, id := range in.LaunchTemplateIds {
		if _, err := a.template(&id, nil); err != nil {
			return nil, err
		}
	}
	for _, name := range in.LaunchTemplateNames {
		if _, err := a.template(nil, &name); err != nil {
			return nil, err
		}
	}
	wanted, err := ec2Filter(in.Filters, func(*template) []ec2types.Tag { return nil },
		map[string]func(*template) string{"launch-template-name": func(t *template) string { return t.name }})
	if err != nil {
		return nil, err
	}
	out := &ec2.DescribeLaunchTemplatesOutput{}
	out.LaunchTemplates, out.NextToken, err = page(a, a.templates.pick(in.LaunchTemplateNames), paging{in.NextToken, in.MaxResults, 200, 200},
		func(t *template) (ec2types.LaunchTemplate, bool) {
			return t.describe(), among(in.LaunchTemplateIds, t.id) && wanted(t)
		})
	return out, err
}

func (a *Account) requestedVersions(in *ec2.DescribeLaunchTemplateVersionsInput) ([]ec2types.LaunchTemplateVersion, error) {
	if len(in.Filters) > 0 || in.MinVersion != nil || in.MaxVersion != nil {
		return nil, unsupported("filters or ranges of launch template versions")
	}
	t, err := a.requestedTemplate(in.LaunchTemplateId, in.LaunchTemplateName)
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

func (a *Account) describeVersions(in *ec2.DescribeLaunchTemplateVersionsInput) (*ec2.DescribeLaunchTemplateVersionsOutput, error) {
	versions, err := a.requestedVersions(in)
	if err != nil {
		return nil, err
	}
	for n, version := range versions {
		if data := *version.LaunchTemplateData; aws.ToBool(in.ResolveAlias) && data.ImageId != nil {
			imageID, err := a.resolveImage(*data.ImageId)
			if err != nil {
				return nil, err
			}
			data.ImageId, versions[n].LaunchTemplateData = &imageID, &data
		}
	}
	out := &ec2.DescribeLaunchTemplateVersionsOutput{}
	out.LaunchTemplateVersions, out.NextToken, err = page(a, versions, paging{in.NextToken, in.MaxResults, 200, 200}, itself)
	return out, err
}

// aliasesResolvedBy lists the parameters that EC2 reads with the caller's permissions.
func (a *Account) aliasesResolvedBy(in *ec2.DescribeLaunchTemplateVersionsInput) []string {
	versions, _ := a.requestedVersions(in) // a bad request resolves nothing, and is refused later
	var names []string
	for _, version := range versions {
		if name, ok := strings.CutPrefix(aws.ToString(version.LaunchTemplateData.ImageId), aliasPrefix); ok && aws.ToBool(in.ResolveAlias) {
			names = append(names, name)
		}
	}
	return names
}

func (a *Account) resolveImage(reference string) (string, error) {
	name, ok := strings.CutPrefix(reference, aliasPrefix)
	if !ok {
		return reference, nil
	}
	parameter, err := a.parameter(name)
	if err != nil {
		return "", refusal("SsmInvalidParameter", "The following SSM parameter cannot be resolved: %s", name)
	}
	return *parameter.Value, nil
}
