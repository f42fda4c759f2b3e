package scenario

import (
	"time"

	"github.com/noderoll/noderoll/internal/sim/apps"
)

// Copy is a real group's instances. It takes the place of a Group's zones, labels, size and age.
// The Group's Min and Max are then in units of capacity.
type Copy struct {
	Zones     []string
	Instances []CopiedInstance
	// WarmMin and WarmMaxPrepared are the sizes of the Group's warm pool, if it has one. The second may be -1.
	WarmMin, WarmMaxPrepared int
	// NewNode is the node that a launch of the type becomes in the zone, but for its name and instance.
	NewNode func(instanceType, zone string) apps.Node
}

// CopiedInstance is a member of a real group.
type CopiedInstance struct {
	ID, Zone, Type string
	// Weight is how many units of capacity it fills.
	Weight int
	Age    time.Duration
	// Current is set if it runs what the group launches now.
	Current bool
	// Node is nil if it has never joined. Dead makes the node NotReady.
	Node *apps.Node
	Dead bool
}
