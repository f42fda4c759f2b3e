package cli_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/sim/account"
)

func TestDoctorFailsOnlyWhenACheckDoes(t *testing.T) {
	w := newWorld(t)
	checks := []api.Check{{Name: "groups", Verdict: api.CheckWarned, Found: "none is enrolled"}}
	w.trigger = func(api.Request) (api.Response, error) {
		return api.Response{Status: api.Examined, Checks: checks}, nil
	}
	invoke(t.Context(), t, 0, "doctor").prints("ok       stack", "warning  groups     none is enrolled")

	checks = append(checks, api.Check{
		Group: "a  b", Name: "hook", Verdict: api.CheckFailed, Found: "no \x1b[2Jhook", Fix: "add it", Command: "noderoll enroll 'a  b'",
	})
	run := invoke(t.Context(), t, 1, "doctor a b").prints("no hook", "fix: add it", "noderoll enroll 'a  b'\n").says("1 of 3 checks failed")
	if strings.Contains(run.stdout, "\x1b") {
		t.Errorf("an escape sequence got through: %q", run.stdout)
	}
	if got := w.requests[1]; got.Action != api.Doctor || !slices.Equal(got.Groups, []string{"a", "b"}) {
		t.Errorf("the request was %+v", got)
	}
	if got := decoded[[]api.Check](invoke(t.Context(), t, 1, "doctor -o json")); !slices.Equal(got[1:], checks) {
		t.Errorf("got %+v", got)
	}
}

func TestDoctorSaysWhyTheStackDoesNotAnswer(t *testing.T) {
	w := newWorld(t)
	invoke(t.Context(), t, 1, "doctor --stack other").prints("there is no stack other in us-east-1", "--stack")

	w.trigger = func(api.Request) (api.Response, error) { return api.Response{}, errors.New("timed out") }
	invoke(t.Context(), t, 1, "doctor").prints("timed out", "aws logs tail /noderoll/noderoll")

	w.trigger = func(api.Request) (api.Response, error) {
		return api.Response{Status: api.Refused, Message: "the request names no group"}, nil
	}
	invoke(t.Context(), t, 1, "doctor").prints("the stack does not know this request")
}

func TestTheCLIWaitsForATriggerThatIsBecomingActive(t *testing.T) {
	w := newWorld(t)
	w.trigger = func(api.Request) (api.Response, error) {
		if len(w.requests) < 3 {
			return api.Response{}, &account.Error{Status: 409, Code: "ResourceConflictException", Message: "Pending"}
		}
		return api.Response{Status: api.Examined}, nil
	}
	invoke(t.Context(), t, 0, "doctor").prints("ok       stack").says("Waiting for Lambda to make noderoll-trigger active")
}
