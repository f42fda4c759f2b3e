//go:build e2e

package commands

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/noderoll/noderoll/e2e/served"
	"github.com/noderoll/noderoll/internal/sim"
	"github.com/noderoll/noderoll/internal/sim/scenario"
)

// heldNode has a pod on its first node that a budget never lets go, and that is worth waiting for.
const heldNode = `nodes: 2
apps:
- {name: web, kind: Deployment, replicas: 3, startSeconds: 1, stopSeconds: 1}
- {name: db, kind: StatefulSet, node: 0, startSeconds: 1, stopSeconds: 1, pdbMaxUnavailable: 0}
`

// rotateUntilHeld starts a rotation, and returns it with the held instance once that is cordoned.
func rotateUntilHeld(w *served.World, where string) (rotate *served.Command, held string) {
	w.SetSpeed(20)
	rotate = w.Start("rotate workers --max-surge 2 --yes" + where)
	w.Await("the held node's cordon", func(world *sim.World) bool {
		held = world.FirstInstances("workers")[0]
		return world.Cluster.Node(held).Spec.Unschedulable
	})
	return rotate, held
}

// advised is the command of that verb which the output suggests, as a user would paste it.
func advised(t *testing.T, c *served.Command, verb string) string {
	t.Helper()
	match := regexp.MustCompile(`run: noderoll (` + verb + ` .*)`).FindStringSubmatch(c.Stdout())
	if match == nil {
		t.Fatalf("no advice to %s in:\n%s", verb, c.Stdout())
	}
	return match[1]
}

func TestSetAndSkipSteerARotationThatAnotherProcessFollows(t *testing.T) {
	bothWays(t, heldNode, func(t *testing.T, w *served.World, where string) {
		w.Run(2, "skip workers i-0123"+where).Says("no rotation")
		rotate, held := rotateUntilHeld(w, where)
		for line, why := range map[string]string{
			"set workers":                     "at least one of the flags",
			"set workers --drain-timeout 15":  "has no unit",
			"set workers --drain-timeout 0":   "drainTimeout",
			"set workers --max-surge lots":    "not an amount",
			"skip workers":                    "NODE is missing",
			"skip workers ip-1-2-3-4":         "no node or instance",
			"force workers " + held:           "--yes",
			"rotate workers --max-surge 1 -y": "",
			"reject ami-nothing":              "not an AMI ID",
		} {
			w.Run(2, line+where).Says(why)
		}
		w.Run(0, "set workers --drain-timeout 2h"+where).Prints("taken that in")
		w.Run(0, "skip workers "+held+where)
		rotate.Expect(1).Says("Incomplete")
		equal(t, "outdated", w.Outdated("workers"), 1)

		id := regexp.MustCompile(`\d{8}-\d{6}-\w+`).FindString(w.Run(0, "history workers"+where).Stdout())
		detail := w.Run(0, "history workers "+id+where).Prints("set --drain-timeout 2h, by arn:aws:", "skip ip-")
		equal(t, "orders on record", strings.Count(detail.Stdout(), ", by arn:aws:"), 2)
	})
}

func TestForceListsWhatItDeletesAndAsks(t *testing.T) {
	bothWays(t, heldNode, func(t *testing.T, w *served.World, where string) {
		rotate, held := rotateUntilHeld(w, where)
		w.Answering("n", "force workers "+held+where).Expect(1).Prints("pod default/db-0 is held by budget").Says("nothing was changed")
		w.Answering("y", "force workers "+held+where).Expect(0)
		rotate.Expect(0)
		equal(t, "outdated", w.Outdated("workers"), 0)
	})
}

func TestTheAdviceForASkippedNodeWorksAfterTheRotationHasEnded(t *testing.T) {
	const barePod = "nodes: 1\napps: [{name: debug, kind: Pod, stopSeconds: 1}]"
	bothWays(t, barePod, func(t *testing.T, w *served.World, where string) {
		force := advised(t, w.Run(1, "rotate workers --yes"+where), "force")
		w.Run(0, force+" --yes").Prints("starts another rotation", "default/debug")
		w.Run(0, "status workers --watch"+where).Prints("Succeeded")
		equal(t, "outdated", w.Outdated("workers"), 0)
	})
}

// The first situation of docs/operating.md.
func TestABlockedNodeAtNight(t *testing.T) {
	t.Parallel()
	// The CLI measures a block by its own clock.
	w := served.StackWith(t, "automation: {}\n"+heldNode, sim.Options{Start: time.Now().UTC().Add(-6 * time.Minute)})
	w.Await("the page", func(world *sim.World) bool { return len(world.Account.SNS.Messages()) > 0 })
	w.SetSpeed(20)
	status := w.Run(0, "status workers").Prints("Blocked", "budget default/db")
	w.Run(0, advised(t, status, "set"))
	w.Run(0, advised(t, status, "skip"))
	w.Run(0, "status workers --watch").Prints("Incomplete")
	w.Answering("y", advised(t, status, "force")).Expect(0)
	w.Run(0, "status workers --watch").Prints("Succeeded")
}

// The second, in a stack and in a local run.
func TestAnImageFoundBadLater(t *testing.T) {
	bothWays(t, threeGroups, func(_ *testing.T, w *served.World, where string) {
		w.Run(0, "rotate a --yes"+where)
		var image string
		w.With(func(world *sim.World) {
			for instance := range world.Account.AutoScaling.Instances("a") {
				image = instance.ImageID
			}
		})
		w.Run(0, "pause --all"+where).Prints("no rotation starts", "noderoll resume --all"+where)
		w.Run(2, "rotate b --now --yes"+where).Says("the cluster is paused")
		w.Run(0, "status"+where).Prints("No rotation starts")
		w.Run(0, "reject "+image+where).Prints("held back from every group", "revert their launch templates")
		w.Run(0, "resume --all"+where)
		w.Run(1, "rotate --all --yes"+where).Says("was rejected by arn:aws:")
		w.Run(1, "inventory"+where).Prints("ImageHeldBack", "still launches")

		for _, group := range []string{"a", "b", "c"} {
			w.Do(scenario.Action{Group: group, Revert: true})
		}
		w.Run(0, "rotate --all --yes"+where).Prints("b is up to date", "c is up to date")
		w.Run(0, "inventory"+where).Omits(image)
	})
}

func TestRejectAbortsARunningRotation(t *testing.T) {
	bothWays(t, heldNode, func(_ *testing.T, w *served.World, where string) {
		rotate, _ := rotateUntilHeld(w, where)
		image := regexp.MustCompile(`→ (ami-\w+)`).FindStringSubmatch(rotate.Stdout())[1]
		w.Run(0, "reject "+image+where).Prints("Aborted")
		rotate.Expect(1).Says("Aborted")
	})
}

// The third.
func TestAnUrgentPatchWithProof(t *testing.T) {
	const frozen = "{mode: approve, timeZone: UTC, freezes: [{from: 2020-01-01, to: 2099-01-01}]}"
	bothWays(t, "policy: "+frozen+"\n"+threeGroups, func(_ *testing.T, w *served.World, where string) {
		rotate := "rotate --all --yes" + where
		if where != "" {
			rotate += " --policy " + w.File("policy.yaml", frozen)
		}
		w.Run(1, "inventory"+where)
		w.Run(1, rotate).Says("Deferred")
		w.Run(0, rotate+" --now")
		w.Run(0, "inventory --output csv"+where).Prints("current")
		w.Run(0, "history --since 1d"+where).Prints("Succeeded")
	})
}
