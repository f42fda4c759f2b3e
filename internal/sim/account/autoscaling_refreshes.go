package account

import (
	"errors"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
)

// StartRefresh records an instance refresh in progress. The refresh replaces no instance.
func (s *AutoScaling) StartRefresh(group string) error {
	g, err := s.group(&group)
	if err != nil {
		return err
	}
	if g.refreshing() {
		return refusal("InstanceRefreshInProgress", "An Instance Refresh is already in progress.")
	}
	g.refreshes = slices.Insert(g.refreshes, 0, astypes.InstanceRefresh{
		AutoScalingGroupName: &group,
		InstanceRefreshId:    new(s.env.newUUID()),
		StartTime:            new(s.env.now()),
		Status:               astypes.InstanceRefreshStatusInProgress,
	})
	return nil
}

// EndRefresh makes the refresh in progress Successful.
func (s *AutoScaling) EndRefresh(group string) error {
	g, err := s.group(&group)
	if err != nil {
		return err
	}
	if !g.refreshing() {
		return errors.New("no instance refresh is in progress in " + group)
	}
	g.refreshes[0].Status, g.refreshes[0].EndTime = astypes.InstanceRefreshStatusSuccessful, new(s.env.now())
	return nil
}

func (g *group) refreshing() bool { return len(g.refreshes) > 0 && g.refreshes[0].EndTime == nil }

func (s *AutoScaling) describeInstanceRefreshes(
	in *autoscaling.DescribeInstanceRefreshesInput,
) (*autoscaling.DescribeInstanceRefreshesOutput, error) {
	g, err := s.group(in.AutoScalingGroupName)
	if err != nil {
		return nil, err
	}
	out := &autoscaling.DescribeInstanceRefreshesOutput{}
	out.InstanceRefreshes, out.NextToken, err = page(s.env, g.refreshes, paging{in.NextToken, in.MaxRecords, 50, 100},
		func(r astypes.InstanceRefresh) (astypes.InstanceRefresh, bool) {
			return r, among(in.InstanceRefreshIds, *r.InstanceRefreshId)
		})
	return out, err
}
