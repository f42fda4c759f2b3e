package rotation

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/replacement"
)

// AwaitingCanary is the wait for the cluster's canary, or for the group's.
const AwaitingCanary reason.Code = "AwaitingCanary"

// Canary tracks the group's first pods to run on the target.
type Canary struct {
	// Instance is the one node whose pods may move until the canary has passed.
	Instance string    `json:"instance,omitempty"`
	PassedAt time.Time `json:"passedAt,omitzero"`
	// Hosts are the new instances on which moved pods bake.
	Hosts []string `json:"hosts,omitempty"`
	// Baked is how long after that the moved workloads were seen well, at the end of the last bake.
	Baked time.Duration `json:"baked,omitempty"`
	// Unready is a moved pod that keeps a bake from ending.
	Unready reason.Wait `json:"unready,omitzero"`
}

// Change tells which rotations make the same first try.
type Change struct {
	// Images are those of the target.
	Images string `json:"images"`
	// New is false if the group's nodes ran them already, so that only other settings change.
	New bool `json:"new,omitempty"`
}

// ImagesOf lists a target's images. A launch configuration stands in for an image that is not known.
func ImagesOf(target fleet.Spec) []string {
	var images []string
	for _, source := range target.Sources() {
		images = append(images, cmp.Or(source.Image, source.Configuration))
	}
	slices.Sort(images)
	return slices.Compact(images)
}

// Change is the one that the rotation makes.
func (r *Rotation) Change() Change {
	return Change{Images: strings.Join(ImagesOf(r.Target), ","), New: r.NewImage}
}

// ImageProven reports whether pods have run on the rotation's image for as long as its policy asks, in any group.
func (r *Rotation) ImageProven() bool {
	return !r.Share.ImagePassedAt.IsZero() || r.canaryLasted(r.BakeTime().Duration) ||
		!r.Policy.Canary && r.Trials.AnyMovedAndProven()
}

func (r *Rotation) canaryLasted(bake time.Duration) bool {
	return !r.Canary.PassedAt.IsZero() && r.Canary.Baked >= bake
}

// NeedsTry is true while the rotation moves no pods but a canary's, because its image is not proven.
func (r *Rotation) NeedsTry() bool { return r.Policy.Canary && r.Undo == nil && !r.ImageProven() }

// OwesTry is true if the rotation has begun the first try of its image, and a group with that bakeTime would wait for it.
func (r *Rotation) OwesTry(bake time.Duration) bool {
	begun := r.Canary.Instance != "" || !r.Canary.PassedAt.IsZero() || r.Suspect.Exists()
	return begun && r.Share.ImagePassedAt.IsZero() && !r.canaryLasted(bake)
}

// CanaryOffer is what a rotation can do towards the cluster's first try of a change.
type CanaryOffer struct {
	Change Change
	// Trying is set while its canary is undecided, and Failed once a workload has failed.
	// PassedAt is zero in both cases, and during an undo, when nobody watches a bake.
	Trying, Failed bool
	PassedAt       time.Time
	Baked          time.Duration
	// Contends is set if it has nodes in flight, and Ready once one of them could be the canary. Waited is for how long.
	Contends, Ready bool
	Waited          time.Duration
	// Takes is how long its canary's pods need to start.
	Takes time.Duration
}

// IdleOffer is that of a rotation which clears no node now.
func IdleOffer(r *Rotation) CanaryOffer {
	c := CanaryOffer{
		Change: r.Change(),
		Trying: r.Canary.Instance != "" || r.Canary.PassedAt.IsZero() && r.Suspect.Exists(),
		Failed: r.Undo != nil && len(r.Undo.Recall.Workloads) > 0 && !r.Undo.Recall.Mistaken,
	}
	if !c.Trying && r.Undo == nil {
		c.PassedAt, c.Baked = r.Canary.PassedAt, r.Canary.Baked
	}
	return c
}

