package promises

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/sim/kubernetes"
)

// rolloutStart is how soon after a restart the Deployment controller has stopped the pods that it does not wait for.
const rolloutStart = 2 * time.Second

// outages checks that no Deployment which could have started a pod first loses its last Ready one.
type outages struct {
	judge
	restarts map[workload]restart
}

type restart struct {
	pod placedPod
	at  time.Time
}

func newOutages(j judge) outages { return outages{judge: j, restarts: map[workload]restart{}} }

func (o *outages) checkRemoval(p placedPod) {
	if p.readyPods == 1 && o.avoidable(p) && !stopsAtOnce(o.cluster.Deployment(p.Namespace, p.Workload)) {
		o.report(p.on.Group, NoOutage, "pod %s was evicted, and its Deployment had no other that was Ready", p)
	}
}

func (o *outages) restarted(p placedPod) { o.restarts[workloadOf(p.Pod)] = restart{p, o.world.Now()} }

func (o *outages) checkRestart(w kubernetes.Workload) {
	last, restarted := o.restarts[workload{w.Namespace, w.Name}]
	if !restarted || w.Ready > 0 || w.Wanted == 0 || o.world.Now().Sub(last.at) > rolloutStart {
		return
	}
	successorLost := slices.ContainsFunc(o.cluster.PodsOf(w.Namespace, w.Name), func(pod kubernetes.Pod) bool {
		return pod.Instance != "" && o.world.Instance(pod.Instance).Ending
	})
	if group := last.pod.on.Group; !o.world.Forced(last.pod.Instance) && !successorLost && o.avoidable(last.pod) {
		o.report(group, NoOutage, "Deployment %s/%s lost its last Ready pod to a restart", w.Namespace, w.Name)
	}
}

// avoidable reports whether the pod's Deployment could have started another first, and noderoll was allowed to ask.
func (o *outages) avoidable(p placedPod) bool {
	// A default that does not start pods first is nobody's choice, and excuses nothing.
	declined := !o.world.Policy(p.on.Group).StartFirst && policy.Default().StartFirst
	return !declined && !displaced(o.cluster, workloadOf(p.Pod)) && !o.world.RestartsWithheld() &&
		surges(o.cluster.Deployment(p.Namespace, p.Workload)) &&
		!slices.ContainsFunc(volumesOf(o.cluster, p.object), exclusive)
}

func surges(d *appsv1.Deployment) bool {
	if d == nil || d.Spec.Paused || d.Spec.Strategy.RollingUpdate == nil {
		return false
	}
	surge, err := intstr.GetScaledValueFromIntOrPercent(d.Spec.Strategy.RollingUpdate.MaxSurge, 1, true)
	return err == nil && surge > 0
}

// stopsAtOnce reports whether a rollout of a surging Deployment would stop its only pod without waiting for the next.
func stopsAtOnce(d *appsv1.Deployment) bool {
	unavailable, err := intstr.GetScaledValueFromIntOrPercent(d.Spec.Strategy.RollingUpdate.MaxUnavailable, 1, false)
	return err == nil && unavailable > 0 && *d.Spec.Replicas == 1
}

// exclusive reports whether pods on two nodes cannot hold the volume at once.
func exclusive(v *corev1.PersistentVolume) bool {
	modes := v.Spec.AccessModes
	return !slices.Contains(modes, corev1.ReadWriteMany) && !slices.Contains(modes, corev1.ReadOnlyMany)
}

// restarts reports whether a change to a Deployment starts a rollout.
func restarts(before, after *appsv1.Deployment) bool {
	return before != nil && after != nil && !equality.Semantic.DeepEqual(before.Spec.Template, after.Spec.Template)
}
