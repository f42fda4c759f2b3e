package rotation

import (
	"cmp"
	"time"

	"github.com/noderoll/noderoll/internal/reason"
)

// Pace is how long the rotation can wait for its next pass.
func Pace(r *Rotation, now time.Time) time.Duration {
	if len(r.InFlight) == 0 && !r.Wait.Exists() && !r.CallFailure.Exists() {
		return 0
	}
	waits := []reason.Wait{r.Wait}
	for i := range r.InFlight {
		waits = append(waits, r.InFlight[i].Wait)
	}
	// A pass over a large group reads more, and has many nodes to move whenever it comes.
	shortest := time.Duration(2+min(r.Totals.Desired/r.weight()/300, 3)) * time.Second
	return reason.Pace(now, cmp.Or(r.CallFailure.Since, r.ChangedAt), shortest, waits)
}
