package sim

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/noderoll/noderoll/internal/sim/account"
	"github.com/noderoll/noderoll/internal/sim/clock"
	"github.com/noderoll/noderoll/internal/sim/kubernetes"
)

const (
	autoscalerInterval = 10 * time.Second
	// unregisteredFor is how long the autoscaler lets an instance go without a node.
	unregisteredFor = 15 * time.Minute
)

// autoscaler models what cluster-autoscaler does that bears on a rotation. Like the real one, the model takes an
// instance in Standby for an ordinary member, and removes with a decrement.
type autoscaler struct {
	clock    *clock.Clock
	account  *account.Account
	cluster  *kubernetes.Cluster
	groups   groupList
	outsider *outsider
	idleFor  time.Duration

	idleSince map[string]time.Time
	// protected holds the instances that have ever been seen with the annotation against a scale-down.
	protected map[string]bool
	// pending is set if the last look found pods with no node.
	pending bool
}

func (a *autoscaler) look() {
	a.clock.After(autoscalerInterval, a.look)
	placed, booting := 0, false
	for _, g := range a.groups {
		for _, instance := range slices.Collect(a.account.AutoScaling.Instances(g.Name)) {
			if !staying(instance) {
				continue
			}
			booting = booting ||
				!a.cluster.Usable(instance.ID) && a.clock.Now().Sub(instance.Launched) < unregisteredFor
			placed += a.cluster.PodCount(instance.ID)
			a.removeIfIdle(instance)
		}
	}
	pending := placed < a.cluster.Totals().Wanted && !booting
	if pending && a.pending {
		a.grow(a.groups[0].Name)
		pending = false
	}
	a.pending = pending
}

func (a *autoscaler) removeIfIdle(instance account.Instance) {
	node := a.cluster.Node(instance.ID)
	protected := node != nil && node.Annotations["cluster-autoscaler.kubernetes.io/scale-down-disabled"] == "true"
	a.protected[instance.ID] = a.protected[instance.ID] || protected
	idle := node != nil && a.cluster.PodCount(instance.ID) == 0 && !protected
	if _, known := a.idleSince[instance.ID]; !idle || !known {
		a.idleSince[instance.ID] = a.clock.Now()
	}
	due := a.clock.Now().Sub(a.idleSince[instance.ID]) >= a.idleFor ||
		node == nil && a.clock.Now().Sub(instance.Launched) >= unregisteredFor
	if sizes, _ := a.account.AutoScaling.Group(instance.Group); !due || sizes.Desired <= sizes.Min {
		return
	}
	// A refusal, while the instance enters Standby for instance, is tried again at the next look.
	if node == nil || !a.protected[instance.ID] && a.groups.find(instance.Group).isExtra(instance) {
		_ = a.outsider.removeUnused(instance.ID)
		return
	}
	a.outsider.scaleDown(instance)
}

// grow adds a node, unless the node that serves as the pattern has a taint that the autoscaler would copy.
func (a *autoscaler) grow(group string) {
	copied := func(taint corev1.Taint) bool {
		return !strings.HasPrefix(taint.Key, "status-taint.cluster-autoscaler.kubernetes.io/")
	}
	sizes, _ := a.account.AutoScaling.Group(group)
	for instance := range a.account.AutoScaling.Instances(group) {
		if a.cluster.Usable(instance.ID) {
			if sizes.Desired < sizes.Max && !slices.ContainsFunc(a.cluster.Node(instance.ID).Spec.Taints, copied) {
				must(a.outsider.do(group, func() error {
					return a.account.AutoScaling.SetDesired(group, sizes.Desired+1)
				}))
			}
			return
		}
	}
}
