package cloud

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/lists"
)

// templateVersion is the key of a version, whose data never changes.
type templateVersion struct{ id, number string }

// changesTo lists the steps to the current version from each other version of its template that a member runs.
func changesTo(current fleet.Source, group *fleet.Group) (changes []fleet.VersionChange) {
	for _, instances := range [][]fleet.Instance{group.Instances, group.Warm} {
		for i := range instances {
			if has := &instances[i].Source; has.TemplateID == current.TemplateID && has.Version != current.Version {
				change := fleet.VersionChange{TemplateID: has.TemplateID, From: has.Version, To: current.Version}
				changes = lists.With(changes, change)
			}
		}
	}
	return changes
}

// readTogether remembers, with one call, the versions that it takes to compare the changes. A version that has been
// deleted fails that call for all, which are then left to be read one by one.
func (c *Client) readTogether(ctx context.Context, current fleet.Source, changes []fleet.VersionChange) error {
	numbers := []string{current.Version}
	for _, change := range changes {
		if _, compared := c.differences.get(change); !compared {
			numbers = append(numbers, change.From)
		}
	}
	numbers = slices.DeleteFunc(numbers, func(number string) bool {
		_, known := c.versions.get(templateVersion{current.TemplateID, number})
		return known
	})
	if len(numbers) < 2 {
		return nil
	}
	out, err := c.ec2.DescribeLaunchTemplateVersions(ctx, &ec2.DescribeLaunchTemplateVersionsInput{
		LaunchTemplateId: &current.TemplateID, Versions: numbers,
	})
	if noSuchVersion(err) {
		return nil
	}
	if err != nil {
		return err
	}
	for _, read := range out.LaunchTemplateVersions {
		if read.LaunchTemplateData != nil {
			c.versions.set(templateVersion{current.TemplateID, strconv.FormatInt(aws.ToInt64(read.VersionNumber), 10)}, &read)
		}
	}
	return nil
}

func noSuchVersion(err error) bool {
	return answered(err, "InvalidLaunchTemplateId.VersionNotFound", "")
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
) error {
	for _, change := range changesTo(current, group) {
		fields, err := c.differences.getOr(change, func() ([]string, error) { return c.compare(ctx, change) })
		if err != nil {
			return err
		}
		if fields != nil {
			target.Differences[change] = fields
		}
	}
	return nil
}

// compare is nil if the old version has been deleted.
func (c *Client) compare(ctx context.Context, change fleet.VersionChange) ([]string, error) {
	old, err := c.version(ctx, templateVersion{change.TemplateID, change.From})
	if noSuchVersion(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read launch template %s version %s: %w", change.TemplateID, change.From, err)
	}
	current, err := c.version(ctx, templateVersion{change.TemplateID, change.To})
	if err != nil {
		return nil, err
	}
	return differingFields(old.LaunchTemplateData, current.LaunchTemplateData), nil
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
