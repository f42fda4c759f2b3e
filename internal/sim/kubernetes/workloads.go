package kubernetes

import (
	"cmp"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/noderoll/noderoll/internal/sim/apps"
)

// Count compares the pods that are Ready, and not terminating, with those that should be.
type Count struct{ Ready, Wanted int }

// Workload is a workload as seen from outside the API.
type Workload struct {
	Namespace, Name string
	// Kind is ReplicaSet for a Deployment with an owner, and NodePod for a DaemonSet with one.
	Kind apps.Kind
	Count
}

// controller is what differs between the kinds of workload.
type controller interface {
	// begin makes the first revision.
	begin()
	// sync creates and deletes pods until the workload is as its spec says.
	sync()
	// wanted is how many pods should be Ready.
	wanted() int
}

type workload struct {
	key
	cluster    *Cluster
	controller controller
	operator   operator
	kind       apps.Kind
	app        string
	behaviour  apps.Behaviour
	// object has the spec but for replicas. template and selector point into it.
	object   apps.APIObject
	template *corev1.PodTemplateSpec
	selector *metav1.LabelSelector
	replicas int
	// record is nil for pods, and for a workload whose owner stands in for it.
	record *record
	// revisions has the newest last. Only a Deployment has more than one.
	revisions  []*revision
	generation int64
	status     status

	firstPods []apps.FirstPod
	// variants has a revision for each template that a first pod brings.
	variants map[variant]*revision

	pods                    []*pod
	made, succeeded, failed int
	live                    tally
	reported                Count
	// staleBudgets cover pods that have changed since the last sync.
	staleBudgets []*budget
	// holds counts the delays that keep the controller from creating pods.
	holds int
	// refusals counts the pods that a quota has refused since the last was created.
	refusals                                int
	syncQueued, retryQueued, operatorQueued bool
}

// tally counts pods. Active ones are neither finished nor terminating.
type tally struct{ active, ready, available, terminating, readyTerminating int }

func (t *tally) add(p *pod, sign int) {
	if p.terminating() {
		t.terminating += sign
		t.readyTerminating += sign * count(p.ready)
		return
	}
	t.active += sign
	t.ready += sign * count(p.ready)
	t.available += sign * count(p.available)
}

// status is what a controller last wrote.
type status struct {
	tally
	wanted, updated int
	generation      int64
	refusal         string
}

// revision is one version of a pod template: for a Deployment, a ReplicaSet.
type revision struct {
	template corev1.PodTemplateSpec
	// podSpec is the template's as controller and admission complete it.
	podSpec corev1.PodSpec
	placement
	// siblings selects the pods that the scheduler spreads by default, or is nil.
	siblings *metav1.LabelSelector
	// variantOf is the revision among whose pods this one's count, or nil.
	variantOf  *revision
	owner      []metav1.OwnerReference
	namePrefix string
	record     *record
	replicas   int
	live       tally
	status     status
	// fault is that of its first pods, if none of them works.
	fault apps.Fault
	// refusal says why a quota refused the last pod, if one did.
	refusal string
}

func newWorkload(c *Cluster, source apps.Object) *workload {
	w := &workload{
		key: key{source.API.GetNamespace(), source.API.GetName()}, cluster: c,
		app: source.App, behaviour: source.Behaviour, generation: 1, firstPods: source.FirstPods,
	}
	w.kind = w.setObject(apps.Copy(source.API))
	owned := w.behaviour.Owner != nil
	switch {
	case owned && w.kind == apps.Deployment:
		w.kind = apps.ReplicaSet
	case owned && w.kind == apps.DaemonSet:
		w.kind = apps.NodePod
	}
	return w
}

// setObject takes on a spec, and returns the kind of the object.
func (w *workload) setObject(api apps.APIObject) apps.Kind {
	common, _ := apps.Object{API: api}.Controller()
	w.object, w.template, w.selector, w.replicas = api, common.Template, common.Selector, common.Replicas
	return common.Kind
}

// start adds the workload to the cluster.
func (w *workload) start() {
	c := w.cluster
	c.workloads, c.byWorkload[w.key] = append(c.workloads, w), w
	switch api := w.object.(type) {
	case *appsv1.Deployment:
		controller := &deploymentController{w, api}
		w.controller, w.record = controller, w.show(deployments, controller.build)
	case *appsv1.ReplicaSet: // shown whatever owns it
		controller := replicaSetController{w}
		w.controller, w.record = controller, c.store.insert(replicaSets, w.key, api.Labels, controller.build)
	case *appsv1.StatefulSet:
		controller := statefulSetController{w, api}
		w.controller, w.record = controller, w.show(statefulSets, controller.build)
	case *appsv1.DaemonSet:
		controller := &daemonSetController{workload: w, spec: api.Spec}
		w.controller, w.record = controller, w.show(daemonSets, controller.build)
	case *batchv1.Job:
		controller := jobController{w, api}
		w.controller, w.record = controller, w.show(jobs, controller.build)
	default:
		w.controller = barePodController{w}
		if w.kind == apps.MirrorPod {
			w.controller = &daemonSetController{workload: w}
		}
	}
	w.startOperator()
	w.controller.begin()
	w.createFirstPods()
	w.leavePods()
	w.changed()
}

