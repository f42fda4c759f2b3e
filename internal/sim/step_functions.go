package sim

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/noderoll/noderoll/internal/interpreter"
	"github.com/noderoll/noderoll/internal/sim/account"
	"github.com/noderoll/noderoll/internal/sim/clock"
	"github.com/noderoll/noderoll/internal/sim/promises"
	"github.com/noderoll/noderoll/statemachine"
)

// transitionLatency is the modelled time from one state to the next.
const transitionLatency = 25 * time.Millisecond

// stepFunctions runs the stack's state machines, and answers the account's calls about their executions.
type stepFunctions struct {
	clock    *clock.Clock
	stack    *deployment
	iam      *iam
	lambda   *lambda
	bus      *bus
	promises *promises.Checker
	log      *slog.Logger

	all []*execution
	// due holds the executions whose next step waits only for a running handler to return.
	due     []*execution
	running int
}

type execution struct {
	*interpreter.Execution
	machine *stateMachine
	record  account.Execution
}

func (s *stepFunctions) Start(machineARN, name, input string) (account.Execution, error) {
	machine := s.stack.machines[machineARN]
	if machine == nil {
		return account.Execution{}, account.ErrNoStateMachine
	}
	arn := strings.Replace(machineARN, ":stateMachine:", ":execution:", 1) + ":" + name
	if known := s.find(arn); known != nil {
		if known.Status != interpreter.Running || known.record.Input != input {
			return account.Execution{}, account.ErrExecutionExists
		}
		return known.record, nil
	}
	run, err := machine.Start([]byte(input))
	if err != nil {
		return account.Execution{}, &account.Error{
			Status: http.StatusBadRequest, Code: "InvalidExecutionInput", Message: err.Error(),
		}
	}
	e := &execution{Execution: run, machine: machine, record: account.Execution{
		ARN: arn, MachineARN: machineARN, Name: name, Status: string(run.Status), Input: input, Started: s.clock.Now(),
	}}
	s.all = append(s.all, e)
	s.running++
	s.bus.stir()
	s.resume(e, 0)
	return e.record, nil
}

func (s *stepFunctions) Describe(arn string) (account.Execution, error) {
	if e := s.find(arn); e != nil {
		return e.record, nil
	}
	return account.Execution{}, account.ErrNoExecution
}

func (s *stepFunctions) Stop(arn, _, _ string) error {
	e := s.find(arn)
	if e == nil {
		return account.ErrNoExecution
	}
	e.Stop()
	s.close(e)
	return nil
}

func (s *stepFunctions) find(arn string) *execution {
	if i := slices.IndexFunc(s.all, func(e *execution) bool { return e.record.ARN == arn }); i >= 0 {
		return s.all[i]
	}
	return nil
}

// groupsIn lists the groups that a function's payload is about. A payload that is not JSON is the handler's to refuse.
func groupsIn(function string, payload []byte) []string {
	var about struct {
		statemachine.Pass
		Group string
	}
	_ = json.Unmarshal(payload, &about)
	switch {
	case about.Group != "":
		return []string{about.Group}
	case about.Failure != nil:
		return about.For(about.Due.Next())
	case function == statemachine.Discover || slices.Contains(statemachine.Steps, function):
		return about.For(function)
	}
	return nil
}

// groups lists those that the execution is driving, or was at the end.
func (e *execution) groups() []string { return groupsIn(statemachine.Discover, e.Data()) }

func (s *stepFunctions) resume(e *execution, after time.Duration) {
	s.clock.After(after+transitionLatency, func() { s.due = append(s.due, e) })
}

// step runs the next state that is due, and calls before ahead of a task for each of the task's groups.
func (s *stepFunctions) step(ctx context.Context, before func(ctx context.Context, group, step string)) {
	e := s.due[0]
	s.due = s.due[1:]
	progress := e.Step(ctx, func(ctx context.Context, arn string, payload []byte) ([]byte, error) {
		f := s.stack.function(func(f *function) bool { return f.ARN == arn })
		if f == nil || !s.iam.allows(e.machine.role, account.Permission{
			Action: "lambda:InvokeFunction", Resource: arn,
		}) {
			return nil, &interpreter.Error{
				Name: "Lambda.AWSLambdaException", Cause: "the state machine may not invoke " + arn,
			}
		}
		for _, group := range groupsIn(f.name, payload) {
			before(ctx, group, f.name)
		}
		return s.lambda.invoke(ctx, f.name, payload)
	})
	if progress.Error != nil {
		s.log.Warn("task failed", "state", progress.State, "error", progress.Error)
	}
	if progress.Waiting {
		for _, group := range e.groups() {
			s.promises.Waiting(group)
		}
	}
	if e.Status == interpreter.Running {
		s.resume(e, progress.Wait)
		return
	}
	s.close(e)
}

// close records the end of an execution, once.
func (s *stepFunctions) close(e *execution) {
	if !e.record.Stopped.IsZero() {
		return
	}
	s.running--
	e.record.Status, e.record.Stopped = string(e.Status), s.clock.Now()
	if e.Failure != nil {
		e.record.Error, e.record.Cause = e.Failure.Name, e.Failure.Cause
	}
	if e.Status == interpreter.Succeeded {
		e.record.Output = string(e.Data())
	}
	s.bus.raise("aws.states", "Step Functions Execution Status Change", map[string]string{
		"executionArn": e.record.ARN, "stateMachineArn": e.record.MachineARN, "name": e.record.Name,
		"status": e.record.Status,
	})
}

// records lists every execution, oldest first.
func (s *stepFunctions) records() []account.Execution {
	var records []account.Execution
	for _, e := range s.all {
		records = append(records, e.record)
	}
	return records
}

// stopDriving stops the execution that is driving a group.
func (s *stepFunctions) stopDriving(g *group) error {
	i := slices.IndexFunc(s.all, func(e *execution) bool {
		return slices.Contains(e.groups(), g.Name) && e.Status == interpreter.Running
	})
	if i < 0 {
		return errors.New("no execution was running")
	}
	return s.Stop(s.all[i].record.ARN, "", "")
}

func (s *stepFunctions) busy() bool { return s.running > 0 }
