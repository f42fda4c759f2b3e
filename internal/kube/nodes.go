package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/noderoll/noderoll/internal/cluster"
)

const (
	// ownedAnnotation records which of a node's marks are noderoll's. It is written in the same patch as they are.
	ownedAnnotation   = "noderoll.io/marks"
	protectAnnotation = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
	endingAnnotation  = "noderoll.io/ending"
	patchAttempts     = 5
)

var deleteAnnotations = []string{"noderoll.io/delete", "cluster.x-k8s.io/delete-machine"}

// Mark gives each node its marks, and updates it in place.
func (c *Client) Mark(ctx context.Context, markings []cluster.Marking) error {
	return c.each(ctx, len(markings), func(ctx context.Context, i int) error {
		return c.patchNode(ctx, markings[i].Node, func(node *cluster.Node) (nodePatch, error) {
			return markPatch(node, markings[i].Marks)
		})
	})
}

// Taint sets or removes each node's cluster.BadImageTaint, and updates the node in place.
func (c *Client) Taint(ctx context.Context, taintings []cluster.Tainting) error {
	return c.each(ctx, len(taintings), func(ctx context.Context, i int) error {
		return c.patchNode(ctx, taintings[i].Node, func(node *cluster.Node) (patch nodePatch, _ error) {
			taints := slices.DeleteFunc(append([]corev1.Taint{}, node.Taints...), is(corev1.Taint{Key: cluster.BadImageTaint}))
			if taint := taintings[i].Taint; taint != nil {
				taints = append(taints, *taint)
			}
			patch.Spec.Taints = &taints
			return patch, nil
		})
	})
}

// CordonForGood cordons nodes whose instances are ending, and updates them in place. The cordon is not among the
// marks that a rotation owns, so no rotation lifts it.
func (c *Client) CordonForGood(ctx context.Context, nodes []*cluster.Node) error {
	return c.setEnding(ctx, nodes, new("true"))
}

// Uncordon undoes CordonForGood, for nodes whose instances run on after all.
func (c *Client) Uncordon(ctx context.Context, nodes []*cluster.Node) error {
	return c.setEnding(ctx, nodes, nil)
}

func (c *Client) setEnding(ctx context.Context, nodes []*cluster.Node, annotation *string) error {
	return c.each(ctx, len(nodes), func(ctx context.Context, i int) error {
		return c.patchNode(ctx, nodes[i], func(node *cluster.Node) (patch nodePatch, _ error) {
			patch.Metadata.Annotations = map[string]*string{endingAnnotation: annotation}
			patch.Spec.Unschedulable = new(annotation != nil || node.Owned.Cordon)
			return patch, nil
		})
	})
}

// patchNode makes a change that is conditional on the node as it was read, and builds it again if the node has changed
// meanwhile. A node that has gone needs no change.
func (c *Client) patchNode(
	ctx context.Context, node *cluster.Node, build func(*cluster.Node) (nodePatch, error),
) error {
	nodes := c.resource(corev1.SchemeGroupVersion, "nodes")
	for attempt := 1; ; attempt++ {
		patch, buildErr := build(node)
		patch.Metadata.ResourceVersion = node.Version
		body, err := json.Marshal(patch)
		if err := errors.Join(buildErr, err); err != nil {
			return err
		}
		latest := &corev1.Node{}
		err = nodes.mergePatch(node.Name, body).Do(ctx).Into(latest)
		retry := apierrors.IsConflict(err) && attempt < patchAttempts
		if retry {
			err = nodes.request(http.MethodGet).Name(node.Name).Do(ctx).Into(latest)
		}
		// Names are private addresses, which a later instance can be given.
		if apierrors.IsNotFound(err) || err == nil && instanceOf(latest.Spec.ProviderID) != node.Instance {
			return nil
		}
		if err != nil {
			return fmt.Errorf("change node %s: %w", node.Name, err)
		}
		*node = *toNode(latest)
		if !retry {
			return nil
		}
	}
}

// nodePatch is a JSON merge patch, in which null removes a key.
type nodePatch struct {
	Metadata struct {
		ResourceVersion string             `json:"resourceVersion"`
		Annotations     map[string]*string `json:"annotations,omitempty"`
		Labels          map[string]*string `json:"labels,omitempty"`
	} `json:"metadata"`
	Spec struct {
		Unschedulable *bool           `json:"unschedulable,omitempty"`
		Taints        *[]corev1.Taint `json:"taints,omitempty"`
	} `json:"spec"`
}

// ownership is the value of ownedAnnotation.
type ownership struct {
	cluster.Marks
	OwnerValues map[string]string `json:"declined,omitempty"`
}

