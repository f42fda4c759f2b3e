package cli_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/sim"
	"github.com/noderoll/noderoll/internal/sim/scenario"
)

const twoGroups = `
groups: [{name: a, nodes: 2}, {name: b, nodes: 1}, {name: eks, nodes: 0, tags: {"eks:nodegroup-name": x}}]
apps: [{name: db, kind: StatefulSet, startSeconds: 40, stopSeconds: 5}]`

// withStack has a simulated stack answer the CLI's requests.
func withStack(t *testing.T, text string) (*world, *sim.World) {
	s, err := scenario.Parse("scenario", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	stack, err := sim.New(s, sim.Options{Seed: 1})
	if err != nil {
		t.Fatal(err)
	}
	w := newWorld(t)
	w.trigger = func(request api.Request) (api.Response, error) { return stack.Send(t.Context(), request) }
	return w, stack
}

func TestASnapshotThroughTheStackIsRehearsed(t *testing.T) {
	withStack(t, twoGroups)
	taken := invoke(t.Context(), t, 0, "snapshot --stack noderoll").
		says("Saved 3 groups, 3 nodes and 1 pod", "cannot rotate eks")
	file, page := written(t, "cluster.json", taken.stdout), filepath.Join(t.TempDir(), "report.html")
	invoke(t.Context(), t, 0, "simulate "+file+" --report "+page).prints(
		"Every figure is simulated", "replacing 3 of 3 outdated nodes", "blocked none", "StatefulSet default/db for",
		"at list prices", "Pods stop in 5s", "eks  Refused")
	html, err := os.ReadFile(page)
	result{t: t, stdout: string(html)}.prints("StatefulSet default/db", "eks:</b> cannot be", "Pods stop in 5s")
	if err != nil {
		t.Error(err)
	}

	hidden := invoke(t.Context(), t, 0, "snapshot a --anonymize --stack noderoll").stdout
	run := invoke(t.Context(), t, 1, "simulate -o json --new-image never-joins "+written(t, "hidden.json", hidden))
	if got := decoded[api.Rehearsal](run.says("ended Failed")); got.OldLeft != 2 || strings.Contains(hidden, `"db"`) {
		t.Errorf("got %+v from %s", got, hidden)
	}
}

func TestAGroupIsRehearsedThroughTheStackBeforeItIsEnrolled(t *testing.T) {
	withStack(t, "groups: [{nodes: 1, withoutTags: [noderoll.io/policy]}]\napps: [{name: db, kind: StatefulSet}]")
	invoke(t.Context(), t, 0, "snapshot workers --stack noderoll").says("Saved 1 group")
	plan := decoded[[]api.Forecast](invoke(t.Context(), t, 0, "plan workers --stack noderoll -o json"))[0]
	if plan.NoEstimate != "" || plan.Seconds == 0 {
		t.Errorf("got %+v", plan)
	}
}

func TestARehearsalOfNothingSaysThatItDrewNoReport(t *testing.T) {
	withStack(t, "groups: [{nodes: 1, change: nothing}]")
	taken := invoke(t.Context(), t, 0, "snapshot --stack noderoll").stdout
	file := written(t, "cluster.json", taken)
	invoke(t.Context(), t, 0, "simulate "+file).prints("--new-image good")
	piped(t, taken, []string{"simulate", "-"}, 0, "Rehearsal of standard input")
	invoke(t.Context(), t, 1, "simulate "+file+" --report "+filepath.Join(t.TempDir(), "report.html")).says("no report")
}

func TestBadInputToSnapshotsAndRehearsalsIsRefused(t *testing.T) {
	w, _ := withStack(t, twoGroups)
	const fixture = "../saved/testdata/format-1.json"
	text, err := os.ReadFile(fixture)
	if err != nil {
		t.Fatal(err)
	}
	unsound := strings.Replace(string(text), `"maxUnavailable": 1`, `"maxUnavailable": "some"`, 1)
	for line, cause := range map[string]string{
		"snapshot a typo --stack noderoll":                              "cannot save typo",
		"snapshot eks --stack noderoll":                                 "EKS managed node group",
		"snapshot a":                                                    "point KUBECONFIG at",
		"simulate " + fixture + " --new-image bad":                      "breaks-apps",
		"simulate " + fixture + " --max-surge 0":                        "maxSurge",
		"simulate --full-grace":                                         "the demo is a scenario",
		"simulate " + written(t, "failed.json", ""):                     "if noderoll snapshot wrote it, that failed",
		"simulate missing.json":                                         "missing.json cannot be read",
		"simulate " + written(t, "cut.json", string(text[:500])):        "cut.json is a damaged snapshot",
		"simulate " + written(t, "new.json", `{"noderollSnapshot": 9}`): "upgrade noderoll",
		"simulate " + written(t, "odd.json", unsound):                   "cannot be rehearsed: budget default/web",
	} {
		if run := invoke(t.Context(), t, 2, line).says(cause); run.stdout != "" {
			t.Errorf("%s printed %q", line, run.stdout)
		}
	}
	w.trigger = func(api.Request) (api.Response, error) {
		return api.Response{Status: api.Refused, Message: "the request names no group"}, nil
	}
	invoke(t.Context(), t, 2, "snapshot --stack noderoll").says("too old to take a snapshot")
}

func TestPlanForeseesTheTimeAndCostOfAllItsGroupsTogether(t *testing.T) {
	_, stack := withStack(t, strings.Replace(twoGroups, `tags: {"eks:nodegroup-name": x}`, "change: nothing", 1))
	invoke(t.Context(), t, 0, "plan --stack noderoll").prints("in all", "a: about", "b: about", "extra instance-hours")
	plans := decoded[[]api.Forecast](invoke(t.Context(), t, 0, "plan a b --stack noderoll -o json"))
	began := stack.Now().Sub(sim.Epoch).Seconds()
	rotated, err := stack.Run(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	a, b := plans[0], plans[1]
	time, cost := float64(a.TotalSeconds)/(rotated.TotalSeconds-began), (a.CostUSD+b.CostUSD)/rotated.CostUSD
	if time < 0.85 || time > 1.15 || cost < 0.7 || cost > 1.4 || a.TotalSeconds >= a.Seconds+b.Seconds {
		t.Errorf("foreseen over simulated is %.2f for time and %.2f for cost, in %+v", time, cost, plans)
	}
}

func TestPlanOutlastsARehearsalThatCannotBeMade(t *testing.T) {
	w, stack := withStack(t, "nodes: 2\napps: [{name: db, kind: StatefulSet}]")
	invoke(t.Context(), t, 0, "plan --stack noderoll --rehearse-for 1ns").prints("2 of 2 nodes", "needs more than 1ns")
	w.trigger = func(request api.Request) (api.Response, error) {
		if request.Continue != "" {
			return api.Response{}, errors.New("out of memory")
		}
		return stack.Send(t.Context(), request)
	}
	invoke(t.Context(), t, 0, "plan --stack noderoll").
		prints("default/db has a single replica", "No estimate", "out of")
	got := decoded[[]api.Forecast](invoke(t.Context(), t, 0, "plan --stack noderoll -o json"))
	if len(got[0].Nodes) != 2 || !strings.Contains(got[0].NoEstimate, "out of memory") {
		t.Errorf("got %+v", got)
	}
}

func TestSimulatePrintsTheTotalTimeAndTheHookDrains(t *testing.T) {
	file := written(t, "s.yaml", `
automation: {}
groups: [{nodes: 2, change: nothing, lifecycleHook: {}}]
apps: [{name: db, kind: StatefulSet, node: 0, startSeconds: 30, stopSeconds: 20}]
events: [{at: 1m, terminate: {node: 0}}]`)
	invoke(t.Context(), t, 0, "simulate "+file).
		prints("Hook drain of i-", "in workers: drained after", "1 pod",
			"Simulated: 1m", "in all", "default/db for 50s")
}
