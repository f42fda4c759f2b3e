package fleet

import "time"

// ScheduledEvent is maintenance that EC2 has announced for an instance, and not yet completed or cancelled.
type ScheduledEvent struct {
	// Code is EC2's, such as instance-retirement or system-reboot.
	Code      string
	NotBefore time.Time
	// Final is set if the instance stops. After a reboot or other maintenance it runs on.
	Final bool
}
