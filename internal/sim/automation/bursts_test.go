package automation

import (
	"fmt"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/sim"
	"github.com/noderoll/noderoll/internal/sim/account"
)

// sweepsSince lists when each sweep after that many calls read the nodes. It is for a stack that starts no rotation.
func (r *run) sweepsSince(calls int) (times []time.Time) {
	for _, call := range r.Calls[calls:] {
		if call.Action == "list nodes" {
			times = append(times, call.At)
		}
	}
	return times
}

func TestBurstOfImagesCausesOneSweepInThirtySeconds(t *testing.T) {
	r := build(t, "automation: {}\ngroups: [{nodes: 1, change: nothing}]").wait(time.Minute)
	calls := len(r.Calls)
	for range 240 {
		r.Account.Images.Put(account.Image{})
		r.wait(500 * time.Millisecond)
	}
	last := r.Now()
	sweeps := r.wait(5 * time.Minute).sweepsSince(calls)
	equal(t, "sweeps for 240 events in two minutes", len(sweeps), 5)
	for i := 1; i < len(sweeps); i++ {
		if gap := sweeps[i].Sub(sweeps[i-1]); gap < 30*time.Second {
			t.Errorf("sweep %d came %s after the one before", i, gap)
		}
	}
	equal(t, "a sweep follows the last event", sweeps[len(sweeps)-1].After(last), true)
}

func TestTriggersThatRunSideBySideShareTheirSweeps(t *testing.T) {
	// Whichever call the second cuts in before, the first event gets a sweep at once and the rest share a later one.
	for earlier := range 2 {
		for call := range 3 {
			r := quiet(t, "")
			calls, image := len(r.Calls), []byte(r.sample("image"))
			for range earlier {
				r.invoke(image)
			}
			r.Interleave(len(r.Calls)+call+1, func() { r.invoke(image) })
			r.invoke(image)
			equal(t, fmt.Sprint("sweeps at once, with a trigger before call ", call+1), len(r.sweepsSince(calls)), 1)
			equal(t, "sweeps in all", len(r.wait(5*time.Minute).sweepsSince(calls)), 2)
		}
	}
}

func TestChangeJustAfterASweepDoesNotWaitForTheSchedule(t *testing.T) {
	// The trigger reads the booking, writes it and starts the execution. It dies after each in turn, or not at all.
	for killAfter, latest := range []time.Duration{45 * time.Second, 75 * time.Second, 75 * time.Second, 45 * time.Second} {
		r := quiet(t, "")
		r.Publish([]byte(r.sample("image")))
		outdate(r.wait(3 * time.Second))
		if killAfter > 0 {
			r.Faults.KillAfter = len(r.Calls) + killAfter
		}
		r.Publish([]byte(r.sample("parameter")))
		r.until("a rotation", func() bool { return rotates(r) })
		between(t, "its start", r.Rotation(workers).StartedAt, 35*time.Second, latest)
	}
}

func TestEventsThatCannotConcernTheClusterCostAtMostOneReadOfTheTable(t *testing.T) {
	r := build(t, "automation: {}\ngroups: [{nodes: 1, change: nothing}, {name: other, nodes: 1, change: nothing, withoutTags: ["+
		fleet.PolicyTag+"]}]").wait(time.Minute)
	tag := func(group, key string) func() {
		return func() {
			r.must(r.Account.Do(&autoscaling.CreateOrUpdateTagsInput{Tags: []astypes.Tag{
				{ResourceId: &group, ResourceType: new("auto-scaling-group"), Key: &key, Value: new("default")},
			}}))
		}
	}
	cost := func(change func()) string {
		calls, deliveries := len(r.Calls), len(r.Deliveries)
		change()
		r.wait(40 * time.Second)
		equal(t, "the trigger heard of it", len(r.Deliveries) > deliveries, true)
		if len(r.sweepsSince(calls)) > 0 {
			return "a sweep"
		}
		var actions []string
		for _, call := range r.Calls[calls:] {
			actions = append(actions, call.Action)
		}
		return fmt.Sprint(actions)
	}
	equal(t, "a size", cost(func() {
		r.must(r.Account.Do(&autoscaling.UpdateAutoScalingGroupInput{AutoScalingGroupName: new(workers), MaxSize: new(int32(9))}))
	}), "[]")
	equal(t, "the tag of a rotation", cost(tag(workers, fleet.ClaimTag)), "[]")
	equal(t, "another cluster's tag", cost(tag("other", fleet.ClusterTagPrefix+"not-"+sim.ClusterName)), "[]")
	launch := func(group string) func() {
		return func() {
			r.must(r.Account.Do(&autoscaling.UpdateAutoScalingGroupInput{
				AutoScalingGroupName: &group, LaunchTemplate: &astypes.LaunchTemplateSpecification{LaunchTemplateName: &group, Version: new("1")},
			}))
		}
	}
	version := func(template string) func() {
		return func() {
			r.Publish(r.event("aws.ec2", "AWS API Call via CloudTrail", `{"eventName": "ModifyLaunchTemplate",
				"requestParameters": {"ModifyLaunchTemplateRequest": {"LaunchTemplateName": "`+template+`"}}}`))
		}
	}
	equal(t, "another group", cost(launch("other")), "[GetItem]")
	equal(t, "another template", cost(version("other")), "[GetItem]")
	equal(t, "an enrolled group", cost(launch(workers)), "a sweep")
	equal(t, "its template", cost(version(workers)), "a sweep")
	equal(t, "an enrolment", cost(tag("other", fleet.PolicyTag)), "a sweep")
}
