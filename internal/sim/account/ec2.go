package account

import (
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// EC2 holds every instance that the account has ever had.
type EC2 struct {
	env         *Environment
	eventBridge *EventBridge
	instances   catalog[*instance]
}

// terminatedVisibility is how long EC2 goes on describing a terminated instance.
const terminatedVisibility = time.Hour

// Instance finds an instance, even one that is long gone.
func (s *EC2) Instance(id string) (Instance, bool) {
	if i, ok := s.instances.get(id); ok {
		return i.Instance, true
	}
	return Instance{}, false
}

func (s *EC2) withInstance(id string, do func(*instance)) error {
	i, ok := s.instances.get(id)
	if !ok {
		return fmt.Errorf("no instance %q", id)
	}
	do(i)
	return nil
}

func (s *EC2) identify(i *instance) {
	n := len(s.instances.all)
	x, y, z := n/250/256, n/250%256, n%250+4
	for taken := i.ID == ""; taken; _, taken = s.instances.get(i.ID) {
		i.ID = s.env.newID("i")
	}
	i.PrivateIP = fmt.Sprintf("10.%d.%d.%d", x, y, z)
	i.PrivateDNSName = fmt.Sprintf("ip-10-%d-%d-%d.%s.compute.internal", x, y, z, s.env.region)
	s.instances.put(i.ID, i)
	i.count(+1)
	i.past.record(s.env, i.Instance)
}

func (s *EC2) atInstanceQuota() bool {
	if s.env.Faults.InstanceQuota == 0 {
		return false
	}
	running := 0
	for _, i := range s.instances.all {
		if i.Alive() {
			running++
		}
	}
	return running >= s.env.Faults.InstanceQuota
}

// seenByEC2 is what EC2 currently says of an instance's state, or empty if EC2 does not know the instance.
func (i *instance) seenByEC2() ec2types.InstanceStateName {
	if !i.gone.IsZero() && i.env.now().Sub(i.gone) > terminatedVisibility {
		return ""
	}
	seen, _ := i.past.seen(i.env)
	return seen.Machine
}

func (s *EC2) describeInstances(in *ec2.DescribeInstancesInput) (*ec2.DescribeInstancesOutput, error) {
	for _, id := range in.InstanceIds {
		if i, ok := s.instances.get(id); !ok || i.seenByEC2() == "" {
			return nil, refusal("InvalidInstanceID.NotFound", "The instance ID '%s' does not exist", id)
		}
	}
	wanted, err := ec2Filter(in.Filters, func(i *instance) []ec2types.Tag { return i.tags },
		map[string]func(*instance) string{
			"instance-id":         func(i *instance) string { return i.ID },
			"image-id":            func(i *instance) string { return i.ImageID },
			"private-dns-name":    func(i *instance) string { return i.PrivateDNSName },
			"instance-state-name": func(i *instance) string { return string(i.seenByEC2()) },
		})
	if err != nil {
		return nil, err
	}
	p, err := ec2Paging(in.InstanceIds, in.NextToken, in.MaxResults)
	if err != nil {
		return nil, err
	}
	out := &ec2.DescribeInstancesOutput{}
	out.Reservations, out.NextToken, err = page(s.env, s.instances.pick(in.InstanceIds), p,
		func(i *instance) (ec2types.Reservation, bool) {
			if !wanted(i) || i.seenByEC2() == "" {
				return ec2types.Reservation{}, false
			}
			return ec2types.Reservation{OwnerId: &s.env.id, Instances: []ec2types.Instance{{
				InstanceId: &i.ID, ImageId: &i.ImageID, InstanceType: ec2types.InstanceType(i.Type),
				LaunchTime:       &i.Launched,
				PrivateIpAddress: &i.PrivateIP, PrivateDnsName: &i.PrivateDNSName, Tags: i.tags,
				Placement: &ec2types.Placement{AvailabilityZone: &i.Zone},
				State:     &ec2types.InstanceState{Name: i.seenByEC2()},
			}}}, true
		})
	return out, err
}
