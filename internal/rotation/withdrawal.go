package rotation

import (
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/drain"
	"github.com/noderoll/noderoll/internal/drift"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/reason"
)

// ImageHeldBack is the reason why an image is brought into no group until somebody asks for it.
const ImageHeldBack reason.Code = "ImageHeldBack"

// Hold keeps an image back from every group: a rotation has failed on the image, or an operator has stopped it.
type Hold struct {
	Image string `json:"image"`
	// Group is where the image failed or its rotation was aborted.
	Group string    `json:"group"`
	At    time.Time `json:"at"`
	// By is the operator who aborted the rotation or, with Rejected, called the image bad. A failure has none.
	By       string `json:"by,omitempty"`
	Rejected bool   `json:"rejected,omitempty"`
}

// Stops reports whether the hold keeps the image from a group that somebody last asked for at that time.
func (h Hold) Stops(image string, asked time.Time) bool {
	return h.Image == image && !asked.After(h.At)
}

// Reason says what happened to the image.
func (h Hold) Reason() reason.Reason {
	what := "failed in " + h.Group
	if h.Rejected {
		what = "was rejected by " + h.By
	} else if h.By != "" {
		what = "was aborted in " + h.Group + " by " + h.By
	}
	return reason.New(ImageHeldBack, "%s %s, and is held back from every group", h.Image, what)
}

// Withdrawal is a rotation's rollback from images that have been reverted or rejected. Their nodes go first, and
// what those nodes have broken does not hold the rotation.
type Withdrawal struct {
	Images []string `json:"images,omitempty"`
	// Interim are the sources, of targets that the rotation has left, on which a moved workload has failed. The nodes
	// that were launched from those during the rotation are withdrawn too.
	Interim []fleet.Source `json:"interim,omitempty"`
	// Crashed are the workloads that have crashed on those nodes, and so cannot go back there.
	Crashed []cluster.WorkloadID `json:"crashed,omitempty"`
	// Refusals are those that have kept crashing pods on withdrawn nodes.
	Refusals drain.Refusals `json:"refusals,omitempty"`
	// Left is how many withdrawn instances still run.
	Left int `json:"left,omitempty"`
	// Excused are the alarms that were firing when the rollback began. AlarmsRead is set once that is known.
	Excused    []string `json:"excused,omitempty"`
	AlarmsRead bool     `json:"alarmsRead,omitempty"`
}

// withdrawing is true while a node of a withdrawn image is left. With no other node to replace, that stays so, and
// an excused alarm does not keep the rotation from ending.
func (r *Rotation) withdrawing() bool {
	return len(r.Withdrawal.Images)+len(r.Withdrawal.Interim) > 0 && (r.Withdrawal.Left > 0 || r.Totals.Outdated == 0)
}

func (r *Rotation) withdraws(m *drift.Member) bool {
	return m.Outdated != "" && (r.failedInterim(m) || slices.Contains(r.Withdrawal.Images, m.Source.Image))
}

// breaksMovedPods is true of a withdrawn node once a moved workload has failed on a target that the rotation has left.
func (r *Rotation) breaksMovedPods(m *drift.Member) bool {
	return len(r.Withdrawal.Interim) > 0 && r.withdraws(m)
}

func (r *Rotation) failedInterim(m *drift.Member) bool {
	return m.LaunchedAt.After(r.StartedAt) && slices.Contains(r.Withdrawal.Interim, m.Source)
}

// Reverts reports whether the target has only images that the group ran before its last change of image.
func (r *Rotation) Reverts() bool {
	images := r.Target.Images()
	isNew := func(image string) bool { return !slices.Contains(r.EarlierImages, image) }
	return len(images) > 0 && !slices.ContainsFunc(images, isNew)
}

// BakeTime is the policy's, or none for a revert: the group has run that image for longer than any bake.
func (r *Rotation) BakeTime() policy.Duration {
	if r.Reverts() && r.NewImage {
		return policy.Duration{}
	}
	return r.Policy.BakeTime
}

// ImagesAnAbortHolds are those that the rotation would give to nodes for the first time, unless its undo has had them
// held back already.
func (r *Rotation) ImagesAnAbortHolds() []string {
	if !r.NewImage || r.Reverts() || r.Undo != nil && (r.Undo.BadTarget || r.Undo.Outcome == Aborted) {
		return nil
	}
	return r.Target.Images()
}

// observeImages follows a new target, at the start or later. before is the previous rotation, or nil.
func observeImages(d *draft, before *Rotation) {
	// An image that a rotation failed on, or was turned away from, is nothing to go back to.
	settled := before == nil || !before.NewImage || before.Outcome == Succeeded || before.Outcome == Incomplete
	d.NewImage, d.Withdrawal = len(d.Members.NewImages(d.Target)) > 0, Withdrawal{}
	var leaving []string
	for _, m := range d.Members.Outdated() {
		if m.Source.Image != "" && !slices.Contains(d.Target.Images(), m.Source.Image) {
			leaving = lists.With(leaving, m.Source.Image)
		}
	}
	if before != nil {
		d.EarlierImages = before.EarlierImages
	}
	switch {
	case len(leaving) == 0:
	case d.Reverts():
		d.Withdrawal.Images = leaving
	case len(d.EarlierImages) == 0 || settled:
		d.EarlierImages = leaving
	}
}

// ObserveTarget follows the group's target and the holds on images. A paused rotation calls it with no nodes.
func ObserveTarget(v *View, holds []Hold) Rotation {
	d := v.draft()
	observeTarget(d)
	for _, hold := range holds {
		runsIt := func(m *drift.Member) bool { return m.Source.Image == hold.Image }
		if hold.Rejected && !slices.Contains(d.Target.Images(), hold.Image) && slices.ContainsFunc(d.Members.Outdated(), runsIt) {
			d.Withdrawal.Images = lists.With(d.Withdrawal.Images, hold.Image)
		}
	}
	d.Withdrawal.Left = lists.Count(d.Members.All, d.withdraws)
	// ApplyControls has looked for a hold on the target that the pass began with.
	if !d.Target.Same(v.Target) {
		abortIfHeld(d, holds)
	}
	return d.Rotation
}

// abortIfHeld ends a rotation that brings a held image, unless somebody has asked for that since.
func abortIfHeld(d *draft, holds []Hold) {
	for _, hold := range holds {
		stopped := func(image string) bool { return hold.Stops(image, d.AskedAt) }
		if d.NewImage && slices.ContainsFunc(d.Target.Images(), stopped) {
			d.giveUp(Aborted, hold.Reason())
		}
	}
}

func excuseAlarms(d *draft, firing map[string]bool) {
	unknown := func(name string) bool { _, known := firing[name]; return !known }
	if w := &d.Withdrawal; d.withdrawing() && !w.AlarmsRead && !slices.ContainsFunc(d.Policy.Alarms, unknown) {
		w.Excused, w.AlarmsRead = lists.Where(d.Policy.Alarms, func(name string) bool { return firing[name] }), true
		for _, name := range w.Excused {
			d.notify("the alarm " + name + " was firing already, and does not hold the rollback")
		}
	}
}

func (r *Rotation) excuses(alarm string) bool {
	return r.withdrawing() && (!r.Withdrawal.AlarmsRead || slices.Contains(r.Withdrawal.Excused, alarm))
}
