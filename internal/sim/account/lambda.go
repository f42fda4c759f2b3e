package account

import (
	"errors"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/service/lambda"
	lambdatypes "github.com/aws/aws-sdk-go-v2/service/lambda/types"
)

// Lambda answers Invoke.
type Lambda struct {
	env *Environment
	// Functions is nil in an account with no functions.
	Functions Functions
}

// Functions runs Lambda functions. An *Error goes to the caller as it is; any other error is a failure of
// the function itself. A running function may call the account. A dry run must not run the function.
type Functions interface {
	Invoke(functionARN string, payload []byte, kind lambdatypes.InvocationType) ([]byte, error)
}

// ErrNoFunction is the refusal that Functions gives for an unknown ARN.
var ErrNoFunction = &Error{http.StatusNotFound, "ResourceNotFoundException", "Function not found"}

func (s *Lambda) invoke(in *lambda.InvokeInput) (*lambda.InvokeOutput, error) {
	if s.Functions == nil {
		return nil, ErrNoFunction
	}
	payload, err := s.Functions.Invoke(s.env.functionARN(in.FunctionName), in.Payload, in.InvocationType)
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
