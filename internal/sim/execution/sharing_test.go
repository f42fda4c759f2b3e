package execution

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/sfn"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/cloud"
	"github.com/noderoll/noderoll/internal/replacement"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/sim"
	"github.com/noderoll/noderoll/internal/sim/account"
	"github.com/noderoll/noderoll/internal/sim/scenario"
	"github.com/noderoll/noderoll/internal/store"
	"github.com/noderoll/noderoll/internal/wiring"
	"github.com/noderoll/noderoll/statemachine"
)

const three = "groups: [{name: a, nodes: 2}, {name: b, nodes: 2}, {name: c, nodes: 2}]" + web

func TestGroupsShareOneExecutionAndOneReadInEachStep(t *testing.T) {
	for name, start := range map[string]func(*testing.T) *run{
		"by request": func(t *testing.T) *run { return build(t, three).rotate("a", "b", "c") },
		"by the sweep": func(t *testing.T) *run {
			r := build(t, "automation: {maxGroups: 3}\n"+three)
			return r.until("c had started", func() bool { return r.Rotation("c") != nil })
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t)
			steps, seen := 0, len(r.Calls)
			// The condition is asked between handlers, so the calls since it was last asked are those of one step.
			r.until("a group had finished", func() bool {
				calls, counts := r.Calls[seen:], map[string]int{}
				seen = len(r.Calls)
				if len(calls) == 0 || calls[0].Function == statemachine.Trigger {
					return false
				}
				for _, call := range calls {
					counts[call.Action]++
				}
				if calls[0].Function == statemachine.Finish {
					return true
				}
				steps++
				equal(t, calls[0].Function+"'s reads of the groups", counts["DescribeAutoScalingGroups"], 1)
				equal(t, calls[0].Function+"'s lists of the nodes", counts["list nodes"], 1)
				return false
			})
			equal(t, "executions", len(r.Executions()), 1)
			equal(t, "at least 20 steps were checked", steps >= 20, true)
			equal(t, "extra instances at once", r.settle().PeakExtraInCluster >= 3, true)
			r.ended(rotation.Succeeded, "a", "b", "c")
		})
	}
}

func denyChangesToA(r *run) {
	before := r.Account.Before
	r.Account.Before = func(call *account.Call) error {
		if err := before(call); err != nil || call.Group != "a" {
			return err
		}
		return &account.Error{Status: 403, Code: "AccessDenied", Message: "a policy denies changes to group a"}
	}
}

func TestOneGroupsTroubleDoesNotStopAnother(t *testing.T) {
	for name, c := range map[string]struct {
		image string
		harm  func(*run)
		// want is empty if the rotation of a is still open when the others have ended.
		want rotation.Outcome
	}{
		"a bad image": {image: "neverReady: true", harm: func(r *run) { r.untilEnded("a") }, want: rotation.Failed},
		"a pause":     {harm: func(r *run) { r.send(api.Pause, "a") }},
		// An abort holds its image back from every group, so a has one of its own.
		"an abort":      {image: "cpu: 16", harm: func(r *run) { r.send(api.Abort, "a"); r.untilEnded("a") }, want: rotation.Aborted},
		"failing calls": {harm: denyChangesToA},
		"a deletion": {want: rotation.Failed, harm: func(r *run) {
			r.must(r.Outside("a", func() error {
				return r.Account.Do(&autoscaling.DeleteAutoScalingGroupInput{AutoScalingGroupName: new("a"), ForceDelete: new(true)})
			}))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			r := build(t, "groups: [{name: a, nodes: 2, newImage: {"+c.image+"}}, {name: b, nodes: 2}]"+web)
			r.rotate("a", "b").wait(10 * time.Second)
			c.harm(r)
			r.untilEnded("b").ended(rotation.Succeeded, "b")
			r.ended(c.want, "a")
			b := r.Rotation("b")
			if took := b.EndedAt.Sub(b.StartedAt); took > 4*time.Minute {
				t.Errorf("b took %s, as if it had waited for a", took)
			}
			equal(t, "a is still driven", r.wait(time.Minute).driven("a"), c.want == "")
		})
	}
}

func TestAGroupThatCannotEvenBeUndoneDoesNotEndTheExecution(t *testing.T) {
	r := build(t, "groups: [{name: a, nodes: 1}, {name: b, nodes: 2}]"+web).rotate("a", "b").wait(10 * time.Second)
	r.send(api.Pause, "b")
	denyChangesToA(r)
	r.wait(70 * time.Minute)
	equal(t, "a is being undone", r.Rotation("a").Undo != nil, true)
	r.send(api.Resume, "b")
	r.untilEnded("b").ended(rotation.Succeeded, "b")
	equal(t, "executions of b", r.Rotation("b").Lease.Count, 1)
}

func TestNextQueuedGroupStartsAsSoonAsOneEnds(t *testing.T) {
	r := build(t, "automation: {maxGroups: 2}\ngroups: [{name: a, nodes: 1}, {name: b, nodes: 3}, {name: c, nodes: 1}]"+web)
	r.until("c had started", func() bool { return r.Rotation("c") != nil })
	if gap := r.Rotation("c").StartedAt.Sub(r.Rotation("a").EndedAt); gap < 0 || gap > 15*time.Second {
		t.Errorf("c started %s after a had ended", gap)
	}
	equal(t, "b is still open", r.Rotation("b").IsOpen(), true)
	equal(t, "c's execution", r.Rotation("c").Lease.Execution, r.Rotation("b").Lease.Execution)
	r.settle()
	r.ended(rotation.Succeeded, "a", "b", "c")
}

