package cloud

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/noderoll/noderoll/internal/fleet"
)

// Templates are some groups' launch templates and launch configurations at one moment.
type Templates struct {
	client         *Client
	byName         map[string]types.LaunchTemplate
	configurations configurations
	// images holds what each resolve:ssm: alias stands for.
	images memory[string, string]
}

// Templates reads which version is the latest and which the default, with one call for up to 200 templates.
func (c *Client) Templates(ctx context.Context, groups ...*fleet.Group) (*Templates, error) {
	var names, configurationNames []string
	for _, group := range groups {
		for _, source := range group.Spec.Sources() {
			if source.Configuration == "" {
				names = append(names, source.TemplateName)
			} else {
				configurationNames = append(configurationNames, source.Configuration)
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
	t.configurations = c.readConfigurations(ctx, configurationNames)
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
		current, created, err := t.resolve(ctx, group, source)
		if err != nil {
			return target, fmt.Errorf("resolve %s of %s: %w", source, group.Name, err)
		}
		resolved[source] = current
		if created.After(target.Created) {
			target.Created = created
		}
		if err := t.client.addDifferences(ctx, &target, group, current); err != nil {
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
	ctx context.Context, group *fleet.Group, source fleet.Source,
) (current fleet.Source, created time.Time, err error) {
	if source.Configuration != "" {
		return t.configurations.resolve(source)
	}
	template, exists := t.byName[source.TemplateName]
	current = source
	current.TemplateID = aws.ToString(template.LaunchTemplateId)
	switch {
	case !exists || cmp.Or(source.TemplateID, current.TemplateID) != current.TemplateID:
		return current, created, fmt.Errorf("%w: %s", ErrNoTemplate, cmp.Or(source.TemplateID, source.TemplateName))
	case source.Version == "$Latest":
		current.Version = strconv.FormatInt(aws.ToInt64(template.LatestVersionNumber), 10)
	case source.Version == "$Default", source.Version == "":
		current.Version = strconv.FormatInt(aws.ToInt64(template.DefaultVersionNumber), 10)
	}
	if err := t.client.readTogether(ctx, current, changesTo(current, group)); err != nil {
		return current, created, err
	}
	version := templateVersion{current.TemplateID, current.Version}
	read, err := t.client.version(ctx, version)
	if err != nil {
		return current, created, err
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
	return current, aws.ToTime(read.CreateTime), err
}
