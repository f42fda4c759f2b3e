package importer

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/noderoll/noderoll/internal/policy"
)

const (
	// controllerDrainTimeout is the default of upgrade-manager's --drain-timeout.
	controllerDrainTimeout = 900
	// unlimitedDrainTimeout stands in for no limit, since every wait in noderoll has a deadline.
	unlimitedDrainTimeout = 24 * 60 * 60
)

// translation gathers a manifest's policy, and a note for each of its fields.
type translation struct {
	settings settings
	notes    []Note
}

func translate(m manifest) (translation, error) {
	status, err := m.Status.text("currentStatus")
	if err != nil {
		return translation{}, err
	}
	var t translation
	t.target(m.Spec)
	t.mode(m.Spec.Strategy)
	t.batchSize(m.Spec.Strategy)
	t.selection(m.Spec.Strategy)
	t.drainTimeout(m.Spec.Strategy.DrainTimeout)
	t.drainFailures(m.Spec.IgnoreDrainFailures)
	t.pacing(m.Spec)
	t.gates(m.Spec)
	t.hooks(m.Spec)
	t.unused(m, status)
	return t, nil
}

func (t *translation) note(field, format string, args ...any) {
	t.notes = append(t.notes, Note{field, fmt.Sprintf(format, args...)})
}

func seconds(n int) *policy.Duration {
	return &policy.Duration{Duration: time.Duration(n) * time.Second}
}

func (t *translation) target(s spec) {
	t.note("spec.asgName", "is the command's group. Its case must now match exactly.")
	if s.ForceRefresh {
		t.note("spec.forceRefresh", "became --force-refresh. It replaces the nodes that are older than the command, "+
			"not those older than the manifest, so each run replaces every node.")
	}
}

func (t *translation) mode(s strategy) {
	const field = "spec.strategy.mode"
	if s.mode() == eager {
		t.settings.Strategy = policy.SurgeFirst
		t.note(field, "eager became surgeFirst.")
	} else {
		t.settings.Strategy = policy.TerminateFirst
		t.note(field, "lazy, the default, became terminateFirst. upgrade-manager went on without waiting for "+
			"replacements; noderoll waits, to stay within maxUnavailable. With surgeFirst, capacity never dips.")
	}
	t.noteCase(field, s.Mode, s.mode())
}

func (t *translation) noteCase(field, written, meant string) {
	if written != "" && written != meant {
		t.note(field, "%q is read as %s. upgrade-manager accepted that spelling but did not act on it.", written, meant)
	}
}

func (t *translation) batchSize(s strategy) {
	const field = "spec.strategy.maxUnavailable"
	size := amount(s.MaxUnavailable.String())
	if s.MaxUnavailable == policy.Count(0) {
		size = "1"
		t.note(field, "is 0 or not set, which upgrade-manager took as 1.")
	}
	switch {
	case s.mode() == eager:
		t.settings.MaxSurge, t.settings.MaxUnavailable = size, "0"
		t.note(field, "became maxSurge, which is what it meant in eager mode.")
	case strings.HasSuffix(string(size), "%"):
		t.settings.MaxUnavailable = size
		t.note(field, "became maxUnavailable. The percentage now rounds down, not up, but never below one node.")
	default:
		t.settings.MaxUnavailable = size
		t.note(field, "became maxUnavailable.")
	}
}

func (t *translation) selection(s strategy) {
	const field = "spec.strategy.type"
	if s.kind() == uniformAZ {
		t.settings.Zones = policy.Spread
		t.note(field, "%s became zones: spread. The budget is for all zones together, as it was, not for each. "+
			"To finish one zone before the next, set zones: oneAtATime.", uniformAZ)
	} else if s.Type != "" {
		t.note(field, "%s has no effect: it never shuffled, so the default order applies. "+
			"To shuffle, set order: random.", randomUpdate)
	}
	t.noteCase(field, s.Type, s.kind())
}

func (t *translation) drainTimeout(timeout *int) {
	const field = "spec.strategy.drainTimeout"
	switch {
	case timeout == nil:
		t.settings.DrainTimeout = seconds(controllerDrainTimeout)
		t.note(field, "is not set, so drainTimeout is the controller's default, counted from the drain's last progress. "+
			"Change it if yours ran with --drain-timeout.")
	case *timeout <= 0:
		t.settings.DrainTimeout = seconds(unlimitedDrainTimeout)
		t.note(field, "%d is read as no limit, although it made upgrade-manager's drains fail at once. "+
			"Every wait now has a deadline, so drainTimeout is %s.", *timeout, t.settings.DrainTimeout)
	default:
		t.settings.DrainTimeout = seconds(*timeout)
		t.note(field, "became drainTimeout, which counts from the drain's last progress, not from its start.")
	}
}

