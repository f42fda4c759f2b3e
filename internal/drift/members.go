package drift

import (
	"cmp"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/reason"
)

// The reasons why an instance cannot be matched to a node.
const (
	NodeLacksProviderID reason.Code = "NodeLacksProviderID"
	NoNodeInCluster     reason.Code = "NoNodeInCluster"
)

// Member is an instance of a group, with its node.
type Member struct {
	*fleet.Instance
	// Node is nil if the instance has none in this cluster.
	Node *cluster.Node
	// Outdated says why the instance must be replaced. It is empty for a current one.
	Outdated string
}

// NodeName is empty if the member has no node.
func (m *Member) NodeName() string {
	if m.Node == nil {
		return ""
	}
	return m.Node.Name
}

// Name is the node's name, or the instance's ID if it has no node.
func (m *Member) Name() string { return cmp.Or(m.NodeName(), m.ID) }

// OlderThan is false until EC2 has said when the instance was launched.
func (m *Member) OlderThan(age time.Duration, now time.Time) bool {
	return !m.LaunchedAt.IsZero() && now.Sub(m.LaunchedAt) >= age
}

// CordonedByOwner is true of a member in service whose cordon is not noderoll's.
func (m *Member) CordonedByOwner() bool {
	return m.State == fleet.InService && m.Node != nil && m.Node.Marks.Cordon && !m.Node.Owned.Cordon
}

// Members are instances, matched to their nodes by provider ID.
type Members struct {
	All  []*Member
	byID map[string]*Member
	// unidentified are the cluster's nodes that have no AWS provider ID.
	unidentified []*cluster.Node
}

// Match finds each instance's node. It marks none as outdated.
func Match(instances []fleet.Instance, nodes []*cluster.Node) Members {
	ms := Members{byID: make(map[string]*Member, len(instances))}
	for i := range instances {
		member := &Member{Instance: &instances[i]}
		ms.All = append(ms.All, member)
		ms.byID[member.ID] = member
	}
	for _, node := range nodes {
		switch member := ms.byID[node.Instance]; {
		case node.Instance == "":
			ms.unidentified = append(ms.unidentified, node)
		// An instance that registered again under another name has left a stale Node behind.
		case member != nil && (member.Node == nil || node.Created.After(member.Node.Created)):
			member.Node = node
		}
	}
	return ms
}

// Members is Match, and also says which members are outdated.
func (r *Rules) Members(instances []fleet.Instance, nodes []*cluster.Node) Members {
	ms := Match(instances, nodes)
	for _, member := range ms.All {
		member.Outdated = r.Reason(member.Instance, member.Node)
	}
	return ms
}

// Get is nil for an instance that is not a member.
func (ms Members) Get(instance string) *Member { return ms.byID[instance] }

// Gone is true of an instance that has left the group, or is on its way out.
func (ms Members) Gone(instance string) bool {
	return ms.byID[instance] == nil || ms.byID[instance].State.Leaving()
}

// Where lists the members that match.
func (ms Members) Where(match func(*Member) bool) []*Member { return lists.Where(ms.All, match) }

// Outdated lists the outdated members.
func (ms Members) Outdated() []*Member {
	return ms.Where(func(m *Member) bool { return m.Outdated != "" })
}

// NewImages are those that replacing the outdated members would bring in.
func (ms Members) NewImages(target fleet.Spec) (images []string) {
	for _, m := range ms.Outdated() {
		for _, source := range target.SourcesFor(m.Type) {
			if source.Image != "" && source.Image != m.Source.Image {
				images = lists.With(images, source.Image)
			}
		}
	}
	return images
}

// InCluster is true once some member is a node. Until then this may be the wrong cluster.
func (ms Members) InCluster() bool {
	return slices.ContainsFunc(ms.All, func(m *Member) bool { return m.Node != nil })
}

// Unmatched gives a reason if a member with no node shares its address with a node that has no provider ID. Such an
// instance has joined after all, and may run pods.
func (ms Members) Unmatched(m *Member) reason.Reason {
	for _, node := range ms.unidentified {
		if m.Node == nil && m.Address != "" && slices.Contains(node.Addresses, m.Address) {
			return reason.New(NodeLacksProviderID,
				"node %s has the address of %s but no AWS provider ID, so the two cannot be matched", node.Name, m.ID,
			).WithFix("set the node's spec.providerID to aws:///" + m.Zone + "/" + m.ID).About(m.ID)
		}
	}
	return reason.Reason{}
}

// MayHaveNode says why a member's missing node does not prove that the instance runs no pods.
func (ms Members) MayHaveNode(m *Member) reason.Reason {
	if unmatched := ms.Unmatched(m); unmatched.Exists() || m.Node != nil || ms.InCluster() {
		return unmatched
	}
	return reason.New(NoNodeInCluster,
		"no instance of the group is a node of this cluster, so a missing node proves nothing",
	).WithFix("check that this is the right cluster")
}
