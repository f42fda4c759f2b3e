package automation

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/rollout"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/sim"
	"github.com/noderoll/noderoll/internal/sim/scenario"
)

// pools gives each group, such as "a, nodes: 3", an app of its own with two pods on each node.
func pools(automation string, groups ...string) string {
	text, apps := automation+"\ngroups:\n", "apps:\n"
	for _, group := range groups {
		name, nodes := group[:1], 0
		_, _ = fmt.Sscanf(group[1:], ", nodes: %d", &nodes)
		text += fmt.Sprintf("- {labels: {pool: %s}, name: %s}\n", name, group)
		apps += fmt.Sprintf("- {name: %s, kind: Deployment, replicas: %d, cpu: 3, startSeconds: 10, stopSeconds: 5, nodeSelector: {pool: %[1]s}}\n", name, 2*nodes)
	}
	return text + apps
}

func (r *run) mostSlots(group string) int {
	stored := r.Rotation(group)
	own, _ := stored.Policy.Limits(stored.Totals.Desired)
	return max(own, stored.MostSlots)
}

func (r *run) drainedNodes() map[string]bool {
	nodes := map[string]bool{}
	for _, group := range r.started {
		stored := r.Rotation(group)
		ended, err := r.Store().EndedNodes(r.t.Context(), group, stored.ID)
		r.must(err)
		for _, n := range append(ended, stored.InFlight...) {
			if !n.IsSurplus() && !n.Times.Cordoned.IsZero() {
				nodes[n.Name] = true
			}
		}
	}
	return nodes
}

func TestSlotsOfSmallGroupsGoToTheLargeOneUnlessItStatesItsSurge(t *testing.T) {
	r := build(t, pools("automation: {}", "a, nodes: 1", "b, nodes: 1", "c, nodes: 1", "d, nodes: 7", "e, nodes: 3, policy: {maxSurge: 1}"))
	result := r.settle()
	equal(t, "outdated instances", result.OldLeft, 0)
	equal(t, "rotations at once", r.mostOpen, 5)
	equal(t, "extra instances", result.PeakExtraInCluster, 5)
	equal(t, "slots of the group that states its surge", r.mostSlots("e"), 1)
	equal(t, "slots of the large group", r.mostSlots("d") >= 4, true)
	equal(t, "executions", result.Executions, 1)
}

func TestGroupAloneKeepsToItsOwnSurge(t *testing.T) {
	r := build(t, pools("automation: {}", "a, nodes: 3", "b, nodes: 9, change: nothing"))
	equal(t, "extra instances", r.settle().PeakExtraInCluster, 1)
}

func TestStackThatLimitsGroupsPassesNoSlotsOn(t *testing.T) {
	r := build(t, pools("automation: {maxGroups: 2}", "a, nodes: 1", "b, nodes: 5", "c, nodes: 1"))
	equal(t, "extra instances", r.settle().PeakExtraInCluster, 2)
}

func TestLoweredPoolStartsWithTheLongestChain(t *testing.T) {
	const db = "- {name: db, kind: StatefulSet, replicas: 3, startSeconds: 200, stopSeconds: 20, pdbMaxUnavailable: 1, nodeSelector: {pool: c}}"
	r := build(t, pools("automation: {maxExtraInstances: 1}", "a, nodes: 3", "b, nodes: 1", "c, nodes: 2")+db).wait(time.Minute)
	equal(t, "nodes of c in flight", len(r.Rotation("c").InFlight), 1)
	equal(t, "why a waits", r.Rotation("a").Wait.Code, rotation.AwaitingSlot)
	result := r.settle()
	equal(t, "extra instances", result.PeakExtraInCluster, 1)
	equal(t, "outdated instances", result.OldLeft, 0)
}

