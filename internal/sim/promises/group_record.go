package promises

import (
	"time"

	"github.com/noderoll/noderoll/internal/replacement"
)

// groupRecord tells, for one group, the owner's doing from noderoll's.
type groupRecord struct {
	name string
	// owner holds the settings as somebody else last left them.
	owner marks
	// ownerMarks holds the owner's value of each mark that noderoll has changed on an instance's node.
	ownerMarks map[string]marks
	// withdrawn are the instances whose nodes a person has cordoned, and parked those that noderoll put in Standby.
	withdrawn, parked map[string]bool
	// terminated are the instances that a call of noderoll's has ended.
	terminated map[string]bool
	// ownerScaleIns is how many instances the owner's lowering of desired capacity has yet to remove.
	ownerScaleIns int
	// othersLaunchedAt is when the owner last scaled the group out, or it lost an instance, with unequal weights.
	othersLaunchedAt time.Time
	rebalances       rebalances
	// scaledAt is when the owner last changed desired capacity, and exitedAt when noderoll last called ExitStandby.
	scaledAt, exitedAt time.Time
	// crossings are when the owner made changes that a call of noderoll's then met unseen.
	crossings []time.Time
	// indistinct is set once the owner has made a change that nothing tells from noderoll's or the group's own.
	indistinct bool
	// short holds the Ready count that each workload had before noderoll evicted from it, until it is back there.
	short map[workload]int
	// stages is where each move stood at the last wait.
	stages map[string]replacement.Phase
	race   race
}

// race is what outsiders have done during the running invocation or within the read lag before it, which its reads
// may have come too early to see.
type race struct {
	// last is when they last did something, or zero.
	last time.Time
	// lostMargin is how much closer to the floor they have brought the group.
	lostMargin int
	// desired is the highest of the owner's values.
	desired int
}
