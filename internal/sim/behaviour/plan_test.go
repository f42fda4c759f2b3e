package behaviour

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/noderoll/noderoll"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/sim"
)

func (r *run) plan() api.Forecast {
	r.t.Helper()
	response, err := r.Send(r.t.Context(), api.Request{Action: api.Plan})
	r.must(err)
	r.wroteNothing()
	if len(response.Forecasts) != 1 {
		r.t.Fatalf("got %+v, want one forecast", response)
	}
	return response.Forecasts[0]
}

func finds(t *testing.T, findings []api.Finding, what string) {
	t.Helper()
	if len(findings) != 1 || !strings.Contains(findings[0].What, what) || findings[0].Fix == "" {
		t.Errorf("got %+v, want one finding of %q with a fix", findings, what)
	}
}

func TestPlanNamesEachBlockerAndPutsItsNodeLast(t *testing.T) {
	t.Parallel()
	for reason, app := range blockers {
		r := prepare(t, "nodes: 3"+webApps+"- {name: x, node: 0, "+app+"}")
		forecast := r.plan()
		finds(t, forecast.Blockers, reason[strings.Index(reason, "- ")+1:])
		equal(t, "last node", forecast.Nodes[2].Instance, r.FirstInstances(group)[0])
	}
	finds(t, prepare(t, "nodes: 1\napps: [{name: x, kind: Deployment, tolerateAll: true}]").plan().Blockers, "tolerates a cordon")
}

func TestPlanNamesWhatAMoveRestartsOrLoses(t *testing.T) {
	t.Parallel()
	for app, why := range map[string]string{
		"kind: StatefulSet}]":                             "StatefulSet default/x",
		"kind: Deployment, recreate: true}]":              "stops a pod before it starts one",
		"kind: Deployment}]\npolicy: {startFirst: false}": "startFirst",
		"kind: Deployment, replicas: 4, emptyDir: true}]": "emptyDir",
	} {
		finds(t, prepare(t, "nodes: 2\napps: [{name: x, "+app).plan().Disruptions, why)
	}
	equal(t, "disruptions", len(prepare(t, "nodes: 2\napps: [{name: x, kind: Deployment}]").plan().Disruptions), 0)
}

func TestPlanNamesWhatWouldHoldTheRotationBack(t *testing.T) {
	t.Parallel()
	r := prepare(t, "nodes: 2")
	r.must(r.Account.AutoScaling.StartRefresh(group))
	finds(t, r.plan().Holds, "instance refresh")
}

func TestPlanForeseesTheOrder(t *testing.T) {
	t.Parallel()
	for _, text := range []string{
		"nodes: 12\npolicy: {maxSurge: 3}" + webApps,
		"nodes: 6\npolicy: {maxSurge: 6}\napps: [{name: db, kind: StatefulSet, replicas: 6, startSeconds: 90, stopSeconds: 20}]",
	} {
		r := prepare(t, text)
		forecast := r.plan()
		r.request().ends(rotation.Succeeded)
		var order []int
		for _, node := range forecast.Nodes[:3] {
			order = append(order, slices.Index(r.FirstInstances(group), node.Instance))
		}
		equal(t, "first nodes", fmt.Sprint(order), fmt.Sprint(r.order()[:3]))
	}
}

func TestDryRunForecastsTheOutages(t *testing.T) {
	t.Parallel()
	r := prepare(t, "nodes: 2\napps: [{name: db, kind: StatefulSet}]")
	response, err := r.Send(t.Context(), api.Request{Action: api.Rotate, Group: group, DryRun: true})
	r.must(err)
	finds(t, response.Forecasts[0].Disruptions, "StatefulSet default/db has a single replica")
}

func TestWithoutTheRightToRestartPlanSaysSoAndPodsAreEvicted(t *testing.T) {
	t.Parallel()
	r := prepareWith(t, "nodes: 1\napps: [{name: x, kind: Deployment}]", sim.Options{RBAC: noderoll.RBAC})
	finds(t, r.plan().Disruptions, "lacks the right to restart it")
	equal(t, "evictions", len(r.request().ends(rotation.Succeeded).calls(evict)), 1)
}

func TestPlanCountsTheNodesThatAnOpenRotationHasInFlight(t *testing.T) {
	t.Parallel()
	r := prepare(t, "nodes: 1\napps: [{name: db, kind: StatefulSet, replicas: 2, pdbMaxUnavailable: 0}]").request()
	r.RunFor(t.Context(), 5*time.Minute)
	equal(t, "nodes in flight", len(r.Rotation(group).InFlight), 1)
	response, err := r.Send(t.Context(), api.Request{Action: api.Plan})
	r.must(err)
	equal(t, "outdated nodes", len(response.Forecasts[0].Nodes), 1)
	finds(t, response.Forecasts[0].Blockers, "budget")
}
