package rotation

import (
	"strings"
	"time"

	"github.com/noderoll/noderoll/internal/capacity"
	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/drain"
	"github.com/noderoll/noderoll/internal/drift"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/headstart"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/readiness"
	"github.com/noderoll/noderoll/internal/reading"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/replacement"
)

// View is a rotation beside a reading, with the group's instances matched to their nodes. Nothing changes a View.
type View struct {
	Rotation
	Reading *reading.Reading
	// ASG is the rotation's group in the reading.
	ASG     *reading.Group
	Members drift.Members
	// Disruptions are those of the cluster's ledger that this rotation waits for.
	Disruptions []drain.Disruption
}

// NewView needs a reading that has the rotation's group.
func NewView(r Rotation, s *reading.Reading, ledger drain.Ledger) *View {
	v := &View{Rotation: r, Reading: s, ASG: s.Groups[r.Group], Disruptions: ledger.WatchedBy(r.ID)}
	v.Members = v.match()
	return v
}

// With is the same view of the rotation's next state.
func (v *View) With(next Rotation) *View {
	after := *v
	after.Rotation = next
	if len(next.Scope.Instances) != len(v.Scope.Instances) {
		after.Members = after.match()
	}
	return &after
}

func (v *View) match() drift.Members {
	return v.rules().Members(v.ASG.Instances, v.Reading.Nodes)
}

func (v *View) rules() *drift.Rules {
	return &drift.Rules{Target: v.ASG.Target, Policy: v.Policy, Scope: v.Scope, At: v.StartedAt}
}

func (v *View) now() time.Time { return v.Reading.Now }

func (v *View) clock() reason.Clock { return v.Rotation.clock(v.now()) }

// claimed reports whether the group shows this rotation's tag.
func (v *View) claimed() bool { return v.ASG.Tags[fleet.ClaimTag] == v.Claim() }

// rival is another runner's claim on the group, or empty.
func (v *View) rival() string {
	if claim := v.ASG.Tags[fleet.ClaimTag]; !strings.HasSuffix(claim, " by "+v.Runner) {
		return claim
	}
	return ""
}

// instances is the set of those in flight that match.
func (v *View) instances(match func(*replacement.Node) bool) map[string]bool {
	set := map[string]bool{}
	for _, n := range lists.Where(v.nodes(), match) {
		set[n.Instance] = true
	}
	return set
}

func (v *View) inFlight() map[string]bool {
	return v.instances(func(*replacement.Node) bool { return true })
}

// leaving is the set of instances that have been cleared to go.
func (v *View) leaving() map[string]bool {
	return v.instances(func(n *replacement.Node) bool { return n.Phase.Row().Leaving })
}

// capacity describes the group to package capacity.
func (v *View) capacity() capacity.Group {
	g := capacity.Group{
		Group: &v.ASG.Group, Members: v.Members, Log: v.UndoLog, Claimed: v.claimed(), Rival: v.rival() != "", Now: v.now(),
		Changes: v.ASG.Changes, CannotTerminate: v.cannotTerminate(),
	}
	for _, n := range v.running() {
		node := capacity.Node{Instance: n.Instance, Strategy: n.Strategy, Need: n.Phase.Row().Need}
		if n.ZoneBound {
			node.Zone = n.Zone
		}
		g.Nodes = append(g.Nodes, node)
	}
	return g
}

// readiness says which members are usable. It needs the attached targets, the DaemonSets and the pods of NewNodes.
func (v *View) readiness() readiness.Report {
	_, unavailable := v.limits()
	return readiness.Assess(readiness.Input{
		Reading: v.Reading, Members: v.Members, Policy: &v.Policy,
		New: newInstanceIDs(v), InFlight: v.inFlight(), Leaving: v.leaving(),
		Baseline: v.Listing.Baseline, Balancers: servingBalancers(v),
		Floor:    v.UndoLog.Desired.Owner - unavailable*v.weight(),
		Heaviest: v.Weight, ScalingIn: v.capacity().ScalingIn(),
	})
}

// facts describe the rotation to a node's life cycle.
func (v *View) facts() replacement.Facts {
	return replacement.Facts{
		Clock: v.clock(), Policy: &v.Policy, Reading: v.Reading, Members: v.Members, Scaler: v.capacity(),
		Undoing: v.Undo != nil,
	}
}

func (v *View) drainOptions() drain.Options {
	options := drain.Options{
		Watcher: v.ID, StartFirst: v.Policy.StartFirst, Lacking: v.Listing.Lacking, Pending: v.Listing.Pending,
		BlockedBefore: map[cluster.WorkloadID]bool{},
		Proven:        func(pod *cluster.Pod) bool { return v.Trials.Of(pod.Owner).Proven },
	}
	for _, id := range v.BlockedBefore {
		options.BlockedBefore[id] = true
	}
	return options
}

// HeadStartRules judge the reading's pods as this rotation's drains and head starts would.
func (v *View) HeadStartRules() headstart.Rules {
	return headstart.Rules{
		Reading: v.Reading, Policy: &v.Policy, Rescheduled: v.Listing.Rescheduled,
		Checker: drain.NewChecker(v.Reading, v.drainOptions()),
	}
}
