package sim

import (
	"context"
	"io"
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/smithy-go/middleware"

	"github.com/noderoll/noderoll/internal/sim/account"
)

const noGroups = "<DescribeAutoScalingGroupsResponse><DescribeAutoScalingGroupsResult>" +
	"</DescribeAutoScalingGroupsResult></DescribeAutoScalingGroupsResponse>"

// shortcut hands a description of groups to its caller as a value. Every step asks for one, and decoding its XML is the
// largest single cost of a large run. The call is still made, authorized, counted and timed in full.
type shortcut struct {
	// described is the answer that is on its way, or nil.
	described *autoscaling.DescribeAutoScalingGroupsOutput
}

// answered is told of each call that the account has answered.
func (s *shortcut) answered(call *account.Call) {
	s.described, _ = call.Output.(*autoscaling.DescribeAutoScalingGroupsOutput)
}

// install makes the clients of a configuration take the shortcut.
func (s *shortcut) install(config *aws.Config) {
	config.HTTPClient = emptying{s, config.HTTPClient}
	config.APIOptions = append(config.APIOptions, func(stack *middleware.Stack) error {
		return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("Shortcut", s.deliver), middleware.After)
	})
}

func (s *shortcut) deliver(
	ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler,
) (middleware.InitializeOutput, middleware.Metadata, error) {
	out, metadata, err := next.HandleInitialize(ctx, in)
	if _, describes := out.Result.(*autoscaling.DescribeAutoScalingGroupsOutput); describes && err == nil {
		out.Result = s.described
	}
	return out, metadata, err
}

// emptying leaves the SDK nothing to decode of such an answer.
type emptying struct {
	*shortcut
	next aws.HTTPClient
}

func (e emptying) Do(request *http.Request) (*http.Response, error) {
	e.described = nil
	response, err := e.next.Do(request)
	if err == nil && e.described != nil {
		response.Body, response.ContentLength = io.NopCloser(strings.NewReader(noGroups)), int64(len(noGroups))
	}
	return response, err
}