func TestPausedAndFailedGroupsGiveTheirSlotsBack(t *testing.T) {
	r := build(t, pools("automation: {}", "a, nodes: 20, newImage: {neverJoins: true}, policy: {readyTimeout: 2m}", "b, nodes: 8"))
	r.settle()
	equal(t, "outcomes", fmt.Sprint(r.Rotation("a").Outcome, " ", r.Rotation("b").Outcome), "Failed Succeeded")
	equal(t, "slots of b", r.mostSlots("b"), 3)

	r = build(t, pools("automation: {}\nevents: [{at: 0s, alarm: {name: x, for: 20m}}]\nalarms: [x]", "a, nodes: 2, policy: {alarms: [x]}", "b, nodes: 4"))
	equal(t, "outdated instances", r.settle().OldLeft, 0)
	equal(t, "slots of b", r.mostSlots("b"), 2)
}

func TestGroupsQueueForAQuotaThatLeavesRoomForOneInstance(t *testing.T) {
	r := build(t, pools("automation: {}\naccount: {instanceQuota: 10}\npolicy: {readyTimeout: 4m}", "a, nodes: 3", "b, nodes: 3", "c, nodes: 3"))
	equal(t, "outdated instances", r.settle().OldLeft, 0)
	equal(t, "rotations", len(r.started), 3)
}

func TestBadImageReachesThePodsOfOneNodeInTheCluster(t *testing.T) {
	for _, start := range []string{"automation: {}", ""} {
		const bad = ", nodes: 3, newImage: {breaksApps: true}"
		r := build(t, pools(start, "a"+bad, "b"+bad, "c"+bad, "d"+bad))
		_, err := r.Run(t.Context())
		r.must(err)
		result := r.settle()
		equal(t, "nodes drained", len(r.drainedNodes()), 1)
		equal(t, "workloads left down", result.WorkloadsLeftDown, 0)
		equal(t, "outdated instances", result.OldLeft, 12)
		equal(t, "rotations", len(r.started), 4)
	}
}

func TestBakeIsPaidOnceForAnImageAcrossGroupOrders(t *testing.T) {
	const later = ", policy: {bakeTime: 30m, groupOrder: 1}"
	r := build(t, pools("automation: {}\npolicy: {bakeTime: 30m}", "a, nodes: 2", "b, nodes: 2", "c, nodes: 2"+later)).wait(30 * time.Minute)
	equal(t, "nodes drained during the bake", len(r.drainedNodes()), 1)
	r.stands("c", rollout.Queued, "which comes first")
	r.settle()
	between(t, "the end", r.Rotation("c").EndedAt, 33*time.Minute, 45*time.Minute)
}

func TestAlarmThatStopsTheBakeHoldsEveryGroupOfTheImage(t *testing.T) {
	const events = "automation: {}\nalarms: [x]\nevents: [{at: 8m, alarm: {name: x, for: 1h}}]\npolicy: {bakeTime: 10m}"
	r := build(t, pools(events, "a, nodes: 2, policy: {alarms: [x], bakeTime: 10m}", "b, nodes: 2, boot: {ready: 3m}")).wait(time.Hour)
	equal(t, "nodes drained", len(r.drainedNodes()), 1)
	equal(t, "outdated instances", r.settle().OldLeft, 0)
}

func TestLaterOrderStartsWhileAnEarlierOneWaitsForAPerson(t *testing.T) {
	text := pools("automation: {}", "a, nodes: 1, policy: {drainTimeout: 2h}", "b, nodes: 1, policy: {groupOrder: 1}")
	r := build(t, text+"- {name: db, kind: StatefulSet, pdbMaxUnavailable: 0, nodeSelector: {pool: a}}").wait(5 * time.Minute)
	r.stands("b", rollout.Queued, "waiting for a")
	r.wait(20 * time.Minute)
	equal(t, "the blocked rotation is open", r.Rotation("a").IsOpen(), true)
	equal(t, "the later one", r.Rotation("b").Outcome, rotation.Succeeded)
}

