package account

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// Images are EC2's machine images.
type Images struct {
	env         *Environment
	eventBridge *EventBridge
	byID        catalog[ec2types.Image]
}

// Image is a machine image. A launch fails unless its image has been put and is available.
type Image struct {
	// ID defaults to a new one, Owner to this account, Architecture to x86_64 and State to available.
	ID, Name, Owner string
	Architecture    ec2types.ArchitectureValues
	State           ec2types.ImageState
	Age             time.Duration
	Tags            map[string]string
	// Snapshots are keyed by device. The root device is /dev/xvda.
	Snapshots map[string]string
}

// Put adds or replaces an image and returns its id. An image of this account raises an event.
func (s *Images) Put(image Image) string {
	if image.ID == "" {
		image.ID = s.env.newID("ami")
	}
	described := ec2types.Image{
		ImageId: &image.ID, Name: new(cmp.Or(image.Name, image.ID)), OwnerId: new(cmp.Or(image.Owner, s.env.id)),
		Architecture: cmp.Or(image.Architecture, ec2types.ArchitectureValuesX8664),
		State:        cmp.Or(image.State, ec2types.ImageStateAvailable),
		CreationDate: new(s.env.now().Add(-image.Age).Format("2006-01-02T15:04:05.000Z")),
		Tags:         ec2Tags(image.Tags), RootDeviceName: new("/dev/xvda"),
	}
	for _, device := range slices.Sorted(maps.Keys(image.Snapshots)) {
		described.BlockDeviceMappings = append(described.BlockDeviceMappings, ec2types.BlockDeviceMapping{
			DeviceName: &device, Ebs: &ec2types.EbsBlockDevice{SnapshotId: new(image.Snapshots[device])},
		})
	}
	s.byID.put(image.ID, described)
	if *described.OwnerId == s.env.id && described.State != ec2types.ImageStatePending {
		s.eventBridge.emit("aws.ec2", "EC2 AMI State Change", "arn:aws:ec2:"+s.env.region+"::image/"+image.ID,
			detail{"RequestId": s.env.newUUID(), "ImageId": image.ID, "State": described.State, "ErrorMessage": ""})
	}
	return image.ID
}

func ec2Tags(tags map[string]string) []ec2types.Tag {
	var list []ec2types.Tag
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		list = append(list, ec2types.Tag{Key: &key, Value: new(tags[key])})
	}
	return list
}

func (s *Images) describeImages(in *ec2.DescribeImagesInput) (*ec2.DescribeImagesOutput, error) {
	for _, id := range in.ImageIds {
		if _, ok := s.byID.get(id); !ok {
			return nil, refusal("InvalidAMIID.NotFound", "The image id '[%s]' does not exist", id)
		}
	}
	wanted, err := ec2Filter(in.Filters, func(i ec2types.Image) []ec2types.Tag { return i.Tags },
		map[string]func(ec2types.Image) string{
			"image-id":     func(i ec2types.Image) string { return *i.ImageId },
			"name":         func(i ec2types.Image) string { return *i.Name },
			"owner-id":     func(i ec2types.Image) string { return *i.OwnerId },
			"state":        func(i ec2types.Image) string { return string(i.State) },
			"architecture": func(i ec2types.Image) string { return string(i.Architecture) },
		})
	if err != nil {
		return nil, err
	}
	p, err := ec2Paging(in.ImageIds, in.NextToken, in.MaxResults)
	if err != nil {
		return nil, err
	}
	out := &ec2.DescribeImagesOutput{}
	out.Images, out.NextToken, err = page(s.env, s.byID.pick(in.ImageIds), p,
		func(i ec2types.Image) (ec2types.Image, bool) {
			owned := among(in.Owners, *i.OwnerId) || *i.OwnerId == s.env.id && slices.Contains(in.Owners, "self")
			return i, owned && wanted(i) && i.State != ec2types.ImageStateDeregistered
		})
	return out, err
}
