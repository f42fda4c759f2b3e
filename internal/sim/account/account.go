// Package account simulates one AWS account and Region behind the wire protocols that the SDK speaks.
//
// An Account is deterministic and not safe for concurrent use: its owner holds one lock around requests, method
// calls and moves of the clock. Signatures are read for the caller's name but never verified.
package account

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"time"

	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	cwtypes "github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	ssmtypes "github.com/aws/aws-sdk-go-v2/service/ssm/types"

	"github.com/noderoll/noderoll/internal/sim/clock"
)

// Options are fixed when an account is made.
type Options struct {
	Clock *clock.Clock
	Seed  uint64
	// ID and Region default to 123456789012 and us-east-1.
	ID, Region string
}

// Account is the simulated account. Its exported fields may be changed between calls.
type Account struct {
	Timings Timings
	Assume  Assumptions
	Faults  Faults
	On      Listeners
	// Trail makes template and group changes raise CloudTrail events, as a trail that is logging does.
	Trail bool

	// Before sees every decoded call before it takes effect. An *Error refuses the call with that answer;
	// any other error drops the connection.
	Before func(*Call) error
	// After sees every call that Before let through, with its outcome. An error replaces the reply in the
	// same two ways, but the effect stands.
	After func(*Call) error

	// Functions and Executions answer for Lambda and Step Functions.
	Functions  Functions
	Executions Executions

	id, region string
	clock      *clock.Clock
	random     *rand.Rand
	caller     string // access key of the call being served

	groups           catalog[*group]
	instances        catalog[*instance]
	templates        catalog[*template]
	configurations   catalog[astypes.LaunchConfiguration]
	images           catalog[ec2types.Image]
	balancers        catalog[*balancer]
	alarms           catalog[cwtypes.MetricAlarm]
	parameters       map[string][]ssmtypes.Parameter
	parameterStorage map[string]parameterStorage
	secrets          map[string]string
	clusters         map[string]Cluster
	tables           map[string]*table

	units       Units
	largestItem int
	events      []Event
	messages    []Message
}

// Timings say how long the account takes over things. They are assumptions, not measurements.
type Timings struct {
	// React runs from a group falling short or over to its launch or scale-in.
	React time.Duration
	// InService runs from launch to InService, or to the launch hooks.
	InService time.Duration
	// Standby is the least that entering or leaving Standby takes.
	Standby time.Duration
	// Shutdown runs from an instance shutting down to its disappearance.
	Shutdown time.Duration
	// HealthCheck runs from the loss of a machine to its group noticing.
	HealthCheck time.Duration
	// LaunchRetry runs from a failed launch to the next try.
	LaunchRetry time.Duration
}

// Assumptions switch behaviour that AWS does not document. The zero value is the likeliest reading.
type Assumptions struct {
	// StandbyCountsTowardMax holds back a launch that would put the group, Standby included, past MaxSize.
	StandbyCountsTowardMax bool `json:"standbyCountsTowardMax,omitempty"`
	// ExitStandbyPassesMax lets ExitStandby raise desired capacity past MaxSize instead of refusing.
	ExitStandbyPassesMax bool `json:"exitStandbyPassesMax,omitempty"`
	// ScalesInAfterExitStandby lowers desired capacity again, and so scales in, once an instance that entered
	// Standby without a decrement is back in service.
	ScalesInAfterExitStandby bool `json:"scalesInAfterExitStandby,omitempty"`
	// StandbySkipsTerminationHooks terminates a Standby instance without running hooks.
	StandbySkipsTerminationHooks bool `json:"standbySkipsTerminationHooks,omitempty"`
	// SecondTerminateFails refuses to terminate a terminating instance. Otherwise the call succeeds, and
	// decrements again if asked to.
	SecondTerminateFails bool `json:"secondTerminateFails,omitempty"`
	// SuspensionRefusesTerminate refuses the explicit call while the Terminate process is suspended.
	SuspensionRefusesTerminate bool `json:"suspensionRefusesTerminate,omitempty"`
	// LaunchLeavesDesired keeps LaunchInstances from raising desired capacity for the instances that it starts.
	LaunchLeavesDesired bool `json:"launchLeavesDesired,omitempty"`
	// CauseOmitsCapacities leaves "shrinking the capacity from 4 to 3" and the like out of activities.
	CauseOmitsCapacities bool `json:"causeOmitsCapacities,omitempty"`
}

// Faults make reads awkward in ways that AWS allows.
type Faults struct {
	// Lag is how far descriptions of groups, instances and activities, and DynamoDB reads that are not
	// consistent, trail the truth.
	Lag time.Duration
	// PageSize, if set, cuts every page to that many results.
	PageSize int
	// InstanceQuota, if set, is how many instances may run in all groups together.
	InstanceQuota int
}

// Listeners are told of changes as they happen. Each may be nil. They may read the account, but must leave
// changes other than SetServing to a later event on the clock.
type Listeners struct {
	// Launched is not called for the instances that a group is created with.
	Launched func(Instance)
	// Moved is called after every change of Instance.State.
	Moved func(Instance)
	// Terminating is called when a group decides to end an instance, before deregistration and hooks.
	Terminating func(Instance)
	// ShuttingDown is called when the machine stops running its pods. Instance.Ending says who caused it.
	ShuttingDown func(Instance)
	// Gone is called when the machine has terminated.
	Gone func(Instance)
	// Event receives everything that reaches the default event bus.
	Event func(Event)
}

// New returns an empty account.
func New(options Options) *Account {
	return &Account{
		Timings: Timings{
			React:       5 * time.Second,
			InService:   15 * time.Second,
			Standby:     2 * time.Second,
			Shutdown:    30 * time.Second,
			HealthCheck: time.Minute,
			LaunchRetry: time.Minute,
		},
		id:               cmp.Or(options.ID, "123456789012"),
		region:           cmp.Or(options.Region, "us-east-1"),
		clock:            options.Clock,
		random:           rand.New(rand.NewPCG(options.Seed, 0)),
		parameters:       map[string][]ssmtypes.Parameter{},
		parameterStorage: map[string]parameterStorage{},
		secrets:          map[string]string{},
		clusters:         map[string]Cluster{},
		tables:           map[string]*table{},
	}
}

// ID is the twelve-digit account number.
func (a *Account) ID() string { return a.id }

// Region is the account's only Region.
func (a *Account) Region() string { return a.region }

// ARN names a resource of this account.
func (a *Account) ARN(service, resource string) string {
	return "arn:aws:" + service + ":" + a.region + ":" + a.id + ":" + resource
}

func (a *Account) now() time.Time { return a.clock.Now().UTC() }

func (a *Account) newID(prefix string) string {
	return fmt.Sprintf("%s-0%016x", prefix, a.random.Uint64())
}

func (a *Account) newUUID() string {
	hex := fmt.Sprintf("%016x%016x", a.random.Uint64(), a.random.Uint64())
	return hex[:8] + "-" + hex[8:12] + "-" + hex[12:16] + "-" + hex[16:20] + "-" + hex[20:]
}

func tell[T any](listener func(T), news T) {
	if listener != nil {
		listener(news)
	}
}
