package capacity

import (
	"time"

	"github.com/noderoll/noderoll/internal/fleet"
)

// Max records that the group's maximum size was raised.
type Max struct {
	// Owner is the value to restore.
	Owner int `json:"owner"`
	// Raised is the value last asked for, and Before the one that it replaces, in case that call never arrived.
	Raised int `json:"ours"`
	Before int `json:"before"`
	// At is when Raised was asked for.
	At time.Time `json:"at,omitzero"`
}

// wrote reports whether a maximum size is one that noderoll set.
func (m *Max) wrote(value int) bool { return m != nil && (value == m.Raised || value == m.Before) }

// recent is true while a read may still be from before the call.
func (m *Max) recent(now time.Time) bool { return m != nil && now.Sub(m.At) < fleet.ReadLag }

// pulledDown reports whether noderoll's maximum may be what desired capacity has just changed to. A maximum below the
// value that the owner has just set takes that value down with it.
func (g Group) pulledDown() bool {
	return g.Log.Max.recent(g.Now) && g.Max == g.Log.Max.Raised && g.Desired == g.Max
}

// ObserveMax takes as the owner's a maximum size that a read or an activity shows from around noderoll's own call.
func (g Group) ObserveMax() *Max {
	if !g.Log.Max.recent(g.Now) {
		return g.Log.Max
	}
	entry, values := *g.Log.Max, []int{g.Max}
	for _, change := range g.Changes {
		if change.Max > 0 && entry.At.Sub(change.At) < fleet.ReadLag && change.To > entry.Raised {
			values = append(values, change.Max)
		}
	}
	for _, value := range values {
		if value > entry.Raised && value != entry.Before {
			entry.Owner = value
		}
	}
	return &entry
}

// neededMax makes room for a resize, and for a launch that the instances in Standby seem to hold back.
func (g Group) neededMax(resize *Resize, c Conditions) int {
	switch {
	case resize != nil:
		return resize.To
	case c.LaunchStalled:
		return g.Desired + g.unitsIn(fleet.State.InStandby)
	}
	return 0
}

func (g Group) logMax(value int) *Max {
	entry := &Max{Owner: g.Max, Before: g.Max, Raised: value, At: g.Now}
	if g.Log.Max.wrote(g.Max) {
		entry.Owner = g.Log.Max.Owner
	}
	return entry
}

// capDue is true once a raised maximum is no longer needed, if an autoscaler has used the room above the owner's. The
// autoscaler may do so again at any moment, so the maximum is lowered to desired capacity with Terminate suspended.
func (g Group) capDue(c Conditions) bool {
	idle := len(g.Nodes) == 0 && !c.MoreToReplace && !c.Paused && !g.Log.Desired.Unsettled() && g.Surplus() == 0
	return idle && g.Log.Max.wrote(g.Max) && !g.Log.Max.recent(g.Now) && g.Log.Max.Owner < g.Desired && g.Desired < g.Max
}

// justCapped is true while a read may still be from before the call that lowered the maximum.
func (m *Max) justCapped(now time.Time) bool { return m.recent(now) && m.Raised < m.Before }

// RestoredMax is the maximum size to set at the end, with the log that records it. It is the present one unless
// noderoll set that.
func (g Group) RestoredMax() (int, UndoLog) {
	if !g.Log.Max.wrote(g.Max) {
		return g.Max, g.Log
	}
	// A lower maximum would pull desired capacity down with it.
	restored := max(g.Log.Max.Owner, g.Desired)
	g.Log.Max = g.logMax(restored)
	g.Log.Max.At = time.Time{}
	return restored, g.Log
}
