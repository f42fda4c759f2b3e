package execution

import (
	"fmt"
	"testing"
	"time"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/rollout"
	"github.com/noderoll/noderoll/internal/rotation"
)

// In uneven, a ends well before b, so their execution then hands over. No sweep comes unless a test sends one.
const uneven = "groups: [{name: a, nodes: 1}, {name: b, nodes: 2}, {name: c, nodes: 1}]"

// aboutToEnd is a run in which the rotation of a has replaced its node, and has only its last steps to go.
func aboutToEnd(t *testing.T, groups ...string) *run {
	r := build(t, uneven).rotate(groups...)
	// With a group queued, the end of a makes the execution hand over.
	status, err := r.Store().ClusterStatus(t.Context())
	r.must(err)
	status.Value = status.Value.With(rollout.GroupStatus{Group: "c", State: rollout.Queued})
	r.must(status.Save(t.Context()))
	return r.until("a had replaced its node", func() bool { return r.Rotation("a").Totals.Replaced == 1 })
}

func (r *run) untilFirstExecutionEnds() {
	r.t.Helper()
	r.until("the first execution had ended", func() bool { return !r.Executions()[0].Stopped.IsZero() })
}

func TestGroupJoinsWhateverTheExecutionDoesMeanwhile(t *testing.T) {
	for name, c := range map[string]struct {
		running   []string
		meanwhile func(*run)
	}{
		"it ends":         {[]string{"a"}, func(r *run) { r.untilEnded("a").wait(5 * time.Second) }},
		"its group ends":  {[]string{"a"}, func(r *run) { r.untilEnded("a") }},
		"it hands over":   {[]string{"a", "b"}, (*run).untilFirstExecutionEnds},
		"it makes a pass": {[]string{"b", "a"}, func(r *run) { r.wait(3 * time.Second) }},
	} {
		rehearsal := aboutToEnd(t, c.running...)
		for _, call := range rehearsal.fromFirstList(rehearsal.triggerCalls(func() { rehearsal.rotate("c") })) {
			t.Run(fmt.Sprintf("%s at %s %d", name, rehearsal.Calls[call-1].Action, call), func(t *testing.T) {
				t.Parallel()
				r := aboutToEnd(t, c.running...)
				r.Interleave(call, func() { c.meanwhile(r) })
				r.rotate("c").settle()
				r.ended(rotation.Succeeded, append(c.running, "c")...)
			})
		}
	}
}

// handOverCalls lists the calls of the trigger function as the execution of a and b hands over.
func handOverCalls(t *testing.T) []int {
	r := aboutToEnd(t, "a", "b")
	return r.triggerCalls(r.untilFirstExecutionEnds)
}

func TestRequestInTheMiddleOfAHandOverLeavesEveryRotationDriven(t *testing.T) {
	for name, request := range map[string]func(*run){
		"rotate": func(r *run) { r.rotate("c") },
		"sweep":  func(r *run) { r.send(api.Sweep, "") },
		"resume": func(r *run) { r.send(api.Resume, "b") },
	} {
		for _, call := range handOverCalls(t) {
			t.Run(fmt.Sprint(name, " at ", call), func(t *testing.T) {
				t.Parallel()
				r := aboutToEnd(t, "a", "b")
				r.Interleave(call, func() { request(r) })
				r.untilFirstExecutionEnds()
				equal(t, "the first execution", r.Executions()[0].Status, "SUCCEEDED")
				equal(t, "b is driven", r.driven("b"), true)
				equal(t, "c is driven", r.driven("c"), name != "resume")
				r.settle()
				r.ended(rotation.Succeeded, "a", "b")
				equal(t, "c is left open", r.Rotation("c").IsOpen(), false)
			})
		}
	}
}

func TestHandOverThatCrashesAtAnyCallStartsOneSuccessor(t *testing.T) {
	for _, call := range handOverCalls(t) {
		t.Run(fmt.Sprint("after ", call), func(t *testing.T) {
			t.Parallel()
			r := aboutToEnd(t, "a", "b")
			r.Faults.KillAfter = call
			r.untilFirstExecutionEnds()
			equal(t, "b is driven", r.driven("b"), true)
			equal(t, "executions", r.settle().Executions, 2)
			r.ended(rotation.Succeeded, "a", "b")
		})
	}
}

func TestHandOverThatIsNeverRetriedIsRepairedByOneSweep(t *testing.T) {
	for _, call := range handOverCalls(t) {
		t.Run(fmt.Sprint("after ", call), func(t *testing.T) {
			t.Parallel()
			r := aboutToEnd(t, "a", "b")
			r.Faults.KillAfter = call
			r.until("the crash", func() bool { return len(r.Calls) >= call })
			r.must(r.StopExecution(r.Executions()[0].ARN))
			r.send(api.Sweep, "")
			equal(t, "b is driven", r.driven("b"), true)
			equal(t, "executions", r.settle().Executions, 2)
			r.ended(rotation.Succeeded, "a", "b")
		})
	}
}

// The request is sent once, as by a caller that gives up. The execution ends meanwhile, or goes on.
func TestStartThatCrashesAtAnyCallIsRepairedByOneSweep(t *testing.T) {
	for name, prepare := range map[string]func(*testing.T) *run{
		"joining": func(t *testing.T) *run { return aboutToEnd(t, "a") },
		"alone":   func(t *testing.T) *run { return aboutToEnd(t, "a").untilEnded("a").wait(5 * time.Second) },
	} {
		rehearsal := prepare(t)
		for _, call := range rehearsal.fromFirstList(rehearsal.triggerCalls(func() { rehearsal.rotate("c") })) {
			t.Run(fmt.Sprint(name, " after ", call), func(t *testing.T) {
				t.Parallel()
				r := prepare(t)
				r.Faults.KillAfter = call
				if _, err := r.Invoke(t.Context(), "trigger", []byte(`{"action": "rotate", "group": "c"}`)); err == nil {
					t.Fatal("the trigger function did not crash")
				}
				r.wait(time.Minute).send(api.Sweep, "")
				equal(t, "c is driven, if it was stored", r.driven("c"), r.Rotation("c").IsOpen())
				if r.Rotation("c") != nil {
					r.untilEnded("c").ended(rotation.Succeeded, "c")
				}
			})
		}
	}
}
