package sim

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/sim/account"
)

const (
	autoscalerInterval = 10 * time.Second
	// unregisteredFor is how long the autoscaler lets an instance go without a node.
	unregisteredFor = 15 * time.Minute
)

// autoscaler models what cluster-autoscaler does that bears on a rotation. Like the real one, it takes an instance
// in Standby for an ordinary member, and removes with a decrement.
type autoscaler struct {
	*World
	idleSince map[string]time.Time
	// pending is set if the last look found pods with no node.
	pending bool
}

func (w *World) startAutoscaler() {
	if w.scenario.Autoscaler != nil {
		w.clock.After(autoscalerInterval, (&autoscaler{World: w, idleSince: map[string]time.Time{}}).look)
	}
}

func (a *autoscaler) look() {
	a.clock.After(autoscalerInterval, a.look)
	placed, booting := 0, false
	for _, g := range a.groups {
		for _, instance := range slices.Collect(a.Account.AutoScaling.Instances(g.Name)) {
			if !staying(instance) {
				continue
			}
			booting = booting || !a.Cluster.Usable(instance.ID) && a.Now().Sub(instance.Launched) < unregisteredFor
			placed += a.Cluster.PodCount(instance.ID)
			a.removeIfIdle(instance)
		}
	}
	pending := placed < a.Cluster.Totals().Wanted && !booting
	if pending && a.pending {
		a.grow(a.groups[0].Name)
		pending = false
	}
	a.pending = pending
}

func (a *autoscaler) removeIfIdle(instance account.Instance) {
	node := a.Cluster.Node(instance.ID)
	idle := node != nil && a.Cluster.PodCount(instance.ID) == 0 &&
		node.Annotations["cluster-autoscaler.kubernetes.io/scale-down-disabled"] != "true"
	if _, known := a.idleSince[instance.ID]; !idle || !known {
		a.idleSince[instance.ID] = a.Now()
	}
	due := a.Now().Sub(a.idleSince[instance.ID]) >= a.scenario.Autoscaler.IdleFor.Duration ||
		node == nil && a.Now().Sub(instance.Launched) >= unregisteredFor
	if sizes, _ := a.Account.AutoScaling.Group(instance.Group); !due || sizes.Desired <= sizes.Min {
		return
	}
	// A refusal, while the instance enters Standby for instance, is tried again at the next look.
	if node == nil {
		_ = a.RemoveUnregistered(instance.ID)
		return
	}
	a.scaleDown(instance)
}

// scaleDown asks for one instance fewer than the owner had, whatever a rotation has added to desired capacity.
func (w *World) scaleDown(instance account.Instance) {
	g := w.group(instance.Group)
	w.stir()
	w.promises.OutsideScalesDown(g.Name, func() { _ = w.Account.AutoScaling.Terminate(instance.ID, true) })
	if now, _ := w.Account.EC2.Instance(instance.ID); staying(instance) && !staying(now) {
		sizes, _ := w.Account.AutoScaling.Group(g.Name)
		g.ownersDesired = max(sizes.Min, g.ownersDesired-instance.Weight)
	}
}

// RemoveUnregistered terminates an instance that has no node with a decrement, as cluster-autoscaler does.
func (w *World) RemoveUnregistered(id string) (err error) {
	instance, _ := w.Account.EC2.Instance(id)
	remove := func() error { return w.Account.AutoScaling.Terminate(id, true) }
	// An instance in Standby has had a replacement launched, even if its machine has died since.
	replacing := slices.ContainsFunc(slices.Collect(w.Account.AutoScaling.Instances(instance.Group)), func(i account.Instance) bool {
		return fleet.State(i.State).InStandby()
	})
	if w.group(instance.Group).extra(w.Account) == 0 && !replacing {
		return w.Outside(instance.Group, remove)
	}
	w.stir()
	w.promises.OutsideRemovesSurge(instance.Group, func() { err = remove() })
	return err
}

// grow adds a node, unless the one that it takes as a pattern has a taint that it would copy.
func (a *autoscaler) grow(group string) {
	copied := func(taint corev1.Taint) bool {
		return !strings.HasPrefix(taint.Key, "status-taint.cluster-autoscaler.kubernetes.io/")
	}
	sizes, _ := a.Account.AutoScaling.Group(group)
	for instance := range a.Account.AutoScaling.Instances(group) {
		if a.Cluster.Usable(instance.ID) {
			if sizes.Desired < sizes.Max && !slices.ContainsFunc(a.Cluster.Node(instance.ID).Spec.Taints, copied) {
				must(a.Outside(group, func() error { return a.Account.AutoScaling.SetDesired(group, sizes.Desired+1) }))
			}
			return
		}
	}
}
