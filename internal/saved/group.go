package saved

import (
	"time"

	"github.com/noderoll/noderoll/internal/drift"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/reason"
)

// Group is an Auto Scaling group. Its sizes are in units of capacity.
type Group struct {
	Name string `json:"name"`
	// Refusal says why the group cannot be rotated. Only its name is then saved.
	Refusal   reason.Code `json:"refusal,omitempty"`
	Min       int         `json:"min"`
	Desired   int         `json:"desired"`
	Max       int         `json:"max"`
	Zones     []string    `json:"zones,omitempty"`
	Suspended []string    `json:"suspended,omitempty"`
	// Rotating is set if the group had an open rotation.
	Rotating bool      `json:"rotating,omitempty"`
	WarmPool *WarmPool `json:"warmPool,omitempty"`
	Balancer *Balancer `json:"balancer,omitempty"`
	// BalancersUnread is set if the reader may not look for those that are not attached to the group.
	BalancersUnread bool       `json:"balancersUnread,omitempty"`
	Policy          *Policy    `json:"policy,omitempty"`
	Instances       []Instance `json:"instances,omitempty"`
}

// WarmPool is the size of a group's warm pool.
type WarmPool struct {
	Min int `json:"min"`
	// MaxPrepared is the size of the group and its pool together, or -1 for the group's maximum size.
	MaxPrepared int `json:"maxPrepared"`
}

// Balancer stands for the load balancers that send to a group's instances.
type Balancer struct {
	// Attached is false if a controller registers the targets of them all.
	Attached bool `json:"attached,omitempty"`
	Count    int  `json:"count,omitempty"`
	// DeregistrationSeconds is the longest delay, or nil if none could be read.
	DeregistrationSeconds *int `json:"deregistrationSeconds,omitempty"`
}

// Instance is a member that is not on its way out.
type Instance struct {
	ID   string `json:"id"`
	Zone string `json:"zone"`
	Type string `json:"type"`
	// Weight is its units of capacity, in a group that has weights.
	Weight   int       `json:"weight,omitempty"`
	Launched time.Time `json:"launched,omitzero"`
	Outdated bool      `json:"outdated,omitempty"`
	// Standby is set if a person has put the instance in Standby, and InFlight if a rotation has.
	Standby  bool `json:"standby,omitempty"`
	InFlight bool `json:"inFlight,omitempty"`
}

// NewGroup saves a group that can be rotated, but for its balancer.
func NewGroup(g *fleet.Group, p policy.Policy, members drift.Members) Group {
	group := Group{
		Name: g.Name, Min: g.Min, Desired: g.Desired, Max: g.Max, Zones: g.Zones, Suspended: g.Suspended,
		Policy: NewPolicy(p), Rotating: g.HasTag(fleet.ClaimTag),
	}
	if pool := g.WarmPool; pool != nil {
		group.WarmPool = &WarmPool{Min: pool.Min, MaxPrepared: pool.MaxPrepared}
	}
	for _, m := range members.Where(func(m *drift.Member) bool { return !m.State.Leaving() }) {
		inFlight := m.State.InStandby() && (group.Rotating || m.LeftByUpgradeManager)
		group.Instances = append(group.Instances, Instance{
			ID: m.ID, Zone: m.Zone, Type: m.Type, Weight: m.Weight, Launched: m.LaunchedAt, Outdated: m.Outdated != "",
			Standby: m.State.InStandby() && !inFlight, InFlight: inFlight,
		})
	}
	return group
}

// Policy is a policy without what a rehearsal cannot use.
type Policy struct{ policy.Policy }

// NewPolicy leaves out the image to follow and whatever puts off the start. A hook is kept as one that does nothing,
// since having one changes how a rotation goes.
func NewPolicy(p policy.Policy) *Policy {
	p.Image, p.TimeZone, p.Windows, p.Freezes, p.Alarms = nil, "", nil, nil, nil
	h := &p.Hooks
	for _, hook := range []**policy.Hook{&h.BeforeDrain, &h.AfterDrain, &h.AfterWait, &h.AfterTerminate} {
		if *hook != nil {
			*hook = &policy.Hook{Script: "true", Timeout: (*hook).Timeout}
		}
	}
	return &Policy{p}
}

// UnmarshalJSON checks the policy, and gives a key that a later release has added its default.
func (p *Policy) UnmarshalJSON(data []byte) (err error) {
	p.Policy, err = policy.Parse("policy", data)
	return err
}
