package doctor

import (
	"context"
	"slices"
	"strings"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/cloud"
	"github.com/noderoll/noderoll/internal/shell"
	"github.com/noderoll/noderoll/statemachine"
)

// probeTimeout lets a function wait out a few silent services and still answer.
const probeTimeout = 4 * readTimeout

// functions are those of the stack that have a role like the trigger's.
var functions = slices.Concat([]string{statemachine.Discover}, statemachine.Steps, []string{statemachine.Evacuate})

// Probe says what a function is to try with its own role and network. An empty one only keeps the function active.
type Probe struct {
	// Function is the one that is asked, such as drain.
	Function string `json:"function,omitempty"`
	// Access tries the AWS services that the function reads, and the cluster.
	Access bool     `json:"access,omitempty"`
	Alarms []string `json:"alarms,omitempty"`
	// Hooks are Lambda functions.
	Hooks []string `json:"hooks,omitempty"`
}

// Answer runs a probe in this process, and returns the checks that failed.
func (d *Doctor) Answer(ctx context.Context, probe Probe) []api.Check {
	e := d.examIn(probe.Function)
	if probe.Access {
		e.checkState(ctx)
		e.checkReads(ctx)
		e.checkCluster(ctx)
	}
	e.readAlarms(ctx, probe.Alarms)
	for _, hook := range probe.Hooks {
		e.tryHook(ctx, hook)
	}
	return failures(e.checks)
}

// checkReads makes one read of each service that the template lets the function read.
func (e *exam) checkReads(ctx context.Context) {
	_, err := within(ctx, []string{nothing}, e.Cloud.Groups)
	e.answered("groups", "autoscaling", err)
	if e.function == statemachine.Evacuate {
		return
	}
	e.answered("target", "ec2", try(ctx, e.Cloud.TryEC2))
	if e.function != statemachine.Finish {
		e.answered("balancers", "elasticloadbalancing", try(ctx, e.Cloud.TryBalancers))
	}
}

// reply is what came of a probe.
type reply struct {
	function string
	failed   []api.Check
	err      error
}

// ask has a function answer a probe. In a local run this process stands for them all.
func (e *exam) ask(ctx context.Context, probe Probe) reply {
	if e.Stack.Ask == nil {
		return reply{probe.Function, e.Answer(ctx, probe), nil}
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	failed, err := e.Stack.Ask(ctx, probe)
	return reply{probe.Function, failed, err}
}

// checkFunctions has every other function prove its own role, network path and access to the cluster.
func (e *exam) checkFunctions(ctx context.Context) {
	const check = "functions"
	replies := make([]reply, len(functions))
	err := e.Each(ctx, len(functions), func(ctx context.Context, i int) error {
		probe := Probe{Function: functions[i], Access: true}
		if functions[i] == statemachine.Discover {
			probe.Alarms = e.alarms
		}
		replies[i] = e.ask(ctx, probe)
		return nil
	})
	if !e.answered(check, "lambda", err) {
		return
	}
	var sound []string
	for _, r := range replies {
		if !e.replied(check, r) {
			continue
		}
		for _, c := range r.failed {
			e.fail(check, r.function+": "+c.Found, c.Fix, c.Command)
		}
		if len(r.failed) == 0 {
			sound = append(sound, r.function)
		}
	}
	if len(sound) > 0 {
		e.pass(check, "AWS and the cluster accept the roles of "+strings.Join(sound, ", "))
	}
}

// replied reports whether a function has answered its probe, and records why if not. Neither a function that is
// waking nor a VPC with no route to Lambda is a fault in itself.
func (e *exam) replied(check string, r reply) bool {
	switch {
	case r.err == nil:
		return true
	case cloud.Waking(r.err):
		e.add(api.CheckWarned, check, "not checked: the "+r.function+" function has been idle, and is becoming active",
			"try again in a few minutes", e.noderoll("doctor"))
	case cloud.Unreachable(r.err):
		if !e.silent["lambda"] {
			e.add(api.CheckWarned, check, "not checked: "+r.err.Error(), e.routeFix("lambda"), "")
		}
		e.silent["lambda"] = true
	case cloud.Denied(r.err):
		e.answered(check, "lambda", r.err)
	default:
		e.fail(check, r.err.Error(), "read the function's log; if the function is gone, deploy the stack again",
			"aws logs tail "+shell.Word("/noderoll/"+e.Stack.Name))
	}
	return false
}
