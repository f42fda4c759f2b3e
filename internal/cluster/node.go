// Package cluster describes the nodes, pods and workloads of a Kubernetes cluster, as far as a rotation needs them.
package cluster

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Node is a Kubernetes node at one moment.
type Node struct {
	Name string
	// Instance comes from the provider ID. It is empty for a node that is not an EC2 instance.
	Instance string
	// Addresses are its IP addresses and host names.
	Addresses []string
	Created   time.Time
	Ready     bool
	// ReadyChanged is when Ready last changed.
	ReadyChanged time.Time
	Labels       map[string]string
	Taints       []corev1.Taint
	Allocatable  Resources
	// Kubelet is the version of its kubelet, and KubeletRelease the same in full, such as v1.33.2-eks-931bdca.
	Kubelet        Version
	KubeletRelease string
	// DeleteAnnotation is the annotation by which somebody has asked for the node to be replaced, if any.
	DeleteAnnotation string
	// Deleting is set when the Node has been deleted and only a finalizer keeps it.
	Deleting bool
	// Ending is set if noderoll has cordoned the node because its instance is, or may be, about to end.
	Ending bool

	// Marks are those that the node carries, whoever set them. Owned are those that noderoll set.
	Marks, Owned Marks
	// OwnerValues holds, by key, a mark's annotation or label that the owner had set to false. It is put back afterwards.
	OwnerValues map[string]string
	// Version is the resource version that a change to the marks is conditional on.
	Version string
}

// Marks are the things that noderoll may put on a node.
type Marks struct {
	Cordon bool `json:"cordon,omitempty"`
	// OutdatedTaint steers pods away from an outdated node without forbidding it.
	OutdatedTaint bool `json:"taint,omitempty"`
	// InFlightTaint steers them away from a node that is next to go, in preference to other outdated ones.
	InFlightTaint bool `json:"parked,omitempty"`
	// NoScaleDown keeps cluster-autoscaler from removing the node.
	NoScaleDown bool `json:"protect,omitempty"`
	// NoBalancers takes the node out of the load balancers that controllers manage.
	NoBalancers bool `json:"exclude,omitempty"`
}

// The taints of Marks.Taint and Marks.Parked. With their prefix, cluster-autoscaler does not copy them to the
// nodes that it imagines.
var (
	OutdatedTaint = corev1.Taint{Key: taintPrefix + "outdated", Effect: corev1.TaintEffectPreferNoSchedule}
	InFlightTaint = corev1.Taint{Key: taintPrefix + "parked", Effect: corev1.TaintEffectPreferNoSchedule}
)

const taintPrefix = "status-taint.cluster-autoscaler.kubernetes.io/noderoll-"

// BadImageTaint is the key of the taint that keeps pods off a node whose image has broken a workload. The taint
// outlasts the rotation. Its value is the image, where that is known to be at fault.
const BadImageTaint = taintPrefix + "bad-image"

// BadImage is the node's BadImageTaint, or nil.
func (n *Node) BadImage() *corev1.Taint {
	if i := slices.IndexFunc(n.Taints, func(taint corev1.Taint) bool { return taint.Key == BadImageTaint }); i >= 0 {
		return &n.Taints[i]
	}
	return nil
}

// Tainting asks for a node to carry this BadImageTaint, or with nil none.
type Tainting struct {
	Node  *Node
	Taint *corev1.Taint
}

// Version is a release of Kubernetes. It is zero if unknown.
type Version struct{ Major, Minor uint }

func (v Version) String() string { return fmt.Sprintf("%d.%d", v.Major, v.Minor) }

// NewerThan is false if the other version is unknown.
func (v Version) NewerThan(other Version) bool {
	return other != Version{} && cmp.Or(cmp.Compare(v.Major, other.Major), cmp.Compare(v.Minor, other.Minor)) > 0
}

// Owning gives the marks that are noderoll's once the node has the wanted ones: a mark that somebody else set stays theirs.
func (n *Node) Owning(wanted Marks) Marks {
	own := func(want, present, ours bool) bool { return want && (ours || !present) }
	return Marks{
		Cordon:        own(wanted.Cordon, n.Marks.Cordon, n.Owned.Cordon),
		OutdatedTaint: own(wanted.OutdatedTaint, n.Marks.OutdatedTaint, n.Owned.OutdatedTaint),
		InFlightTaint: own(wanted.InFlightTaint, n.Marks.InFlightTaint, n.Owned.InFlightTaint),
		NoScaleDown:   own(wanted.NoScaleDown, n.Marks.NoScaleDown, n.Owned.NoScaleDown),
		NoBalancers:   own(wanted.NoBalancers, n.Marks.NoBalancers, n.Owned.NoBalancers),
	}
}

