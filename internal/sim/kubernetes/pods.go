package kubernetes

import (
	"maps"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/sim/apps"
)

type pod struct {
	cluster  *Cluster
	record   *record
	workload *workload
	revision *revision
	sets     []*podSet
	// index is the pod's place in its workload's pods, ordinal its number in a StatefulSet.
	index, ordinal int
	// home is the node that a per-node pod is for, and nominee the node on which preemption is making room for the pod.
	node, home, nominee *node
	volumes             []*volume
	// first is zero unless the pod was copied from a real cluster, or has the fault of one that was.
	first apps.FirstPod

	scheduled, running, readinessChanged, deadline time.Time
	deletionGrace                                  int64
	// toleratedUntil is when a NoExecute taint of its node ends the pod, or zero.
	toleratedUntil time.Time
	// disruption is the reason of its DisruptionTarget condition.
	disruption string

	// What the containers have done. The API learns of it only while the node is Ready.
	warm, done, stopped bool
	crashes             int
	firstCrash          time.Time
	// What the API shows. An available pod has been Ready for its workload's minReadySeconds.
	ready, available, finished, failed, unschedulable bool
}

func (p *pod) started() bool       { return !p.running.IsZero() }
func (p *pod) terminating() bool   { return !p.deadline.IsZero() }
func (p *pod) serving() bool       { return p.ready && !p.terminating() }
func (p *pod) placed() bool        { return p.node != nil && !p.finished }
func (p *pod) graceSeconds() int64 { return *p.revision.podSpec.TerminationGracePeriodSeconds }

func (p *pod) deletionBegan() time.Time {
	return p.deadline.Add(-time.Duration(p.deletionGrace) * time.Second)
}

// change makes a change and keeps every count that depends on the pod in step.
func (p *pod) change(do func()) {
	p.account(-1)
	do()
	p.account(+1)
	p.cluster.store.touch(p.record)
	p.workload.changed()
	if p.home != nil {
		p.home.refreshUsable()
	}
}

// account adds the pod to the counts, or with a sign of -1 takes it out.
func (p *pod) account(sign int) {
	if p.record.removed {
		return
	}
	w := p.workload
	for _, set := range p.sets {
		set.account(p, sign)
		w.noteBudgets(set)
	}
	if p.finished {
		return
	}
	w.live.add(p, sign)
	p.revision.counted().live.add(p, sign)
	if p.node != nil {
		p.node.appPods += sign * count(w.drained())
		p.occupy(sign)
	}
}

// occupy adds a placed pod to the counts that the scheduler reads, or with a sign of -1 takes it out.
func (p *pod) occupy(sign int) {
	n, r := p.node, p.revision
	n.used.add(r.requests, sign)
	n.assumed.add(r.assumed, sign)
	for _, port := range r.hostPorts {
		addTo(n.ports, port, sign)
	}
	for _, term := range r.antiAffinity {
		addTo(term.holders, n, sign)
	}
	for _, set := range p.sets {
		set.place(p, sign)
	}
}

func occupy(pods []*pod, sign int) {
	for _, p := range pods {
		p.occupy(sign)
	}
}

func (p *pod) setLabel(key, value string) {
	if p.record.labels[key] == value {
		return
	}
	p.change(func() {
		p.cluster.index.remove(p)
		p.record.labels = withLabels(p.record.labels, map[string]string{key: value})
		p.cluster.index.add(p)
	})
}

// withLabels copies labels, which pods share with their template, and adds more.
func withLabels(labels, more map[string]string) map[string]string {
	merged := make(map[string]string, len(labels)+len(more))
	maps.Copy(merged, labels)
	maps.Copy(merged, more)
	return merged
}

func (p *pod) bind(n *node) {
	p.nominate(nil)
	n.pods = append(n.pods, p)
	now := p.cluster.now()
	p.change(func() { p.node, p.scheduled, p.readinessChanged = n, now, now })
	for _, v := range p.volumes {
		v.provision(n)
	}
	if n.expels {
		n.syncSoon()
	}
	p.retryGated()
	p.tend()
}

// retryGated wakes the scheduler if other pods may be waiting for this one to come or go.
func (p *pod) retryGated() {
	if slices.ContainsFunc(p.sets, func(set *podSet) bool { return set.gates }) {
		p.cluster.scheduler.retry()
	}
}

// disrupt deletes the pod, and records the reason in its DisruptionTarget condition.
func (p *pod) disrupt(reason string, graceSeconds int64) {
	if !p.terminating() {
		p.disruption = reason
	}
	p.delete(graceSeconds)
}

// delete begins a graceful deletion, or shortens one that has begun.
func (p *pod) delete(graceSeconds int64) {
	if !p.placed() || graceSeconds == 0 {
		p.remove()
		return
	}
	if p.terminating() && graceSeconds >= p.deletionGrace {
		return
	}
	c := p.cluster
	p.countDeletion()
	began := c.now()
	if p.terminating() {
		began = p.deletionBegan()
	}
	p.change(func() { p.deadline, p.deletionGrace = began.Add(time.Duration(graceSeconds)*time.Second), graceSeconds })
	stops := began
	if p.started() {
		stops = began.Add(p.workload.behaviour.StopTime(graceSeconds))
	}
	c.after(stops.Sub(c.now()), func() {
		p.stopped = true
		p.tend()
	})
	p.retryGated()
}

func (p *pod) countDeletion() {
	p.cluster.deletions += count(!p.terminating() && !p.finished && p.workload.drained())
}

func (p *pod) remove() {
	c, w := p.cluster, p.workload
	p.countDeletion()
	p.releaseVolumes()
	p.nominate(nil)
	delete(c.notStarted, p)
	last := w.pods[len(w.pods)-1]
	w.pods[p.index], last.index = last, p.index
	w.pods = w.pods[:len(w.pods)-1]
	if n := p.node; n != nil {
		n.pods = without(n.pods, p)
		n.podLeft()
	}
	if p.home != nil {
		delete(p.home.agents, w)
		p.home.syncSoon()
	}
	if delay := w.behaviour.RecreateTime(); delay > 0 {
		w.holdCreation(delay)
	}
	p.change(func() {
		c.index.remove(p)
		c.store.drop(p.record)
	})
}
