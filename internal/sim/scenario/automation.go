package scenario

import (
	"cmp"
	"time"

	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/strictyaml"
)

// ImageParameter is the parameter that the action release sets, for policies to follow.
const ImageParameter = "/images/released"

// Automation leaves the stack to its schedule and its rules, in place of a rotate request for each group.
type Automation struct {
	// DropEvents is the share of events that never arrive, and RepeatEvents that of the rest which arrive again later.
	DropEvents   float64 `json:"dropEvents"`
	RepeatEvents float64 `json:"repeatEvents"`
	// The rest are the stack's parameters.
	MaxGroups         int  `json:"maxGroups"`
	MaxExtraInstances int  `json:"maxExtraInstances"`
	FollowImages      bool `json:"followImages"`
	Monitoring        bool `json:"monitoring"`
}

// Validate implements document.Validator.
func (a *Automation) Validate() error {
	return cmp.Or(share("dropEvents", a.DropEvents), share("repeatEvents", a.RepeatEvents),
		within("maxGroups", a.MaxGroups, 0, MaxGroups), within("maxExtraInstances", a.MaxExtraInstances, 0, MaxNodes))
}

// LifecycleHook is noderoll's, on termination.
type LifecycleHook struct {
	Heartbeat policy.Duration `json:"heartbeat"`
}

// SetDefaults implements document.Defaulter.
func (h *LifecycleHook) SetDefaults() { h.Heartbeat.Duration = 30 * time.Minute }

// Validate implements document.Validator.
func (h *LifecycleHook) Validate() error {
	if h.Heartbeat.Duration < 30*time.Second || h.Heartbeat.Duration > 2*time.Hour {
		return strictyaml.Invalid("heartbeat", "%s is not what AWS allows; write from 30s to 2h", h.Heartbeat)
	}
	return nil
}

// Scheduled is an event that EC2 announces for an instance.
type Scheduled struct {
	Target
	// In is how long after its announcement it happens.
	In policy.Duration `json:"in"`
}

// SetDefaults implements strictyaml.Defaulter.
func (s *Scheduled) SetDefaults() { s.In.Duration = 14 * 24 * time.Hour }

// Validate implements strictyaml.Validator.
func (s *Scheduled) Validate() error { return lasting("in", s.In) }

// validateAutomation refuses what only a rule could tell the stack of, in a scenario that has none.
func (s *Scenario) validateAutomation() error {
	const needs = "needs the stack's rules; add automation: {} at the top level"
	if s.Automation != nil {
		return nil
	}
	for i, group := range s.Groups {
		if group.LifecycleHook != nil {
			return strictyaml.Invalid(strictyaml.Index("groups", i)+".lifecycleHook", needs)
		}
	}
	for i, event := range s.Events {
		if event.Interrupt != nil || event.Retire != nil || event.Reboot != nil || event.Rebalance != nil {
			return strictyaml.Invalid(strictyaml.Index("events", i)+"."+event.Name(), needs)
		}
	}
	return nil
}
