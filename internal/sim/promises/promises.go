// Package promises checks noderoll's promises from outside its handlers. It judges by what the simulated account
// and cluster hold, and reads the stored rotation only where a promise is about what is stored.
package promises

import (
	"fmt"
	"time"

	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/rotation"
)

// Promise names something that must hold.
type Promise string

// The promises.
const (
	// Capacity: no write of noderoll's takes usable nodes or healthy targets below desired minus maxUnavailable.
	Capacity Promise = "capacity"
	// Surge: no write of noderoll's asks for more extra instances than a stated maxSurge, or than the cluster's pool.
	Surge Promise = "surge"
	// NoPodKilled: an instance that noderoll ends is cordoned and empty.
	NoPodKilled Promise = "noPodKilled"
	// NoRequestDropped: an instance that noderoll ends runs until its load balancers have finished with it.
	NoRequestDropped Promise = "noRequestDropped"
	// EvictOnly: pods leave through the Eviction API.
	EvictOnly Promise = "evictOnly"
	// CordonFirst: no pod is evicted from an ending instance while another that noderoll's hook holds takes pods.
	CordonFirst Promise = "cordonFirst"
	// FailClosed: a termination rests on reads that succeeded, and never on a node that may only be missing so far.
	FailClosed Promise = "failClosed"
	// NoBlindRetry: a call that changes a group's size is sent again only after a read.
	NoBlindRetry Promise = "noBlindRetry"
	// OwnersSize: desired capacity is set only from a read made that moment.
	OwnersSize Promise = "ownersSize"
	// Identity: a pod is removed by its UID.
	Identity Promise = "identity"
	// Pause: nothing is evicted or terminated once a pause is acknowledged.
	Pause Promise = "pause"
	// RecordFirst: a change is stored before it is made.
	RecordFirst Promise = "recordFirst"
	// ExplainedWait: whatever stands still has a stored reason and deadline.
	ExplainedWait Promise = "explainedWait"
	// NoTrace: an ending leaves the group and its nodes as their owner did.
	NoTrace Promise = "noTrace"
	// TrueSuccess: a success leaves nothing outdated and no moved workload short.
	TrueSuccess Promise = "trueSuccess"
)

// Violation is one broken promise.
type Violation struct {
	Promise Promise   `json:"promise"`
	At      time.Time `json:"at"`
	Group   string    `json:"group"`
	Detail  string    `json:"detail"`
	// Crossed is set if the owner has changed desired capacity so near a change of noderoll's that no read could show it.
	Crossed bool `json:"crossed,omitempty"`
	// Hidden is set if the group's activities could not show it either.
	Hidden bool `json:"hidden,omitempty"`
}

// String says what was broken, where and how.
func (v Violation) String() string {
	return fmt.Sprintf("%s broken at %s in group %s: %s", v.Promise, v.At.Format(time.TimeOnly), v.Group, v.Detail)
}

// World is the truth that the checks read.
type World interface {
	Machines
	// ReadLag is how long a change can stay hidden from a handler.
	ReadLag() time.Duration
	Group(name string) fleet.Group
	// MaxExtraInstances is the stack's parameter.
	MaxExtraInstances() int
	// GroupOf names the group that launched an instance.
	GroupOf(instance string) string
	// Heaviest is the greatest weight that an instance of the group can have.
	Heaviest(group string) int
	// ScalesInAfterExit reports whether the group lowers desired capacity by itself after an ExitStandby.
	ScalesInAfterExit() bool
	// Told reports whether, by the deadline, an activity gave the change of desired capacity that was made at that time.
	Told(group string, at, deadline time.Time) bool
	// HealthyTargets counts the capacity units of the instances that a balancer attached to the group sends traffic to.
	HealthyTargets(group string) int
	// Outdated lists the instances that the group's rotation had to replace and that are still there.
	Outdated(group string) []string
	// Rotation is the group's stored rotation, or nil.
	Rotation(group string) *rotation.Rotation
}
