package sim

import (
	"time"

	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/sim/account"
	"github.com/noderoll/noderoll/internal/sim/clock"
	"github.com/noderoll/noderoll/internal/sim/kubernetes"
)

// measures are the figures that have to be taken as the run goes.
type measures struct {
	clock   *clock.Clock
	account *account.Account
	cluster *kubernetes.Cluster
	groups  groupList
	record  *Record

	pods, podsKilled int
	peakExtra        int
	lowestReadyShare float64
	floor            time.Duration
	lastTermination  time.Time
	lastInvocation   time.Time
	invocations      int
	gbSeconds        float64

	peakExtraInCluster int
	downtime           downtime
	extraTime          extraTime
	// firstReady is how many Ready pods each workload began with.
	firstReady map[workloadName]int
}

func (m *measures) start(maxExtraInstances int) {
	m.pods, m.lowestReadyShare = m.cluster.Totals().Wanted, 1
	m.noteReadiness()
	m.downtime, m.firstReady = newDowntime(), map[workloadName]int{}
	for _, workload := range m.cluster.Workloads() {
		m.downtime.observe(workload, m.clock.Now())
		m.firstReady[workloadName{workload.Namespace, workload.Name}] = workload.Ready
	}
	m.floor = floorOf(m.groups, maxExtraInstances)
}

func (m *measures) noteReadiness() {
	if total := m.cluster.Totals(); total.Wanted > 0 {
		m.lowestReadyShare = min(m.lowestReadyShare, float64(total.Ready)/float64(total.Wanted))
	}
}

// noteLaunch is told how many extra instances the group has by its owner's size, and how many the cluster has.
func (m *measures) noteLaunch(inGroup, inCluster int) {
	m.peakExtra = max(m.peakExtra, inGroup)
	m.peakExtraInCluster = max(m.peakExtraInCluster, inCluster)
}

func (m *measures) noteTermination(instance account.Instance) {
	if m.groups.find(instance.Group).outdates(instance) {
		m.lastTermination = m.clock.Now()
	}
}

func (m *measures) noteInvocation(f *function, took time.Duration) {
	m.invocations++
	m.lastInvocation = m.clock.Now()
	m.gbSeconds += took.Seconds() * float64(f.MemoryMB) / 1024
}

// workloadsLeftDown counts those that have fewer Ready pods than they began with and still want, or have a pod on an
// image that breaks the workload.
func (m *measures) workloadsLeftDown() int {
	down := map[workloadName]bool{}
	for _, workload := range m.cluster.Workloads() {
		name := workloadName{workload.Namespace, workload.Name}
		if !workload.Kind.PerNode() && workload.Ready < min(m.firstReady[name], workload.Wanted) {
			down[name] = true
		}
	}
	for _, g := range m.groups {
		for instance := range m.account.AutoScaling.Instances(g.Name) {
			for _, pod := range m.cluster.Pods(instance.ID) {
				if pod.Broken && !pod.Terminating {
					down[workloadName{pod.Namespace, pod.Workload}] = true
				}
			}
		}
	}
	return len(down)
}

// extraTime adds up how long instances have run beyond desired capacity.
type extraTime struct {
	// instances have been extra since then, and before is the time until then.
	instances int
	since     time.Time
	before    time.Duration
}

func (e extraTime) until(now time.Time) time.Duration {
	if e.instances == 0 {
		return e.before
	}
	return e.before + time.Duration(e.instances)*now.Sub(e.since)
}

// noteExtraTime follows each launch and shutdown.
func (m *measures) noteExtraTime() {
	m.extraTime = extraTime{instances: m.groups.extra(), since: m.clock.Now(), before: m.extraTime.until(m.clock.Now())}
}

func (m *measures) totalTime(drains []HookDrain) time.Duration {
	if len(m.record.Calls) == 0 {
		return 0
	}
	ends := []time.Time{m.record.Calls[0].At}
	for _, g := range m.groups {
		if g.stored.IsOpen() {
			ends = append(ends, m.clock.Now())
		} else if g.stored != nil {
			ends = append(ends, g.stored.EndedAt)
		}
	}
	for _, d := range drains {
		ends = append(ends, d.EndedAt)
	}
	return reason.Latest(ends...).Sub(ends[0])
}