func (t *translation) drainFailures(ignore *bool) {
	const field = "spec.ignoreDrainFailures"
	t.settings.OnDrainTimeout = policy.Stop
	switch {
	case ignore == nil:
		t.note(field, "is not set, so onDrainTimeout is stop. Make it force if your controller ran with "+
			"--ignore-drain-failures, or skip to finish the other nodes.")
	case *ignore:
		t.settings.OnDrainTimeout = policy.Force
		t.note(field, "became onDrainTimeout: force, which kills the pods that are left when the drain times out. "+
			"With skip, that node stays and the others are finished.")
	default:
		t.note(field, "became onDrainTimeout: stop. With skip, the other nodes are finished.")
	}
}

func (t *translation) pacing(s spec) {
	if s.NodeIntervalSeconds > 0 {
		t.settings.NodeInterval = seconds(s.NodeIntervalSeconds)
		t.note("spec.nodeIntervalSeconds", "became nodeInterval. There are no batches now, so it follows each termination.")
	}
	if s.PostDrainDelaySeconds > 0 {
		t.settings.PostDrainDelay = seconds(s.PostDrainDelaySeconds)
		t.note("spec.postDrainDelaySeconds", "became postDrainDelay, a pause between a node's drain and its termination. "+
			"upgrade-manager terminated at once and delayed only the next batch.")
	}
	if s.PostDrain.WaitSeconds != 0 {
		t.note("spec.postDrain.waitSeconds", "has no effect: upgrade-manager documents it but does not read it. "+
			"For that pause, set postDrainDelay.")
	}
}

func (t *translation) gates(s spec) {
	const field = "spec.readinessGates"
	for _, g := range s.ReadinessGates {
		if len(g.MatchLabels) > 0 {
			t.settings.ReadinessGates = append(t.settings.ReadinessGates, g)
		}
	}
	if len(t.settings.ReadinessGates) < len(s.ReadinessGates) {
		t.note(field, "a gate without labels has no effect and is left out.")
	}
	if len(t.settings.ReadinessGates) == 0 {
		return
	}
	t.note(field, "became readinessGates. Only new nodes must pass them; upgrade-manager asked it of old nodes too.")
	if s.Strategy.mode() == lazy {
		t.note(field, "were ignored in lazy mode and now apply. Check that new nodes get these labels.")
	}
}

var needsAccess = regexp.MustCompile(`\b(kubectl|aws|helm)\s`)

func (t *translation) hooks(s spec) {
	t.settings.Hooks = map[string]hook{}
	for _, h := range []struct{ field, point, text string }{
		{"spec.preDrain.script", "beforeDrain", s.PreDrain.Script},
		{"spec.postDrain.script", "afterDrain", s.PostDrain.Script},
		{"spec.postDrain.postWaitScript", "afterWait", s.PostDrain.PostWaitScript},
		{"spec.postTerminate.script", "afterTerminate", s.PostTerminate.Script},
	} {
		if strings.TrimSpace(h.text) == "" {
			continue
		}
		t.settings.Hooks[h.point] = hook{script(h.text)}
		t.note(h.field, "became hooks.%s.", h.point)
		if match := needsAccess.FindStringSubmatch(h.text); match != nil {
			t.note(h.field, "seems to call %s, which will fail in the stack. Move that work to a function hook.", match[1])
		}
	}
	if len(t.settings.Hooks) > 0 {
		t.note("scripts", "get ASG_NAME, INSTANCE_ID and INSTANCE_NAME, but not the controller's environment or "+
			"permissions. One run may take %s, where there was no limit; exit status %d asks for another, for up to %s. "+
			"A failure stops that node, and a script may run more than once.",
			policy.Duration{Duration: policy.ScriptRunLimit}, policy.ScriptNotYet,
			policy.Duration{Duration: policy.DefaultHookTimeout})
	}
}

func (t *translation) unused(m manifest, status string) {
	for _, stray := range []struct{ field, text string }{
		{"spec.postDrainScript", m.Spec.PostDrainScript},
		{"spec.postDrainWaitScript", m.Spec.PostDrainWaitScript},
		{"spec.postWaitScript", m.Spec.PostWaitScript},
		{"spec.postTerminateScript", m.Spec.PostTerminateScript},
	} {
		if stray.text != "" {
			t.note(stray.field, "has no effect: upgrade-manager has no such field and never ran it.")
		}
	}
	if m.Spec.Region != "" {
		t.note("spec.region", "has no effect. Run the command with AWS_REGION set to %.40q.", m.Spec.Region)
	}
	if len(m.Metadata) > 0 {
		t.note("metadata", "has no effect: a rotation is known by its group.")
	}
	switch {
	case status == "init" || status == "running":
		t.note("status", "has no effect, but says that upgrade-manager is working on this group. Stop it first.")
	case status == "error":
		t.note("status", "has no effect, but says that this upgrade failed, which can leave instances in Standby.")
	case len(m.Status) > 0:
		t.note("status", "has no effect.")
	}
}