func TestPodsKeepOffTheOutdatedNodesOfOtherGroupsAndShareTheirAllowance(t *testing.T) {
	r := build(t, "automation: {}\ngroups: [{name: a}, {name: b}, {name: c, boot: {ready: 4m}}]\n"+
		"apps: [{name: web, kind: Deployment, replicas: 4, count: 9, cpu: 500m, startSeconds: 10, stopSeconds: 5}]")
	lowest := r.lowestReady("web-1")
	equal(t, "moves of each pod", r.settle().MovesPerPod, 1)
	equal(t, "fewest Ready pods", *lowest, 3)
}

func TestTemplateFaultOfOneGroupDoesNotHoldAnImageThatBootsElsewhere(t *testing.T) {
	const needsLabel = ", policy: {readyTimeout: 3m, readinessGates: [{matchLabels: {never: set}}]}"
	r := build(t, pools("automation: {}", "a, nodes: 1"+needsLabel, "b, nodes: 1", "c, nodes: 1, policy: {groupOrder: 1}"))
	r.settle()
	r.stands("a", rollout.Held, "failed on this target")
	equal(t, "the later group", r.Rotation("c").Outcome, rotation.Succeeded)
}

func TestRotateAllKeepsTheOrderAndLeavesOutWhatItMust(t *testing.T) {
	r := build(t, pools("", "a, nodes: 1, policy: {groupOrder: 1}", "b, nodes: 2", "c, nodes: 1, policy: {mode: observe}",
		"d, nodes: 1, suspended: [Launch]", "e, nodes: 1, change: nothing"))
	send := func(request api.Request) (statuses string) {
		request.Action = api.Rotate
		response, err := r.Send(t.Context(), request)
		r.must(err)
		for _, answer := range response.Groups {
			statuses += fmt.Sprint(" ", answer.Status)
		}
		return string(response.Status) + ":" + statuses
	}
	equal(t, "naming a group that is refused", send(api.Request{Groups: []string{"b", "d"}}), "refused: started refused")
	equal(t, "writes", r.writes(), 0)
	equal(t, "all", send(api.Request{All: true}), "started: started started refused refused current")
	equal(t, "the order in which they are stored", fmt.Sprint(r.started), "[b a]")
	r.wait(time.Minute)
	equal(t, "why a waits", r.Rotation("a").Wait.Message, "waiting for b, which comes first")
	r.settle()
	if a, b := r.Rotation("a"), r.Rotation("b"); a.Outcome != rotation.Succeeded || a.Booted.Slowest == 0 || a.LastTermination.Before(b.EndedAt) {
		t.Errorf("a ended %s at %s, and b at %s", a.Outcome, a.EndedAt, b.EndedAt)
	}
}

func TestApproveAllStartsTheGroupsTogether(t *testing.T) {
	r := build(t, pools("automation: {}\npolicy: {mode: approve}", "a, nodes: 1", "b, nodes: 1")).wait(time.Minute)
	response, err := r.Send(t.Context(), api.Request{Action: api.Approve, All: true})
	r.must(err)
	equal(t, "approved groups", strings.Count(response.Message, " for "), 2)
	equal(t, "outdated instances", r.settle().OldLeft, 0)
	equal(t, "rotations at once", r.mostOpen, 2)
}

func TestDeregistrationOverlapsTheNextBootUnlessALimitIsStated(t *testing.T) {
	for _, kind := range []string{"attached", "controller"} {
		text := "groups: [{nodes: 3, loadBalancer: {kind: " + kind + "}}]" + web
		overlapping, err := build(t, text).Run(t.Context())
		equal(t, "error", err, nil)
		stated, err := buildWith(t, text, sim.Options{MaxSurge: new(policy.Count(1))}).Run(t.Context())
		equal(t, "error", err, nil)
		equal(t, "promises held", overlapping.OK() && stated.OK(), true)
		equal(t, "extra instances under maxSurge", stated.PeakExtraInCluster, 1)
		if overlapping.Seconds > 750 || stated.Seconds < 3*300 {
			t.Errorf("%s: took %.0f s, and %.0f s under maxSurge", kind, overlapping.Seconds, stated.Seconds)
		}
	}
}

