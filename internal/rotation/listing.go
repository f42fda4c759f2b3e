package rotation

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/drain"
	"github.com/noderoll/noderoll/internal/drift"
	"github.com/noderoll/noderoll/internal/fit"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/headstart"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/order"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/readiness"
	"github.com/noderoll/noderoll/internal/reading"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/words"
)

const (
	listingInterval = time.Minute
	// unhealthyAfter is how long a critical pod may take to start before it counts as failing.
	unhealthyAfter = 2 * time.Minute
)

// Listing is what the last list of all pods showed.
type Listing struct {
	At time.Time `json:"at"`
	// Queue holds the next instances to replace, in order.
	Queue []string `json:"queue,omitempty"`
	// ZoneBound holds those of them whose pods have zonal volumes, if the group has several zones.
	ZoneBound []string `json:"zoneBound,omitempty"`
	// Slow holds the workloads whose pods would hold up a drain, the longest chain first.
	Slow   []cluster.WorkloadID `json:"slow,omitempty"`
	Effort headstart.Effort     `json:"effort,omitzero"`
	// Rescheduled holds the workloads that have had a moved pod land on an outdated node.
	Rescheduled []cluster.WorkloadID `json:"bounced,omitempty"`
	// Lacking is how many Ready pods each workload lacked before anything was moved.
	Lacking map[cluster.WorkloadID]int `json:"short,omitempty"`
	// Pending is how many of those had no node.
	Pending map[cluster.WorkloadID]int `json:"pending,omitempty"`
	// Baseline is what the old nodes offered then.
	Baseline readiness.Baseline `json:"baseline,omitzero"`
	// Unhealthy names the critical pods that were not Ready.
	Unhealthy string `json:"sick,omitempty"`
	// Balancers are the load balancers that a controller may have registered the group's instances with.
	Balancers []fleet.Balancer `json:"balancers,omitempty"`
}

// ListingDue reports whether all pods should be listed again. That is costly, so it happens at most once a minute,
// and in a large cluster only as often as the queue needs it.
func ListingDue(v *View) bool {
	interval := listingInterval
	lasts := len(v.Listing.Queue) >= min(v.Totals.Slots, len(candidates(v)))
	if headstart.SchedulerSamples(v.Reading) && v.Listing.Unhealthy == "" && lasts {
		interval *= 4
	}
	return UsesListing(v) && v.now().Sub(v.Listing.At) >= interval
}

// UsesListing reports whether the rotation has nodes to put in order.
func UsesListing(v *View) bool {
	closed, _ := windowGate(v)
	return !closed.Exists() && v.Share.Behind == "" && len(selectable(v)) > 0
}

// List orders the next nodes and finds the slow workloads. It needs every pod, workload, PDB and volume.
func List(v *View) Rotation {
	d := v.draft()
	if d.Listing.At.IsZero() {
		var old []*cluster.Node
		for _, m := range d.Members.Outdated() {
			if m.Node != nil && m.Node.Ready {
				old = append(old, m.Node)
			}
		}
		d.Listing.Lacking, d.Listing.Baseline = lackingPods(d.Reading), readiness.BaselineOf(d.Reading, old)
		d.Listing.Pending = map[cluster.WorkloadID]int{}
		for _, pod := range d.Reading.Unscheduled() {
			if pod.Unschedulable && d.Listing.Pending[pod.Owner] < d.Listing.Lacking[pod.Owner] {
				d.Listing.Pending[pod.Owner]++
			}
		}
	}
	d.Trials = d.Trials.WithProofs(d.Reading, hosts(&d.View))
	judgeWorkloads(d)
	blocked := skipBlocked(d)
	var pods []*cluster.Pod
	for _, m := range d.Members.Outdated() {
		if !blocked[m.ID] {
			pods = append(pods, d.Reading.MovablePods(m.NodeName())...)
		}
	}
	noteRescheduled(d, pods)
	d.Listing.At = d.now()
	d.Listing.Slow, d.Listing.Effort = d.HeadStartRules().SlowWorkloads(pods), d.HeadStartRules().Effort(pods)
	d.Listing.Unhealthy = failingCriticalPods(&d.View)
	d.Listing.Queue, d.Listing.ZoneBound = nil, nil
	zonal := func(pod *cluster.Pod) bool { return fit.ZonalVolume(d.Reading, pod) != "" }
	for _, m := range Ordered(&d.View) {
		if blocked[m.ID] || len(d.Listing.Queue) == queueLength(&d.View) {
			continue
		}
		d.Listing.Queue = append(d.Listing.Queue, m.ID)
		if len(d.ASG.Zones) > 1 && slices.ContainsFunc(d.Reading.MovablePods(m.NodeName()), zonal) {
			d.Listing.ZoneBound = append(d.Listing.ZoneBound, m.ID)
		}
	}
	return d.Rotation
}

