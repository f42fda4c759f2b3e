package automation

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/interruption"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/sim"
	"github.com/noderoll/noderoll/internal/sim/kubernetes"
	"github.com/noderoll/noderoll/internal/wiring"
)

func (r *run) unauthorized() int {
	return len(slices.DeleteFunc(slices.Clone(r.Calls), func(c sim.Call) bool { return c.Status != 401 }))
}

func TestAFrozenFunctionsMonotonicClockStandsStill(t *testing.T) {
	var now func() time.Time
	r := buildWith(t, "nodes: 1", sim.Options{Handler: func(name string, host wiring.Host) (wiring.Function, error) {
		now = host.Now
		return wiring.Handler(name, host)
	}})
	var readings []time.Time
	for range 2 {
		_, err := r.wait(time.Hour).Invoke(t.Context(), "drain", []byte(`{"probe": {}}`))
		r.must(err)
		readings = append(readings, now())
	}
	equal(t, "the wall clock", readings[1].Round(0), r.Now())
	equal(t, "monotonic time", readings[1].Sub(readings[0]).Round(time.Minute), 0)
}

func TestARotationSucceedsAfterAnIdleMonth(t *testing.T) {
	for name, functions := range map[string]string{
		"frozen": "{}", "inactive": "{wakeTime: 4m}", "slow to wake": "{wakeTime: 18m}",
	} {
		t.Run(name, func(t *testing.T) {
			r := build(t, "nodes: 3\ntimeLimit: 30d\nfunctions: "+functions+
				"\nevents: [{at: 29d, newVersion: {}}, {at: 29d1m, request: rotate}]"+web)
			_, err := r.Rotate(t.Context(), workers)
			r.must(err)
			result := r.settle()
			equal(t, "rotations", len(r.started), 2)
			equal(t, "the outcome", r.Rotation(workers).Outcome, rotation.Succeeded)
			equal(t, "outdated instances", result.OldLeft, 0)
			equal(t, "calls with an expired token", r.unauthorized(), 0)
			took := r.Rotation(workers).EndedAt.Sub(r.Rotation(workers).StartedAt)
			if (took > 25*time.Minute) != (name != "frozen") {
				t.Errorf("the second rotation took %s", took)
			}
		})
	}
}

func TestASweepsRotationOutlastsFunctionsThatWake(t *testing.T) {
	r := build(t, "automation: {}\nnodes: 3\nfunctions: {wakeTime: 10m, idle: 30d}"+web+
		"- {name: db, kind: StatefulSet, volume: zonal}\n- {name: single, kind: Deployment}")
	equal(t, "outdated instances", r.settle().OldLeft, 0)
	equal(t, "rotations", len(r.started), 1)
	equal(t, "the outcome", r.Rotation(workers).Outcome, rotation.Succeeded)
	r.alerts()
}

func TestAHookDrainOutlastsFunctionsThatWake(t *testing.T) {
	unscheduled := bytes.Replace(template, []byte("[InVpc, ENABLED,"), []byte("[InVpc, DISABLED,"), 1)
	r := buildWith(t, "functions: {wakeTime: 6m, idle: 30d}"+hooked("", "30m", "", ""), sim.Options{Template: unscheduled})
	equal(t, "pods killed", r.settle().PodsKilled, 0)
	between(t, "the end", r.evacuated(interruption.Drained).Times.Ended, 12*time.Minute, 15*time.Minute)
}

func TestAHookDrainRenewsATokenThatExpiredWhileFrozen(t *testing.T) {
	r := build(t, hooked("", "30m", "{at: 1h, terminate: {node: 1}}", ""))
	equal(t, "pods killed", r.settle().PodsKilled, 0)
	equal(t, "hooks completed", len(r.calls(complete)), 2)
	equal(t, "calls with an expired token", r.unauthorized(), 0)
}

func TestTheScheduleKeepsASpotDrainFromWaitingForItsFunction(t *testing.T) {
	r := build(t, `
automation: {}
functions: {wakeTime: 5m, idle: 13d23h50m}
groups: [{change: nothing, lifecycleHook: {}}]
events: [{at: 20m, interrupt: {node: 0}}]`+web)
	equal(t, "pods killed", r.settle().PodsKilled, 0)
	between(t, "the first eviction", r.calls(evict)[0].At, 20*time.Minute, 21*time.Minute)
}

func TestARefusedTokenIsNotUsedAgain(t *testing.T) {
	r := build(t, "nodes: 1")
	admit, revoked := r.Cluster.Before, ""
	r.Cluster.Before = func(request kubernetes.Request) int {
		if revoked == "" {
			revoked = request.Token
		}
		if status := admit(request); request.Token != revoked {
			return status
		}
		return 401
	}
	_, first := r.Send(t.Context(), api.Request{Action: api.Plan})
	_, second := r.wait(time.Second).Send(t.Context(), api.Request{Action: api.Plan})
	if first == nil || second != nil {
		t.Errorf("the plan failed with %v, and then with %v", first, second)
	}
}