func TestStoppedExecutionsGroupsAreRevivedTogether(t *testing.T) {
	r := build(t, "automation: {maxGroups: 3}\nevents: [{at: 20s, stopExecution: true}]\n"+three).wait(2 * time.Minute)
	equal(t, "executions", len(r.Executions()), 2)
	for _, group := range []string{"a", "b", "c"} {
		equal(t, group+" is driven", r.driven(group), true)
		equal(t, group+" waits for", r.Rotation(group).Wait.Code, rotation.Fencing)
	}
	r.settle()
	r.ended(rotation.Succeeded, "a", "b", "c")
}

// shared has no PDB, so one of its four pods may be down at a time. Its pods are slow to start, so that drains overlap.
const shared = `
policy: {canary: false, maxSurge: 2}
apps: [{name: web, kind: %s, replicas: 4, cpu: 100m, startSeconds: 20, stopSeconds: 5}]`

func TestGroupsThatShareAWorkloadKeepToItsImpliedBudget(t *testing.T) {
	for _, kind := range []string{"Deployment", "StatefulSet"} {
		r := build(t, "groups: [{name: a, nodes: 2}, {name: b, nodes: 2}]"+fmt.Sprintf(shared, kind))
		lowest := r.lowestReady("web")
		r.rotate("a", "b").until("both groups were draining", func() bool {
			return r.Rotation("a").Count(replacement.Draining) > 0 && r.Rotation("b").Count(replacement.Draining) > 0
		})
		r.settle()
		r.ended(rotation.Succeeded, "a", "b")
		equal(t, "fewest Ready pods of the "+kind, *lowest, 3)
	}
}

// The hook drain runs at each call of the rotation's first step that evicts, and so on a read that is just as fresh.
func TestRotationAndHookDrainKeepToOneImpliedBudget(t *testing.T) {
	text := "automation: {}\ngroups: [{name: a, nodes: 2}, {name: b, nodes: 2, change: nothing, lifecycleHook: {}}]" +
		fmt.Sprintf(shared, "Deployment")
	isEviction := func(c sim.Call) bool { return c.Action == "create pods/eviction" }
	r, first := build(t, text), 0
	r.until("a pod was evicted", func() bool {
		evicted := slices.ContainsFunc(r.Calls[first:], isEviction)
		if !evicted {
			first = len(r.Calls)
		}
		return evicted
	})
	hookDrainFirst, evictedAt := 0, r.Now().Sub(sim.Epoch)
	for call := first + 1; call <= len(r.Calls); call++ {
		r := build(t, text)
		lowest := r.lowestReady("web")
		r.Interleave(call, func() {
			r.must(r.Do(scenario.Action{Group: "b", Terminate: &scenario.Target{Node: "0"}}))
			before := len(r.Calls)
			_, err := r.Invoke(t.Context(), statemachine.Evacuate, []byte(`{"execution": "cut-in"}`))
			r.must(err)
			if slices.ContainsFunc(r.Calls[before:], isEviction) {
				hookDrainFirst++
			}
		})
		r.wait(evictedAt + 90*time.Second)
		drains, err := r.Store().EndedInterruptions(t.Context(), "b")
		r.must(err)
		if len(drains) != 1 || drains[0].Found == 0 || *lowest != 3 {
			t.Errorf("at call %d: web fell to %d Ready pods, with the hook drains %+v", call, *lowest, drains)
		}
	}
	if races := len(r.Calls) - first; hookDrainFirst == 0 || hookDrainFirst == races {
		t.Errorf("the hook drain won %d of %d races, want some and not all", hookDrainFirst, races)
	}
}

// An execution keeps the definition that it started with, and its payload, when the stack is upgraded.
func TestExecutionWithThePayloadOfOneGroupCarriesOn(t *testing.T) {
	for _, due := range []string{"", `"drain": true`} {
		r := build(t, "groups: [{name: a, nodes: 2}, {name: b, nodes: 1}]"+web).rotate("a").wait(20 * time.Second)
		r.must(r.StopExecution(r.Executions()[0].ARN))
		payload := `{"group": "a", "execution": "older", "steps": 40, "due": {` + due + `}, "waitSeconds": 2, "end": ""}`
		r.must(r.As(t.Context(), statemachine.Trigger, "a", func(ctx context.Context, host wiring.Host) error {
			record, err := store.New(store.NewDynamo(dynamodb.NewFromConfig(host.AWS), sim.StackName+"-state")).Open(ctx, "a")
			r.must(err)
			record.Rotation.Lease.Execution = "older"
			r.must(record.Save(ctx, r.Now()))
			machine := cloud.Machine[json.RawMessage]{Client: sfn.NewFromConfig(host.AWS), ARN: r.Executions()[0].MachineARN}
			return machine.Start(ctx, "older", json.RawMessage(payload))
		}))

		// The upgrade can come between two steps. The older definition's HandOver state reads $.group.
		answer, err := r.Invoke(t.Context(), statemachine.Drain, []byte(payload))
		r.must(err)
		var next struct{ Group, Execution, End string }
		r.must(json.Unmarshal(answer, &next))
		equal(t, "the next payload", next, struct{ Group, Execution, End string }{"a", "older", ""})

		equal(t, "b's execution", r.rotate("b").Rotation("b").Lease.Execution, "older")
		r.settle()
		r.ended(rotation.Succeeded, "a", "b")
	}
}
