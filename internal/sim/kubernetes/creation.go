package kubernetes

import (
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/sim/apps"
)

// How controllers space their attempts after a pod was refused, and after one failed.
const (
	firstRefusalRetry   = 5 * time.Millisecond
	longestRefusalRetry = 1000 * time.Second
	firstFailureRetry   = 10 * time.Second
	longestFailureRetry = 10 * time.Minute
)

// podRequest is a pod that a controller wants.
type podRequest struct {
	revision *revision
	// name is generated if it is empty.
	name string
	// labels go on top of the template's.
	labels  map[string]string
	ordinal int
	home    *node
	first   apps.FirstPod
}

// createPod reports false if the controller has to wait or a quota refuses the pod. The workload is then synced again.
func (w *workload) createPod(request podRequest) bool {
	c, r := w.cluster, request.revision
	if w.holds > 0 {
		return false
	}
	r.refusal = quotaRefusal(c, w.namespace, r)
	if r.refusal != "" {
		w.retryRefused()
		return false
	}
	w.refusals = 0
	w.made++
	p := w.insertPod(request)
	if w.operator != nil {
		w.operator.adopt(p)
	}
	c.notStarted[p] = true
	p.volumes = c.storage.volumesOf(p)
	switch pinned := w.behaviour.Node; {
	case w.kind == apps.MirrorPod || w.kind == apps.NodePod:
		p.bind(p.home)
	case c.byName[p.first.Node] != nil:
		p.bind(c.byName[p.first.Node])
	case pinned != nil && w.made <= w.replicas && !c.firstNodes[*pinned].record.removed:
		p.bind(c.firstNodes[*pinned])
	default:
		c.scheduler.enqueue(p)
	}
	if p.first.NeverStops {
		p.change(func() { p.deadline, p.deletionGrace = c.now(), p.graceSeconds() })
	}
	return true
}

// retryRefused uses the real clock even while settling, since a refusal can last for ever.
func (w *workload) retryRefused() {
	if w.retryQueued {
		return
	}
	w.retryQueued = true
	w.refusals++
	w.cluster.clock.After(backoff(firstRefusalRetry, longestRefusalRetry, w.refusals), func() {
		w.retryQueued = false
		w.resume()
	})
}

func (w *workload) insertPod(request podRequest) *pod {
	c, r := w.cluster, request.revision
	p := &pod{
		cluster: c, workload: w, revision: r, index: len(w.pods),
		ordinal: request.ordinal, home: request.home, first: request.first,
	}
	at, labels := key{w.namespace, request.name}, r.template.Labels
	for at.name == "" || c.store.pod(at) != nil {
		at.name = r.namePrefix + c.suffix(5)
	}
	if request.labels != nil {
		labels = withLabels(labels, request.labels)
	}
	p.record = c.store.insert(pods, at, labels, p.build)
	p.record.pod = p
	if p.first.Name != "" {
		p.record.created = c.clock.Now().Add(-p.first.Age)
	}
	w.pods = append(w.pods, p)
	if p.home != nil {
		p.home.agents[w] = p
	}
	c.index.add(p)
	p.account(+1)
	w.changed()
	return p
}

// leavePods puts the finished pods of the workload's past on the nodes that suit it, in turn.
func (w *workload) leavePods() {
	c, b := w.cluster, &w.behaviour
	if b.FailedPods+b.SucceededPods == 0 {
		return
	}
	hosts := slices.DeleteFunc(slices.Clone(c.nodes), func(n *node) bool {
		return !w.newest().selects(n) || b.Node != nil && n != c.firstNodes[*b.Node]
	})
	for i := 0; i < b.FailedPods+b.SucceededPods && len(hosts) > 0; i++ {
		p, n := w.insertPod(podRequest{revision: w.newest()}), hosts[i%len(hosts)]
		n.pods = append(n.pods, p)
		p.change(func() {
			p.finished, p.failed = true, i < b.FailedPods
			p.node, p.scheduled, p.running, p.readinessChanged = n, c.now(), c.now(), c.now()
		})
	}
}

// podFailed replaces a pod after a delay that grows. A Job leaves the failed pod, and nothing replaces a bare one.
func (w *workload) podFailed(p *pod) {
	w.failed++
	delay := backoff(firstFailureRetry, longestFailureRetry, w.failed)
	switch w.kind {
	case apps.Pod:
	case apps.Job:
		w.holdCreation(delay)
	default:
		w.cluster.after(delay, func() {
			if !p.record.removed {
				p.remove()
			}
		})
	}
}

func (w *workload) holdCreation(delay time.Duration) {
	w.holds++
	w.cluster.after(delay, func() {
		w.holds--
		w.resume()
	})
}

// resume has the controller try again to create what is missing.
func (w *workload) resume() {
	if w.kind.PerNode() {
		for _, n := range w.cluster.nodes {
			n.syncAgents()
		}
	}
	w.changed()
}
