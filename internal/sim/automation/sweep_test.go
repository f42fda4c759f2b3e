package automation

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/interruption"
	"github.com/noderoll/noderoll/internal/rollout"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/sim/account"
	"github.com/noderoll/noderoll/internal/sim/scenario"
)

// twelve are groups whose order is the reverse of their names'.
func twelve(image string) (text string, order []string) {
	text = "automation: {dropEvents: 0.5, repeatEvents: 0.5}\nevents: [{at: 1m, release: {" + image + "}}]\ngroups:\n"
	for i := range 12 {
		order = append(order, fmt.Sprintf("g%02d", 12-i))
		text += fmt.Sprintf("- {name: %s, nodes: 2, launch: parameter, change: nothing, lifecycleHook: {}, policy: {groupOrder: %d, maxSurge: 2}}\n", order[i], i)
	}
	return text + strings.Replace(web, "replicas: 4", "replicas: 24", 1), order
}

func TestOneImagePatchesTwelveGroupsInOrderWhateverBecomesOfEvents(t *testing.T) {
	text, order := twelve("")
	r := build(t, text)
	r.until("the first rotation", func() bool { return len(r.started) > 0 })
	r.stands(order[5], rollout.Queued, "waiting for "+order[0])
	result := r.settle()
	equal(t, "order", fmt.Sprint(r.started), fmt.Sprint(order))
	equal(t, "rotations at once", r.mostOpen, 1)
	equal(t, "outdated instances", result.OldLeft, 0)
	equal(t, "pods killed", result.PodsKilled, 0)
	r.alerts()
}

func TestBadImageTouchesOnlyTheFirstGroupAndGivesOneAlert(t *testing.T) {
	text, order := twelve("neverJoins: true")
	r := build(t, text)
	r.settle()
	r.wait(3 * time.Hour)
	equal(t, "rotations", fmt.Sprint(r.started), fmt.Sprint(order[:1]))
	equal(t, "evictions", len(r.calls(evict)), 0)
	for _, call := range r.Calls {
		if call.API == "autoscaling" && call.Writes && call.Target != order[0] {
			t.Errorf("touched another group: %+v", call)
		}
	}
	r.stands(order[0], rollout.Held, "failed on this target")
	r.stands(order[11], rollout.Held, "failed in "+order[0])
	r.alerts("Rotation Ended Failed in group " + order[0])
}

const pair = "automation: {maxGroups: 1}\ngroups: [{name: a, nodes: 1, change: nothing}, {name: b, nodes: 1, change: nothing}]\n"

func TestNewTargetLiftsTheHoldAndAnEndStartsTheNextGroupAtOnce(t *testing.T) {
	r := build(t, pair+"events: [{at: 1m, release: {neverJoins: true}}, {at: 40m, release: {}}]"+web)
	equal(t, "outdated instances", r.settle().OldLeft, 0)
	equal(t, "rotations", fmt.Sprint(r.started), "[a a b]")
	if gap := r.Rotation("b").StartedAt.Sub(r.Rotation("a").EndedAt); gap > 5*time.Second {
		t.Errorf("b started %s after a", gap)
	}
}

func TestRequestLiftsOnlyTheHoldsThatCameBeforeIt(t *testing.T) {
	r := build(t, pair+"events: [{at: 1m, release: {neverJoins: true}}]"+web).wait(time.Minute)
	everyGroup := r.event("noderoll.request", "Rotation Request", `{"cluster": "simulated"}`)
	r.Publish(everyGroup)
	r.settle()
	r.Publish(everyGroup)
	r.settle()
	equal(t, "rotations", fmt.Sprint(r.started), "[a]")
	r.Publish(r.request("b"))
	r.settle()
	equal(t, "rotations", fmt.Sprint(r.started), "[a b]")
	equal(t, "asked by", r.Rotation("b").RequestedBy, "pipeline")
}

func TestAbortHoldsTheImageUntilARequestHasSucceededOnIt(t *testing.T) {
	r := build(t, pair+"events: [{at: 1m, release: {}}, {at: 90s, request: abort}]"+web)
	r.settle()
	r.wait(2*time.Hour).stands("a", rollout.Held, "aborted")
	r.stands("b", rollout.Held, "held back from every group")
	equal(t, "outdated in b", len(r.Outdated("b")), r.Group("b").Desired)
	r.Publish(r.request("a"))
	equal(t, "outdated instances", r.settle().OldLeft, 0)
	r.alerts()
}

func TestIncompleteRotationIsRetriedLaterWithNoSecondAlert(t *testing.T) {
	r := build(t, "automation: {}\nnodes: 2\nevents: [{at: 2h, removeBudget: {name: db}}]"+web+stuck).wait(2 * time.Hour)
	equal(t, "rotations", len(r.started), 2)
	until := r.stands(workers, rollout.Postponed, "ended Incomplete").Until
	equal(t, "the second delay", until.Sub(r.Rotation(workers).EndedAt), 2*time.Hour)
	equal(t, "outcome", r.wait(2*time.Hour).settle().Outcome, string(rotation.Succeeded))
	r.alerts("Rotation Blocked")
}

