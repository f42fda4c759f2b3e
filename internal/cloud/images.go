package cloud

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/words"
)

// Images describes those of the images that exist, by ID.
func (c *Client) Images(ctx context.Context, ids ...string) (map[string]fleet.Image, error) {
	described, err := c.describeImages(ctx, ids...)
	if err != nil {
		return nil, err
	}
	images := map[string]fleet.Image{}
	for id, image := range described {
		created, err := time.Parse(time.RFC3339, aws.ToString(image.CreationDate))
		if err != nil {
			return nil, wrap(err, "read the creation date of", id)
		}
		images[id] = fleet.Image{
			ID: id, Architecture: string(image.Architecture), Created: created,
			Available: image.State == types.ImageStateAvailable,
		}
	}
	return images, nil
}

func (c *Client) describeImages(ctx context.Context, ids ...string) (map[string]types.Image, error) {
	images := map[string]types.Image{}
	for chunk := range slices.Chunk(ids, valuesPerFilter) {
		// Naming an image that has been deregistered would fail the whole call.
		out, err := c.ec2.DescribeImages(ctx, &ec2.DescribeImagesInput{
			Filters: []types.Filter{{Name: aws.String("image-id"), Values: chunk}}, IncludeDeprecated: aws.Bool(true),
		})
		if err != nil {
			return nil, wrap(err, "read the images", words.Some(chunk))
		}
		for _, image := range out.Images {
			images[aws.ToString(image.ImageId)] = image
		}
	}
	return images, nil
}

// PublishVersion adds a version that is from with another image, and returns its number. A second call with the
// same occasion adds none.
func (c *Client) PublishVersion(ctx context.Context, from fleet.Source, image, occasion string) (string, error) {
	devices, err := c.successorDevices(ctx, from, image)
	if err != nil {
		return "", err
	}
	out, err := c.ec2.CreateLaunchTemplateVersion(ctx, &ec2.CreateLaunchTemplateVersionInput{
		LaunchTemplateId: &from.TemplateID, SourceVersion: &from.Version,
		LaunchTemplateData: &types.RequestLaunchTemplateData{ImageId: &image, BlockDeviceMappings: devices},
		VersionDescription: aws.String(fmt.Sprintf("noderoll: version %s with %s", from.Version, image)),
		ClientToken: aws.String(
			fmt.Sprintf("%x", sha256.Sum256(fmt.Appendln(nil, from.TemplateID, from.Version, image, occasion)))),
	})
	if err != nil {
		return "", wrap(err, "publish a successor of", from.String())
	}
	return strconv.FormatInt(aws.ToInt64(out.LaunchTemplateVersion.VersionNumber), 10), nil
}

// SetDefaultVersion changes what $Default means for a template.
func (c *Client) SetDefaultVersion(ctx context.Context, templateID, version string) error {
	_, err := c.ec2.ModifyLaunchTemplate(ctx, &ec2.ModifyLaunchTemplateInput{
		LaunchTemplateId: &templateID, DefaultVersion: &version,
	})
	return wrap(err, "set the default version of", templateID)
}
