package drain

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/reading"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/words"
)

// Action is what a drain does about a pod in one pass.
type Action int

// The actions.
const (
	// Evict sends the pod to the Eviction API.
	Evict Action = iota
	// Keep leaves the pod alone.
	Keep
	// Ask is for a pod whose PDB seems to allow no disruption. A PDB's status can lag, and some operators act on a
	// refused eviction, so the API server is asked all the same.
	Ask
	// Restart has the pod's Deployment start a successor, and then stop the pod itself.
	Restart
)

// Block is how lasting an objection is. The zero value is for one that passes as the drain goes on.
type Block int

// The blocks.
const (
	// UntilFinished: the pod is batch work, and will end by itself.
	UntilFinished Block = iota + 1
	// UntilChanged: a budget allows nothing. An operator may change that once the node is cordoned.
	UntilChanged
	// ForGood: only a person can clear it, so the node is not worth a replacement.
	ForGood
)

// Verdict is what the filters say of a pod. The zero value is to evict it.
type Verdict struct {
	Action Action
	Block  Block
	reason.Reason
}

// A filter gives a verdict if it has an objection to evicting the pod now.
type filter func(c *Checker, pod *cluster.Pod) Verdict

// filters are asked in order, and the first objection stands. A new reason for a pod to stay is one more entry.
var filters = []filter{
	unread,
	localData,
	batchWork,
	protected,
	unowned,
	pinned,
	overlappingPDBs,
	keepsReturning,
	ledgerFull,
	startsFirst,
	heldByImpliedBudget,
	lastReadyPod,
	heldByPDB,
}

// The reasons why a pod stays.
const (
	NotRead            reason.Code = "NotRead"
	PodHasLocalData    reason.Code = "PodHasLocalData"
	BatchWork          reason.Code = "BatchWork"
	PodProtected       reason.Code = "PodProtected"
	PodHasNoController reason.Code = "PodHasNoController"
	PodPinned          reason.Code = "PodPinned"
	PDBsOverlap        reason.Code = "PDBsOverlap"
	PodKeepsReturning  reason.Code = "PodKeepsReturning"
	TooManyDisruptions reason.Code = "TooManyDisruptions"
)

// Checker runs the filters on pods.
type Checker struct {
	reading   *reading.Reading
	options   Options
	allowance *allowance
	// node is the drain that the pods belong to. It is zero in a prediction.
	node Node
	// roomless holds, by UID, the pods that may go although no node has room for their successors. borrowed are those
	// of them whose workloads had no such pod running before the surge, and so are not expected to make up for it.
	roomless, borrowed map[string]bool
}

// NewChecker predicts what a drain would say of pods, were it the only one in the cluster.
func NewChecker(s *reading.Reading, options Options) *Checker {
	return &Checker{reading: s, options: options, allowance: newAllowance(s, Ledger{})}
}

// Check gives the verdict on a pod.
func (c *Checker) Check(pod *cluster.Pod) Verdict {
	for _, objection := range filters {
		if verdict := objection(c, pod); verdict.Exists() {
			return verdict
		}
	}
	return Verdict{}
}

// Blocker is the verdict on a pod that would block its node, and otherwise zero.
func (c *Checker) Blocker(pod *cluster.Pod) Verdict {
	// A per-node pod's budget is there to make it the last to leave.
	verdict := c.Check(pod)
	if verdict.Block != 0 && !pod.Terminating() && (verdict.Action == Keep || !pod.BelongsToNode()) {
		return verdict
	}
	return Verdict{}
}

// BlocksByItself is true of a pod that would block its node whatever its workload, PDB and volumes are.
func BlocksByItself(pod *cluster.Pod) bool {
	return !pod.SafeToEvict && (pod.Batch || pod.Protection != "" || pod.Owner == "")
}

// about is a reason whose message begins with the pod's name.
func about(pod *cluster.Pod, code reason.Code, format string, args ...any) reason.Reason {
	r := reason.New(code, "pod %s %s", pod, fmt.Sprintf(format, args...))
	r.Pod, r.Workload = pod.String(), string(pod.Owner)
	return r
}

func blocksForGood(r reason.Reason, fix string) Verdict {
	return Verdict{Action: Keep, Block: ForGood, Reason: r.WithFix(fix)}
}

