package cloud

import (
	"context"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"
)

// Alarms says, for each of the named CloudWatch alarms that exists, whether it is firing.
func (c *Client) Alarms(ctx context.Context, names []string) (map[string]bool, error) {
	firing := map[string]bool{}
	const namesPerCall = 100
	for chunk := range slices.Chunk(slices.Compact(slices.Sorted(slices.Values(names))), namesPerCall) {
		if err := c.readAlarms(ctx, chunk, firing); err != nil {
			return nil, err
		}
	}
	return firing, nil
}

func (c *Client) readAlarms(ctx context.Context, names []string, firing map[string]bool) error {
	input := &cloudwatch.DescribeAlarmsInput{
		AlarmNames: names, AlarmTypes: []types.AlarmType{types.AlarmTypeMetricAlarm, types.AlarmTypeCompositeAlarm},
	}
	for pages := cloudwatch.NewDescribeAlarmsPaginator(c.cloudwatch, input); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return fmt.Errorf("read CloudWatch alarms: %w", err)
		}
		for _, alarm := range page.MetricAlarms {
			firing[aws.ToString(alarm.AlarmName)] = alarm.StateValue == types.StateValueAlarm
		}
		for _, alarm := range page.CompositeAlarms {
			firing[aws.ToString(alarm.AlarmName)] = alarm.StateValue == types.StateValueAlarm
		}
	}
	return nil
}
