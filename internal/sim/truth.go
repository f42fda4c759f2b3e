package sim

import (
	"cmp"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/sim/account"
	"github.com/noderoll/noderoll/internal/sim/scenario"
)

// truth is the world as the promise checks read it.
type truth struct{ *World }

// Group is a group as it is now, whatever the read lag, with the instances that run or are in Standby.
func (w *World) Group(name string) fleet.Group {
	sizes, _ := w.Account.AutoScaling.Group(name)
	settings, _ := w.Account.AutoScaling.Settings(name)
	g := fleet.Group{
		Name: name, Min: sizes.Min, Desired: sizes.Desired, Max: sizes.Max,
		Tags: map[string]string{}, Instances: make([]fleet.Instance, 0, sizes.Alive),
	}
	if spec := w.group(name); spec != nil && spec.heaviest() > 1 {
		g.Weights = spec.weights
	}
	if pool := settings.WarmPoolConfiguration; pool != nil {
		g.WarmPool = &fleet.WarmPool{Min: int(aws.ToInt32(pool.MinSize)), MaxPrepared: int(*cmp.Or(pool.MaxGroupPreparedCapacity, aws.Int32(-1)))}
	}
	for _, tag := range settings.Tags {
		g.Tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	for _, process := range settings.SuspendedProcesses {
		g.Suspended = append(g.Suspended, aws.ToString(process.ProcessName))
	}
	for i := range w.Account.AutoScaling.Instances(name) {
		// A machine that is lost in Standby stays listed, and somebody has to take it out.
		if state := fleet.State(i.State); i.Alive() || state.InStandby() {
			g.Instances = append(g.Instances, fleet.Instance{ID: i.ID, Zone: i.Zone, Type: i.Type, State: state, Weight: i.Weight, LaunchedAt: i.Launched})
		}
	}
	return g
}

// Outdated lists the instances that the group's latest rotation should replace and that are not on their way out.
func (w *World) Outdated(group string) []string {
	g := w.group(group)
	var ids []string
	for instance := range w.Account.AutoScaling.Instances(group) {
		if staying(instance) && g.outdates(instance) {
			ids = append(ids, instance.ID)
		}
	}
	for _, instance := range w.Account.AutoScaling.WarmInstances(group) {
		if g.source.differs(instance, g.asked.policy.IgnoreTagChanges) {
			ids = append(ids, instance.ID)
		}
	}
	return ids
}

func staying(instance account.Instance) bool {
	return instance.Alive() && !fleet.State(instance.State).Leaving()
}

func (g *group) outdates(instance account.Instance) bool {
	age, limit := g.asked.at.Sub(instance.Launched), g.asked.policy.MaxNodeAge.Duration
	return g.source.differs(instance, g.asked.policy.IgnoreTagChanges) ||
		slices.Contains(g.asked.scope.Instances, instance.ID) ||
		g.asked.scope.ForceRefresh && age >= 0 ||
		limit > 0 && age >= limit
}

// Group adds the machines that are lost and that the group still counts, until its health check.
func (t truth) Group(name string) fleet.Group {
	g := t.World.Group(name)
	for i := range t.Account.AutoScaling.Instances(name) {
		if state := fleet.State(i.State); !i.Alive() && state.Counted() {
			g.Instances = append(g.Instances, fleet.Instance{ID: i.ID, Zone: i.Zone, State: state, Weight: i.Weight, LaunchedAt: i.Launched})
		}
	}
	return g
}

func (t truth) ReadLag() time.Duration { return t.Account.Faults.Lag }

func (t truth) MaxExtraInstances() int {
	without := &scenario.Automation{MaxExtraInstances: t.options.MaxExtraInstances}
	return cmp.Or(t.scenario.Automation, without).MaxExtraInstances
}

func (t truth) GroupOf(id string) string {
	instance, _ := t.Account.EC2.Instance(id)
	return instance.Group
}

func (t truth) HealthyTargets(group string) (units int) {
	g := t.group(group)
	switch {
	case g.LoadBalancer == nil || g.controlled():
		return 0
	case g.heaviest() == 1:
		return t.Account.ELB.HealthyTargets(g.balancers[0])
	}
	for instance := range t.Account.AutoScaling.Instances(group) {
		if t.Account.ELB.GetsRequests(instance.ID) {
			units += instance.Weight
		}
	}
	return units
}

func (t truth) Heaviest(group string) int { return t.group(group).heaviest() }

func (t truth) ScalesInAfterExit() bool { return t.Account.Assume.ScalesInAfterExitStandby }

func (t truth) Told(group string, at, deadline time.Time) bool {
	return t.Account.AutoScaling.Told(group, at, deadline)
}

func (t truth) Forced(id string) bool {
	g := t.group(t.GroupOf(id))
	return g != nil && (g.asked.policy.OnDrainTimeout == policy.Force || slices.Contains(g.forced, id))
}

func (t truth) Policy(group string) policy.Policy { return t.group(group).asked.policy }
