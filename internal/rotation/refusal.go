package rotation

import (
	"fmt"
	"slices"
	"strings"

	"github.com/noderoll/noderoll/internal/drift"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/words"
)

// The reasons why a group is not rotated at all.
const (
	GroupNotFound    reason.Code = "GroupNotFound"
	GroupDeleting    reason.Code = "GroupDeleting"
	GroupManaged     reason.Code = "GroupManaged"
	ControlPlane     reason.Code = "ControlPlane"
	GroupUsesLattice reason.Code = "GroupUsesLattice"
	ProcessSuspended reason.Code = "ProcessSuspended"
	NoClusterTag     reason.Code = "NoClusterTag"
	OtherCluster     reason.Code = "OtherCluster"
	NotEnrolled      reason.Code = "NotEnrolled"
	InvalidPolicy    reason.Code = "InvalidPolicy"
	UnknownInstance  reason.Code = "UnknownInstance"
)

var controlPlaneTags = []string{"k8s.io/role/control-plane", "k8s.io/role/master"}

// Refusal says why the group cannot be rotated in any cluster.
func Refusal(g *fleet.Group) reason.Reason {
	switch {
	case g.Deleting:
		return reason.New(GroupDeleting, "it is being deleted")
	case g.Operator != "":
		return reason.New(GroupManaged, "only its operator, %s, may change it", g.Operator)
	case g.HasTag("eks:nodegroup-name"):
		return reason.New(GroupManaged, "it belongs to an EKS managed node group; update it through EKS")
	case slices.ContainsFunc(controlPlaneTags, g.HasTag):
		return reason.New(ControlPlane, "it holds control-plane nodes")
	case g.Lattice:
		return reason.New(GroupUsesLattice,
			"it serves a VPC Lattice target group, in which noderoll cannot tell when a replacement is healthy")
	}
	if needed := SuspendedButNeeded(g); len(needed) > 0 {
		effect := map[string]string{
			fleet.Launch: "no replacement would come", fleet.AddToLoadBalancer: "no replacement would get traffic",
			fleet.Terminate: "its warm pool could not be emptied",
		}[needed[0]]
		return reason.New(ProcessSuspended, "its %s process is suspended, so %s; resume it", needed[0], effect)
	}
	return reason.Reason{}
}

// SuspendedButNeeded lists the suspended processes without which the group gets no working replacement.
func SuspendedButNeeded(g *fleet.Group) []string {
	needed := []string{fleet.Launch}
	if len(g.Balancers) > 0 {
		needed = append(needed, fleet.AddToLoadBalancer)
	}
	if g.WarmPool != nil && !g.WarmPool.IsEmptied() {
		needed = append(needed, fleet.Terminate)
	}
	return lists.Where(needed, g.IsSuspended)
}

// TagRefusal says why the group's tags keep a stack from rotating it. A local run has no cluster name, and needs none.
func TagRefusal(g *fleet.Group, clusterName string) reason.Reason {
	switch clusters := g.Clusters(); {
	case clusterName == "":
	case len(clusters) == 0:
		return reason.New(NoClusterTag, "it lacks the tag %s", fleet.ClusterTagPrefix+clusterName)
	case !slices.Contains(clusters, clusterName):
		return reason.New(OtherCluster,
			"it belongs to the cluster %s, and this stack serves %s", strings.Join(clusters, ", "), clusterName)
	case !g.HasTag(fleet.PolicyTag):
		return reason.New(NotEnrolled, "it is not enrolled; run noderoll enroll, or tag it %s=default", fleet.PolicyTag)
	}
	return reason.Reason{}
}

// ClusterRefusal says why the rotation cannot start in this cluster. Unless a tag vouches for the cluster, some
// instance must be a node of it.
func ClusterRefusal(v *View, vouched bool) reason.Reason {
	if !vouched && len(v.Members.All) > 0 && !v.Members.InCluster() {
		return reason.New(drift.NoNodeInCluster,
			"none of its instances is a node of this cluster; check the kubeconfig and its context")
	}
	for _, m := range v.Members.Outdated() {
		// A node that has only just registered gets its provider ID in a moment.
		if why := v.Members.Unmatched(m); why.Exists() && m.OlderThan(v.Policy.JoinTimeout(), v.now()) {
			return reason.New(why.Code, "%s", why.Sentence())
		}
	}
	for _, id := range v.Scope.Instances {
		if v.Members.Get(id) == nil {
			return reason.New(UnknownInstance, "instance %s is not in it", id)
		}
	}
	return warmPoolRefusal(v)
}

// ClaimRefusal says who else is rotating the group. A late read may still show the tag of this runner's last rotation.
func ClaimRefusal(g *fleet.Group, last *Rotation) reason.Reason {
	claim := g.Tags[fleet.ClaimTag]
	if claim == "" || last != nil && claim == last.Claim() {
		return reason.Reason{}
	}
	return reason.New(ClaimedByAnother,
		"it is claimed for rotation %s; finish or abort it there. If that is gone for good, remove the group's tag %s",
		claim, fleet.ClaimTag)
}

// HasWork reports whether a new rotation has a node to replace, or something of the last one's to undo.
func HasWork(v *View) bool {
	log := v.UndoLog
	return len(v.Members.Outdated())+len(outdatedWarm(v)) > 0 || log.Desired.Expected != log.Desired.Owner || log.Max != nil ||
		len(log.Suspended) > 0
}

// Intent says what a new rotation that has work is about to do.
func Intent(v *View) string {
	outdated := v.Members.Outdated()
	if warm := outdatedWarm(v); len(outdated) == 0 && len(warm) > 0 {
		return fmt.Sprintf("%s: its warm pool has %s, and is emptied so that it fills anew.",
			v.Group, words.Count(len(warm), "outdated instance"))
	}
	if len(outdated) == 0 {
		return v.Group + " is up to date, but its last rotation left changes that are still to be undone."
	}
	return fmt.Sprintf("%s: %d of %s outdated, such as %s: %s. At most %s.", v.Group, len(outdated),
		words.Count(len(v.Members.All), "instance"), outdated[0].Name(), outdated[0].Outdated, v.Bounds())
}
