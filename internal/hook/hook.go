// Package hook calls the functions and scripts that a policy names.
package hook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"
	"github.com/aws/smithy-go"

	"github.com/noderoll/noderoll/internal/policy"
)

// Event is what a hook is told. A hook may be called again for the same event, so it must be safe to repeat.
type Event struct {
	Point    policy.HookPoint `json:"point"`
	Rotation string           `json:"rotation"`
	Group    string           `json:"group"`
	Instance string           `json:"instanceId"`
	Node     string           `json:"nodeName"`
	// Script is set only for the function that runs scripts.
	Script string `json:"script,omitempty"`
}

// Status is a hook's verdict.
type Status string

// The verdicts.
const (
	Done   Status = "done"
	NotYet Status = "notYet"
	Failed Status = "failed"
)

// Answer is what a hook returns.
type Answer struct {
	Status  Status `json:"status"`
	Message string `json:"message,omitempty"`
}

// longestMessage keeps what a hook says from filling the rotation's item.
const longestMessage = 300

// Caller calls hooks.
type Caller struct {
	Lambda *lambda.Client
	// ScriptFunction runs scripts. If it is empty they run in this process.
	ScriptFunction string
}

// Call runs a hook once. A hook that could not be reached has not answered yet, and its deadline runs on.
func (c Caller) Call(ctx context.Context, hook policy.Hook, event Event) Answer {
	var answer Answer
	switch event.Script = hook.Script; {
	case hook.Function != "":
		answer = c.invoke(ctx, hook.Function, event)
	case c.ScriptFunction != "":
		answer = c.invoke(ctx, c.ScriptFunction, event)
	default:
		answer = RunScript(ctx, event)
	}
	if text := []rune(answer.Message); len(text) > longestMessage {
		answer.Message = "…" + string(text[len(text)-longestMessage:])
	}
	return answer
}

// Try asks Lambda whether the function exists and may be called, and does not run it.
func (c Caller) Try(ctx context.Context, function string) error {
	_, err := c.Lambda.Invoke(ctx,
		&lambda.InvokeInput{FunctionName: &function, InvocationType: types.InvocationTypeDryRun})
	return err
}

func (c Caller) invoke(ctx context.Context, function string, event Event) Answer {
	payload, err := json.Marshal(event)
	if err != nil {
		return Answer{Failed, err.Error()}
	}
	ctx, cancel := context.WithTimeout(ctx, longestCall)
	defer cancel()
	out, err := c.Lambda.Invoke(ctx, &lambda.InvokeInput{FunctionName: &function, Payload: payload}, func(o *lambda.Options) {
		o.Retryer = aws.NopRetryer{}
	})
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		status := NotYet
		if code := refusal.ErrorCode(); code == "ResourceNotFoundException" || code == "AccessDeniedException" {
			status = Failed
		}
		return Answer{status, fmt.Sprintf("call %s: %s", function, refusal.ErrorMessage())}
	}
	if err != nil {
		return Answer{NotYet, fmt.Sprintf("call %s: %v", function, err)}
	}
	if out.FunctionError != nil {
		return Answer{Failed, fmt.Sprintf("%s raised an error: %s", function, out.Payload)}
	}
	var answer Answer
	if err := json.Unmarshal(out.Payload, &answer); err != nil || answer.Status != Done && answer.Status != NotYet && answer.Status != Failed {
		return Answer{Failed, fmt.Sprintf(`%s answered %.100q, and not {"status": "done"}, "notYet" or "failed"`, function, out.Payload)}
	}
	return answer
}
