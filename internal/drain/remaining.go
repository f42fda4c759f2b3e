package drain

import (
	"time"

	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/reading"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/words"
)

const (
	// abandonAfter is how long past its grace period a pod on a dead or forced node is still waited for. The API
	// rounds times down to the second.
	abandonAfter = time.Minute + time.Second
	// LongestDetach is when Kubernetes would detach a vanished node's volume by force. A longer wait gains nothing.
	LongestDetach = 6 * time.Minute
)

// The reasons why a node whose pods have all been evicted is not empty yet.
const (
	NotCordoned      reason.Code = "NotCordoned"
	PodsStopping     reason.Code = "PodsStopping"
	PodStuckStopping reason.Code = "PodStuckStopping"
	VolumesAttached  reason.Code = "VolumesAttached"
)

// Remaining is what is left on a node.
type Remaining struct {
	// Unknown is set if the reading cannot show the node to be empty. The other fields are then zero.
	Unknown reason.Reason
	// Pods keep the instance from being terminated. Stopping is a reason that names them.
	Pods     []*cluster.Pod
	Stopping reason.Reason
	// Abandoned describes the pods that are left to end with the node, once no other pod remains.
	Abandoned []string
}

// Empty reports whether the node is known to have no pod left to wait for.
func (r Remaining) Empty() bool { return !r.Unknown.Exists() && len(r.Pods) == 0 }

// RemainingOn needs a reading in which the node's pods were read after its cordon.
func RemainingOn(s *reading.Reading, n Node) Remaining {
	node := s.Node(n.Name)
	if !s.HasPods(n.Name) || node != nil && !node.Marks.Cordon {
		return Remaining{Unknown: reason.New(NotCordoned, "%s is not cordoned yet", n.Name)}
	}
	mayAbandon := node != nil && !node.Ready || !n.ForcedAt.IsZero()
	var r Remaining
	var overdue, returned []*cluster.Pod
	for _, pod := range s.MovablePods(n.Name) {
		switch {
		case mayAbandon && longOverdue(pod, s.Now):
			overdue = append(overdue, pod)
		case n.returnedAfterForce(pod):
			returned = append(returned, pod)
		default:
			r.Pods = append(r.Pods, pod)
		}
	}
	if len(r.Pods) > 0 {
		r.Stopping = stopping(r.Pods, s.Now)
		return r
	}
	if len(returned) > 0 {
		r.Abandoned = append(r.Abandoned,
			"left "+words.Some(returned)+" to end with the node, having come back after being deleted")
	}
	if len(overdue) > 0 {
		r.Abandoned = append(r.Abandoned,
			"did not wait further for "+words.Some(overdue)+", long past their grace period")
	}
	return r
}

func longOverdue(pod *cluster.Pod, now time.Time) bool {
	return pod.Terminating() && now.Sub(pod.DeletionDue) > abandonAfter
}

func stopping(pods []*cluster.Pod, now time.Time) reason.Reason {
	for _, pod := range pods {
		if longOverdue(pod, now) {
			return about(pod, PodStuckStopping, "is still there long after its grace period").
				WithFix("look at its finalizers and its node's kubelet")
		}
	}
	return reason.New(PodsStopping, "waiting for %s to stop", words.Some(pods))
}

// AttachedVolumes lists the volumes of evicted pods that the node still holds. Those of the pods that stay with the
// node, such as a DaemonSet's, stay too.
func AttachedVolumes(s *reading.Reading, node string) []string {
	inUse := map[string]bool{}
	for _, pod := range s.Pods[node] {
		for _, claim := range pod.Claims {
			name := s.Volumes[claim].Name
			inUse[name] = inUse[name] || !pod.Finished
		}
	}
	var attached []string
	for _, a := range s.Attachments {
		if node != "" && a.Node == node && !inUse[a.Volume] {
			attached = append(attached, a.Volume)
		}
	}
	return attached
}

// Detaching is the reason to wait for attached volumes.
func Detaching(volumes []string) reason.Reason {
	return reason.New(VolumesAttached, "waiting for volumes to detach: %s", words.Some(volumes)).
		WithFix("look at the CSI driver's controller")
}
