package sim_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/noderoll/noderoll/internal/sim"
	"github.com/noderoll/noderoll/internal/sim/scenario"
)

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// scaleOut has a group launch more instances, and returns them at the moment of their launch.
func scaleOut(t *testing.T, w *sim.World, group string, more int) (ids []string) {
	t.Helper()
	before := w.Group(group)
	size := new(before.Desired + more)
	check(t, w.Do(scenario.Action{Group: group, Scale: &scenario.Scale{Desired: size, Max: size}}))
	w.RunFor(t.Context(), w.Account.Timings.React)
	for _, instance := range w.Group(group).Instances[len(before.Instances):] {
		ids = append(ids, instance.ID)
	}
	return ids
}

// secondsUntil lets up to an hour pass.
func secondsUntil(t *testing.T, w *sim.World, done func() bool) (seconds int) {
	t.Helper()
	for ; !done() && seconds < 3600; seconds++ {
		w.RunFor(t.Context(), time.Second)
	}
	return seconds
}

func TestEachGroupBootsInItsOwnTime(t *testing.T) {
	w := build(t, "groups: [{boot: {sigma: 0}}, {name: metal, boot: {registers: 5m, ready: 6m, sigma: 0}}]")
	for group, want := range map[string][2]int{workers: {40, 35}, "metal": {300, 60}} {
		id := scaleOut(t, w, group, 1)[0]
		registers := secondsUntil(t, w, func() bool { return w.Cluster.Node(id) != nil })
		ready := secondsUntil(t, w, func() bool { return w.Cluster.Usable(id) })
		equal(t, group+": seconds to register, and then to be Ready", [2]int{registers, ready}, want)
	}
	equal(t, "floor", result(t, w).FloorSeconds, (3*87+3*372)/2.0+20)
}

func TestAGroupUsesTheZonesThatItNames(t *testing.T) {
	w := build(t, "groups: [{nodes: 2, zoneNames: [c, e]}]")
	scaleOut(t, w, workers, 2)
	var zones []string
	for _, instance := range w.Group(workers).Instances {
		zones = append(zones, instance.Zone)
	}
	equal(t, "zones", zones, []string{"us-east-1c", "us-east-1e", "us-east-1c", "us-east-1e"})
}

func TestSomeLaunchesNeverJoinAndTheRestBootAsBefore(t *testing.T) {
	// readyTimes has a zero for each of 200 launches that never joined.
	readyTimes := func(boot string) (times []time.Time) {
		w := build(t, "groups: [{boot: "+boot+"}]")
		ids := scaleOut(t, w, workers, 200)
		w.RunFor(t.Context(), time.Hour)
		times = make([]time.Time, len(ids))
		for i, id := range ids {
			if node := w.Cluster.Node(id); node != nil {
				times[i] = node.Status.Conditions[0].LastTransitionTime.Time
			}
		}
		return times
	}
	usual := readyTimes("{}")
	missing := func(boot string) (launches []int) {
		for i, at := range readyTimes(boot) {
			switch {
			case at.IsZero():
				launches = append(launches, i+1)
			case !at.Equal(usual[i]):
				t.Errorf("with %s, launch %d was Ready at %s and not at %s", boot, i+1, at, usual[i])
			}
		}
		return launches
	}
	equal(t, "by number", missing("{neverJoinLaunches: [2, 7]}"), []int{2, 7})
	drawn := missing("{neverJoinShare: 0.25}")
	if len(drawn) < 35 || len(drawn) > 65 {
		t.Errorf("%d of 200 launches never joined, want about 50", len(drawn))
	}
	equal(t, "with the same seed", missing("{neverJoinShare: 0.25}"), drawn)
}

func TestATargetFailsItsHealthCheckWhileItsNodeIsReady(t *testing.T) {
	for _, kind := range []string{"attached", "classic", "controller"} {
		t.Run(kind, func(t *testing.T) {
			w := build(t, `
groups: [{loadBalancer: {kind: `+kind+`}, newImage: {failsHealthCheck: true}}]
events: [{at: 10s, failHealthCheck: {node: 1, for: 1m}}, {at: 30s, failHealthCheck: {node: 1, for: 2m}}]`)
			healthy := func(n int) func() bool {
				return func() bool { return w.Account.ELB.HealthyTargets("ingress-1") == n }
			}
			equal(t, "seconds until the target fails", secondsUntil(t, w, healthy(2)), 10)
			equal(t, "its node is usable", w.Cluster.Usable(w.FirstInstances(workers)[1]), true)
			equal(t, "seconds until the target passes", secondsUntil(t, w, healthy(3)), 160)

			id := scaleOut(t, w, workers, 1)[0]
			w.RunFor(t.Context(), time.Hour)
			equal(t, "the new node is usable", w.Cluster.Usable(id), true)
			equal(t, "healthy targets", w.Account.ELB.HealthyTargets("ingress-1"), 3)
		})
	}
}

