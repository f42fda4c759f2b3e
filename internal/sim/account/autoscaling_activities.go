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

// activityLog is one group's scaling activities.
type activityLog struct {
	env     *Environment
	group   *group
	all     []*activity
	changes string // of desired capacity, for the next cause
}

type activity struct {
	astypes.Activity
	env  *Environment
	past history[*astypes.Activity]
}

func (l *activityLog) add(description, cause, zone string) *activity {
	g := l.group
	var changes string
	if strings.Contains(cause, "difference between desired and actual capacity") {
		changes, l.changes = l.changes, ""
	}
	started := &activity{env: l.env, Activity: astypes.Activity{
		ActivityId:           new(l.env.newUUID()),
		AutoScalingGroupName: &g.name,
		AutoScalingGroupARN:  g.AutoScalingGroupARN,
		Description:          &description,
		Cause:                new(changes + "At " + l.env.now().Format(time.RFC3339) + " " + cause),
		Details:              new(string(mustJSON(detail{"Availability Zone": zone}))),
		StartTime:            new(l.env.now()),
	}}
	l.all = append(l.all, started)
	return started
}

// noteChange keeps a change of desired capacity for the cause of the next launch or scale-in. A change that leads to
// neither is told nowhere.
func (l *activityLog) noteChange(who string, desired int) {
	g := l.group
	if desired != g.desired() && !l.env.Assume.CauseOmitsCapacities {
		l.changes += fmt.Sprintf("At %s %s changing the desired capacity from %d to %d.  ",
			l.env.now().Format(time.RFC3339), who, g.desired(), desired)
	}
}

// Told reports whether an activity that began by the deadline gives the change of desired capacity made at that time.
func (s *AutoScaling) Told(group string, at, deadline time.Time) bool {
	g, ok := s.groups.get(group)
	sentence := regexp.MustCompile("At " + at.Format(time.RFC3339) + " [^.]*user request[^.]* capacity from")
	return ok && slices.ContainsFunc(g.activities.all, func(act *activity) bool {
		return !act.StartTime.After(deadline) && sentence.MatchString(*act.Cause)
	})
}

// beginActivity starts an instance's next activity, and cancels the last one if that is unfinished.
func (i *instance) beginActivity(description, cause string, status astypes.ScalingActivityStatusCode) {
	if i.activity != nil && i.activity.EndTime == nil {
		i.activity.progress(astypes.ScalingActivityStatusCodeCancelled)
	}
	i.activity = i.group.activities.add(description+i.ID, cause, i.Zone)
	i.activity.progress(status)
}

func (act *activity) progress(status astypes.ScalingActivityStatusCode) {
	act.StatusCode, act.Progress = status, aws.Int32(50)
	switch status {
	case astypes.ScalingActivityStatusCodePreInService:
		act.Progress = aws.Int32(30)
	case astypes.ScalingActivityStatusCodeSuccessful, astypes.ScalingActivityStatusCodeFailed,
		astypes.ScalingActivityStatusCodeCancelled:
		act.Progress, act.EndTime = aws.Int32(100), new(act.env.now())
	default:
	}
	act.past.record(act.env, new(act.Activity))
}

// capacities ends a Cause with the change in capacity, if there is one.
func (l *activityLog) capacities(before, after int) string {
	switch {
	case l.env.Assume.CauseOmitsCapacities || before == after:
		return "."
	case after < before:
		return fmt.Sprintf(", shrinking the capacity from %d to %d.", before, after)
	}
	return fmt.Sprintf(", increasing the capacity from %d to %d.", before, after)
}

func (l *activityLog) launchFailed(zone, cause, message string) {
	g := l.group
	cause += l.capacities(g.counts.Capacity, g.counts.Capacity+1)
	failed := l.add("Launching a new EC2 instance.  Status Reason: "+message, cause, zone)
	failed.StatusMessage = &message
	failed.progress(astypes.ScalingActivityStatusCodeFailed)
	g.eventBridge.emit("aws.autoscaling", "EC2 Instance Launch Unsuccessful", *g.AutoScalingGroupARN, detail{
		"StatusCode": failed.StatusCode, "StatusMessage": message, "AutoScalingGroupName": g.name,
		"ActivityId": failed.ActivityId, "RequestId": failed.ActivityId, "EC2InstanceId": "",
		"StartTime": failed.StartTime, "EndTime": failed.EndTime, "Cause": failed.Cause,
		"Details": detail{"Availability Zone": zone},
	})
}

func (s *AutoScaling) describeScalingActivities(
	in *autoscaling.DescribeScalingActivitiesInput,
) (*autoscaling.DescribeScalingActivitiesOutput, error) {
	if len(in.ActivityIds) > 50 {
		return nil, tooMany("activityIds", 50)
	}
	wanted, err := s.activityFilter(in)
	if err != nil {
		return nil, err
	}
	var unfinished, finished []*astypes.Activity
	for _, g := range s.groups.all {
		if g.deleted && !aws.ToBool(in.IncludeDeletedGroups) ||
			in.AutoScalingGroupName != nil && *in.AutoScalingGroupName != g.name {
			continue
		}
		for _, act := range slices.Backward(g.activities.all) {
			switch seen, ok := act.past.seen(s.env); {
			case !ok || !wanted(seen):
			case seen.EndTime == nil:
				unfinished = append(unfinished, seen)
			default:
				finished = append(finished, seen)
			}
		}
	}
	out := &autoscaling.DescribeScalingActivitiesOutput{}
	out.Activities, out.NextToken, err = page(s.env, append(unfinished, finished...), paging{
		in.NextToken, in.MaxRecords, 100, 100,
	},
		func(seen *astypes.Activity) (astypes.Activity, bool) { return *seen, true })
	return out, err
}

func (s *AutoScaling) activityFilter(
	in *autoscaling.DescribeScalingActivitiesInput,
) (func(*astypes.Activity) bool, error) {
	earliest, latest := s.env.now().Add(-activityRetention), s.env.now()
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