func TestLimitHoldsWhenASweepRunsInsideAnother(t *testing.T) {
	const text = "automation: {dropEvents: 1, maxGroups: 1}\ngroups: [{name: a, nodes: 1}, {name: b, nodes: 1}]"
	sweep := []byte(`{"action": "sweep"}`)
	alone := build(t, text)
	alone.invoke(sweep)
	for call := range alone.Calls {
		r := build(t, text)
		// The sweep that cuts in finds a unfit, and so wants to give b one.
		r.Interleave(call+1, func() {
			r.must(r.Account.AutoScaling.Suspend("a", "Launch"))
			r.invoke(sweep)
			r.must(r.Account.AutoScaling.Resume("a", "Launch"))
		})
		r.invoke(sweep)
		equal(t, fmt.Sprint("rotations, with a sweep before call ", call+1), len(r.started), 1)
	}
}

func TestLimitIsTheStacks(t *testing.T) {
	r := build(t, "automation: {maxGroups: 2}\ngroups: [{name: a, nodes: 1}, {name: b, nodes: 1}, {name: c, nodes: 1}]").wait(time.Minute)
	r.stands("c", rollout.Queued, "waiting for a, b")
	equal(t, "outdated instances", r.settle().OldLeft, 0)
	equal(t, "rotations at once", r.mostOpen, 2)
}

func TestStoppedRotationIsResumedWithOrWithoutItsEvent(t *testing.T) {
	for _, dropped := range []string{"0", "1"} {
		r := build(t, "automation: {dropEvents: "+dropped+"}\nnodes: 2\nevents: [{step: drain, stopExecution: true}]"+web)
		equal(t, "outcome", r.settle().Outcome, string(rotation.Succeeded))
		equal(t, "executions", r.Rotation(workers).Lease.Count, 2)
	}
}

func TestNothingStartsOutsideAWindowButAHookDrain(t *testing.T) {
	r := build(t, `
automation: {}
groups: [{nodes: 2, lifecycleHook: {}}]
policy: {timeZone: Europe/Berlin, windows: [{days: [Mon], from: "12:00", to: "14:00"}]}
events: [{at: 1m, terminate: {node: 0}}]`+web).wait(119 * time.Minute)
	between(t, "the next opening", r.stands(workers, rollout.Postponed, "no maintenance window").Until, 2*time.Hour, 2*time.Hour)
	r.evacuated(interruption.Drained)
	equal(t, "rotations", len(r.started), 0)
	equal(t, "outcome", r.wait(2*time.Minute).settle().Outcome, string(rotation.Succeeded))
}

func TestInstanceRefreshIsNamedAndTakesNoTurn(t *testing.T) {
	r := build(t, "automation: {}\ngroups: [{name: a, nodes: 1}, {name: b, nodes: 1}]\nevents: [{at: 0s, instanceRefresh: true}]").wait(time.Minute)
	r.stands("a", rollout.Postponed, "instance refresh")
	r.settle()
	equal(t, "rotations", fmt.Sprint(r.started), "[b a]")
}

func TestObservedAndRefusedGroupsAreLeftAlone(t *testing.T) {
	r := build(t, "automation: {}\ngroups: [{name: a, policy: {mode: observe}}, {name: b, suspended: [Launch]}, {name: c, tags: {noderoll.io/policy: missing}}]")
	r.Publish(r.request("a"))
	r.settle()
	equal(t, "outdated nodes", r.stands("a", rollout.Observed, "").Outdated, 3)
	r.stands("b", rollout.Refused, "Launch process is suspended")
	equal(t, "rotations", len(r.started), 0)
	r.alerts("Launch process is suspended", "/noderoll/policies/missing")
}

func TestApprovalHoldsForOneTarget(t *testing.T) {
	r := build(t, "automation: {}\nnodes: 2\npolicy: {mode: approve}"+web).wait(time.Hour)
	first := r.stands(workers, rollout.AwaitingApproval, "version 2").Target
	approve := func() api.Status {
		response, err := r.Send(t.Context(), api.Request{Action: api.Approve, Group: workers, Target: &first})
		r.must(err)
		return response.Status
	}
	equal(t, "the approval", approve(), api.Accepted)
	r.wait(30 * time.Second)
	r.must(r.Do(scenario.Action{NewVersion: &scenario.Image{}}))
	equal(t, "outcome", r.settle().Outcome, string(rotation.Deferred))
	equal(t, "nodes replaced", r.Rotation(workers).Totals.Replaced, 0)
	equal(t, "approving the old target", approve(), api.Refused)
	first = r.stands(workers, rollout.AwaitingApproval, "version 3").Target
	equal(t, "approving the new one", approve(), api.Accepted)
	equal(t, "outcome", r.settle().Outcome, string(rotation.Succeeded))
	r.alerts("version 2", "version 3")
}

func TestRetirementReplacesOnlyItsInstance(t *testing.T) {
	r := build(t, "automation: {repeatEvents: 1}\ngroups: [{change: nothing}]\nevents: [{at: 1m, retire: {node: 1}}]"+web)
	moves := r.settle().Groups[0].Nodes
	if len(r.started) != 1 || len(moves) != 1 || moves[0].Instance != r.FirstInstances(workers)[1] {
		t.Errorf("%d rotations made the moves %+v", len(r.started), moves)
	}
}

