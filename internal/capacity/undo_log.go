package capacity

import (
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
	// SuspendedAt is when noderoll last asked for a suspension, which a late read does not show yet.
	SuspendedAt time.Time `json:"suspendedAt,omitzero"`
	Desired     Desired   `json:"desired"`
	Max         *Max      `json:"max,omitempty"`
	// ScalingPolicy is set before the group is given the policy that changes desired capacity.
	ScalingPolicy bool `json:"scalingPolicy,omitempty"`
	// WarmPool holds the owner's settings, before the pool is emptied.
	WarmPool *fleet.WarmPool `json:"warmPool,omitempty"`
	// EvenZones is set if the zones were even at the start, and EvenedOut once the rotation has tried to restore that.
	EvenZones bool `json:"evenZones,omitempty"`
	EvenedOut bool `json:"evenedOut,omitempty"`
}

// Desired tells the owner's desired capacity from noderoll's.
type Desired struct {
	// Owner is the value that somebody else last set, and that must stand at the end.
	Owner int `json:"owner"`
	// Expected is the value that noderoll last read or set. If a read shows another, the owner has set it.
	Expected int `json:"ours"`
	// Resize is a call that may have changed the value. No other is made until a read has settled this one.
	Resize *Resize `json:"resize,omitempty"`
	// Last is the latest such call, until it is known which values it went between.
	Last *Unreported `json:"last,omitempty"`
	// UnseenAt is when a call was made that no read has shown, as if the owner had cancelled it out.
	UnseenAt time.Time `json:"unseenAt,omitzero"`
	// ExposedAt is when a read last showed the effect of a resize that could set off a scale-in.
	ExposedAt time.Time `json:"exposedAt,omitzero"`
	// Stuck is set when a surplus instance could not be removed safely.
	Stuck bool `json:"stuck,omitempty"`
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

// Unreported is a resize that Auto Scaling has given no account of. If the owner set desired capacity just before it,
// reads show the owner's value plus noderoll's amount, and only the group's activities can tell the two apart.
type Unreported struct {
	Resize
	// Owner is the owner's value at the time.
	Owner int `json:"owner"`
	// Since is when it was made, or first tried.
	Since time.Time `json:"since"`
	// InDoubt is set once a read has shown a value that the call alone does not explain.
	InDoubt bool `json:"inDoubt,omitempty"`
}

func (r *Resize) exitsStandby() bool { return r != nil && len(r.Instances) > 0 && r.To > r.From }

func (r *Resize) setsLower() bool { return r != nil && len(r.Instances) == 0 && r.To <= r.From }

// mayScaleIn reports whether the call can leave the group with more instances than it desires. AWS does not say that
// a launch in a chosen zone raises desired capacity.
func (r *Resize) mayScaleIn() bool {
	return r.exitsStandby() || r.setsLower() || r != nil && r.Zone != ""
}

// Max records that the group's maximum size was raised.
type Max struct {
	// Owner is the value to restore.
	Owner int `json:"owner"`
	// Raised is the value last asked for, and Before the one that it replaces, in case that call never arrived.
	Raised int `json:"ours"`
	Before int `json:"before"`
}

// wrote reports whether a maximum size is one that noderoll set.
func (m *Max) wrote(value int) bool { return m != nil && (value == m.Raised || value == m.Before) }
