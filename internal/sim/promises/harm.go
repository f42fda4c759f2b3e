package promises

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/sim/kubernetes"
)

// The promises about workloads.
const (
	// SomewhereToGo: a Ready pod is evicted only if a node that is staying can take its successor.
	SomewhereToGo Promise = "somewhereToGo"
	// WayBack: old nodes are kept until their workloads have run elsewhere, and a failing workload goes back to them.
	WayBack Promise = "wayBack"
	// NoOutage: a Deployment that can start a pod before it stops one always has a Ready pod.
	NoOutage Promise = "noOutage"
	// LocalData: an instance that holds a node-local volume is kept.
	LocalData Promise = "localData"
)

// Machines is the truth that the checks of workloads read. Nothing that noderoll stores or reports is part of it.
type Machines interface {
	Now() time.Time
	// Policy is the one that the group's rotation was asked to follow.
	Policy(group string) policy.Policy
	// Forced reports whether the policy or an operator allows the deletion of what is on an instance.
	Forced(id string) bool
	Instance(id string) Instance
	// Instances lists those of every group that run and are not terminating.
	Instances() []Instance
	// TargetImages are those that the group would launch now, one for each instance type.
	TargetImages(group string) []string
	// NextNode is the node that the instance's replacement would become, once it offers all that it ever will.
	NextNode(id string) *corev1.Node
	// Extra is how many instances the group has beyond its owner's desired capacity.
	Extra(group string) int
	// MayDip reports whether the group's policy lets a node go before its replacement has come.
	MayDip(group string) bool
	// ZonesEven reports whether AZRebalance would leave the group alone.
	ZonesEven(group string) bool
	// Hooked reports whether noderoll's lifecycle hook holds the group's terminations.
	Hooked(group string) bool
	// RestartsWithheld reports whether the cluster's owner has granted noderoll too little to restart a Deployment.
	RestartsWithheld() bool
}

// Instance is the truth about an instance.
type Instance struct {
	ID, Group, Image  string
	Launched          time.Time
	Outdated, Standby bool
	// BreaksApps is set if its image keeps some workload from running.
	BreaksApps bool
	// KubeletTooNew is set if its kubelet's minor version is above the API server's.
	KubeletTooNew bool
	// Ending is set once the instance is terminating, or has had a Spot notice.
	Ending bool
	// Deregistered is set if its group has a load balancer, which no longer sends it new requests. RequestsEnd is
	// when its deregistration delay is over.
	Deregistered bool
	RequestsEnd  time.Time
}

// reporter records a violation in a group.
type reporter func(group string, promise Promise, format string, args ...any)

// judge is what each check of workloads works with.
type judge struct {
	world   Machines
	cluster *kubernetes.Cluster
	report  reporter
}

// placedPod is a pod, its node and its workload as they stood just before a write.
type placedPod struct {
	kubernetes.Pod
	object *corev1.Pod
	on     Instance
	// readyPods is how many its workload had.
	readyPods int
	// targets are the images that its group was launching when it was to leave.
	targets []string
}

func (p placedPod) String() string { return p.Namespace + "/" + p.Name }

// isPlaceholder is true of a pod whose negative priority says that it may be displaced.
func isPlaceholder(pod *corev1.Pod) bool { return pod.Spec.Priority != nil && *pod.Spec.Priority < 0 }

// displaced reports whether the workload has a placeholder with no node.
func displaced(cluster *kubernetes.Cluster, w workload) bool {
	return slices.ContainsFunc(cluster.PodsOf(w.namespace, w.name), func(pod kubernetes.Pod) bool {
		return pod.Instance == "" && isPlaceholder(cluster.PodObject(pod.Namespace, pod.Name))
	})
}

func workloadOf(p kubernetes.Pod) workload { return workload{p.Namespace, p.Workload} }

func compareWorkloads(a, b workload) int {
	return cmp.Or(cmp.Compare(a.namespace, b.namespace), cmp.Compare(a.name, b.name))
}

// find is false for a pod that is leaving already, has no node, or that nothing would start again elsewhere.
func (j judge) find(namespace, name string) (placedPod, bool) {
	pod, found := j.cluster.Pod(namespace, name)
	if !found || pod.Terminating || pod.Instance == "" || pod.Kind.PerNode() {
		return placedPod{}, false
	}
	object := j.cluster.PodObject(namespace, name)
	mayLoseData := object.Annotations[safeToEvict] == "true" || j.world.Forced(pod.Instance)
	// An idle CI runner, say, is started again only if there is work for it.
	idle := object.Spec.RestartPolicy != corev1.RestartPolicyAlways &&
		(object.Annotations[safeToEvict] == "true" || object.Annotations[autoscalerSafeToEvict] == "true")
	if metav1.GetControllerOf(object) == nil || idle ||
		mayLoseData && hasLocalData(j.cluster, pod.Instance, object) {
		return placedPod{}, false
	}
	owner, _ := j.cluster.Workload(namespace, pod.Workload)
	return placedPod{Pod: pod, object: object, on: j.world.Instance(pod.Instance), readyPods: owner.Ready}, true
}

