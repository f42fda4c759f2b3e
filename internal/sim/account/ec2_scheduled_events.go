package account

import (
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// Schedule announces an event for an instance, through its status and through AWS Health. Unless cancelled
// first, the event happens at its time: a retirement or stop loses the machine, and any other calls disrupt and is
// completed.
func (s *EC2) Schedule(id string, code ec2types.EventCode, after time.Duration, disrupt func()) error {
	return s.withInstance(id, func(i *instance) {
		e := &ec2types.InstanceStatusEvent{
			Code: code, NotBefore: new(s.env.now().Add(after)), Description: new("Scheduled maintenance"),
		}
		i.scheduled, i.Maintained = append(i.scheduled, e), false
		s.eventBridge.emit("aws.health", "AWS Health Event", id, detail{
			"service": "EC2", "eventTypeCategory": "scheduledChange", "affectedEntities": []detail{{"entityValue": id}},
			"eventTypeCode": "AWS_EC2_" + strings.ToUpper(strings.ReplaceAll(string(code), "-", "_")) + "_SCHEDULED",
		})
		s.env.clock.After(after, func() {
			switch {
			case isClosed(e) || !i.Alive():
			case code == ec2types.EventCodeInstanceRetirement || code == ec2types.EventCodeInstanceStop:
				i.lose()
			default:
				disrupt()
				s.env.clock.After(maintenanceTime, func() {
					e.Description = new("[Completed] " + *e.Description)
					i.Maintained = !slices.ContainsFunc(i.scheduled, func(e *ec2types.InstanceStatusEvent) bool {
						return !isClosed(e)
					})
				})
			}
		})
	})
}

// maintenanceTime runs from the start of an event to its being listed as completed. The length is an assumption.
const maintenanceTime = 10 * time.Minute

func isClosed(e *ec2types.InstanceStatusEvent) bool { return strings.HasPrefix(*e.Description, "[") }

// CancelScheduled cancels an instance's events, which stay listed.
func (s *EC2) CancelScheduled(id string) error {
	return s.withInstance(id, func(i *instance) {
		for _, e := range i.scheduled {
			e.Description = new("[Canceled] " + *e.Description)
		}
	})
}

func (s *EC2) describeInstanceStatus(in *ec2.DescribeInstanceStatusInput) (*ec2.DescribeInstanceStatusOutput, error) {
	if len(in.InstanceIds) > 0 || in.IncludeAllInstances != nil || len(in.Filters) != 1 ||
		aws.ToString(in.Filters[0].Name) != "event.code" {
		return nil, unsupported("DescribeInstanceStatus with anything but the filter event.code")
	}
	p, err := ec2Paging(nil, in.NextToken, in.MaxResults)
	if err != nil {
		return nil, err
	}
	wanted := anyOf(in.Filters[0].Values)
	out := &ec2.DescribeInstanceStatusOutput{}
	out.InstanceStatuses, out.NextToken, err = page(s.env, s.instances.pick(nil), p,
		func(i *instance) (ec2types.InstanceStatus, bool) {
			status := ec2types.InstanceStatus{InstanceId: &i.ID, AvailabilityZone: &i.Zone}
			for _, e := range i.scheduled {
				status.Events = append(status.Events, *e)
			}
			matches := slices.ContainsFunc(status.Events, func(e ec2types.InstanceStatusEvent) bool {
				return wanted(string(e.Code))
			})
			return status, matches && i.seenByEC2() == ec2types.InstanceStateNameRunning
		})
	return out, err
}
