package account

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"
	"unicode"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sfn"
	sfntypes "github.com/aws/aws-sdk-go-v2/service/sfn/types"
)

// StepFunctions answers the calls that start, describe and stop executions.
type StepFunctions struct {
	env *Environment
	// Executions is nil in an account with no state machines.
	Executions Executions
}

// Executions runs state machines. Errors are ErrExecutionExists, ErrNoExecution, ErrNoStateMachine or an *Error.
type Executions interface {
	Start(machineARN, name, input string) (Execution, error)
	Describe(executionARN string) (Execution, error)
	Stop(executionARN, errorName, cause string) error
}

// Execution is one run of a state machine.
type Execution struct {
	ARN, MachineARN, Name string
	// Status is RUNNING, SUCCEEDED, FAILED, TIMED_OUT or ABORTED.
	Status                      string
	Input, Output, Error, Cause string
	Started, Stopped            time.Time
}

// The refusals that Executions gives.
var (
	ErrNoStateMachine  = refusal("StateMachineDoesNotExist", "State Machine Does Not Exist")
	ErrNoExecution     = refusal("ExecutionDoesNotExist", "Execution Does Not Exist")
	ErrExecutionExists = refusal("ExecutionAlreadyExists", "Execution Already Exists")
)

func (s *StepFunctions) startExecution(in *sfn.StartExecutionInput) (*sfn.StartExecutionOutput, error) {
	name, input := *cmp.Or(in.Name, new(s.env.newUUID())), *cmp.Or(in.Input, new("{}"))
	switch {
	case s.Executions == nil:
		return nil, ErrNoStateMachine
	case name == "" || len(name) > 80 || strings.ContainsAny(name, "<>{}[]?*\"#%\\^|~`$&,;:/") ||
		strings.ContainsFunc(name, unicode.IsSpace):
		return nil, refusal("InvalidName", "Invalid Name: '%s'", name)
	case len(input) > 256<<10 || !json.Valid([]byte(input)):
		return nil, refusal("InvalidExecutionInput", "The input is not JSON of at most 262144 bytes.")
	}
	execution, err := s.Executions.Start(aws.ToString(in.StateMachineArn), name, input)
	return &sfn.StartExecutionOutput{ExecutionArn: &execution.ARN, StartDate: &execution.Started}, err
}

func (s *StepFunctions) describeExecution(in *sfn.DescribeExecutionInput) (*sfn.DescribeExecutionOutput, error) {
	if s.Executions == nil {
		return nil, ErrNoExecution
	}
	e, err := s.Executions.Describe(aws.ToString(in.ExecutionArn))
	out := &sfn.DescribeExecutionOutput{
		ExecutionArn: &e.ARN, StateMachineArn: &e.MachineARN, Name: &e.Name, Status: sfntypes.ExecutionStatus(e.Status),
		StartDate: &e.Started,
		Input:     optional(e.Input), Output: optional(e.Output), Error: optional(e.Error), Cause: optional(e.Cause),
	}
	if !e.Stopped.IsZero() {
		out.StopDate = &e.Stopped
	}
	return out, err
}

func (s *StepFunctions) stopExecution(in *sfn.StopExecutionInput) (*sfn.StopExecutionOutput, error) {
	if s.Executions == nil {
		return nil, ErrNoExecution
	}
	err := s.Executions.Stop(aws.ToString(in.ExecutionArn), aws.ToString(in.Error), aws.ToString(in.Cause))
	return &sfn.StopExecutionOutput{StopDate: new(s.env.now())}, err
}
