//go:build e2e

package e2e

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/noderoll/noderoll/e2e/harness"
	"github.com/noderoll/noderoll/internal/api"
)

// AWS is simulated on both sides, so it is as slow here as a rehearsal assumes. The boot time has to be observed.
var shortBoot = harness.Boot{
	React: harness.Typical.React, Call: 100 * time.Millisecond,
	InService: 10 * time.Second, Register: 15 * time.Second, Ready: 30 * time.Second, Shutdown: 2 * time.Second,
}

// A snapshot does not show how long pods take to stop, so these times are not the 5 s that a rehearsal assumes.
var rehearsed = map[string]struct {
	nodes            int
	policy, apps     string
	blocked, outages int
}{
	"budgets": {nodes: 4, policy: "maxSurge: 2", apps: `
  - {name: agent, kind: DaemonSet, cpu: 100m, startSeconds: 3, stopSeconds: 1}
  - {name: web, kind: Deployment, replicas: 4, cpu: 1, startSeconds: 4, stopSeconds: 3, pdbMaxUnavailable: 1}
  - {name: worker, kind: Deployment, replicas: 2, cpu: 2, startSeconds: 2, stopSeconds: 7, hostAntiAffinity: true}`},
	"blockers": {nodes: 4, policy: "{maxSurge: 2, drainTimeout: 10s}", blocked: 3, apps: `
  - {name: debug, kind: Pod, node: 0}
  - {name: cache, kind: StatefulSet, volume: local, node: 1}
  - {name: ledger, kind: StatefulSet, node: 2, pdbMaxUnavailable: 0}
  - {name: web, kind: Deployment, replicas: 2, node: 3, startSeconds: 6, stopSeconds: 3}`},
	"outages": {nodes: 2, policy: "maxSurge: 1", outages: 2, apps: `
  - {name: db, kind: StatefulSet, volume: zonal, node: 0, startSeconds: 12, stopSeconds: 7}
  - {name: reports, kind: Deployment, recreate: true, node: 1, startSeconds: 8, stopSeconds: 2}
  - {name: login, kind: Deployment, node: 1, startSeconds: 6, stopSeconds: 3}`},
}

func TestARehearsalForeseesTheRotationThatFollowsIt(t *testing.T) {
	t.Parallel()
	for name, c := range rehearsed {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := harness.Start(t, harness.Options{Nodes: c.nodes, Apps: "apps:" + c.apps, Boot: shortBoot})
			status, policy := min(c.blocked, 1), harness.WriteFile(t, "policy.yaml", c.policy)
			foreseen := rehearse(t, w, policy, status)

			var result struct{ Rotation api.Rotation }
			run := w.Noderoll(nil, "rotate", harness.Group, "--local", "--yes", "--policy", policy, "--output", "json")
			must(t, json.Unmarshal(run.Expect(status).Stdout.Bytes(), &result))
			rotation := result.Rotation

			var foreseenBlockers, blockers, outages []string
			for _, blocker := range foreseen.Blockers {
				foreseenBlockers = append(foreseenBlockers, blocker.Instance+" "+string(blocker.Code))
			}
			for _, skip := range rotation.Skipped {
				blockers = append(blockers, skip.Instance+" "+string(skip.Code))
			}
			for _, outage := range foreseen.Outages {
				outages = append(outages, outage.Workload)
			}
			slices.Sort(foreseenBlockers)
			slices.Sort(blockers)
			slices.Sort(outages)
			if diff := cmp.Diff(foreseenBlockers, blockers); diff != "" || len(blockers) != c.blocked {
				t.Errorf("%d blockers (-foreseen +real):\n%s", len(blockers), diff)
			}
			if checkOutages(t, w, outages...); len(outages) != c.outages {
				t.Errorf("the outages foreseen are %v", outages)
			}
			took := rotation.EndedAt.Sub(rotation.StartedAt).Seconds()
			t.Logf("foreseen %.1f s, and took %.1f s", foreseen.Seconds, took)
			if foreseen.Seconds < 0.85*took || foreseen.Seconds > 1.15*took {
				t.Error("the time is not within 15%")
			}
		})
	}
}

// rehearse also checks that taking the snapshot only reads.
func rehearse(t *testing.T, w *harness.World, policy string, status int) (foreseen api.Rehearsal) {
	snapshot := w.Noderoll(nil, "snapshot", harness.Group).Expect(0)
	file := harness.WriteFile(t, "cluster.json", snapshot.Stdout.String())
	snapshot.Stdout.Reset() // or it would fill the log
	writes := w.Requests(func(r harness.Request) bool {
		return r.Verb != "list" && r.ObjectRef.Resource != "selfsubjectaccessreviews"
	})
	if changes := w.History().Writes; len(writes)+len(changes) > 0 {
		t.Errorf("the snapshot wrote: %v %+v", changes, writes)
	}
	run := w.Noderoll(nil, "simulate", file, "--policy", policy, "--output", "json").Expect(status)
	must(t, json.Unmarshal(run.Stdout.Bytes(), &foreseen))
	if len(foreseen.Violations) > 0 {
		t.Errorf("the rehearsal broke promises: %v", foreseen.Violations)
	}
	return foreseen
}
