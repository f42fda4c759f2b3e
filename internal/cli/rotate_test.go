package cli_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/forecast"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/replacement"
	"github.com/noderoll/noderoll/internal/rotation"
)

// starts makes the trigger start a rotation that is at once as the change leaves it.
func (w *world) starts(change func(*rotation.Rotation)) {
	w.trigger = func(request api.Request) (api.Response, error) {
		if !request.DryRun {
			w.change(request.Groups[0], change)
		}
		return api.Response{Status: api.Started, Message: "the intent", Rotation: "r1"}, nil
	}
}

func (w *world) answers(status api.Status, message string) {
	w.trigger = func(api.Request) (api.Response, error) {
		return api.Response{Status: status, Message: message, Rotation: "r1"}, nil
	}
}

func TestBadCommandLinesExitWithTwoBeforeAnyRequest(t *testing.T) {
	w := newWorld(t)
	for line, cause := range map[string]string{
		"rotat":                           `unknown command "rotat"`,
		"rotate":                          "GROUP is missing",
		"rotate a --all":                  "not both",
		"rotate a b --instance i-0a":      "exactly one GROUP",
		"rotate a --surge 2":              "unknown flag: --surge",
		"rotate a --max-surge 200%":       "at most 100%",
		"rotate a --output yaml":          "use text or json",
		"rotate a --instance node-1":      "not an instance ID",
		"rotate a --instance=":            "--instance is empty",
		"rotate a --policy missing.yaml":  "missing.yaml: cannot be read",
		"rotate a --local --stack s":      "stack",
		"rotate a --context prod":         "add --local",
		"rotate a --local --yes":          "point KUBECONFIG at",
		"pause":                           "name one group to pause, or give --all",
		"abort a --all":                   "name one group to abort, or give --all",
		"abort a":                         `group "a" has no rotation in stack noderoll`,
		"status a --local":                `group "a" has no rotation in the local state`,
		"status --stack other":            "there is no stack other in us-east-1",
		"rotate a --stack other":          "there is no stack other in us-east-1",
		"history --report policy.yaml":    "ends in .html",
		"history --report nowhere/x.html": "no directory nowhere",
		"rotate a --policy " + written(t, "p.yaml", "maxSurg: 2"): "did you mean maxSurge?",
	} {
		invoke(t.Context(), t, 2, line).says(cause)
	}
	if len(w.requests) > 0 {
		t.Errorf("the trigger got %+v", w.requests)
	}
}

func TestRotateChecksFirstThenStartsAndFollowsToTheEnd(t *testing.T) {
	w := newWorld(t)
	w.starts(untouched)
	w.afterNextLook("workers", ended(rotation.Succeeded))
	policy := written(t, "policy.yaml", "canary: false")
	invoke(t.Context(), t, 0, "rotate workers --yes --max-surge 20% --force-refresh --instance i-0a --instance i-0b --policy "+policy).
		prints("the intent", "3 outdated nodes to replace", "workers  Succeeded")

	if len(w.requests) != 2 || !w.requests[0].DryRun || w.requests[1].DryRun {
		t.Fatalf("want a dry run and then the request, got %+v", w.requests)
	}
	got := w.requests[1]
	if got.MaxSurge.String() != "20%" || got.MaxUnavailable != nil || got.Policy.Canary || !got.Scope.ForceRefresh ||
		strings.Join(got.Scope.Instances, " ") != "i-0a i-0b" || !strings.HasPrefix(got.RequestedBy, "arn:aws:") {
		t.Errorf("the request was %+v", got)
	}
}

func TestRotateWithNoTerminalNeedsYesEvenIfItIsPipedIn(t *testing.T) {
	w := newWorld(t)
	w.starts(untouched)
	invoke(t.Context(), t, 2, "rotate workers").prints("the intent").says("add --yes")
	if len(w.requests) != 1 || !w.requests[0].DryRun {
		t.Errorf("the trigger got %+v", w.requests)
	}
}

