package cloud

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/lambda"
)

// Invoke calls a Lambda function that takes and returns JSON, and waits for its answer.
func Invoke[Response, Request any](
	ctx context.Context, client *lambda.Client, function string, request Request,
) (Response, error) {
	var response Response
	payload, err := json.Marshal(request)
	if err != nil {
		return response, err
	}
	out, err := client.Invoke(ctx, &lambda.InvokeInput{FunctionName: &function, Payload: payload})
	if err != nil {
		return response, fmt.Errorf("call %s: %w", function, err)
	}
	if out.FunctionError != nil {
		return response, fmt.Errorf("%s failed: %s", function, errorMessage(out.Payload))
	}
	err = json.Unmarshal(out.Payload, &response)
	return response, wrap(err, "read the answer of", function)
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

// Waking reports whether Lambda did not run a function because it is Inactive or Pending. The call has set off what
// makes the function active.
func Waking(err error) bool {
	return answered(err, "ResourceNotReadyException", "") || answered(err, "ResourceConflictException", "")
}

// Missing reports whether a function or a table does not exist.
func Missing(err error) bool { return answered(err, "ResourceNotFoundException", "") }
