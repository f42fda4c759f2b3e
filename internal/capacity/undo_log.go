package capacity

import (
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/fleet"
)

// UndoLog records each change to a group before it is made. A change to a node is recorded on the node itself.
type UndoLog struct {
	// Claimed is set before the group is tagged or any node is marked.
	Claimed bool `json:"claimed,omitempty"`
	// TaintedAt is when outdated nodes began to get the PreferNoSchedule taint.
	TaintedAt time.Time `json:"taintedAt,omitzero"`
	// Suspended holds the processes that were running until noderoll suspended them.
	Suspended []string `json:"suspended,omitempty"`
	// SuspendedAt and ResumedAt are when noderoll last suspended or resumed a process. A late read shows neither yet.
	SuspendedAt time.Time `json:"suspendedAt,omitzero"`
	ResumedAt   time.Time `json:"resumedAt,omitzero"`
	Desired     Desired   `json:"desired"`
	Max         *Max      `json:"max,omitempty"`
	// WarmPool holds the owner's settings, before the pool is emptied.
	WarmPool *fleet.WarmPool `json:"warmPool,omitempty"`
	// EvenZones is set if the zones were even at the start. Evenings counts the tries to restore that.
	EvenZones bool `json:"evenZones,omitempty"`
	Evenings  int  `json:"evenings,omitempty"`
}

// HindersScaling reports whether Launch or Terminate is on record as suspended.
func (l UndoLog) HindersScaling() bool {
	return slices.ContainsFunc(l.Suspended, func(process string) bool { return process != fleet.AZRebalance })
}

// Desired tells the owner's desired capacity from noderoll's.
type Desired struct {
	// Owner is the value that somebody else last set, and that must stand at the end.
	Owner int `json:"owner"`
	// Expected is the value that noderoll last read or set. If a read shows another, the owner has set it.
	Expected int `json:"ours"`
	// Excess is how many instances the last read had beyond that value, only because Terminate is suspended.
	Excess int `json:"excess,omitempty"`
	// Resize is a call that may have changed the value. No other is made until a read has settled this one.
	Resize *Resize `json:"resize,omitempty"`
	// Unverified holds the settled calls that may have hidden a change of the owner's, the oldest first.
	Unverified []Unverified `json:"unverified,omitempty"`
	// KnownUntil is the time up to which changes of the value are accounted for.
	KnownUntil time.Time `json:"knownUntil,omitzero"`
	// ExposedAt is when a read last showed the effect of a resize that could set off a scale-in.
	ExposedAt time.Time `json:"exposedAt,omitzero"`
	// ExitedFrom is the value before that resize, if it took instances out of Standby.
	ExitedFrom int `json:"exitedFrom,omitempty"`
	// Stuck is set when a surplus instance could not be removed safely.
	Stuck bool `json:"stuck,omitempty"`
}

// Added is how many instances of that weight the group has, or has been asked for, beyond its owner's size.
func (d Desired) Added(weight int) int {
	asked := d.Expected
	if d.Resize != nil && len(d.Resize.Instances) == 0 {
		asked = max(asked, d.Resize.To)
	}
	return (asked-d.Owner)/weight + d.Excess
}

// Resize is one call that changes desired capacity, or how far the group is above it.
type Resize struct {
	// Instances leave Standby if To is above From, and enter it otherwise. With none, only the value changes.
	Instances []string  `json:"instances,omitempty"`
	From      int       `json:"from"`
	To        int       `json:"to"`
	At        time.Time `json:"at"`
	// Zone, if set, is where the instances that make up a rise must be launched.
	Zone string `json:"zone,omitempty"`
	// Reported is set if From and To are Auto Scaling's account of the call, and not only what was intended.
	Reported bool `json:"reported,omitempty"`
}

func (r *Resize) exitsStandby() bool { return r != nil && len(r.Instances) > 0 && r.To > r.From }

func (r *Resize) setsLower() bool { return r != nil && len(r.Instances) == 0 && r.To <= r.From }

// sets is true of a call that writes a value, where the others change it by an amount.
func (r *Resize) sets() bool { return len(r.Instances) == 0 && r.Zone == "" }

// mayScaleIn reports whether the call can leave the group with more instances than it desires. A higher value may be
// lower than one that the owner has just set, and AWS does not say that a launch in a chosen zone raises the value.
func (r *Resize) mayScaleIn() bool { return r.exitsStandby() || r != nil && len(r.Instances) == 0 }
