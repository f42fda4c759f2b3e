// Package cloud reads and changes Auto Scaling groups, and what surrounds them, through the AWS SDK.
package cloud

import (
	"errors"
	"net/http"
	"strings"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	classic "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/parallel"
)

// Client is one account and Region. It remembers only what cannot change.
type Client struct {
	scaling    *autoscaling.Client
	ec2        *ec2.Client
	elb        *elb.Client
	classic    *classic.Client
	cloudwatch *cloudwatch.Client
	each       parallel.Each

	// facts holds, by group and instance, what EC2 has said of each current member.
	facts       memory[string, map[string]instanceFacts]
	versions    memory[templateVersion, *ec2types.LaunchTemplateVersion]
	differences memory[fleet.VersionChange, []string]
}

// memory is a map that several groups' calls can use at once.
type memory[K comparable, V any] struct{ values sync.Map }

func (m *memory[K, V]) get(key K) (V, bool) {
	stored, _ := m.values.Load(key)
	value, ok := stored.(V)
	return value, ok
}

func (m *memory[K, V]) set(key K, value V) { m.values.Store(key, value) }

// getOr reads the value unless it is remembered.
func (m *memory[K, V]) getOr(key K, read func() (V, error)) (V, error) {
	value, ok := m.get(key)
	if ok {
		return value, nil
	}
	value, err := read()
	if err == nil {
		m.set(key, value)
	}
	return value, err
}

// New prepares a client. It makes no request.
func New(config aws.Config, each parallel.Each) *Client {
	return &Client{
		scaling:    autoscaling.NewFromConfig(config),
		ec2:        ec2.NewFromConfig(config),
		elb:        elb.NewFromConfig(config),
		classic:    classic.NewFromConfig(config),
		cloudwatch: cloudwatch.NewFromConfig(config),
		each:       each,
	}
}

// Rejected reports whether AWS answered a call with a refusal, so that the call is known to have had no effect.
func Rejected(err error) bool {
	response, ok := errors.AsType[*smithyhttp.ResponseError](err)
	return ok && response.HTTPStatusCode() >= http.StatusBadRequest &&
		response.HTTPStatusCode() < http.StatusInternalServerError
}

// answered reports whether AWS refused with this code, and with the text in its message.
func answered(err error, code, text string) bool {
	answer, ok := errors.AsType[smithy.APIError](err)
	return ok && answer.ErrorCode() == code && strings.Contains(answer.ErrorMessage(), text)
}
