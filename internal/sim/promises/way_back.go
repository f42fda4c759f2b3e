package promises

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/noderoll/noderoll/internal/sim/kubernetes"
)

// noticeTime is how long handlers may take to see a crash loop.
const noticeTime = 90 * time.Second

// wayBack checks that a moved workload can return to old nodes until it has worked elsewhere, and does so if it fails.
type wayBack struct {
	judge
	// proven holds each workload with each image on which one of its pods has been Ready.
	proven map[workloadOnImage]bool
	// leaving holds the pods that have left a node, or are to, until their workload is back to its Ready count.
	leaving map[workload][]placedPod
	// moved holds the workloads that a group's open rotation has moved.
	moved map[string]map[workload]bool
	// failing lists the pods of moved workloads that are stuck on a target image. It is valid if surveyed is set.
	failing  []kubernetes.Pod
	surveyed bool
}

type workloadOnImage struct {
	workload
	image string
}

func newWayBack(j judge) wayBack {
	b := wayBack{
		judge: j, proven: map[workloadOnImage]bool{},
		leaving: map[workload][]placedPod{}, moved: map[string]map[workload]bool{},
	}
	for _, instance := range j.world.Instances() {
		for _, pod := range j.cluster.Pods(instance.ID) {
			if pod.Ready {
				b.proven[workloadOnImage{workloadOf(pod), instance.Image}] = true
			}
		}
	}
	return b
}

func (b *wayBack) invoking() { b.surveyed = false }

func (b *wayBack) podReady(pod kubernetes.Pod) {
	b.proven[workloadOnImage{workloadOf(pod), b.world.Instance(pod.Instance).Image}] = true
}

// cordoned follows a node's pods from here on, since an operator may move one without an eviction.
func (b *wayBack) cordoned(id string) {
	for _, pod := range b.cluster.Pods(id) {
		if p, found := b.find(pod.Namespace, pod.Name); found && p.Ready {
			b.follow(p)
		}
	}
}

// reopened forgets the pods that were to leave a node. Those that have left have now had their way back.
func (b *wayBack) reopened(id string) {
	b.noteMovedByOthers()
	for w := range b.leaving {
		b.drop(w, func(p placedPod) bool { return p.on.ID == id })
	}
}

// left is told of a Ready pod that noderoll has evicted, or whose Deployment it has restarted.
func (b *wayBack) left(p placedPod) {
	b.follow(p)
	b.noteMoved(p)
}

func (b *wayBack) follow(p placedPod) {
	b.forget(p)
	p.targets = b.world.TargetImages(p.on.Group)
	b.leaving[workloadOf(p.Pod)] = append(b.leaving[workloadOf(p.Pod)], p)
}

func (b *wayBack) provenOn(w workload, images []string) bool {
	return slices.ContainsFunc(images, func(image string) bool { return b.proven[workloadOnImage{w, image}] })
}

// forget is for a pod whose workload is not expected to make up for it.
func (b *wayBack) forget(p placedPod) {
	b.drop(workloadOf(p.Pod), func(other placedPod) bool { return other.object.UID == p.object.UID })
}

func (b *wayBack) drop(w workload, unwanted func(placedPod) bool) {
	b.leaving[w] = slices.DeleteFunc(b.leaving[w], unwanted)
	if len(b.leaving[w]) == 0 {
		delete(b.leaving, w)
	}
}

func (b *wayBack) noteMoved(p placedPod) {
	if b.moved[p.on.Group] == nil {
		b.moved[p.on.Group] = map[workload]bool{}
	}
	b.moved[p.on.Group][workloadOf(p.Pod)] = true
}

func (b *wayBack) readyChanged(w kubernetes.Workload) {
	b.drop(workload{w.Namespace, w.Name}, func(p placedPod) bool {
		return w.Ready >= min(p.readyPods, w.Wanted) && b.hasLeft(p)
	})
}

// noteMovedByOthers takes in the pods that have left a cordoned node with no eviction.
func (b *wayBack) noteMovedByOthers() {
	for w, pods := range b.leaving {
		for _, p := range pods {
			if !b.moved[p.on.Group][w] && b.hasLeft(p) {
				b.noteMoved(p)
			}
		}
	}
}

