package account

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
)

const activityRetention = 6 * 7 * 24 * time.Hour

type activity struct {
	astypes.Activity
	past history[*astypes.Activity]
}

func (a *Account) newActivity(g *group, description, cause, zone string) *activity {
	var changes string
	if strings.Contains(cause, "difference between desired and actual capacity") {
		changes, g.changes = g.changes, ""
	}
	started := &activity{Activity: astypes.Activity{
		ActivityId:           new(a.newUUID()),
		AutoScalingGroupName: &g.name,
		AutoScalingGroupARN:  g.AutoScalingGroupARN,
		Description:          &description,
		Cause:                new(changes + "At " + a.now().Format(time.RFC3339) + " " + cause),
		Details:              new(string(mustJSON(detail{"Availability Zone": zone}))),
		StartTime:            new(a.now()),
	}}
	g.activities = append(g.activities, started)
	return started
}

// noteChange keeps a change of desired capacity for the cause of the next launch or scale-in. A change that leads to
// neither is told nowhere.
func (a *Account) noteChange(g *group, who string, desired int) {
	if desired != g.desired() && !a.Assume.CauseOmitsCapacities {
		g.changes += fmt.Sprintf("At %s %s changing the desired capacity from %d to %d.  ",
			a.now().Format(time.RFC3339), who, g.desired(), desired)
	}
}

// Told reports whether an activity that began by the deadline gives the change of desired capacity made at that time.
func (a *Account) Told(group string, at, deadline time.Time) bool {
	g, ok := a.groups.get(group)
	sentence := regexp.MustCompile("At " + at.Format(time.RFC3339) + " [^.]*user request[^.]* capacity from")
	return ok && slices.ContainsFunc(g.activities, func(act *activity) bool {
		return !act.StartTime.After(deadline) && sentence.MatchString(*act.Cause)
	})
}

// begin starts an instance's next activity, cancelling one that it cuts short.
func (a *Account) begin(i *instance, description, cause string, status astypes.ScalingActivityStatusCode) {
	if i.activity != nil && i.activity.EndTime == nil {
		a.progress(i.activity, astypes.ScalingActivityStatusCodeCancelled)
	}
	i.activity = a.newActivity(i.group, description+i.ID, cause, i.Zone)
	a.progress(i.activity, status)
}

func (a *Account) progress(act *activity, status astypes.ScalingActivityStatusCode) {
	act.StatusCode, act.Progress = status, aws.Int32(50)
	switch status {
	case astypes.ScalingActivityStatusCodePreInService:
		act.Progress = aws.Int32(30)
	case astypes.ScalingActivityStatusCodeSuccessful, astypes.ScalingActivityStatusCodeFailed, astypes.ScalingActivityStatusCodeCancelled:
		act.Progress, act.EndTime = aws.Int32(100), new(a.now())
	default:
	}
	act.past.record(a, new(act.Activity))
}

// capacities ends a Cause with the change in capacity, if there is one.
func (a *Account) capacities(before, after int) string {
	switch {
	case a.Assume.CauseOmitsCapacities || before == after:
		return "."
	case after < before:
		return fmt.Sprintf(", shrinking the capacity from %d to %d.", before, after)
	}
	return fmt.Sprintf(", increasing the capacity from %d to %d.", before, after)
}

func (a *Account) launchFailed(g *group, zone, cause, message string) {
	cause += a.capacities(g.counts.Capacity, g.counts.Capacity+1)
	failed := a.newActivity(g, "Launching a new EC2 instance.  Status Reason: "+message, cause, zone)
	failed.StatusMessage = &message
	a.progress(failed, astypes.ScalingActivityStatusCodeFailed)
	a.emit("aws.autoscaling", "EC2 Instance Launch Unsuccessful", *g.AutoScalingGroupARN, detail{
		"StatusCode": failed.StatusCode, "StatusMessage": message, "AutoScalingGroupName": g.name,
		"ActivityId": failed.ActivityId, "RequestId": failed.ActivityId, "EC2InstanceId": "",
		"StartTime": failed.StartTime, "EndTime": failed.EndTime, "Cause": failed.Cause,
		"Details": detail{"Availability Zone": zone},
	})
}

func (a *Account) describeActivities(in *autoscaling.DescribeScalingActivitiesInput) (*autoscaling.DescribeScalingActivitiesOutput, error) {
	if len(in.ActivityIds) > 50 {
		return nil, tooMany("activityIds", 50)
	}
	wanted, err := a.activityFilter(in)
	if err != nil {
		return nil, err
	}
	var unfinished, finished []*astypes.Activity
	for _, g := range a.groups.all {
		if g.deleted && !aws.ToBool(in.IncludeDeletedGroups) || in.AutoScalingGroupName != nil && *in.AutoScalingGroupName != g.name {
			continue
		}
		for _, act := range slices.Backward(g.activities) {
			switch seen, ok := act.past.seen(a); {
			case !ok || !wanted(seen):
			case seen.EndTime == nil:
				unfinished = append(unfinished, seen)
			default:
				finished = append(finished, seen)
			}
		}
	}
	out := &autoscaling.DescribeScalingActivitiesOutput{}
	out.Activities, out.NextToken, err = page(a, append(unfinished, finished...), paging{in.NextToken, in.MaxRecords, 100, 100},
		func(seen *astypes.Activity) (astypes.Activity, bool) { return *seen, true })
	return out, err
}

func (a *Account) activityFilter(in *autoscaling.DescribeScalingActivitiesInput) (func(*astypes.Activity) bool, error) {
	earliest, latest := a.now().Add(-activityRetention), a.now()
	var statuses []string
	for _, filter := range in.Filters {
		var bound *time.Time
		switch name := aws.ToString(filter.Name); name {
		case "Status":
			statuses = filter.Values
			continue
		case "StartTimeLowerBound":
			bound = &earliest
		case "StartTimeUpperBound":
			bound = &latest
		default:
			return nil, invalid("Filter name %s is not valid.", name)
		}
		if len(filter.Values) != 1 || bound.UnmarshalText([]byte(filter.Values[0])) != nil {
			return nil, invalid("Filter %s takes one ISO 8601 time.", *filter.Name)
		}
	}
	return func(act *astypes.Activity) bool {
		return !act.StartTime.Before(earliest) && !act.StartTime.After(latest) &&
			among(statuses, string(act.StatusCode)) && among(in.ActivityIds, *act.ActivityId)
	}, nil
}

// among reports whether a value passes a list of wanted values, where an empty list wants all.
func among(wanted []string, value string) bool {
	return len(wanted) == 0 || slices.Contains(wanted, value)
}
