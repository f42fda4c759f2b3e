package doctor

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/cloud"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/strictyaml"
	"github.com/noderoll/noderoll/statemachine"
)

// What a plan finds of a policy's hooks.
const (
	HookUnusable  reason.Code = "HookUnusable"
	HookUnchecked reason.Code = "HookUnchecked"
)

// PolicyFaults lists the policy's alarms that would hold a rotation up, and its hooks that would block nodes.
func (d *Doctor) PolicyFaults(ctx context.Context, p *policy.Policy) (holds, blockers []api.Finding) {
	e := d.examIn(statemachine.Trigger)
	e.checkAlarms(ctx, p)
	e.checkHooks(ctx, p)
	for _, c := range e.checks {
		finding := api.Finding{Code: HookUnusable, What: c.Found, Fix: c.Fix}
		switch {
		case c.Verdict == api.CheckPassed:
		case c.Name == "alarms":
			finding.Code = rotation.AlarmMissing
			holds = append(holds, finding)
		case c.Verdict == api.CheckWarned:
			finding.Code, finding.What = HookUnchecked, "the hooks were "+c.Found
			holds = append(holds, finding)
		default:
			blockers = append(blockers, finding)
		}
	}
	return holds, blockers
}

func (e *exam) checkPolicy(ctx context.Context, g *fleet.Group) {
	const check = "policy"
	name := g.Tags[fleet.PolicyTag]
	if name == "" || name == "default" {
		e.pass(check, "the default")
		return
	}
	if e.silent["ssm"] {
		return
	}
	chosen, err := within(ctx, name, e.Policy)
	if _, invalid := errors.AsType[*strictyaml.Error](err); invalid || errors.Is(err, cloud.ErrNoParameter) {
		e.fail(check, err.Error(), "store a valid policy under that name",
			command("noderoll", []string{"policy", "put", name, "-f", path.Base(name) + ".yaml"}))
		return
	}
	if !e.answered(check, "ssm", err) {
		return
	}
	if chosen.Image != nil && !e.FollowImages {
		e.fail(check, "it follows "+chosen.Image.Parameter+", but this stack publishes no image",
			"set the stack's FollowImages=true", "")
	} else {
		e.pass(check, fleet.PolicyPath+name+" is valid")
	}
	e.checkAlarms(ctx, &chosen)
	e.checkHooks(ctx, &chosen)
}

func (e *exam) checkAlarms(ctx context.Context, p *policy.Policy) {
	const check = "alarms"
	firing, read := e.readAlarms(ctx, p.Alarms)
	if !read {
		return
	}
	// One policy's alarms are enough to prove the role that reads them during a rotation.
	e.alarms = p.Alarms
	missing := lists.Where(p.Alarms, func(name string) bool { _, exists := firing[name]; return !exists })
	for _, name := range missing {
		e.fail(check, "the alarm "+name+" does not exist, so a rotation would stay paused",
			"create it in this Region, or take it out of the policy", "")
	}
	if len(missing) == 0 {
		e.pass(check, "CloudWatch has "+strings.Join(p.Alarms, ", "))
	}
}

func (e *exam) readAlarms(ctx context.Context, names []string) (firing map[string]bool, read bool) {
	if len(names) == 0 || e.silent["monitoring"] {
		return nil, false
	}
	firing, err := within(ctx, names, e.Cloud.Alarms)
	return firing, e.answered("alarms", "monitoring", err)
}

// checkHooks asks the functions that call the hooks, since a hook's own policy may admit their roles alone.
func (e *exam) checkHooks(ctx context.Context, p *policy.Policy) {
	const check = "hooks"
	before, tried := len(e.checks), []string(nil)
	for _, probe := range []Probe{
		{Function: statemachine.Drain, Hooks: e.functionsOf(p.Hooks.BeforeDrain)},
		{
			Function: statemachine.Terminate,
			Hooks:    e.functionsOf(p.Hooks.AfterDrain, p.Hooks.AfterWait, p.Hooks.AfterTerminate),
		},
	} {
		if len(probe.Hooks) == 0 || e.silent["lambda"] {
			continue
		}
		tried = append(tried, probe.Hooks...)
		if r := e.ask(ctx, probe); e.replied(check, r) {
			for _, c := range r.failed {
				e.fail(check, c.Found, c.Fix, c.Command)
			}
		}
	}
	if len(tried) > 0 && len(e.checks) == before {
		e.pass(check, "the stack may call "+strings.Join(slices.Compact(slices.Sorted(slices.Values(tried))), ", "))
	}
}

// functionsOf lists the functions that the hooks run in. A local run needs none for a script.
func (e *exam) functionsOf(hooks ...*policy.Hook) (names []string) {
	for _, hook := range hooks {
		switch {
		case hook == nil:
		case hook.Function != "":
			names = append(names, hook.Function)
		case e.Stack.Name != "":
			names = append(names, e.Stack.Name+"-run-script")
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

func (e *exam) tryHook(ctx context.Context, function string) {
	const check = "hooks"
	switch err := try(ctx, func(ctx context.Context) error { return e.TryHook(ctx, function) }); {
	case cloud.Waking(err):
		// The function exists, and a rotation calls a hook until its timeout.
	case cloud.Missing(err):
		e.fail(check, "the hook's function "+function+" does not exist",
			"create it in this Region, or correct the policy", "")
	case cloud.Denied(err) && e.Stack.Name == "":
		e.fail(check, "you may not call the hook's function "+function,
			"a local run needs lambda:InvokeFunction on it; add --stack to check a stack's right instead", "")
	case cloud.Denied(err):
		e.fail(check, "the "+e.function+" function may not call the hook's function "+function,
			"give it a name that the stack's HookFunctions covers, noderoll-hook-* by default, or change that parameter", "")
	default:
		e.answered(check, "lambda", err)
	}
}
