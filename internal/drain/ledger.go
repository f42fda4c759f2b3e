package drain

import (
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/reading"
	"github.com/noderoll/noderoll/internal/reason"
)

const (
	// mostDisruptions keeps the ledger within one DynamoDB item. Each node that an entry names counts as one more.
	mostDisruptions = 6000
	// statusLag is how long a controller is given to report an eviction whose answer was never stored.
	statusLag = 5 * time.Second
	// recreationLag is how long after its old pod has stopped an unknown controller is given to create a new one.
	recreationLag = time.Minute
	// longPending is more than a scheduler takes if some node has room.
	longPending = time.Minute
)

// Ledger is the cluster's one record of disruptions. Every drain writes it conditionally before it evicts, so two
// drains cannot both spend what a workload can spare.
type Ledger struct {
	// Execution is the one execution of the evacuation state machine that may go on.
	Execution   string       `json:"execution"`
	Disruptions []Disruption `json:"recovering,omitempty"`
}

// Disruption is a workload that has lost a Ready pod to a drain and has not recovered yet.
type Disruption struct {
	Workload cluster.WorkloadID `json:"workload"`
	// Unlisted is set if its controller is of a kind that is not read, so that only its pods tell how it is.
	Unlisted bool `json:"unlisted,omitempty"`
	// Expected is set while the pod is still on its cordoned node. An operator may move it with no eviction.
	Expected bool `json:"expected,omitempty"`
	// Ready is how many Ready pods the workload had before, and Lacking how many it lacked before any drain began.
	Ready   int `json:"ready"`
	Lacking int `json:"lacking,omitempty"`
	// Short is the fewest Ready pods that it has been seen to be short of since then, or zero before the first look.
	Short int `json:"short,omitempty"`
	// Since is when the last pod left or came back. Grace is how long its successor may have to wait for it to stop.
	Since time.Time     `json:"since"`
	Grace time.Duration `json:"grace,omitempty"`
	// ObstructedAt is when an empty node last kept the workload's new pod from being scheduled.
	ObstructedAt time.Time `json:"obstructedAt,omitzero"`
	// ScheduledAt is when a pod that had been Pending for long got a node.
	ScheduledAt time.Time `json:"scheduledAt,omitzero"`
	// Startup and Images are those of that pod.
	Startup time.Duration `json:"startup,omitempty"`
	Images  uint32        `json:"images,omitempty"`
	// Optional is set if its controller may not make up for it, as with an idle CI runner.
	Optional bool `json:"optional,omitempty"`
	// Version is that of the status on which the last eviction was decided. That status is stale from then on.
	Version string `json:"version,omitempty"`
	// Watchers are the IDs of those who wait for the recovery.
	Watchers []string `json:"watchers,omitempty"`
	// From names the nodes that the pods are leaving, unless Options.Proven says that they need no way back.
	From []string `json:"from,omitempty"`
	// Successor is set if the next pod is created only after the old one has gone, so that its room must be kept.
	Successor *Successor `json:"successor,omitempty"`
	// Restart is set if the workload is a Deployment that is asked to move its pod itself.
	Restart *Restarted `json:"restart,omitempty"`
}

// Successor is what a pod that does not exist yet will need.
type Successor struct {
	Requests  cluster.Resources `json:"requests"`
	Claims    []string          `json:"claims,omitempty"`
	Placement cluster.Placement `json:"placement,omitzero"`
	Priority  int32             `json:"priority,omitempty"`
}

// Restarted is one restart of a Deployment.
type Restarted struct {
	// Pod is the UID of the pod to be moved. Each pod gets one restart, so that a tool which reverts the stamp, as
	// Argo CD or Flux may, sets off no loop.
	Pod string `json:"pod"`
	// Stamp is the one to set, and Previous the one to go back to if the restart is given up on.
	Stamp    string `json:"stamp"`
	Previous string `json:"previous,omitempty"`
	// Done is set once the cluster has accepted the stamp, and Refused if it will not.
	Done    bool `json:"done,omitempty"`
	Refused bool `json:"refused,omitempty"`
}

// Deadline is when the workload should have recovered. A pod gets timeout to start, or twice its last start-up time if
// that is longer. One that is scheduled late in that time still gets half of it on its node.
func (d Disruption) Deadline(clock reason.Clock, timeout time.Duration) time.Time {
	limit := max(timeout, 2*d.Startup)
	deadline := clock.Deadline(reason.Latest(d.Since.Add(d.Grace), d.ObstructedAt), limit)
	if d.ScheduledAt.After(deadline) {
		return deadline.Add(limit / 2)
	}
	return reason.Latest(deadline, d.ScheduledAt.Add(limit/2))
}

// Begun is false while nothing has happened to the workload yet.
func (d Disruption) Begun() bool { return !d.Expected || d.Restart != nil && !d.Restart.Refused }

// unreported is true while the workload's status may be from before the last eviction.
func (d Disruption) unreported(s *reading.Reading) bool {
	version := s.Health(d.Workload).Version
	return !d.Expected && version != "" && (version == d.Version || d.Version == "" && s.Now.Sub(d.Since) < statusLag)
}

// sizeKnown reports whether the reading says how many pods the workload wants. One that has been deleted wants none.
func (d Disruption) sizeKnown(s *reading.Reading) bool {
	_, listed := s.Workloads[d.Workload]
	return listed || !d.Unlisted
}

