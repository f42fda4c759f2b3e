package behaviour

import (
	"testing"
	"time"

	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/sim/scenario"
)

const breaksWebLate = "{breaksApps: true, breaksOnly: [web], breaksAfter: 1m}"

func TestSurplusNodeIsPutBackForAWorkloadThatFails(t *testing.T) {
	t.Parallel()
	// The Job takes db's room for so long that the old node is skipped, and then drained again as surplus.
	r := prepare(t, `groups: [{nodes: 1, max: 3, newImage: {breaksApps: true, breaksOnly: [db]}}]
apps: [{name: db, kind: StatefulSet, cpu: 4, startSeconds: 20, stopSeconds: 40}]
events: [{at: 125s, addApp: {name: batch, kind: Job, cpu: 6, runSeconds: 400}}]`).simulate()
	equal(t, "workloads left down", r.result.WorkloadsLeftDown, 0)
	equal(t, "nodes left outdated", r.result.OldLeft, 1)
	equal(t, "desired capacity", r.Group(group).Desired, 1)
}

func TestBothNodesStayIfEachImageBreaksAnotherWorkload(t *testing.T) {
	t.Parallel()
	r := rotate(t, `groups: [{nodes: 1, max: 4, newImage: `+breaksWebLate+`}]
apps:
- {name: web, kind: Deployment, replicas: 2, cpu: 500m, startSeconds: 5}
- {name: db, kind: StatefulSet, startSeconds: 10, stopSeconds: 5}
events: [{at: 56s, newVersion: `+breaksWebLate+`}, {at: 150s, newVersion: {breaksApps: true, breaksOnly: [db]}}]`,
		rotation.Failed, "failed and brought back: StatefulSet default/db")
	equal(t, "workloads left down", r.result.WorkloadsLeftDown, 0)
	equal(t, "desired capacity", r.Group(group).Desired, 2)
}

func TestAbortDuringARescueRemovesTheWithdrawnNodesAsSurplus(t *testing.T) {
	t.Parallel()
	r := start(t, `groups: [{nodes: 2, newImage: `+breaksWebLate+`}]
policy: {maxSurge: 2}
apps: [{name: web, kind: Deployment, replicas: 3, cpu: 500m, startSeconds: 5}]
events: [{at: 125s, newVersion: {}}]`)
	r.until("the withdrawal", func(stored *rotation.Rotation) bool { return len(stored.Withdrawal.Interim) > 0 })
	r.must(r.Do(scenario.Action{Request: "abort"}))
	r.ends(rotation.Aborted)
	equal(t, "workloads left down", r.result.WorkloadsLeftDown, 0)
	equal(t, "nodes left outdated, beside the one fixed node", r.result.OldLeft, 1)
}

func TestCrashingPodsDoNotWaitForTheirOldNodeToLeaveStandby(t *testing.T) {
	t.Parallel()
	r := prepare(t, `groups: [{nodes: 1, loadBalancer: {}, newImage: `+breaksWebLate+`}]
apps: [{name: web, kind: Deployment, replicas: 2, cpu: 2, startSeconds: 5}]
events: [{at: 4m, revert: true}]`).simulate()
	equal(t, "workloads left down", r.result.WorkloadsLeftDown, 0)
	between(t, "seconds of outage", r.result.OutageSeconds, 1, 2*time.Minute.Seconds())
}

func TestTaintedNodeIsReopenedForAWorkloadThatFailsOnlyOnTheNextImage(t *testing.T) {
	t.Parallel()
	r := rotate(t, `groups: [{nodes: 2, max: 6, newImage: `+breaksWebLate+`}]
policy: {maxSurge: 1}
apps:
- {name: web, kind: Deployment, replicas: 2, cpu: 500m, startSeconds: 5}
- {name: db, kind: StatefulSet, replicas: 2, cpu: 5, startSeconds: 20, stopSeconds: 10}
events: [{at: 125s, newVersion: {breaksApps: true, breaksOnly: [db]}}, {at: 230s, request: abort}]`,
		rotation.Aborted, "brought back: Deployment default/web, StatefulSet default/db")
	equal(t, "workloads left down", r.result.WorkloadsLeftDown, 0)
	equal(t, "desired capacity", r.Group(group).Desired, 2)
}

func TestInstanceThatNeverJoinedGoesBeforeAWithdrawnNode(t *testing.T) {
	t.Parallel()
	r := rotate(t, `groups: [{nodes: 3, max: 9, newImage: `+breaksWebLate+`}]
policy: {maxSurge: 3}
apps:
- {name: web, kind: Deployment, replicas: 6, cpu: 500m, startSeconds: 5}
- {name: db, kind: StatefulSet, replicas: 3, cpu: 3, startSeconds: 20, stopSeconds: 10}
events: [{at: 125s, newVersion: {neverJoins: true}}, {at: 300s, request: abort}]`, rotation.Aborted)
	equal(t, "desired capacity", r.Group(group).Desired, 3)
}
