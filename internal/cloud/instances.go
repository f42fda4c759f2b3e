package cloud

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/noderoll/noderoll/internal/fleet"
)

const (
	valuesPerFilter   = 200
	upgradeManagerTag = "upgrademgr.keikoproj.io/state"
)

// instanceFacts are what Auto Scaling does not say of an instance.
type instanceFacts struct {
	image, vpc, address  string
	launchedAt           time.Time
	leftByUpgradeManager bool
	// ended goes out of date, so it is used only fresh from a read.
	ended bool
}

// AddFacts adds each group's warm instances, and gives every instance its image and launch time. It asks EC2 only about
// those that it has not described before.
func (c *Client) AddFacts(ctx context.Context, groups ...*fleet.Group) error {
	// A warm instance gets a new launch time when it is taken into service, so its facts are remembered apart.
	members := map[string][]fleet.Instance{}
	for _, group := range groups {
		var err error
		if group.WarmPool != nil {
			if group.Warm, err = c.warmInstances(ctx, group.Name); err != nil {
				return err
			}
		}
		members["group "+group.Name], members["warm pool "+group.Name] = group.Instances, group.Warm
	}
	var unknown []string
	for _, name := range slices.Sorted(maps.Keys(members)) {
		known, _ := c.facts.get(name)
		for _, instance := range members[name] {
			if _, ok := known[instance.ID]; !ok && !instance.State.Leaving() {
				unknown = append(unknown, instance.ID)
			}
		}
	}
	fresh, err := c.readFacts(ctx, unknown)
	if err != nil {
		return err
	}
	for name, instances := range members {
		known, _ := c.facts.get(name)
		facts := make(map[string]instanceFacts, len(instances))
		for i := range instances {
			if f := cmp.Or(known[instances[i].ID], fresh[instances[i].ID]); f != (instanceFacts{}) {
				facts[instances[i].ID] = f
				f.addTo(&instances[i])
			}
		}
		c.facts.set(name, facts)
	}
	return nil
}

func (c *Client) readFacts(ctx context.Context, ids []string) (map[string]instanceFacts, error) {
	chunks := slices.Collect(slices.Chunk(ids, valuesPerFilter))
	described := make([][]types.Instance, len(chunks))
	err := c.each(ctx, len(chunks), func(ctx context.Context, i int) (err error) {
		described[i], err = c.describeInstances(ctx, "instance-id", chunks[i]...)
		return err
	})
	facts := map[string]instanceFacts{}
	for _, instances := range described {
		for i := range instances {
			facts[aws.ToString(instances[i].InstanceId)] = toFacts(&instances[i])
		}
	}
	return facts, err
}

func (f instanceFacts) addTo(instance *fleet.Instance) {
	// Auto Scaling names an image only after an override or a root volume swap, and is then the one to believe.
	instance.Source.Image = cmp.Or(instance.Source.Image, f.image)
	instance.LaunchedAt, instance.Address, instance.VPC = f.launchedAt, f.address, f.vpc
	instance.LeftByUpgradeManager = f.leftByUpgradeManager
}

// Machines describes those of the instances that EC2 lists, by ID.
func (c *Client) Machines(ctx context.Context, ids []string) (map[string]fleet.Machine, error) {
	facts, err := c.readFacts(ctx, ids)
	machines := map[string]fleet.Machine{}
	for id, f := range facts {
		machines[id] = fleet.Machine{Image: f.image, Ended: f.ended}
	}
	return machines, err
}

// SameImage finds an instance's image, and every instance that runs it. The image is empty if the instance is unknown.
func (c *Client) SameImage(ctx context.Context, instance string) (image string, ids []string, err error) {
	found, err := c.describeInstances(ctx, "instance-id", instance)
	if err != nil || len(found) == 0 {
		return "", nil, err
	}
	image = aws.ToString(found[0].ImageId)
	found, err = c.describeInstances(ctx, "image-id", image)
	for i := range found {
		ids = append(ids, aws.ToString(found[i].InstanceId))
	}
	return image, ids, err
}

// describeInstances uses a filter, because naming an instance that EC2 does not list yet fails the whole call.
func (c *Client) describeInstances(ctx context.Context, filter string, values ...string) ([]types.Instance, error) {
	input := &ec2.DescribeInstancesInput{Filters: []types.Filter{{Name: &filter, Values: values}}}
	var instances []types.Instance
	for pages := ec2.NewDescribeInstancesPaginator(c.ec2, input); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, fmt.Errorf("read EC2 instances: %w", err)
		}
		for _, reservation := range page.Reservations {
			instances = append(instances, reservation.Instances...)
		}
	}
	return instances, nil
}

func toFacts(instance *types.Instance) instanceFacts {
	return instanceFacts{
		image:      aws.ToString(instance.ImageId),
		address:    aws.ToString(instance.PrivateIpAddress),
		vpc:        aws.ToString(instance.VpcId),
		launchedAt: aws.ToTime(instance.LaunchTime),
		ended: instance.State != nil && (instance.State.Name == types.InstanceStateNameShuttingDown ||
			instance.State.Name == types.InstanceStateNameTerminated),
		leftByUpgradeManager: slices.ContainsFunc(instance.Tags, func(tag types.Tag) bool {
			return aws.ToString(tag.Key) == upgradeManagerTag
		}),
	}
}
