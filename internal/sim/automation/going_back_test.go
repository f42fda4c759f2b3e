package automation

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/rollout"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/sim/scenario"
)

// untouched counts the group's first instances that still run.
func (r *run) untouched(group string) (count int) {
	for _, instance := range r.Group(group).Instances {
		if slices.Contains(r.FirstInstances(group), instance.ID) {
			count++
		}
	}
	return count
}

func (r *run) untilReplaced(group string, nodes int) {
	r.t.Helper()
	r.until("replacements", func() bool { return r.Rotation(group) != nil && r.Rotation(group).Totals.Replaced >= nodes })
}

const twoGroups = "automation: {}\ngroups: [{name: a, nodes: 4}, {name: b, nodes: 4}]\npolicy: {maxSurge: 1}"

func TestAnAbortOrARejectionStopsTheImageInEveryGroup(t *testing.T) {
	for why, action := range map[string]scenario.Action{
		"was aborted in a by the scenario": {Request: api.Abort}, "was rejected by the scenario": {Reject: true},
	} {
		r := build(t, twoGroups+web)
		r.untilReplaced("a", 1)
		r.must(r.Do(action))
		r.wait(30 * time.Second)
		left := r.untouched("a") + r.untouched("b")
		r.wait(3 * time.Hour).settle()
		equal(t, "old nodes", r.untouched("a")+r.untouched("b"), left)
		equal(t, "outcomes", fmt.Sprint(r.Rotation("a").Outcome, r.Rotation("b").Outcome, len(r.started)), "AbortedAborted2")
		r.send(api.Request{Action: api.Rotate, All: true}, api.Refused, why)

		r.send(api.Request{Action: api.Rotate, Group: "b"}, api.Started, why)
		r.settle()
		equal(t, "outdated in the group that was asked for", len(r.Outdated("b")), 0)
	}
}

func TestRevertReplacesOnlyTheNodesOfTheWithdrawnImage(t *testing.T) {
	r := build(t, "automation: {}\nnodes: 5\npolicy: {maxSurge: 1}"+web)
	r.untilReplaced(workers, 2)
	r.must(r.Do(scenario.Action{Revert: true}))
	equal(t, "outdated", r.settle().OldLeft, 0)
	equal(t, "nodes that never had the image", r.untouched(workers), 3)
}

func TestNodesOfARejectedImageGoBeforeOlderOnes(t *testing.T) {
	r := build(t, "automation: {}\nnodes: 4\npolicy: {maxSurge: 1, order: oldest}"+web)
	r.untilReplaced(workers, 1)
	r.must(r.Do(scenario.Action{Reject: true}))
	r.wait(time.Minute).settle()
	r.must(r.Do(scenario.Action{NewVersion: &scenario.Image{}}))
	r.until("the next rotation", func() bool { return len(r.started) == 2 })
	r.untilReplaced(workers, 1)
	equal(t, "old nodes after the first replacement", r.untouched(workers), 3)
	equal(t, "outdated", r.settle().OldLeft, 0)
}

const alarmed = "automation: {}\nalarms: [errors, other]\nnodes: 3\npolicy: {maxSurge: 1, alarms: [errors, other], bakeTime: 10m}\n"

func TestTheAlarmThatAnImageSetOffDoesNotHoldTheWayBack(t *testing.T) {
	for name, replaced := range map[string]int{"while it pauses the rotation": 2, "after the rotation": 3} {
		r := build(t, alarmed+web)
		r.untilReplaced(workers, replaced)
		r.wait(10 * time.Second)
		r.must(r.Do(scenario.Action{Alarm: &scenario.Alarm{Name: "errors"}}))
		r.wait(10 * time.Minute)
		r.must(r.Do(scenario.Action{Revert: true}))
		// A bake would take 10 minutes more.
		r.wait(9 * time.Minute)
		equal(t, name, fmt.Sprint(r.Rotation(workers).Outcome, len(r.Outdated(workers))), "Succeeded0")

		r.must(r.Do(scenario.Action{NewVersion: &scenario.Image{}}))
		r.wait(20 * time.Minute)
		equal(t, "the next image waits for the alarm", r.Rotation(workers).Wait.Code, rotation.AlarmFiring)
	}
}

func TestAnAlarmThatStartsOnTheWayBackPausesIt(t *testing.T) {
	r := build(t, alarmed+"events: [{at: 30m, alarm: {name: errors}}, {at: 31m, revert: true}, {at: 33m, alarm: {name: other}}]"+web)
	equal(t, "the wait", r.wait(time.Hour).Rotation(workers).Wait.Message, "paused: the alarm other is firing")
}

func TestAbortOfTheWayBackDoesNotHoldTheGoodImage(t *testing.T) {
	const events = "\nevents: [{at: 30m, revert: true}, {at: 30m, group: b, revert: true}, {at: 32m, request: abort}]"
	r := build(t, twoGroups+events+web)
	r.settle()
	equal(t, "outcomes", fmt.Sprint(r.Rotation("a").Outcome, r.Rotation("b").Outcome), "AbortedSucceeded")
}

