package saved

import (
	"encoding/json"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/noderoll/noderoll/internal/cluster"
)

// Workload is a controller and its unfinished pods.
type Workload struct {
	// Kind is empty for a pod with no controller, and Node for the static pods of the node of that name.
	Kind      string `json:"kind,omitempty"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Spec is nil for the kinds of controller that noderoll knows only by their pods.
	Spec *Spec `json:"spec,omitempty"`
	// RunSeconds is how long the finished pods of this batch work, or of its CronJob, have taken.
	RunSeconds int `json:"runSeconds,omitempty"`
	// Templates are the ways in which its pods differ. New pods get the first, the latest revision's commonest.
	Templates []Template `json:"templates,omitempty"`
	Pods      []Pod      `json:"pods,omitempty"`
}

// ID names the workload as noderoll's messages do.
func (w *Workload) ID() cluster.WorkloadID { return cluster.NewWorkloadID(w.Kind, w.Namespace, w.Name) }

// Spec is what a Deployment, StatefulSet, ReplicaSet or DaemonSet asks for.
type Spec struct {
	Replicas int32 `json:"replicas"`
	// Parallel is a StatefulSet's pod management policy. The rest is a Deployment's.
	Parallel        bool                `json:"parallel,omitempty"`
	Recreate        bool                `json:"recreate,omitempty"`
	MaxSurge        *intstr.IntOrString `json:"maxSurge,omitempty"`
	MaxUnavailable  *intstr.IntOrString `json:"maxUnavailable,omitempty"`
	MinReadySeconds int32               `json:"minReadySeconds,omitempty"`
	Paused          bool                `json:"paused,omitempty"`
	// Operated is set if another object owns the Deployment.
	Operated bool `json:"operated,omitempty"`
}

// Template is what the scheduler and a drain need to know of a pod.
type Template struct {
	// Labels are those that some budget, affinity or spread constraint selects by.
	Labels map[string]string `json:"labels,omitempty"`
	// Annotations are those that allow or forbid an eviction.
	Annotations map[string]string `json:"annotations,omitempty"`
	// Requests are the whole pod's.
	Requests      Resources `json:"requests,omitempty"`
	Priority      int32     `json:"priority,omitempty"`
	NeverPreempts bool      `json:"neverPreempts,omitempty"`

	GraceSeconds int64 `json:"graceSeconds"`
	// PreStopSeconds is the longest sleep in a preStop hook.
	PreStopSeconds int64 `json:"preStopSeconds,omitempty"`
	// MayExit is set if the restart policy is not Always, and Batch if the pod is also expected to finish.
	MayExit  bool `json:"mayExit,omitempty"`
	Batch    bool `json:"batch,omitempty"`
	EmptyDir bool `json:"emptyDir,omitempty"`

	NodeSelector map[string]string                 `json:"nodeSelector,omitempty"`
	Affinity     *corev1.Affinity                  `json:"affinity,omitempty"`
	Tolerations  []corev1.Toleration               `json:"tolerations,omitempty"`
	Spread       []corev1.TopologySpreadConstraint `json:"spread,omitempty"`
	HostPorts    []HostPort                        `json:"hostPorts,omitempty"`
	// Pinned is set if the pod can run on one node only.
	Pinned bool `json:"pinned,omitempty"`
	// OtherScheduling is set if the pod has a scheduler of its own, or resource claims.
	OtherScheduling bool `json:"otherScheduling,omitempty"`
}

// Text is the same for templates that would be saved alike.
func (t *Template) Text() string {
	text, _ := json.Marshal(t) // no field can fail
	return string(text)
}

// HostPort is a port that a pod takes on its node.
type HostPort struct {
	Port     int32           `json:"port"`
	Protocol corev1.Protocol `json:"protocol,omitempty"`
}

// Pod is a pod that has not finished.
type Pod struct {
	Name string `json:"name"`
	// Node is empty until the pod is scheduled.
	Node string `json:"node,omitempty"`
	// Template is an index into its workload's.
	Template int       `json:"template,omitempty"`
	Claims   []string  `json:"claims,omitempty"`
	Created  time.Time `json:"created"`
	// ReadySince is zero for a pod that is not Ready.
	ReadySince time.Time `json:"readySince,omitzero"`
	// StartSeconds is how long the pod took to become Ready, if that can be told.
	StartSeconds *int `json:"startSeconds,omitempty"`
	CrashLoop    bool `json:"crashLoop,omitempty"`
	// Unstarted is set for a pod that has a node and is still in the phase Pending. No budget keeps such a pod.
	Unstarted   bool `json:"unstarted,omitempty"`
	Terminating bool `json:"terminating,omitempty"`
	// GraceEnds is when a terminating pod should have gone.
	GraceEnds time.Time `json:"graceEnds,omitzero"`
	// Superseded is set if the pod's Deployment has pods of a later revision.
	Superseded bool `json:"superseded,omitempty"`
}

// PodTerms points to each of an affinity's terms about other pods.
func PodTerms(affinity *corev1.Affinity) []*corev1.PodAffinityTerm {
	if affinity == nil {
		return nil
	}
	var terms []*corev1.PodAffinityTerm
	both := []*corev1.PodAffinity{affinity.PodAffinity, (*corev1.PodAffinity)(affinity.PodAntiAffinity)}
	for _, one := range slices.DeleteFunc(both, func(one *corev1.PodAffinity) bool { return one == nil }) {
		for i := range one.RequiredDuringSchedulingIgnoredDuringExecution {
			terms = append(terms, &one.RequiredDuringSchedulingIgnoredDuringExecution[i])
		}
		for i := range one.PreferredDuringSchedulingIgnoredDuringExecution {
			terms = append(terms, &one.PreferredDuringSchedulingIgnoredDuringExecution[i].PodAffinityTerm)
		}
	}
	return terms
}
