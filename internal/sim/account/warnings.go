package account

import (
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// Schedule announces an event for an instance, through its status and through AWS Health. Unless it is cancelled
// first, it happens at its time: a retirement or stop loses the machine, and any other calls disrupt and is completed.
func (a *Account) Schedule(id string, code ec2types.EventCode, after time.Duration, disrupt func()) error {
	return a.withInstance(id, func(i *instance) {
		e := &ec2types.InstanceStatusEvent{Code: code, NotBefore: new(a.now().Add(after)), Description: new("Scheduled maintenance")}
		i.scheduled = append(i.scheduled, e)
		a.emit("aws.health", "AWS Health Event", id, detail{
			"service": "EC2", "eventTypeCategory": "scheduledChange", "affectedEntities": []detail{{"entityValue": id}},
			"eventTypeCode": "AWS_EC2_" + strings.ToUpper(strings.ReplaceAll(string(code), "-", "_")) + "_SCHEDULED",
		})
		a.clock.After(after, func() {
			switch {
			case isClosed(e) || !i.Alive():
			case code == ec2types.EventCodeInstanceRetirement || code == ec2types.EventCodeInstanceStop:
				a.lose(i)
			default:
				disrupt()
				a.clock.After(maintenanceTime, func() { e.Description = new("[Completed] " + *e.Description) })
			}
		})
	})
}

// maintenanceTime runs from the start of an event to its being listed as completed. It is an assumption.
const maintenanceTime = 10 * time.Minute

func isClosed(e *ec2types.InstanceStatusEvent) bool { return strings.HasPrefix(*e.Description, "[") }

// CancelScheduled cancels an instance's events, which stay listed.
func (a *Account) CancelScheduled(id string) error {
	return a.withInstance(id, func(i *instance) {
		for _, e := range i.scheduled {
			e.Description = new("[Canceled] " + *e.Description)
		}
	})
}

func (a *Account) describeStatus(in *ec2.DescribeInstanceStatusInput) (*ec2.DescribeInstanceStatusOutput, error) {
	if len(in.InstanceIds) > 0 || in.IncludeAllInstances != nil || len(in.Filters) != 1 || aws.ToString(in.Filters[0].Name) != "event.code" {
		return nil, unsupported("DescribeInstanceStatus with anything but the filter event.code")
	}
	p, err := ec2Paging(nil, in.NextToken, in.MaxResults)
	if err != nil {
		return nil, err
	}
	wanted := anyOf(in.Filters[0].Values)
	out := &ec2.DescribeInstanceStatusOutput{}
	out.InstanceStatuses, out.NextToken, err = page(a, a.instances.pick(nil), p, func(i *instance) (ec2types.InstanceStatus, bool) {
		status := ec2types.InstanceStatus{InstanceId: &i.ID, AvailabilityZone: &i.Zone}
		for _, e := range i.scheduled {
			status.Events = append(status.Events, *e)
		}
		matches := slices.ContainsFunc(status.Events, func(e ec2types.InstanceStatusEvent) bool { return wanted(string(e.Code)) })
		return status, matches && a.machine(i) == ec2types.InstanceStateNameRunning
	})
	return out, err
}

// RecommendRebalance warns that a Spot instance is at risk. A group with Capacity Rebalancing launches another, and
// scaleIn takes this one once that is in service.
func (a *Account) RecommendRebalance(id string) error {
	return a.withInstance(id, func(i *instance) {
		a.emit("aws.ec2", "EC2 Instance Rebalance Recommendation", a.ARN("ec2", "instance/"+id), detail{"instance-id": id})
		if g := i.group; aws.ToBool(g.CapacityRebalance) && i.inService() && !i.atRisk && !g.suspended("Launch") {
			i.atRisk = true
			g.rebalancer = a.launch(g, g.zonesByRoom(), "an instance was launched in response to an EC2 instance rebalance recommendation")
		}
	})
}
