package promises

import (
	"fmt"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/sim/kubernetes"
)

// maxViolations keeps a fault that repeats on every pass from burying the rest.
const maxViolations = 100

// Checker is told of every call and every outside change, and collects violations.
type Checker struct {
	world   World
	cluster *kubernetes.Cluster
	began   time.Time
	// lacking is how many Ready pods each workload lacked at the start. If those run on the surge, the rotation
	// still need not keep them.
	lacking map[workload]int
	groups  []*groupRecord
	// invoked are the groups that the running handler works on. acting is the one whose pod it last asked to remove,
	// and evicting is set while that request is being answered.
	invoked  []*groupRecord
	acting   *groupRecord
	evicting bool
	reads    reads
	// invokedAt is when the latest handler began.
	invokedAt time.Time
	// ready is each workload's last count of Ready pods.
	ready      map[workload]int
	harm       *harm
	violations []Violation
}

type workload struct{ namespace, name string }

// New takes the groups, as they stand, to be as their owner wants them.
func New(world World, cluster *kubernetes.Cluster, groups []string) *Checker {
	c := &Checker{
		world: world, cluster: cluster, began: world.Now(), ready: map[workload]int{}, lacking: map[workload]int{},
	}
	report := func(group string, promise Promise, format string, args ...any) {
		c.broken(c.record(group), promise, format, args...)
	}
	c.harm = newHarm(judge{world, cluster, report}, c.raced, c.writeOff)
	for _, name := range groups {
		c.groups = append(c.groups, &groupRecord{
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
		rec := c.record(group)
		if rec == nil {
			continue
		}
		c.acting, c.invoked = rec, append(c.invoked, rec)
		if c.world.Now().Sub(rec.race.last) >= c.world.ReadLag() {
			rec.race = race{}
		}
	}
}

// raced reports whether an outsider has changed any group, or the cluster, since the latest handler began.
func (c *Checker) raced() bool {
	return slices.ContainsFunc(c.groups, func(rec *groupRecord) bool { return rec.race.last.After(c.invokedAt) })
}

// OwnerDesired is the desired capacity that somebody other than noderoll last set.
func (c *Checker) OwnerDesired(group string) int { return c.record(group).owner.desired() }

func (c *Checker) record(group string) *groupRecord {
	if i := slices.IndexFunc(c.groups, func(rec *groupRecord) bool { return rec.name == group }); i >= 0 {
		return c.groups[i]
	}
	return nil
}

func (c *Checker) broken(rec *groupRecord, promise Promise, format string, args ...any) {
	v := Violation{Promise: promise, At: c.world.Now(), Group: rec.name, Detail: fmt.Sprintf(format, args...)}
	v.Crossed = rec.indistinct || len(rec.crossings) > 0
	v.Hidden = rec.indistinct || slices.ContainsFunc(rec.crossings, func(at time.Time) bool {
		return !c.world.Told(rec.name, at, at.Add(fleet.ReadLag))
	})
	known := slices.ContainsFunc(c.violations, func(other Violation) bool {
		return other.Group == v.Group && other.Detail == v.Detail
	})
	if !known && len(c.violations) < maxViolations {
		c.violations = append(c.violations, v)
	}
}

// open is the group's stored rotation while it lasts, and an empty one otherwise.
func (c *Checker) open(rec *groupRecord) *rotation.Rotation {
	if r := c.world.Rotation(rec.name); r != nil && !r.Ended() {
		return r
	}
	return &rotation.Rotation{}
}
