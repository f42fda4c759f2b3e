package cli_test

import (
	"testing"
	"time"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/interruption"
	"github.com/noderoll/noderoll/internal/rollout"
)

var awaited = fleet.Spec{Source: fleet.Source{TemplateName: "nodes", Version: "7", Image: "ami-7"}}

// swept is a stack that has rotated nothing, with a group that awaits approval and one whose node was drained.
func swept(t *testing.T) *world {
	w, now := newWorld(t), time.Now()
	clusterStatus, err := w.store.ClusterStatus(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	clusterStatus.Value.Groups = []rollout.GroupStatus{
		{Group: "a", State: rollout.AwaitingApproval, Reason: "needs noderoll approve", Target: awaited, Outdated: 3, OutdatedSince: now},
		{Group: "b", State: rollout.Postponed, Reason: "no maintenance window is open", Until: time.Date(2031, 5, 15, 12, 0, 0, 0, time.UTC)},
	}
	past, open := interruption.New("b", "i-past", now), interruption.New("b", "i-open", now)
	past.Result, past.Forced, past.Times.Ended = interruption.Forced, []string{"deleted default/db-0"}, now
	open.Wait.Message = "held by budget default/db"
	for _, err := range []error{
		clusterStatus.Save(t.Context()), w.store.AddEndedInterruption(t.Context(), &past, now.Add(time.Hour)), w.store.NewInterruption(open).Save(t.Context()),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	return w
}

func TestApproveSendsTheTargetThatItShowed(t *testing.T) {
	w := swept(t)
	w.trigger = func(api.Request) (api.Response, error) {
		return api.Response{Status: api.Accepted, Message: "approved"}, nil
	}
	invoke(t.Context(), t, 2, "approve a").says("--yes")
	invoke(t.Context(), t, 2, "approve b --yes").says("it is postponed")
	invoke(t.Context(), t, 2, "approve c --yes").says("enrolled")
	invoke(t.Context(), t, 0, "approve a --yes").prints("3 nodes", "version 7 (ami-7)", "approved")
	if len(w.requests) != 1 || w.requests[0].Action != api.Approve || !w.requests[0].Targets["a"].Same(awaited) {
		t.Errorf("sent %+v", w.requests)
	}
}

func TestApproveAllNamesEachTargetThatItShowed(t *testing.T) {
	w := swept(t)
	w.answers(api.Accepted, "approved")
	invoke(t.Context(), t, 2, "approve a --all --yes").says("not both")
	invoke(t.Context(), t, 2, "approve a b --yes").says("it is postponed")
	invoke(t.Context(), t, 0, "approve --all --yes").prints("a: 3 nodes", "approved")
	if len(w.requests) != 1 || w.requests[0].All || len(w.requests[0].Groups) != 1 || !w.requests[0].Targets["a"].Same(awaited) {
		t.Errorf("sent %+v", w.requests)
	}
}

func TestStatusSaysWhatEachGroupWaitsFor(t *testing.T) {
	swept(t)
	invoke(t.Context(), t, 0, "status").prints("a      awaiting approval            3 nodes outdated", "postponed                    until 2031-05-1", "i-open of b", "budget default/db")
	invoke(t.Context(), t, 0, "status a").prints("a is awaiting approval, with 3 nodes outdated")
	invoke(t.Context(), t, 2, "status c").says("no rotation")
	got := decoded[[]struct {
		Group, State string
		Drains       []interruption.Drain
	}](invoke(t.Context(), t, 0, "status b --output json"))
	if len(got) != 1 || got[0].Group != "b" || got[0].State != "postponed" || len(got[0].Drains) != 1 {
		t.Errorf("got %+v", got)
	}
}

func TestHistoryListsHookDrains(t *testing.T) {
	swept(t)
	invoke(t.Context(), t, 0, "history b").prints("i-past", "forced: deleted default/db-0")
	if got := decoded[[]interruption.Drain](invoke(t.Context(), t, 0, "history --drains --output json")); len(got) != 1 || got[0].Result != interruption.Forced {
		t.Errorf("got %+v", got)
	}
}
