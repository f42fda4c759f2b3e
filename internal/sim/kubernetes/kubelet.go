package kubernetes

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// How a broken container fails, and how the kubelet spaces its restarts.
const (
	crashesAfter   = 5 * time.Second
	firstRestart   = 10 * time.Second
	longestRestart = 5 * time.Minute
)

// tend is the kubelet: it brings the pod's status up to date with its containers.
func (p *pod) tend() {
	switch {
	case p.record.removed || p.finished:
	case !p.node.ready:
		p.setReady(false)
	case p.stopped:
		p.remove()
	case p.terminating(): // a pod stays as Ready as it was until its containers exit
	case !p.started():
		if p.attachVolumes() {
			p.start()
		}
	case p.crashes > 0 && !p.restartable():
		p.finish(func() { p.failed = true })
		p.workload.podFailed(p)
	case p.crashes == 0 && p.done:
		p.finish(func() { p.workload.succeeded++ })
	default:
		p.setReady(p.warm && p.crashes == 0)
	}
}

func (p *pod) restartable() bool {
	return p.revision.podSpec.RestartPolicy != corev1.RestartPolicyNever
}

func (p *pod) start() {
	c, b, machine := p.cluster, &p.workload.behaviour, &p.node.machine
	delete(c.notStarted, p)
	p.change(func() { p.running = c.now() })
	then := func(happened *bool) func() {
		return func() {
			*happened = true
			p.tend()
		}
	}
	broken, fault := machine.breaks(p.workload), p.fault()
	crashesAtOnce := b.CrashLoop || fault.CrashLoop || broken && machine.BreaksAfter == 0
	if !b.NeverReady && !fault.NeverReady && !crashesAtOnce {
		c.after(b.StartTime(), then(&p.warm))
	}
	// What goes on the real clock still lies ahead when the simulation starts.
	if b.Finished {
		c.after(0, then(&p.done))
	} else if runTime, ends := b.RunTime(); ends {
		c.clock.After(runTime, then(&p.done))
	}
	switch {
	case crashesAtOnce && p.restartable():
		c.after(crashesAfter, p.crash)
	case crashesAtOnce:
		c.clock.After(crashesAfter, p.crash)
	case broken:
		c.clock.After(b.StartTime()+machine.BreaksAfter, p.crash)
	}
}

// crash ends the pod's first container, again and again if the kubelet restarts it.
func (p *pod) crash() {
	if p.record.removed || p.finished || p.terminating() || p.node.off {
		return
	}
	p.crashes++
	p.firstCrash = cmp.Or(p.firstCrash, p.cluster.now())
	p.cluster.store.touch(p.record)
	p.tend()
	if p.restartable() {
		p.cluster.clock.After(backoff(firstRestart, longestRestart, p.crashes)+crashesAfter, p.crash)
	}
}

// finish ends the pod for good, and has outcome record how.
func (p *pod) finish(outcome func()) {
	p.releaseVolumes()
	p.change(func() {
		p.finished, p.ready, p.available, p.readinessChanged = true, false, false, p.cluster.now()
		outcome()
	})
	p.node.podLeft()
}

func (p *pod) setReady(ready bool) {
	if p.ready == ready {
		return
	}
	c, w := p.cluster, p.workload
	since, wait := c.now(), w.minReadyTime()
	if c.past != nil {
		since = p.running.Add(w.behaviour.StartTime())
	}
	p.change(func() { p.ready, p.available, p.readinessChanged = ready, ready && wait == 0, since })
	if ready && c.OnPodReady != nil {
		c.OnPodReady(p.view())
	}
	if ready && wait > 0 {
		c.after(wait, func() {
			if p.ready && !p.record.removed && p.readinessChanged.Equal(since) {
				p.change(func() { p.available = true })
			}
		})
	}
}