func TestRotateListsEveryOutageBeforeItAsks(t *testing.T) {
	var outages []api.Finding
	for i := range 9 {
		outages = append(outages, api.Finding{Code: forecast.SingleReplica, What: fmt.Sprint("StatefulSet db-", i), Fix: "add a replica"})
	}
	newWorld(t).trigger = func(api.Request) (api.Response, error) {
		return api.Response{Status: api.Started, Forecasts: []api.Forecast{{Disruptions: outages}}}, nil
	}
	invoke(t.Context(), t, 2, "rotate workers").prints("no Ready pod", "db-0", "db-8", "fix: add a replica").says("add --yes")
}

func TestRotatePassesOnWhatTheTriggerSays(t *testing.T) {
	w := newWorld(t)
	w.answers(api.Current, "up to date")
	invoke(t.Context(), t, 0, "rotate workers").prints("up to date")
	w.answers(api.Refused, "no such\n\x1b[2Jgroup")
	invoke(t.Context(), t, 2, "rotate workers --yes").says("no such group")
	w.trigger = func(api.Request) (api.Response, error) {
		return api.Response{}, errors.New("no cluster")
	}
	invoke(t.Context(), t, 1, "rotate workers --yes").says("noderoll-trigger failed: no cluster")
}

func TestRotateThatEndsIncompleteFailsAndStillGivesJSON(t *testing.T) {
	newWorld(t).starts(ended(rotation.Incomplete))
	got := decoded[struct{ Rotation rotation.Rotation }](invoke(t.Context(), t, 1, "rotate workers --yes -o json").says("ended Incomplete: the summary"))
	if got.Rotation.Outcome != rotation.Incomplete {
		t.Errorf("got %+v", got)
	}
}

func TestRotateDoesNotWaitForAnExecutionThatHasDied(t *testing.T) {
	newWorld(t).starts(func(r *rotation.Rotation) { r.Lease.Expires = time.Now().Add(-time.Second) })
	invoke(t.Context(), t, 1, "rotate it's --yes").says("has stopped", `noderoll abort 'it'\''s'`)
}

func TestInterruptLeavesTheStacksRotationRunning(t *testing.T) {
	w := newWorld(t)
	w.starts(untouched)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	w.afterLook = interrupt
	invoke(ctx, t, 1, "rotate workers --yes").says("the rotation goes on", "noderoll abort workers")
}

func TestPauseReturnsOnlyOnceAcknowledged(t *testing.T) {
	w := newWorld(t)
	w.change("workers", untouched)
	w.trigger = func(request api.Request) (api.Response, error) {
		w.afterNextLook("workers", func(r *rotation.Rotation) { r.Paused = request.Action == api.Pause })
		return api.Response{Status: api.Accepted, Rotation: "r1"}, nil
	}
	invoke(t.Context(), t, 0, "pause workers").prints("workers is paused", "noderoll resume workers")
	invoke(t.Context(), t, 0, "resume workers").prints("workers goes on")
}

func TestAbortAllReachesEveryOpenRotationAndListsProblems(t *testing.T) {
	w := newWorld(t)
	invoke(t.Context(), t, 0, "abort --all").prints("No group is being rotated")
	for _, group := range []string{"a", "b", "c"} {
		w.change(group, untouched)
	}
	w.change("done", ended(rotation.Succeeded))
	w.trigger = func(request api.Request) (api.Response, error) {
		if request.Group == "a" {
			return api.Response{}, errors.New("throttled")
		}
		w.change(request.Group, ended(rotation.Aborted, map[string][]string{"c": {"max is still 4"}}[request.Group]...))
		return api.Response{Status: api.Accepted, Rotation: "r1"}, nil
	}
	invoke(t.Context(), t, 1, "abort --all").prints("b  Aborted", "c  Aborted", "problem: max is still 4").says("throttled", "c left 1 problem")
	if len(w.requests) != 3 {
		t.Errorf("the trigger got %+v", w.requests)
	}
	w.change("d", untouched)
	invoke(t.Context(), t, 0, "abort d").prints("d  Aborted")
}

