package policy

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/noderoll/noderoll/internal/strictyaml"
)

// Validate returns the policy's first fault, as a *document.Error.
func (p Policy) Validate() error {
	return cmp.Or(
		strictyaml.OneOf("mode", p.Mode, Automatic, Approve, Observe, DrainOnly),
		strictyaml.OneOf("onRebalance", p.OnRebalance, RebalanceIgnore, RebalanceDrain, RebalanceReplace),
		p.validateMode(),
		strictyaml.Under("image", p.Image.validate()),
		strictyaml.OneOf("strategy", p.Strategy, SurgeFirst, TerminateFirst),
		p.validateBudgets(),
		strictyaml.OneOf("order", p.Order, Fastest, Oldest, Newest, Random),
		strictyaml.OneOf("zones", p.Zones, Spread, OneAtATime),
		validateNodeAge(p.MaxNodeAge),
		positive("readyTimeout", p.ReadyTimeout),
		validateEach("readinessGates", p.ReadinessGates),
		p.validateSchedule(),
		validateAlarms(p.Alarms),
		validateTaints("startupTaints", p.StartupTaints),
		validateTaints("expectedTaints", p.ExpectedTaints),
		positive("drainTimeout", p.DrainTimeout),
		positive("batchTimeout", p.BatchTimeout),
		strictyaml.OneOf("onDrainTimeout", p.OnDrainTimeout, Skip, Stop, Force),
		positive("keepHistory", p.KeepHistory),
		strictyaml.Under("hooks.beforeDrain", p.Hooks.BeforeDrain.validate()),
		strictyaml.Under("hooks.afterDrain", p.Hooks.AfterDrain.validate()),
		strictyaml.Under("hooks.afterWait", p.Hooks.AfterWait.validate()),
		strictyaml.Under("hooks.afterTerminate", p.Hooks.AfterTerminate.validate()),
		p.validateSize(),
	)
}

// validateMode refuses what could never take effect in the policy's mode.
func (p Policy) validateMode() error {
	switch {
	case p.OnRebalance == RebalanceReplace && p.Mode != Automatic:
		return strictyaml.Invalid("onRebalance",
			"replace needs mode: automatic; write drain, or turn on the group's Capacity Rebalancing")
	case p.Image != nil && p.Mode == DrainOnly:
		return strictyaml.Invalid("image", "is never followed under mode: drainOnly; remove one of the two")
	}
	return nil
}

var parameterName = regexp.MustCompile(`^(/[\w.-]+)+$`)

func (i *Image) validate() error {
	if i != nil && !parameterName.MatchString(i.Parameter) {
		return strictyaml.Invalid("parameter", "%.80q is not a parameter's name; write one such as /images/nodes",
			i.Parameter)
	}
	return nil
}

// validateSize leaves room in the rotation's item, which holds the policy, for the nodes in flight.
func (p Policy) validateSize() error {
	const most = 32 << 10
	text, err := json.Marshal(p)
	if len(text) > most {
		return strictyaml.Invalid("", "comes to %d KiB, and a policy may have %d; move long scripts into a function hook",
			len(text)>>10, most>>10)
	}
	return err
}

func (p Policy) validateBudgets() error {
	switch {
	case p.MaxUnavailable == Auto:
		return strictyaml.Invalid("maxUnavailable", "cannot be auto; write a count such as 1, or a percentage such as 5%%")
	case p.Strategy == TerminateFirst && !p.MaxSurge.none():
		return strictyaml.Invalid("maxSurge",
			"is %s, but terminateFirst launches no extra instance; leave maxSurge out, or use strategy surgeFirst", p.MaxSurge)
	case p.Strategy == TerminateFirst && p.MaxUnavailable.none():
		return strictyaml.Invalid("maxUnavailable", "is 0, so terminateFirst could never replace a node; set it to 1 or more")
	case p.MaxSurge.none() && p.MaxUnavailable.none():
		return strictyaml.Invalid("maxSurge",
			"is 0 and so is maxUnavailable, so no node could ever be replaced; set one of them to 1 or more")
	}
	return nil
}

