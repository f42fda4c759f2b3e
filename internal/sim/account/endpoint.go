package account

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"reflect"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/smithy-go"

	"github.com/noderoll/noderoll/internal/sim/account/protocol"
)

// Endpoint takes the requests for every service, decodes them, and hands each to its operation.
type Endpoint struct {
	// Before sees every decoded call before the call takes effect. An *Error refuses the call with that answer;
	// any other error drops the connection.
	Before func(*Call) error
	// After sees every call that Before let through, with its outcome. An error replaces the reply in the
	// same two ways, but the effect stands.
	After func(*Call) error

	env         *Environment
	services    map[string]service
	permissions *permissions
}

// Outsider is the access key of the account's owner, whose calls Before and After do not see.
const Outsider = "OUTSIDER"

// Call is one decoded request.
type Call struct {
	AccessKeyID string
	// Action is the IAM name of the operation, such as autoscaling:EnterStandby.
	Action string
	// Permissions must all be granted for IAM to allow the call. GetCallerIdentity needs none.
	Permissions []Permission
	Writes      bool
	// Group is the Auto Scaling group that the call changes, if any. A call about tags gives the first tag's.
	Group string
	// Input is the SDK's own type, such as *autoscaling.EnterStandbyInput.
	Input        smithy.Serializable
	RequestBytes int

	// Output, Err and ResponseBytes are the outcome, for Endpoint.After.
	Output        smithy.Serializable
	Err           *Error
	ResponseBytes int
}

// Config is for SDK clients that call the account in process. They retry as usual, but without sleeping.
func (e *Endpoint) Config(accessKeyID string) aws.Config {
	return aws.Config{
		Region:      e.env.region,
		Credentials: credentials.NewStaticCredentialsProvider(accessKeyID, "simulated", ""),
		HTTPClient:  &http.Client{Transport: e},
		Retryer: func() aws.Retryer {
			return retry.NewStandard(func(o *retry.StandardOptions) {
				o.RateLimiter = ratelimit.None
				o.Backoff = retry.BackoffDelayerFunc(func(int, error) (time.Duration, error) { return 0, nil })
			})
		},
	}
}

// Do makes any supported call as Outsider, without the wire. The input is the SDK's, such as
// &autoscaling.CreateOrUpdateTagsInput{...}.
func (e *Endpoint) Do(input smithy.Serializable) error {
	for _, s := range e.services {
		for _, op := range s.operations {
			if op.inputType == reflect.TypeOf(input) {
				_, err := e.runAs(Outsider, op, input)
				return err
			}
		}
	}
	return unsupported(fmt.Sprintf("%T", input))
}

// RoundTrip answers a request without a socket, whatever its host.
func (e *Endpoint) RoundTrip(r *http.Request) (*http.Response, error) {
	answer, err := e.serve(r)
	if err != nil {
		return nil, err
	}
	return &http.Response{
		StatusCode:    answer.Status,
		Header:        answer.Header,
		Body:          io.NopCloser(bytes.NewReader(answer.Body)),
		ContentLength: int64(len(answer.Body)),
		Request:       r,
	}, nil
}

// ServeHTTP answers for every service on one endpoint.
func (e *Endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	answer, err := e.serve(r)
	if err != nil {
		panic(http.ErrAbortHandler) // how a handler drops its connection
	}
	maps.Copy(w.Header(), answer.Header)
	w.WriteHeader(answer.Status)
	_, _ = w.Write(answer.Body) // a client that has hung up is not the account's concern
}

// serve returns an error only when the caller is to get no answer at all.
func (e *Endpoint) serve(r *http.Request) (protocol.Reply, error) {
	body, err := readBody(r)
	if err != nil {
		return protocol.Reply{}, fmt.Errorf("read request: %w", err)
	}
	_, credential, _ := strings.Cut(r.Header.Get("Authorization"), "Credential=")
	accessKeyID, signingName := splitCredential(credential)
	service, ok := e.services[signingName]
	if !ok {
		return unsupported(fmt.Sprintf("requests signed for the service %q", signingName)).reply(protocol.Query), nil
	}
	answer, err := e.dispatch(service, accessKeyID, r, body)
	if refused, ok := errors.AsType[*Error](err); ok {
		return refused.reply(service.protocol), nil
	}
	return answer, err
}

func (e *Endpoint) dispatch(s service, accessKeyID string, r *http.Request, body []byte) (protocol.Reply, error) {
	name, decode := s.protocol.Read(r, body)
	op, ok := s.operation(name)
	if !ok {
		return protocol.Reply{}, unsupported(s.prefix + ":" + name)
	}
	call := &Call{
		AccessKeyID: accessKeyID, Action: s.action(name), Writes: op.writes(), Input: op.newInput(),
		RequestBytes: len(body),
	}
	if err := decode(call.Input); err != nil {
		return protocol.Reply{}, refusal("SerializationException", "%v", err)
	}
	call.Group = aws.ToString(e.permissions.groupChangedBy(call))
	call.Permissions = e.permissions.neededFor(call)
	if e.Before != nil && accessKeyID != Outsider {
		if err := e.Before(call); err != nil {
			return protocol.Reply{}, err
		}
	}
	answer, err := e.perform(s.protocol, op, call)
	if err != nil {
		if call.Err, ok = errors.AsType[*Error](err); !ok {
			call.Err = &Error{http.StatusInternalServerError, "InternalFailure", err.Error()}
		}
		answer = call.Err.reply(s.protocol)
	}
	call.ResponseBytes = len(answer.Body)
	if e.After != nil && accessKeyID != Outsider {
		return answer, e.After(call)
	}
	return answer, nil
}

func (e *Endpoint) perform(p protocol.Protocol, op operation, call *Call) (protocol.Reply, error) {
	output, err := e.runAs(call.AccessKeyID, op, call.Input)
	if err != nil {
		return protocol.Reply{}, err
	}
	call.Output = output
	return p.Write(op.name, output)
}

func (e *Endpoint) runAs(accessKeyID string, op operation, input smithy.Serializable) (smithy.Serializable, error) {
	defer e.env.callAs(accessKeyID)()
	return op.run(input)
}

func readBody(r *http.Request) ([]byte, error) {
	if r.Body == nil {
		return nil, nil
	}
	body, err := io.ReadAll(r.Body)
	return body, errors.Join(err, r.Body.Close())
}

// splitCredential reads a SigV4 credential: key/date/region/service/aws4_request.
func splitCredential(credential string) (accessKeyID, service string) {
	parts := strings.Split(credential, "/")
	if len(parts) < 5 {
		return "", ""
	}
	return parts[0], parts[3]
}
