package scenario

import (
	"cmp"

	"github.com/noderoll/noderoll/internal/policy"
)

// Functions is how Lambda treats the stack's functions and those of hooks.
type Functions struct {
	// WakeTime puts the stack in a VPC. It is how long a function that has gone Inactive there stays Pending.
	WakeTime policy.Duration `json:"wakeTime"`
	// Idle is how long before the start each function was last called.
	Idle policy.Duration `json:"idle"`
	// Missing names the functions that do not exist. Any other that a hook names does.
	Missing []string `json:"missing"`
}

// InVPC reports whether the stack is deployed with subnets.
func (f *Functions) InVPC() bool { return f.WakeTime.Duration > 0 }

// Validate implements strictyaml.Validator.
func (f *Functions) Validate() error {
	return cmp.Or(bounded("wakeTime", f.WakeTime), bounded("idle", f.Idle))
}
