//go:build e2e

package harness

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/noderoll/noderoll/internal/sim/account"
	"github.com/noderoll/noderoll/internal/sim/apps"
)

const operatorInterval = 500 * time.Millisecond

// Operator stands in for a controller that creates pods itself. Its pods are in the namespace default, have
// restartPolicy Never, and run for ever.
type Operator struct {
	// App names the pods.
	App string
	// Deployment, if set, names a Deployment that owns Replicas pods directly, as Flink's job manager owns its task
	// managers. Otherwise each node has a pod and a budget that holds the pod, as with Longhorn's instance managers.
	Deployment string
	Replicas   int
}

func (o Operator) workload() apps.Workload {
	app := apps.App{
		Name: o.App, Namespace: metav1.NamespaceDefault, Kind: apps.ReplicaSet, Replicas: &o.Replicas, CPU: "500m",
		RestartPolicy: corev1.RestartPolicyNever, Behaviour: ManifestTimes,
	}
	if o.Deployment == "" {
		app.Kind = apps.NodePod
	}
	return apps.Workload{App: app}
}

func (w *World) operate(o Operator) {
	reconcile := w.keepPodPerNode
	if o.Deployment != "" {
		reconcile = w.keepWorkers
	}
	w.repeat(operatorInterval, func() {
		pods, err := w.Admin.CoreV1().Pods(metav1.NamespaceDefault).List(w.t.Context(), metav1.ListOptions{})
		if err == nil {
			err = reconcile(o, pods.Items)
		}
		inBackground(w.t, err)
	})
}

func (w *World) keepWorkers(o Operator, pods []corev1.Pod) error {
	workers := slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return pod.Labels[apps.Label] != o.App })
	if len(workers) >= o.Replicas {
		return nil
	}
	owner, err := w.Admin.AppsV1().Deployments(metav1.NamespaceDefault).
		Get(w.t.Context(), o.Deployment, metav1.GetOptions{})
	if err != nil {
		return err
	}
	pod := o.workload().Pod()
	pod.Name, pod.GenerateName = "", o.App+"-"
	pod.OwnerReferences = []metav1.OwnerReference{
		{APIVersion: "apps/v1", Kind: "Deployment", Name: owner.Name, UID: owner.UID, Controller: new(true)},
	}
	_, err = w.Admin.CoreV1().Pods(pod.Namespace).Create(w.t.Context(), pod, metav1.CreateOptions{})
	return err
}

// keepPodPerNode lifts a node's budget once the node is cordoned and its other pods have left.
func (w *World) keepPodPerNode(o Operator, pods []corev1.Pod) error {
	nodes, err := w.Admin.CoreV1().Nodes().List(w.t.Context(), metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, node := range nodes.Items {
		name := o.App + "-" + node.Name
		inUse := slices.ContainsFunc(pods, func(pod corev1.Pod) bool {
			return pod.Spec.NodeName == node.Name && pod.Name != name && !finished(&pod)
		})
		exists := slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return pod.Name == name })
		budgets := w.Admin.PolicyV1().PodDisruptionBudgets(metav1.NamespaceDefault)
		switch {
		case node.Spec.Unschedulable && !inUse:
			err = budgets.Delete(w.t.Context(), name, metav1.DeleteOptions{})
		case !node.Spec.Unschedulable && !exists:
			pod, budget := o.podAndBudget(name, node.Name)
			_, err = w.Admin.CoreV1().Pods(pod.Namespace).Create(w.t.Context(), pod, metav1.CreateOptions{})
			if err == nil {
				_, err = budgets.Create(w.t.Context(), budget, metav1.CreateOptions{})
			}
		}
		if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsAlreadyExists(err) {
			return err
		}
	}
	return nil
}

func (o Operator) podAndBudget(name, node string) (*corev1.Pod, *policyv1.PodDisruptionBudget) {
	pod := o.workload().Pod()
	pod.Name, pod.Spec.NodeName, pod.Labels["node"] = name, node, node
	// The garbage collector leaves alone a pod whose owner is of a kind that the cluster does not serve.
	pod.OwnerReferences = []metav1.OwnerReference{{
		APIVersion: "longhorn.io/v1beta2", Kind: "InstanceManager", Name: name, UID: types.UID(name),
		Controller: new(true),
	}}
	return pod, &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: policyv1.PodDisruptionBudgetSpec{
			MinAvailable: new(intstr.FromInt32(1)), Selector: &metav1.LabelSelector{MatchLabels: pod.Labels},
		},
	}
}

// RemoveUnregistered does what cluster-autoscaler does to an instance that has not joined in time: it terminates the
// instance and lowers desired capacity. The result lists the instances that were removed so far.
func (w *World) RemoveUnregistered(after time.Duration) func() []string {
	var removed []string
	w.repeat(operatorInterval, func() {
		w.WithAccount(func(a *account.Account) {
			for _, instance := range slices.Collect(a.AutoScaling.Instances(Group)) {
				if !instance.Alive() || time.Since(instance.Launched) < after {
					continue
				}
				_, err := w.Admin.CoreV1().Nodes().Get(w.t.Context(), instance.PrivateDNSName, metav1.GetOptions{})
				// Auto Scaling may refuse, as at the group's minimum, and the autoscaler then tries again.
				if apierrors.IsNotFound(err) && a.AutoScaling.Terminate(instance.ID, true) == nil {
					removed = append(removed, instance.ID)
				}
			}
		})
	})
	return func() (soFar []string) {
		w.WithAccount(func(*account.Account) { soFar = slices.Clone(removed) })
		return soFar
	}
}