// recovered asks no more of a workload than it had at the start: a pod that was Pending then may have run on a surge
// node meanwhile.
func (d Disruption) recovered(s *reading.Reading) bool {
	health := s.Health(d.Workload)
	// An unknown controller does not say how many pods it wants, so it is taken to want as many as before.
	if !d.sizeKnown(s) && (!d.Optional || s.Now.Sub(d.Since) < d.Grace+recreationLag) {
		health.Desired = d.Ready
	}
	return !d.unreported(s) && health.Ready >= min(d.Ready, max(1, health.Desired-d.Lacking), health.Desired)
}

// withProgress gives the next pod its full time when one has come back: a StatefulSet starts its pods in turn. It also
// notes the pods that were scheduled late.
func (d Disruption) withProgress(s *reading.Reading) Disruption {
	switch short := d.Ready - s.Health(d.Workload).Ready; {
	case d.unreported(s):
	case d.Short == 0:
		d.Short = short
	case short < d.Short:
		d.Short, d.Since = short, s.Now
	}
	for _, pod := range s.WorkloadPods[d.Workload] {
		if !pod.Ready && pod.Scheduled.Sub(pod.Created) > longPending {
			d.ScheduledAt = reason.Latest(d.ScheduledAt, pod.Scheduled)
		}
	}
	return d
}

// restarting is true while the Deployment has the ledger's stamp, and still has a pod from before it.
func (d Disruption) restarting(s *reading.Reading) bool {
	workload := s.Workloads[d.Workload]
	return d.Restart != nil && workload.RestartedAt == d.Restart.Stamp && workload.RollingOut
}

// stillWaiting is true while the workload shows no sign of having lost any of the pods that are to leave.
func (d Disruption) stillWaiting(s *reading.Reading) bool {
	left := slices.ContainsFunc(d.From, func(name string) bool {
		node := s.Node(name)
		runs := slices.ContainsFunc(s.PodsToEvict(name), func(pod *cluster.Pod) bool { return pod.Owner == d.Workload })
		return node == nil || node.Marks.Cordon && s.HasPods(name) && !runs
	})
	health := s.Health(d.Workload)
	short := health.Ready < d.Ready && (health.Ready < health.Desired || !d.sizeKnown(s))
	return len(d.From) > 0 && !left && (!short || d.Restart != nil)
}

// abandoned is true once none of the nodes that the pods were to leave is cordoned or gone.
func (d Disruption) abandoned(s *reading.Reading) bool {
	return len(d.From) > 0 && !slices.ContainsFunc(d.From, func(name string) bool {
		node := s.Node(name)
		return node == nil || node.Marks.Cordon
	})
}

// Observe notes the expected disruptions that have happened, and drops the workloads that have recovered.
func (l Ledger) Observe(s *reading.Reading) Ledger {
	if s.Workloads == nil {
		return l
	}
	var kept []Disruption
	for _, d := range l.Disruptions {
		switch {
		case !d.Expected || d.restarting(s):
		case d.abandoned(s):
			continue
		case !d.stillWaiting(s):
			d.Expected, d.Since, d.Restart = false, s.Now, nil
			// The status that shows the pod gone has been read already.
			d.Version = "0"
		}
		if d.Expected {
			kept = append(kept, d)
		} else if !d.recovered(s) {
			kept = append(kept, d.withProgress(s))
		}
	}
	l.Disruptions = kept
	return l
}

// withMoreTime has the workloads' deadlines count from now.
func (l Ledger) withMoreTime(workloads []cluster.WorkloadID, now time.Time) Ledger {
	l.Disruptions = slices.Clone(l.Disruptions)
	for i, d := range l.Disruptions {
		if slices.Contains(workloads, d.Workload) {
			l.Disruptions[i].ObstructedAt = now
		}
	}
	return l
}

// WithoutStale drops the disruptions that nobody watches, once they have lasted for longer than timeout.
func (l Ledger) WithoutStale(now time.Time, timeout time.Duration) Ledger {
	l.Disruptions = lists.Where(l.Disruptions, func(d Disruption) bool {
		return len(d.Watchers) > 0 || now.Before(d.Deadline(reason.Clock{Now: now}, timeout))
	})
	return l
}

// WithWatchers drops every other watcher, and the disruptions that only those waited for.
func (l Ledger) WithWatchers(watchers []string) Ledger {
	var kept []Disruption
	for _, d := range l.Disruptions {
		unwatched := len(d.Watchers) == 0
		d.Watchers = lists.Where(d.Watchers, func(watcher string) bool { return slices.Contains(watchers, watcher) })
		if unwatched || len(d.Watchers) > 0 {
			kept = append(kept, d)
		}
	}
	l.Disruptions = kept
	return l
}

// WatchedBy lists the disruptions that have begun, and that the watcher waits for.
func (l Ledger) WatchedBy(watcher string) []Disruption {
	return lists.Where(l.Disruptions, func(d Disruption) bool { return d.Begun() && slices.Contains(d.Watchers, watcher) })
}

// With adds a watcher to a workload's disruption. If the ledger has none for that workload, it adds d.
func (l Ledger) With(d Disruption, watcher string) Ledger {
	l.Disruptions = slices.Clone(l.Disruptions)
	i := slices.IndexFunc(l.Disruptions, func(other Disruption) bool { return other.Workload == d.Workload })
	if i < 0 {
		i, l.Disruptions = len(l.Disruptions), append(l.Disruptions, d)
	}
	l.Disruptions[i].Watchers = lists.With(l.Disruptions[i].Watchers, watcher)
	return l
}
