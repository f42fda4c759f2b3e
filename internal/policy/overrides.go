package policy

import (
	"cmp"
	"fmt"
	"strings"
)

// Overrides are the settings given on a command line. Nil keeps the policy's own.
type Overrides struct {
	MaxSurge       *Amount   `json:"maxSurge,omitempty"`
	MaxUnavailable *Amount   `json:"maxUnavailable,omitempty"`
	DrainTimeout   *Duration `json:"drainTimeout,omitempty"`
	ReadyTimeout   *Duration `json:"readyTimeout,omitempty"`
	BatchTimeout   *Duration `json:"batchTimeout,omitempty"`
}

// Override returns the policy with the overrides in place, or an error if they make it invalid.
func (p Policy) Override(o Overrides) (Policy, error) {
	p.MaxSurge = *cmp.Or(o.MaxSurge, &p.MaxSurge)
	p.MaxUnavailable = *cmp.Or(o.MaxUnavailable, &p.MaxUnavailable)
	p.DrainTimeout = *cmp.Or(o.DrainTimeout, &p.DrainTimeout)
	p.ReadyTimeout = *cmp.Or(o.ReadyTimeout, &p.ReadyTimeout)
	p.BatchTimeout = *cmp.Or(o.BatchTimeout, &p.BatchTimeout)
	if err := p.Validate(); err != nil {
		return Policy{}, err
	}
	return p, nil
}

// String gives the overrides as flags.
func (o Overrides) String() string {
	return strings.TrimSpace(flag("max-surge", o.MaxSurge) + flag("max-unavailable", o.MaxUnavailable) +
		flag("drain-timeout", o.DrainTimeout) + flag("ready-timeout", o.ReadyTimeout) + flag("batch-timeout", o.BatchTimeout))
}

func flag[T fmt.Stringer](name string, value *T) string {
	if value == nil {
		return ""
	}
	return fmt.Sprintf(" --%s %s", name, *value)
}
