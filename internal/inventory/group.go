package inventory

import (
	"cmp"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/drift"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/rollout"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/words"
)

// The reasons why the state of a group's node is unknown.
const (
	ImageUnknown     reason.Code = "ImageUnknown"
	ImageNotFollowed reason.Code = "ImageNotFollowed"
)

// The reasons why an outdated node still runs, beside those that rotations and sweeps give.
const (
	BeingReplaced  reason.Code = "BeingReplaced"
	AwaitingTurn   reason.Code = "AwaitingTurn"
	OwnersStandby  reason.Code = "OwnersStandby"
	AwaitingSweep  reason.Code = "AwaitingSweep"
	NoOpenRotation reason.Code = "NoOpenRotation"
)

// Group is what was read of one Auto Scaling group.
type Group struct {
	fleet.Group
	// Finding needs only the policy, the target, the upgrade and the reasons. Of the two targets, this one is whole.
	Finding rollout.Finding
	Target  fleet.Target
	// Doubt is why a node that matches the target may be outdated all the same.
	Doubt reason.Reason
	// Swept is set where a stack's sweep looks at the group, and Status is what it last found.
	Swept  bool
	Status rollout.GroupStatus
	Last   *rotation.Rotation
	// Holds are the images that operators have stopped.
	Holds []rotation.Hold
	Now   time.Time
}

// instances includes the warm pool's, which would enter service as they are.
func (g *Group) instances() []fleet.Instance { return slices.Concat(g.Instances, g.Warm) }

func (g *Group) kind() api.GroupKind {
	switch {
	case rotation.Refusal(&g.Group).Code == rotation.GroupManaged:
		return api.Managed
	case g.HasTag(fleet.PolicyTag):
		return api.Enrolled
	}
	return api.Unenrolled
}

// target is what the group is to be brought to, even if the version with its image has yet to be published.
func (g *Group) target() fleet.Spec {
	if upgrade := g.Finding.Upgrade; upgrade != nil {
		return rollout.Upgraded(g.Target.Spec, upgrade.From.Version, upgrade.Image)
	}
	return g.Target.Spec
}

// rules are those of the open rotation, or else those that a sweep would apply now.
func (g *Group) rules() drift.Rules {
	if r := g.Last; r.IsOpen() {
		return drift.Rules{Target: g.Target, Policy: r.Policy, Scope: r.Scope, At: r.StartedAt}
	}
	return drift.Rules{
		Target: g.Target, Policy: g.Finding.Policy, Scope: drift.Scope{Instances: g.Status.Retiring}, At: g.Now,
	}
}

func (g *Group) judge(
	listed api.InventoryNode, instance *fleet.Instance, node *cluster.Node, images map[string]fleet.Image,
) api.InventoryNode {
	if g.Finding.Unread.Exists() {
		return in(listed, api.NodeUnknown, g.Finding.Unread)
	}
	rules := g.rules()
	// Reason passes over an instance that is leaving, which may run pods for hours yet.
	offTarget := rules.OffTarget(instance)
	if upgrade := g.Finding.Upgrade; upgrade != nil && listed.Image != upgrade.Image {
		offTarget = cmp.Or(offTarget, "the policy follows the newer image "+upgrade.Image)
	}
	// A warm instance is replaced only for its target, whatever its age.
	if listed.Why = offTarget; !instance.State.Warm() {
		listed.Why = cmp.Or(offTarget, rules.Reason(instance, node))
	}
	hold, rejected := rejection(g.Holds, listed.Image)
	switch {
	case listed.Why == "" && rejected:
		listed.Why, listed.OutdatedSince = hold.Reason().Message, latest(hold.At, instance.LaunchedAt)
		return in(listed, api.NodeOutdated, reason.New(rotation.ImageHeldBack, "its group still launches that image"))
	case listed.Why == "" && listed.Image == "":
		return in(listed, api.NodeUnknown, reason.New(ImageUnknown, "EC2 does not list the instance yet"))
	case listed.Why == "" && g.Doubt.Exists():
		return in(listed, api.NodeUnknown, g.Doubt)
	case listed.Why == "":
		return in(listed, api.NodeCurrent, reason.Reason{})
	}
	since := g.Status.OutdatedSince
	if since.IsZero() && offTarget != "" {
		since = g.targetCreated(instance, images)
		listed.Estimated = !since.IsZero()
	}
	if !since.IsZero() {
		listed.OutdatedSince = latest(since, instance.LaunchedAt)
	}
	return in(listed, api.NodeOutdated, cmp.Or(g.nodeReason(instance), g.groupReason()))
}

