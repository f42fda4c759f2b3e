// Package policy defines how a group is rotated: the settings, their defaults and their validation.
package policy

import "time"

// Policy is the one document that users write. Every key is optional.
type Policy struct {
	// Mode says what a stack does with an outdated group. noderoll rotate starts a rotation whatever it says.
	Mode Mode `json:"mode"`
	// OnRebalance says what a stack does when EC2 recommends rebalancing a Spot instance.
	// A group with Capacity Rebalancing replaces the instance itself, so this then does nothing.
	OnRebalance RebalanceAction `json:"onRebalance"`
	// GroupOrder is the group's place in the queue: lower numbers go first, and equal ones together.
	GroupOrder int `json:"groupOrder"`
	// Image makes a stack publish newer images to the group's launch template. It needs the stack's FollowImages.
	Image *Image `json:"image,omitempty"`

	// Strategy says which comes first, the new node or the end of the old one.
	Strategy Strategy `json:"strategy"`
	// MaxSurge is how many instances may run beyond desired capacity. A percentage rounds up.
	// In a group with weights, it and maxUnavailable count capacity units.
	// auto is 10%, plus the slots that other groups do not need, and leaves out a node while a load balancer
	// finishes its requests. With terminateFirst it is 0.
	MaxSurge Amount `json:"maxSurge"`
	// MaxUnavailable is how far usable nodes may fall below desired capacity. A percentage rounds down.
	// With terminateFirst the default is 1. It and maxSurge cannot both be 0; if rounding makes them so, it counts as 1.
	MaxUnavailable Amount `json:"maxUnavailable"`
	// Order says which outdated nodes go first.
	Order Order `json:"order"`
	// Zones says whether the nodes in flight are spread over zones or taken from one zone at a time.
	Zones Zones `json:"zones"`

	// IgnoreTagChanges counts a template version as current if it differs from the target only in tags.
	IgnoreTagChanges bool `json:"ignoreTagChanges"`
	// MaxNodeAge makes an instance outdated once it is this old. It is at least 1h, or 0 for no limit.
	MaxNodeAge Duration `json:"maxNodeAge"`

	// ReadyTimeout is how long a replacement may take to become usable, and a moved pod to become Ready.
	// A pod gets twice its last start-up time if that is longer.
	ReadyTimeout Duration `json:"readyTimeout"`
	// MinReady is how long a new node must have been Ready before it counts as usable.
	MinReady Duration `json:"minReady"`
	// ReadinessGates are labels that a new node must carry before it counts as usable.
	ReadinessGates []ReadinessGate `json:"readinessGates,omitempty"`
	// StartupTaints are keys of taints that a new node carries until it is usable, besides the well-known ones.
	StartupTaints []string `json:"startupTaints,omitempty"`
	// ExpectedTaints are keys of taints that new nodes are meant to have although no old node does.
	// Any other such taint makes a new node unusable.
	ExpectedTaints []string `json:"expectedTaints,omitempty"`
	// RequireHealthyTargets counts a node as usable only while it is healthy in the group's load balancers.
	// Turn it off if only the nodes that run a certain pod ever are; the last healthy target is then still never taken.
	RequireHealthyTargets bool `json:"requireHealthyTargets"`
	// Canary moves one node's pods first, and goes on only when they are Ready on the new image.
	Canary bool `json:"canary"`
	// BakeTime is how long the canary's pods run on the new image before any other pod is moved.
	// Groups that get the same image share one bake.
	BakeTime Duration `json:"bakeTime"`
	// RequireHealthyCluster starts no node while most pods of a workload in a system priority class are failing.
	// Turn it off when the rotation is the cure.
	RequireHealthyCluster bool `json:"requireHealthyCluster"`
	// HeadStart moves pods to new nodes that have room for them while other replacements still boot.
	HeadStart bool `json:"headStart"`
	// StartFirst moves the only pod of a Deployment by restarting the Deployment, so that it always has a Ready pod.
	// Without the right to do that, which noderoll rbac grants, the pod is evicted.
	StartFirst bool `json:"startFirst"`

	// TimeZone is the zone of windows and freezes, such as Europe/Berlin.
	TimeZone string `json:"timeZone,omitempty"`
	// Windows are the times at which nodes may be started. With none, any time will do. Nodes in flight always finish.
	Windows []Window `json:"windows,omitempty"`
	// Freezes are the dates on which no node is started, whatever the windows say.
	Freezes []Freeze `json:"freezes,omitempty"`
	// Alarms are the names of CloudWatch alarms that pause the rotation for as long as one of them is firing.
	Alarms []string `json:"alarms,omitempty"`

	// NodeInterval is the least time from a termination to the start of the next drain.
	NodeInterval Duration `json:"nodeInterval"`
	// PostDrainDelay is how long a drained node is kept before it is terminated.
	PostDrainDelay Duration `json:"postDrainDelay"`
	// DrainTimeout is how long a drain may go without progress, grace periods aside.
	DrainTimeout Duration `json:"drainTimeout"`
	// BatchTimeout takes the place of drainTimeout for a cordoned node that only waits for batch work, such as Jobs.
	BatchTimeout Duration `json:"batchTimeout"`
	// OnDrainTimeout says what happens to a node whose drain has timed out.
	OnDrainTimeout TimeoutAction `json:"onDrainTimeout"`

	// Hooks run your own code at four points in each node's replacement.
	Hooks Hooks `json:"hooks,omitzero"`

	// KeepHistory is how long the record of a rotation and of its nodes is kept.
	KeepHistory Duration `json:"keepHistory"`
}

