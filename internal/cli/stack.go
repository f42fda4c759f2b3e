package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/smithy-go"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/shell"
	"github.com/noderoll/noderoll/internal/store"
)

// stack reaches a deployed stack through the names that template.yaml gives its resources.
type stack struct {
	name   string
	lambda *lambda.Client
	store  *store.Store
}

func openStack(f *backendFlags, settings aws.Config, _ caller) (*backend, error) {
	state := store.New(store.NewDynamo(dynamodb.NewFromConfig(settings), f.stack+"-state"))
	s := &backend{
		driver: &stack{f.stack, lambda.NewFromConfig(settings), state},
		store:  state,
		name:   fmt.Sprintf("stack %s in %s", f.stack, settings.Region),
		pace:   time.Second,
	}
	if f.stack != defaultStack {
		s.flags = " --stack " + shell.Word(f.stack)
	}
	return s, nil
}

// missingStack puts it plainly when the function or the table does not exist.
func (s *backend) missingStack(err error) error {
	if isMissing(err) {
		return badInput("there is no %s; name yours with --stack, or use --local to do without one", s.name)
	}
	return err
}

func isMissing(err error) bool {
	fault, ok := errors.AsType[smithy.APIError](err)
	return ok && fault.ErrorCode() == "ResourceNotFoundException"
}

func (s *stack) Trigger(ctx context.Context, request api.Request) (api.Response, error) {
	var response api.Response
	payload, err := json.Marshal(request)
	if err != nil {
		return response, err
	}
	function := s.name + "-trigger"
	out, err := s.lambda.Invoke(ctx, &lambda.InvokeInput{FunctionName: &function, Payload: payload})
	if err != nil {
		return response, fmt.Errorf("call %s: %w", function, err)
	}
	if out.FunctionError != nil {
		return response, fmt.Errorf("%s failed: %s", function, errorMessage(out.Payload))
	}
	if err := json.Unmarshal(out.Payload, &response); err != nil {
		return response, fmt.Errorf("read the answer of %s: %w", function, err)
	}
	return response, nil
}

// errorMessage takes the message out of Lambda's account of a failed function.
func errorMessage(payload []byte) string {
	var failure struct {
		Message string `json:"errorMessage"`
	}
	if json.Unmarshal(payload, &failure) != nil {
		return string(payload)
	}
	return cmp.Or(failure.Message, string(payload))
}

func (s *stack) Latest(ctx context.Context, groups []string) ([]*rotation.Rotation, error) {
	return s.store.Latest(ctx, groups)
}

func (*stack) Holds(string) bool { return false }
func (*stack) Close() error      { return nil }
