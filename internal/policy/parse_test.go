package policy_test

import (
	"encoding/json"
	"errors"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/pflag"
	"pgregory.net/rapid"

	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/strictyaml"
)

func parse(t *testing.T, text string) policy.Policy {
	t.Helper()
	p, err := policy.Parse("p.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestKeysReplaceOnlyTheirOwnDefaults(t *testing.T) {
	lazy := func(unavailable policy.Amount) func(*policy.Policy) {
		return func(p *policy.Policy) {
			p.Strategy, p.MaxSurge, p.MaxUnavailable = policy.TerminateFirst, policy.Count(0), unavailable
		}
	}
	for text, change := range map[string]func(*policy.Policy){
		"{}":                       func(*policy.Policy) {},
		"maxSurge:":                func(*policy.Policy) {},
		"maxNodeAge: 0":            func(*policy.Policy) {},
		"maxSurge: 3":              func(p *policy.Policy) { p.MaxSurge = policy.Count(3) },
		`maxSurge: "3"`:            func(p *policy.Policy) { p.MaxSurge = policy.Count(3) },
		"maxSurge: 25 %":           func(p *policy.Policy) { p.MaxSurge = policy.Percent(25) },
		"canary: false":            func(p *policy.Policy) { p.Canary = false },
		"nodeInterval: 90s":        func(p *policy.Policy) { p.NodeInterval.Duration = 90 * time.Second },
		"maxNodeAge: 30d":          func(p *policy.Policy) { p.MaxNodeAge.Duration = 720 * time.Hour },
		"maxNodeAge: 1.5d30m":      func(p *policy.Policy) { p.MaxNodeAge.Duration = 36*time.Hour + 30*time.Minute },
		"strategy: terminateFirst": lazy(policy.Count(1)),
		"{strategy: terminateFirst, maxSurge: 0, maxUnavailable: 20%}": lazy(policy.Percent(20)),
		"hooks: {afterWait: {script: true}}": func(p *policy.Policy) {
			p.Hooks.AfterWait = &policy.Hook{Script: "true", Timeout: policy.Duration{Duration: 10 * time.Minute}}
		},
	} {
		want := policy.Default()
		change(&want)
		if diff := cmp.Diff(want, parse(t, text)); diff != "" {
			t.Errorf("%s: %s", text, diff)
		}
	}
}

func TestMistakesNameFileFieldAndFix(t *testing.T) {
	for text, want := range map[string]string{
		"canary: true\nmaxUnavailible: 1":                   "p.yaml:2: maxUnavailible: unknown key; did you mean maxUnavailable?",
		"max_surge: 1":                                      "did you mean maxSurge?",
		"maxSurge: -1":                                      `p.yaml:1: maxSurge: "-1" is negative; write a count such as 3`,
		"maxSurge: -5%":                                     "is negative",
		"maxSurge: ten%":                                    `p.yaml:1: maxSurge: "ten%" is not an amount; write a count such as 3, or a whole percentage`,
		"maxSurge: 0.25":                                    "is not an amount",
		"maxSurge: [1]":                                     "is not an amount",
		"maxSurge: 99999999999":                             "is too large",
		"maxUnavailable: 101%":                              "write at most 100%",
		"canary: true\nmaxSurge: 0":                         "p.yaml:2: maxSurge: is 0 and so is maxUnavailable, so no node could ever be replaced; set one",
		"maxSurge: 0%\nmaxUnavailable: 0%":                  "set one of them to 1 or more",
		"strategy: terminateFirst\nmaxSurge: 10%":           "p.yaml:2: maxSurge: is 10%, but terminateFirst launches no extra instance; leave maxSurge out",
		"strategy: terminateFirst\nmaxUnavailable: 0":       "p.yaml:2: maxUnavailable: is 0, so terminateFirst could never",
		"strategy: eager":                                   `strategy: unknown value "eager"; use one of surgeFirst, terminateFirst`,
		"mode: drain-only":                                  "did you mean drainOnly?",
		"onRebalance: cordon":                               "use one of ignore, drain, replace",
		"mode: drainOnly\nonRebalance: replace":             "p.yaml:2: onRebalance: replace needs mode: automatic",
		"mode: drainOnly\nimage: {parameter: /images/x}":    "p.yaml:2: image: is never followed",
		"order: Oldest":                                     "did you mean oldest?",
		"zones: one-at-a-time":                              "did you mean oneAtATime?",
		"onDrainTimeout: ignore":                            "use one of skip, stop, force",
		"drainTimeout: 900":                                 "p.yaml:1: drainTimeout: 900 has no unit; write 900s for seconds",
		"drainTimeout: 0s":                                  "drainTimeout: must be more than zero",
		"readyTimeout: 0":                                   "readyTimeout: must be more than zero",
		"nodeInterval: -5s":                                 "is not a length of time; write one such as 90s",
		"nodeInterval: 5 minutes":                           "is not a length of time",
		"maxNodeAge: 999999d":                               "is not a length of time",
		"maxNodeAge: 1d-1h":                                 "is not a length of time",
		"maxNodeAge: 59m":                                   "write 1h or more",
		"readinessGates: [{}]":                              "readinessGates[0].matchLabels: names no label",
		"readinessGates:\n- matchLabels:\n    a: b c":       `p.yaml:3: readinessGates[0].matchLabels.a: no label can have the value "b c"`,
		"startupTaints: [a, 'b:NoSchedule']":                `startupTaints[1]: "b:NoSchedule" is not a Kubernetes key; write the key alone`,
		"hooks:\n  afterDrain: {timeout: 1m}":               "p.yaml:2: hooks.afterDrain: has nothing to run; add function or script",
		"hooks: {afterWait: {function: f, script: s}}":      "hooks.afterWait: has both function and script; keep one",
		"hooks: {beforeDrain: {function: echo hi}}":         "hooks.beforeDrain.function: \"echo hi\" is not a Lambda function",
		"hooks: {afterTerminate: {script: s, timeout: 0s}}": "hooks.afterTerminate.timeout: must be more than zero",
	} {
		_, err := policy.Parse("p.yaml", []byte(text))
		if _, ok := errors.AsType[*strictyaml.Error](err); !ok || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestBudgetsRoundSurgeUpAndUnavailableDown(t *testing.T) {
	for _, c := range []struct {
		text                        string
		desired, surge, unavailable int
	}{
		{"{}", 30, 3, 0},
		{"{maxSurge: 25%, maxUnavailable: 25%}", 10, 3, 2},
		{"{maxSurge: 0, maxUnavailable: 10%}", 5, 0, 1},
		{"{maxSurge: 8, maxUnavailable: 8}", 5, 5, 5},
		{"{strategy: terminateFirst}", 10, 0, 1},
		{"{}", 0, 0, 0},
	} {
		if surge, unavailable := parse(t, c.text).Limits(c.desired); surge != c.surge || unavailable != c.unavailable {
			t.Errorf("%+v: got %d and %d", c, surge, unavailable)
		}
	}
}

func TestAPolicyInsideAnotherDocumentGetsDefaultsAndChecks(t *testing.T) {
	type scenario struct {
		Policy policy.Policy `json:"policy"`
	}
	for _, text := range []string{"{}", "{strategy: terminateFirst}", "{hooks: {afterDrain: {function: f}}}"} {
		got := scenario{policy.Default()}
		if err := strictyaml.Decode("s.yaml", []byte("policy: "+text), &got); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(parse(t, text), got.Policy); diff != "" {
			t.Errorf("%s: %s", text, diff)
		}
	}
	err := strictyaml.Decode("s.yaml", []byte("policy:\n  canary: no\n  maxSurge: 0"), &scenario{policy.Default()})
	if err == nil || !strings.HasPrefix(err.Error(), "s.yaml:3: policy.maxSurge: is 0") {
		t.Errorf("got %v", err)
	}
}

func TestFlagsOverrideBudgets(t *testing.T) {
	var amount policy.Amount
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.Var(&amount, "max-surge", "")
	if err := flags.Parse([]string{"--max-surge", "50%"}); err != nil {
		t.Fatal(err)
	}
	got, err := parse(t, "maxUnavailable: 2").Override(policy.Overrides{MaxSurge: &amount})
	if err != nil || got.MaxSurge != policy.Percent(50) || got.MaxUnavailable != policy.Count(2) {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := policy.Default().Override(policy.Overrides{MaxSurge: new(policy.Count(0))}); err == nil {
		t.Error("both budgets are zero, but there is no error")
	}
	if _, err := parse(t, "strategy: terminateFirst").Override(policy.Overrides{MaxSurge: &amount}); err == nil {
		t.Error("terminateFirst has a surge, but there is no error")
	}
}

func TestAStoredPolicyComesBackExactly(t *testing.T) {
	texts := []string{"{}", "{startupTaints: [], readinessGates: [], hooks: {}}", "{canary: false, headStart: false}"}
	paths, _ := filepath.Glob("../../examples/policies/*.yaml")
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		texts = append(texts, string(data))
	}
	for _, text := range texts {
		want := parse(t, text)
		stored, err := json.Marshal(want)
		if err != nil {
			t.Fatal(err)
		}
		var got policy.Policy
		if err := json.Unmarshal(stored, &got); err != nil {
			t.Fatal(err)
		}
		if !reflect.DeepEqual(got, want) || !reflect.DeepEqual(parse(t, string(stored)), want) {
			t.Errorf("%s came back changed from %s", text, stored)
		}
	}
}

func TestDurationsPrintBrieflyAndReadBack(t *testing.T) {
	for _, text := range []string{"0s", "10s", "1m30s", "10m", "1h", "1h10m", "1h0m10s", "36h", "30d"} {
		var d policy.Duration
		if err := d.UnmarshalText([]byte(text)); err != nil || d.String() != text {
			t.Errorf("%s: got %s, %v", text, d, err)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		want := policy.Duration{Duration: time.Duration(rapid.Int64Range(0, math.MaxInt64).Draw(t, "ns"))}
		want.Duration = want.Truncate(rapid.SampledFrom([]time.Duration{1, time.Minute, time.Hour, 24 * time.Hour}).Draw(t, "unit"))
		var got policy.Duration
		if err := got.UnmarshalText([]byte(want.String())); err != nil || got != want {
			t.Fatalf("%s: got %s, %v", want, got, err)
		}
	})
}

func TestPolicyTooLargeToStoreIsRefused(t *testing.T) {
	_, err := policy.Parse("p", []byte("hooks: {afterDrain: {script: "+strings.Repeat("x", 40<<10)+"}}"))
	if err == nil || !strings.Contains(err.Error(), "a policy may have 32") {
		t.Errorf("got %v", err)
	}
}
