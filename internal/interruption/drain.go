// Package interruption drains the nodes of instances that will end whatever noderoll does: its lifecycle hook holds
// them, or they have had a Spot notice. It also drains those that EC2 has warned may end.
package interruption

import (
	"cmp"
	"time"

	"github.com/noderoll/noderoll/internal/capacity"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/replacement"
)

// The results of a drain, besides replacement.Lost and, for an early drain, replacement.Returned.
const (
	// Drained: every pod left through the Eviction API.
	Drained replacement.Result = "drained"
	// Forced: pods were deleted, or not waited for.
	Forced replacement.Result = "forced"
)

// Drain is the stored state of one such instance. Its node has only the phases Draining and Drained.
type Drain struct {
	replacement.Node
	Group string `json:"group"`
	// Found is how many pods had to leave when the node was first read.
	Found int `json:"found,omitempty"`

	// Hooked is set while the lifecycle hook is thought to hold the instance. The next heartbeat tells.
	Hooked bool `json:"hooked,omitempty"`
	// Heartbeat is the hook's timeout, and HeartbeatAt when that was last put off.
	Heartbeat   time.Duration `json:"heartbeat,omitempty"`
	HeartbeatAt time.Time     `json:"heartbeatAt,omitzero"`
	// HookEnds is the earliest that the hook can run out in spite of heartbeats.
	HookEnds time.Time `json:"hookEnds,omitzero"`
	// ReclaimAt is when EC2 takes a Spot instance back.
	ReclaimAt time.Time `json:"reclaimAt,omitzero"`
	// Warning is set while the drain is an early one.
	Warning Warning `json:"warning,omitzero"`

	// Alerted is set once the drain has been blocked for long enough to call for an alert.
	Alerted bool `json:"alerted,omitempty"`
}

const terminating = "its group is terminating it"

// New is a drain that has yet to be given its cause.
func New(group, instance string, now time.Time) Drain {
	return Drain{Group: group, Node: replacement.Node{
		Instance: instance, Why: terminating, Strategy: capacity.Unhealthy, Phase: replacement.Draining,
		Since: now, Times: replacement.Times{Selected: now},
	}}
}

// Held notes that the lifecycle hook holds the instance.
func (d Drain) Held(now time.Time) Drain {
	d = d.certain(now)
	d.Hooked = true
	return d
}

// WithSpotNotice notes when EC2 takes the instance back. A second notice does not put that off.
func (d Drain) WithSpotNotice(reclaim, now time.Time) Drain {
	if d = d.certain(now); d.ReclaimAt.IsZero() {
		d.Why, d.ReclaimAt = "EC2 is taking the Spot instance back", reclaim
	}
	return d
}

// Unlisted notes that no enrolled group has the instance any more. An early drain must first see to its cordon.
func (d Drain) Unlisted(now time.Time) Drain {
	d.Hooked = false
	if d.Result != "" || d.IsEarly() {
		return d.Withdrawn(now)
	}
	return d.Ended(now)
}

// Deadline is when the instance ends, or an early drain's time is up. It is zero until the hook's settings have been
// read.
func (d Drain) Deadline() time.Time {
	switch {
	case d.IsEarly():
		return cmp.Or(d.Warning.EventAt, d.Warning.LapsesAt)
	case d.HookEnds.IsZero() || !d.ReclaimAt.IsZero() && d.ReclaimAt.Before(d.HookEnds):
		return d.ReclaimAt
	}
	return d.HookEnds
}

// Noteworthy is false of an instance that had no pods to move, or that the hook turned out not to hold.
func (d Drain) Noteworthy() bool {
	return d.Found > 0 || d.Result != Drained && d.BlockedCode != replacement.MayStillJoin &&
		(!d.HeartbeatAt.IsZero() || !d.ReclaimAt.IsZero())
}

// WithHook takes in the hook's settings, which are nil if the group has no such hook. The hook's wait began at most
// one heartbeat timeout before noderoll knew of it, or it would have run out.
func (d Drain) WithHook(hook *fleet.Hook) Drain {
	d.Hooked = hook != nil
	if d.Hooked {
		d.Heartbeat, d.HookEnds = hook.Heartbeat, d.Times.Selected.Add(hook.Longest-hook.Heartbeat)
	}
	return d
}

// HeartbeatDue leaves time for two more tries.
func (d Drain) HeartbeatDue(now time.Time) bool {
	return d.Hooked && now.Sub(d.HeartbeatAt) >= d.Heartbeat/4
}

func (d Drain) waitingFor(why reason.Reason) Drain {
	d.Wait = reason.Wait{For: replacement.DrainTopic, Reason: why, Since: d.Since, Deadline: d.Deadline()}
	return d
}

// ClusterUnreachable is the wait of a drain whose pass could not read or change the cluster.
const ClusterUnreachable reason.Code = "ClusterUnreachable"

// WithError records that a pass could not read or change the cluster.
func (d Drain) WithError(err error) Drain {
	return d.waitingFor(reason.New(ClusterUnreachable, "the drain cannot go on: %v", err).
		WithFix("noderoll keeps trying; check its access to the cluster"))
}

// Ended gives the drain its result, whether noderoll lets the instance go or finds it gone.
func (d Drain) Ended(now time.Time) Drain {
	switch {
	case len(d.Forced) > 0:
		d.Result = Forced
	case d.At(replacement.Drained):
		d.Result = Drained
	default:
		d.Result, d.Blocked, d.BlockedCode = replacement.Lost, "the instance ended before its drain did", d.Wait.Code
		if d.Wait.Exists() {
			d.Blocked += ": " + d.Wait.Message
		}
	}
	d.Wait, d.Times.Ended = reason.Wait{}, now
	return d
}

// Timeout is how long a pass may wait, or wait for the cluster, without putting a hook at risk.
func Timeout(open []Drain) time.Duration {
	timeout := 2 * time.Minute
	for _, d := range open {
		if d.Hooked && d.Heartbeat > 0 {
			timeout = min(timeout, d.Heartbeat/3)
		}
	}
	return timeout
}

// Pace is how long to wait before the next pass.
func Pace(open []Drain, now time.Time) time.Duration {
	var lastChange time.Time
	var waits []reason.Wait
	for _, d := range open {
		lastChange, waits = reason.Latest(lastChange, d.Since), append(waits, d.Wait)
		if d.Wait.Code == replacement.MayStillJoin {
			// The node must be cordoned as soon as it appears.
			lastChange = now
		}
	}
	return max(time.Second, min(reason.Pace(now, lastChange, 2*time.Second, waits), Timeout(open)))
}
