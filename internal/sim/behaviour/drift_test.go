package behaviour

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/replacement"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/sim"
)

func TestEveryKindOfDriftIsRotatedOnceAndNamed(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		scenario, why string
		replaced      int
	}{
		"$Latest":               {"groups: [{nodes: 4}]", "version 1 → 2 (image ami-", 4},
		"$Default":              {"groups: [{nodes: 4, version: $Default}]", "version 1 → 2", 4},
		"a pinned version":      {"groups: [{nodes: 4, version: pinned}]", "version 1 → 2", 4},
		"launch configuration":  {"groups: [{nodes: 4, launch: configuration}]", " → launch configuration ", 4},
		"mixed policy":          {"groups: [{nodes: 4, launch: mixed}]", "version 1 → 2", 4},
		"one type's template":   {"groups: [{nodes: 4, launch: mixed, change: override}]", "version 1 → 2", 2},
		"image behind an alias": {"groups: [{nodes: 4, launch: parameter}]", "image ami-", 4},
		"tags alone":            {"groups: [{nodes: 4, change: tags}]", "(TagSpecifications)", 4},
		"age":                   {"groups: [{nodes: 4, change: nothing, age: 31d}]\npolicy: {maxNodeAge: 30d}", "maxNodeAge is 30d", 4},
		"forced refresh":        {"groups: [{nodes: 4, change: nothing, scope: {forceRefresh: true}}]", "forced refresh", 4},
		"chosen instances":      {"groups: [{nodes: 4, change: nothing, scope: {nodes: [1, 3]}}]", "chosen", 2},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rotate(t, c.scenario+webApps, rotation.Succeeded)
			equal(t, "terminations", len(r.calls(terminate)), c.replaced)
			for _, m := range r.moves() {
				if !strings.Contains(m.Why, c.why) {
					t.Errorf("the reason %q lacks %q", m.Why, c.why)
				}
			}
			again, err := r.Send(t.Context(), api.Request{Action: api.Rotate, Group: group})
			r.must(err)
			equal(t, "a second request", again.Status, api.Current)
		})
	}
}

func TestDeleteAnnotationReplacesThatNodeAlone(t *testing.T) {
	t.Parallel()
	for _, key := range []string{"noderoll.io/delete", "cluster.x-k8s.io/delete-machine"} {
		r := prepare(t, "groups: [{nodes: 4, change: nothing}]"+webApps)
		r.must(r.Outside(group, func() error {
			r.Cluster.SetAnnotation(r.FirstInstances(group)[2], key, "")
			return nil
		}))
		r.request().ends(rotation.Succeeded)
		equal(t, "nodes taken", fmt.Sprint(r.order()), "[2]")
		equal(t, "reason", r.moves()[0].Why, "its node has the annotation "+key)
	}
}

func TestWhatIsNotDriftChangesNothing(t *testing.T) {
	t.Parallel()
	for name, text := range map[string]string{
		"a version that $Default does not follow": "groups: [{version: $Default, change: unused}]",
		"the same under a mixed policy":           "groups: [{launch: mixed, version: $Default, change: unused}]",
		"a version that is not pinned":            "groups: [{version: pinned, change: unused}]",
		"per-type templates, all current":         "groups: [{nodes: 4, launch: mixed, change: nothing}]",
		"tags, when the policy ignores them":      "groups: [{change: tags}]\npolicy: {ignoreTagChanges: true}",
		"nodes younger than the limit":            "groups: [{change: nothing, age: 29d}]\npolicy: {maxNodeAge: 30d}",
		"an empty group":                          "groups: [{nodes: 0}]",
	} {
		t.Run(name, func(t *testing.T) { rotate(t, text, sim.Current).wroteNothing() })
	}
}

func (r *run) wroteNothing() {
	r.t.Helper()
	for _, call := range r.Calls {
		if call.Writes {
			r.t.Errorf("%s called %s", call.Function, call.Action)
		}
	}
}

func TestIgnoringTagsStillRotatesForAnImage(t *testing.T) {
	t.Parallel()
	rotate(t, "nodes: 2\npolicy: {ignoreTagChanges: true}", rotation.Succeeded, "replaced 2 nodes")
}

