package apps

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

// FirstPod is a pod of a real cluster, as it was found. A StatefulSet's are in the order of their ordinals.
type FirstPod struct {
	// Node is empty for a pod that has yet to be scheduled.
	Name, Node string
	// Template is nil unless the pod differs from its workload's. Only a StatefulSet gives it to the pod's successor.
	Template *corev1.PodTemplateSpec
	Age      time.Duration
	// Superseded is set if the pod's Deployment is rolling out a later template. The pod must then have a Template.
	Superseded bool
	// LongPending is set if the real scheduler has long had the pod. If a node suits it from the start, the cause is
	// one that the simulator cannot see, and the pod never gets a node.
	LongPending bool
	// NeverStops is set for a terminating pod whose grace period is long over.
	NeverStops bool
	Fault
}

// Fault keeps a first pod from being Ready. If every running pod of a revision has one, so will its new pods.
type Fault struct {
	// NeverReady and CrashLoop are as in Behaviour. Unstarted keeps the phase Pending, as a missing image does.
	NeverReady, CrashLoop, Unstarted bool
}
