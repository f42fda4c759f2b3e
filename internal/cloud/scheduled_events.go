package cloud

import (
	"context"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/noderoll/noderoll/internal/fleet"
)

const statusesPerPage = 1000

// ScheduledEvents gives the next event of each running instance of the Region that has one. It filters by event,
// because a call can name only 100 instances and fails if one is unknown.
func (c *Client) ScheduledEvents(ctx context.Context) (map[string]fleet.ScheduledEvent, error) {
	filter := types.Filter{Name: aws.String("event.code")}
	for _, code := range types.EventCode("").Values() {
		filter.Values = append(filter.Values, string(code))
	}
	input := &ec2.DescribeInstanceStatusInput{Filters: []types.Filter{filter}, MaxResults: aws.Int32(statusesPerPage)}
	next := map[string]fleet.ScheduledEvent{}
	for pages := ec2.NewDescribeInstanceStatusPaginator(c.ec2, input); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, fmt.Errorf("read EC2's scheduled events: %w", err)
		}
		for _, status := range page.InstanceStatuses {
			id := aws.ToString(status.InstanceId)
			for _, e := range status.Events {
				if known, ok := next[id]; !isOver(e) && (!ok || aws.ToTime(e.NotBefore).Before(known.NotBefore)) {
					next[id] = fleet.ScheduledEvent{
						Code: string(e.Code), NotBefore: aws.ToTime(e.NotBefore),
						Final: e.Code == types.EventCodeInstanceRetirement || e.Code == types.EventCodeInstanceStop,
					}
				}
			}
		}
	}
	return next, nil
}

// isOver reads the description, since EC2 goes on listing an event for up to a week and gives it no status.
func isOver(e types.InstanceStatusEvent) bool {
	description := aws.ToString(e.Description)
	return strings.HasPrefix(description, "[Completed]") || strings.HasPrefix(description, "[Cancel")
}
