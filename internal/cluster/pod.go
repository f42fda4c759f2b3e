package cluster

import (
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// SafeToEvictAnnotation set to true lets any pod be evicted, and allows the loss of its node-local data.
const SafeToEvictAnnotation = "noderoll.io/safe-to-evict"

// Pod is a pod at one moment.
type Pod struct {
	UID, Namespace, Name string
	// Node is empty until the pod is scheduled.
	Node   string
	Labels map[string]string
	// Owner is empty for a pod with no controller.
	Owner   WorkloadID
	Created time.Time
	// Scheduled is when the pod got its node, or zero if that cannot be told.
	Scheduled time.Time
	// Images is a hash of its containers' images. It tells a new release of the workload from the one that was moved.
	Images uint32

	Ready, Mirror bool
	// Finished is set in the phases Succeeded and Failed.
	Finished, Failed bool
	// Unschedulable is set once the scheduler has found no node for it.
	Unschedulable bool
	// CrashLooping is set while a container that keeps failing waits to be restarted.
	// Restarts is the most of any container.
	CrashLooping bool
	Restarts     int32
	// MayExit is set if its restartPolicy is not Always. Batch is set if, besides, it is expected to finish.
	MayExit, Batch bool
	// Critical is set for the two system priority classes.
	Critical      bool
	Priority      int32
	NeverPreempts bool
	// DeletionDue is when a terminating pod's grace period ends. It is zero for any other pod.
	DeletionDue time.Time
	Grace       time.Duration
	// Startup is how long the pod took to become Ready, or zero if that cannot be told.
	Startup time.Duration

	// SafeToEvict is set by noderoll's or cluster-autoscaler's annotation of that name, and DiscardsData by the first.
	SafeToEvict, DiscardsData bool
	// Protection is the annotation that forbids moving the pod, and ProtectedFor how long after its creation that
	// holds. Zero is for ever.
	Protection   string
	ProtectedFor time.Duration
	EmptyDir     bool
	// Claims are the pod's PersistentVolumeClaims, as namespace/name. EphemeralClaims are those that end with the pod.
	Claims, EphemeralClaims []string
	Requests                Resources
	Placement               Placement
}

func (p *Pod) String() string { return p.Namespace + "/" + p.Name }

// Terminating reports whether the pod has been evicted or deleted.
func (p *Pod) Terminating() bool { return !p.DeletionDue.IsZero() }

// Movable is false for the pods that a drain leaves alone: they belong to their node, or have finished.
func (p *Pod) Movable() bool { return !p.Mirror && !p.Finished && p.Owner.Kind() != DaemonSetKind }

// BelongsToNode is true of a pod that an operator runs on one node, such as a storage daemon. It gets no successor
// elsewhere.
func (p *Pod) BelongsToNode() bool {
	kind := p.Owner.Kind()
	return kind == NodeKind || p.Placement.Pinned && kind != "" && kind != DeploymentKind && kind != StatefulSetKind
}

// EndsByItself is true of batch work, and of a protected pod that can exit, such as a game server in a session.
func (p *Pod) EndsByItself() bool { return p.Batch || p.MayExit && p.Protection != "" }

// Placeholder is true of a pod whose negative priority says that it may be left without a node.
func (p *Pod) Placeholder() bool { return p.Priority < 0 }

// Preempts reports whether the scheduler would remove the other pod to make room for this one.
func (p *Pod) Preempts(other *Pod) bool { return !p.NeverPreempts && other.Priority < p.Priority }

// Serving reports whether the pod is Ready and staying.
func (p *Pod) Serving() bool { return p.Ready && !p.Terminating() }

// The kinds of controller that are told apart.
const (
	DeploymentKind  = "Deployment"
	StatefulSetKind = "StatefulSet"
	DaemonSetKind   = "DaemonSet"
	JobKind         = "Job"
	ReplicaSetKind  = "ReplicaSet"
	NodeKind        = "Node"
)

// WorkloadID is kind/namespace/name of the controller that keeps a pod running.
type WorkloadID string

// NewWorkloadID joins the three parts.
func NewWorkloadID(kind, namespace, name string) WorkloadID {
	return WorkloadID(kind + "/" + namespace + "/" + name)
}

// Kind is the controller's kind.
func (id WorkloadID) Kind() string {
	kind, _, _ := strings.Cut(string(id), "/")
	return kind
}

// Namespace is the controller's namespace.
func (id WorkloadID) Namespace() string {
	_, rest, _ := strings.Cut(string(id), "/")
	namespace, _, _ := strings.Cut(rest, "/")
	return namespace
}

// Name is the controller's name.
func (id WorkloadID) Name() string { return string(id[strings.LastIndex(string(id), "/")+1:]) }

// String reads like "Deployment shop/web".
func (id WorkloadID) String() string { return strings.Replace(string(id), "/", " ", 1) }

// Workload is how many pods a controller wants and has.
type Workload struct {
	Desired, Ready int
	// Pods is how many a Deployment has been able to create.
	Pods int
	// Version changes whenever the controller reports. It is empty when Ready was counted from the pods.
	Version string
	// Selector finds the pods. It is nil for a controller of unknown kind, whose Desired is the pods that exist.
	Selector *metav1.LabelSelector
	// Surges is set for a Deployment whose rollouts stop no pod before its successor is Ready.
	Surges bool
	// RestartedAt is the stamp of its last restart. RollingOut is set while it has pods of an earlier template.
	RestartedAt string
	RollingOut  bool
	// Operated is set for a Deployment that another object owns.
	Operated bool
}

// Restart sets a Deployment's restart stamp, or with an empty one removes it. It is conditional on Version.
type Restart struct {
	Workload    WorkloadID
	At, Version string
}

// DaemonSet is a DaemonSet and the nodes that it wants.
type DaemonSet struct {
	ID        WorkloadID
	Placement Placement
	// Desired is how many nodes it wants, and Ready on how many it works.
	Desired, Ready int
}

// PDB is a PodDisruptionBudget.
type PDB struct {
	Namespace, Name string
	Selector        labels.Selector
	// Allowed is how many pods it would let go now, and AllowedWhenHealthy how many with all of them healthy.
	Allowed, AllowedWhenHealthy int
	// AlwaysAllow is set if it lets a pod that is not Ready go at any time.
	AlwaysAllow bool
	// Operator is the kind of the object that owns it, if any.
	Operator          string
	Healthy, Expected int
}

func (b *PDB) String() string { return b.Namespace + "/" + b.Name }

// Volume is the PersistentVolume behind a claim.
type Volume struct {
	Name string
	// Local is set if the data is known to live on one node. Pinned is set if its node affinity uses a label other
	// than a zone's or a region's, as a driver for local disks does.
	Local, Pinned bool
	// Shared is set if pods on several nodes can mount it at once.
	Shared bool
	// Placement limits the nodes that can attach it. Bound is false if any can.
	Placement Placement
	Bound     bool
}

// Attachment is a volume that is attached to a node.
type Attachment struct{ Node, Volume string }

// Answer is the cluster's answer to an eviction or a restart. With no field set, a PDB has refused the eviction.
type Answer struct {
	// Accepted is also true for a pod that had already gone.
	Accepted bool
	// Later is set if the server was too busy, or the object had changed. That says nothing about the pod.
	Later bool
	// Refusal is the server's message, for a refusal that is not a PDB's.
	Refusal string
}

// BuiltIn reports whether one of Kubernetes' own controllers runs the workload, and not an operator.
func (id WorkloadID) BuiltIn() bool {
	return slices.Contains([]string{DeploymentKind, ReplicaSetKind, StatefulSetKind, DaemonSetKind, JobKind}, id.Kind())
}

// KeepsUnhealthyPods reports whether the API server would refuse to evict a running pod that is not Ready.
func (b *PDB) KeepsUnhealthyPods() bool {
	needed := b.Expected - b.AllowedWhenHealthy
	return !b.AlwaysAllow && b.Allowed == 0 && (b.Healthy < needed || needed == 0)
}
