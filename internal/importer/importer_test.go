package importer_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/noderoll/noderoll/internal/importer"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/strictyaml"
)

func manifest(group, spec string) string {
	return fmt.Sprintf("{apiVersion: upgrademgr.keikoproj.io/v1alpha1, kind: RollingUpgrade, spec: {asgName: %q, %s}}\n", group, spec)
}

func convert(t rapid.TB, text string) importer.Result {
	t.Helper()
	result, err := importer.Convert("ru.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// printed is the policy that a user gets by saving the output.
func printed(t rapid.TB, i importer.Import) policy.Policy {
	t.Helper()
	p, err := policy.Parse(i.File, []byte(i.Text))
	if err != nil {
		t.Fatalf("%v\n%s", err, i.Text)
	}
	return p
}

func hasNote(i importer.Import, want string) bool {
	return slices.ContainsFunc(i.Notes, func(n importer.Note) bool { return strings.Contains(n.Field+": "+n.Text, want) })
}

func TestEachFieldIsMappedOrNamedAsHavingNoEffect(t *testing.T) {
	surge := func(a policy.Amount) func(*policy.Policy) {
		return func(p *policy.Policy) {
			p.Strategy, p.MaxSurge, p.MaxUnavailable = policy.SurgeFirst, a, policy.Count(0)
		}
	}
	unavailable := func(a policy.Amount) func(*policy.Policy) { return func(p *policy.Policy) { p.MaxUnavailable = a } }
	timeout := func(d time.Duration) func(*policy.Policy) {
		return func(p *policy.Policy) { p.DrainTimeout.Duration = d }
	}
	hook := func(script string) *policy.Hook {
		return &policy.Hook{Script: script, Timeout: policy.Duration{Duration: 10 * time.Minute}}
	}
	for _, c := range []struct {
		spec, note string
		change     func(*policy.Policy)
	}{
		{"", "spec.asgName: is the command's group. Its case must now match", nil},
		{"", "lazy, the default, became terminateFirst. upgrade-manager went on without waiting", nil},
		{"", "--drain-timeout", nil},
		{"", "--ignore-drain-failures", nil},
		{"strategy: {mode: eager}", "became maxSurge", surge(policy.Count(1))},
		{"strategy: {mode: eager, maxUnavailable: 25%}", "became maxSurge", surge(policy.Percent(25))},
		{"strategy: {mode: Eager}", `"Eager" is read as eager`, surge(policy.Count(1))},
		{"strategy: {maxUnavailable: 0}", "took as 1", nil},
		{"strategy: {maxUnavailable: '3'}", "became maxUnavailable", unavailable(policy.Count(3))},
		{"strategy: {maxUnavailable: 25%}", "now rounds down", unavailable(policy.Percent(25))},
		{"strategy: {type: randomUpdate}", "never shuffled", nil},
		{"strategy: {type: RandomUpdate}", `"RandomUpdate" is read as randomUpdate`, nil},
		{"strategy: {type: uniformAcrossAzUpdate}", "for all zones together", nil},
		{"strategy: {drainTimeout: 120}", "last progress", timeout(2 * time.Minute)},
		{"strategy: {drainTimeout: -1}", "-1 is read as no limit", timeout(24 * time.Hour)},
		{"strategy: {drainTimeout: 0}", "0 is read as no limit", timeout(24 * time.Hour)},
		{"ignoreDrainFailures: false", "became onDrainTimeout: stop", nil},
		{"ignoreDrainFailures: true", "kills the pods", func(p *policy.Policy) { p.OnDrainTimeout = policy.Force }},
		{"nodeIntervalSeconds: 300", "no batches", func(p *policy.Policy) { p.NodeInterval.Duration = 5 * time.Minute }},
		{"postDrainDelaySeconds: 90", "only the next batch", func(p *policy.Policy) { p.PostDrainDelay.Duration = 90 * time.Second }},
		{"postDrain: {waitSeconds: 90}", "spec.postDrain.waitSeconds: has no effect", nil},
		{"postDrainScript: x", "spec.postDrainScript: has no effect", nil},
		{"postWaitScript: x", "spec.postWaitScript: has no effect", nil},
		{"region: eu-west-1", `spec.region: has no effect. Run the command with AWS_REGION set to "eu-west-1"`, nil},
		{"forceRefresh: true", "each run replaces every node", nil},
		{"readinessGates: [{}]", "without labels has no effect", nil},
		{"readinessGates: [{matchLabels: {warm: true}}]", "ignored in lazy mode and now apply", func(p *policy.Policy) {
			p.ReadinessGates = []policy.ReadinessGate{{MatchLabels: map[string]string{"warm": "true"}}}
		}},
		{"preDrain: {script: kubectl get pods}", "seems to call kubectl", func(p *policy.Policy) {
			p.Hooks.BeforeDrain = hook("kubectl get pods")
		}},
		{"preDrain: {}, postDrain: {script: b, postWaitScript: c}, postTerminate: {script: d}", "One run may take 4m", func(p *policy.Policy) {
			p.Hooks = policy.Hooks{AfterDrain: hook("b"), AfterWait: hook("c"), AfterTerminate: hook("d")}
		}},
	} {
		want := policy.Default()
		want.Strategy, want.MaxSurge, want.MaxUnavailable = policy.TerminateFirst, policy.Count(0), policy.Count(1)
		want.OnDrainTimeout = policy.Stop
		if c.change != nil {
			c.change(&want)
		}
		got := convert(t, manifest("workers", c.spec)).Imports[0]
		if diff := cmp.Diff(want, printed(t, got)); diff != "" {
			t.Errorf("%s: %s", c.spec, diff)
		}
		if !hasNote(got, c.note) {
			t.Errorf("%s: no note says %q:\n%s", c.spec, c.note, got.Text)
		}
	}
}

func TestDocumentsListsAndExportedObjectsAreAllImported(t *testing.T) {
	result := convert(t, manifest("a", "")+`---
{apiVersion: v1, kind: Namespace, metadata: {name: upgrades}}
---
apiVersion: v1
kind: List
metadata: {resourceVersion: ""}
items:
- apiVersion: upgrademgr.keikoproj.io/v1alpha1
  kind: RollingUpgrade
  metadata: {generateName: ru-, creationTimestamp: 2024-01-01T00:00:00Z, managedFields: [{manager: kubectl}]}
  spec: {asgName: A, forceRefresh: true}
  status: {currentStatus: running, statistics: [{stepName: drain}]}
`)
	var commands []string
	for _, i := range result.Imports {
		commands = append(commands, i.Command)
	}
	want := []string{"noderoll rotate a --policy a-policy.yaml", "noderoll rotate A --policy a-policy-2.yaml --force-refresh"}
	if diff := cmp.Diff(want, commands) + cmp.Diff([]string{`the "Namespace" on line 3`}, result.Skipped); diff != "" {
		t.Fatal(diff)
	}
	if last := result.Imports[1]; !hasNote(last, "metadata: has no effect") || !hasNote(last, "Stop it first") {
		t.Error(last.Text)
	}
}

func TestBadManifestsNameTheField(t *testing.T) {
	for text, want := range map[string]string{
		manifest("", ""):                                           "ru.yaml:1: spec.asgName: is missing",
		manifest("a\nmaxSurge: 9", ""):                             "spec.asgName: \"a\\nmaxSurge: 9\" has a character",
		manifest("a", "forceRefesh: true"):                         "spec.forceRefesh: unknown key; did you mean forceRefresh?",
		manifest("a", "nodeIntervalSeconds: -1"):                   "spec.nodeIntervalSeconds: -1 is out of range",
		manifest("a", "postDrainDelaySeconds: 99999999999"):        "spec.postDrainDelaySeconds: 99999999999 is out of range",
		manifest("a", "strategy: {maxUnavailable: -1}"):            `spec.strategy.maxUnavailable: "-1" is negative`,
		manifest("a", "strategy: {maxUnavailable: lots}"):          "is not an amount",
		manifest("a", "strategy: {maxUnavailable: 0%}"):            "0% would replace nothing",
		manifest("a", "strategy: {drainTimeout: -2}"):              "spec.strategy.drainTimeout: -2 is out of range",
		manifest("a", "strategy: {mode: eagre}"):                   "did you mean eager?",
		manifest("a", "strategy: {type: blueGreen}"):               "use one of randomUpdate, uniformAcrossAzUpdate",
		manifest("a", "readinessGates: [matchLabels: {a b: c}]"):   `spec.readinessGates[0].matchLabels["a b"]`,
		strings.Replace(manifest("a", ""), "Upgrade", "Upgade", 1): "did you mean RollingUpgrade?",
		"kind: List\nitems:\n- kind: RollingUpgrade":               "ru.yaml:3: items[0].spec.asgName: is missing",
		"kind: ConfigMap":                                          "ru.yaml: has no object of kind RollingUpgrade",
	} {
		_, err := importer.Convert("ru.yaml", []byte(text))
		if _, ok := errors.AsType[*strictyaml.Error](err); !ok || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

func TestAGroupsNameStaysOneWordInTheCommand(t *testing.T) {
	for _, group := range []string{"a b", `it's "x"`, "$(echo x);`echo y`", "*", "~", "#1", "../up", "-f"} {
		got := convert(t, manifest(group, "")).Imports[0]
		out, err := exec.Command("/bin/sh", "-c", `noderoll() { printf '%s\n' "$@"; }; `+got.Command).Output()
		want := []string{"rotate", group, "--policy", got.File, ""}
		if group == "-f" {
			want = []string{"rotate", "--policy", got.File, "--", group, ""}
		}
		if err != nil || !slices.Equal(strings.Split(string(out), "\n"), want) || strings.Contains(got.File, "/") {
			t.Errorf("%s gave %q, %v", got.Command, out, err)
		}
	}
}

func TestScriptsAreKeptExactly(t *testing.T) {
	pieces := []string{"a", " ", "\t", "\n", "\r\n", "#", "---", `"`, "'", `\`, ": ", "é", "😀", "\x1b", "\u0085", "\u2028", "null"}
	rapid.Check(t, func(t *rapid.T) {
		script := strings.Join(rapid.SliceOf(rapid.SampledFrom(pieces)).Draw(t, "script"), "")
		if strings.TrimSpace(script) == "" {
			script += "x"
		}
		quoted, _ := json.Marshal(script)
		got := convert(t, `{"kind": "RollingUpgrade", "spec": {"asgName": "a", "preDrain": {"script": `+string(quoted)+"}}}")
		if kept := printed(t, got.Imports[0]).Hooks.BeforeDrain.Script; kept != script {
			t.Fatalf("got %q", kept)
		}
	})
}

func TestTheExampleGivesThePolicyBesideIt(t *testing.T) {
	const dir = "../../examples/upgrade-manager/"
	source, err := os.ReadFile(dir + "rollingupgrade.yaml")
	if err != nil {
		t.Fatal(err)
	}
	got := convert(t, string(source)).Imports[0]
	want, err := os.ReadFile(dir + got.File)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(want), got.Text); diff != "" {
		t.Error(diff)
	}
}

func TestTheFormerAPIGroupIsReadLikeThePresentOne(t *testing.T) {
	const former = "apiVersion: upgrademgr.orkaproj.io/v1alpha1\nspec: {asgName: workers}\nkind: "
	if result, err := importer.Convert("old.yaml", []byte(former+"RollingUpgrade")); err != nil || result.Imports[0].Group != "workers" {
		t.Errorf("got %+v, %v", result, err)
	}
	misspelt := former + "RollingUpgrade\n---\n" + former + "RollingUpgrad"
	if _, err := importer.Convert("old.yaml", []byte(misspelt)); err == nil {
		t.Error("a misspelt kind of the former API group was skipped")
	}
}