func TestGroupsThatCannotBeRotatedAreRefusedWithTheReason(t *testing.T) {
	t.Parallel()
	const ours = "kubernetes.io/cluster/" + sim.ClusterName
	for settings, reason := range map[string]string{
		"suspended: [Launch]":                                                    "Launch process is suspended",
		"tags: {eks:nodegroup-name: x}":                                          "managed node group",
		"tags: {k8s.io/role/control-plane: 1}":                                   "control-plane",
		"withoutTags: [noderoll.io/policy]":                                      "not enrolled",
		"withoutTags: [" + ours + "]":                                            "lacks the tag " + ours,
		"tags: {noderoll.io/rotation: 7 by a local run on x}":                    "claimed for rotation 7 by a local run on x",
		"withoutTags: [" + ours + "], tags: {kubernetes.io/cluster/blue: owned}": "belongs to the cluster blue",
		"loadBalancer: {}, suspended: [AddToLoadBalancer]":                       "AddToLoadBalancer",
	} {
		t.Run(reason, func(t *testing.T) { rotate(t, "groups: [{"+settings+"}]", sim.Refused, reason).wroteNothing() })
	}
}

func TestTargetThatChangesMidwayIsAnnouncedAndReached(t *testing.T) {
	t.Parallel()
	r := rotate(t, "nodes: 6\npolicy: {maxSurge: 2}\nevents: [{step: terminate, run: 2, newVersion: {}}]"+webApps, rotation.Succeeded)
	r.said("the target changed from", "version 2", "version 3")
	between(t, "terminations, those of version 2 included", len(r.calls(terminate)), 7, 10)
}

func TestFixPublishedWhileABadImageBootsIsRolledOut(t *testing.T) {
	t.Parallel()
	rotate(t, "groups: [{newImage: {neverJoins: true}}]\nevents: [{at: 2m, newVersion: {}}]"+webApps, rotation.Succeeded)
}

func TestGroupThatKeepsStartingNodesIsAskedAboutARefreshOnceAMinute(t *testing.T) {
	t.Parallel()
	r := rotate(t, "nodes: 16\npolicy: {maxSurge: 8}", rotation.Succeeded)
	asked := lists.Where(r.calls("DescribeInstanceRefreshes"), func(c sim.Call) bool { return c.Function == "select-batch" })
	between(t, "reads of the group's refreshes", len(asked), 2, 1+int(r.result.Seconds)/60)
}

func TestRevertWhileABadImageBootsPutsTheGroupBack(t *testing.T) {
	t.Parallel()
	r := rotate(t, "groups: [{version: pinned, newImage: {neverJoins: true}}]\nevents: [{at: 2m, revert: true}]"+webApps, rotation.Succeeded)
	r.untouched()
}

func TestRotationHaltsWhenItsOwnReplacementLooksOutdated(t *testing.T) {
	t.Parallel()
	r := rotate(t, "nodes: 3\nevents: [{at: 55s, annotate: {node: newest, key: noderoll.io/delete}}]"+webApps, rotation.Failed, "is itself outdated")
	r.untouched()
}

func TestRotationGoesOnWhenAnInstanceRefreshEnds(t *testing.T) {
	t.Parallel()
	r := rotate(t, "nodes: 2\nevents: [{at: 0s, instanceRefresh: true}]"+webApps, rotation.Succeeded).said("instance refresh")
	between(t, "first node", since(r.calls("EnterStandby")[0].At), 10*time.Minute, 12*time.Minute)
}

func TestNoNodeStartsDuringAnInstanceRefresh(t *testing.T) {
	t.Parallel()
	for name, startAt := range map[string]replacement.Phase{"before the rotation": "", "during it": replacement.Draining} {
		t.Run(name, func(t *testing.T) {
			r := prepare(t, "nodes: 4"+webApps)
			if startAt != "" {
				r.request().untilStage(startAt)
			}
			r.must(r.Account.AutoScaling.StartRefresh(group))
			parked := len(r.calls("EnterStandby"))
			r.request().ends(rotation.Deferred, "instance refresh ", " is InProgress")
			equal(t, "calls to EnterStandby", len(r.calls("EnterStandby")), parked)
			equal(t, "terminations", len(r.calls(terminate)), parked)
		})
	}
}
