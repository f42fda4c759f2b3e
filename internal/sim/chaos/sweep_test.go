package chaos

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/noderoll/noderoll/internal/replacement"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/sim"
)

const (
	web = "\napps: [{name: web, kind: Deployment, replicas: 2, startSeconds: 2, stopSeconds: 2}]\n"
	// slowWeb is still being moved when the abort is seen, whatever a crash has delayed.
	slowWeb = "\napps: [{name: web, kind: Deployment, replicas: 2, startSeconds: 10, stopSeconds: 2}]\n"
	// held stays on its node until an operator acts.
	held = "\napps: [{name: db, kind: StatefulSet, startSeconds: 2, stopSeconds: 2, pdbMaxUnavailable: 0}]\n"
)

// sweeps are the smallest fleets that show each way of working. Their maximum is their size, so that it is widened.
var sweeps = []struct {
	name, scenario string
	want           rotation.Outcome
}{
	{"surge", "groups: [{nodes: 2, max: 2}]\npolicy: {maxSurge: 2}" + web, rotation.Succeeded},
	{"terminate first", "nodes: 2\npolicy: {strategy: terminateFirst}" + web, rotation.Succeeded},
	{"load balancer", "groups: [{nodes: 1, max: 1, loadBalancer: {deregistrationDelay: 10s}}]" + web, rotation.Succeeded},
	{"weights", "groups: [{nodes: 2, launch: mixed, weights: [2, 1]}]" + web, rotation.Succeeded},
	{"warm pool", "groups: [{nodes: 1, warmPool: true}]" + web, rotation.Succeeded},
	{"two groups", "groups: [{nodes: 1}, {name: other, nodes: 1}]" + web, rotation.Succeeded},
	{"abort", "groups: [{nodes: 1, max: 1}]\nevents: [{step: drain, run: 2, request: abort}]" + slowWeb, rotation.Aborted},
	{"skip", "groups: [{nodes: 1, max: 1}]\nevents: [{step: drain, run: 2, skip: {node: 0}}]" + held, rotation.Incomplete},
	{"force", "groups: [{nodes: 1, max: 1}]\nevents: [{step: drain, run: 2, force: {node: 0}}]" + held, rotation.Succeeded},
	{
		"set", "groups: [{nodes: 1, max: 1}]\npolicy: {drainTimeout: 2h, onDrainTimeout: force}\ntimeLimit: 1h\n" +
			"events: [{step: drain, run: 2, set: {drainTimeout: 10s, maxSurge: 2}}]" + held, rotation.Succeeded,
	},
	{
		"hook drain", "automation: {}\ngroups: [{nodes: 2, change: nothing, lifecycleHook: {}}]\nevents: [{at: 5s, terminate: {node: 0}}]" + web,
		sim.Current,
	},
}

// strike is one fault at one call.
type strike struct {
	how    string
	call   sim.Call
	faults sim.Faults
}

func TestCrashAtAnyCallReachesTheSameEnd(t *testing.T) {
	for _, sweep := range sweeps {
		t.Run(sweep.name, func(t *testing.T) {
			clean, err := simulate(t.Context(), sweep.scenario, 1, func(*sim.World) {})
			if err != nil {
				t.Fatal(err)
			}
			want := endOf(t, clean)
			if want.Outcome != string(sweep.want) || len(want.Violations)+len(want.Problems) > 0 {
				t.Fatalf("with no fault, it ends %+v", want)
			}
			all := strikesAt(clean.Calls)
			strikes := all
			if !*everyCall {
				strikes = sample(all)
			}
			inParallel(len(strikes), func(i int) {
				s := strikes[i]
				r, err := simulate(t.Context(), sweep.scenario, 1, func(w *sim.World) { w.Faults = s.faults })
				if err != nil {
					t.Error(err)
				} else if diff := cmp.Diff(want, endOf(t, r)); diff != "" {
					t.Errorf("%s %s by %s (%+v):\n%s\n%s", s.how, s.call.Action, s.call.Function, s.faults, diff, r.lastLines())
				}
			})
			t.Logf("%d calls; ran %d of their %d faults", len(clean.Calls), len(strikes), len(all))
		})
	}
}

func strikesAt(calls []sim.Call) []strike {
	var strikes []strike
	writes := 0
	for i, call := range calls {
		strikes = append(strikes,
			strike{"killed before", call, sim.Faults{KillBefore: i + 1}},
			strike{"killed after", call, sim.Faults{KillAfter: i + 1}})
		if call.Writes {
			writes++
			strikes = append(strikes, strike{"lost the reply to", call, sim.Faults{LoseReply: writes}})
		}
	}
	return strikes
}

// sample keeps a kill after, and a lost reply to, each function's first write of every kind, and an even spread of
// the rest.
func sample(strikes []strike) []strike {
	const spread = 10
	var kept []strike
	seen := map[string]bool{}
	for i, s := range strikes {
		kind := fmt.Sprint(s.how, s.call.Function, s.call.Action)
		if s.call.Writes && s.faults.KillBefore == 0 && !seen[kind] || i%(len(strikes)/spread) == 0 {
			kept, seen[kind] = append(kept, s), true
		}
	}
	return kept
}

// end is what must not depend on a crash.
type end struct {
	Outcome                       string
	Violations, Problems          []string
	Rotations, Replaced, Recorded int
	Min, Desired, Max             int
	Instances, Outdated           int
	Suspended                     []string
	Tags                          map[string]string
	PodsKilled, PodsReady         int
	// Evacuations are those still open, and Evacuated the results of the others.
	Evacuations int
	Evacuated   []replacement.Result
	Orders      []string
}

func endOf(t *testing.T, r *run) end {
	t.Helper()
	g := r.Group(group)
	e := end{
		Outcome: r.result.Outcome, Rotations: len(r.ended), Min: g.Min, Desired: g.Desired, Max: g.Max,
		Instances: len(g.Instances), Outdated: r.result.OldLeft, Suspended: slices.Sorted(slices.Values(g.Suspended)), Tags: g.Tags,
		PodsKilled: r.result.PodsKilled, PodsReady: r.Cluster.Totals().Ready,
	}
	for _, violation := range r.result.Violations {
		e.Violations = append(e.Violations, violation.String())
	}
	if stored := r.Rotation(group); stored != nil {
		e.Problems, e.Replaced = stored.Problems, stored.Totals.Replaced
		for _, order := range stored.Orders {
			e.Orders = append(e.Orders, string(order.Command))
		}
	}
	for _, m := range r.result.Groups[0].Nodes {
		if m.Result == replacement.Replaced {
			e.Recorded++
		}
	}
	open, openErr := r.Store().Interruptions(t.Context())
	ended, err := r.Store().EndedInterruptions(t.Context(), group)
	if err = errors.Join(openErr, err); err != nil {
		t.Error(err)
	}
	e.Evacuations = len(open)
	for i := range ended {
		e.Evacuated = append(e.Evacuated, ended[i].Result)
	}
	return e
}
