package apps_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/noderoll/noderoll/internal/sim/apps"
	"github.com/noderoll/noderoll/internal/strictyaml"
)

func read(list string) ([]apps.App, error) {
	var file struct {
		Apps []apps.App `json:"apps"`
	}
	if err := strictyaml.Decode("apps.yaml", []byte("apps: ["+list+"]"), &file); err != nil {
		return nil, err
	}
	return file.Apps, apps.Validate(file.Apps, 3)
}

func workloads(t *testing.T, list string) []apps.Workload {
	t.Helper()
	parsed, err := read(list)
	if err != nil {
		t.Fatal(err)
	}
	var all []apps.Workload
	for _, app := range parsed {
		all = append(all, app.Workloads()...)
	}
	return all
}

func TestWorkloadsAreNumberedOnlyWhenThereAreSeveral(t *testing.T) {
	var names []string
	for _, w := range workloads(t, `{name: web, kind: Deployment, count: 2},
		{name: db, kind: StatefulSet, count: 1, namespace: data}, {name: none, kind: Pod, count: 0}`) {
		names = append(names, w.Namespace+"/"+w.Name)
	}
	if diff := cmp.Diff([]string{"default/web-0", "default/web-1", "data/db"}, names); diff != "" {
		t.Error(diff)
	}
}

func TestOnlyTheGracePeriodHintsAtAPodsTimes(t *testing.T) {
	quick := workloads(t, `{name: a, kind: Job, startSeconds: 1, stopSeconds: 20, runSeconds: 5, volume: zonal}`)[0]
	slow := workloads(t, `{name: a, kind: Job, startSeconds: 99, stopSeconds: 20, runSeconds: 500, volume: zonal,
		detachSeconds: 9, neverReady: true}`)[0]
	if diff := cmp.Diff(quick.Job(), slow.Job()); diff != "" {
		t.Error(diff)
	}
	if grace := *quick.Template().Spec.TerminationGracePeriodSeconds; grace != 30 {
		t.Errorf("grace period is %d, want 30", grace)
	}
}

func TestQuotedAndPlainNumbersReadTheSame(t *testing.T) {
	plain := workloads(t, `{name: a, kind: Deployment, replicas: 2, cpu: 0.5, pdbMaxUnavailable: 1}`)[0]
	quoted := workloads(t, `{name: a, kind: Deployment, replicas: "2", cpu: "0.5", pdbMaxUnavailable: "1"}`)[0]
	if diff := cmp.Diff(plain, quoted); diff != "" {
		t.Error(diff)
	}
	if requests := plain.Requests(); requests.Cpu().MilliValue() != 500 {
		t.Errorf("requests are %v, want 500m", requests)
	}
}

func TestAFaultyAppIsNamedWithItsField(t *testing.T) {
	for list, want := range map[string]string{
		`{kind: Pod}`:                                             `apps[0].name: "" is not a name`,
		`{name: a, kind: deploy}`:                                 "apps[0].kind",
		`{name: a, kind: Pod, volume: nfs}`:                       "apps[0].volume",
		`{name: a, kind: Pod, priorityClassName: high}`:           "apps[0].priorityClassName",
		`{name: a, kind: Deployment, replicas: -1}`:               "apps[0].replicas: -1 is out of range",
		`{name: a, kind: Pod, cpu: 1e-999999999}`:                 `apps[0].cpu: "1e-999999999"`,
		`{name: a, kind: Pod, cpu: lots}`:                         `apps[0].cpu: "lots"`,
		`{name: a, kind: Pod, memory: 9Ei}`:                       `apps[0].memory: "9Ei"`,
		`{name: a, kind: Pod, pdbMaxUnavailable: ten%}`:           `apps[0].pdbMaxUnavailable: "ten%"`,
		`{name: a, kind: Pod, pdbMinAvailable: 101%}`:             `apps[0].pdbMinAvailable: "101%"`,
		`{name: a, kind: Pod, secondBudget: true}`:                "need a budget",
		`{name: a, kind: Pod, node: 3}`:                           "apps[0].node: there is no node 3",
		`{name: a, kind: Pod, nodeSelector: {"a b": c}}`:          `"a b" is not a key`,
		`{name: a, kind: Job}`:                                    "a Job must end",
		`{name: a, kind: DaemonSet, replicas: 2}`:                 "runs on every node",
		`{name: a, kind: Deployment, replicas: 2, volume: zonal}`: "would share it",
		`{name: a, kind: Deployment, count: 999, replicas: 999}`:  "more than 300000 pods",
		`{name: a, kind: Pod, count: 2}, {name: a-1, kind: Pod}`: "apps[1].name: an earlier app already " +
			"makes default/a-1",
	} {
		if _, err := read(list); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", list, err, want)
		}
	}
}

func TestKeysThatDoNotGoTogetherAreRefused(t *testing.T) {
	const owner = "owner: {apiVersion: example.com/v1, kind: Thing}"
	for keys, want := range map[string]string{
		"kind: Pod, resources: {cpu: 1}":                                   "cpu: is not an extended resource",
		"kind: Pod, resources: {a.io/gpu: 500m}":                           `"500m" is not an amount`,
		"kind: Pod, preemptionPolicy: Never":                               "belongs to a priority class",
		"kind: Pod, priority: 2000000000":                                  "is kept for system classes",
		"kind: Pod, restartPolicy: never":                                  "did you mean Never?",
		"kind: StatefulSet, restartPolicy: Never":                          "the pods of a StatefulSet always restart",
		"kind: Job, runSeconds: 1, restartPolicy: Always":                  "the pod would never end",
		"kind: Pod, owner: {kind: Thing}":                                  "owner.apiVersion",
		"kind: Pod, owner: {apiVersion: v1, kind: Node}":                   "set kind to DaemonSet",
		"kind: Pod, recreateSeconds: 5, " + owner:                          "recreateSeconds: only a StatefulSet",
		"kind: StatefulSet, failedPods: 1":                                 "leaves no pods behind",
		"kind: Deployment, operator: promoteOnCordon":                      "set kind to StatefulSet",
		"kind: DaemonSet, operator: budgetPerNode":                         "use a DaemonSet with an owner",
		"kind: Pod, operator: deny":                                        `operator: unknown value "deny"`,
		"kind: Pod, operator: alwaysDeny, webhookStatus: 200":              "200 is not a denial",
		"kind: StatefulSet, operator: promoteOnCordon, pdbMinAvailable: 1": "makes its own budgets",
	} {
		if _, err := read("{name: a, " + keys + "}"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", keys, err, want)
		}
	}
}
