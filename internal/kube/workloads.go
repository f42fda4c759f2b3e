package kube

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/noderoll/noderoll/internal/cluster"
)

// Workloads lists the Deployments, the StatefulSets and the ReplicaSets of other controllers, such as Argo Rollouts,
// with the Ready counts that their controllers report.
func (c *Client) Workloads(ctx context.Context) (map[cluster.WorkloadID]cluster.Workload, error) {
	workloads := map[cluster.WorkloadID]cluster.Workload{}
	apps := func(name string) resource { return c.resource(appsv1.SchemeGroupVersion, name) }
	c.deployments.age()
	err := listWithMemo(ctx, "Deployments", metav1.ListOptions{}, apps("deployments"), &c.deployments, toDeployment,
		func(d deployment) { workloads[d.id] = d.Workload })
	if err != nil {
		return nil, err
	}
	err = pages(ctx, "StatefulSets", metav1.ListOptions{}, apps("statefulsets"), func(page *appsv1.StatefulSetList) {
		for i := range page.Items {
			s := &page.Items[i]
			workloads[cluster.NewWorkloadID(cluster.StatefulSetKind, s.Namespace, s.Name)] = cluster.Workload{
				Desired: int(ptr.Deref(s.Spec.Replicas, 1)), Ready: int(s.Status.ReadyReplicas), Selector: s.Spec.Selector,
			}
		}
	})
	if err != nil {
		return nil, err
	}
	others := metav1.ListOptions{LabelSelector: "!" + appsv1.DefaultDeploymentUniqueLabelKey}
	err = pages(ctx, "ReplicaSets", others, apps("replicasets"), func(page *appsv1.ReplicaSetList) {
		for i := range page.Items {
			r := &page.Items[i]
			workloads[cluster.NewWorkloadID(cluster.ReplicaSetKind, r.Namespace, r.Name)] = cluster.Workload{
				Desired: int(ptr.Deref(r.Spec.Replicas, 1)), Ready: int(r.Status.ReadyReplicas), Selector: r.Spec.Selector,
			}
		}
	})
	// Without that right, a ReplicaSet is judged by its pods, like any controller that is not read.
	if apierrors.IsForbidden(err) {
		err = nil
	}
	return workloads, err
}

type deployment struct {
	id cluster.WorkloadID
	cluster.Workload
}

func toDeployment(d *appsv1.Deployment) deployment {
	return deployment{cluster.NewWorkloadID(cluster.DeploymentKind, d.Namespace, d.Name), cluster.Workload{
		Desired: int(ptr.Deref(d.Spec.Replicas, 1)), Ready: int(d.Status.ReadyReplicas), Version: d.ResourceVersion,
		Selector: d.Spec.Selector, Surges: surges(&d.Spec), RestartedAt: d.Spec.Template.Annotations[restartedAt],
		Pods: int(d.Status.Replicas), Operated: len(d.OwnerReferences) > 0,
		RollingOut: d.Status.ObservedGeneration < d.Generation || d.Status.Replicas > d.Status.UpdatedReplicas,
	}}
}

func surges(spec *appsv1.DeploymentSpec) bool {
	if spec.Paused || spec.Strategy.RollingUpdate == nil {
		return false
	}
	replicas := int(ptr.Deref(spec.Replicas, 1))
	surge, surgeErr := intstr.GetScaledValueFromIntOrPercent(spec.Strategy.RollingUpdate.MaxSurge, replicas, true)
	down, downErr := intstr.GetScaledValueFromIntOrPercent(spec.Strategy.RollingUpdate.MaxUnavailable, replicas, false)
	return surgeErr == nil && downErr == nil && surge > 0 && down == 0
}

// PodsOf lists the pods of each workload. For one that is not among the known, it lists the namespace.
func (c *Client) PodsOf(
	ctx context.Context, ids []cluster.WorkloadID, known map[cluster.WorkloadID]cluster.Workload,
) (map[cluster.WorkloadID][]*cluster.Pod, error) {
	type query struct{ namespace, selector string }
	var queries []query
	place := map[query]int{}
	answeredBy := make([]int, len(ids))
	for i, id := range ids {
		q := query{namespace: id.Namespace()}
		if selector := known[id].Selector; selector != nil {
			parsed, err := metav1.LabelSelectorAsSelector(selector)
			if err != nil {
				return nil, err
			}
			q.selector = parsed.String()
		}
		if _, ok := place[q]; !ok {
			place[q] = len(queries)
			queries = append(queries, q)
		}
		answeredBy[i] = place[q]
	}
	lists := make([][]*cluster.Pod, len(queries))
	err := c.each(ctx, len(queries), func(ctx context.Context, i int) (err error) {
		lists[i], err = c.pods(ctx, queries[i].namespace, metav1.ListOptions{LabelSelector: queries[i].selector}, nil)
		return err
	})
	byOwner := make(map[cluster.WorkloadID][]*cluster.Pod, len(ids))
	for i, id := range ids {
		byOwner[id] = slices.DeleteFunc(slices.Clone(lists[answeredBy[i]]), func(p *cluster.Pod) bool { return p.Owner != id })
	}
	return byOwner, err
}

// DaemonSets lists every DaemonSet that is not being deleted.
func (c *Client) DaemonSets(ctx context.Context) ([]cluster.DaemonSet, error) {
	sets := []cluster.DaemonSet{}
	list := c.resource(appsv1.SchemeGroupVersion, "daemonsets")
	err := pages(ctx, "DaemonSets", metav1.ListOptions{}, list, func(page *appsv1.DaemonSetList) {
		for i := range page.Items {
			if d := &page.Items[i]; d.DeletionTimestamp == nil {
				sets = append(sets, cluster.DaemonSet{
					ID:        cluster.NewWorkloadID(cluster.DaemonSetKind, d.Namespace, d.Name),
					Placement: toPlacement(&d.Spec.Template.Spec, d.Namespace),
					Desired:   int(d.Status.DesiredNumberScheduled), Ready: int(d.Status.NumberReady),
				})
			}
		}
	})
	return sets, err
}

// PDBs lists every PodDisruptionBudget.
func (c *Client) PDBs(ctx context.Context) (*cluster.PDBs, error) {
	var budgets []cluster.PDB
	list := c.resource(policyv1.SchemeGroupVersion, "poddisruptionbudgets")
	c.pdbs.age()
	err := listWithMemo(ctx, "PodDisruptionBudgets", metav1.ListOptions{}, list, &c.pdbs, toPDB,
		func(pdb cluster.PDB) { budgets = append(budgets, pdb) })
	return cluster.IndexPDBs(budgets), err
}

func toPDB(b *policyv1.PodDisruptionBudget) cluster.PDB {
	selector, err := metav1.LabelSelectorAsSelector(b.Spec.Selector)
	if err != nil {
		// The API server, too, reads a malformed selector as matching nothing.
		selector = labels.Nothing()
	}
	return cluster.PDB{
		Namespace: b.Namespace, Name: b.Name, Selector: selector,
		Allowed:            int(b.Status.DisruptionsAllowed),
		AllowedWhenHealthy: int(b.Status.ExpectedPods - b.Status.DesiredHealthy),
		AlwaysAllow:        ptr.Deref(b.Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow,
		Operator:           operatorOf(b),
		Healthy:            int(b.Status.CurrentHealthy),
		Expected:           int(b.Status.ExpectedPods),
	}
}

func operatorOf(pdb *policyv1.PodDisruptionBudget) string {
	if len(pdb.OwnerReferences) == 0 {
		return ""
	}
	return pdb.OwnerReferences[0].Kind
}
