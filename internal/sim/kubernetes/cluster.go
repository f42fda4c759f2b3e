// Package kubernetes simulates a cluster behind the API that client-go speaks: API server, scheduler, controllers and
// kubelets. It runs on a virtual clock that it never advances itself, and one seed gives one history.
package kubernetes

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"

	"github.com/noderoll/noderoll/internal/sim/apps"
	"github.com/noderoll/noderoll/internal/sim/clock"
)

// Config is a cluster as it stands when the simulation starts.
type Config struct {
	Clock *clock.Clock
	Seed  uint64
	// Role is all that API callers may do. Without one they may do anything.
	Role  *rbacv1.ClusterRole
	Nodes []Machine
	Apps  []apps.App
	// Objects are applied together with those of Apps. Their quotas take effect once the first pods exist.
	Objects []apps.Object
	// PageSize, if set, cuts every page to that many results.
	PageSize int
}

// Cluster is an http.Handler and an http.RoundTripper. It is not safe for concurrent use.
// Its methods know a node by its instance ID, and do nothing for an instance that has no node.
type Cluster struct {
	// Before sees each request first, and may advance the clock. It refuses one by returning a status other than 0.
	Before func(Request) int
	// After sees each request once it is answered.
	After func(Request, Response)
	// OnNode is told when a node appears or goes, and when its object or its usability changes.
	OnNode func(instanceID string)
	// OnReady is told when a workload's Ready or wanted count changes.
	OnReady func(Workload)
	// OnPodReady is told when a pod has become Ready.
	OnPodReady func(Pod)

	*timeline
	random    *rand.Rand
	store     *store
	server    *server
	scheduler *scheduler
	storage   *storage
	index     *podIndex

	nodes      []*node
	firstNodes []*node
	byInstance map[string]*node
	byName     map[string]*node
	topologies []*topology

	// applied are the objects that later ones may refer to or collide with.
	applied    []apps.Object
	workloads  []*workload
	perNode    []*daemonSetController
	operated   []*workload
	byWorkload map[key]*workload
	notStarted map[*pod]bool
	totals     Count
	deletions  int

	budgets map[key]*budget
	// quotas are by namespace.
	quotas          map[string][]*quota
	priorityClasses map[string]*schedulingv1.PriorityClass
}

// New returns a cluster whose nodes have long been Ready and whose pods, where they fit, have long been running.
func New(config Config) (*Cluster, error) {
	if err := apps.Validate(config.Apps, len(config.Nodes)); err != nil {
		return nil, err
	}
	objects := append(apps.Objects(config.Apps...), config.Objects...)
	age := time.Hour
	for _, object := range objects {
		age = max(age, time.Hour+object.Behaviour.StartTime())
	}
	c := newCluster(config)
	c.past = clock.New(config.Clock.Now().Add(-age))
	for _, class := range apps.SystemPriorityClasses() {
		c.addPriorityClass(class)
	}
	for _, machine := range config.Nodes {
		c.Register(machine)
		c.SetReady(machine.InstanceID, true)
	}
	c.firstNodes = slices.Clone(c.nodes)
	if err := c.apply(objects, c.settle); err != nil {
		return nil, err
	}
	c.past.Advance(0)
	for _, machine := range config.Nodes {
		c.SetReady(machine.InstanceID, !machine.Dead)
	}
	c.past.Advance(0)
	c.past, c.deletions = nil, 0
	// A real node may be overdrawn, as after it has lost a device.
	copied := slices.ContainsFunc(objects, func(o apps.Object) bool { return len(o.FirstPods) > 0 })
	for i, n := range c.nodes {
		if !copied && !n.used.fits(&resources{}, &n.allocatable) {
			return nil, fmt.Errorf("the pods placed on node %d request more than the node offers; move some", i)
		}
	}
	return c, nil
}

func newCluster(config Config) *Cluster {
	c := &Cluster{
		timeline:        &timeline{clock: config.Clock},
		random:          rand.New(rand.NewPCG(config.Seed, 0)),
		index:           newPodIndex(),
		byInstance:      map[string]*node{},
		byName:          map[string]*node{},
		byWorkload:      map[key]*workload{},
		notStarted:      map[*pod]bool{},
		budgets:         map[key]*budget{},
		quotas:          map[string][]*quota{},
		priorityClasses: map[string]*schedulingv1.PriorityClass{},
	}
	c.store, c.storage, c.scheduler = newStore(c.timeline), newStorage(c), &scheduler{cluster: c}
	c.server = &server{cluster: c, store: c.store, access: newAccess(config.Role), pageSize: config.PageSize}
	return c
}

// settle starts the first workloads one by one. Pods with no choice of node go first, placeholders last, and large
// pods before small ones, so that a nearly full cluster still packs.
func (c *Cluster) settle(workloads []*workload) {
	slices.SortStableFunc(workloads, func(a, b *workload) int {
		first, second := a.packing(), b.packing()
		return slices.Compare(first[:], second[:])
	})
	c.past.Advance(0)
	for _, w := range workloads {
		w.start()
		// The scheduler waits until every first pod has taken its room.
		if len(w.firstPods) == 0 {
			c.past.Advance(0)
		}
	}
}

// packing is the workload's place in the order of settle.
func (w *workload) packing() [3]int64 {
	spec := &w.template.Spec
	affinity := cmp.Or(spec.Affinity, &corev1.Affinity{})
	var freedom int64
	switch {
	case w.kind.PerNode():
	case w.behaviour.Node != nil || len(w.firstPods) > 0:
		freedom = 1
	case len(spec.NodeSelector) > 0 || affinity.NodeAffinity != nil || affinity.PodAntiAffinity != nil:
		freedom = 2
	default:
		freedom = 3
	}
	priority := w.cluster.priorityClass(spec.PriorityClassName).Value
	return [3]int64{freedom, -int64(min(priority, 0)), -requestsOf(spec, nil).milliCPU}
}

// Totals counts the pods of all workloads but those with one on each node.
func (c *Cluster) Totals() Count { return c.totals }

// Deletions is how many of the pods that Pods would list have been evicted, preempted or deleted.
func (c *Cluster) Deletions() int { return c.deletions }

// Events are those that API callers have created, oldest first.
func (c *Cluster) Events() []corev1.Event { return c.server.events }

// suffix draws the kind of string that Kubernetes puts at the end of generated names.
func (c *Cluster) suffix(length int) string {
	const alphabet = "bcdfghjklmnpqrstvwxz2456789"
	letters := make([]byte, length)
	for i := range letters {
		letters[i] = alphabet[c.random.IntN(len(alphabet))]
	}
	return string(letters)
}

func count(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

func addTo[K comparable](counts map[K]int, at K, amount int) {
	total := counts[at] + amount
	if total == 0 {
		delete(counts, at)
		return
	}
	counts[at] = total
}

func without[T comparable](list []T, item T) []T {
	return slices.DeleteFunc(list, func(other T) bool { return other == item })
}
