package rotation

import (
	"fmt"

	"github.com/noderoll/noderoll/internal/words"
)

// Bounds are how many instances a rotation may add and take away at a time.
type Bounds struct {
	Surge, Unavailable int
	// Overlap is how many more extra instances may be waiting for a load balancer. It is zero if the policy states its
	// surge, and the group then borrows nothing from others either.
	Overlap int
	// InUnits is set if the numbers count the capacity units of a group with weights.
	InUnits bool
}

// Bounds are those of the rotation when no other runs beside it.
func (r *Rotation) Bounds() (b Bounds) {
	b.Surge, b.Unavailable = r.limits()
	if leavesSurgeOpen(&r.Policy) && b.Surge > 0 {
		b.Overlap = MostOverlap(b.Surge)
	}
	return b
}

func (b Bounds) String() string {
	extra := words.Count(b.Surge, "extra instance")
	if b.InUnits {
		extra = words.Count(b.Surge, "extra capacity unit")
	}
	if b.Overlap == 0 {
		return fmt.Sprintf("%s and %d unavailable", extra, b.Unavailable)
	}
	return fmt.Sprintf("%s (%d behind a load balancer) and %d unavailable, plus the extra that other groups leave unused",
		extra, b.Surge+b.Overlap, b.Unavailable)
}
