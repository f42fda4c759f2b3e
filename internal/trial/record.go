// Package trial follows each workload onto a new image: whether it has been Ready there, and whether it is failing.
package trial

import (
	"hash/crc32"
	"maps"
	"slices"

	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/drain"
	"github.com/noderoll/noderoll/internal/reading"
)

// mostRecorded keeps the record within a rotation's item. A workload beyond it is never proven, so each of its moves
// is waited for.
const mostRecorded = 8000

// Record is what is known of each workload on one target. Its keys are hashes of the workloads' names, which would
// not fit. A Record is never changed in place.
type Record map[uint32]Entry

// Entry is what is known of one workload.
type Entry struct {
	// Images tells which release of the workload this is about.
	Images uint32
	// Moved is set once a pod has left an old node, and Proven once one has been Ready on a new node.
	Moved, Proven bool
}

func key(id cluster.WorkloadID) uint32 { return crc32.ChecksumIEEE([]byte(id)) }

// Of is the workload's entry, which is zero if nothing is known.
func (r Record) Of(id cluster.WorkloadID) Entry { return r[key(id)] }

// AnyMoved reports whether some workload has lost a pod to the rotation.
func (r Record) AnyMoved() bool { return r.has(func(e Entry) bool { return e.Moved }) }

// AnyMovedAndProven reports whether some workload that was moved has run on the target.
func (r Record) AnyMovedAndProven() bool {
	return r.has(func(e Entry) bool { return e.Moved && e.Proven })
}

func (r Record) has(match func(Entry) bool) bool {
	for _, entry := range r {
		if match(entry) {
			return true
		}
	}
	return false
}

// NeverMoved is true of a workload that is known to have lost no pod to the rotation.
func (r Record) NeverMoved(id cluster.WorkloadID) bool {
	return !r.Of(id).Moved && len(r) < mostRecorded
}

func (r Record) with(changes map[cluster.WorkloadID]Entry) Record {
	next := make(Record, len(r))
	maps.Copy(next, r)
	for _, id := range slices.Sorted(maps.Keys(changes)) {
		if _, known := next[key(id)]; known || len(next) < mostRecorded {
			next[key(id)] = changes[id]
		}
	}
	return next
}

// WithMoved adds the workloads of these disruptions.
func (r Record) WithMoved(disruptions []drain.Disruption) Record {
	changes := map[cluster.WorkloadID]Entry{}
	for _, d := range disruptions {
		entry := r.Of(d.Workload)
		entry.Moved, entry.Images = true, d.Images
		changes[d.Workload] = entry
	}
	return r.with(changes)
}

// WithoutProofs is the record of what has been moved, whatever the target.
func (r Record) WithoutProofs() Record {
	next := Record{}
	for key, entry := range r {
		if entry.Moved {
			next[key] = Entry{Images: entry.Images, Moved: true}
		}
	}
	return next
}

// Host is what kind of node a pod runs on.
type Host int

// The hosts.
const (
	// Elsewhere is a node of another group.
	Elsewhere Host = iota
	Old
	// Interim was launched during the rotation, from a target that has been given up since.
	Interim
	// Withdrawn is an interim node that is being replaced first, which cures the pods that fail there.
	Withdrawn
	New
)

// Hosts has the nodes of the group, by name.
type Hosts map[string]Host

// WithProofs adds each workload that has a Ready pod on a new node, if it has been moved or is still to be.
func (r Record) WithProofs(s *reading.Reading, hosts Hosts) Record {
	onOld, onNew := map[cluster.WorkloadID]bool{}, map[cluster.WorkloadID]bool{}
	for pod := range s.AllPods() {
		switch {
		case !pod.Movable() || pod.Owner == "":
		case hosts[pod.Node] == Old, hosts[pod.Node] == Interim, hosts[pod.Node] == Withdrawn:
			onOld[pod.Owner] = true
		case hosts[pod.Node] == New && pod.Serving():
			onNew[pod.Owner] = true
		}
	}
	changes := map[cluster.WorkloadID]Entry{}
	for id := range onNew {
		if entry := r.Of(id); entry.Moved || onOld[id] {
			entry.Proven = true
			changes[id] = entry
		}
	}
	return r.with(changes)
}
