package cloud

import (
	"fmt"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/sim/account"
)

func TestAPublishedVersionKeepsEverySnapshotButTheOldImages(t *testing.T) {
	volume := func(name, snapshot string, size *int32) blockDevice {
		return blockDevice{DeviceName: &name, Ebs: &types.LaunchTemplateEbsBlockDeviceRequest{
			SnapshotId: &snapshot, VolumeSize: size, VolumeType: types.VolumeTypeGp3,
		}}
	}
	for name, c := range map[string]struct {
		image, want string
		formerState types.ImageState
	}{
		"upgrade": {image: "ami-new", want: "xvda::20 xvdb::0 xvdf:snap-cache:0"},
		"revert": {
			image: "ami-old", want: "xvda:snap-root:20 xvdb:snap-data:0 xvdc:snap-dropped:0 xvdf:snap-cache:0",
		},
		"upgrade from a deregistered image": {
			image: "ami-new", formerState: types.ImageStateDeregistered,
			want: "xvda::20 xvdb:snap-data:0 xvdc:snap-dropped:0 xvdf:snap-cache:0",
		},
	} {
		f := newFixture(t)
		f.Account.Images.Put(account.Image{ID: "ami-old", State: c.formerState, Snapshots: map[string]string{
			"/dev/xvda": "snap-root", "/dev/xvdb": "snap-data", "/dev/xvdc": "snap-dropped",
		}})
		f.Account.Images.Put(account.Image{ID: "ami-new", Snapshots: map[string]string{"/dev/xvda": "snap-1", "/dev/xvdb": "snap-2"}})
		created, err := f.ec2.CreateLaunchTemplate(t.Context(), &ec2.CreateLaunchTemplateInput{
			LaunchTemplateName: new("cached"), LaunchTemplateData: &types.RequestLaunchTemplateData{
				ImageId: new("ami-old"), BlockDeviceMappings: []blockDevice{
					volume("/dev/xvda", "snap-root", aws.Int32(20)), volume("/dev/xvdb", "snap-data", nil),
					volume("/dev/xvdc", "snap-dropped", nil), volume("/dev/xvdf", "snap-cache", nil),
				},
			},
		})
		f.must(err)
		source := fleet.Source{TemplateID: *created.LaunchTemplate.LaunchTemplateId, Version: "1"}
		source.Version, err = f.PublishVersion(t.Context(), source, c.image, name)
		f.must(err)
		published, err := f.version(t.Context(), templateVersion{source.TemplateID, source.Version})
		f.must(err)
		var got []string
		for _, d := range published.LaunchTemplateData.BlockDeviceMappings {
			got = append(got, fmt.Sprintf("%s:%s:%d",
				strings.TrimPrefix(*d.DeviceName, "/dev/"), aws.ToString(d.Ebs.SnapshotId), aws.ToInt32(d.Ebs.VolumeSize)))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
