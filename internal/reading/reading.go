// Package reading holds what one step has read of the account and the cluster.
package reading

import (
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/lists"
)

// Reading is the input of every decision. A step always reads Groups and Nodes, and reads the rest when a decision
// needs that. What has not been read is nil, or has no entry in its map, and is never taken to be empty.
type Reading struct {
	Now    time.Time
	Groups map[string]*Group
	Nodes  []*cluster.Node

	// Pods has an entry for each node whose pods were read. The unscheduled ones are under "".
	Pods map[string][]*cluster.Pod
	// WorkloadPods has an entry for each workload whose pods were read.
	WorkloadPods map[cluster.WorkloadID][]*cluster.Pod
	Workloads    map[cluster.WorkloadID]cluster.Workload
	DaemonSets   []cluster.DaemonSet
	PDBs         *cluster.PDBs
	// Volumes are keyed by the namespace/name of their claim.
	Volumes     map[string]cluster.Volume
	Attachments []cluster.Attachment
	// Managed has, by name, those of the load balancers that controllers manage that were read. They are a stretch of
	// the whole list that begins at ManagedFrom, and some besides.
	Managed     map[string]fleet.Targets
	ManagedFrom string
	// Server is the API server's version. It is read with DaemonSets.
	Server cluster.Version
	// MayRestart says whether noderoll has the right to restart Deployments. It is read with Workloads.
	MayRestart bool
}

// Group is an Auto Scaling group with what surrounds it.
type Group struct {
	fleet.Group
	Target fleet.Target
	// Attached are the targets of the group's own load balancers.
	Attached []fleet.Targets
	// Activities are read only while a rotation needs them to explain a change of desired capacity.
	fleet.Activities
}

// Node is the node of that name, or nil.
func (s *Reading) Node(name string) *cluster.Node {
	if i := slices.IndexFunc(s.Nodes, func(node *cluster.Node) bool { return node.Name == name }); i >= 0 {
		return s.Nodes[i]
	}
	return nil
}

// HasPods reports whether the node's pods were read.
func (s *Reading) HasPods(node string) bool {
	_, read := s.Pods[node]
	return read
}

// MovablePods are the node's pods that a drain must remove, including those that are terminating.
func (s *Reading) MovablePods(node string) []*cluster.Pod {
	if node == "" {
		return nil
	}
	return lists.Where(s.Pods[node], (*cluster.Pod).Movable)
}

// PodsToEvict are the node's movable pods that are not yet terminating.
func (s *Reading) PodsToEvict(node string) []*cluster.Pod {
	return slices.DeleteFunc(s.MovablePods(node), (*cluster.Pod).Terminating)
}

// Unscheduled are the pods that wait for a node.
func (s *Reading) Unscheduled() []*cluster.Pod {
	return lists.Where(s.Pods[""], func(pod *cluster.Pod) bool { return pod.Movable() && !pod.Terminating() })
}

// PDB is the pod's PodDisruptionBudget, or nil. Of several, it is the first by name.
func (s *Reading) PDB(pod *cluster.Pod) *cluster.PDB {
	if pdbs := s.PDBs.Covering(pod); len(pdbs) > 0 {
		return pdbs[0]
	}
	return nil
}

// NeedsPodsListed reports whether Health needs the workload's pods. Only a Deployment's status can be trusted: a
// StatefulSet's counts a terminating pod as Ready, and other controllers' are not read.
func (s *Reading) NeedsPodsListed(id cluster.WorkloadID) bool {
	_, known := s.Workloads[id]
	return id != "" && (!known || id.Kind() != cluster.DeploymentKind)
}

// Health is how many pods a workload wants and has Ready: by its pods if they were read, and otherwise by its status.
func (s *Reading) Health(id cluster.WorkloadID) cluster.Workload {
	workload, known := s.Workloads[id]
	if pods, listed := s.WorkloadPods[id]; listed {
		workload.Ready, workload.Version = lists.Count(pods, (*cluster.Pod).Serving), ""
		if !known {
			workload.Desired = lists.Count(pods, func(pod *cluster.Pod) bool { return !pod.Finished && !pod.Terminating() })
		}
	}
	// A placeholder that has been displaced is doing its job.
	workload.Desired -= lists.Count(s.Pods[""], func(pod *cluster.Pod) bool {
		return pod.Placeholder() && pod.Unschedulable && pod.Owner == id
	})
	return workload
}

// WithTerminating returns a copy in which the nodes' lists show these pods as just evicted.
func (s *Reading) WithTerminating(pods []*cluster.Pod) *Reading {
	evicted := map[string]bool{}
	after := *s
	after.Pods = maps.Clone(s.Pods)
	for _, pod := range pods {
		evicted[pod.UID] = true
	}
	for node, before := range s.Pods {
		after.Pods[node] = slices.Clone(before)
		for i, pod := range before {
			if evicted[pod.UID] {
				terminating := *pod
				terminating.DeletionDue = s.Now.Add(pod.Grace)
				after.Pods[node][i] = &terminating
			}
		}
	}
	return &after
}

// AllPods yields each pod that has been read, once.
func (s *Reading) AllPods() iter.Seq[*cluster.Pod] {
	return func(yield func(*cluster.Pod) bool) {
		for _, pods := range s.WorkloadPods {
			for _, pod := range pods {
				if !yield(pod) {
					return
				}
			}
		}
		for _, pods := range s.Pods {
			for _, pod := range pods {
				if _, listed := s.WorkloadPods[pod.Owner]; !listed && !yield(pod) {
					return
				}
			}
		}
	}
}