func validateNodeAge(age Duration) error {
	if age.Duration != 0 && age.Duration < time.Hour {
		return strictyaml.Invalid("maxNodeAge",
			"%s would outdate new nodes while their rotation still runs; write 1h or more, or 0 for no limit", age)
	}
	return nil
}

func positive(field string, timeout Duration) error {
	if timeout.Duration <= 0 {
		return strictyaml.Invalid(field, "must be more than zero, since every wait has a deadline; write a time such as 15m")
	}
	return nil
}

const labelNameRule = "at most 63 letters, digits, '-', '_' or '.', with a letter or digit at each end"

func validateEach[T strictyaml.Validator](field string, items []T) error {
	for i, item := range items {
		if err := item.Validate(); err != nil {
			return strictyaml.Under(strictyaml.Index(field, i), err)
		}
	}
	return nil
}

func validateAlarms(names []string) error {
	// CloudWatch takes this many names in one call.
	const mostAlarms = 100
	if len(names) > mostAlarms {
		return strictyaml.Invalid("alarms", "there are %d; list at most %d, or combine them in a composite alarm", len(names),
			mostAlarms)
	}
	if i := slices.IndexFunc(names, func(name string) bool { return name == "" || strings.HasPrefix(name, "arn:") }); i >= 0 {
		return strictyaml.Invalid(strictyaml.Index("alarms", i), "%.80q is not an alarm's name; write the name alone",
			names[i])
	}
	return nil
}

// Validate checks that a node could pass the gate, and that not every node does.
func (g ReadinessGate) Validate() error {
	if len(g.MatchLabels) == 0 {
		return strictyaml.Invalid("matchLabels", "names no label; add one, or remove the gate")
	}
	for _, key := range slices.Sorted(maps.Keys(g.MatchLabels)) {
		field, value := strictyaml.Key("matchLabels", key), g.MatchLabels[key]
		if err := validateKey(field, key); err != nil {
			return err
		}
		if len(content.IsLabelValue(value)) > 0 {
			return strictyaml.Invalid(field, "no label can have the value %.80q; write %s", value, labelNameRule)
		}
	}
	return nil
}

func validateTaints(field string, keys []string) error {
	for i, key := range keys {
		if err := validateKey(strictyaml.Index(field, i), key); err != nil {
			return err
		}
	}
	return nil
}

// validateKey checks the key of a label or a taint, which follow one rule.
func validateKey(field, key string) error {
	if len(content.IsLabelKey(key)) > 0 {
		return strictyaml.Invalid(field, "%.80q is not a Kubernetes key; write the key alone, such as example.com/ready: "+
			"an optional domain, then %s", key, labelNameRule)
	}
	return nil
}

// functionName matches a Lambda function's name, partial ARN or ARN, each with an optional version or alias.
var functionName = regexp.MustCompile(`^((arn:aws[a-z-]*:lambda:[a-z0-9-]+:)?\d{12}:function:)?[\w.-]+(:[\w$.-]+)?$`)

func (h *Hook) validate() error {
	switch {
	case h == nil:
		return nil
	case h.Function != "" && h.Script != "":
		return strictyaml.Invalid("", "has both function and script; keep one")
	case h.Function == "" && strings.TrimSpace(h.Script) == "":
		return strictyaml.Invalid("", "has nothing to run; add function or script")
	case h.Function != "" && !functionName.MatchString(h.Function):
		return strictyaml.Invalid("function", "%.80q is not a Lambda function; write its name or ARN", h.Function)
	case strings.ContainsRune(h.Script, 0):
		return strictyaml.Invalid("script", "contains a NUL character, which a shell cannot be given; remove it")
	}
	return positive("timeout", h.Timeout)
}
