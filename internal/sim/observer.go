package sim

import (
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/sim/account"
	"github.com/noderoll/noderoll/internal/sim/clock"
	"github.com/noderoll/noderoll/internal/sim/kubernetes"
	"github.com/noderoll/noderoll/internal/sim/promises"
)

// observer passes each change in the account or the cluster on to the parts that follow such changes.
type observer struct {
	clock    *clock.Clock
	account  *account.Account
	cluster  *kubernetes.Cluster
	groups   groupList
	machines *machines
	endings  *endings
	promises *promises.Checker
	measures *measures
	bus      *bus
}

// install makes the observer the listener of the account and the cluster.
func (o *observer) install() {
	o.account.On = account.Listeners{
		Launched:     o.launched,
		Terminating:  o.terminating,
		Moved:        o.moved,
		ShuttingDown: o.shuttingDown,
		Gone:         func(instance account.Instance) { o.cluster.Remove(instance.ID) },
	}
	o.cluster.OnNode = func(id string) {
		instance, _ := o.account.EC2.Instance(id)
		if g := o.groups.find(instance.Group); g != nil && g.targets != nil {
			g.targets.follow(id)
		}
	}
	o.cluster.OnPodReady = o.promises.PodReady
	o.cluster.OnReady = func(workload kubernetes.Workload) {
		o.measures.noteReadiness()
		o.measures.downtime.observe(workload, o.clock.Now())
		o.promises.ReadyChanged(workload)
	}
}

func (o *observer) launched(instance account.Instance) {
	g, inCluster := o.groups.find(instance.Group), o.groups.extra()
	o.measures.noteLaunch(g.beyond(o.promises.OwnerDesired(g.Name)), inCluster)
	onlyExtra := g.beyond(g.ownersDesired+instance.Weight) == 0
	if inCluster > 0 && inCluster == g.extra() && onlyExtra {
		o.promises.SurgeBegan()
	}
	o.measures.noteExtraTime()
	o.machines.boot(instance)
}

func (o *observer) moved(instance account.Instance) {
	if hook := o.groups.find(instance.Group).LifecycleHook; hook != nil && fleet.State(instance.State) == fleet.Hooked {
		o.endings.noteHold(instance.ID, hook.Heartbeat.Duration)
		o.bus.stir()
	}
}

func (o *observer) terminating(instance account.Instance) {
	o.measures.noteTermination(instance)
	switch ending := instance.Ending; {
	case ending.AccessKeyID == account.Outsider, ending.Reason == account.Lost, ending.Reason == account.FailedHealth:
		o.promises.Lost(instance.ID)
	case ending.AccessKeyID != "":
		o.promises.Terminating(instance.ID, promises.Call)
	case ending.Reason == account.ScaledIn:
		o.promises.Terminating(instance.ID, promises.ScaleIn)
	case ending.Reason == account.Rebalanced:
		o.promises.Terminating(instance.ID, promises.Rebalance)
	}
}

func (o *observer) shuttingDown(instance account.Instance) {
	o.measures.noteExtraTime()
	if hook, hooked := o.endings.holds[instance.ID]; hooked && instance.Ending.Reason != account.Lost {
		o.promises.Released(instance.ID, hook.until)
	}
	hasRequests := o.account.ELB.GetsRequests(instance.ID) || o.clock.Now().Before(instance.RequestsEnd)
	o.promises.ShuttingDown(instance.ID, instance.Serving && hasRequests && instance.Ending.Reason != account.Lost)
	o.measures.podsKilled += len(o.cluster.PowerOff(instance.ID))
}
