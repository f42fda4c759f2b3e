package behaviour

import (
	"fmt"
	"slices"
	"testing"
	"time"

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
	r.request().ends(rotation.Succeeded)
	equal(t, "reads", len(r.calls("DescribeTargetHealth")), 40)
}

func TestRotationFinishesUnderASmallBusyQuota(t *testing.T) {
	r := rotate(t, "nodes: 2\naccount: {autoScalingQuota: {burst: 2, perSecond: 1}, otherCallers: 0.5}"+webApps, rotation.Succeeded)
	between(t, "throttled calls", r.result.Throttled, 1, len(r.calls("DescribeAutoScalingGroups"))/2)
}

func TestOwnersResizeThatCrossesOneOfNoderollsStands(t *testing.T) {
	for _, desired := range []int{2, 7} {
		for run := 2; run <= 4; run++ {
			text := fmt.Sprintf("groups: [{nodes: 3, max: 8, loadBalancer: {deregistrationDelay: 5s}}]\naccount: {readLag: 2s}\n"+
				"events: [{step: standby, run: %d, scale: {desired: %d}}]", run, desired)
			r := rotate(t, text+webApps, rotation.Succeeded)
			equal(t, fmt.Sprint("desired capacity, set before run ", run), r.result.Groups[0].Desired, desired)
		}
	}
}

const weighted = "launch: mixed, weighted: true"

func TestHeavyNodeWaitsForAllOfItsLightReplacements(t *testing.T) {
	several := false
	for _, balancer := range []string{"", ", loadBalancer: {deregistrationDelay: 5s}"} {
		r := start(t, "groups: [{nodes: 3, zones: 1, "+weighted+", weights: [4, 1]"+balancer+"}]"+webApps).ends(rotation.Succeeded)
		equal(t, "desired capacity", r.result.Groups[0].Desired, 9)
		several = several || r.result.PeakExtraInstances > 1 && len(r.Group(workers).Instances) != 3
	}
	equal(t, "some node had several replacements, or shared one", several, true)
}

func TestOvershootIsNeverLeftToAutoScaling(t *testing.T) {
	for _, extra := range []string{"", "policy: {strategy: terminateFirst}", "events: [{step: drain, run: 2, request: abort}]"} {
		r := start(t, "groups: [{nodes: 4, zones: 1, "+weighted+", weights: [1, 3]}]\n"+extra+webApps)
		r.RunToEnd(t.Context())
		r.RunFor(t.Context(), 5*time.Minute)
		r.ends(r.Rotation(workers).Outcome)
		equal(t, "pods killed", r.result.PodsKilled, 0)
		equal(t, "settings", fmt.Sprint(r.result.Groups[0].Desired, r.result.Groups[0].Suspended), "8 []")
	}
}

func TestWarmPoolIsEmptiedFirstAndEndsCurrent(t *testing.T) {
	r := prepare(t, "groups: [{nodes: 2, max: 4, warmPool: true}]"+webApps)
	stale := r.Account.WarmInstances(workers)
	r.request().ends(rotation.Succeeded).said("waiting for the warm pool to terminate its 2 instances")
	if slices.ContainsFunc(r.moves(), func(n replacement.Node) bool { return n.Replacement == stale[0].ID || n.Replacement == stale[1].ID }) {
		t.Errorf("a warm instance replaced a node: %+v", r.moves())
	}
	r.RunFor(t.Context(), time.Minute)
	equal(t, "warm instances, and outdated ones", [2]int{len(r.Account.WarmInstances(workers)), len(r.Outdated(workers))}, [2]int{2, 0})
}

func TestOutdatedWarmInstanceThatTheOwnerPromotesIsReplacedWithNoBlame(t *testing.T) {
	r := rotate(t, "groups: [{nodes: 1, max: 3, warmPool: true}]\nevents: [{at: 0s, scale: {desired: 2}}]"+webApps, rotation.Succeeded)
	equal(t, "nodes replaced", len(r.moves()), 2)
}

func TestWarmPoolAloneIsWork(t *testing.T) {
	r := prepare(t, "groups: [{nodes: 0, max: 2, warmPool: true, change: nothing}]")
	r.must(r.Do(scenario.Action{NewVersion: &scenario.Image{}}))
	equal(t, "outdated", len(r.Outdated(workers)), 2)
	r.request().ends(rotation.Succeeded)
}
