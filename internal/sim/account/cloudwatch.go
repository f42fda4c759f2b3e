package account

import (
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	cwtypes "github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"
)

// CloudWatch holds metric alarms.
type CloudWatch struct {
	env    *Environment
	alarms catalog[cwtypes.MetricAlarm]
}

// SetAlarm creates a metric alarm or changes its state: OK, ALARM or INSUFFICIENT_DATA.
func (s *CloudWatch) SetAlarm(name string, state cwtypes.StateValue) {
	s.alarms.put(name, cwtypes.MetricAlarm{
		AlarmName: &name, AlarmArn: new(s.env.alarmARN(name)), StateValue: state,
		StateUpdatedTimestamp: new(s.env.now()),
	})
}

func (s *CloudWatch) describeAlarms(
	in *cloudwatch.DescribeAlarmsInput,
) (out *cloudwatch.DescribeAlarmsOutput, err error) {
	if len(in.AlarmNames) > 100 {
		return nil, tooMany("alarmNames", 100)
	}
	wantsMetric := len(in.AlarmTypes) == 0 || slices.Contains(in.AlarmTypes, cwtypes.AlarmTypeMetricAlarm)
	out = &cloudwatch.DescribeAlarmsOutput{}
	out.MetricAlarms, out.NextToken, err = page(s.env, s.alarms.pick(in.AlarmNames), paging{
		in.NextToken, in.MaxRecords, 50, 100,
	},
		func(alarm cwtypes.MetricAlarm) (cwtypes.MetricAlarm, bool) {
			return alarm, wantsMetric && strings.HasPrefix(*alarm.AlarmName, aws.ToString(in.AlarmNamePrefix)) &&
				(in.StateValue == "" || in.StateValue == alarm.StateValue)
		})
	return out, err
}
