package rotation

import (
	"testing"
	"time"

	"github.com/noderoll/noderoll/internal/drain"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/reading"
)

func TestEachTargetIsCheckedForAHoldOnceInAPass(t *testing.T) {
	spec := func(image string) fleet.Spec { return fleet.Spec{Source: fleet.Source{Image: image}} }
	group := &reading.Group{Target: fleet.Target{Spec: spec("ami-held")}}
	group.Instances = []fleet.Instance{{ID: "i-1", State: fleet.InService, Source: spec("ami-old").Source}}
	read := &reading.Reading{Groups: map[string]*reading.Group{"g": group}, Now: time.Unix(1e9, 0)}
	holds := []Hold{{Image: "ami-held", At: read.Now}}
	for began, changes := range map[string]bool{"ami-held": false, "ami-other": true} {
		r := Rotation{Group: "g", Target: spec(began), NewImage: true}
		byControls := ApplyControls(r, Controls{Holds: holds}, read.Now).Undo != nil
		byTarget := ObserveTarget(NewView(r, read, drain.Ledger{}), holds).Undo != nil
		if byControls == changes || byTarget != changes {
			t.Errorf("from %s: aborted by the controls %t, and by the look at the target %t", began, byControls, byTarget)
		}
	}
}
