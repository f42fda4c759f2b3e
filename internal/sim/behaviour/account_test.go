package behaviour

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/replacement"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/sim/scenario"
)

func TestHundredsOfTargetGroupsLeaveTheControllerItsHalfOfTheQuota(t *testing.T) {
	const many = "loadBalancer: {kind: controller, targetGroups: 200, deregistrationDelay: 20s}"
	r := rotate(t, "groups: [{nodes: 2, "+many+"}]\npolicy: {maxSurge: 2}"+webApps, rotation.Succeeded)
	equal(t, "throttled calls of noderoll and of the controller", [2]int{r.result.Throttled, r.result.OthersThrottled}, [2]int{})
	between(t, "share of the quota", r.result.PeakQuotaShare, 0.3, 0.5)
}

func TestTargetGroupsOfOthersAreReadOnce(t *testing.T) {
	r := prepare(t, "groups: [{nodes: 3}, {name: other, nodes: 1, change: nothing, loadBalancer: {kind: controller, targetGroups: 40}}]"+webApps)
	_, err := r.Run(t.Context())
	r.must(err)
	r.ends(rotation.Succeeded)
	equal(t, "reads", len(r.calls("DescribeTargetHealth")), 40)
}

func TestRotationFinishesUnderASmallBusyQuota(t *testing.T) {
	r := rotate(t, "nodes: 2\naccount: {autoScalingQuota: {burst: 2, perSecond: 1}, otherCallers: 0.5}"+webApps, rotation.Succeeded)
	between(t, "throttled calls", r.result.Throttled, 1, len(r.calls("DescribeAutoScalingGroups"))/2)
}

func TestOwnersSizesThatACallCrossesStand(t *testing.T) {
	for _, c := range []struct{ lag, event, want string }{
		{"2s", "step: standby, run: 2, scale: {desired: 7, max: 9}", "7 9"},
		{"2s", "step: standby, run: 2, scale: {max: 9}", "3 9"},
		{"2s", "step: standby, run: 2, scale: {max: 4}", "3 4"},
		{"2s", "step: standby, run: 4, scale: {desired: 7, max: 9}", "7 9"},
		// The owner's launches have begun by the time of the call, so a scale-in would take old nodes with their pods.
		{"20s", "at: 10s, scale: {desired: 7, max: 9}", "7 9"},
	} {
		r := rotate(t, fmt.Sprintf("groups: [{nodes: 3, max: 3, loadBalancer: {deregistrationDelay: 5s}}]\n"+
			"account: {readLag: %s}\nevents: [{%s}]", c.lag, c.event)+webApps, rotation.Succeeded)
		g := r.Group(scenario.DefaultGroup)
		equal(t, "desired and max after "+c.event, fmt.Sprint(g.Desired, g.Max), c.want)
		equal(t, "pods killed", r.result.PodsKilled, 0)
	}
}

// Until an activity tells of the owner's change, the group is larger than the surge allows.
func TestOwnersScaleInThatACallOverwroteIsFoundAfterwards(t *testing.T) {
	for _, desired := range []int{1, 2} {
		r := start(t, "groups: [{nodes: 3, loadBalancer: {deregistrationDelay: 5s}}]\naccount: {readLag: 2s}\n"+
			fmt.Sprintf("events: [{step: standby, run: 2, scale: {desired: %d}}]", desired)+webApps)
		r.RunToEnd(t.Context())
		equal(t, "desired capacity", r.Group(scenario.DefaultGroup).Desired, desired)
		equal(t, "outcome", r.Rotation(scenario.DefaultGroup).Outcome, rotation.Succeeded)
	}
}