// Has reports whether the node carries the wanted marks, and no other of noderoll's.
func (n *Node) Has(wanted Marks) bool {
	missing := wanted.Cordon && !n.Marks.Cordon || wanted.OutdatedTaint && !n.Marks.OutdatedTaint ||
		wanted.InFlightTaint && !n.Marks.InFlightTaint ||
		wanted.NoScaleDown && !n.Marks.NoScaleDown || wanted.NoBalancers && !n.Marks.NoBalancers
	return !missing && n.Owning(wanted) == n.Owned
}

// Marking asks for a node to carry exactly these marks of noderoll's.
type Marking struct {
	Node  *Node
	Marks Marks
}

var (
	// conditionTaints are those that Kubernetes itself sets. Users put lasting ones under the same prefix.
	conditionTaints = []string{
		corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable, corev1.TaintNodeNetworkUnavailable, corev1.TaintNodeOutOfService,
		corev1.TaintNodeMemoryPressure, corev1.TaintNodeDiskPressure, corev1.TaintNodePIDPressure,
	}
	startupTaintPrefixes = []string{
		"startup-taint.cluster-autoscaler.kubernetes.io/",
		"ignore-taint.cluster-autoscaler.kubernetes.io/",
		"node.cloudprovider.kubernetes.io/",
	}
	// Cilium and the EBS, EFS and FSx drivers each remove a taint of this name once their agent runs.
	startupTaintSuffix = "/agent-not-ready"
)

// StartupTaint is the key of a taint that shows the node is not fit for pods now, or empty.
func (n *Node) StartupTaint(extra []string) string {
	for _, taint := range n.Taints {
		if slices.Contains(extra, taint.Key) || IsStartupTaint(taint.Key) {
			return taint.Key
		}
	}
	return ""
}

// IsStartupTaint reports whether a key is that of a well-known taint which passes.
func IsStartupTaint(key string) bool {
	known := func(prefix string) bool { return strings.HasPrefix(key, prefix) }
	return slices.Contains(conditionTaints, key) || strings.HasSuffix(key, startupTaintSuffix) ||
		slices.ContainsFunc(startupTaintPrefixes, known)
}

// SchedulingFault says why the node takes no pods now, or is empty. startupTaints adds to the well-known ones.
func (n *Node) SchedulingFault(startupTaints []string) string {
	if !n.Ready {
		return "is not Ready"
	}
	if n.Marks.Cordon {
		return "is cordoned"
	}
	if taint := n.StartupTaint(startupTaints); taint != "" {
		return "has the taint " + taint
	}
	return ""
}

// HardTaints are the keys of the taints that keep pods off the node. A cordon's, which follows it with a lag, is left
// out.
func (n *Node) HardTaints() []string {
	var keys []string
	for _, taint := range n.Taints {
		if taint.Effect != corev1.TaintEffectPreferNoSchedule && taint.Key != corev1.TaintNodeUnschedulable {
			keys = append(keys, taint.Key)
		}
	}
	return keys
}

// Zone is the node's zone label.
func (n *Node) Zone() string { return n.Labels[corev1.LabelTopologyZone] }

// Resources are amounts by resource name: CPU in thousandths, the rest in their own unit.
type Resources []Resource

// Resource is an amount of one resource.
type Resource struct {
	Name   corev1.ResourceName `json:"name"`
	Amount int64               `json:"amount"`
}

// Of is the amount of one resource.
func (r Resources) Of(name corev1.ResourceName) int64 {
	for _, resource := range r {
		if resource.Name == name {
			return resource.Amount
		}
	}
	return 0
}

// Plus returns the sum. It may write to the receiver, as append does.
func (r Resources) Plus(other Resources) Resources {
	for _, resource := range other {
		if i := slices.IndexFunc(r, func(own Resource) bool { return own.Name == resource.Name }); i >= 0 {
			r[i].Amount += resource.Amount
		} else {
			r = append(r, resource)
		}
	}
	return r
}

func (r Resource) String() string {
	if r.Name == corev1.ResourceCPU {
		return fmt.Sprintf("%s CPUs", resource.NewMilliQuantity(r.Amount, resource.DecimalSI))
	}
	return fmt.Sprintf("%s of %s", resource.NewQuantity(r.Amount, resource.BinarySI), r.Name)
}
