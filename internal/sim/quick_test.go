package sim_test

import (
	"encoding/json"
	"testing"

	"github.com/noderoll/noderoll/internal/sim"
)

func TestQuickChangesNoResult(t *testing.T) {
	const text = `
groups: [{name: a, nodes: 2, launch: mixed, loadBalancer: {deregistrationDelay: 10s}}, {name: b, nodes: 1}]
account: {readLag: 5s, throttle: 0.05, crashes: 0.005, pageSize: 1}
policy: {hooks: {beforeDrain: {script: "true"}}}
apps: [{name: web, kind: Deployment, replicas: 3}]`
	asText := func(quick bool) string {
		result, err := json.Marshal(run(t, text, sim.Options{Seed: 1, Quick: quick}))
		if err != nil {
			t.Fatal(err)
		}
		return string(result)
	}
	if slow, quick := asText(false), asText(true); slow != quick {
		t.Errorf("got %s, and with Quick %s", slow, quick)
	}
}