func TestHeavyNodeWaitsForAllOfItsLightReplacements(t *testing.T) {
	for _, balancer := range []string{"", ", loadBalancer: {deregistrationDelay: 5s}"} {
		r := prepare(t, "groups: [{nodes: 1, launch: mixed, weights: [3, 1]"+balancer+"}]"+webApps)
		settings, _ := r.Account.AutoScaling.Settings(scenario.DefaultGroup)
		onlyLight := *settings.MixedInstancesPolicy.LaunchTemplate
		onlyLight.Overrides = onlyLight.Overrides[1:]
		r.must(r.Account.Do(&autoscaling.UpdateAutoScalingGroupInput{
			AutoScalingGroupName: settings.AutoScalingGroupName, MixedInstancesPolicy: &types.MixedInstancesPolicy{LaunchTemplate: &onlyLight},
		}))
		r.request().untilStage(replacement.Draining)
		equal(t, "usable nodes when the drain begins", lists.Count(r.Group(scenario.DefaultGroup).Instances, func(i fleet.Instance) bool {
			return i.Weight == 1 && r.Cluster.Usable(i.ID)
		}), 3)
		equal(t, "desired capacity", r.ends(rotation.Succeeded).result.Groups[0].Desired, 3)
	}
}

func TestOvershootIsNeverLeftToAutoScaling(t *testing.T) {
	for _, extra := range []string{"", "policy: {strategy: terminateFirst}", "events: [{step: drain, run: 2, request: abort}]"} {
		r := start(t, "groups: [{nodes: 4, zones: 1, launch: mixed, weights: [1, 3]}]\n"+extra+webApps)
		r.RunToEnd(t.Context())
		r.RunFor(t.Context(), 5*time.Minute)
		r.ends(r.Rotation(scenario.DefaultGroup).Outcome)
		equal(t, "pods killed", r.result.PodsKilled, 0)
		equal(t, "settings", fmt.Sprint(r.result.Groups[0].Desired, r.result.Groups[0].Suspended), "8 []")
	}
}

func TestTerminateStaysSuspendedWhileAWeightedReplacementBoots(t *testing.T) {
	r := start(t, "groups: [{nodes: 2, launch: mixed, weights: [3, 2], boot: {ready: 200s}}]"+webApps)
	r.RunFor(t.Context(), 150*time.Second)
	// If the replacement were lost now, the next launch could overshoot.
	equal(t, "Terminate is suspended", slices.Contains(r.Group(group).Suspended, fleet.Terminate), true)
}

func TestTerminateIsResumedOnceAWeightedReplacementHasBooted(t *testing.T) {
	r := start(t, "groups: [{nodes: 4, launch: mixed, weights: [3, 2]}]\npolicy: {bakeTime: 20m}"+webApps)
	r.RunFor(t.Context(), 10*time.Minute)
	equal(t, "a node waits", r.Rotation(group).Count(replacement.Waiting) > 0, true)
	equal(t, "suspended", fmt.Sprint(r.Group(group).Suspended), "[AZRebalance]")
}

func TestPausedRotationLetsItsGroupScaleAndHeal(t *testing.T) {
	t.Parallel()
	for process, text := range map[string]string{
		fleet.Terminate: "groups: [{nodes: 2, loadBalancer: {deregistrationDelay: 10s}}]",
		fleet.Launch:    "nodes: 2\npolicy: {readyTimeout: 2m}\nevents: [{at: 1s, failLaunches: {}}]",
	} {
		r := start(t, text+webApps)
		r.until(process+" is suspended", func(*rotation.Rotation) bool {
			return slices.Contains(r.Group(group).Suspended, process)
		})
		r.send(api.Pause)
		r.RunFor(t.Context(), 5*time.Minute)
		equal(t, process+": paused", r.Rotation(group).Paused, true)
		equal(t, process+": suspended", fmt.Sprint(r.Group(group).Suspended), "[AZRebalance]")
		r.send(api.Abort)
		r.RunToEnd(t.Context())
		equal(t, process+": violations", len(r.Violations()), 0)
		equal(t, process+": desired", r.Group(group).Desired, 2)
	}
}

func TestStatedSurgeHoldsInCapacityUnits(t *testing.T) {
	// One heavy node and the overshoot of its replacement come to 7 units, and two to 11.
	for surge, most := range map[int]int{1: 7, 8: 8, 11: 11} {
		text := fmt.Sprintf("groups: [{nodes: 6, launch: mixed, weights: [4, 1]}]\npolicy: {maxSurge: %d, canary: false}", surge)
		r := rotate(t, text, rotation.Succeeded)
		between(t, fmt.Sprint("extra units under maxSurge ", surge), r.result.PeakExtraInstances, most-3, most)
		equal(t, "plan warns", rotation.LimitTooSmall(r.Rotation(group)) != "", surge < most)
	}
}

