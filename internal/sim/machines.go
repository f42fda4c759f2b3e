package sim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/noderoll/noderoll/internal/sim/account"
	"github.com/noderoll/noderoll/internal/sim/apps"
	"github.com/noderoll/noderoll/internal/sim/kubernetes"
	"github.com/noderoll/noderoll/internal/sim/promises"
	"github.com/noderoll/noderoll/internal/sim/scenario"
)

func (w *World) buildCluster() (err error) {
	config := kubernetes.Config{
		Clock: w.clock, Seed: w.options.Seed, Role: &w.stack.role, PageSize: w.scenario.Account.PageSize,
		Apps: w.scenario.Apps, Objects: w.scenario.Objects(),
	}
	for _, g := range w.groups {
		for instance := range w.Account.AutoScaling.Instances(g.Name) {
			if first, copied := g.copied[instance.ID]; !copied || first.Node != nil {
				config.Nodes = append(config.Nodes, w.machine(instance))
			}
		}
	}
	w.Cluster, err = kubernetes.New(config)
	if err != nil {
		return err
	}
	return checkBrokenApps(w.scenario, w.Cluster.Workloads())
}

// checkBrokenApps refuses a misspelt name in breaksOnly, which would make a bad image a good one.
func checkBrokenApps(s scenario.Scenario, workloads []kubernetes.Workload) error {
	deployed, named := slices.Clone(s.Apps), []string{}
	for _, g := range s.Groups {
		named = append(named, g.NewImage.BreaksOnly...)
	}
	for _, event := range s.Events {
		if image := cmp.Or(event.NewVersion, event.Release); image != nil {
			named = append(named, image.BreaksOnly...)
		}
		if event.AddApp != nil {
			deployed = append(deployed, *event.AddApp)
		}
	}
	known := map[string]bool{}
	for _, workload := range workloads {
		known[workload.Name] = true
	}
	for _, app := range deployed {
		known[app.Name] = true
		for _, workload := range app.Workloads() {
			known[workload.Name] = true
		}
	}
	if i := slices.IndexFunc(named, func(name string) bool { return !known[name] }); i >= 0 {
		return fmt.Errorf("breaksOnly names %.60q, and no app or workload has that name", named[i])
	}
	return nil
}

func (w *World) machine(instance account.Instance) kubernetes.Machine {
	g, image := w.group(instance.Group), w.images[instance.ImageID]
	allocatable := g.Allocatable()
	maps.Copy(allocatable, image.Allocatable())
	if instance.Type == secondType && g.Weights != nil {
		first := apps.Node{Allocatable: allocatable}.Object().Status.Allocatable
		for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
			amount := first[name]
			allocatable[name] = *resource.NewMilliQuantity(amount.MilliValue()*int64(g.Weights[1])/int64(g.Weights[0]), amount.Format)
		}
	}
	if late := image.LateResource; late != nil {
		delete(allocatable, late.Name)
	}
	machine := kubernetes.Machine{
		Node: apps.Node{
			InstanceID: instance.ID, Name: instance.PrivateDNSName, Zone: instance.Zone, Labels: g.Labels,
			Allocatable: allocatable, KubeletVersion: image.KubeletVersion,
		},
		BreaksApps: image.BreaksApps, BreaksDaemonSets: image.BreaksDaemonSets,
		BreaksOnly: image.BreaksOnly, BreaksAfter: image.BreaksAfter.Duration,
	}
	if g.Copy != nil {
		machine.Node, machine.Dead = g.copiedNode(instance)
	}
	if taint := image.StartupTaint; taint != nil {
		machine.StartupTaints = []corev1.Taint{{Key: taint.Key, Effect: corev1.TaintEffectNoSchedule}}
	}
	return machine
}

// watchMachines makes the cluster follow the account's instances, and the load balancers follow the cluster.
func (w *World) watchMachines() {
	w.Account.On = account.Listeners{
		Launched: func(instance account.Instance) {
			w.measureLaunch(instance)
			w.measureExtraTime()
			w.boot(instance)
		},
		Terminating: w.terminating,
		Moved:       w.moved,
		ShuttingDown: func(instance account.Instance) {
			w.measureExtraTime()
			w.shuttingDown(instance)
		},
		Gone: func(instance account.Instance) { w.Cluster.Remove(instance.ID) },
	}
	for _, g := range w.groups {
		if g.LoadBalancer != nil {
			g.targets = newTargets(w, g)
		}
	}
	w.Cluster.OnNode = func(id string) {
		instance, _ := w.Account.EC2.Instance(id)
		if g := w.group(instance.Group); g != nil && g.targets != nil {
			g.targets.follow(id)
		}
	}
	w.Cluster.OnPodReady = w.promises.PodReady
	w.Cluster.OnReady = func(workload kubernetes.Workload) {
		w.measureReadiness()
		w.measures.downtime.observe(workload, w.Now())
		w.promises.ReadyChanged(workload)
	}
}

func (w *World) boot(instance account.Instance) {
	g, image := w.group(instance.Group), w.images[instance.ImageID]
	readyAfter, joins := g.boots.next()
	if image.NeverJoins || !joins {
		return
	}
	w.clock.After(g.Boot.Registers.Duration, func() {
		if now, _ := w.Account.EC2.Instance(instance.ID); now.Alive() {
			w.Cluster.Register(w.machine(instance))
		}
	})
	if !image.NeverReady {
		w.clock.After(readyAfter, func() { w.becomeReady(instance.ID, image) })
	}
}

func (w *World) becomeReady(id string, image scenario.Image) {
	w.Cluster.SetReady(id, true)
	if taint := image.StartupTaint; taint != nil {
		w.clock.After(taint.For.Duration, func() { w.Cluster.RemoveTaint(id, taint.Key) })
	}
	if label := image.LateLabel; label != nil {
		w.clock.After(label.After.Duration, func() { w.Cluster.SetLabel(id, label.Key, label.Value) })
	}
	if late := image.LateResource; late != nil {
		w.clock.After(late.After.Duration, func() { w.Cluster.SetAllocatable(id, late.Name, late.Quantity()) })
	}
}

func (w *World) terminating(instance account.Instance) {
	w.measureTermination(instance)
	switch ending := instance.Ending; {
	case ending.AccessKeyID == account.Outsider, ending.Reason == account.Lost, ending.Reason == account.FailedHealth:
		w.promises.Lost(instance.ID)
	case ending.AccessKeyID != "":
		w.promises.Terminating(instance.ID, promises.Call)
	case ending.Reason == account.ScaledIn:
		w.promises.Terminating(instance.ID, promises.ScaleIn)
	case ending.Reason == account.Rebalanced:
		w.promises.Terminating(instance.ID, promises.Rebalance)
	}
}
