package interruption

import (
	"testing"
	"time"

	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/drain"
	"github.com/noderoll/noderoll/internal/drift"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/reading"
	"github.com/noderoll/noderoll/internal/replacement"
)

func TestNodeIsDrainedOnlyIfThePassHasLookedAtItsPods(t *testing.T) {
	now := time.Date(2030, 1, 7, 9, 0, 0, 0, time.UTC)
	nodes := []*cluster.Node{{Name: "node", Instance: "i-1", Ready: true}}
	pass := Pass{
		Reading: &reading.Reading{Now: now, Nodes: nodes},
		Members: drift.Match([]fleet.Instance{{ID: "i-1", State: fleet.Hooked}}, nodes),
	}
	d := pass.Begin(New("workers", "i-1", now).Held(now))
	for name, want := range map[string]bool{"node": true, "another": false} {
		next, _ := pass.Advance(d, drain.Result{Nodes: map[string]drain.Progress{name: {}}})
		if next.At(replacement.Drained) != want {
			t.Errorf("after a pass that found %s empty, the drain is %s", name, next.Phase)
		}
	}
}
