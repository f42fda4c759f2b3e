package fleet

import "time"

// Change is a change of desired capacity, as the cause of a scaling activity tells it. It does not say who made it.
type Change struct {
	// At is to the second.
	At       time.Time
	From, To int
	// Instance is the one whose move or termination changed the value. It is empty if the value was set.
	Instance string
	// Max is the maximum size after an update of the group's sizes, and zero after any other change.
	Max int
}
