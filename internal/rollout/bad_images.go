package rollout

import (
	"cmp"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/rotation"
)

const mostBadImages = 100

// BadImage is an image that a rotation has failed on, or that an operator has stopped.
type BadImage struct {
	Image string `json:"image"`
	// Group is where it failed or was aborted.
	Group string    `json:"group"`
	At    time.Time `json:"at"`
	// By is the operator who aborted its rotation or, with Rejected, rejected it.
	By       string `json:"by,omitempty"`
	Rejected bool   `json:"rejected,omitempty"`
}

func (b BadImage) holds(image string, asked time.Time) bool {
	return b.Image == image && !asked.After(b.At)
}

func (b BadImage) reason() reason.Reason {
	what := "failed in " + b.Group
	if b.Rejected {
		what = "was rejected by " + b.By
	} else if b.By != "" {
		what = "was aborted in " + b.Group + " by " + b.By
	}
	return reason.New(rotation.ImageHeldBack, "%s %s, and is held back from every group", b.Image, what)
}

// HoldOn says why one of the images is held back from a group that was last asked for at that time.
func (c ClusterStatus) HoldOn(images []string, asked time.Time) reason.Reason {
	for _, bad := range c.BadImages {
		if slices.ContainsFunc(images, func(image string) bool { return bad.holds(image, asked) }) {
			return bad.reason()
		}
	}
	return reason.Reason{}
}

// Rejection says that one of the images has been rejected, if one has.
func (c ClusterStatus) Rejection(images []string) reason.Reason {
	for _, bad := range c.BadImages {
		if bad.Rejected && slices.Contains(images, bad.Image) {
			return bad.reason()
		}
	}
	return reason.Reason{}
}

// AskedFor is when somebody last asked for the group to get the target. A request stands for its rotation's retries.
func (g GroupStatus) AskedFor(target fleet.Spec, last *rotation.Rotation) time.Time {
	if last != nil && last.Target.Same(target) {
		return reason.Latest(g.Asked.At, last.AskedAt)
	}
	return g.Asked.At
}

// Holds lists the images that operators have aborted or rejected. Images that failed are left out, since running
// rotations learn of each other's failures without the sweep.
func (c ClusterStatus) Holds() (holds []rotation.Hold) {
	for _, bad := range c.BadImages {
		if bad.By != "" {
			holds = append(holds, rotation.Hold{Image: bad.Image, At: bad.At, Why: bad.reason(), Rejected: bad.Rejected})
		}
	}
	return holds
}

// WithRejected holds back an image that an operator has rejected.
func (c ClusterStatus) WithRejected(image, by string, now time.Time) ClusterStatus {
	return c.with(BadImage{Image: image, At: now, By: cmp.Or(by, "an operator"), Rejected: true})
}

// WithAborted holds back the images that an aborted rotation was bringing in.
func (c ClusterStatus) WithAborted(r *rotation.Rotation, abort rotation.Order) ClusterStatus {
	for _, image := range r.ImagesAnAbortHolds() {
		c = c.with(BadImage{Image: image, Group: r.Group, At: abort.At, By: abort.Who()})
	}
	return c
}

// with renews the image's hold. A rejection is not replaced by an abort or a failure, nor an abort by a failure.
func (c ClusterStatus) with(bad BadImage) ClusterStatus {
	var others []BadImage
	for _, old := range c.BadImages {
		switch {
		case old.Image != bad.Image:
			others = append(others, old)
		case !bad.Rejected && (old.Rejected || old.By != "" && bad.By == ""):
			old.At = bad.At
			bad = old
		}
	}
	others = append(others, bad)
	c.BadImages = others[max(0, len(others)-mostBadImages):]
	return c
}

// WithoutLifted drops the holds on images that a rotation, which may be nil, has since succeeded on.
func (c ClusterStatus) WithoutLifted(r *rotation.Rotation) ClusterStatus {
	// An image that has run no pod is not proven.
	if r == nil || r.Outcome != rotation.Succeeded || r.Totals.Replaced == 0 || r.Totals.Evictions == 0 {
		return c
	}
	c.BadImages = slices.DeleteFunc(slices.Clone(c.BadImages), func(b BadImage) bool {
		// Nobody has asked for an operator's hold to be lifted by a rotation that only replaced old nodes of that image.
		asked := r.AskedAt.After(b.At) && (r.NewImage || r.Scope.ForceRefresh)
		return slices.Contains(r.Target.Images(), b.Image) && r.StartedAt.After(b.At) && (b.By == "" || asked)
	})
	return c
}