func offers(node *corev1.Node) string {
	has := node.Status.Allocatable
	gpus := has["nvidia.com/gpu"]
	return fmt.Sprintf("%s CPUs, %s, %s pods, %s GPUs", has.Cpu(), has.Memory(), has.Pods(), &gpus)
}

func TestAnImageChangesPartsOfTheGroupsNodeSize(t *testing.T) {
	w := build(t, `
groups:
  - {cpu: 4, memory: 16Gi, pods: 20, resources: {nvidia.com/gpu: 2}, newImage: {cpu: 1930m, kubeletVersion: v1.36.0}}`)
	launch := func() *corev1.Node {
		id := scaleOut(t, w, workers, 1)[0]
		secondsUntil(t, w, func() bool { return w.Cluster.Usable(id) })
		return w.Cluster.Node(id)
	}
	old := w.Cluster.Node(w.FirstInstances(workers)[0])
	equal(t, "first image", offers(old), "4 CPUs, 16Gi, 20 pods, 2 GPUs")
	equal(t, "first kubelet", old.Status.NodeInfo.KubeletVersion, "v1.34.1")
	changed := launch()
	equal(t, "newImage", offers(changed), "1930m CPUs, 16Gi, 20 pods, 2 GPUs")
	equal(t, "new kubelet", changed.Status.NodeInfo.KubeletVersion, "v1.36.0")

	check(t, w.Do(scenario.Action{NewVersion: &scenario.Image{Size: scenario.Size{Memory: "8Gi", Pods: new(9)}}}))
	equal(t, "newVersion", offers(launch()), "4 CPUs, 8Gi, 9 pods, 2 GPUs")
	noDriver := scenario.Size{Resources: map[corev1.ResourceName]int{"nvidia.com/gpu": 0}}
	check(t, w.Do(scenario.Action{Release: &scenario.Image{Size: noDriver}}))
	equal(t, "release", offers(launch()), "4 CPUs, 16Gi, 20 pods, 0 GPUs")
}

func TestAPodWaitsForALateResource(t *testing.T) {
	w := build(t, `
groups:
  - {nodes: 1, resources: {nvidia.com/gpu: 1}, newImage: {lateResource: {name: nvidia.com/gpu, amount: 2, after: 90s}}}
apps: [{name: train, kind: Deployment, replicas: 4, resources: {nvidia.com/gpu: 1}}]`)
	id := scaleOut(t, w, workers, 1)[0]
	secondsUntil(t, w, func() bool { return w.Cluster.Usable(id) })
	w.RunFor(t.Context(), 85*time.Second)
	equal(t, "pods before the resource", w.Cluster.PodCount(id), 0)
	w.RunFor(t.Context(), 10*time.Second)
	equal(t, "pods after it", w.Cluster.PodCount(id), 2)
}

func TestAnImageBreaksSomeAppsAfterATime(t *testing.T) {
	w := build(t, `
groups: [{nodes: 1, newImage: {breaksApps: true, breaksOnly: [jvm], breaksAfter: 10m}}]
apps: [{name: jvm, kind: Deployment, count: 2}, {name: web, kind: Deployment}]`)
	down := func() (names []string) {
		for _, workload := range w.Cluster.Workloads() {
			if workload.Ready == 0 {
				names = append(names, workload.Name)
			}
		}
		return slices.Sorted(slices.Values(names))
	}
	check(t, w.Do(scenario.Action{Terminate: &scenario.Target{Node: "0"}}))
	w.RunFor(t.Context(), 9*time.Minute)
	equal(t, "down at first", down(), nil)
	w.RunFor(t.Context(), 5*time.Minute)
	equal(t, "down later", down(), []string{"jvm-0", "jvm-1"})
	equal(t, "workloads left down", result(t, w).WorkloadsLeftDown, 2)
}

func TestAMisspeltNameInBreaksOnlyIsRefused(t *testing.T) {
	s := parse(t, small+"events: [{at: 1m, newVersion: {breaksApps: true, breaksOnly: [web, wbe]}}]")
	_, err := sim.New(s, sim.Options{})
	if err == nil || !strings.Contains(err.Error(), `breaksOnly names "wbe"`) {
		t.Errorf("got %v", err)
	}
}
