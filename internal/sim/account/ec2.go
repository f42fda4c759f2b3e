package account

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/noderoll/noderoll/internal/sim/wildcard"
)

const (
	maxFilterValues = 200
	// terminatedVisibility is how long EC2 goes on describing a terminated instance.
	terminatedVisibility = time.Hour
)

// ec2Filter makes one test of a request's filters, over tags and the named fields of a resource.
func ec2Filter[T any](filters []ec2types.Filter, tags func(T) []ec2types.Tag, fields map[string]func(T) string) (func(T) bool, error) {
	var tests []func(T) bool
	values := 0
	for _, filter := range filters {
		if values += len(filter.Values); values > maxFilterValues {
			return nil, refusal("FilterLimitExceeded", "The maximum number of filter values specified on a single call is %d", maxFilterValues)
		}
		name, wanted := aws.ToString(filter.Name), anyOf(filter.Values)
		if field, ok := fields[name]; ok {
			tests = append(tests, func(resource T) bool { return wanted(field(resource)) })
			continue
		}
		matches := tagMatcher(name, wanted)
		if matches == nil {
			return nil, unsupported("the filter " + name)
		}
		tests = append(tests, func(resource T) bool {
			return slices.ContainsFunc(tags(resource), func(tag ec2types.Tag) bool { return matches(*tag.Key, *tag.Value) })
		})
	}
	return func(resource T) bool {
		return !slices.ContainsFunc(tests, func(passes func(T) bool) bool { return !passes(resource) })
	}, nil
}

func anyOf(values []string) func(string) bool {
	exact := sets.New(values...)
	patterns := slices.DeleteFunc(slices.Clone(values), func(value string) bool { return !strings.ContainsAny(value, "*?") })
	return func(text string) bool {
		return exact.Has(text) || slices.ContainsFunc(patterns, func(pattern string) bool { return wildcard.Match(pattern, text) })
	}
}

// ec2Paging has no page size unless one is asked for, which a request for particular ids may not do.
func ec2Paging(ids []string, token *string, size *int32) (paging, error) {
	switch {
	case size == nil:
		return paging{token, nil, math.MaxInt32, math.MaxInt32}, nil
	case len(ids) > 0:
		return paging{}, refusal("InvalidParameterCombination", "A list of ids cannot be used with the parameter maxResults")
	case *size < 5:
		return paging{}, invalid("Value ( %d ) for parameter maxResults is invalid. Expecting a value of at least 5.", *size)
	}
	return paging{token, size, 1000, 1000}, nil
}

// machine is what EC2 currently says of an instance's state. It is empty if EC2 does not know the instance.
func (a *Account) machine(i *instance) ec2types.InstanceStateName {
	if !i.gone.IsZero() && a.now().Sub(i.gone) > terminatedVisibility {
		return ""
	}
	seen, _ := i.past.seen(a)
	return seen.Machine
}

func (a *Account) describeMachines(in *ec2.DescribeInstancesInput) (*ec2.DescribeInstancesOutput, error) {
	for _, id := range in.InstanceIds {
		if i, ok := a.instances.get(id); !ok || a.machine(i) == "" {
			return nil, refusal("InvalidInstanceID.NotFound", "The instance ID '%s' does not exist", id)
		}
	}
	wanted, err := ec2Filter(in.Filters, func(i *instance) []ec2types.Tag { return i.tags }, map[string]func(*instance) string{
		"instance-id":         func(i *instance) string { return i.ID },
		"image-id":            func(i *instance) string { return i.ImageID },
		"private-dns-name":    func(i *instance) string { return i.PrivateDNSName },
		"instance-state-name": func(i *instance) string { return string(a.machine(i)) },
	})
	if err != nil {
		return nil, err
	}
	p, err := ec2Paging(in.InstanceIds, in.NextToken, in.MaxResults)
	if err != nil {
		return nil, err
	}
	out := &ec2.DescribeInstancesOutput{}
	out.Reservations, out.NextToken, err = page(a, a.instances.pick(in.InstanceIds), p, func(i *instance) (ec2types.Reservation, bool) {
		if !wanted(i) || a.machine(i) == "" {
			return ec2types.Reservation{}, false
		}
		return ec2types.Reservation{OwnerId: &a.id, Instances: []ec2types.Instance{{
			InstanceId: &i.ID, ImageId: &i.ImageID, InstanceType: ec2types.InstanceType(i.Type), LaunchTime: &i.Launched,
			PrivateIpAddress: &i.PrivateIP, PrivateDnsName: &i.PrivateDNSName, Tags: i.tags,
			Placement: &ec2types.Placement{AvailabilityZone: &i.Zone}, State: &ec2types.InstanceState{Name: a.machine(i)},
		}}}, true
	})
	return out, err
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

// PutImage adds or replaces an image and returns its id. An image of this account raises an event.
func (a *Account) PutImage(image Image) string {
	if image.ID == "" {
		image.ID = a.newID("ami")
	}
	described := ec2types.Image{
		ImageId: &image.ID, Name: new(cmp.Or(image.Name, image.ID)), OwnerId: new(cmp.Or(image.Owner, a.id)),
		Architecture: cmp.Or(image.Architecture, ec2types.ArchitectureValuesX8664),
		State:        cmp.Or(image.State, ec2types.ImageStateAvailable),
		CreationDate: new(a.now().Add(-image.Age).Format("2006-01-02T15:04:05.000Z")),
		Tags:         ec2Tags(image.Tags), RootDeviceName: new("/dev/xvda"),
	}
	for _, device := range slices.Sorted(maps.Keys(image.Snapshots)) {
		described.BlockDeviceMappings = append(described.BlockDeviceMappings, ec2types.BlockDeviceMapping{
			DeviceName: &device, Ebs: &ec2types.EbsBlockDevice{SnapshotId: new(image.Snapshots[device])},
		})
	}
	a.images.put(image.ID, described)
	if *described.OwnerId == a.id && described.State != ec2types.ImageStatePending {
		a.emit("aws.ec2", "EC2 AMI State Change", "arn:aws:ec2:"+a.region+"::image/"+image.ID,
			detail{"RequestId": a.newUUID(), "ImageId": image.ID, "State": described.State, "ErrorMessage": ""})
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

func (a *Account) describeImages(in *ec2.DescribeImagesInput) (*ec2.DescribeImagesOutput, error) {
	for _, id := range in.ImageIds {
		if _, ok := a.images.get(id); !ok {
			return nil, refusal("InvalidAMIID.NotFound", "The image id '[%s]' does not exist", id)
		}
	}
	wanted, err := ec2Filter(in.Filters, func(i ec2types.Image) []ec2types.Tag { return i.Tags }, map[string]func(ec2types.Image) string{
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
	out.Images, out.NextToken, err = page(a, a.images.pick(in.ImageIds), p, func(i ec2types.Image) (ec2types.Image, bool) {
		owned := among(in.Owners, *i.OwnerId) || *i.OwnerId == a.id && slices.Contains(in.Owners, "self")
		return i, owned && wanted(i) && i.State != ec2types.ImageStateDeregistered
	})
	return out, err
}