func TestIdleStackWritesNothingListsNoPodAndCostsUnderTenCentsAMonth(t *testing.T) {
	text, _ := twelve("")
	r := build(t, strings.Replace(text, "{at: 1m, release: {}}", "", 1))
	before, writes := r.settle().CostUSD, r.writes()
	const hours = 5
	month := (r.wait(hours*time.Hour).settle().CostUSD - before) * 730 / hours
	if t.Logf("$%.3f a month", month); month >= 0.10 {
		t.Errorf("twelve idle groups cost $%.3f a month", month)
	}
	equal(t, "writes", r.writes(), writes)
	equal(t, "pod lists", len(r.calls("list pods")), 0)
}

func following(version, policy, events string) string {
	return fmt.Sprintf(`
automation: {followImages: true, maxGroups: 1}
groups: [{name: a, nodes: 1, change: nothing, version: %s}, {name: b, nodes: 1, change: nothing, version: %[1]s}]
policy: {image: {parameter: /images/released, minAge: 30m}, %s}
events: [{at: 1s, release: %s}]`, version, policy, events) + web
}

func (r *run) versions(template string) int {
	images, _ := r.Account.LaunchTemplates.Images(template)
	return len(images)
}

func TestFollowedImageIsPublishedOnceOldEnoughAndInTurn(t *testing.T) {
	for _, version := range []string{"$Latest", "$Default"} {
		r := build(t, following(version, "", "{}")).wait(29 * time.Minute)
		equal(t, "the note says when", strings.Contains(r.stands("a", rollout.UpToDate, "").Note, "old enough at 2030-01-07T09:30"), true)
		r.wait(2 * time.Minute)
		equal(t, "versions", fmt.Sprint(r.versions("a"), r.versions("b")), "2 1")
		result := r.settle()
		equal(t, "rotations", fmt.Sprint(r.started, result.OK(), r.versions("a"), r.versions("b")), "[a b] true 2 2")
		if why := result.Groups[0].Nodes[0].Why; strings.Count(why, "→") != 2 || strings.Contains(why, ",") {
			t.Errorf("the versions differ in more than the image: %s", why)
		}
	}
}

func TestFollowedImageIsRevertedWhenTheCanaryFails(t *testing.T) {
	for version, want := range map[string]int{"$Latest": 3, "$Default": 2} {
		r := build(t, following(version, "", "{breaksApps: true}")).wait(31 * time.Minute)
		r.settle()
		r.wait(2 * time.Hour)
		equal(t, "rotations", fmt.Sprint(r.started, r.versions("a"), r.versions("b")), fmt.Sprint("[a] ", want, 1))
		equal(t, "instances that differ from what a launches", len(r.Outdated("a")), 0)
		r.stands("b", rollout.Held, "failed in a")
		r.alerts("the canary failed")
	}
}

func TestFollowedImageWaitsForApproval(t *testing.T) {
	r := build(t, following("$Latest", "mode: approve", "{}")).wait(time.Hour)
	equal(t, "versions", r.versions("a"), 1)
	r.must(r.Do(scenario.Action{Request: api.Approve}))
	r.settle()
	equal(t, "rotations", fmt.Sprint(r.started, " ", r.Rotation("a").Outcome), "[a] Succeeded")
}

func TestImageIsNotFollowedWhereItMustNotBe(t *testing.T) {
	text := following("$Latest", "", "{}")
	for note, c := range map[string]struct {
		text  string
		image account.Image
	}{
		"FollowImages is false": {text: strings.Replace(text, "followImages: true, ", "", 1)},
		"pinned to version 1":   {text: following("pinned", "", "{}")},
		"by itself":             {text: strings.ReplaceAll(text, "version: $Latest", "launch: parameter")},
		"no newer":              {text, account.Image{Age: time.Hour}},
		"is for arm64":          {text, account.Image{Architecture: "arm64"}},
		"not an available AMI":  {text, account.Image{State: "pending"}},
	} {
		r := build(t, c.text).wait(time.Minute)
		r.Account.SSM.PutParameter(scenario.ImageParameter, r.Account.Images.Put(c.image))
		if got := r.wait(time.Hour).GroupStatus("a").Note; !strings.Contains(got, note) || len(r.started) > 0 || r.versions("a") > 1 {
			t.Errorf("got the note %q, rotations %v and %d versions, want %q", got, r.started, r.versions("a"), note)
		}
	}
}

func TestTemplateThatIsNotTaggedIsNotWrittenAndHoldsNobodyUp(t *testing.T) {
	r := build(t, following("$Latest", "", "{}"))
	r.must(r.Account.LaunchTemplates.Tag("a", nil))
	r.wait(time.Hour)
	if !slices.Equal(r.started, []string{"b"}) || r.versions("a") != 1 {
		t.Errorf("got the rotations %v and %d versions", r.started, r.versions("a"))
	}
	r.stands("a", rollout.Postponed, "could not start")
	r.alerts("could not start")
}
