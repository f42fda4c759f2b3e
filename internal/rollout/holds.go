package rollout

import (
	"cmp"
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/rotation"
)

const mostHolds = 100

// HoldOn says why one of the images is held back from a group that was last asked for at that time.
func (c ClusterStatus) HoldOn(images []string, asked time.Time) reason.Reason {
	for _, hold := range c.Holds {
		if slices.ContainsFunc(images, func(image string) bool { return hold.Stops(image, asked) }) {
			return hold.Reason()
		}
	}
	return reason.Reason{}
}

// Rejection says that one of the images has been rejected, if one has.
func (c ClusterStatus) Rejection(images []string) reason.Reason {
	for _, hold := range c.Holds {
		if hold.Rejected && slices.Contains(images, hold.Image) {
			return hold.Reason()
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

// OperatorHolds are those of aborts and rejections. Running rotations learn of each other's failures without the sweep.
func (c ClusterStatus) OperatorHolds() []rotation.Hold {
	return lists.Where(c.Holds, func(hold rotation.Hold) bool { return hold.By != "" })
}

// WithRejected holds back an image that an operator has rejected.
func (c ClusterStatus) WithRejected(image, by string, now time.Time) ClusterStatus {
	return c.with(rotation.Hold{Image: image, At: now, By: cmp.Or(by, "an operator"), Rejected: true})
}

// WithAborted holds back the images that an aborted rotation was bringing in.
func (c ClusterStatus) WithAborted(r *rotation.Rotation, abort rotation.Order) ClusterStatus {
	for _, image := range r.ImagesAnAbortHolds() {
		c = c.with(rotation.Hold{Image: image, Group: r.Group, At: abort.At, By: abort.Who()})
	}
	return c
}

// with renews the image's hold. A rejection is not replaced by an abort or a failure, nor an abort by a failure.
func (c ClusterStatus) with(hold rotation.Hold) ClusterStatus {
	var others []rotation.Hold
	for _, old := range c.Holds {
		switch {
		case old.Image != hold.Image:
			others = append(others, old)
		case !hold.Rejected && (old.Rejected || old.By != "" && hold.By == ""):
			old.At = hold.At
			hold = old
		}
	}
	others = append(others, hold)
	c.Holds = others[max(0, len(others)-mostHolds):]
	return c
}

// WithoutLifted drops the holds on images that a rotation, which may be nil, has since succeeded on.
func (c ClusterStatus) WithoutLifted(r *rotation.Rotation) ClusterStatus {
	// An image that has run no pod is not proven.
	if r == nil || r.Outcome != rotation.Succeeded || r.Totals.Replaced == 0 || r.Totals.Evictions == 0 {
		return c
	}
	c.Holds = slices.DeleteFunc(slices.Clone(c.Holds), func(hold rotation.Hold) bool {
		// Nobody has asked for an operator's hold to be lifted by a rotation that only replaced old nodes of that image.
		asked := r.AskedAt.After(hold.At) && (r.NewImage || r.Scope.ForceRefresh)
		return slices.Contains(r.Target.Images(), hold.Image) && r.StartedAt.After(hold.At) && (hold.By == "" || asked)
	})
	return c
}
