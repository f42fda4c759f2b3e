// Package promises checks noderoll's promises from outside its handlers. It judges by what the simulated account
// and cluster hold, and reads the stored rotation only where a promise is about what is stored.
package promises

import (
	"fmt"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/replacement"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/sim/kubernetes"
)

// Promise names something that must hold.
type Promise string

// The promises.
const (
	// Capacity: no write of ours takes usable nodes or healthy targets below desired minus maxUnavailable.
	Capacity Promise = "capacity"
	// Surge: no write of ours asks for more extra instances than a stated maxSurge, or than the cluster's pool.
	Surge Promise = "surge"
	// NoPodKilled: an instance that we end is cordoned and empty.
	NoPodKilled Promise = "noPodKilled"
	// NoRequestDropped: an instance that we end runs until its load balancers have finished with it.
	NoRequestDropped Promise = "noRequestDropped"
	// EvictOnly: pods leave through the Eviction API.
	EvictOnly Promise = "evictOnly"
	// CordonFirst: no pod is evicted from an ending instance while another that our hook holds takes pods.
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
	// Crossed is set if the owner has changed desired capacity so near a change of ours that no read could show it.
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

// maxViolations keeps a fault that repeats on every pass from burying the rest.
const maxViolations = 100

// Checker is told of every call and every outside change, and collects violations.
type Checker struct {
	world   World
	cluster *kubernetes.Cluster
	began   time.Time
	// lacking is how many Ready pods each workload lacked at the start. Running on the surge does not make them ours to keep.
	lacking map[workload]int
	groups  []*ledger
	// invoked are the groups that the running handler works on. acting is the one whose pod it last asked to remove,
	// and evicting is set while that request is being answered.
	invoked  []*ledger
	acting   *ledger
	evicting bool
	reads    reads
	// invokedAt is when the latest handler began.
	invokedAt time.Time
	// ready is each workload's last count of Ready pods.
	ready      map[workload]int
	harm       *harm
	violations []Violation
}

// ledger tells, for one group, the owner's doing from ours.
type ledger struct {
	name string
	// owner holds the settings as somebody else last left them.
	owner marks
	// ownerMarks holds the owner's value of each mark that we have changed on an instance's node.
	ownerMarks map[string]marks
	// withdrawn are the instances whose nodes a person has cordoned, and parked those that we put in Standby.
	withdrawn, parked map[string]bool
	// terminated are the instances that a call of ours has ended.
	terminated map[string]bool
	// ownerScaleIns is how many instances the owner's lowering of desired capacity has yet to remove.
	ownerScaleIns int
	// othersLaunchedAt is when the owner last scaled the group out, or it lost an instance, with unequal weights.
	othersLaunchedAt time.Time
	rebalances       rebalances
	// scaledAt is when the owner last changed desired capacity, and exitedAt when we last called ExitStandby.
	scaledAt, exitedAt time.Time
	// crossings are when the owner made changes that a call of ours then met unseen.
	crossings []time.Time
	// likeOurs is set once the owner has made a change that nothing tells from ours or the group's own.
	likeOurs bool
	// short holds the Ready count that each workload had before we evicted from it, until it is back there.
	short map[workload]int
	// stages is where each move stood at the last wait.
	stages map[string]replacement.Phase
	race   race
}

// race is what outsiders have done during the running invocation or within the read lag before it, which its reads
// may have come too early to see.
type race struct {
	// last is when they last did something, or zero.
	last time.Time
	// lostMargin is how much closer to the floor they have brought the group.
	lostMargin int
	// desired is the highest of the owner's values.
	desired int
}

type workload struct{ namespace, name string }

// New takes the groups, as they stand, to be as their owner wants them.
func New(world World, cluster *kubernetes.Cluster, groups []string) *Checker {
	c := &Checker{world: world, cluster: cluster, began: world.Now(), ready: map[workload]int{}, lacking: map[workload]int{}}
	report := func(group string, promise Promise, format string, args ...any) {
		c.broken(c.ledger(group), promise, format, args...)
	}
	c.harm = newHarm(judge{world, cluster, report}, c.raced, c.writeOff)
	for _, name := range groups {
		c.groups = append(c.groups, &ledger{
			name: name, owner: groupMarks(world.Group(name)), ownerMarks: map[string]marks{},
			withdrawn: map[string]bool{}, parked: map[string]bool{}, terminated: map[string]bool{},
			short: map[workload]int{},
		})
	}
	for _, w := range cluster.Workloads() {
		c.lacking[workload{w.Namespace, w.Name}] = w.Wanted - w.Ready
		c.ReadyChanged(w)
	}
	c.acting = c.groups[0]
	return c
}

// Violations lists what has been broken so far, oldest first.
func (c *Checker) Violations() []Violation { return slices.Clone(c.violations) }

// Invoking is told before a handler runs for some groups.
func (c *Checker) Invoking(groups []string) {
	c.reads, c.invoked, c.invokedAt = reads{}, nil, c.world.Now()
	c.harm.invoking()
	for _, group := range groups {
		l := c.ledger(group)
		if l == nil {
			continue
		}
		c.acting, c.invoked = l, append(c.invoked, l)
		if c.world.Now().Sub(l.race.last) >= c.world.ReadLag() {
			l.race = race{}
		}
	}
}

// raced reports whether an outsider has changed any group, or the cluster, since the latest handler began.
func (c *Checker) raced() bool {
	return slices.ContainsFunc(c.groups, func(l *ledger) bool { return l.race.last.After(c.invokedAt) })
}

// OwnerDesired is the desired capacity that somebody other than noderoll last set.
func (c *Checker) OwnerDesired(group string) int { return c.ledger(group).owner.desired() }

func (c *Checker) ledger(group string) *ledger {
	if i := slices.IndexFunc(c.groups, func(l *ledger) bool { return l.name == group }); i >= 0 {
		return c.groups[i]
	}
	return nil
}

func (c *Checker) broken(l *ledger, promise Promise, format string, args ...any) {
	v := Violation{Promise: promise, At: c.world.Now(), Group: l.name, Detail: fmt.Sprintf(format, args...)}
	v.Crossed = l.likeOurs || len(l.crossings) > 0
	v.Hidden = l.likeOurs || slices.ContainsFunc(l.crossings, func(at time.Time) bool {
		return !c.world.Told(l.name, at, at.Add(fleet.ReadLag))
	})
	known := slices.ContainsFunc(c.violations, func(other Violation) bool { return other.Group == v.Group && other.Detail == v.Detail })
	if !known && len(c.violations) < maxViolations {
		c.violations = append(c.violations, v)
	}
}

// open is the group's stored rotation while it lasts, and an empty one otherwise.
func (c *Checker) open(l *ledger) *rotation.Rotation {
	if r := c.world.Rotation(l.name); r != nil && !r.Ended() {
		return r
	}
	return &rotation.Rotation{}
}
