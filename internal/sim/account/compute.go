package account

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"
	"unicode"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	lambdatypes "github.com/aws/aws-sdk-go-v2/service/lambda/types"
	"github.com/aws/aws-sdk-go-v2/service/sfn"
	sfntypes "github.com/aws/aws-sdk-go-v2/service/sfn/types"
)

// Functions runs Lambda functions. An *Error goes to the caller as it is; any other error is a failure of
// the function itself. A function may call the account while it runs. A dry run must not run it.
type Functions interface {
	Invoke(functionARN string, payload []byte, kind lambdatypes.InvocationType) ([]byte, error)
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

// The refusals that Functions and Executions give.
var (
	ErrNoFunction      = &Error{http.StatusNotFound, "ResourceNotFoundException", "Function not found"}
	ErrNoStateMachine  = refusal("StateMachineDoesNotExist", "State Machine Does Not Exist")
	ErrNoExecution     = refusal("ExecutionDoesNotExist", "Execution Does Not Exist")
	ErrExecutionExists = refusal("ExecutionAlreadyExists", "Execution Already Exists")
)

func (a *Account) functionARN(reference *string) string {
	return a.qualify(aws.ToString(reference), "lambda", "function:"+aws.ToString(reference))
}

func (a *Account) invoke(in *lambda.InvokeInput) (*lambda.InvokeOutput, error) {
	if a.Functions == nil {
		return nil, ErrNoFunction
	}
	payload, err := a.Functions.Invoke(a.functionARN(in.FunctionName), in.Payload, in.InvocationType)
	if _, refused := errors.AsType[*Error](err); refused {
		return nil, err
	}
	if in.InvocationType == lambdatypes.InvocationTypeDryRun {
		return &lambda.InvokeOutput{StatusCode: http.StatusNoContent}, nil
	}
	if in.InvocationType == lambdatypes.InvocationTypeEvent {
		return &lambda.InvokeOutput{StatusCode: http.StatusAccepted}, nil
	}
	out := &lambda.InvokeOutput{StatusCode: http.StatusOK, Payload: payload}
	if err != nil {
		out.FunctionError, out.Payload = new("Unhandled"), mustJSON(detail{"errorMessage": err.Error()})
	}
	return out, nil
}

func (a *Account) startExecution(in *sfn.StartExecutionInput) (*sfn.StartExecutionOutput, error) {
	name, input := *cmp.Or(in.Name, new(a.newUUID())), *cmp.Or(in.Input, new("{}"))
	switch {
	case a.Executions == nil:
		return nil, ErrNoStateMachine
	case name == "" || len(name) > 80 || strings.ContainsAny(name, "<>{}[]?*\"#%\\^|~`$&,;:/") || strings.ContainsFunc(name, unicode.IsSpace):
		return nil, refusal("InvalidName", "Invalid Name: '%s'", name)
	case len(input) > 256<<10 || !json.Valid([]byte(input)):
		return nil, refusal("InvalidExecutionInput", "The input is not JSON of at most 262144 bytes.")
	}
	execution, err := a.Executions.Start(aws.ToString(in.StateMachineArn), name, input)
	return &sfn.StartExecutionOutput{ExecutionArn: &execution.ARN, StartDate: &execution.Started}, err
}

func (a *Account) describeExecution(in *sfn.DescribeExecutionInput) (*sfn.DescribeExecutionOutput, error) {
	if a.Executions == nil {
		return nil, ErrNoExecution
	}
	e, err := a.Executions.Describe(aws.ToString(in.ExecutionArn))
	out := &sfn.DescribeExecutionOutput{
		ExecutionArn: &e.ARN, StateMachineArn: &e.MachineARN, Name: &e.Name, Status: sfntypes.ExecutionStatus(e.Status), StartDate: &e.Started,
		Input: optional(e.Input), Output: optional(e.Output), Error: optional(e.Error), Cause: optional(e.Cause),
	}
	if !e.Stopped.IsZero() {
		out.StopDate = &e.Stopped
	}
	return out, err
}

func (a *Account) stopExecution(in *sfn.StopExecutionInput) (*sfn.StopExecutionOutput, error) {
	if a.Executions == nil {
		return nil, ErrNoExecution
	}
	err := a.Executions.Stop(aws.ToString(in.ExecutionArn), aws.ToString(in.Error), aws.ToString(in.Cause))
	return &sfn.StopExecutionOutput{StopDate: new(a.now())}, err
}
