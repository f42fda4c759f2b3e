package rotation

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/drain"
	"github.com/noderoll/noderoll/internal/drift"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/trial"
	"github.com/noderoll/noderoll/internal/words"
)

// FailedInOtherGroup ends a rotation because a workload that another rotation moved has failed.
const FailedInOtherGroup reason.Code = "FailedInOtherGroup"

// mostBadInstances bounds the stored list.
const mostBadInstances = 1000

// Recall is the part of an undo that brings failed workloads back to nodes on which they work.
type Recall struct {
	// Workloads have failed. Back holds those of them that have no pod left on a bad node.
	Workloads []cluster.WorkloadID `json:"workloads"`
	Back      []cluster.WorkloadID `json:"back,omitempty"`
	// Instances are kept free of pods, as are all the group's new ones if the target is blamed.
	Instances []string `json:"instances,omitempty"`
	// Sample is an instance on which a pod has failed. It is set until the other groups' instances of the same image
	// have been looked up. Image is then that image, if it is at fault.
	Sample string `json:"stranger,omitempty"`
	Image  string `json:"image,omitempty"`
	// Refusals are those that have kept pods on bad nodes.
	Refusals drain.Refusals `json:"refusals,omitempty"`
	// Mistaken is set once the workloads have failed on other nodes too, so that nothing is kept off any.
	Mistaken bool `json:"mistaken,omitempty"`
}

// failWorkload starts the undo, or adds a workload to the one that is under way.
func failWorkload(d *draft, f trial.Failure, host trial.Host) {
	pod, blame := f.Pods[0], host == trial.New && !f.OneNode
	state := "keeps crashing"
	if !pod.CrashLooping && !pod.Failed {
		state = "is not Ready"
	}
	why := reason.New(WorkloadFailed, "%spod %s %s on the new node %s", canaryPrefix(&d.View), pod, state, pod.Node)
	switch {
	case blame:
		blameTarget(d, why)
	case host == trial.New:
		failWithoutBlame(d, why)
	default:
		d.giveUp(Failed, reason.New(WorkloadFailed, "pod %s %s on %s, a node of another group", pod, state, pod.Node))
	}
	undo := *d.Undo
	recall := &undo.Recall
	if recall.Mistaken {
		return
	}
	undo.BadTarget = undo.BadTarget || blame
	isFirst := !slices.Contains(recall.Workloads, f.Workload)
	recall.Workloads = lists.First(lists.With(recall.Workloads, f.Workload), mostWatched)
	recall.Back = lists.Without(recall.Back, f.Workload)
	for _, pod := range f.Pods {
		node := d.Reading.Node(pod.Node)
		if node == nil || node.Instance == "" || slices.Contains(recall.Instances, node.Instance) {
			continue
		}
		recall.Instances = lists.First(lists.With(recall.Instances, node.Instance), mostBadInstances)
		if d.Members.Get(node.Instance) == nil {
			recall.Sample = node.Instance
		}
	}
	if node := d.Reading.Node(pod.Node); blame && isFirst && len(newElsewhere(&d.View, recall.Workloads)) > 0 {
		recall.Sample = cmp.Or(recall.Sample, node.Instance)
	}
	d.Undo = &undo
}

// newElsewhere are the other groups' instances that may have come with the same rollout of a new image, and that a
// recalled pod could land on.
func newElsewhere(v *View, failed []cluster.WorkloadID) (instances []string) {
	placements := map[cluster.WorkloadID]*cluster.Placement{}
	for pod := range v.Reading.AllPods() {
		if slices.Contains(failed, pod.Owner) {
			placements[pod.Owner] = &pod.Placement
		}
	}
	for _, node := range v.Reading.Nodes {
		recent := v.Members.Get(node.Instance) == nil && node.Created.After(cmp.Or(v.OutdatedSince, v.StartedAt))
		suits := func(id cluster.WorkloadID) bool { return placements[id] != nil && placements[id].Allows(node) }
		if v.NewImage && recent && slices.ContainsFunc(failed, suits) {
			instances = append(instances, node.Instance)
		}
	}
	return instances
}

// Sample is an instance whose image must be looked up for WithSampleImage, or is empty.
func Sample(r *Rotation) string {
	if r.Undo == nil {
		return ""
	}
	return r.Undo.Recall.Sample
}

// WithSampleImage takes in the sample's image, and every instance that runs it. An image that the group's old nodes run
// too is not at fault.
func WithSampleImage(v *View, image string, instances []string) Rotation {
	d, undo := v.draft(), *v.Undo
	undo.Recall.Sample = ""
	runsOnOld := slices.ContainsFunc(v.Members.All, func(m *drift.Member) bool {
		return m.Source.Image == image && !isNew(v, m)
	})
	if v.Members.Get(v.Undo.Recall.Sample) != nil {
		// No pod has failed in another group, so nodes that have run the image there for longer are left alone.
		recent := newElsewhere(v, undo.Recall.Workloads)
		instances = lists.Where(instances, func(instance string) bool { return slices.Contains(recent, instance) })
	}
	if image != "" && !runsOnOld {
		undo.Recall.Image = image
		for _, instance := range instances {
			undo.Recall.Instances = lists.First(lists.With(undo.Recall.Instances, instance), mostBadInstances)
		}
	}
	d.Undo = &undo
	return d.Rotation
}

