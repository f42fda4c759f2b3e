// Package saved is the file that noderoll snapshot writes and noderoll simulate rehearses.
//
// These types are the allow list: what has no field here is not saved. docs/rehearsing.md describes them.
package saved

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Format is the version that this release writes, and the newest that it reads.
const Format = 1

// Snapshot is a cluster and some of its groups at one moment.
type Snapshot struct {
	Format     int       `json:"noderollSnapshot"`
	TakenAt    time.Time `json:"takenAt"`
	Anonymized bool      `json:"anonymized,omitempty"`
	// MayRestart says whether the reader has the right to restart Deployments. It is nil if the reader may not rotate
	// at all, and so says nothing of whoever will.
	MayRestart *bool `json:"mayRestart,omitempty"`
	// MaxExtraInstances is the limit of the stack that took the snapshot, if it has one.
	MaxExtraInstances int     `json:"maxExtraInstances,omitempty"`
	Groups            []Group `json:"groups"`
	// Nodes are all of the cluster's, in a group or not.
	Nodes     []Node     `json:"nodes"`
	Workloads []Workload `json:"workloads"`
	Budgets   []Budget   `json:"budgets,omitempty"`
	Volumes   []Volume   `json:"volumes,omitempty"`
}

// Node is a node without the marks of a rotation, and without the taints that follow from its other fields.
type Node struct {
	Name        string            `json:"name"`
	Instance    string            `json:"instance,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
	Taints      []corev1.Taint    `json:"taints,omitempty"`
	Allocatable Resources         `json:"allocatable"`
	Created     time.Time         `json:"created"`
	// ReadySince is zero for a node that is not Ready.
	ReadySince time.Time `json:"readySince,omitzero"`
	Cordoned   bool      `json:"cordoned,omitempty"`
	// Delete is set if an annotation asks for the node's replacement.
	Delete bool `json:"delete,omitempty"`
}

// Budget is a PodDisruptionBudget.
type Budget struct {
	Namespace      string                `json:"namespace"`
	Name           string                `json:"name"`
	Selector       *metav1.LabelSelector `json:"selector,omitempty"`
	MinAvailable   *intstr.IntOrString   `json:"minAvailable,omitempty"`
	MaxUnavailable *intstr.IntOrString   `json:"maxUnavailable,omitempty"`
	AlwaysAllow    bool                  `json:"alwaysAllow,omitempty"`
	// Operator is the kind of the budget's owner.
	Operator string `json:"operator,omitempty"`
	// SyncFailed is set if Kubernetes cannot count its pods, and so allows no eviction.
	SyncFailed bool `json:"syncFailed,omitempty"`
}

// Volume is a PersistentVolume, with the namespace and name of its claim.
type Volume struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	Claim     string `json:"claim"`
	// Local data is on a node's own disks. A Shared volume can be mounted by several nodes.
	Local  bool `json:"local,omitempty"`
	Shared bool `json:"shared,omitempty"`
	// Attached is set if a driver has attached the volume to a node.
	Attached bool                 `json:"attached,omitempty"`
	Nodes    *corev1.NodeSelector `json:"nodes,omitempty"`
}