func TestZonesAreEvenedOutThoughTheFirstTryFails(t *testing.T) {
	const lb, app = ", loadBalancer: {deregistrationDelay: 5s}}]\n", "apps: [{name: a, kind: Deployment, replicas: 3, cpu: 100m}"
	rotate(t, "groups: [{nodes: 5, launch: mixed, weights: [4, 3]"+lb+"policy: {maxSurge: 9}\n"+app+"]", rotation.Succeeded)
	rotate(t, "groups: [{nodes: 3"+lb+"policy: {maxSurge: 1}\nevents: [{at: 34s, scale: {desired: 6}}]\n"+
		app+", {name: d, kind: StatefulSet, volume: zonal}]", rotation.Succeeded)
}

func TestWarmPoolGetsItsSizesBackAndKeepsTheOwnersOtherChanges(t *testing.T) {
	for _, least := range []int32{0, 1} {
		r := start(t, "groups: [{nodes: 1, max: 3, warmPool: true}]")
		r.untilStage(replacement.Waiting)
		r.must(r.Account.Do(&autoscaling.PutWarmPoolInput{
			AutoScalingGroupName: new(group), MinSize: &least, MaxGroupPreparedCapacity: new(int32(0)), PoolState: "Hibernated",
		}))
		r.RunToEnd(t.Context())
		settings, _ := r.Account.AutoScaling.Settings(group)
		pool := settings.WarmPoolConfiguration
		equal(t, "the pool", fmt.Sprintln(*pool.MinSize, pool.MaxGroupPreparedCapacity, pool.PoolState), fmt.Sprintln(least, nil, "Hibernated"))
	}
}

func TestWarmPoolThatCannotBeEmptiedNamesTheSuspension(t *testing.T) {
	r := prepare(t, "groups: [{nodes: 1, warmPool: true, suspended: [Terminate]}]")
	result, err := r.Run(t.Context())
	r.must(err)
	equal(t, "the answer", result.Outcome == "Refused" && strings.Contains(result.Summary, "Terminate process is suspended"), true)

	r = start(t, "groups: [{nodes: 1, warmPool: true}]")
	r.must(r.Account.AutoScaling.Suspend(group, fleet.Terminate))
	r.until("the wait named the cause", func(stored *rotation.Rotation) bool { return stored.Wait.Fix == "resume Terminate" })
}

func TestWarmPoolIsEmptiedFirstAndEndsCurrent(t *testing.T) {
	r := prepare(t, "groups: [{nodes: 2, max: 4, warmPool: true}]"+webApps)
	stale := r.Account.AutoScaling.WarmInstances(scenario.DefaultGroup)
	r.request().ends(rotation.Succeeded).said("waiting for the warm pool to terminate its 2 instances")
	if slices.ContainsFunc(r.moves(), func(n replacement.Node) bool { return n.Replacement == stale[0].ID || n.Replacement == stale[1].ID }) {
		t.Errorf("a warm instance replaced a node: %+v", r.moves())
	}
	r.RunFor(t.Context(), time.Minute)
	equal(t, "warm instances, and outdated ones", [2]int{len(r.Account.AutoScaling.WarmInstances(scenario.DefaultGroup)), len(r.Outdated(scenario.DefaultGroup))}, [2]int{2, 0})
}

func TestOutdatedWarmInstanceThatTheOwnerPromotesIsReplacedWithNoBlame(t *testing.T) {
	r := rotate(t, "groups: [{nodes: 1, max: 3, warmPool: true}]\nevents: [{at: 0s, scale: {desired: 2}}]"+webApps, rotation.Succeeded)
	equal(t, "nodes replaced", len(r.moves()), 2)
}

func TestWarmPoolAloneIsWork(t *testing.T) {
	r := prepare(t, "groups: [{nodes: 0, max: 2, warmPool: true, change: nothing}]")
	r.must(r.Do(scenario.Action{NewVersion: &scenario.Image{}}))
	equal(t, "outdated", len(r.Outdated(scenario.DefaultGroup)), 2)
	r.request().ends(rotation.Succeeded)
}
