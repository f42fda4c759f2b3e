package account

import (
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// A warm instance is stopped as soon as it is launched, and never joins the cluster until it is taken into service.

// warmPoolSize is how many instances the group's pool should have.
func (g *group) warmPoolSize() int {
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

func (g *group) warmInstances() []*instance {
	return slices.DeleteFunc(slices.Clone(g.warm), func(i *instance) bool { return !i.warm() })
}

func (a *Account) resizeWarmPool(g *group) {
	warm := g.warmInstances()
	for _, i := range warm[min(len(warm), g.warmPoolSize()):] {
		if !g.suspended("Terminate") {
			a.change(i, func() {
				i.State, i.Machine, i.gone = astypes.LifecycleStateTerminated, ec2types.InstanceStateNameTerminated, a.now()
			})
		}
	}
	for n := len(warm); n < g.warmPoolSize() && !g.suspended("Launch"); n++ {
		if _, err := a.addWarm(g, Running{}); err != nil {
			return
		}
	}
}

func (a *Account) addWarm(g *group, wanted Running) (*instance, error) {
	i, err := a.design(g, wanted)
	if err != nil {
		return nil, err
	}
	i.Zone, i.Launched = g.AvailabilityZones[len(g.warm)%len(g.AvailabilityZones)], a.now().Add(-wanted.Age)
	i.State, i.Machine = astypes.LifecycleStateWarmedStopped, ec2types.InstanceStateNameStopped
	a.identify(i)
	g.warm = append(g.warm, i)
	return i, nil
}

// promote starts a warm instance, of the zone if there is one. EC2 gives it a new launch time.
func (a *Account) promote(g *group, zone, cause string) *instance {
	warm := g.warmInstances()
	if len(warm) == 0 {
		return nil
	}
	i := warm[max(0, slices.IndexFunc(warm, func(i *instance) bool { return i.Zone == zone }))]
	g.members = append(g.members, i)
	a.change(i, func() {
		i.State, i.Machine, i.Launched = astypes.LifecycleStatePending, ec2types.InstanceStateNamePending, a.now()
	})
	a.started(i, cause+".")
	a.review(g)
	return i
}

func (a *Account) putWarmPool(in *autoscaling.PutWarmPoolInput) (*autoscaling.PutWarmPoolOutput, error) {
	g, err := a.changeableGroup(in.AutoScalingGroupName)
	if err != nil {
		return nil, err
	}
	g.WarmPoolConfiguration = &astypes.WarmPoolConfiguration{
		MinSize: in.MinSize, PoolState: in.PoolState, InstanceReusePolicy: in.InstanceReusePolicy,
	}
	if prepared := in.MaxGroupPreparedCapacity; prepared != nil && *prepared >= 0 {
		g.WarmPoolConfiguration.MaxGroupPreparedCapacity = prepared
	}
	a.changed(g)
	return &autoscaling.PutWarmPoolOutput{}, nil
}

func (a *Account) describeWarmPool(in *autoscaling.DescribeWarmPoolInput) (*autoscaling.DescribeWarmPoolOutput, error) {
	g, err := a.group(in.AutoScalingGroupName)
	if err != nil {
		return nil, err
	}
	out := &autoscaling.DescribeWarmPoolOutput{WarmPoolConfiguration: g.WarmPoolConfiguration}
	out.Instances, out.NextToken, err = page(a, g.warm, paging{in.NextToken, in.MaxRecords, 50, 50},
		func(i *instance) (astypes.Instance, bool) {
			seen, ok := i.past.seen(a)
			return describeInstance(i, seen), ok && seen.warm()
		})
	return out, err
}

// WarmInstances lists what a group's warm pool holds.
func (a *Account) WarmInstances(group string) (instances []Instance) {
	if g, ok := a.groups.get(group); ok {
		for _, i := range g.warmInstances() {
			instances = append(instances, i.Instance)
		}
	}
	return instances
}