func TestStatusExplainsABlockAndWatchesToTheEnd(t *testing.T) {
	w := newWorld(t)
	invoke(t.Context(), t, 0, "status -o json").prints("[]")
	w.change("workers", func(r *rotation.Rotation) {
		wait := reason.Wait{Reason: reason.Reason{Message: "budget shop/web holds pod shop/web-1", Fix: "relax it"}, Since: r.StartedAt}
		r.InFlight = []replacement.Node{{Name: "node-1", Phase: replacement.Draining, Wait: wait}}
	})
	invoke(t.Context(), t, 0, "status").prints("Blocked node-1 for 1h00m", "budget shop/web holds pod shop/web-1", "fix: relax it")
	if got := decoded[[]struct{ State, Group string }](invoke(t.Context(), t, 0, "status workers -o json")); got[0].State != "Blocked" || got[0].Group != "workers" {
		t.Errorf("got %+v", got)
	}
	w.afterNextLook("workers", ended(rotation.Failed))
	invoke(t.Context(), t, 0, "status workers --watch").prints("node-1 is blocked", "workers  Failed")
}

func TestHistoryListsExportsAndDrawsRotations(t *testing.T) {
	w := newWorld(t)
	w.change("workers", func(r *rotation.Rotation) {
		ended(rotation.Succeeded)(r)
		past, expires := *r, time.Now().Add(time.Hour)
		past.ID, past.StartedAt, past.RequestedBy = "r0", r.StartedAt.Add(-time.Hour), "arn:aws:iam::1:role/release"
		node := replacement.Node{Name: "node-1", Image: "ami-old", Result: replacement.Replaced, Forced: []string{"deleted pod shop/db-0"}}
		node.Times.Selected = past.StartedAt
		ctx := t.Context()
		if err := errors.Join(w.store.AddHistory(ctx, r, expires), w.store.AddHistory(ctx, &past, expires), w.store.AddEndedNode(ctx, &past, node, expires)); err != nil {
			t.Fatal(err)
		}
	})
	rows := strings.Split(strings.TrimSpace(invoke(t.Context(), t, 0, "history").stdout), "\n")
	if len(rows) != 3 || !strings.Contains(rows[1], "r1") || !strings.Contains(rows[2], "r0") {
		t.Errorf("want each rotation once, newest first, got %q", rows)
	}
	all := decoded[[]rotation.Rotation](invoke(t.Context(), t, 0, "history workers -o json"))
	if len(all) != 2 || len(all[1].InFlight) != 1 {
		t.Errorf("the export is %+v", all)
	}
	page := filepath.Join(t.TempDir(), "r0.html")
	invoke(t.Context(), t, 0, "history workers r0 --report "+page).prints("role/release", "ami-old", "forced: deleted pod shop/db-0")
	if html, err := os.ReadFile(page); err != nil || !strings.Contains(string(html), "deleted pod shop/db-0") {
		t.Errorf("the report is %s, %v", html, err)
	}
	invoke(t.Context(), t, 0, "history workers latest").prints("r1")
	invoke(t.Context(), t, 2, "history workers r9").says(`no rotation "r9"`, "noderoll history workers")
}

func TestLocalRotateNamesAnUnknownContextOrGroup(t *testing.T) {
	newWorld(t)
	t.Setenv("KUBECONFIG", written(t, "config", `
current-context: test
contexts: [{name: test, context: {cluster: test}}]
clusters: [{name: test, cluster: {server: "`+os.Getenv("AWS_ENDPOINT_URL")+`"}}]`))
	invoke(t.Context(), t, 2, "rotate workers --local --yes --context prod").says("prod")
	invoke(t.Context(), t, 2, "rotate workers --local --yes").says("cannot rotate workers", "no Auto Scaling group")
	if files, _ := os.ReadDir(os.Getenv("XDG_STATE_HOME")); len(files) > 0 {
		t.Errorf("a refused request left %v", files)
	}
}

func TestRBACAndVersionNeedNoAccount(t *testing.T) {
	invoke(t.Context(), t, 0, "rbac").prints("kind: ClusterRole\n", "pods/eviction")
	invoke(t.Context(), t, 0, "rbac --start-first").prints("pods/eviction", "\n---\n# ", "name: noderoll-start-first")
	invoke(t.Context(), t, 0, "version").prints("noderoll ")
}
