package sim_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/sim/scenario"
)

func TestOutagesAreSummedOverWorkloadsThatHaveRun(t *testing.T) {
	w := build(t, `
nodes: 3
apps:
  - {name: single, kind: Deployment, count: 2, node: 0}
  - {name: spread, kind: Deployment, replicas: 3, hostAntiAffinity: true}
  - {name: broken, kind: Deployment, neverReady: true}
  - {name: batch, kind: Job, runSeconds: 5}
  - {name: agent, kind: DaemonSet}
events: [{at: 1m, notReady: {node: 0, for: 100s}}]`)
	w.RunFor(t.Context(), 90*time.Second)
	during := result(t, w)
	equal(t, "outage so far", during.OutageSeconds, 2*30)
	equal(t, "workloads short of pods", during.WorkloadsLeftDown, 3)

	w.RunFor(t.Context(), time.Hour)
	after := result(t, w)
	equal(t, "outage", after.OutageSeconds, 2*100)
	equal(t, "workloads left down", after.WorkloadsLeftDown, 0)
}

func TestAWorkloadThatWasScaledToZeroIsNotDown(t *testing.T) {
	w := build(t, small)
	check(t, w.Cluster.Scale("default", "web", 0))
	w.RunFor(t.Context(), time.Hour)
	r := result(t, w)
	equal(t, "outage", r.OutageSeconds, 0)
	equal(t, "workloads left down", r.WorkloadsLeftDown, 0)
}

func TestAPodOnABadImageLeavesItsWorkloadDown(t *testing.T) {
	w := build(t, `
groups: [{nodes: 1, newImage: {breaksApps: true}}]
apps: [{name: web, kind: Deployment, replicas: 2, hostAntiAffinity: true}]`)
	equal(t, "with a Pending pod", result(t, w).WorkloadsLeftDown, 0)
	scaleOut(t, w, workers, 1)
	w.RunFor(t.Context(), time.Hour)
	equal(t, "with that pod on the new node", result(t, w).WorkloadsLeftDown, 1)
}

func TestExtraInstancesAreCountedOverAllGroupsAtOnce(t *testing.T) {
	w := build(t, "groups: [{nodes: 4}, {name: batch, nodes: 2, max: 9}]")
	check(t, w.Do(scenario.Action{Group: "batch", Scale: &scenario.Scale{Desired: new(4)}}))
	w.RunFor(t.Context(), time.Minute)
	equal(t, "after the owner's scaling", result(t, w).PeakExtraInCluster, 0)

	check(t, w.Account.AutoScaling.SetDesired(workers, 6))
	check(t, w.Account.AutoScaling.SetDesired("batch", 5))
	w.RunFor(t.Context(), time.Minute)
	r := result(t, w)
	equal(t, "in the cluster", r.PeakExtraInCluster, 3)
	equal(t, "in one group", r.PeakExtraInstances, 2)
}

func TestWhatARotationLeavesStillCountsAsExtra(t *testing.T) {
	r := rogue{build(t, "{access: kubeconfig, nodes: 3}"), t}
	r.resize(4)
	r.end(rotation.Failed, "desired capacity is 4")
	r.wait(time.Minute)
	r.parkUnrecorded(0)
	r.wait(time.Minute)
	equal(t, "extra instances", result(t, r.World).PeakExtraInCluster, 2)
}

func TestTheResultHasEachGroupsLastSettings(t *testing.T) {
	type settings struct {
		Desired, Max int
		Suspended    []string
	}
	w := build(t, "groups: [{suspended: [ScheduledActions, AZRebalance]}, {name: batch, nodes: 1}]")
	check(t, w.Do(scenario.Action{Scale: &scenario.Scale{Desired: new(4), Max: new(9)}}))
	text, err := json.Marshal(result(t, w))
	check(t, err)
	var got struct{ Groups []settings }
	check(t, json.Unmarshal(text, &got))
	equal(t, "groups", got.Groups, []settings{{4, 9, []string{"AZRebalance", "ScheduledActions"}}, {1, 2, []string{}}})
}
