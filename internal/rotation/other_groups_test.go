package rotation

import (
	"testing"
	"time"

	"github.com/noderoll/noderoll/internal/capacity"
	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/drain"
	"github.com/noderoll/noderoll/internal/replacement"
	"github.com/noderoll/noderoll/internal/trial"
)

func TestPodThatAnotherRotationMovedHasAClaimToRoom(t *testing.T) {
	const web = "Deployment/shop/web"
	v := view(t, "{}", 1, "a1", "a0 current")
	v.StartedAt = now.Add(-time.Hour)
	v.InFlight = []replacement.Node{{Instance: "a0", Name: "a0", Strategy: capacity.ScaleIn, Phase: replacement.Draining}}
	endedAfterMoving := func(ago time.Duration) []*Rotation {
		other := view(t, "{}", 1, "b1 current")
		other.ID, other.Trials = "r2", trial.Record{}.WithMoved([]drain.Disruption{{Workload: web}})
		ended := Conclude(other)
		ended.EndedAt = now.Add(-ago)
		return []*Rotation{&ended}
	}
	for name, c := range map[string]struct {
		others   []*Rotation
		borrowed bool
	}{
		"no rotation has moved it":           {nil, true},
		"one that ran beside this one has":   {endedAfterMoving(time.Minute), false},
		"one that ended before this one has": {endedAfterMoving(2 * time.Hour), true},
	} {
		if got := DrainRequest(v, false, c.others).Nodes[0].Borrowed(&cluster.Pod{Owner: web}); got != c.borrowed {
			t.Errorf("%s: borrowed is %t", name, got)
		}
	}
}

func TestNoRoomIsCountedOnAnotherGroupsNodeInFlight(t *testing.T) {
	other := &Rotation{ID: "r2", InFlight: []replacement.Node{{Instance: "b1", Phase: replacement.Waiting}}}
	if closed := DrainRequest(view(t, "{}", 1, "a1"), false, []*Rotation{other}).Closed; !closed["b1"] || closed["a1"] {
		t.Errorf("closed nodes: %v", closed)
	}
}
