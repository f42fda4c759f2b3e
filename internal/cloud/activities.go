package cloud

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/lists"
)

// activities are the group's latest scaling activities, the newest first.
func (c *Client) activities(ctx context.Context, group string) ([]types.Activity, error) {
	out, err := c.scaling.DescribeScalingActivities(ctx,
		&autoscaling.DescribeScalingActivitiesInput{AutoScalingGroupName: &group})
	if err != nil {
		return nil, fmt.Errorf("read the scaling activities of %s: %w", group, err)
	}
	return out.Activities, nil
}

// LaunchError is the message of the group's latest failed activity since the given time, or empty.
func (c *Client) LaunchError(ctx context.Context, group string, since time.Time) (string, error) {
	activities, err := c.activities(ctx, group)
	for _, a := range activities {
		failed := a.StatusCode == types.ScalingActivityStatusCodeFailed ||
			a.StatusCode == types.ScalingActivityStatusCodeCancelled
		if failed && !aws.ToTime(a.StartTime).Before(since) {
			return aws.ToString(a.StatusMessage), nil
		}
	}
	return "", err
}

// Activities reads what the group's latest activities tell. Only their prose says which instance went, and why.
func (c *Client) Activities(ctx context.Context, group string) (fleet.Activities, error) {
	activities, err := c.activities(ctx, group)
	told := fleet.Activities{Changes: changesIn(activities), Launched: map[string]time.Time{}}
	for _, a := range activities {
		if instance, ok := strings.CutPrefix(aws.ToString(a.Description), "Launching a new EC2 instance: "); ok {
			told.Launched[instance] = aws.ToTime(a.StartTime).UTC()
		}
		instance, terminated := strings.CutPrefix(aws.ToString(a.Description), "Terminating EC2 instance: ")
		// The cause of a termination that was asked for names the instance instead.
		if terminated && strings.Contains(aws.ToString(a.Cause), "an instance was taken out of service") {
			told.EndedByGroup = append(told.EndedByGroup, instance)
		}
	}
	return told, err
}

// The sentences of a cause that give desired capacity before and after: a value was set, or a request about an instance
// changed it. A launch or a scale-in gives the running capacity instead.
var (
	changeInCause = regexp.MustCompile(`At (\S+) (?:((?:[^.]|\.\S)*?) changing the desired|` +
		`instance (i-\w+) was [^.]*? user request, \w+ the) capacity from (\d+) to (\d+)`)
	maxInCause = regexp.MustCompile(`max: (\d+)`)
)

func changesIn(activities []types.Activity) (changes []fleet.Change) {
	slices.SortStableFunc(activities, func(a, b types.Activity) int {
		return aws.ToTime(a.StartTime).Compare(aws.ToTime(b.StartTime))
	})
	for _, activity := range activities {
		for _, match := range changeInCause.FindAllStringSubmatch(aws.ToString(activity.Cause), -1) {
			at, _ := time.Parse(time.RFC3339, match[1]) // the zero time is before every call
			change := fleet.Change{At: at.UTC(), Instance: match[3], From: number(match[4]), To: number(match[5])}
			if size := maxInCause.FindStringSubmatch(match[2]); size != nil {
				change.Max = number(size[1])
			}
			// Each launch of a batch repeats the cause.
			changes = lists.With(changes, change)
		}
	}
	slices.SortStableFunc(changes, func(a, b fleet.Change) int { return a.At.Compare(b.At) })
	return changes
}

// number reads digits that a pattern has matched.
func number(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}