// Mode is automatic, approve, observe or drainOnly.
type Mode string

// The modes.
const (
	// Automatic rotates the group when its turn comes.
	Automatic Mode = "automatic"
	// Approve waits for noderoll approve, which holds for one target.
	Approve Mode = "approve"
	// Observe reports what is outdated and starts no rotation.
	Observe Mode = "observe"
	// DrainOnly counts nothing as outdated, and only drains the instances that something else ends.
	DrainOnly Mode = "drainOnly"
)

// RebalanceAction is ignore, drain or replace.
type RebalanceAction string

// What a rebalance recommendation can lead to.
const (
	// RebalanceIgnore waits for the Spot notice.
	RebalanceIgnore RebalanceAction = "ignore"
	// RebalanceDrain moves the pods that fit elsewhere, and uncordons the node if no Spot notice follows in 30 minutes.
	RebalanceDrain RebalanceAction = "drain"
	// RebalanceReplace makes the instance outdated, so that a rotation replaces it. It needs the mode automatic.
	RebalanceReplace RebalanceAction = "replace"
)

// Image is the image to follow.
type Image struct {
	// Parameter is the name of a Parameter Store parameter whose value is an AMI ID.
	Parameter string `json:"parameter"`
	// MinAge is how old the AMI must be before it is published.
	MinAge Duration `json:"minAge"`
}

// Strategy is surgeFirst or terminateFirst.
type Strategy string

// The strategies.
const (
	// SurgeFirst launches a replacement and waits until it is usable before the old node is drained.
	SurgeFirst Strategy = "surgeFirst"
	// TerminateFirst drains and terminates within maxUnavailable, and the group then launches the replacement.
	TerminateFirst Strategy = "terminateFirst"
)

// Order is fastest, oldest, newest or random.
type Order string

// The orders.
const (
	// Fastest takes the order that finishes soonest, then the oldest first.
	Fastest Order = "fastest"
	// Oldest takes the earliest launched first.
	Oldest Order = "oldest"
	// Newest takes the latest launched first.
	Newest Order = "newest"
	// Random shuffles the nodes.
	Random Order = "random"
)

// Zones is spread or oneAtATime.
type Zones string

// The ways to take nodes from zones.
const (
	// Spread takes nodes from every zone in turn.
	Spread Zones = "spread"
	// OneAtATime finishes one zone before it starts the next.
	OneAtATime Zones = "oneAtATime"
)