const annotate = "annotate it " + cluster.SafeToEvictAnnotation + "=true"

func unread(c *Checker, pod *cluster.Pod) Verdict {
	s := c.reading
	if s.Workloads != nil && s.PDBs != nil && (s.Volumes != nil || len(pod.Claims) == 0) {
		return Verdict{}
	}
	return Verdict{Action: Keep, Reason: about(pod, NotRead, "waits until its workload, budget and volumes are read")}
}

func localData(c *Checker, pod *cluster.Pod) Verdict {
	volume := localVolume(c.reading, pod)
	if volume == "" || pod.DiscardsData {
		return Verdict{}
	}
	return blocksForGood(about(pod, PodHasLocalData, "keeps data on this node, in volume %s", volume), localDataFix)
}

func batchWork(_ *Checker, pod *cluster.Pod) Verdict {
	// A pod that keeps crashing has no work to lose, and may never end.
	if !pod.EndsByItself() || pod.SafeToEvict || pod.CrashLooping && pod.Owner != "" {
		return Verdict{}
	}
	r := about(pod, BatchWork, "is running %s", cmp.Or(pod.Owner.String(), "to completion"))
	r.Routine = true
	return Verdict{Action: Keep, Block: UntilFinished, Reason: r.WithFix("let it finish, delete it, or " + annotate)}
}

func protected(c *Checker, pod *cluster.Pod) Verdict {
	lapsed := pod.ProtectedFor > 0 && c.reading.Now.Sub(pod.Created) >= pod.ProtectedFor
	if pod.Protection == "" || lapsed || pod.SafeToEvict {
		return Verdict{}
	}
	verdict := blocksForGood(about(pod, PodProtected, "is marked %s", pod.Protection), "let the pod finish, or "+annotate)
	if pod.ProtectedFor > 0 {
		verdict.Block, verdict.Routine = UntilFinished, true
	}
	return verdict
}

func unowned(_ *Checker, pod *cluster.Pod) Verdict {
	if pod.Owner != "" || pod.SafeToEvict {
		return Verdict{}
	}
	return blocksForGood(about(pod, PodHasNoController, "has no controller to start it again"),
		"delete the pod, give it a controller, or "+annotate)
}

func pinned(c *Checker, pod *cluster.Pod) Verdict {
	if !pod.Placement.Pinned || !HasSuccessor(c.reading, pod) {
		return Verdict{}
	}
	return blocksForGood(about(pod, PodPinned, "of %s can run on this node only", pod.Owner),
		"take the node's name out of its pod template, or "+annotate)
}

func overlappingPDBs(c *Checker, pod *cluster.Pod) Verdict {
	pdbs := c.reading.PDBs.Covering(pod)
	if len(pdbs) <= 1 {
		return Verdict{}
	}
	verdict := blocksForGood(
		about(pod, PDBsOverlap, "is covered by more than one budget (%s), so Kubernetes will not evict it", words.Some(pdbs)),
		"narrow their selectors so that one is left")
	if slices.ContainsFunc(pdbs, func(pdb *cluster.PDB) bool { return pdb.Operator != "" }) {
		verdict.Block = UntilChanged
	}
	return verdict
}

// keepsReturning ends the chase of a pod that tolerates the cordon.
func keepsReturning(c *Checker, pod *cluster.Pod) Verdict {
	const mostReturns = 3
	if c.node.Returns < mostReturns || !pod.Created.After(c.node.CordonedAt) {
		return Verdict{}
	}
	return blocksForGood(about(pod, PodKeepsReturning, "of %s keeps coming back to the cordoned node", pod.Owner),
		"narrow its tolerations, or force the node")
}

func ledgerFull(c *Checker, pod *cluster.Pod) Verdict {
	if !pod.Ready || c.allowance.size < mostDisruptions {
		return Verdict{}
	}
	d := c.allowance.disruption(pod.Owner)
	if d != nil && (slices.Contains(d.From, pod.Node) || !c.options.needsWayBack(pod)) {
		return Verdict{}
	}
	return Verdict{
		Action: Keep, Reason: about(pod, TooManyDisruptions, "waits for some of the many moved workloads to be back"),
	}
}