func TestRejectingAFollowedImageTakesTheGroupsBackByItself(t *testing.T) {
	for _, version := range []string{"$Latest", "$Default"} {
		r := build(t, following(version, "", "{}")).wait(time.Hour)
		bad := r.Rotation("a").Target.Source.Image
		r.send(api.Request{Action: api.Reject, Image: bad}, api.Accepted, "held back")
		r.wait(time.Hour).settle()
		for _, group := range []string{"a", "b"} {
			r.stands(group, rollout.Held, "was rejected by on-call")
			for instance := range r.Account.AutoScaling.Instances(group) {
				equal(t, "an instance runs the rejected image", instance.Alive() && instance.ImageID == bad, false)
			}
		}
	}
}

func TestAnAbortDuringAnUndoIsNotFollowedByARetry(t *testing.T) {
	r := build(t, "automation: {}\nnodes: 2\npolicy: {onDrainTimeout: stop, drainTimeout: 1m}"+web+stuck)
	r.until("the undo", func() bool { return r.Rotation(workers) != nil && r.Rotation(workers).Undo != nil })
	r.send(api.Request{Action: api.Abort, Group: workers}, api.Accepted, "is held back")
	r.wait(90 * time.Minute).settle()
	equal(t, "rotations", fmt.Sprint(len(r.started), r.Rotation(workers).Outcome), "1Aborted")
}

func TestAskingForAHeldImageStandsForTheRetries(t *testing.T) {
	const events = "events: [{at: 10s, request: abort}, {at: 5m, request: rotate}, {at: 310s, skip: {node: 1}}]"
	r := build(t, "automation: {}\nnodes: 2\n"+events+web).wait(20 * time.Minute)
	r.stands(workers, rollout.Postponed, "is tried again")
	equal(t, "outdated", r.wait(time.Hour).settle().OldLeft, 0)
}

func TestOnlyAskingForARejectedImageLiftsItsHold(t *testing.T) {
	r := build(t, "automation: {}\nnodes: 1\nevents: [{at: 10m, reject: true}]"+web).wait(11 * time.Minute)
	one := api.Scope{Instances: []string{r.Group(workers).Instances[0].ID}}
	r.send(api.Request{Action: api.Rotate, Group: workers, Scope: one}, api.Started, "")
	equal(t, "outcome", r.wait(10*time.Minute).Rotation(workers).Outcome, rotation.Succeeded)
	r.send(api.Request{Action: api.Rotate, Group: workers}, api.Current, "was rejected")

	every := api.Scope{ForceRefresh: true}
	r.send(api.Request{Action: api.Rotate, All: true, Scope: every}, api.Refused, "was rejected")
	r.send(api.Request{Action: api.Rotate, Group: workers, Scope: every}, api.Started, "although")
	r.wait(10 * time.Minute).settle()
	answer := r.send(api.Request{Action: api.Rotate, Group: workers}, api.Current, "")
	equal(t, "still rejected", strings.Contains(answer.Message, "rejected"), false)
}

func TestARejectionStopsALaunchConfigurationOfThatImage(t *testing.T) {
	r := build(t, "automation: {}\ngroups: [{nodes: 3, launch: configuration}]\npolicy: {maxSurge: 1}"+web)
	r.untilReplaced(workers, 1)
	r.must(r.Do(scenario.Action{Reject: true}))
	r.settle()
	equal(t, "the end", fmt.Sprint(r.Rotation(workers).Outcome, r.untouched(workers)), "Aborted2")
}

func TestARotationWithinOneImageDoesNotHideTheWayBackToIt(t *testing.T) {
	r := build(t, "automation: {}\nnodes: 1"+web).wait(10 * time.Minute)
	running := r.Rotation(workers).Target.Images()
	r.send(api.Request{Action: api.Rotate, Group: workers, Scope: api.Scope{ForceRefresh: true}}, api.Started, "")
	r.must(r.Do(scenario.Action{Request: api.Abort}))
	r.wait(5 * time.Minute)
	r.must(r.Do(scenario.Action{NewVersion: &scenario.Image{}}))
	equal(t, "earlier images", fmt.Sprint(r.wait(time.Minute).Rotation(workers).EarlierImages), fmt.Sprint(running))
}

func TestAnAbortHoldsALaunchConfigurationsImageBackFromEveryGroup(t *testing.T) {
	r := build(t, "automation: {}\ngroups: [{name: a, nodes: 2, launch: configuration}, {name: b, nodes: 2, launch: configuration}]"+web)
	r.wait(30*time.Second).send(api.Request{Action: api.Abort, Group: "a"}, api.Accepted, "is held back")
	r.settle()
	equal(t, "the other group", fmt.Sprint(r.Rotation("b").Outcome, r.untouched("b")), "Aborted2")
}

func TestARevertToALaunchConfigurationIsARollback(t *testing.T) {
	const events = "events: [{at: 20m, alarm: {name: errors}}, {at: 21m, revert: true}]"
	r := build(t, "automation: {}\nalarms: [errors]\ngroups: [{nodes: 1, launch: configuration}]\npolicy: {alarms: [errors]}\n"+events+web)
	r.wait(40 * time.Minute)
	equal(t, "in spite of the alarm", fmt.Sprint(len(r.started), r.Rotation(workers).Outcome, len(r.Outdated(workers))), "2Succeeded0")
}
