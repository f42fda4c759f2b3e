package policy

import (
	"time"

	"github.com/noderoll/noderoll/internal/strictyaml"
)

//go:generate go run ./docgen . ../../docs

const (
	// DefaultHookTimeout is the timeout of a hook that gives none.
	DefaultHookTimeout = 10 * time.Minute
	// ScriptRunLimit is how long one run of a hook's script may take.
	ScriptRunLimit = 4 * time.Minute
	// ScriptNotYet is the exit status with which a script asks to be run again.
	ScriptNotYet = 75
)

// Parse reads and validates a policy. Errors are of type *document.Error and call the policy name.
//
// A Policy that is a field of another document gets the same defaults and checks. Set that field to Default
// beforehand, for files that leave the key out.
func Parse(name string, data []byte) (Policy, error) {
	var p Policy
	if err := strictyaml.Decode(name, data, &p); err != nil {
		return Policy{}, err
	}
	return p, nil
}

// SetDefaults implements document.Defaulter.
func (p *Policy) SetDefaults() { *p = Default() }

// Finish implements document.Finisher: terminateFirst has budgets of its own by default.
func (p *Policy) Finish(given map[string]bool) {
	if p.Strategy != TerminateFirst {
		return
	}
	if !given["maxSurge"] {
		p.MaxSurge = Count(0)
	}
	if !given["maxUnavailable"] && p.MaxUnavailable.none() {
		p.MaxUnavailable = Count(1)
	}
}

// SetDefaults implements document.Defaulter.
func (h *Hook) SetDefaults() { h.Timeout = Duration{DefaultHookTimeout} }
