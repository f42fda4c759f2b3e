package cloud

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/noderoll/noderoll/internal/fleet"
)

// Templates are some groups' launch templates at one moment.
type Templates struct {
	client *Client
	byName map[string]types.LaunchTemplate
	// images holds what each resolve:ssm: alias stands for.
	images memory[string, string]
}

// templateVersion is the key of a version, whose data never changes.
type templateVersion struct{ id, number string }

// Templates reads which version is the latest and which the default, with one call for up to 200 templates.
func (c *Client) Templates(ctx context.Context, groups ...*fleet.Group) (*Templates, error) {
	var names []string
	for _, group := range groups {
		for _, source := range group.Spec.Sources() {
			if source.Configuration == "" {
				names = append(names, source.TemplateName)
			}
		}
	}
	slices.Sort(names)
	t := &Templates{client: c, byName: map[string]types.LaunchTemplate{}}
	for chunk := range slices.Chunk(slices.Compact(names), valuesPerFilter) {
		// With a filter, one template that has been deleted does not fail the call for all.
		pages := ec2.NewDescribeLaunchTemplatesPaginator(c.ec2, &ec2.DescribeLaunchTemplatesInput{
			Filters: []types.Filter{{Name: aws.String("launch-template-name"), Values: chunk}},
		})
		for pages.HasMorePages() {
			page, err := pages.NextPage(ctx)
			if err != nil {
				return nil, fmt.Errorf("read launch templates: %w", err)
			}
			for _, template := range page.LaunchTemplates {
				t.byName[aws.ToString(template.LaunchTemplateName)] = template
			}
		}
	}
	return t, nil
}

// Target is Templates.Target, for one group.
func (c *Client) Target(ctx context.Context, group *fleet.Group) (fleet.Target, error) {
	templates, err := c.Templates(ctx, group)
	if err != nil {
		return fleet.Target{}, err
	}
	return templates.Target(ctx, group)
}

// Target resolves what the group would launch now: $Latest, $Default and resolve:ssm: included.
func (t *Templates) Target(ctx context.Context, group *fleet.Group) (fleet.Target, error) {
	target := fleet.Target{Differences: map[fleet.VersionChange][]string{}}
	resolved := map[fleet.Source]fleet.Source{}
	for _, source := range group.Spec.Sources() {
		resolved[source] = source
		if source.Configuration != "" {
			continue
		}
		current, version, err := t.resolve(ctx, source)
		if err != nil {
			return target, fmt.Errorf("resolve %s of %s: %w", source, group.Name, err)
		}
		resolved[source] = current
		if created := aws.ToTime(version.CreateTime); created.After(target.Created) {
			target.Created = created
		}
		if err := t.client.addDifferences(ctx, &target, group, current, version.LaunchTemplateData); err != nil {
			return target, err
		}
	}
	target.Source = resolved[group.Spec.Source]
	for _, o := range group.Spec.Overrides {
		target.Overrides = append(target.Overrides, fleet.Override{Type: o.Type, Source: resolved[o.Source]})
	}
	return target, nil
}

// ErrNoTemplate means that a successful read found no such launch template.
var ErrNoTemplate = errors.New("no such launch template")

func (t *Templates) resolve(
	ctx context.Context, source fleet.Source,
) (current fleet.Source, read *types.LaunchTemplateVersion, err error) {
	template, exists := t.byName[source.TemplateName]
	current = source
	current.TemplateID = aws.ToString(template.LaunchTemplateId)
	switch {
	case !exists || cmp.Or(source.TemplateID, current.TemplateID) != current.TemplateID:
		return current, nil, fmt.Errorf("%w: %s", ErrNoTemplate, cmp.Or(source.TemplateID, source.TemplateName))
	case source.Version == "$Latest":
		current.Version = strconv.FormatInt(aws.ToInt64(template.LatestVersionNumber), 10)
	case source.Version == "$Default", source.Version == "":
		current.Version = strconv.FormatInt(aws.ToInt64(template.DefaultVersionNumber), 10)
	}
	version := templateVersion{current.TemplateID, current.Version}
	if read, err = t.client.version(ctx, version); err != nil {
		return current, nil, err
	}
	current.Image = cmp.Or(source.Image, aws.ToString(read.LaunchTemplateData.ImageId))
	if source.Image == "" && strings.HasPrefix(current.Image, "resolve:ssm:") {
		current.Image, err = t.images.getOr(current.Image, func() (string, error) {
			resolved, err := t.client.readVersion(ctx, version, true)
			if err != nil {
				return "", err
			}
			return aws.ToString(resolved.LaunchTemplateData.ImageId), nil
		})
	}
	if err == nil && current.Image != "" && !strings.HasPrefix(current.Image, "ami-") {
		err = fmt.Errorf("its image %s is not an AMI ID", current.Image)
	}
	return current, read, err
}

func (c *Client) version(ctx context.Context, version templateVersion) (*types.LaunchTemplateVersion, error) {
	return c.versions.getOr(version, func() (*types.LaunchTemplateVersion, error) {
		return c.readVersion(ctx, version, false)
	})
}

func (c *Client) readVersion(
	ctx context.Context, version templateVersion, resolveAlias bool,
) (*types.LaunchTemplateVersion, error) {
	out, err := c.ec2.DescribeLaunchTemplateVersions(ctx, &ec2.DescribeLaunchTemplateVersionsInput{
		LaunchTemplateId: &version.id, Versions: []string{version.number}, ResolveAlias: &resolveAlias,
	})
	if err != nil {
		return nil, err
	}
	if len(out.LaunchTemplateVersions) != 1 || out.LaunchTemplateVersions[0].LaunchTemplateData == nil {
		return nil, fmt.Errorf("EC2 lists %d such versions", len(out.LaunchTemplateVersions))
	}
	return &out.LaunchTemplateVersions[0], nil
}

// addDifferences compares each version that a member runs with the current one. Versions never change, so each
// pair is compared once.
func (c *Client) addDifferences(
	ctx context.Context, target *fleet.Target, group *fleet.Group, current fleet.Source,
	data *types.ResponseLaunchTemplateData,
) error {
	for _, instance := range slices.Concat(group.Instances, group.Warm) {
		if instance.Source.TemplateID != current.TemplateID || instance.Source.Version == current.Version {
			continue
		}
		change := fleet.VersionChange{TemplateID: current.TemplateID, From: instance.Source.Version, To: current.Version}
		fields, err := c.differences.getOr(change, func() ([]string, error) {
			old, err := c.version(ctx, templateVersion{change.TemplateID, change.From})
			if answered(err, "InvalidLaunchTemplateId.VersionNotFound", "") {
				return nil, nil
			}
			if err != nil {
				return nil, fmt.Errorf("read %s: %w", instance.Source, err)
			}
			return differingFields(old.LaunchTemplateData, data), nil
		})
		if err != nil {
			return err
		}
		if fields != nil {
			target.Differences[change] = fields
		}
	}
	return nil
}

// differingFields walks the SDK's struct, so that a field which EC2 adds later is compared too. It is never nil.
func differingFields(old, current *types.ResponseLaunchTemplateData) []string {
	fields := []string{}
	a, b := reflect.ValueOf(old).Elem(), reflect.ValueOf(current).Elem()
	for i := range a.NumField() {
		field := a.Type().Field(i)
		if field.IsExported() && field.Name != "ImageId" &&
			!reflect.DeepEqual(a.Field(i).Interface(), b.Field(i).Interface()) {
			fields = append(fields, field.Name)
		}
	}
	return fields
}
