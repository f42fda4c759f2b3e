package behaviour

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/noderoll/noderoll/internal/replacement"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/sim/account"
	"github.com/noderoll/noderoll/internal/sim/scenario"
)

func TestRotationAfterABlockedOneFinishesWithNoCleanUpByHand(t *testing.T) {
	t.Parallel()
	r := rotate(t, "nodes: 3"+webApps+"- {name: x, kind: StatefulSet, node: 1, pdbMinAvailable: 1}", rotation.Incomplete, "budget default/x")
	r.must(r.Do(scenario.Action{RemoveBudget: &scenario.BudgetName{Name: "x"}}))
	r.request().ends(rotation.Succeeded, "replaced 1 node")
	equal(t, "desired", r.Group(group).Desired, 3)
}

func TestSecondBudgetThatAppearsMidwayIsNamedAsAMisconfiguration(t *testing.T) {
	t.Parallel()
	r := start(t, "nodes: 2\npolicy: {drainTimeout: 2m}"+webApps)
	r.untilStage(replacement.Waiting)
	r.must(r.Do(addApp(t, "{name: x, kind: Deployment, replicas: 2, hostAntiAffinity: true, pdbMaxUnavailable: 1, secondBudget: true}")))
	r.ends(rotation.Incomplete, "more than one budget (default/x, default/x-second)")
}

func TestFullReservationNeedsTerminateFirstAndNeverSwitchesToIt(t *testing.T) {
	t.Parallel()
	reserved := func(policy string) *run {
		r := prepare(t, "groups: [{nodes: 4, min: 4, max: 4}]\npolicy: "+policy+webApps)
		r.must(r.Account.AutoScaling.FailLaunches(group, account.LaunchFailure{Beyond: 4, Message: "There is no capacity left in the reservation"}))
		return r.request()
	}
	reserved("{}").ends(rotation.Failed, "no capacity left in the reservation").untouched()
	reserved("{strategy: terminateFirst}").ends(rotation.Succeeded, "replaced 4 nodes")
}

// Each Auto Scaling write of an abort, in turn, has somebody set desired capacity just before it arrives.
func TestDesiredCapacitySetBetweenOurReadAndOurCallStands(t *testing.T) {
	t.Parallel()
	for _, action := range []string{"EnterStandby", "ExitStandby", "SuspendProcesses", terminate} {
		for nth := 1; nth <= 2; nth++ {
			t.Run(fmt.Sprint(action, nth), func(t *testing.T) {
				t.Parallel()
				r := prepare(t, "groups: [{nodes: 3, max: 9}]\nevents: [{at: 3m, request: abort}]"+webApps)
				admit, seen, want := r.Account.Before, 0, 3
				r.Account.Before = func(call *account.Call) error {
					if strings.HasSuffix(call.Action, ":"+action) {
						if seen++; seen == nth {
							want = 7
							r.must(r.Do(scale(want)))
						}
					}
					return admit(call)
				}
				equal(t, "desired", r.request().ends(rotation.Aborted).Group(group).Desired, want)
			})
		}
	}
}

// withSecondBalancer registers the group's one node with a balancer that is not attached.
func withSecondBalancer(t *testing.T, text string) (*run, string) {
	t.Helper()
	r := prepare(t, text+webApps)
	id := r.FirstInstances(group)[0]
	r.Account.ELB.CreateBalancer(account.Balancer{Name: "second", DeregistrationDelay: 4 * time.Minute})
	r.must(r.Account.ELB.RegisterTarget("second", id))
	return r.request(), id
}

func TestTerminationWaitsForAnAttachedAndAManagedBalancerAtOnce(t *testing.T) {
	t.Parallel()
	r, id := withSecondBalancer(t, "groups: [{nodes: 1, loadBalancer: {deregistrationDelay: 2m}}]")
	r.untilStage(replacement.Drained)
	r.RunFor(t.Context(), time.Minute)
	excluded := func(*rotation.Rotation) bool {
		return r.Cluster.Node(id).Labels[corev1.LabelNodeExcludeBalancers] == "true"
	}
	equal(t, "excluded while it is the last healthy target", excluded(nil), false)

	r.must(r.Account.ELB.RegisterTarget("second", r.Rotation(group).InFlight[0].Replacement))
	r.until("the node was excluded", excluded)
	r.must(r.Account.ELB.DeregisterTarget("second", id))
	deregistered := r.Now()
	r.ends(rotation.Succeeded).said("is the last healthy target of target group second")
	between(t, "from deregistration to termination", r.calls(terminate)[0].At.Sub(deregistered), 4*time.Minute, 5*time.Minute)
}

func TestInstanceThatNobodyTakesOutOfABalancerIsNotTerminated(t *testing.T) {
	t.Parallel()
	r, _ := withSecondBalancer(t, "nodes: 1")
	r.ends(rotation.Incomplete, "target group second").asBegun()
}

func TestOwnersValueThatOursOverwroteIsPutBack(t *testing.T) {
	t.Parallel()
	const lagging = "groups: [{nodes: 3, max: 6, loadBalancer: {deregistrationDelay: 10s}}]\npolicy: {maxSurge: 2}\naccount: {readLag: 8s}\n"
	grew := rotate(t, lagging, rotation.Succeeded).calls("SetDesiredCapacity")[0].At

	r := start(t, fmt.Sprintf(lagging+"events: [{at: %s, scale: {desired: 4}}]", (since(grew)-5*time.Second).Round(time.Second)))
	g := r.ends(rotation.Succeeded).Group(group)
	equal(t, "desired and max", fmt.Sprint(g.Desired, g.Max), "4 6")
}

func TestShortReadyTimeoutDoesNotCutAnUndoShort(t *testing.T) {
	t.Parallel()
	r := rotate(t, "groups: [{nodes: 2, newImage: {neverJoins: true}}]\npolicy: {readyTimeout: 10s}", rotation.Failed, "after 10s").asBegun()
	equal(t, "problems", fmt.Sprint(r.Rotation(group).Problems), "[]")
}

func TestAutoscalersScaleDownLowersTheOwnersSizeByOneWhileTheGroupIsRaised(t *testing.T) {
	t.Parallel()
	r := rotate(t, `groups: [{nodes: 7, min: 1, loadBalancer: {deregistrationDelay: 1m}}]
autoscaler: {idleFor: 1m}
policy: {maxSurge: 3}
apps: [{name: web, kind: Deployment, replicas: 6, cpu: 3, startSeconds: 10, stopSeconds: 60}]`, rotation.Succeeded)
	g := r.Group(group)
	between(t, "desired capacity", g.Desired, 3, 6)
	equal(t, "the maximum", g.Max, 14)
}

func TestThrottlingNowAndThenDoesNotKeepABlockedDrainFromTimingOut(t *testing.T) {
	t.Parallel()
	rotate(t, `nodes: 1
timeLimit: 1h
account: {throttle: 0.15}
policy: {drainTimeout: 5m}
apps: [{name: db, kind: StatefulSet, pdbMaxUnavailable: 0}]`, rotation.Incomplete, "budget default/db")
}
