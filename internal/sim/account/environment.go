package account

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/noderoll/noderoll/internal/sim/clock"
)

// Environment is what all services share: the account's identity, the clock, chance, and how AWS is taken to behave.
type Environment struct {
	Timings Timings
	Assume  Assumptions
	Faults  Faults
	On      Listeners

	id, region string
	clock      *clock.Clock
	random     *rand.Rand
	caller     string // access key of the call being served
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
	// ShuttingDown is called when the machine stops running its pods. Instance.Ending says why.
	ShuttingDown func(Instance)
	// Gone is called when the machine has terminated.
	Gone func(Instance)
	// Event receives everything that reaches the default event bus.
	Event func(Event)
}

func newEnvironment(options Options) *Environment {
	return &Environment{
		Timings: Timings{
			React:       5 * time.Second,
			InService:   15 * time.Second,
			Standby:     2 * time.Second,
			Shutdown:    30 * time.Second,
			HealthCheck: time.Minute,
			LaunchRetry: time.Minute,
		},
		id:     cmp.Or(options.ID, "123456789012"),
		region: cmp.Or(options.Region, "us-east-1"),
		clock:  options.Clock,
		random: rand.New(rand.NewPCG(options.Seed, 0)),
	}
}

// ID is the twelve-digit account number.
func (e *Environment) ID() string { return e.id }

// Region is the account's only Region.
func (e *Environment) Region() string { return e.region }

func (e *Environment) zones() []string {
	return []string{e.region + "a", e.region + "b", e.region + "c"}
}
func (e *Environment) now() time.Time { return e.clock.Now().UTC() }

func (e *Environment) newID(prefix string) string {
	return fmt.Sprintf("%s-0%016x", prefix, e.random.Uint64())
}

func (e *Environment) newUUID() string {
	hex := fmt.Sprintf("%016x%016x", e.random.Uint64(), e.random.Uint64())
	return hex[:8] + "-" + hex[8:12] + "-" + hex[12:16] + "-" + hex[16:20] + "-" + hex[20:]
}

// callAs sets the caller until restore is called. Calls nest, since an invoked function makes calls of its own.
func (e *Environment) callAs(accessKeyID string) (restore func()) {
	outer := e.caller
	e.caller = accessKeyID
	return func() { e.caller = outer }
}

func tell[T any](listener func(T), news T) {
	if listener != nil {
		listener(news)
	}
}