// OfferOf is that of a rotation whose group has been read.
func OfferOf(v *View) CanaryOffer {
	c := IdleOffer(&v.Rotation)
	if canaryPassed(v) || v.Undo != nil || len(v.nodes()) == 0 {
		return c
	}
	allowed := v.Rotation
	allowed.Share.AwaitsCanary = false
	c.Contends, c.Takes = true, v.Listing.Effort.Canary
	c.Ready = CheckReady(v.With(allowed)).Canary.Instance != ""
	for _, n := range v.nodes() {
		if n.Wait.Code == AwaitingCanary {
			c.Waited = max(c.Waited, v.now().Sub(n.Wait.Since))
		}
	}
	return c
}

func canaryPassed(v *View) bool { return !v.Policy.Canary || !v.Canary.PassedAt.IsZero() }

// canaryGate keeps other nodes back while one node of the cluster tries the image, while its pods bake, and then while
// one node of the group tries the group's own target.
func canaryGate(v *View) (reason.Reason, time.Time) {
	clock, timeout := v.clock(), v.Policy.ReadyTimeout.Duration
	switch awaitsOther := v.Share.AwaitsCanary && !canaryPassed(v); {
	case baking(&v.Rotation):
		wait := bakeWait(&v.Rotation, v.BakeTime().Duration)
		return wait.Reason, wait.Deadline
	case awaitsOther && v.Share.Pause.Exists():
		return v.Share.Pause.Reason, v.Share.Pause.Deadline
	case awaitsOther && v.now().Before(v.Share.BakeEnds):
		return reason.New(Baking, "the canary's pods, in %s, bake for %s", v.Share.CanaryGroup, v.BakeTime()),
			v.Share.BakeEnds
	case awaitsOther:
		// The other rotation keeps the deadline. This one moves on in steps, so as not to be stored on every pass.
		return reason.New(AwaitingCanary, "waiting for the image to be tried on one node of %s",
			cmp.Or(v.Share.CanaryGroup, "the cluster")), v.now().Truncate(timeout).Add(2 * timeout)
	case v.Canary.Instance == "":
		return reason.Reason{}, time.Time{}
	}
	until := clock.Deadline(v.ChangedAt.Truncate(time.Minute), timeout)
	if n := v.Node(v.Canary.Instance); n != nil {
		until = reason.Latest(until, n.Wait.Deadline, clock.Deadline(n.Since, timeout))
	}
	for _, disruption := range v.Disruptions {
		until = reason.Latest(until, disruption.Deadline(clock, timeout))
	}
	return reason.New(AwaitingCanary,
		"waiting for the pods of the canary, %s, to be Ready on the new image", v.Canary.Instance), until
}

// judgeCanary passes the canary once the workloads that it moved have recovered, and one has run on the target.
func judgeCanary(d *draft) {
	settled := d.Undo == nil && !d.Suspect.Exists() && !awaitsRecovery(&d.View)
	if d.Canary.Instance != "" && settled && d.Trials.AnyMovedAndProven() {
		d.Canary = Canary{PassedAt: d.now(), Hosts: canaryHosts(&d.View)}
		d.notify("the canary passed: moved pods are Ready on the new image")
	}
}

func canaryHosts(v *View) (instances []string) {
	moved := func(pod *cluster.Pod) bool { return v.Trials.Of(pod.Owner).Moved }
	for _, m := range v.Members.All {
		if isNew(v, m) && m.Node != nil && slices.ContainsFunc(v.Reading.MovablePods(m.Node.Name), moved) {
			instances = append(instances, m.ID)
		}
	}
	return lists.First(instances, mostWatched)
}

// releaseIdleCanary lets another node be the canary when this one has nothing more to show: it was empty, it is
// blocked, or its pods went elsewhere.
func releaseIdleCanary(d *draft) {
	n := d.Node(d.Canary.Instance)
	started := n == nil || !n.At(replacement.Releasing, replacement.Cleared)
	if started && !awaitsRecovery(&d.View) {
		d.Canary.Instance = ""
	}
}
