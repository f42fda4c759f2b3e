package sim

import (
	"time"

	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/sim/account"
)

// List prices in US dollars, for us-east-1 and arm64, with no free tier.
const (
	transitionPrice = 0.025 / 1e3
	requestPrice    = 0.20 / 1e6
	gbSecondPrice   = 0.0000133334
	writeUnitPrice  = 0.625 / 1e6
	readUnitPrice   = 0.125 / 1e6
)

// The floor is one launch, median boot and DaemonSet start for each round of nodes, and one last drain.
const (
	floorBesideBoot = 12 * time.Second
	floorDrain      = 20 * time.Second
)

// measures are the figures that have to be taken as the run goes.
type measures struct {
	pods, podsKilled int
	peakExtra        int
	lowestReadyShare float64
	floor            time.Duration
	lastTermination  time.Time
	lastInvocation   time.Time
	invocations      int
	gbSeconds        float64
	writes           int

	peakExtraInCluster int
	downtime           downtime
	extraTime          extraTime
	// firstReady is how many Ready pods each workload began with.
	firstReady map[workloadName]int
}

func (w *World) startMeasuring() {
	w.measures.pods, w.measures.lowestReadyShare = w.Cluster.Totals().Wanted, 1
	w.measureReadiness()
	w.measures.downtime, w.measures.firstReady = newDowntime(), map[workloadName]int{}
	for _, workload := range w.Cluster.Workloads() {
		w.measures.downtime.observe(workload, w.Now())
		w.measures.firstReady[workloadName{workload.Namespace, workload.Name}] = workload.Ready
	}
	w.measures.floor = w.floor()
}

// floor takes the cluster as one: its outdated nodes go through all of its slots. A group that states its surge
// cannot use the others'.
func (w *World) floor() time.Duration {
	var floor, boots time.Duration
	nodes, slots := 0, 0
	rounds := func(nodes, slots int) time.Duration { return time.Duration((nodes + slots - 1) / slots) }
	for _, g := range w.groups {
		outdated := len(w.Outdated(g.Name))
		if outdated == 0 {
			continue
		}
		surge, unavailable := g.asked.policy.Limits(g.Nodes)
		boot := g.Boot.Ready.Duration + floorBesideBoot
		nodes, slots, boots = nodes+outdated, slots+surge+unavailable, boots+time.Duration(outdated)*boot
		if g.asked.policy.MaxSurge != policy.Auto {
			floor = max(floor, rounds(outdated, surge+unavailable)*boot)
		}
	}
	if nodes == 0 {
		return 0
	}
	if most := (truth{w}).MaxExtraInstances(); most > 0 {
		slots = min(slots, most)
	}
	return max(floor, rounds(nodes, slots)*boots/time.Duration(nodes)) + floorDrain
}

func (w *World) measureReadiness() {
	if total := w.Cluster.Totals(); total.Wanted > 0 {
		w.measures.lowestReadyShare = min(w.measures.lowestReadyShare, float64(total.Ready)/float64(total.Wanted))
	}
}

func (w *World) measureLaunch(launched account.Instance) {
	g, inCluster := w.group(launched.Group), 0
	for _, other := range w.groups {
		inCluster += other.extra(w.Account)
	}
	w.measures.peakExtra = max(w.measures.peakExtra, g.beyond(w.Account, w.promises.OwnerDesired(g.Name)))
	w.measures.peakExtraInCluster = max(w.measures.peakExtraInCluster, inCluster)
	onlyExtra := g.beyond(w.Account, g.ownersDesired+launched.Weight) == 0
	if inCluster > 0 && inCluster == g.extra(w.Account) && onlyExtra {
		w.promises.SurgeBegan()
	}
}

// workloadsLeftDown counts those that have fewer Ready pods than they began with and still want, or have a pod on an
// image that breaks the workload.
func workloadsLeftDown(w *World) int {
	down := map[workloadName]bool{}
	for _, workload := range w.Cluster.Workloads() {
		name := workloadName{workload.Namespace, workload.Name}
		if !workload.Kind.PerNode() && workload.Ready < min(w.measures.firstReady[name], workload.Wanted) {
			down[name] = true
		}
	}
	for _, g := range w.groups {
		for instance := range w.Account.AutoScaling.Instances(g.Name) {
			for _, pod := range w.Cluster.Pods(instance.ID) {
				if pod.Broken && !pod.Terminating {
					down[workloadName{pod.Namespace, pod.Workload}] = true
				}
			}
		}
	}
	return len(down)
}

func (w *World) measureTermination(instance account.Instance) {
	if w.group(instance.Group).outdates(instance) {
		w.measures.lastTermination = w.Now()
	}
}

func (w *World) measureInvocation(f *function, took time.Duration) {
	w.measures.invocations++
	w.measures.lastInvocation = w.Now()
	w.measures.gbSeconds += took.Seconds() * float64(f.MemoryMB) / 1024
}

func (w *World) cost(transitions int) float64 {
	units := w.Account.DynamoDB.Units()
	return float64(transitions)*transitionPrice +
		float64(w.measures.invocations+len(w.Hooks))*requestPrice + w.measures.gbSeconds*gbSecondPrice +
		units.Write*writeUnitPrice + units.Read*readUnitPrice
}
