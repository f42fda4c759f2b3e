package cloud

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/noderoll/noderoll/internal/fleet"
)

// blockDevice is a launch template's mapping of one device.
type blockDevice = types.LaunchTemplateBlockDeviceMappingRequest

// successorDevices lists the block devices of a version that is from with another image. EC2 copies a source version
// without its snapshots, so they must be given again. The list is nil if there is no snapshot to lose.
func (c *Client) successorDevices(ctx context.Context, from fleet.Source, image string) ([]blockDevice, error) {
	version, err := c.version(ctx, templateVersion{from.TemplateID, from.Version})
	if err != nil {
		return nil, wrap(err, "read", from.String())
	}
	// The SDK's request and response types have the same fields, so a field that EC2 adds later is copied too.
	var devices []blockDevice
	text, err := json.Marshal(version.LaunchTemplateData.BlockDeviceMappings)
	if err == nil {
		err = json.Unmarshal(text, &devices)
	}
	if err != nil || !slices.ContainsFunc(devices, hasSnapshot) {
		return nil, wrap(err, "copy the block devices of", from.String())
	}
	former := aws.ToString(version.LaunchTemplateData.ImageId)
	if former == image {
		return devices, nil
	}
	images, err := c.describeImages(ctx, former, image)
	if err != nil {
		return nil, err
	}
	return withoutImageSnapshots(devices, images[former], images[image]), nil
}

func hasSnapshot(d blockDevice) bool { return d.Ebs != nil && d.Ebs.SnapshotId != nil }

// withoutImageSnapshots drops the snapshots that belong to the former image, or a new node would boot the old system
// under the new image's name. The console copies them into a template. The former image is zero once deregistered.
func withoutImageSnapshots(devices []blockDevice, former, next types.Image) []blockDevice {
	var kept []blockDevice
	for _, d := range devices {
		name := aws.ToString(d.DeviceName)
		isRoot := name == aws.ToString(former.RootDeviceName) || name == aws.ToString(next.RootDeviceName)
		if hasSnapshot(d) && (isRoot || *d.Ebs.SnapshotId == snapshotOf(former, name)) {
			d.Ebs.SnapshotId = nil
			// A volume needs a size or a snapshot, and a mapping needs some setting.
			if d.Ebs.VolumeSize == nil && snapshotOf(next, name) == "" ||
				*d.Ebs == (types.LaunchTemplateEbsBlockDeviceRequest{}) {
				continue
			}
		}
		kept = append(kept, d)
	}
	return kept
}

func snapshotOf(image types.Image, device string) string {
	for _, mapping := range image.BlockDeviceMappings {
		if aws.ToString(mapping.DeviceName) == device && mapping.Ebs != nil {
			return aws.ToString(mapping.Ebs.SnapshotId)
		}
	}
	return ""
}
