package rotation

import (
	"slices"
	"time"
)

// Together picks the rotations that are open or, if none is, the one that ended last, and adds all that overlap them
// in time, directly or through others. They are what a person would call one patching of the cluster.
func Together(rotations []*Rotation) []*Rotation {
	byEnd := slices.SortedStableFunc(slices.Values(rotations), func(a, b *Rotation) int { return b.end().Compare(a.end()) })
	var since time.Time
	for i, r := range byEnd {
		if i > 0 && r.end().Before(since) {
			break
		}
		if i == 0 || r.StartedAt.Before(since) {
			since = r.StartedAt
		}
	}
	return slices.DeleteFunc(slices.Clone(rotations), func(r *Rotation) bool { return r.end().Before(since) })
}

// end is later than any real time while the rotation is open.
func (r *Rotation) end() time.Time {
	if r.Ended() {
		return r.EndedAt
	}
	return time.Date(9999, time.January, 1, 0, 0, 0, 0, time.UTC)
}
