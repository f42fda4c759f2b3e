//go:build e2e

package commands

import (
	"testing"
	"time"

	"github.com/noderoll/noderoll/e2e/served"
	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/sim"
	"github.com/noderoll/noderoll/internal/sim/scenario"
)

func TestHistoryGivesTheTimeToPatchSinceAMoment(t *testing.T) {
	t.Parallel()
	w := served.StackWith(t, "automation: {}\nnodes: 1\npolicy: {readyTimeout: 3m}\nevents: [{at: 0s, failLaunches: {for: 30m}}]",
		sim.Options{Start: time.Now().Add(-12 * time.Hour)})
	w.Wait(8 * time.Hour)
	w.Do(scenario.Action{NewVersion: &scenario.Image{}})
	w.Wait(time.Hour)

	c := w.Run(0, "history")
	hasRow(t, c, `workers .* Failed +0 of 1 +-$`)
	hasRow(t, c, `workers .* Succeeded +1 of 1 +1h\d\dm$`)
	recent := served.Decoded[[]api.Rotation](w.Run(0, "history --since 5h -o json"))
	if len(recent) != 1 || recent[0].SecondsToPatch == 0 || recent[0].SecondsToPatch > 600 {
		t.Errorf("got %+v, want the last rotation, which took minutes", recent)
	}
	w.Run(0, "history --since 1h").Prints("No group has been rotated", "since")
	w.Run(0, "history --since 2020-01-31").Prints("Failed")
	w.Run(0, "history workers latest").Prints("Time to patch")
	w.Run(2, "history --since 30").Says("30d")
	w.Run(2, "history --since 2999-01-01").Says("future")
	w.Run(2, "history workers latest --since 1d").Says("ROTATION")
}

func TestPauseAndResumeReplayNothing(t *testing.T) {
	const slow = "nodes: 1\napps: [{name: db, kind: StatefulSet, replicas: 2, startSeconds: 1, pdbMaxUnavailable: 0}]"
	bothWays(t, slow, func(_ *testing.T, w *served.World, where string) {
		w.SetSpeed(30)
		w.Start("rotate workers --yes" + where).AwaitOutput("draining")
		w.Run(0, "pause workers"+where).Prints("is paused").Omits("to replace", "draining")
		w.Run(0, "resume workers"+where).Prints("goes on").Omits("to replace", "draining", "paused")
	})
}

func TestDamagedStateFileIsNamedWithTheWayToRecover(t *testing.T) {
	t.Parallel()
	w := served.Local(t, "nodes: 1")
	state := w.File("state.json", `[{"pk": "rot`)
	for _, command := range []string{"status", "history", "inventory", "abort workers", "rotate workers --yes"} {
		w.Run(1, command+" --local --state "+state).Says(state, "Damaged state")
	}
	equal(t, "outdated nodes", w.Outdated("workers"), 1)
}
