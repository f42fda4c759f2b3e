package kube

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/saved"
)

// savedList is one of the lists that a snapshot is made of.
type savedList struct {
	version schema.GroupVersion
	name    string
	read    pageReader
	// optional is set if a rehearsal can do without the right to read it.
	optional bool
	selector string
}

type pageReader func(context.Context, resource, metav1.ListOptions) (part saved.Part, token string, err error)

var savedLists = []savedList{
	{version: corev1.SchemeGroupVersion, name: "nodes", read: saving(saveNodes)},
	{version: appsv1.SchemeGroupVersion, name: "daemonsets", read: saving(saveDaemonSets)},
	{version: appsv1.SchemeGroupVersion, name: "deployments", read: saving(saveDeployments)},
	{version: appsv1.SchemeGroupVersion, name: "statefulsets", read: saving(saveStatefulSets)},
	{
		version: appsv1.SchemeGroupVersion, name: "replicasets", read: saving(saveReplicaSets), optional: true,
		selector: "!" + appsv1.DefaultDeploymentUniqueLabelKey,
	},
	{version: corev1.SchemeGroupVersion, name: "pods", read: saving(savePods)},
	{version: policyv1.SchemeGroupVersion, name: "poddisruptionbudgets", read: saving(saveBudgets)},
	{version: corev1.SchemeGroupVersion, name: "persistentvolumes", read: saving(saveVolumes)},
	{version: storagev1.SchemeGroupVersion, name: "volumeattachments", read: saving(saveAttachments), optional: true},
}

func saving[L any, P listPointer[L]](save func(P) saved.Part) pageReader {
	return func(ctx context.Context, from resource, options metav1.ListOptions) (saved.Part, string, error) {
		page, err := onePage[L, P](ctx, from.name, options, from)
		if err != nil {
			return saved.Part{}, "", err
		}
		return save(page), page.GetContinue(), nil
	}
}

// FirstPage is where SavePage begins. A place is the number of a list, and that list's continue token.
const FirstPage = "0:"

// SavePage reads the page of a snapshot at a place. It returns the next place, which is empty after the last page.
func (c *Client) SavePage(ctx context.Context, place string) (part saved.Part, next string, err error) {
	number, token, _ := strings.Cut(place, ":")
	index, err := strconv.Atoi(number)
	if err != nil || index < 0 || index >= len(savedLists) {
		return part, "", fmt.Errorf("%.40q is not a place in a snapshot", place)
	}
	list := savedLists[index]
	options := metav1.ListOptions{LabelSelector: list.selector, Continue: token}
	part, token, err = list.read(ctx, c.resource(list.version, list.name), options)
	if err != nil && (!list.optional || !apierrors.IsForbidden(err)) {
		return part, "", fmt.Errorf("cannot read the cluster at %s: %w", c.Host, err)
	}
	if token == "" {
		index++
	}
	if index == len(savedLists) {
		return part, "", nil
	}
	return part, fmt.Sprint(index, ":", token), nil
}

// MayRestartInRotation is MayRestart for a client that may rotate, and nil for one that only reads.
func (c *Client) MayRestartInRotation(ctx context.Context) (*bool, error) {
	rotates, err := c.allowed(ctx, authorizationv1.ResourceAttributes{Verb: "patch", Resource: "nodes"})
	if err != nil || !rotates {
		return nil, err
	}
	restarts, err := c.MayRestart(ctx)
	return &restarts, err
}

// impliedTaints follow from a node's readiness and cordon, or last only as long as a rotation.
var impliedTaints = []string{
	corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable, corev1.TaintNodeUnschedulable,
	cluster.OutdatedTaint.Key, cluster.InFlightTaint.Key,
}

func saveNodes(page *corev1.NodeList) (part saved.Part) {
	for i := range page.Items {
		n := toNode(&page.Items[i])
		node := saved.Node{
			Name: n.Name, Instance: n.Instance, Labels: n.Labels,
			Allocatable: saved.Resources(page.Items[i].Status.Allocatable),
			Created:     n.Created.UTC(), Delete: n.DeleteAnnotation != "",
			// A rotation's cordon is left out, since a rehearsal starts afresh. A hook drain's stays to the end.
			Cordoned: n.Marks.Cordon && (!n.Owned.Cordon || n.Ending),
		}
		if n.Ready {
			node.ReadySince = n.ReadyChanged.UTC()
		}
		if n.Owned.NoBalancers {
			delete(node.Labels, corev1.LabelNodeExcludeBalancers)
		}
		for _, taint := range n.Taints {
			if !slices.Contains(impliedTaints, taint.Key) {
				node.Taints = append(node.Taints,
					corev1.Taint{Key: taint.Key, Value: taint.Value, Effect: taint.Effect})
			}
		}
		part.Nodes = append(part.Nodes, node)
	}
	return part
}

func saveBudgets(page *policyv1.PodDisruptionBudgetList) (part saved.Part) {
	for i := range page.Items {
		b := &page.Items[i]
		budget := saved.Budget{
			Namespace: b.Namespace, Name: b.Name, Operator: operatorOf(b),
			MinAvailable: b.Spec.MinAvailable, MaxUnavailable: b.Spec.MaxUnavailable,
		}
		// A malformed selector matches nothing, as a missing one does.
		if _, err := metav1.LabelSelectorAsSelector(b.Spec.Selector); err == nil {
			budget.Selector = b.Spec.Selector
		}
		if policy := b.Spec.UnhealthyPodEvictionPolicy; policy != nil {
			budget.AlwaysAllow = *policy == policyv1.AlwaysAllow
		}
		allowed := meta.FindStatusCondition(b.Status.Conditions, policyv1.DisruptionAllowedCondition)
		if allowed != nil {
			budget.SyncFailed = allowed.Reason == policyv1.SyncFailedReason
		}
		part.Budgets = append(part.Budgets, budget)
	}
	return part
}

func saveVolumes(page *corev1.PersistentVolumeList) (part saved.Part) {
	for i := range page.Items {
		if v := &page.Items[i]; isClaimed(v) {
			volume := toVolume(v)
			part.Volumes = append(part.Volumes, saved.Volume{
				Name: v.Name, Namespace: v.Spec.ClaimRef.Namespace, Claim: v.Spec.ClaimRef.Name,
				Local: volume.Local, Shared: volume.Shared, Nodes: volume.Placement.NodeAffinity,
			})
		}
	}
	return part
}

func saveAttachments(page *storagev1.VolumeAttachmentList) (part saved.Part) {
	for i := range page.Items {
		if name := page.Items[i].Spec.Source.PersistentVolumeName; name != nil {
			part.Attached = append(part.Attached, *name)
		}
	}
	return part
}
