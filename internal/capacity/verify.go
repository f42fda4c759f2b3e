package capacity

import (
	"slices"
	"time"

	"github.com/noderoll/noderoll/internal/fleet"
)

// Unverified is a call that may have come on top of a value which the owner had just set, and which no read has shown.
// Only the group's activities can tell.
type Unverified struct {
	Resize
	// Read is the value that a read showed afterwards.
	Read int `json:"read"`
	// Between Since and Until, noderoll made no other change.
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
}

// before finds the change that gave desired capacity the value which the call met. Its To is the call's From if the
// changes tell of no other. final is set once they tell of the call itself.
func (u Unverified) before(changes []fleet.Change) (last fleet.Change, final bool) {
	last.To = u.From
	if len(u.Instances) > 0 {
		told := u.AsTold(changes)
		if told.Reported && told.To == u.Read {
			last.To = told.From
		}
		return last, told.Reported
	}
	for _, change := range changes {
		switch {
		case change.At.Before(u.Since.Truncate(time.Second)) || change.At.After(u.Until):
		case u.sets() && change.Instance == "" && change.To == u.To && !change.At.Before(u.At.Truncate(time.Second)):
			last.To = change.From
			return last, true
		case change.From == last.To:
			last = change
		}
	}
	return last, false
}

// verify gives the owner back a value that the activities show to have been overwritten. Auto Scaling tells of a
// change only with its next launch or scale-in, so a call that they are silent about is let go after a while.
func (g Group) verify(desired Desired) Desired {
	var left []Unverified
	for _, call := range desired.Unverified {
		last, final := call.before(g.Changes)
		switch {
		case last.To != call.From:
			desired.Owner = last.To
		case !final && g.Now.Sub(call.Until) < fleet.ReadLag:
			left = append(left, call)
		}
	}
	desired.Unverified = left
	return desired
}

// AsTold is a move into or out of Standby with the values that Auto Scaling gives for it, if it gives any.
func (r Resize) AsTold(changes []fleet.Change) Resize {
	var values []int
	for _, change := range changes {
		sameWay := change.To > change.From == r.exitsStandby()
		if slices.Contains(r.Instances, change.Instance) && sameWay && !change.At.Before(r.At.Truncate(time.Second)) {
			values = append(values, change.From, change.To)
		}
	}
	switch {
	case len(values) == 0:
		return r
	case r.exitsStandby():
		r.From, r.To = slices.Min(values), slices.Max(values)
	default:
		r.From, r.To = slices.Max(values), slices.Min(values)
	}
	r.Reported = true
	return r
}
