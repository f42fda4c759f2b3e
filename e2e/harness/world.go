//go:build e2e

// Package harness runs the built noderoll against a real Kubernetes control plane and a simulated AWS account, in real
// time and on loopback only. It needs Linux, and the tools of .ci/tools on PATH.
package harness

import (
	"cmp"
	"maps"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/noderoll/noderoll/internal/sim/account"
	"github.com/noderoll/noderoll/internal/sim/apps"
	"github.com/noderoll/noderoll/internal/sim/clock"
	"github.com/noderoll/noderoll/internal/strictyaml"
)

// The names of the one cluster, and of its group unless the options name several.
const (
	ClusterName = "e2e"
	Group       = "workers"
)

// Boot says how long instances take. Register and Ready count from launch.
type Boot struct {
	React, InService, Register, Shutdown time.Duration
	// Ready is the median of a log-normal time with the given Sigma, which is never below Earliest.
	Ready, Earliest time.Duration
	Sigma           float64
	// Call is how long each call to AWS takes.
	Call time.Duration
}

// Quick is for tests, and Typical is what the simulator assumes of an EKS node.
var (
	Quick = Boot{
		React: time.Second / 2, InService: time.Second, Register: 2 * time.Second, Shutdown: time.Second,
		Ready: 3 * time.Second,
	}
	Typical = Boot{
		React: 5 * time.Second, InService: 15 * time.Second, Register: 40 * time.Second, Shutdown: 30 * time.Second,
		Ready: 75 * time.Second, Earliest: 45 * time.Second, Sigma: 0.25,
	}
)

// Options describe a group whose instances are all on template version 1 when version 2 appears.
type Options struct {
	Nodes int
	// Groups take the place of Nodes and the one group.
	Groups []GroupOptions
	// Min is the group's minimum size, which defaults to Nodes. Its maximum is Nodes.
	Min *int
	// Zones default to three.
	Zones []string
	// Apps is a YAML document with a scenario's apps key. Every pod must fit. A volume needs a StatefulSet of one
	// replica on a given node.
	Apps string
	// Manifest has more objects. Each workload's pods need the label app, and take ManifestTimes.
	Manifest string
	// OtherGroup adds a tainted node that is in no group of the account. Even a crashLoop app works there.
	OtherGroup bool
	// Operators start once the apps run.
	Operators []Operator
	// Boot defaults to Quick.
	Boot Boot
	// Allocatable overrides what a first node offers.
	Allocatable corev1.ResourceList
	// NewImage says how the nth instance launched differs from the first ones, counting from 0.
	NewImage func(n int) Machine
	// Tags go on the group, beside the cluster's.
	Tags map[string]string
}

// GroupOptions describe one of several groups.
type GroupOptions struct {
	Name  string
	Nodes int
	// Labels go on its nodes.
	Labels map[string]string
}

// ManifestTimes are long enough for a Deployment that stops its pod first to be seen without one.
var ManifestTimes = apps.Behaviour{StartSeconds: 2, StopSeconds: 1}

// Machine is what an instance does once launched. The zero value joins as a first node did.
type Machine struct {
	NeverJoins     bool
	KubeletVersion string
	// Allocatable replaces that of the options. Late is offered as well, LateBy after the node is Ready.
	Allocatable, Late corev1.ResourceList
	LateBy            time.Duration
	// Breaks is asked as each pod starts, from any goroutine, whether the app crashes on this node.
	Breaks func(app string) bool
}

// Every makes all launches alike.
func Every(machine Machine) func(int) Machine { return func(int) Machine { return machine } }

// World is a cluster and the account that its nodes live in.
type World struct {
	*ControlPlane
	// First are the instances that the group began with.
	First []account.Instance
	// Apps are those of the options, as read.
	Apps []apps.App

	options  Options
	kubelet  *kubelet
	watch    *podWatch
	endpoint string
	home     string
	before   map[string]astypes.AutoScalingGroup

	// lock guards the rest.
	lock    sync.Mutex
	clock   *clock.Clock
	account *account.Account
	random  *rand.Rand
	history History
}

// Start returns once every pod runs. Everything stops when the test ends.
func Start(t testing.TB, options Options) *World {
	t.Helper()
	var file struct {
		Apps []apps.App `json:"apps"`
	}
	must(t, strictyaml.Decode("apps", []byte(options.Apps), &file))
	if options.Groups == nil {
		options.Groups = []GroupOptions{{Name: Group, Nodes: options.Nodes}}
	}
	must(t, apps.Validate(file.Apps, options.Groups[0].Nodes))
	var workloads []apps.Workload
	for _, app := range file.Apps {
		workloads = append(workloads, app.Workloads()...)
	}
	options.Boot = cmp.Or(options.Boot, Quick)

	w := &World{
		ControlPlane: startControlPlane(t), Apps: file.Apps, options: options, home: t.TempDir(),
		clock: clock.New(time.Now()), random: rand.New(rand.NewPCG(1, 1)),
	}
	manifest := decode(t, options.Manifest)
	all := slices.Concat(workloads, workloadsOf(manifest))
	for _, operator := range options.Operators {
		all = append(all, operator.workload())
	}
	w.kubelet = startKubelet(t, w.Admin, all)
	w.watch = watchPods(t, w.Admin)
	w.createNamespaces()
	w.createGroups()
	for _, instance := range w.First {
		node := w.nodeOf(instance)
		node.Allocatable = options.Allocatable
		w.kubelet.register(node)
		w.kubelet.setReadySince(instance.PrivateDNSName, instance.Launched.Add(options.Boot.Ready))
	}
	if options.OtherGroup {
		w.kubelet.register(otherGroupsNode)
		w.kubelet.setReady(otherGroupsNode.Name)
	}
	w.awaitUnmarkedNodes()
	for _, workload := range workloads {
		w.deploy(workload)
	}
	w.Create(manifest...)
	for _, operator := range options.Operators {
		w.operate(operator)
	}
	w.AwaitWorkloads()
	w.kubelet.settled.Store(true)
	w.beginWatching()
	w.serveAccount()
	return w
}

