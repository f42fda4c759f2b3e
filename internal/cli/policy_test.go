package cli_test

import (
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ssm"
	ssmtypes "github.com/aws/aws-sdk-go-v2/service/ssm/types"
	"golang.org/x/text/encoding/unicode"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/doctor"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/sim/account"
)

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) put(status int, arguments, text string) result {
	w.t.Helper()
	return invoke(w.t.Context(), w.t, status, "policy put "+arguments+" -f "+written(w.t, "p.yaml", text))
}

func TestAPolicyIsStoredAsWrittenAndReplacedOnlyWhenConfirmed(t *testing.T) {
	w := newWorld(t)
	const text = "# für die Nacht\nmaxSurge: 2\n"
	invoke(t.Context(), t, 0, "policy list").prints("No policy is stored")
	w.put(0, "team/fast --dry-run", text).prints("Create", `~ maxSurge: "auto" -> 2`)
	invoke(t.Context(), t, 2, "policy get team/fast").says("there is no policy")

	notepad := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder()
	fromNotepad, err := notepad.String(strings.ReplaceAll(text, "\n", "\r\n"))
	w.must(err)
	w.put(0, "team/fast", fromNotepad).prints("version 1")
	w.put(0, "team/fast", text).prints("nothing to change")
	w.put(2, "team/fast", "maxSurge: 3").prints("~ maxSurge: 2 -> 3").says("--yes")
	if got := invoke(t.Context(), t, 0, "policy get team/fast").stdout; got != text {
		t.Errorf("got %q", got)
	}
	w.put(0, "team/fast --yes", "maxSurge: 3").prints("version 2")
	invoke(t.Context(), t, 0, "policy get team/fast -o json").prints(`"maxSurge": 3`, `"drainTimeout": "15m"`)
	w.put(0, "copy", invoke(t.Context(), t, 0, "policy get default").stdout).prints("no setting")
}

func TestAPolicyThatCannotBeStoredIsBadInput(t *testing.T) {
	w := newWorld(t)
	padded := func(size int) string { return "{}\n#" + strings.Repeat("x", size-4) }
	w.put(2, "a", "maxSurg: 2").says("p.yaml:1: maxSurg: unknown key")
	w.put(2, "default", "{}").says("built-in")
	w.put(2, "a:1", "{}").says("is not valid")
	w.put(2, "a", "hooks: {afterDrain: {script: 'echo {{.name}}'}}").says("double braces")
	w.put(2, "a", padded(4097)).says("4097 bytes", "--advanced")
	w.put(2, "a --advanced", padded(8193)).says("at most 8192")
	invoke(t.Context(), t, 2, "policy put a").says("-f FILE")
	invoke(t.Context(), t, 0, "policy list -o json").prints("[]")

	w.put(0, "a", padded(4096))
	invoke(t.Context(), t, 0, "policy list").prints("standard")
	w.put(0, "a --advanced --yes", padded(8192))
	w.put(0, "a --yes", "{}")
	invoke(t.Context(), t, 0, "policy list").prints("advanced")
}

func TestAnEncryptedPolicyStaysUnderItsKey(t *testing.T) {
	w := newWorld(t)
	w.must(w.account.Do(&ssm.PutParameterInput{
		Name: new(fleet.PolicyPath + "a"), Value: new("{}"), KeyId: new("alias/own"),
	}))
	var last *ssm.PutParameterInput
	w.account.Before = func(call *account.Call) error {
		last, _ = call.Input.(*ssm.PutParameterInput)
		return nil
	}
	w.put(0, "a --yes", "maxSurge: 2")
	if last.Type != ssmtypes.ParameterTypeSecureString || *last.KeyId != "alias/own" {
		t.Errorf("got %+v", last)
	}
}

func TestListAndGetShowAPolicyThatWasStoredInvalid(t *testing.T) {
	w := newWorld(t)
	w.account.Faults.PageSize = 1
	for name, text := range map[string]string{"bad": "maxSurg: 2 # \x1b[2J", "good": "{}", "default": "{}"} {
		w.account.SSM.PutParameter(fleet.PolicyPath+name, text)
	}
	w.account.SSM.PutParameter("/noderoll/policies-of-others", "x")
	got := decoded[[]struct{ Name, Problem string }](invoke(t.Context(), t, 0, "policy list -o json"))
	if len(got) != 3 || got[0].Problem == "" || !strings.Contains(got[1].Problem, "built-in") || got[2].Problem != "" {
		t.Errorf("got %+v", got)
	}
	invoke(t.Context(), t, 2, "policy get bad").prints("maxSurg: 2 # [2J\n")
}

func TestEnrollRefusesWhatTheStackWould(t *testing.T) {
	w := newWorld(t)
	w.account.LaunchConfigurations.Create("old", w.account.Images.Put(account.Image{}), "m5.large")
	for name, tag := range map[string]string{"workers": "team", "masters": "k8s.io/role/control-plane"} {
		w.must(w.account.AutoScaling.CreateGroup(account.GroupSpec{
			Name: name, LaunchConfiguration: "old", Tags: map[string]string{fleet.ClusterTagPrefix + "prod": "owned", tag: "1"},
		}))
	}
	w.account.SSM.PutParameter(fleet.PolicyPath+"bad", "maxSurg: 2")
	w.account.SSM.PutParameter(fleet.PolicyPath+"good", "maxSurge: 7")
	w.account.Before = func(call *account.Call) error {
		if call.Group != "" {
			t.Errorf("enroll called %s", call.Action)
		}
		return nil
	}
	invoke(t.Context(), t, 2, "enroll masters --yes").says("control-plane")
	invoke(t.Context(), t, 2, "enroll workers --yes --policy-name bad").says("/noderoll/policies/bad:1: maxSurg")
	invoke(t.Context(), t, 2, "enroll workers --yes --stack other").says("there is no stack other")

	var forecast api.Forecast
	w.trigger = func(api.Request) (api.Response, error) {
		return api.Response{Status: api.Planned, Forecasts: []api.Forecast{forecast}}, nil
	}
	const line = "enroll workers --yes --stack noderoll --policy-name good"
	forecast = api.Forecast{Refusal: "it belongs to the cluster prod"}
	invoke(t.Context(), t, 2, line).says(forecast.Refusal)
	forecast = api.Forecast{Blockers: []api.Finding{{Code: doctor.HookUnusable, What: "no such hook"}}}
	invoke(t.Context(), t, 2, line).says("no such hook")
	if got := w.requests[0].Policy.MaxSurge.String(); got != "7" {
		t.Errorf("the stack was asked about a maxSurge of %s", got)
	}

	forecast = api.Forecast{Blockers: []api.Finding{{Code: "BudgetNeverAllows"}}}
	invoke(t.Context(), t, 0, line+" --dry-run").prints(`"good"`)
	w.account.Before = func(call *account.Call) error {
		if call.Action == "ssm:GetParameter" {
			return account.AccessDenied(call.Permissions[0])
		}
		return nil
	}
	invoke(t.Context(), t, 0, "enroll workers --yes --policy-name good").prints("the policy was not checked", "Applied.")
}
