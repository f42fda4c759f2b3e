package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/lambda"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/cloud"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/store"
)

// stack reaches a deployed stack through the names that template.yaml gives its resources.
type stack struct {
	name    string
	lambda  *lambda.Client
	store   *store.Store
	notices io.Writer
}

func openStack(f *backendFlags, p place, settings aws.Config, _ caller) (*backend, error) {
	state := store.New(store.NewDynamo(dynamodb.NewFromConfig(settings), p.stack+"-state"))
	s := &backend{
		driver: &stack{p.stack, lambda.NewFromConfig(settings), state, f.cmd.ErrOrStderr()},
		store:  state,
		name:   fmt.Sprintf("stack %s in %s", p.stack, settings.Region),
		stack:  p.stack,
		flags:  p.flags(),
		pace:   time.Second,
	}
	s.cluster = func(ctx context.Context) (string, error) {
		// A stack of the first version refuses the request.
		response, err := s.Trigger(ctx, api.Request{Action: api.Identify})
		return cmp.Or(response.Cluster, "unknown") + " (stack " + p.stack + ")", err
	}
	return s, nil
}

// missingStack puts it plainly when the function or the table does not exist.
func (s *backend) missingStack(err error) error {
	if cloud.Missing(err) {
		return badInput("there is no %s; name yours with --stack and --region, or use --local to do without one", s.name)
	}
	return err
}

// longestWaking is how long a call waits for a function to become active, as the state machines do.
const longestWaking = 20 * time.Minute

func (s *stack) Trigger(ctx context.Context, request api.Request) (api.Response, error) {
	function, began := s.name+"-trigger", time.Now()
	for attempt := 0; ; attempt++ {
		response, err := cloud.Invoke[api.Response](ctx, s.lambda, function, request)
		if !cloud.Waking(err) || time.Since(began) > longestWaking {
			return response, err
		}
		if attempt == 0 {
			fmt.Fprintf(s.notices, "Waiting for Lambda to make %s active, which can take minutes.\n", function)
		}
		select {
		case <-time.After(250 * time.Millisecond << min(attempt, 6)):
		case <-ctx.Done():
			return response, ctx.Err()
		}
	}
}

func (s *stack) Latest(ctx context.Context, groups []string) ([]*rotation.Rotation, error) {
	return s.store.Latest(ctx, groups)
}

func (*stack) Holds(string) bool { return false }
func (*stack) Close() error      { return nil }
