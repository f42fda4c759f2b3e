package headstart

import (
	"time"

	"github.com/noderoll/noderoll/internal/cluster"
	"github.com/noderoll/noderoll/internal/drain"
)

// Effort is how long some nodes' pods take to move. Groups are compared by it.
type Effort struct {
	// Drain is how long its slowest pod holds up the average node.
	Drain time.Duration `json:"drain,omitempty"`
	// Chain is the most time that one workload needs, because it loses one pod at a time.
	Chain time.Duration `json:"chain,omitempty"`
	// Canary is how long the pods of the quickest node take to be Ready elsewhere.
	Canary time.Duration `json:"canary,omitempty"`
}

// Effort is that of the nodes which these pods run on.
func (r Rules) Effort(pods []*cluster.Pod) Effort {
	var effort Effort
	chains := map[cluster.WorkloadID]time.Duration{}
	drains, restarts := map[string]time.Duration{}, map[string]time.Duration{}
	for _, pod := range pods {
		chains[pod.Owner] += r.Serial(pod)
		effort.Chain = max(effort.Chain, chains[pod.Owner])
		restart := pod.Startup
		if drain.RecreatedLate(pod.Owner) {
			restart += pod.Grace
		}
		drains[pod.Node], restarts[pod.Node] = max(drains[pod.Node], r.Cost(pod)), max(restarts[pod.Node], restart)
	}
	for _, restart := range restarts {
		effort.Canary = max(effort.Canary, restart)
	}
	for node, restart := range restarts {
		effort.Drain += drains[node] / time.Duration(len(drains))
		effort.Canary = min(effort.Canary, restart)
	}
	return effort
}