// checkTermination judges the end of an instance that the pods which left it could have gone back to. One that still
// has pods breaks NoPodKilled instead.
func (b *wayBack) checkTermination(old Instance, cause Cause) {
	targets := b.world.TargetImages(old.Group)
	if slices.Contains(targets, old.Image) || !IsReady(b.cluster.Node(old.ID)) || b.cluster.PodCount(old.ID) > 0 {
		return
	}
	for _, w := range slices.SortedFunc(maps.Keys(b.leaving), compareWorkloads) {
		waits := slices.ContainsFunc(b.leaving[w], func(p placedPod) bool {
			// A node whose image breaks the pod is no way back.
			return p.on.ID == old.ID && !p.Broken && !b.provenOn(w, p.targets) && b.hasLeft(p)
		})
		if waits && !b.provenOn(w, targets) && !b.standsInTheWay(old, w) && !displaced(b.cluster, w) {
			b.report(old.Group, WayBack, "%s terminated %s before %s/%s was Ready again, or ever on the new image",
				cause, old.ID, w.namespace, w.name)
		}
	}
}

// standsInTheWay reports whether a pod of the workload can be scheduled only once the old node has gone.
func (b *wayBack) standsInTheWay(old Instance, w workload) bool {
	for _, pod := range b.cluster.PodsOf(w.namespace, w.name) {
		if pod.Instance != "" {
			continue
		}
		object := b.cluster.PodObject(pod.Namespace, pod.Name)
		blocks := func(spread corev1.TopologySpreadConstraint) bool {
			return spread.WhenUnsatisfiable == corev1.DoNotSchedule && !b.hasOpenPeer(old, spread.TopologyKey, object)
		}
		if b.world.MayDip(old.Group) || slices.ContainsFunc(object.Spec.TopologySpreadConstraints, blocks) {
			return true
		}
	}
	return false
}

// hasOpenPeer reports whether a node that suits the pod would keep the old node's zone, say, in the spread's count.
func (b *wayBack) hasOpenPeer(old Instance, topologyKey string, pod *corev1.Pod) bool {
	domain := b.cluster.Node(old.ID).Labels[topologyKey]
	return slices.ContainsFunc(b.world.Instances(), func(other Instance) bool {
		node := b.cluster.Node(other.ID)
		return b.cluster.Usable(other.ID) && node.Labels[topologyKey] == domain && suits(node, pod, nil)
	})
}

// checkMove judges the move of a Ready pod, by what has become of the workloads that were moved before.
func (b *wayBack) checkMove(p placedPod) {
	if !b.surveyed {
		b.failing, b.surveyed = b.stuckOnTarget(), true
	}
	for _, failing := range b.failing {
		if p.on.Outdated && workloadOf(failing) != workloadOf(p.Pod) && b.noticeable(failing) {
			b.report(p.on.Group, WayBack, "pod %s was moved while %s/%s was crash-looping on the new image",
				p, failing.Namespace, failing.Workload)
			return
		}
	}
}

func (b *wayBack) noticeable(pod kubernetes.Pod) bool {
	return !pod.CrashingSince.IsZero() && b.world.Now().Sub(pod.CrashingSince) > noticeTime
}

// stuckOnTarget lists the pods of moved workloads that are not Ready because their node's new image breaks them.
func (b *wayBack) stuckOnTarget() []kubernetes.Pod {
	b.noteMovedByOthers()
	groups := slices.Collect(maps.Values(b.moved))
	var stuck []kubernetes.Pod
	for _, instance := range b.world.Instances() {
		if !instance.BreaksApps || !slices.Contains(b.world.TargetImages(instance.Group), instance.Image) {
			continue
		}
		for _, pod := range b.cluster.Pods(instance.ID) {
			movedIt := func(moved map[workload]bool) bool { return moved[workloadOf(pod)] }
			if pod.Broken && !pod.Ready && !pod.Terminating && slices.ContainsFunc(groups, movedIt) {
				stuck = append(stuck, pod)
			}
		}
	}
	return stuck
}

// ended judges where a group's rotation has left the workloads that it moved, and then forgets them.
func (b *wayBack) ended(group string) {
	for _, pod := range b.stuckOnTarget() {
		w, bad := workloadOf(pod), b.world.Instance(pod.Instance).Image
		hasRoom := func(old Instance) bool {
			return old.Image != bad && b.proven[workloadOnImage{w, old.Image}] && !old.Standby &&
				b.cluster.Fits(pod.Namespace, pod.Name, old.ID)
		}
		// A pod that has worked on the image, and has only just failed, is news that the rotation could not have had.
		known := !b.proven[workloadOnImage{w, bad}] || b.noticeable(pod)
		// The rotation that has moved the workload to its own new nodes answers for the pod, when that one ends.
		host := b.world.Instance(pod.Instance).Group
		answers := b.moved[group][w] && (host == group || !b.moved[host][w])
		if answers && known && slices.ContainsFunc(b.world.Instances(), hasRoom) {
			b.report(group, WayBack, "the rotation ended with %s/%s stuck on the new image, and room on old nodes",
				w.namespace, w.name)
		}
	}
	delete(b.moved, group)
	for w := range b.leaving {
		b.drop(w, func(p placedPod) bool { return p.on.Group == group })
	}
}
