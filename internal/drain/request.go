// Package drain decides which pods leave which nodes in one pass. Like kubectl's drain it is an ordered list of pod
// filters, but it never blocks: a caller takes a reading, carries out a Plan, and comes back later. It knows
// nothing of why the nodes are being drained.
package drain

import (
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/reading"
	"github.com/noderoll/noderoll/internal/reason"
)

// Options are a caller's settings.
type Options struct {
	// Watcher is recorded with each disruption, so that the caller can find the workloads that it has moved.
	Watcher string
	// StartFirst moves a Deployment's only pod by restarting the Deployment.
	StartFirst bool
	// Lacking is how many Ready pods each workload lacked before the caller moved any, and Pending how many of those
	// had no node.
	Lacking, Pending map[cluster.WorkloadID]int
	// BlockedBefore holds the workloads that kept a node from being drained last time.
	BlockedBefore map[cluster.WorkloadID]bool
	// Proven reports whether the pod's workload is known to work on the nodes that it will go to. The ledger names the
	// node that any other pod leaves, so that the caller can keep it. If Proven is nil, no node is named.
	Proven func(*cluster.Pod) bool
}

func (o Options) needsWayBack(pod *cluster.Pod) bool { return o.Proven != nil && !o.Proven(pod) }

// Node is one node to drain.
type Node struct {
	Name, Zone string
	CordonedAt time.Time
	// ForcedAt is set once the pods are to be deleted, whatever their PDBs say. If that would end a blocked drain,
	// WillBeForced is set from the start, and every pod that can leave by eviction does.
	ForcedAt     time.Time
	WillBeForced bool
	// Returns counts the evictions of pods that arrived after the cordon.
	Returns int
	// OnHold keeps the pods where they are for this pass. They still have first claim on room.
	OnHold bool

	// A pod is evicted only if another node has room for it, with these exceptions.

	// Ending is set if the instance ends whatever the drain does.
	Ending bool
	// RoomIsComing keeps the pods of an ending node from going without room for now.
	RoomIsComing bool
	// ReplacedLater is set if a node like the lasting ones will be launched once this one has gone.
	ReplacedLater bool
	// Surplus is set for a node that is being taken away again. Borrowed, if set, tells which of its pods would have
	// been Pending had the node never come.
	Surplus  bool
	Borrowed func(*cluster.Pod) bool
}

// Request is one caller's nodes. The requests of a pass share the cluster's room and each workload's allowance.
type Request struct {
	Options
	// Nodes are in order of their claim on budgets.
	Nodes []Node
	// Closed holds, by instance, the nodes whose room cannot be counted on. Outdated holds those that will be drained
	// later.
	Closed, Outdated map[string]bool
	// Renewed is set once some node shows what the caller's new nodes are like.
	Renewed bool
	// StartupTaints show that a node takes no pods yet, besides the well-known ones.
	StartupTaints []string
	// Halt, if set, keeps the pods of every request where they are for this pass, except on surplus nodes.
	Halt reason.Reason
	// Recall holds pods to take off nodes that they fail on. Refusals is the latest Result's, for this watcher.
	Recall   []*cluster.Pod
	Refusals Refusals
	// Obstructed workloads have a pod that cannot be scheduled until an empty node has gone. Their time starts again.
	Obstructed []cluster.WorkloadID
	// ReadNodes and ReadWorkloads name further nodes and workloads whose pods the caller wants read.
	ReadNodes     []string
	ReadWorkloads []cluster.WorkloadID
	// ReadStatuses has every workload read, even if nothing is to be evicted.
	ReadStatuses bool
	// Early is nil unless pods should also leave nodes that are not cordoned yet.
	Early *Early
}

// Early is a set of pods to evict with whatever room and allowance the drains leave over.
type Early struct {
	// Sources are the nodes whose pods must be read to fill in Pods.
	Sources []string
	// Pods are the most urgent first.
	Pods []EarlyPod
	// Destinations are the nodes that the pods must provably fit.
	Destinations []*cluster.Node
}

// EarlyPod is a pod that may go before its node is drained.
type EarlyPod struct {
	*cluster.Pod
	// Zone is where it must land, unless empty. MaxLoad is how full it may make a node.
	Zone    string
	MaxLoad float64
}

// openNodes are the nodes of the whole cluster that take pods and are not on their way out, newest first.
func openNodes(s *reading.Reading, requests []Request) []*cluster.Node {
	var startupTaints []string
	for _, r := range requests {
		startupTaints = append(startupTaints, r.StartupTaints...)
	}
	nodes := lists.Where(s.Nodes, func(node *cluster.Node) bool {
		closed := slices.ContainsFunc(requests, func(r Request) bool { return r.Closed[node.Instance] })
		return !closed && node.SchedulingFault(startupTaints) == ""
	})
	slices.SortStableFunc(nodes, func(a, b *cluster.Node) int { return b.Created.Compare(a.Created) })
	return nodes
}
