package api

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"time"

	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/reason"
)

// ClusterInventory is every node of one cluster at one moment.
type ClusterInventory struct {
	// Stack is empty for a local run. Error says why nothing else is known.
	Stack   string    `json:"stack,omitempty"`
	Error   string    `json:"error,omitempty"`
	Cluster string    `json:"cluster,omitempty"`
	Account string    `json:"account,omitempty"`
	Region  string    `json:"region,omitempty"`
	At      time.Time `json:"at,omitzero"`
	// Warnings name reads that failed, and that no node's state depends on.
	Warnings []string         `json:"warnings,omitempty"`
	Groups   []InventoryGroup `json:"groups"`
}

// InventoryGroup is an Auto Scaling group, or else nodes of one kind that have none.
type InventoryGroup struct {
	// Group is the name of the Auto Scaling group or of Karpenter's node pool, if there is one.
	Group  string     `json:"group"`
	Kind   GroupKind  `json:"kind"`
	Target fleet.Spec `json:"target,omitzero"`
	// Note says why the image that its policy follows is not the target.
	Note  string          `json:"note,omitempty"`
	Nodes []InventoryNode `json:"nodes"`
}

// GroupKind says who replaces a group's nodes.
type GroupKind string

// The kinds. The first three are Auto Scaling groups.
const (
	Enrolled   GroupKind = "enrolled"
	Unenrolled GroupKind = "unenrolled"
	// Managed groups are changed only by EKS, or by another AWS service.
	Managed   GroupKind = "managed"
	Karpenter GroupKind = "karpenter"
	Fargate   GroupKind = "fargate"
	Ungrouped GroupKind = "ungrouped"
)

// AutoScaling reports whether the group is an Auto Scaling group, and so has a target.
func (k GroupKind) AutoScaling() bool { return k == Enrolled || k == Unenrolled || k == Managed }

// InventoryNode is a node, or an instance of one of the cluster's groups that has none.
type InventoryNode struct {
	Node         string    `json:"node,omitempty"`
	Instance     string    `json:"instance,omitempty"`
	Image        string    `json:"image,omitempty"`
	ImageCreated time.Time `json:"imageCreated,omitzero"`
	Kubelet      string    `json:"kubelet,omitempty"`
	State        NodeState `json:"state"`
	// Why says how an outdated node differs from its target.
	Why           string    `json:"why,omitempty"`
	OutdatedSince time.Time `json:"outdatedSince,omitzero"`
	// Estimated is set if no sweep has recorded OutdatedSince.
	Estimated bool `json:"estimated,omitempty"`
	// Code and Reason say why the node is not patched yet, or why its state is unknown.
	Code   reason.Code `json:"code,omitempty"`
	Reason string      `json:"reason,omitempty"`
}

// NodeState says whether a node runs its group's target.
type NodeState string

// The states.
const (
	NodeCurrent  NodeState = "current"
	NodeOutdated NodeState = "outdated"
	NodeUnknown  NodeState = "unknown"
)

// PackedInventory is gzipped JSON. As plain JSON, 5,000 nodes can pass Lambda's limit of 6 MB for a response.
type PackedInventory []byte

// Pack compresses the inventory.
func (c ClusterInventory) Pack() (PackedInventory, error) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	err := errors.Join(json.NewEncoder(w).Encode(c), w.Close())
	return packed.Bytes(), err
}

// Unpack reverses Pack.
func (p PackedInventory) Unpack() (c ClusterInventory, err error) {
	r, err := gzip.NewReader(bytes.NewReader(p))
	if err != nil {
		return c, err
	}
	text, err := io.ReadAll(r)
	if err != nil {
		return c, err
	}
	return c, json.Unmarshal(text, &c)
}
