// Package doctor checks a stack's setup with the stack's own network and permissions, and says how to fix each
// fault. It changes nothing.
package doctor

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/cloud"
	"github.com/noderoll/noderoll/internal/kube"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/parallel"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/shell"
	"github.com/noderoll/noderoll/statemachine"
)

// readTimeout bounds each read. A missing route drops packets in silence, and the SDK would try for minutes.
const readTimeout = 20 * time.Second

// Stack is what only a deployed function knows of itself.
type Stack struct {
	Name, Region string
	// Secret is the ARN of the kubeconfig. Where it is empty, Endpoint asks EKS.
	Secret   string
	Endpoint func(context.Context) (cloud.Endpoint, error)
	// Ask has another of the stack's functions answer a probe.
	Ask func(ctx context.Context, probe Probe) ([]api.Check, error)
}

// Doctor is what the checks read through.
type Doctor struct {
	Stack        Stack
	ClusterName  string
	FollowImages bool
	Cloud        *cloud.Client
	Cluster      func(context.Context) (*kube.Client, error)
	Policy       func(ctx context.Context, name string) (policy.Policy, error)
	// Rotation is a group's latest, or nil. Running says whether an execution is.
	Rotation func(ctx context.Context, group string) (*rotation.Rotation, error)
	Running  func(ctx context.Context, execution string) (bool, error)
	// TryHook is a dry run of a hook's function.
	TryHook func(ctx context.Context, function string) error
	Each    parallel.Each
}

// exam is one run of the checks.
type exam struct {
	*Doctor
	checks []api.Check
	// function is the one that runs the checks.
	function string
	// group is the one being checked.
	group string
	// nodes, keyed by instance, is nil unless the cluster has listed them.
	nodes map[string]bool
	// silent holds the AWS services that did not answer, so that each is waited for once.
	silent map[string]bool
	// alarms are those that the groups' policies name.
	alarms []string
}

func (d *Doctor) examIn(function string) *exam {
	return &exam{Doctor: d, function: function, silent: map[string]bool{}}
}

// Examine checks the stack, the cluster, the groups named or else all of the cluster's, and the other functions.
func (d *Doctor) Examine(ctx context.Context, groups []string) []api.Check {
	e := d.examIn(statemachine.Trigger)
	e.checkState(ctx)
	e.checkExecutions(ctx)
	if client := e.checkCluster(ctx); client != nil {
		e.listNodes(ctx, client)
	}
	sound := len(failures(e.checks)) == 0
	e.checkGroups(ctx, groups)
	e.group = ""
	e.checkScheduledEvents(ctx)
	// The functions share their network and their settings, so each would repeat a fault of the trigger's.
	if sound && len(e.silent) == 0 {
		e.checkFunctions(ctx)
	}
	return e.checks
}

func failures(checks []api.Check) []api.Check {
	return lists.Where(checks, func(c api.Check) bool { return c.Verdict == api.CheckFailed })
}

// nothing is the name of no group or execution. That it is missing is answer enough.
const nothing = "noderoll-doctor"

func (e *exam) checkState(ctx context.Context) {
	if _, err := within(ctx, nothing, e.Rotation); e.answered("state", "dynamodb", err) {
		e.pass("state", "the table answers")
	}
}

func (e *exam) checkExecutions(ctx context.Context) {
	if _, err := within(ctx, nothing, e.Running); e.answered("executions", "states", err) {
		e.pass("executions", "Step Functions answers")
	}
}

// checkScheduledEvents makes the sweep's read. Every sweep fails without it, and no node is drained for its event.
func (e *exam) checkScheduledEvents(ctx context.Context) {
	if e.silent["ec2"] {
		return
	}
	if _, err := patiently(ctx, e.Cloud.ScheduledEvents); e.answered("events", "ec2", err) {
		e.pass("events", "EC2 lists its scheduled events")
	}
}

func within[In, Out any](ctx context.Context, in In, read func(context.Context, In) (Out, error)) (Out, error) {
	return patiently(ctx, func(ctx context.Context) (Out, error) { return read(ctx, in) })
}

func patiently[Out any](ctx context.Context, read func(context.Context) (Out, error)) (Out, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	return read(ctx)
}

// try is patiently for a call that returns nothing.
func try(ctx context.Context, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	return call(ctx)
}

// answered reports whether a read from AWS succeeded, and fails the check if not. The service is named as in its
// VPC endpoint.
func (e *exam) answered(check, service string, err error) bool {
	switch {
	case err == nil:
		return true
	case cloud.Unreachable(err):
		e.silent[service] = true
		e.fail(check, err.Error(), e.routeFix(service), "")
	case cloud.Denied(err):
		e.fail(check, err.Error(),
			"allow that action in the stack's permissions boundary, the organization's service control policies, "+
				"the VPC endpoint's policy, and the policy of any KMS key of your own", "")
	default:
		e.fail(check, err.Error(), "if AWS was only busy, try again", e.noderoll("doctor"))
	}
	return false
}

func (e *exam) routeFix(service string) string {
	if e.Stack.Name == "" {
		return "check this machine's connection to AWS"
	}
	return fmt.Sprintf("give the stack's SubnetIds a route to a NAT gateway, or their VPC the endpoint "+
		"com.amazonaws.%s.%s; its SecurityGroupIds must reach that on port 443", e.Stack.Region, service)
}

func (e *exam) pass(name, found string) { e.add(api.CheckPassed, name, found, "", "") }

func (e *exam) fail(name, found, fix, command string) {
	e.add(api.CheckFailed, name, found, fix, command)
}

func (e *exam) add(verdict api.Verdict, name, found, fix, command string) {
	e.checks = append(e.checks, api.Check{
		Group: e.group, Name: name, Verdict: verdict, Found: found, Fix: fix, Command: command,
	})
}

// aws writes a command of the AWS CLI, for the stack's Region.
func (e *exam) aws(words ...string) string {
	return command("aws", append(words, "--region", e.Stack.Region))
}

// noderoll writes a command that goes to this stack.
func (e *exam) noderoll(words ...string) string {
	return command("noderoll", append(words, "--stack", e.Stack.Name))
}

func command(program string, words []string) string {
	line := []string{program}
	for _, word := range words {
		line = append(line, shell.Word(word))
	}
	return strings.Join(line, " ")
}
