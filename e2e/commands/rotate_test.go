//go:build e2e

package commands

import (
	"testing"
	"time"

	"github.com/noderoll/noderoll/e2e/served"
	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/sim"
)

const threeGroups = "groups: [{name: a, nodes: 2}, {name: b, nodes: 1}, {name: c, nodes: 1}]" + quickApp

func TestRotateTakesTheNamedGroupsAndNoOther(t *testing.T) {
	bothWays(t, threeGroups, func(t *testing.T, w *served.World, where string) {
		w.Run(2, "rotate a b"+where).Says("--yes")
		w.Run(2, "rotate a nothing --yes"+where).Says("nothing")
		w.Answering("n", "rotate a b"+where).Expect(1).Says("nothing was changed")
		w.Run(0, "status"+where).Prints("No group has been rotated")

		w.Answering("y", "rotate a b a"+where).Expect(0)
		equal(t, "outdated in a and b", w.Outdated("a", "b"), 0)
		equal(t, "outdated in c", w.Outdated("c"), 1)
		w.Run(0, "rotate a b"+where).Prints("a is up to date", "b is up to date")
	})
}

func TestRotateAllGoesOnPastARefusedGroupAndFails(t *testing.T) {
	const scenario = `groups: [{name: a, nodes: 1}, {name: b, nodes: 1}, {name: stuck, nodes: 1, suspended: [Launch]},
  {name: current, nodes: 1, change: nothing}]` + quickApp
	bothWays(t, scenario, func(t *testing.T, w *served.World, where string) {
		type result struct {
			Group    string
			Status   api.Status
			Rotation *api.Rotation
		}
		results := served.Decoded[[]result](w.Run(1, "rotate --all --yes -o json"+where).Says("cannot rotate stuck"))
		want := map[string]api.Status{"a": api.Started, "b": api.Started, "stuck": api.Refused, "current": api.Current}
		equal(t, "groups", len(results), len(want))
		for _, r := range results {
			equal(t, "status of "+r.Group, r.Status, want[r.Group])
			equal(t, r.Group+" has a rotation", r.Rotation != nil, r.Status == api.Started)
		}
		equal(t, "outdated in a and b", w.Outdated("a", "b"), 0)
	})
}

func TestApproveAllStartsEveryGroupThatAwaitsApproval(t *testing.T) {
	t.Parallel()
	w := served.Stack(t, "automation: {}\npolicy: {mode: approve}\n"+threeGroups)
	w.Wait(time.Hour)
	w.Answering("n", "approve --all").Expect(1).Prints("a: 2 nodes", "b: 1 node", "c: 1 node")
	w.Wait(time.Hour)
	equal(t, "outdated without approval", w.Outdated("a", "b", "c"), 4)

	w.Run(0, "approve --all --yes").Prints("approved", "noderoll status")
	w.With(func(world *sim.World) { world.RunToEnd(t.Context()) })
	equal(t, "outdated", w.Outdated("a", "b", "c"), 0)
	w.Run(0, "approve --all").Prints("No group is awaiting approval")
}