// WithAccount gives do the account to itself, at the present time.
func (w *World) WithAccount(do func(*account.Account)) {
	w.lock.Lock()
	defer w.lock.Unlock()
	w.clock.AdvanceTo(time.Now())
	do(w.account)
}

func (w *World) createGroups() {
	a := account.New(account.Options{Clock: w.clock, Seed: 1})
	boot := w.options.Boot
	a.Timings.React, a.Timings.InService, a.Timings.Shutdown = boot.React, boot.InService, boot.Shutdown
	old, patched := a.Images.Put(account.Image{Name: "old"}), a.Images.Put(account.Image{Name: "new"})
	tags := map[string]string{"kubernetes.io/cluster/" + ClusterName: "owned"}
	maps.Copy(tags, w.options.Tags)
	w.before = map[string]astypes.AutoScalingGroup{}
	for _, g := range w.options.Groups {
		_, err := a.LaunchTemplates.Create(g.Name, account.TemplateData{ImageID: old, InstanceType: "m6i.2xlarge"})
		must(w.t, err)
		must(w.t, a.AutoScaling.CreateGroup(account.GroupSpec{
			Name: g.Name, Min: ptr.Deref(w.options.Min, g.Nodes), Max: g.Nodes, Desired: g.Nodes, Tags: tags,
			Zones: w.options.Zones, Template: g.Name, Version: "$Latest",
			Running: []account.Running{{Count: g.Nodes, Age: 24 * time.Hour}},
		}))
		_, err = a.LaunchTemplates.AddVersion(g.Name, account.TemplateData{ImageID: patched})
		must(w.t, err)
		w.First, w.before[g.Name] = slices.AppendSeq(w.First, a.AutoScaling.Instances(g.Name)), settings(a, g.Name)
	}

	a.On = account.Listeners{
		Launched: w.boot, ShuttingDown: w.witnessShutdown,
		Gone: func(instance account.Instance) { w.kubelet.deregister(instance.PrivateDNSName) },
	}
	a.After = w.witnessCall
	w.account = a
}

func (w *World) boot(instance account.Instance) {
	var machine Machine
	if w.options.NewImage != nil {
		machine = w.options.NewImage(len(w.history.Launched))
	}
	if w.witnessLaunch(instance); machine.NeverJoins {
		return
	}
	node := w.nodeOf(instance)
	node.KubeletVersion, node.Allocatable = machine.KubeletVersion, machine.Allocatable
	if node.Allocatable == nil {
		node.Allocatable = w.options.Allocatable
	}
	w.kubelet.breaks.Store(node.Name, machine.Breaks)
	ifAliveAfter := func(delay time.Duration, do func()) {
		w.clock.After(delay, func() {
			if now, _ := w.account.EC2.Instance(instance.ID); now.Alive() {
				do()
			}
		})
	}
	boot := w.options.Boot
	ready := max(boot.Earliest, time.Duration(float64(boot.Ready)*math.Exp(boot.Sigma*w.random.NormFloat64())))
	ifAliveAfter(boot.Register, func() { w.kubelet.register(node) })
	ifAliveAfter(ready, func() {
		w.kubelet.setReady(node.Name)
		inBackground(w.t, w.account.ELB.SetServing(instance.ID, true))
	})
	if machine.Late != nil {
		ifAliveAfter(ready+machine.LateBy, func() { w.kubelet.offer(node.Name, machine.Late) })
	}
}

// Silence makes an instance's kubelet stop answering for good, while EC2 still counts the instance as healthy.
func (w *World) Silence(id string) {
	w.WithAccount(func(a *account.Account) {
		instance, _ := a.EC2.Instance(id)
		w.kubelet.die(instance.PrivateDNSName)
	})
}

// repeat calls do at each interval until the test ends.
func (w *World) repeat(interval time.Duration, do func()) {
	w.kubelet.tasks.Go(func() {
		for w.kubelet.sleepUntil(time.Now().Add(interval)) {
			do()
		}
	})
}

func (w *World) serveAccount() {
	server := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
		time.Sleep(w.options.Boot.Call)
		w.WithAccount(func(a *account.Account) { a.ServeHTTP(response, request) })
	}))
	w.endpoint = server.URL
	w.t.Cleanup(server.Close)
	w.repeat(50*time.Millisecond, func() { w.WithAccount(func(*account.Account) {}) })
}

func (w *World) nodeOf(instance account.Instance) apps.Node {
	labels := map[string]string{apps.TopoLVMLabel: instance.PrivateDNSName}
	for _, g := range w.options.Groups {
		if g.Name == instance.Group {
			maps.Copy(labels, g.Labels)
		}
	}
	return apps.Node{InstanceID: instance.ID, Name: instance.PrivateDNSName, Zone: instance.Zone, Labels: labels}
}