// TimeoutAction is skip, stop or force.
type TimeoutAction string

// What a drain's timeout can do.
const (
	// Skip leaves the node running, finishes the others and ends the rotation as Incomplete.
	Skip TimeoutAction = "skip"
	// Stop leaves the node running and fails the rotation.
	Stop TimeoutAction = "stop"
	// Force deletes the pods that are left, whatever their budgets say, and then terminates the node.
	Force TimeoutAction = "force"
)

// ReadinessGate is passed by a node that carries all of its labels.
type ReadinessGate struct {
	// MatchLabels are the labels and the values that they must have.
	MatchLabels map[string]string `json:"matchLabels"`
}

// Hooks holds at most one hook for each point.
type Hooks struct {
	// BeforeDrain runs before the node is cordoned and before any of its pods is moved.
	BeforeDrain *Hook `json:"beforeDrain,omitempty"`
	// AfterDrain runs once the last pod has gone.
	AfterDrain *Hook `json:"afterDrain,omitempty"`
	// AfterWait runs after postDrainDelay, just before the termination.
	AfterWait *Hook `json:"afterWait,omitempty"`
	// AfterTerminate runs once the termination has been accepted.
	AfterTerminate *Hook `json:"afterTerminate,omitempty"`
}

// HookPoint is where in a node's replacement a hook runs.
type HookPoint string

// The hook points, in order.
const (
	BeforeDrain    HookPoint = "beforeDrain"
	AfterDrain     HookPoint = "afterDrain"
	AfterWait      HookPoint = "afterWait"
	AfterTerminate HookPoint = "afterTerminate"
)

// At is the hook of a point, or nil.
func (h Hooks) At(point HookPoint) *Hook {
	switch point {
	case BeforeDrain:
		return h.BeforeDrain
	case AfterDrain:
		return h.AfterDrain
	case AfterWait:
		return h.AfterWait
	case AfterTerminate:
		return h.AfterTerminate
	}
	return nil
}

// Hook is a Lambda function or a shell script.
type Hook struct {
	// Function is the name or ARN of a Lambda function that answers done, notYet or failed.
	Function string `json:"function,omitempty"`
	// Script is run by /bin/sh. Exit status 0 is done, 75 is not yet, and any other is failed.
	// One run may take at most 4 minutes; after status 75 it is run again.
	Script string `json:"script,omitempty"`
	// Timeout is how long the hook may keep answering not yet.
	Timeout Duration `json:"timeout"`
}

// Default is the policy named default.
func Default() Policy {
	return Policy{
		Mode:                  Automatic,
		OnRebalance:           RebalanceIgnore,
		Strategy:              SurgeFirst,
		MaxSurge:              Auto,
		MaxUnavailable:        Count(0),
		Order:                 Fastest,
		Zones:                 Spread,
		ReadyTimeout:          Duration{12 * time.Minute},
		MinReady:              Duration{5 * time.Second},
		Canary:                true,
		RequireHealthyCluster: true,
		RequireHealthyTargets: true,
		KeepHistory:           Duration{400 * 24 * time.Hour},
		HeadStart:             true,
		StartFirst:            true,
		BatchTimeout:          Duration{24 * time.Hour},
		DrainTimeout:          Duration{15 * time.Minute},
		OnDrainTimeout:        Skip,
	}
}

// JoinTimeout is how long an instance is given to register, before it is taken to have never joined.
func (p Policy) JoinTimeout() time.Duration { return min(5*time.Minute, p.ReadyTimeout.Duration) }

// Limits resolves maxSurge and maxUnavailable for a group of the given desired capacity.
// If rounding leaves both at zero, one node may be unavailable.
func (p Policy) Limits(desired int) (surge, unavailable int) {
	surge, unavailable = p.MaxSurge.roundedUp(desired), p.MaxUnavailable.roundedDown(desired)
	if p.Strategy == TerminateFirst {
		surge = 0
	}
	if surge == 0 && unavailable == 0 {
		unavailable = 1
	}
	return min(surge, desired), min(unavailable, desired)
}
