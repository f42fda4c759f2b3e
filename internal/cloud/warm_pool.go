package cloud

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/noderoll/noderoll/internal/fleet"
)

func toWarmPool(pool *types.WarmPoolConfiguration) *fleet.WarmPool {
	if pool == nil {
		return nil
	}
	return &fleet.WarmPool{
		Min: int(aws.ToInt32(pool.MinSize)), MaxPrepared: int(aws.ToInt32(cmp.Or(pool.MaxGroupPreparedCapacity, aws.Int32(-1)))),
		State: string(pool.PoolState), Deleting: pool.Status != "",
		Reuse: pool.InstanceReusePolicy != nil && aws.ToBool(pool.InstanceReusePolicy.ReuseOnScaleIn),
	}
}

// warmInstances lists those of the group's warm pool that the group could still take into service.
func (c *Client) warmInstances(ctx context.Context, group string) ([]fleet.Instance, error) {
	var instances []fleet.Instance
	pages := autoscaling.NewDescribeWarmPoolPaginator(c.scaling, &autoscaling.DescribeWarmPoolInput{
		AutoScalingGroupName: &group,
	})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, fmt.Errorf("read the warm pool of %s: %w", group, err)
		}
		for i := range page.Instances {
			if !strings.HasPrefix(string(page.Instances[i].LifecycleState), "Warmed:Terminat") {
				instances = append(instances, toInstance(&page.Instances[i]))
			}
		}
	}
	return instances, nil
}

// PutWarmPool sets the warm pool's settings. It makes no call for nil.
func (c *Client) PutWarmPool(ctx context.Context, group string, pool *fleet.WarmPool) error {
	if pool == nil {
		return nil
	}
	_, err := c.scaling.PutWarmPool(ctx, &autoscaling.PutWarmPoolInput{
		AutoScalingGroupName: &group, MinSize: aws.Int32(int32(pool.Min)), PoolState: types.WarmPoolState(pool.State),
		MaxGroupPreparedCapacity: aws.Int32(int32(pool.MaxPrepared)),
		InstanceReusePolicy:      &types.InstanceReusePolicy{ReuseOnScaleIn: &pool.Reuse},
	})
	return wrap(err, "resize the warm pool of", group)
}
