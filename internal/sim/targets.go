package sim

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/sim/account"
	"github.com/noderoll/noderoll/internal/sim/clock"
	"github.com/noderoll/noderoll/internal/sim/kubernetes"
	"github.com/noderoll/noderoll/internal/sim/promises"
)

// How load balancers follow a node.
const (
	// healthyAfter runs from a node being Ready to its target passing health checks.
	healthyAfter = 20 * time.Second
	// controllerDelay runs from a change to a node to the controller registering or deregistering it.
	controllerDelay = 2 * time.Second
	// reconcileTime is what the controller takes for each target group, and so uses half of ELB's quota.
	reconcileTime = 200 * time.Millisecond
)

// targets keeps the targets of one group's load balancer in step with their nodes.
type targets struct {
	account *account.Account
	cluster *kubernetes.Cluster
	clock   *clock.Clock
	images  *imageCatalog
	group   *group
	quotas  *quotas
	// registered holds what the controller last did, by target group and instance.
	registered map[[2]string]bool
	// stale holds, by target group, the instances whose nodes have changed since the controller last looked. queue has
	// those target groups in the order of the next looks.
	stale map[string][]string
	queue []string
	// faults counts the events that are making an instance fail its health check.
	faults map[string]int
}

// start has a controller register the first instances.
func (t *targets) start() {
	t.registered, t.stale, t.faults = map[[2]string]bool{}, map[string][]string{}, map[string]int{}
	if t.group.controlled() {
		for _, id := range t.group.first {
			for _, balancer := range t.group.balancers {
				t.register(balancer, id, true)
			}
		}
	}
}

func (t *targets) follow(id string) {
	t.checkHealth(id)
	if !t.group.controlled() {
		return
	}
	if len(t.queue) == 0 {
		t.clock.After(controllerDelay, t.reconcile)
	}
	for _, balancer := range t.group.balancers {
		if len(t.stale[balancer]) == 0 {
			t.queue = append(t.queue, balancer)
		}
		t.stale[balancer] = lists.With(t.stale[balancer], id)
	}
}

// reconcile brings the next target group up to date. That takes a read from the quota that noderoll uses too.
func (t *targets) reconcile() {
	balancer := t.queue[0]
	if t.quotas.admitOther(t.quotas.targetGroups(), t.clock.Now()) {
		for _, id := range t.stale[balancer] {
			t.register(balancer, id, t.wanted(id))
		}
		t.queue, t.stale[balancer] = t.queue[1:], nil
	}
	if len(t.queue) > 0 {
		t.clock.After(reconcileTime, t.reconcile)
	}
}

func (t *targets) register(balancer, id string, wanted bool) {
	key := [2]string{balancer, id}
	switch {
	case wanted == t.registered[key]:
	case wanted:
		must(t.account.ELB.RegisterTarget(balancer, id))
	default:
		must(t.account.ELB.DeregisterTarget(balancer, id))
	}
	t.registered[key] = wanted
}

func (t *targets) wanted(id string) bool {
	node := t.cluster.Node(id)
	if !promises.IsReady(node) {
		return false
	}
	excluded, labelled := node.Labels[corev1.LabelNodeExcludeBalancers]
	return !labelled || excluded == "false"
}

// fail makes an instance fail its health check until the result is called.
func (t *targets) fail(id string) (mend func()) {
	t.faults[id]++
	t.checkHealth(id)
	return func() {
		t.faults[id]--
		t.checkHealth(id)
	}
}

func (t *targets) checkHealth(id string) {
	instance, _ := t.account.EC2.Instance(id)
	switch {
	case instance.Serving == t.passes(instance):
	case instance.Serving:
		must(t.account.ELB.SetServing(id, false))
	default:
		t.clock.After(healthyAfter, func() { must(t.account.ELB.SetServing(id, t.passes(instance))) })
	}
}

func (t *targets) passes(instance account.Instance) bool {
	return promises.IsReady(t.cluster.Node(instance.ID)) &&
		t.faults[instance.ID] == 0 && !t.images.behaviours[instance.ImageID].FailsHealthCheck
}