// skipBlocked names the nodes that only a person could unblock, so that nothing is launched or evicted for them.
func skipBlocked(d *draft) (blocked map[string]bool) {
	d.Skipped, blocked = lists.Where(d.Skipped, func(s Skip) bool { return !s.Unstarted }), map[string]bool{}
	if d.Policy.OnDrainTimeout == policy.Force {
		return blocked
	}
	checker, data := d.HeadStartRules().Checker, drain.NewLocalData(d.Reading)
	for _, m := range lists.Where(candidates(&d.View), func(m *drift.Member) bool { return !d.forces(m.ID) }) {
		var why reason.Reason
		for _, pod := range d.Reading.PodsToEvict(m.NodeName()) {
			if verdict := checker.Blocker(pod); verdict.Block == drain.ForGood {
				why = cmp.Or(why, verdict.Reason)
			}
		}
		if m.Node != nil {
			why = cmp.Or(why, data.On(m.Node, nil))
		}
		blocked[m.ID] = why.Exists()
		if why.Exists() && len(d.Skipped) < mostSkips {
			d.Skipped = append(d.Skipped, Skip{
				Instance: m.ID, Code: why.Code, Reason: m.Name() + ": " + why.Sentence(),
				HeldByPods: true, Unstarted: true,
			})
		}
	}
	return blocked
}

// Ordered lists the outdated members that have yet to be selected, in the order that they will be.
func Ordered(v *View) []*drift.Member {
	report := v.readiness()
	in := order.Input{
		Unusable: func(m *drift.Member) bool { return report.Fault(m.ID) != "" },
		Forced:   v.forced(), Withdrawn: v.withdraws,
		Rules: v.HeadStartRules(), Members: v.Members, Candidates: candidates(v), Seed: v.ID,
		BatchSize: batchSize(v), Length: queueLength(v), NeedsCanary: !canaryPassed(v) && len(v.nodes()) == 0,
	}
	for _, n := range v.running() {
		in.InFlight = append(in.InFlight, *n)
	}
	return order.Of(in)
}

// queueLength lasts until the next listing.
func queueLength(v *View) int { return 20 + 3*batchSize(v) }

// failingCriticalPods names those that are failing on nodes which are otherwise well.
func failingCriticalPods(v *View) string {
	// A rollback from a bad image is the cure for what that image has broken.
	if !v.Policy.RequireHealthyCluster || v.withdrawing() {
		return ""
	}
	// A DaemonSet's pod that is not scheduled is for a node that is full or gone.
	pods := lists.Where(v.Reading.Pods[""], (*cluster.Pod).Movable)
	for _, node := range v.Reading.Nodes {
		if node.SchedulingFault(v.Policy.StartupTaints) == "" && v.now().Sub(node.Created) > v.Policy.ReadyTimeout.Duration {
			pods = append(pods, v.Reading.Pods[node.Name]...)
		}
	}
	var failing []*cluster.Pod
	// margin is each workload's Ready pods less its failing ones.
	margin := map[cluster.WorkloadID]int{}
	for _, pod := range pods {
		switch {
		case !pod.Critical || pod.MayExit || pod.Finished || pod.Terminating():
		case pod.Ready:
			margin[pod.Owner]++
		case v.now().Sub(pod.Created) > unhealthyAfter:
			margin[pod.Owner]--
			failing = append(failing, pod)
		}
	}
	// One node's broken agent, or a spare replica with nowhere to go, does not make the cluster unhealthy.
	failing = lists.Where(failing, func(pod *cluster.Pod) bool { return margin[pod.Owner] < 0 })
	if len(failing) == 0 {
		return ""
	}
	return "critical pods are not Ready: " + words.Some(failing)
}

// lackingPods counts the pods that workloads are lastingly short of. One that is just starting or moving is not.
func lackingPods(s *reading.Reading) map[cluster.WorkloadID]int {
	starting, stopping, live := map[cluster.WorkloadID]int{}, map[cluster.WorkloadID]int{}, map[cluster.WorkloadID]int{}
	for pod := range s.AllPods() {
		switch {
		case pod.Finished:
		case pod.Terminating():
			stopping[pod.Owner]++
		case !pod.Ready && !pod.Unschedulable && !pod.CrashLooping && s.Now.Sub(pod.Created) < unhealthyAfter:
			starting[pod.Owner]++
			live[pod.Owner]++
		default:
			live[pod.Owner]++
		}
	}
	lacking := map[cluster.WorkloadID]int{}
	for _, id := range slices.Sorted(maps.Keys(s.Workloads)) {
		w := s.Workloads[id]
		uncreated := min(stopping[id], max(0, w.Desired-live[id]))
		if short := w.Desired - w.Ready - starting[id] - uncreated; short > 0 && len(lacking) < headstart.MostListed {
			lacking[id] = short
		}
	}
	return lacking
}