// observeOtherFailures gives up when another rotation, wherever it runs, has tainted a node since this one began.
func observeOtherFailures(d *draft) {
	for _, node := range d.Reading.Nodes {
		if d.Undo != nil || !taintedSince(node, d.StartedAt) {
			continue
		}
		why := reason.New(FailedInOtherGroup, "a workload that another rotation moved has failed on %s", node.Name)
		image := node.BadImage().Value
		if slices.ContainsFunc(d.Target.Sources(),
			func(source fleet.Source) bool { return image != "" && source.Image == image }) {
			blameTarget(d, why)
		} else {
			d.giveUp(Deferred, why)
		}
	}
}

// ObserveOthersBlame gives up on an image that another rotation has blamed since this one began. That rotation's taints
// may have gone with their nodes while this one was paused.
func ObserveOthersBlame(v *View, latest map[string]*Rotation) Rotation {
	d := v.draft()
	brings := func(image string) bool { return d.NewImage && slices.Contains(d.Target.Images(), image) }
	for _, group := range slices.Sorted(maps.Keys(latest)) {
		other := latest[group]
		blamed := other.Ended() && other.Undo != nil && other.Undo.BadTarget && len(other.Undo.Recall.Workloads) > 0
		if blamed && other.Undo.Since.After(reason.Latest(d.StartedAt, d.AskedAt)) && other.NewImage &&
			slices.ContainsFunc(other.Target.Images(), brings) {
			blameTarget(d, reason.New(FailedInOtherGroup, "a workload has failed on the same image in %s", group))
		}
	}
	return d.Rotation
}

// recalling is true once some workload has failed because of its nodes. Others get no benefit of the doubt there.
func recalling(v *View) bool {
	return v.Undo != nil && len(v.Undo.Recall.Workloads) > 0 && !v.Undo.Recall.Mistaken
}

// stranded lists the failed workloads that are not back yet.
func stranded(v *View) []cluster.WorkloadID {
	if !recalling(v) {
		return nil
	}
	return lists.Where(v.Undo.Recall.Workloads, func(id cluster.WorkloadID) bool {
		return !slices.Contains(v.Undo.Recall.Back, id)
	})
}

// toRecall lists the failed workloads' pods on bad nodes. None goes until every such node has its taint.
func toRecall(v *View) []*cluster.Pod {
	if len(stranded(v)) == 0 || Sample(&v.Rotation) != "" || len(Taintings(v)) > 0 {
		return nil
	}
	bad := TaintedNodes(v)
	var pods []*cluster.Pod
	for _, id := range stranded(v) {
		pods = append(pods, lists.Where(v.Reading.WorkloadPods[id], func(pod *cluster.Pod) bool {
			// A pod that tolerates the taint could be sent back to the node for ever.
			repelled := !pod.Placement.Tolerates(corev1.Taint{Key: cluster.BadImageTaint, Effect: corev1.TaintEffectNoSchedule})
			once := repelled || pod.Created.Before(v.Undo.Since)
			return pod.Movable() && !pod.Terminating() && slices.Contains(bad, pod.Node) && once
		})...)
	}
	return pods
}

// observeRecall notes which failed workloads are back. If they all crash on good nodes too, the image was not at fault.
func observeRecall(d *draft) {
	ids := stranded(&d.View)
	if len(ids) == 0 {
		return
	}
	bad := map[string]bool{"": true}
	for node := range badNodes(&d.View) {
		bad[node.Name] = true
	}
	undo, failAnyway := *d.Undo, 0
	failsOnGoodNode := func(pod *cluster.Pod) bool {
		recalled := pod.Created.After(undo.Since)
		return !bad[pod.Node] && recalled && trial.FailsForCertain(pod, d.now().Add(-d.Policy.ReadyTimeout.Duration))
	}
	for _, id := range ids {
		all, listed := d.Reading.WorkloadPods[id]
		pods := lists.Where(all, func(pod *cluster.Pod) bool { return pod.Movable() && !pod.Terminating() })
		back := lists.Count(pods, func(pod *cluster.Pod) bool { return pod.Ready && !bad[pod.Node] })
		if listed && back >= max(len(pods), d.Reading.Workloads[id].Desired)-d.Listing.Lacking[id] {
			undo.Recall.Back = lists.With(undo.Recall.Back, id)
		} else if slices.ContainsFunc(pods, failsOnGoodNode) {
			failAnyway++
		}
	}
	if failAnyway == len(undo.Recall.Workloads) {
		undo.Recall.Mistaken, undo.Recall.Image, undo.BadTarget = true, "", false
		undo.Reason = words.Some(ids) +
			" failed after being moved, and fails on the old nodes too, so the image is not blamed"
	}
	d.Undo = &undo
}