// release has the groups, which must say "change: nothing", get one image. more are further events.
func release(image, more string) string {
	return "automation: {}\nevents: [{at: 10s, release: {" + image + "}}" + more + "]\n"
}

const (
	breaksLater = "breaksApps: true, breaksAfter: 8m"
	current     = ", change: nothing"
	// slower keeps a group from being the canary.
	slower = current + ", boot: {ready: 4m, sigma: 0.01}"
)

func TestBakeIsWatchedForAsLongAsAnyGroupWaitsForIt(t *testing.T) {
	for name, c := range map[string]struct {
		canary string
		down   int
	}{
		"it has other nodes":     {"a, nodes: 2, policy: {bakeTime: 20m}", 0},
		"it has one node":        {"a, nodes: 1, policy: {bakeTime: 20m}", 0},
		"its policy has no bake": {"a, nodes: 1", 1},
	} {
		text := pools(release(breaksLater, ""), c.canary+current, "b, nodes: 2, policy: {bakeTime: 20m}"+slower)
		// The old nodes need room for the pods that come back.
		r := build(t, strings.ReplaceAll(text, "cpu: 3", "cpu: 1")).wait(20 * time.Minute)
		equal(t, name+": the image is blamed before the bake ends", r.Rotation("a").Undo != nil && r.Rotation("a").Undo.BadTarget, true)
		equal(t, name+": workloads left down", r.settle().WorkloadsLeftDown, c.down)
		equal(t, name+": pods of b that moved", r.Rotation("b").Totals.Evictions, 0)
	}
}

func TestAbortedBakeProvesNothing(t *testing.T) {
	text := release("", ", {at: 8m, request: abort}") + "policy: {bakeTime: 10m}"
	r := build(t, pools(text, "a, nodes: 2"+current, "b, nodes: 3"+slower)).wait(17 * time.Minute)
	equal(t, "outcome of a", r.Rotation("a").Outcome, rotation.Aborted)
	if b := r.Rotation("b"); !b.Share.ImagePassedAt.IsZero() || b.Totals.Replaced > 1 {
		t.Errorf("b has replaced %d nodes, with the share %+v", b.Totals.Replaced, b.Share)
	}
}

func TestBakeDoesNotEndWhileAMovedPodIsNotReady(t *testing.T) {
	text := release("", ", {at: 10m, notReady: {node: newest, for: 4m}}") + "policy: {bakeTime: 10m}"
	r := build(t, pools(text, "a, nodes: 1"+current)).wait(13*time.Minute + 45*time.Second)
	equal(t, "the workload that is waited for", r.Rotation("a").Canary.Unready.Workload != "", true)
	r.settle()
	equal(t, "outcome", r.Rotation("a").Outcome, rotation.Succeeded)
	between(t, "the old node's end", r.Rotation("a").LastTermination, 14*time.Minute, 17*time.Minute)
}

func TestNodeThatMustGoBeforeItsReplacementIsNotKeptForTheBake(t *testing.T) {
	r := build(t, "automation: {}\ngroups: [{name: a, nodes: 1}]\npolicy: {strategy: terminateFirst, bakeTime: 10m}\n"+
		"apps: [{name: db, kind: StatefulSet}]")
	r.settle()
	equal(t, "outcome", r.Rotation("a").Outcome, rotation.Succeeded)
	between(t, "the old node's end", r.Rotation("a").LastTermination, 0, 3*time.Minute)
}

func TestGroupThatKeepsASurplusInstanceDoesNotStallALoweredPool(t *testing.T) {
	const db = "- {name: db, kind: Deployment, replicas: 6, cpu: 100m, pdbMaxUnavailable: 0, nodeSelector: {pool: a}}"
	text := "automation: {maxExtraInstances: 1}\npolicy: {drainTimeout: 3m}\ntimeLimit: 1h"
	r := build(t, pools(text, "a, nodes: 3", "b, nodes: 2")+db)
	equal(t, "extra instances", r.settle().PeakExtraInCluster, 1)
	equal(t, "outcomes", fmt.Sprint(r.Rotation("a").Outcome, " ", r.Rotation("b").Outcome), "Incomplete Succeeded")
}