// hasLeft reports whether the pod is terminating or gone.
func (j judge) hasLeft(p placedPod) bool {
	now := j.cluster.PodObject(p.Namespace, p.Name)
	return now == nil || now.UID != p.object.UID || now.DeletionTimestamp != nil
}

// harm hands noderoll's writes to the checks of the promises about workloads.
type harm struct {
	judge
	// raced reports whether an outsider has changed anything too lately for the running handler to have seen it.
	raced func() bool
	// writeOff is told of a Ready pod that was removed, and that its workload cannot be expected to make up for.
	writeOff func(workload)
	room     room
	surge    surge
	wayBack  wayBack
	outages  outages
}

func newHarm(j judge, raced func() bool, writeOff func(workload)) *harm {
	return &harm{
		judge: j, raced: raced, writeOff: writeOff,
		room: newRoom(j), surge: newSurge(j), wayBack: newWayBack(j),
		outages: newOutages(j),
	}
}

func (h *harm) invoking() {
	h.room.invoking()
	h.wayBack.invoking()
}

// clusterWrite is told before a rotation's write to the cluster. Call the result if the write is accepted.
func (h *harm) clusterWrite(request kubernetes.Request) (accepted func()) {
	switch request.Resource {
	case "pods":
		pod, _ := h.cluster.Pod(request.Namespace, request.Name)
		_, expected := h.find(request.Namespace, request.Name)
		if pod.Ready && !pod.Terminating && !expected {
			return func() { h.writeOff(workloadOf(pod)) }
		}
		return h.removing(request, h.judgeRemoval)
	case "deployments":
		return h.patchingDeployment(workload{request.Namespace, request.Name})
	case "nodes":
		id := h.cluster.InstanceOf(request.Name)
		before := h.cluster.Node(id)
		return func() {
			if before != nil && !before.Spec.Unschedulable && h.cluster.Node(id).Spec.Unschedulable {
				h.wayBack.cordoned(id)
			} else if before != nil && before.Spec.Unschedulable && !h.cluster.Node(id).Spec.Unschedulable {
				h.wayBack.reopened(id)
			}
		}
	}
	return func() {}
}

// evacuating is clusterWrite for a pod whose instance is ending anyway. The pod only takes up room.
func (h *harm) evacuating(request kubernetes.Request) (accepted func()) {
	return h.removing(request, func(p placedPod) { h.room.reserve(p) })
}

func (h *harm) removing(request kubernetes.Request, removed func(placedPod)) (accepted func()) {
	p, found := h.find(request.Namespace, request.Name)
	if !found {
		return func() {}
	}
	h.room.survey()
	h.surge.noteFirstRemoval()
	return func() {
		// A dry run is accepted too.
		if h.hasLeft(p) {
			removed(p)
		}
	}
}

func (h *harm) judgeRemoval(p placedPod) {
	hasRoom := h.room.reserve(p)
	// Under a policy that dips, the room may be that of a replacement which has yet to come, and may not.
	lent := (!hasRoom || h.world.MayDip(p.on.Group)) && (isPlaceholder(p.object) || h.surge.lentRoomTo(p))
	h.surge.removed(p)
	if lent && p.Ready {
		h.writeOff(workloadOf(p.Pod))
	}
	if !p.Ready || p.on.Ending || lent {
		h.wayBack.forget(p)
		return
	}
	h.wayBack.checkMove(p)
	h.wayBack.left(p)
	if h.raced() || h.world.Forced(p.Instance) {
		return
	}
	if !hasRoom {
		h.report(p.on.Group, SomewhereToGo, "pod %s was evicted, and no node that is staying can take it", p)
	}
	h.outages.checkRemoval(p)
}

func (h *harm) patchingDeployment(w workload) (accepted func()) {
	before := h.cluster.Deployment(w.namespace, w.name)
	return func() {
		if !restarts(before, h.cluster.Deployment(w.namespace, w.name)) {
			return
		}
		for _, pod := range h.cluster.PodsOf(w.namespace, w.name) {
			if p, found := h.find(pod.Namespace, pod.Name); found && p.Ready && !p.on.Ending {
				h.wayBack.checkMove(p)
				h.wayBack.left(p)
				h.outages.restarted(p)
			}
		}
	}
}

func (h *harm) readyChanged(w kubernetes.Workload) {
	h.wayBack.readyChanged(w)
	if !h.raced() {
		h.outages.checkRestart(w)
	}
}

// terminating is told of a termination that is noderoll's doing. lagged is set if an outsider's change to the group,
// such as a new target, may not have been visible yet.
func (h *harm) terminating(id string, cause Cause, lagged bool) {
	h.surge.terminated[id] = true
	instance := h.world.Instance(id)
	if h.world.Forced(id) {
		return
	}
	checkLocalData(h.judge, instance, cause)
	if !lagged {
		h.wayBack.checkTermination(instance, cause)
	}
}

// SurgeBegan is told when a launch gives a cluster with no extra instance its first.
func (c *Checker) SurgeBegan() { c.harm.surge.begin() }

// PodReady is told when a pod has become Ready.
func (c *Checker) PodReady(pod kubernetes.Pod) { c.harm.wayBack.podReady(pod) }