func markPatch(node *cluster.Node, wanted cluster.Marks) (nodePatch, error) {
	own := node.Owning(wanted)
	record, err := json.Marshal(ownership{own, node.OwnerValues})
	if err != nil {
		return nodePatch{}, err
	}
	valueIf := func(set bool, value string) *string {
		if set {
			return &value
		}
		return nil
	}
	flag := func(key string, owns bool) *string {
		declined, ok := node.OwnerValues[key]
		return cmp.Or(valueIf(owns, "true"), valueIf(ok, declined))
	}
	var patch nodePatch
	patch.Metadata.Annotations = map[string]*string{ownedAnnotation: valueIf(own != cluster.Marks{}, string(record))}
	if own.NoScaleDown || node.Owned.NoScaleDown {
		patch.Metadata.Annotations[protectAnnotation] = flag(protectAnnotation, own.NoScaleDown)
	}
	if own.NoBalancers || node.Owned.NoBalancers {
		patch.Metadata.Labels = map[string]*string{corev1.LabelNodeExcludeBalancers: flag(corev1.LabelNodeExcludeBalancers,
			own.NoBalancers)}
	}
	if own.Cordon || node.Owned.Cordon {
		patch.Spec.Unschedulable = &own.Cordon
	}
	taints := append([]corev1.Taint{}, node.Taints...)
	setTaint := func(taint corev1.Taint, owns, owned bool) {
		if owns || owned {
			taints, patch.Spec.Taints = slices.DeleteFunc(taints, is(taint)), &taints
		}
		if owns {
			taints = append(taints, taint)
		}
	}
	setTaint(cluster.OutdatedTaint, own.OutdatedTaint, node.Owned.OutdatedTaint)
	setTaint(cluster.InFlightTaint, own.InFlightTaint, node.Owned.InFlightTaint)
	return patch, nil
}

func is(taint corev1.Taint) func(corev1.Taint) bool {
	return func(other corev1.Taint) bool { return other.Key == taint.Key }
}

// Nodes lists every node.
func (c *Client) Nodes(ctx context.Context) (nodes []*cluster.Node, err error) {
	// Each step begins with this list, and reads the pods of some nodes with several more.
	c.nodes.age()
	c.nodePods.age()
	convert := func(node *corev1.Node) cluster.Node { return *toNode(node) }
	err = listWithMemo(ctx, "nodes", metav1.ListOptions{}, c.resource(corev1.SchemeGroupVersion, "nodes"), &c.nodes,
		convert, func(node cluster.Node) { nodes = append(nodes, &node) })
	return nodes, err
}

func toNode(n *corev1.Node) *cluster.Node {
	var owned ownership
	if record, ok := n.Annotations[ownedAnnotation]; ok {
		// A record that somebody has garbled claims nothing.
		_ = json.Unmarshal([]byte(record), &owned)
	}
	isSet := func(in map[string]string, key string, means func(string) bool) bool {
		value, ok := in[key]
		if ok && !means(value) {
			if owned.OwnerValues == nil {
				owned.OwnerValues = map[string]string{}
			}
			owned.OwnerValues[key] = value
		}
		return ok && means(value)
	}
	protected := isSet(n.Annotations, protectAnnotation, func(value string) bool { return value == "true" })
	excluded := isSet(n.Labels, corev1.LabelNodeExcludeBalancers, func(value string) bool {
		set, err := strconv.ParseBool(value)
		return set || err != nil
	})
	node := &cluster.Node{
		Name:           n.Name,
		Instance:       instanceOf(n.Spec.ProviderID),
		Created:        n.CreationTimestamp.Time,
		Labels:         n.Labels,
		Taints:         n.Spec.Taints,
		Allocatable:    toResources(n.Status.Allocatable),
		Kubelet:        toVersion(n.Status.NodeInfo.KubeletVersion),
		KubeletRelease: n.Status.NodeInfo.KubeletVersion,
		Version:        n.ResourceVersion,
		Deleting:       n.DeletionTimestamp != nil,
		Owned:          owned.Marks,
		OwnerValues:    owned.OwnerValues,
		Ending:         n.Annotations[endingAnnotation] == "true",
		Marks: cluster.Marks{
			Cordon:        n.Spec.Unschedulable,
			OutdatedTaint: slices.ContainsFunc(n.Spec.Taints, is(cluster.OutdatedTaint)),
			InFlightTaint: slices.ContainsFunc(n.Spec.Taints, is(cluster.InFlightTaint)),
			NoScaleDown:   protected,
			NoBalancers:   excluded,
		},
	}
	for _, address := range n.Status.Addresses {
		node.Addresses = append(node.Addresses, address.Address)
	}
	for _, condition := range n.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			node.Ready, node.ReadyChanged = condition.Status == corev1.ConditionTrue, condition.LastTransitionTime.Time
		}
	}
	for _, key := range deleteAnnotations {
		if _, ok := n.Annotations[key]; ok {
			node.DeleteAnnotation = key
		}
	}
	return node
}

// instanceOf takes the instance ID from aws:///zone/id, aws:////id or a bare ID.
func instanceOf(providerID string) string {
	if id := providerID[strings.LastIndex(providerID, "/")+1:]; strings.HasPrefix(id, "i-") {
		return id
	}
	return ""
}

func toResources(list corev1.ResourceList) cluster.Resources {
	resources := make(cluster.Resources, 0, len(list))
	for name, quantity := range list {
		amount := quantity.Value()
		if name == corev1.ResourceCPU {
			amount = quantity.MilliValue()
		}
		resources = append(resources, cluster.Resource{Name: name, Amount: amount})
	}
	slices.SortFunc(resources, func(a, b cluster.Resource) int { return cmp.Compare(a.Name, b.Name) })
	return resources
}
