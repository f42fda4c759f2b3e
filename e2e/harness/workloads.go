//go:build e2e

package harness

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/noderoll/noderoll/internal/sim/apps"
)

// createNamespaces comes before the nodes, whose mirror pods need theirs.
func (w *World) createNamespaces() {
	for _, workload := range w.kubelet.workloads {
		w.create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: workload.Namespace}})
	}
}

// deploy creates a workload and waits for its pods. To place them on one node it cordons the others meanwhile.
func (w *World) deploy(workload apps.Workload) {
	if workload.Volume != "" {
		w.provision(workload)
	}
	if workload.Owner != nil || workload.Operator != "" {
		w.t.Fatalf("%s has an owner or an operator, which only the simulator runs", workload.Name)
	}
	if workload.Node != nil {
		w.cordonAllBut(*workload.Node, true)
		defer w.cordonAllBut(*workload.Node, false)
	}
	// Budgets come last, so that their first status is of pods that run.
	objects := workload.Objects()
	firstBudget := len(objects) - len(workload.Budgets())
	if workload.Kind != apps.MirrorPod { // the kubelet makes those
		w.Create(objects[:firstBudget]...)
	}
	await(w.t, workload.Name, func() error { return w.running(workload) })
	w.leaveFinished(workload, corev1.PodFailed, workload.FailedPods)
	w.leaveFinished(workload, corev1.PodSucceeded, workload.SucceededPods)
	w.Create(objects[firstBudget:]...)
}

// provision does beforehand what a storage driver would do for the workload's only pod.
func (w *World) provision(workload apps.Workload) {
	if workload.Kind != apps.StatefulSet || workload.Size() != 1 || workload.Node == nil {
		w.t.Fatalf("%s has a volume, but is not a StatefulSet of one replica on a given node", workload.Name)
	}
	claim := &workload.StatefulSet().Spec.VolumeClaimTemplates[0]
	claim.Name += "-" + workload.Name + "-0"
	claim, err := w.Admin.CoreV1().PersistentVolumeClaims(workload.Namespace).
		Create(w.t.Context(), claim, metav1.CreateOptions{})
	must(w.t, err)
	volume := workload.Volume.Provision(claim, w.nodeOf(w.First[*workload.Node]).Object())
	volume.Spec.ClaimRef = &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID}
	w.create(volume)
}

// leaveFinished adds copies of a running pod that have ended. A copy gets its labels and owner only once it has ended,
// or the controller would delete a pod too many.
func (w *World) leaveFinished(workload apps.Workload, phase corev1.PodPhase, count int) {
	pods := w.Admin.CoreV1().Pods(workload.Namespace)
	for range count {
		model := w.Pods(workload.Namespace, workload.Name)[0]
		meta := metav1.ObjectMeta{GenerateName: model.GenerateName}
		pod, err := pods.Create(w.t.Context(), &corev1.Pod{ObjectMeta: meta, Spec: model.Spec}, metav1.CreateOptions{})
		must(w.t, err)
		past := time.Now().Add(-time.Hour)
		pod.Status = podStatus(pod, phase, corev1.ConditionFalse, past, past)
		pod, err = pods.UpdateStatus(w.t.Context(), pod, metav1.UpdateOptions{})
		must(w.t, err)
		pod.Labels, pod.OwnerReferences = model.Labels, model.OwnerReferences
		_, err = pods.Update(w.t.Context(), pod, metav1.UpdateOptions{})
		must(w.t, err)
	}
}

// workloadsOf has a workload for each namespace and value of the label app.
func workloadsOf(objects []apps.Object) (workloads []apps.Workload) {
	for _, object := range objects {
		controller, isWorkload := object.Controller()
		if !isWorkload {
			continue
		}
		app := apps.App{
			Name: controller.Template.Labels[apps.Label], Namespace: object.API.GetNamespace(), Kind: controller.Kind,
			Replicas: &controller.Replicas, Behaviour: ManifestTimes,
		}
		same := func(w apps.Workload) bool { return w.Name == app.Name && w.Namespace == app.Namespace }
		if i := slices.IndexFunc(workloads, same); i >= 0 {
			*workloads[i].Replicas += controller.Replicas
		} else {
			workloads = append(workloads, apps.Workload{App: app})
		}
	}
	return workloads
}

// Pods are those whose label app has the value.
func (w *World) Pods(namespace, app string) []corev1.Pod {
	w.t.Helper()
	pods, err := w.Admin.CoreV1().Pods(namespace).
		List(w.t.Context(), metav1.ListOptions{LabelSelector: apps.Label + "=" + app})
	must(w.t, err)
	return pods.Items
}

// AwaitWorkloads returns once every workload has all of its pods, as Ready as they can be.
func (w *World) AwaitWorkloads() {
	w.t.Helper()
	for _, workload := range w.kubelet.workloads {
		await(w.t, workload.Name, func() error { return w.running(workload) })
	}
}

func (w *World) cordonAllBut(kept int, cordoned bool) {
	patch := fmt.Appendf(nil, `{"spec":{"unschedulable":%t}}`, cordoned)
	for i, instance := range w.First {
		if i != kept {
			_, err := w.Admin.CoreV1().Nodes().Patch(w.t.Context(), instance.PrivateDNSName, types.MergePatchType,
				patch, metav1.PatchOptions{})
			must(w.t, err)
		}
	}
	if !cordoned {
		w.awaitUnmarkedNodes()
	}
}

// running says why the workload does not have all of its pods, as Ready as they can be.
func (w *World) running(workload apps.Workload) error {
	pods, err := w.Admin.CoreV1().Pods(workload.Namespace).List(w.t.Context(),
		metav1.ListOptions{LabelSelector: apps.Label + "=" + workload.Name})
	if err != nil {
		return err
	}
	have, want := 0, workload.Size()
	if workload.Kind.PerNode() {
		want = len(w.First)
	}
	for _, pod := range pods.Items {
		_, ends := workload.RunTime()
		started := pod.Status.Phase == corev1.PodRunning && (workload.NeverReady || workload.CrashLoop || isReady(pod))
		if pod.DeletionTimestamp == nil && (started || ends && pod.Status.Phase == corev1.PodSucceeded) {
			have++
		}
	}
	if have < want {
		return fmt.Errorf("%s has %d of its %d pods", workload.Name, have, want)
	}
	return nil
}

func isReady(pod corev1.Pod) bool {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady {
			return condition.Status == corev1.ConditionTrue
		}
	}
	return false
}
