package sim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/noderoll/noderoll/internal/sim/account"
	"github.com/noderoll/noderoll/internal/sim/apps"
	"github.com/noderoll/noderoll/internal/sim/clock"
	"github.com/noderoll/noderoll/internal/sim/kubernetes"
	"github.com/noderoll/noderoll/internal/sim/scenario"
)

// machines turns the account's instances into the cluster's nodes.
type machines struct {
	clock   *clock.Clock
	account *account.Account
	cluster *kubernetes.Cluster
	groups  groupList
	images  *imageCatalog
}

// buildCluster makes the cluster, with a node for each of the first instances.
func (m *machines) buildCluster(s scenario.Scenario, seed uint64, role *rbacv1.ClusterRole) (err error) {
	config := kubernetes.Config{
		Clock: m.clock, Seed: seed, Role: role, PageSize: s.Account.PageSize,
		Apps: s.Apps, Objects: s.Objects(),
	}
	for _, g := range m.groups {
		for instance := range m.account.AutoScaling.Instances(g.Name) {
			if first, copied := g.copied[instance.ID]; !copied || first.Node != nil {
				config.Nodes = append(config.Nodes, m.describe(instance))
			}
		}
	}
	m.cluster, err = kubernetes.New(config)
	if err != nil {
		return err
	}
	return checkBrokenApps(s, m.cluster.Workloads())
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

func (m *machines) describe(instance account.Instance) kubernetes.Machine {
	g, image := m.groups.find(instance.Group), m.images.behaviours[instance.ImageID]
	allocatable := g.Allocatable()
	maps.Copy(allocatable, image.Allocatable())
	if instance.Type == secondType && g.Weights != nil {
		first := apps.Node{Allocatable: allocatable}.Object().Status.Allocatable
		for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
			amount := first[name]
			allocatable[name] = *resource.NewMilliQuantity(amount.MilliValue()*int64(g.Weights[1])/int64(g.Weights[0]),
				amount.Format)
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

func (m *machines) boot(instance account.Instance) {
	g, image := m.groups.find(instance.Group), m.images.behaviours[instance.ImageID]
	readyAfter, joins := g.boots.next()
	if image.NeverJoins || !joins {
		return
	}
	m.clock.After(g.Boot.Registers.Duration, func() {
		if now, _ := m.account.EC2.Instance(instance.ID); now.Alive() {
			m.cluster.Register(m.describe(instance))
		}
	})
	if !image.NeverReady {
		m.clock.After(readyAfter, func() { m.becomeReady(instance.ID, image) })
	}
}

func (m *machines) becomeReady(id string, image scenario.Image) {
	m.cluster.SetReady(id, true)
	if taint := image.StartupTaint; taint != nil {
		m.clock.After(taint.For.Duration, func() { m.cluster.RemoveTaint(id, taint.Key) })
	}
	if label := image.LateLabel; label != nil {
		m.clock.After(label.After.Duration, func() { m.cluster.SetLabel(id, label.Key, label.Value) })
	}
	if late := image.LateResource; late != nil {
		m.clock.After(late.After.Duration, func() { m.cluster.SetAllocatable(id, late.Name, late.Quantity()) })
	}
}
