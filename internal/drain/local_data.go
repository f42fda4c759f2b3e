package drain

import (
	"cmp"
	"slices"

	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/reading"
	"github.com/noderoll/noderoll/internal/reason"
)

// NodeHasLocalData is the reason to keep an instance that holds a PersistentVolume's data, whatever its pods do.
const NodeHasLocalData reason.Code = "NodeHasLocalData"

// isLocal reports whether the volume's data lives on one node. A driver's own label pins a volume if only one node has
// that label.
func isLocal(s *reading.Reading, volume cluster.Volume) bool {
	return volume.Local || volume.Pinned && lists.Count(s.Nodes, volume.Placement.Selects) == 1
}

// localVolume names a volume of the pod whose data lives on its node, or is empty.
func localVolume(s *reading.Reading, pod *cluster.Pod) string {
	for _, claim := range pod.Claims {
		if volume := s.Volumes[claim]; isLocal(s, volume) {
			return volume.Name
		}
	}
	return ""
}

// ExpendableClaims lists the claims of a node's pods whose data may end with the node.
func ExpendableClaims(s *reading.Reading, node string) []string {
	var claims []string
	for _, pod := range s.Pods[node] {
		claims = append(claims, pod.EphemeralClaims...)
		if pod.DiscardsData {
			claims = append(claims, pod.Claims...)
		}
	}
	return claims
}

// LocalData finds the data that would end with a node.
type LocalData struct {
	reading *reading.Reading
	// claims are those whose volumes have a node affinity that may name a single node, in order.
	claims []string
}

// NewLocalData needs a reading with the volumes.
func NewLocalData(s *reading.Reading) LocalData {
	l := LocalData{reading: s}
	for claim, volume := range s.Volumes {
		if volume.Bound && (volume.Local || volume.Pinned) {
			l.claims = append(l.claims, claim)
		}
	}
	slices.Sort(l.claims)
	return l
}

// On gives a reason if the node holds data. The pod that uses the data may be stopped, or gone for the moment.
// expendable has the claims that were found to be so while their pods were still there.
func (l LocalData) On(node *cluster.Node, expendable []string) reason.Reason {
	return cmp.Or(l.AllOn(node, expendable)...)
}

// AllOn is On, with a reason for each claim.
func (l LocalData) AllOn(node *cluster.Node, expendable []string) (reasons []reason.Reason) {
	s := l.reading
	claims := lists.Where(l.claims, func(claim string) bool {
		volume := s.Volumes[claim]
		return volume.Placement.Selects(node)
	})
	for _, pod := range s.MovablePods(node.Name) {
		claims = append(claims, pod.Claims...)
	}
	expendable = append(ExpendableClaims(s, node.Name), expendable...)
	for _, claim := range claims {
		if volume := s.Volumes[claim]; isLocal(s, volume) && !slices.Contains(expendable, claim) {
			why := reason.New(NodeHasLocalData, "claim %s keeps data on this node, in volume %s", claim, volume.Name)
			reasons = lists.With(reasons, why.WithFix(localDataFix))
		}
	}
	return reasons
}

const localDataFix = "move the data, then delete the pod and its claim; or annotate the pod " +
	cluster.SafeToEvictAnnotation + "=true to give the data up, and delete the claim once the node has gone"