func TestWaitForAPausedGroupNamesItAndEnds(t *testing.T) {
	for name, c := range map[string]struct {
		text  string
		pause func(*rotation.Rotation) bool
	}{
		"its canary": {
			pools(release("", ""), "a, nodes: 2"+current, "b, nodes: 2"+slower),
			func(a *rotation.Rotation) bool { return a.Canary.Instance != "" },
		},
		"its slot": {
			pools("automation: {maxExtraInstances: 1}", "a, nodes: 4", "b, nodes: 1"),
			func(a *rotation.Rotation) bool { return len(a.InFlight) > 0 },
		},
	} {
		r := build(t, c.text)
		r.until(name, func() bool { return r.Rotation("a") != nil && c.pause(r.Rotation("a")) })
		r.must(r.Do(scenario.Action{Request: api.Pause}))
		b := r.wait(10 * time.Minute).Rotation("b")
		wait := b.Wait
		if len(b.InFlight) > 0 {
			wait = b.InFlight[0].Wait
		}
		equal(t, name, wait.Message+"; "+wait.Fix, "waiting for a, which is paused; run noderoll resume a, or run noderoll abort a")
		r.until("b has ended", func() bool { return r.Rotation("b").Ended() })
		equal(t, name+": outcome", r.Rotation("b").Outcome, rotation.Deferred)
		equal(t, name+": on time", r.Rotation("b").Undo.Since.Sub(wait.Deadline).Abs() <= time.Minute, true)
		r.must(r.Do(scenario.Action{Request: api.Resume}))
		equal(t, name+": outdated instances", r.settle().OldLeft, 0)
	}
}

func TestPauseReleasesALaterOrderOnlyOntoAProvenImage(t *testing.T) {
	for pauseAt, want := range map[string]rollout.State{"60s": rollout.Queued, "4m": rollout.UpToDate} {
		text := release("", ", {at: "+pauseAt+", request: pause}")
		r := build(t, pools(text, "a, nodes: 4"+current, "b, nodes: 1, policy: {groupOrder: 1}"+current)).wait(25 * time.Minute)
		equal(t, "a is paused", r.Rotation("a").Paused, true)
		equal(t, "b after a pause at "+pauseAt, r.GroupStatus("b").State, want)
	}
}

func TestGroupOrderHoldsAcrossRequests(t *testing.T) {
	r := build(t, pools("", "a, nodes: 2", "b, nodes: 1, policy: {groupOrder: 1}"))
	for _, group := range []string{"a", "b"} {
		_, err := r.Rotate(t.Context(), group)
		r.must(err)
	}
	equal(t, "why b waits", r.wait(time.Minute).Rotation("b").Wait.Message, "waiting for a, which comes first")
	equal(t, "outdated instances", r.settle().OldLeft, 0)
}

func TestGroupsShareOneBoundOnDeregisteringInstances(t *testing.T) {
	r := build(t, pools("automation: {}", "a, nodes: 3, loadBalancer: {}", "b, nodes: 3, loadBalancer: {}"))
	equal(t, "extra instances", r.settle().PeakExtraInCluster, 2+3)
	equal(t, "what is announced", r.Rotation("a").Bounds().String(),
		"1 extra instance (4 behind a load balancer) and 0 unavailable, plus the extra that other groups leave unused")
}

func TestTerminateFirstBorrowsNoSlot(t *testing.T) {
	r := build(t, pools("automation: {}", "a, nodes: 4, policy: {strategy: terminateFirst}", "b, nodes: 1"))
	equal(t, "outdated instances", r.settle().OldLeft, 0)
	equal(t, "most slots that a has borrowed", r.Rotation("a").MostSlots, 0)
}
