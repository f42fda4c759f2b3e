package rotation

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/replacement"
)

// The reasons that the canary gives.
const (
	AwaitingCanary reason.Code = "AwaitingCanary"
	Baking         reason.Code = "Baking"
)

// Canary tracks the group's first pods to run on the target.
type Canary struct {
	// Instance is the one node whose pods may move until the canary has passed.
	Instance string    `json:"instance,omitempty"`
	PassedAt time.Time `json:"passedAt,omitzero"`
}

// Change tells which rotations make the same first try.
type Change struct {
	// Images are those of the target.
	Images string `json:"images"`
	// New is false if the group's nodes ran them already, so that only other settings change.
	New bool `json:"new,omitempty"`
}

// Candidacy is what a rotation can do towards the cluster's first try of a change.
type Candidacy struct {
	Change Change
	// Trying is set while its canary is undecided, and Failed once a workload has failed. PassedAt is zero in both cases.
	Trying, Failed bool
	PassedAt       time.Time
	// Contends is set if it has nodes in flight, and Ready once one of them could be the canary. Waited is for how long.
	Contends, Ready bool
	Waited          time.Duration
	// Takes is how long its canary's pods need to start.
	Takes time.Duration
}

// IdleCandidacy is that of a rotation which clears no node now.
func IdleCandidacy(r *Rotation) Candidacy {
	var images []string
	for _, source := range r.Target.Sources() {
		images = append(images, cmp.Or(source.Image, source.Configuration))
	}
	slices.Sort(images)
	c := Candidacy{
		Change: Change{Images: strings.Join(slices.Compact(images), ","), New: r.NewImage},
		Failed: r.Undo != nil && len(r.Undo.Recall.Workloads) > 0 && !r.Undo.Recall.Mistaken,
	}
	// An alarm or a person that stops the bake may be doing so because of the image.
	bakeStopped := r.Paused && r.Wait.Since.Before(r.Canary.PassedAt.Add(r.Policy.BakeTime.Duration))
	c.Trying = r.Canary.Instance != "" || bakeStopped || r.Canary.PassedAt.IsZero() && r.Suspect.Exists()
	if !c.Trying && !c.Failed {
		c.PassedAt = r.Canary.PassedAt
	}
	return c
}

// CandidacyOf is that of a rotation whose group has been read.
func CandidacyOf(v *View) Candidacy {
	c := IdleCandidacy(&v.Rotation)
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
	baked := cmp.Or(v.Share.ImagePassedAt, v.Canary.PassedAt).Add(v.Policy.BakeTime.Duration)
	clock, timeout := v.clock(), v.Policy.ReadyTimeout.Duration
	switch {
	case v.Policy.Canary && v.now().Before(baked):
		return reason.New(Baking, "the canary's pods bake for %s", v.Policy.BakeTime), baked
	case v.Share.AwaitsCanary && !canaryPassed(v):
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
		d.Canary = Canary{PassedAt: d.now()}
		d.notify("the canary passed: moved pods are Ready on the new image")
	}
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
