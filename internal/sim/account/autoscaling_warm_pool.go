package account

import (
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// warmPool is one group's warm pool. A warm instance is stopped as soon as it is launched, and joins the cluster only
// once the group takes it into service.
type warmPool struct {
	env      *Environment
	group    *group
	launched []*instance // every instance that has ever been in the pool
}

// size is how many instances the pool should have.
func (p *warmPool) size() int {
	g := p.group
	pool := g.WarmPoolConfiguration
	if pool == nil {
		return 0
	}
	prepared := g.maxSize()
	if pool.MaxGroupPreparedCapacity != nil {
		prepared = int(*pool.MaxGroupPreparedCapacity)
	}
	return max(int(aws.ToInt32(pool.MinSize)), prepared-g.desired())
}

func (p *warmPool) instances() []*instance {
	return slices.DeleteFunc(slices.Clone(p.launched), func(i *instance) bool { return !i.warm() })
}

func (p *warmPool) resize() {
	g := p.group
	warm := p.instances()
	for _, i := range warm[min(len(warm), p.size()):] {
		if !g.suspended("Terminate") {
			i.change(func() {
				i.State, i.Machine = astypes.LifecycleStateTerminated, ec2types.InstanceStateNameTerminated
				i.gone = p.env.now()
			})
		}
	}
	for n := len(warm); n < p.size() && !g.suspended("Launch"); n++ {
		if _, err := p.add(Running{}); err != nil {
			return
		}
	}
}

func (p *warmPool) add(wanted Running) (*instance, error) {
	g := p.group
	i, err := g.sources.newInstance(g, wanted)
	if err != nil {
		return nil, err
	}
	i.Zone, i.Launched = g.AvailabilityZones[len(p.launched)%len(g.AvailabilityZones)], p.env.now().Add(-wanted.Age)
	i.State, i.Machine = astypes.LifecycleStateWarmedStopped, ec2types.InstanceStateNameStopped
	g.ec2.identify(i)
	p.launched = append(p.launched, i)
	return i, nil
}

// promote starts a warm instance, of the zone if there is one. EC2 gives the instance a new launch time.
func (p *warmPool) promote(zone, cause string) *instance {
	g := p.group
	warm := p.instances()
	if len(warm) == 0 {
		return nil
	}
	i := warm[max(0, slices.IndexFunc(warm, func(i *instance) bool { return i.Zone == zone }))]
	g.members = append(g.members, i)
	i.change(func() {
		i.State, i.Machine, i.Launched = astypes.LifecycleStatePending, ec2types.InstanceStateNamePending, p.env.now()
	})
	i.started(cause + ".")
	g.scaler.review()
	return i
}

func (s *AutoScaling) putWarmPool(in *autoscaling.PutWarmPoolInput) (*autoscaling.PutWarmPoolOutput, error) {
	g, err := s.changeableGroup(in.AutoScalingGroupName)
	if err != nil {
		return nil, err
	}
	g.WarmPoolConfiguration = &astypes.WarmPoolConfiguration{
		MinSize: in.MinSize, PoolState: in.PoolState, InstanceReusePolicy: in.InstanceReusePolicy,
	}
	if prepared := in.MaxGroupPreparedCapacity; prepared != nil && *prepared >= 0 {
		g.WarmPoolConfiguration.MaxGroupPreparedCapacity = prepared
	}
	g.changed()
	return &autoscaling.PutWarmPoolOutput{}, nil
}

func (s *AutoScaling) describeWarmPool(
	in *autoscaling.DescribeWarmPoolInput,
) (*autoscaling.DescribeWarmPoolOutput, error) {
	g, err := s.group(in.AutoScalingGroupName)
	if err != nil {
		return nil, err
	}
	out := &autoscaling.DescribeWarmPoolOutput{WarmPoolConfiguration: g.WarmPoolConfiguration}
	out.Instances, out.NextToken, err = page(s.env, g.warmPool.launched, paging{in.NextToken, in.MaxRecords, 50, 50},
		func(i *instance) (astypes.Instance, bool) {
			seen, ok := i.past.seen(s.env)
			return describeInstance(i, seen), ok && seen.warm()
		})
	return out, err
}

// WarmInstances lists what a group's warm pool holds.
func (s *AutoScaling) WarmInstances(group string) (instances []Instance) {
	if g, ok := s.groups.get(group); ok {
		for _, i := range g.warmPool.instances() {
			instances = append(instances, i.Instance)
		}
	}
	return instances
}