// show puts the workload's object in the API, unless an owner stands in for it.
func (w *workload) show(resource string, build func() object) *record {
	if w.behaviour.Owner != nil {
		return nil
	}
	return w.cluster.store.insert(resource, w.key, w.object.GetLabels(), build)
}

// Workloads lists every workload.
func (c *Cluster) Workloads() []Workload {
	list := make([]Workload, len(c.workloads))
	for i, w := range c.workloads {
		list[i] = w.view()
	}
	return list
}

func (w *workload) view() Workload {
	counts := Count{Ready: w.live.ready, Wanted: w.controller.wanted()}
	return Workload{Namespace: w.namespace, Name: w.name, Kind: w.kind, Count: counts}
}

func (w *workload) scalable() bool {
	return w.kind == apps.Deployment || w.kind == apps.ReplicaSet || w.kind == apps.StatefulSet
}

// drained reports whether a drain evicts the workload's pods.
func (w *workload) drained() bool {
	return !w.kind.PerNode() || w.kind == apps.NodePod && !w.behaviour.Owner.IsNode()
}

func (w *workload) newest() *revision { return w.revisions[len(w.revisions)-1] }

func (w *workload) minReadyTime() time.Duration {
	if deployment, is := w.object.(*appsv1.Deployment); is {
		return time.Duration(deployment.Spec.MinReadySeconds) * time.Second
	}
	return 0
}

func (w *workload) claimTemplates() []corev1.PersistentVolumeClaim {
	if set, is := w.object.(*appsv1.StatefulSet); is {
		return set.Spec.VolumeClaimTemplates
	}
	return nil
}

// asOwner is how the workload's pods or ReplicaSets refer to it.
func (w *workload) asOwner() []metav1.OwnerReference {
	if w.record != nil {
		return w.record.ownerReference()
	}
	return w.ownOwner()
}

// ownOwner is the controller above the workload's object: the one in its behaviour, or else the object's own.
func (w *workload) ownOwner() []metav1.OwnerReference {
	store := w.cluster.store
	if owner := w.behaviour.Owner; owner != nil {
		return store.customOwner(*owner, w.key)
	}
	if owner := metav1.GetControllerOf(w.object); owner != nil {
		return store.customOwner(apps.Owner{APIVersion: owner.APIVersion, Kind: owner.Kind},
			key{w.namespace, owner.Name})
	}
	return nil
}

// meta is the metadata of the workload's object, less what its record adds.
func (w *workload) meta() metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Labels: w.object.GetLabels(), Annotations: w.object.GetAnnotations(),
		OwnerReferences: w.ownOwner(), Generation: w.generation,
	}
}

// addRevision takes the selector of a pod's siblings if the scheduler is to spread them by default.
func (w *workload) addRevision(name string, template corev1.PodTemplateSpec, siblings *metav1.LabelSelector) *revision {
	r := w.newRevision(template, siblings)
	r.owner, r.namePrefix = w.asOwner(), name+"-"
	if len(w.revisions) == 0 {
		r.fault = w.sharedFault(false)
	}
	w.revisions = append(w.revisions, r)
	return r
}

func (w *workload) newRevision(template corev1.PodTemplateSpec, siblings *metav1.LabelSelector) *revision {
	c := w.cluster
	r := &revision{template: template, podSpec: w.admitted(template.Spec), siblings: siblings}
	r.placement = placementReader{c, w.namespace, template.Labels}.read(&r.podSpec, siblings)
	c.scheduler.lowestPriority = min(c.scheduler.lowestPriority, r.priority)
	return r
}

// respecify notes a change to the workload's spec.
func (w *workload) respecify() {
	w.generation++
	if w.record != nil {
		w.cluster.store.touch(w.record)
	}
	for _, p := range w.pods {
		for _, set := range p.sets {
			w.noteBudgets(set)
		}
	}
	w.changed()
}

func (w *workload) noteBudgets(set *podSet) {
	for _, b := range set.budgets {
		if !slices.Contains(w.staleBudgets, b) {
			w.staleBudgets = append(w.staleBudgets, b)
		}
	}
}

func (w *workload) changed() {
	c := w.cluster
	if !w.syncQueued { // spares an allocation on every change to a pod
		c.soon(&w.syncQueued, controllerDelay, w.reconcile)
	}
	view := w.view()
	if view.Count == w.reported {
		return
	}
	if !w.kind.PerNode() {
		c.totals.Ready += view.Ready - w.reported.Ready
		c.totals.Wanted += view.Wanted - w.reported.Wanted
	}
	w.reported = view.Count
	if c.OnReady != nil {
		c.OnReady(view)
	}
}

// reconcile runs the workload's controller, and those that follow its pods.
func (w *workload) reconcile() {
	store := w.cluster.store
	w.controller.sync()
	written := status{
		tally: w.live, wanted: w.controller.wanted(), updated: w.newest().live.active, generation: w.generation,
	}
	for _, r := range w.revisions {
		written.refusal = cmp.Or(r.refusal, written.refusal)
	}
	if w.record != nil && written != w.status {
		w.status = written
		store.touch(w.record)
	}
	for _, b := range w.staleBudgets {
		b.sync()
	}
	w.staleBudgets = w.staleBudgets[:0]
	for _, q := range w.cluster.quotas[w.namespace] {
		store.touch(q.record)
	}
	w.wakeOperator()
}