// targetCreated is when the instance's target, with its image, came to exist.
func (g *Group) targetCreated(instance *fleet.Instance, images map[string]fleet.Image) time.Time {
	return latest(g.Target.Created, images[g.target().SourcesFor(instance.Type)[0].Image].Created)
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

// nodeReason is what keeps this one instance running, if that is not the same for the whole group.
func (g *Group) nodeReason(instance *fleet.Instance) reason.Reason {
	if instance.State.Leaving() {
		return reason.New(BeingReplaced, "it is leaving its group, in the state %s", instance.State)
	}
	if r := g.Last; r != nil {
		if n := r.Node(instance.ID); n != nil && r.IsOpen() {
			if n.Wait.Exists() && !r.Paused && r.Undo == nil {
				return n.Wait.Reason
			}
			return cmp.Or(g.halt(), reason.New(BeingReplaced, "it is in flight, at the step %s", n.Phase))
		}
		skipped := slices.IndexFunc(r.Skipped, func(s rotation.Skip) bool { return s.Instance == instance.ID })
		if skipped >= 0 && r.Target.Same(g.target()) && !g.Finding.Refusal.Exists() {
			skip := r.Skipped[skipped]
			return reason.New(cmp.Or(skip.Code, NoOpenRotation), "rotation %s skipped %s", r.ID, skip.Reason)
		}
	}
	// Somebody else's rotation has nodes in Standby too.
	if instance.State.InStandby() && !instance.LeftByUpgradeManager && !g.Finding.Busy.Exists() {
		return reason.New(OwnersStandby, "somebody else has put it in Standby, so no rotation takes it")
	}
	return reason.Reason{}
}

// halt is what keeps the open rotation from replacing any node.
func (g *Group) halt() reason.Reason {
	switch r := g.Last; {
	case r.Undo != nil:
		return reason.New(cmp.Or(r.Undo.Code, AwaitingTurn), "rotation %s is being undone: %s", r.ID, r.Undo.Reason)
	case r.Paused:
		return cmp.Or(r.Wait.Reason, reason.New(AwaitingTurn, "rotation %s is paused", r.ID))
	}
	return reason.Reason{}
}

func (g *Group) groupReason() reason.Reason {
	r, status := g.Last, g.Status
	if r.IsOpen() {
		turn := reason.New(AwaitingTurn, "rotation %s has not come to it yet", r.ID)
		return cmp.Or(g.halt(), r.CallFailure.Reason, r.Wait.Reason, turn)
	}
	switch found := cmp.Or(g.Finding.Refusal, g.Finding.Busy); {
	case found.Exists():
		return found
	case g.Swept && status.Code != "":
		until := ""
		if !status.Until.IsZero() {
			until = " until " + status.Until.UTC().Format(time.RFC3339)
		}
		why := words.Clauses(status.Reason, status.Note)
		return reason.New(status.Code, "the group is %s%s: %s", status.State, until, why)
	case g.Swept:
		return reason.New(AwaitingSweep, "the next sweep decides when its group is rotated")
	case r != nil && r.Outcome != rotation.Succeeded:
		return reason.New(NoOpenRotation, "rotation %s ended %s: %s", r.ID, r.Outcome, cmp.Or(r.Gist, r.Summary))
	}
	return reason.New(NoOpenRotation, "no local run is rotating its group")
}
