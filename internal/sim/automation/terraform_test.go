package automation

import (
	"fmt"
	"testing"
	"time"

	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/replacement"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/sim/scenario"
)

const attached = ", loadBalancer: {deregistrationDelay: 10s}"

func terraformed(t *testing.T, group string) *run {
	return build(t, "automation: {}\npolicy: {maxSurge: 2}\ngroups: [{lifecycleHook: {}, "+group+"}]"+web)
}

func (r *run) untilPhase(phase replacement.Phase) {
	r.t.Helper()
	r.until("a node was "+string(phase), func() bool {
		return r.Rotation(workers) != nil && r.Rotation(workers).Count(phase) > 0
	})
}

// apply fails the test unless it takes the rotation's claim away.
func (r *run) apply(apply scenario.TerraformApply) {
	r.t.Helper()
	before := r.Group(workers)
	r.must(r.Do(scenario.Action{TerraformApply: &apply}))
	after := r.Group(workers)
	if !before.HasTag(fleet.ClaimTag) || after.HasTag(fleet.ClaimTag) || len(after.Suspended) > 0 {
		r.t.Fatalf("the apply left the tags %v of %v, and %v suspended", after.Tags, before.Tags, after.Suspended)
	}
}

// endsUnharmed checks the outcome, and that the group is as it was declared.
func (r *run) endsUnharmed(want rotation.Outcome, maxSize int) {
	r.t.Helper()
	result, g := r.settle(), r.Group(workers)
	equal(r.t, "the outcome", r.Rotation(workers).Outcome, want)
	equal(r.t, "pods killed", result.PodsKilled, 0)
	equal(r.t, "seconds of outage", result.OutageSeconds, 0)
	equal(r.t, "desired, maximum, instances, tags and suspended processes",
		fmt.Sprint(g.Desired, g.Max, len(g.Instances), len(g.Tags), g.Suspended), fmt.Sprint(3, maxSize, 3, 2, []string{}))
}

func TestTerraformAppliedDuringARotationDoesNoHarm(t *testing.T) {
	asTheModule := scenario.TerraformApply{IgnoreChanges: []string{scenario.DesiredCapacity}}
	forward := []replacement.Phase{replacement.Waiting, replacement.Draining, replacement.Terminated}
	surging := []replacement.Phase{replacement.Waiting, replacement.Releasing}
	back := []replacement.Phase{replacement.Returning}
	for name, c := range map[string]struct {
		group  string
		max    int
		apply  scenario.TerraformApply
		phases []replacement.Phase
		want   rotation.Outcome
	}{
		"standby":          {"", 3, asTheModule, forward, rotation.Succeeded},
		"surge":            {attached, 6, asTheModule, surging, rotation.Succeeded},
		"a raised maximum": {attached, 3, asTheModule, forward[:1], rotation.Succeeded},
		"a raised desired": {attached, 6, scenario.TerraformApply{}, forward[:1], rotation.Succeeded},
		"an undo":          {", newImage: {neverReady: true}", 3, asTheModule, back, rotation.Failed},
	} {
		for _, phase := range c.phases {
			t.Run(name+"/"+string(phase), func(t *testing.T) {
				r := terraformed(t, fmt.Sprint("max: ", c.max, c.group))
				r.untilPhase(phase)
				r.apply(c.apply)
				r.endsUnharmed(c.want, c.max)
			})
		}
	}
}

func TestARotationThatTerraformHasUnenrolledGoesOnOnceTheTagIsBack(t *testing.T) {
	r := terraformed(t, "max: 6")
	r.untilPhase(replacement.Waiting)
	r.apply(scenario.TerraformApply{Undeclared: []string{fleet.PolicyTag}})
	r.wait(10 * time.Minute)
	equal(t, "terminations without the tag", len(r.calls("TerminateInstanceInAutoScalingGroup")), 0)
	equal(t, "the reason", r.Rotation(workers).CallFailure.Code, rotation.CallFailing)

	r.must(r.Do(scenario.Action{TerraformApply: &scenario.TerraformApply{}}))
	// IAM was right to refuse the calls that were made meanwhile.
	r.Permissions = nil
	r.endsUnharmed(rotation.Succeeded, 6)
}

func TestAScenarioCanApplyTerraform(t *testing.T) {
	r := build(t, "nodes: 2\nevents: [{at: 30s, terraformApply: {ignoreTags: [noderoll.io/rotation]}}]"+web)
	_, err := r.Rotate(t.Context(), workers)
	r.must(err)
	equal(t, "outdated instances", r.settle().OldLeft, 0)
	equal(t, "claims", len(r.calls("CreateOrUpdateTags")), 1)
	equal(t, "suspensions", len(r.calls("SuspendProcesses")), 2)
}

func TestHookDrainWaitsForRoomWhileTheGroupBoots(t *testing.T) {
	const zonal = "\napps: [{name: db, kind: StatefulSet, volume: zonal, startSeconds: 5}]"
	outage := func(group, event string) float64 {
		return build(t, "automation: {}\ngroups: [{nodes: 1, change: nothing, lifecycleHook: {}"+group+"}]\n"+
			"events: [{at: 1m, "+event+": {node: 0}}]"+zonal).settle().OutageSeconds
	}
	equal(t, "the pod is down only while it moves", outage(", zones: 1", "terminate") < 45, true)
	equal(t, "a Spot notice does not wait", outage(", zones: 1", "interrupt") > 45, true)

	r := build(t, "automation: {}\ngroups: [{nodes: 1, change: nothing, lifecycleHook: {}, boot: {neverJoinLaunches: [1]}}]\n"+
		"events: [{at: 1m, terminate: {node: 0}}]"+zonal).wait(5 * time.Minute)
	equal(t, "evictions while the launch may still join", len(r.calls(evict)), 0)
	equal(t, "evictions once the wait is over", len(r.wait(3*time.Minute).calls(evict)), 1)
}
