package rotation

import (
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/words"
)

// mostEvenings allows for a try that fails, as one with a zonal volume or a launch of unknown weight can.
const mostEvenings = 3

// evenOutZones replaces a further batch of nodes if the rotation has left the zones uneven, as launching before a node
// has left its zone can. Otherwise AZRebalance would replace them as soon as it is resumed, with no drain.
func evenOutZones(d *draft) {
	busy := len(d.nodes())+len(d.Members.Outdated())+len(newInstances(&d.View)) > 0
	if !d.UndoLog.EvenZones || d.UndoLog.Evenings >= mostEvenings || d.Undo != nil || busy {
		return
	}
	g := d.capacity()
	resizing := g.Log.Desired.Unsettled() || g.Surplus() != 0 || g.Shortfall() > 0 || g.OverDesired() >= g.Heaviest()
	if resizing || !g.RebalanceDue() {
		return
	}
	crowded := g.Crowded()
	// With more than a batch or two, a zone has run out of capacity, and replacing nodes would not help.
	if surge, unavailable := d.limits(); len(crowded) > 2*max(surge+unavailable, d.MostSlots) {
		return
	}
	d.UndoLog.Evenings++
	d.notify("replacing " + words.Count(len(crowded), "more node") + " to even out the zones")
	for _, m := range crowded {
		d.Scope.Instances = lists.With(d.Scope.Instances, m.ID)
		d.Listing.Queue = lists.With(d.Listing.Queue, m.ID)
	}
	d.Members = d.match()
}

// leavesZonesUneven reports whether AZRebalance, if it were resumed, would end an instance because of the rotation.
func leavesZonesUneven(v *View) bool { return v.UndoLog.EvenZones && v.capacity().RebalanceDue() }
