package sim

import (
	"errors"
	"time"

	"github.com/noderoll/noderoll/internal/sim/scenario"
)

// Faults strike single calls. Calls are numbered from 1 as in World.Calls, and zero is none.
type Faults struct {
	// KillBefore kills the handler that is about to make that call, once. KillAfter lets the call take effect first.
	KillBefore, KillAfter int
	// LoseReply drops the connection after the write with this number, among the writes, has taken effect.
	LoseReply int
	// Throttle is the share of calls that are refused for their rate.
	Throttle float64
	// Crashes is the share of calls after which the handler dies, and LostReplies that of writes whose reply is lost.
	Crashes, LostReplies float64
}

var errReplyLost = errors.New("read: connection reset by peer")

func (n *network) strikes(share float64) bool { return share > 0 && n.chance.Float64() < share }

type outage struct {
	scenario.Outage
	until time.Time
}

func (n *network) startOutage(o scenario.Outage) {
	n.outages = append(n.outages, outage{o, n.clock.Now().Add(o.For.Duration)})
}

// outageStatus is what an API answers with during an outage, and 0 otherwise.
func (n *network) outageStatus(api scenario.API) int {
	for _, o := range n.outages {
		if n.clock.Now().Before(o.until) && (o.API == api || o.API == scenario.AWS && api != scenario.Kubernetes) {
			return o.Status
		}
	}
	return 0
}

// cutIn is something that runs in the middle of an invocation.
type cutIn struct {
	call int
	do   func()
}

// letIn runs what Interleave has set for the next call.
func (n *network) letIn() {
	if n.cutIn.call != len(n.record.Calls)+1 {
		return
	}
	inv, do, warm := n.lambda.running, n.cutIn.do, n.lambda.running.function.warm
	n.cutIn, inv.function.warm = cutIn{}, nil
	do()
	n.lambda.running, inv.function.warm, inv.reached = inv, warm, n.clock.Now()
}
