package fleet

import "time"

// Activities is what a group's latest scaling activities tell.
type Activities struct {
	// Changes are the oldest first.
	Changes []Change
	// Launched says when each instance was launched.
	Launched map[string]time.Time
	// EndedByGroup holds the instances that the group has terminated unasked: in a scale-in, or as unhealthy or
	// interrupted.
	EndedByGroup []string
}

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
