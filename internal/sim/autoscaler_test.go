package sim_test

import (
	"testing"

	"github.com/noderoll/noderoll/internal/sim"
)

func TestARebalanceThatALaterScaleDownCausesBreaksNoPromise(t *testing.T) {
	r := run(t, `
groups: [{nodes: 7, min: 1}]
autoscaler: {idleFor: 2m}
policy: {maxSurge: 100%}
apps: [{name: web, kind: Deployment, replicas: 2, cpu: 1, startSeconds: 10, stopSeconds: 60}]
events: [{at: 50m, annotate: {node: newest, key: still, value: running}}]`, sim.Options{Seed: 1})
	if !r.OK() || r.PodsKilled == 0 {
		t.Errorf("want AZRebalance to kill a pod after a success, and no blame: %s, %d killed, %v",
			r.Outcome, r.PodsKilled, r.Violations)
	}
}
