package behaviour

import (
	"testing"

	"github.com/noderoll/noderoll/internal/rotation"
)

// These tests are about what happens to a group while noderoll is not looking.

var absences = map[string]string{
	"pause":             "- {at: 30s, request: pause}\n- {at: 20m, request: resume}\n",
	"outage":            "- {at: 30s, outage: {api: kubernetes, for: 20m}}\n",
	"stopped execution": "- {at: 30s, stopExecution: true}\n- {at: 20m, request: rotate}\n",
}

func TestOwnersSizeStandsWhenAnAutoscalerScalesDownAfterIt(t *testing.T) {
	t.Parallel()
	for name, absence := range absences {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := prepare(t, `groups: [{nodes: 4, min: 0, max: 8, loadBalancer: {deregistrationDelay: 10s}}]
policy: {maxSurge: 4}
autoscaler: {idleFor: 5m}
apps: [{name: api, kind: Deployment, replicas: 2, cpu: 5}]
events:
- {at: 4m, scale: {desired: 3}}
`+absence).simulate()
			between(t, "desired capacity", r.Group(group).Desired, 2, 3)
			equal(t, "workloads left down", r.result.WorkloadsLeftDown, 0)
		})
	}
}

func TestIdleReplacementsThatAnAutoscalerRemovesAreLaunchedAgainWithoutBlame(t *testing.T) {
	t.Parallel()
	for name, absence := range map[string]string{
		"seen":       absences["pause"],
		"never seen": "- {step: discover, run: 3, stopExecution: true}\n- {at: 20m, request: rotate}\n",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := prepare(t, `groups: [{nodes: 2, min: 0}]
policy: {maxSurge: 2}
autoscaler: {}
apps: [{name: api, kind: Deployment, replicas: 2, cpu: 5}]
events:
`+absence).simulate()
			equal(t, "the outcome", r.result.Outcome, string(rotation.Succeeded))
			equal(t, "desired capacity", r.Group(group).Desired, 2)
		})
	}
}
