package scenario_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/sim/scenario"
	"github.com/noderoll/noderoll/internal/strictyaml"
)

func parse(t *testing.T, text string) scenario.Scenario {
	t.Helper()
	s, err := scenario.Parse("s.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestNodesIsShortForOneDefaultGroup(t *testing.T) {
	short, long := parse(t, `{"nodes": 30, "apps": []}`), parse(t, "groups:\r\n- nodes: 30\r\n")
	if diff := cmp.Diff(long, short, cmpopts.EquateEmpty()); diff != "" {
		t.Error(diff)
	}
	if g := short.Groups[0]; g.Name != "workers" || g.Zones != 3 || g.Max != 60 || g.Change != scenario.NewVersion {
		t.Errorf("the default group is %+v", g)
	}
	if diff := cmp.Diff(policy.Default(), short.Policy); diff != "" {
		t.Error(diff)
	}
}

func TestEventsGetTheirDefaults(t *testing.T) {
	events := parse(t, `{nodes: 3, events: [{step: drain, outage: {api: aws, for: 1m}}, {at: 0, newVersion: {}},
		{at: 1m, cordon: {node: 2}}]}`).Events
	if events[0].Run != 1 || events[0].Outage.Status != 503 {
		t.Errorf("run %d and status %d, want 1 and 503", events[0].Run, events[0].Outage.Status)
	}
	if index, ok := events[2].Target().Node.Index(); events[1].NewVersion == nil || !ok || index != 2 {
		t.Errorf("events read as %+v", events)
	}
}

func TestFaultyScenariosGetOneErrorThatNamesTheField(t *testing.T) {
	event := func(text string) string { return "nodes: 3\nevents:\n- " + text }
	group := func(text string) string { return "groups:\n- " + text }
	for text, want := range map[string]string{
		`{}`:                       "nodes: is missing",
		`nodes: -1`:                "nodes: -1 is out of range",
		`nodes: 5001`:              "from 0 to 5000",
		`node: 3`:                  "did you mean nodes?",
		`{nodes: 3, groups: [{}]}`: "cannot stand beside groups",
		`groups: [{}, {}]`:         `groups[1].name: an earlier group is named "workers"`,
		`{nodes: 1, access: gke}`:  "access: unknown value",
		`{nodes: 1, timeLimit: 0}`: "timeLimit: is missing or zero",

		`groups: [{nodes: 3000}, {name: b, nodes: 3000}]`: "6000 nodes",
		`{nodes: 1, apps: [{name: a, kind: Cron}]}`:       "apps[0].kind",
		`{nodes: 1, policy: {maxSurge: 0}}`:               "policy.maxSurge",
		`{nodes: 1, account: {throttle: 2}}`:              "account.throttle",

		group(`{name: "a\e[2J"}`):                             `"a\x1b[2J" is not a group's name`,
		group(`{nodes: 3, max: 2}`):                           "s.yaml:2: groups[0].max: 2 is out of range",
		group(`{tags: {"aws:a": b}}`):                         "tags.aws:a: AWS would refuse it",
		group(`{change: image}`):                              "add launch: parameter",
		group(`{change: unused}`):                             "$Latest follows every new version",
		group(`{change: tags, newImage: {neverJoins: true}}`): "launches no new image",
		group(`{suspended: [azrebalance]}`):                   "did you mean AZRebalance?",
		group(`{scope: {nodes: [3]}}`):                        "there is no node 3",
		group(`{labels: {"a b": c}}`):                         "Kubernetes would refuse",
		group(`{newImage: {startupTaint: {key: a}}}`):         "startupTaint.for: is missing",

		group(`{zoneNames: [us-east-1a]}`):               `zoneNames[0]: "us-east-1a" is not a zone`,
		group(`{zoneNames: [b, b]}`):                     "zoneNames[1]: zone b is listed twice",
		group(`{zones: 3, zoneNames: [b]}`):              "zones: zoneNames lists 1",
		group(`{boot: {registers: 0}}`):                  "boot.registers: is missing or zero",
		group(`{boot: {registers: 2m}}`):                 "boot.ready: 1m15s is too soon",
		group(`{boot: {sigma: 2}}`):                      "boot.sigma: 2 is out of range",
		group(`{boot: {neverJoinShare: 2}}`):             "neverJoinShare: 2 is not a share",
		group(`{boot: {neverJoinLaunches: [0]}}`):        "neverJoinLaunches[0]: 0 is out of range",
		group(`{cpu: 1e-999999999}`):                     `cpu: "1e-999999999" is not a size`,
		group(`{cpu: 0}`):                                `cpu: "0" is not a size`,
		group(`{pods: 0}`):                               "pods: 0 is out of range",
		group(`{resources: {gpu: 1}}`):                   `"gpu" is not an extended resource`,
		group(`{resources: {a.io/gpu: -1}}`):             "-1 is out of range",
		group(`{newImage: {memory: 2GB}}`):               `newImage.memory: "2GB" is not a size`,
		group(`{newImage: {breaksOnly: [a]}}`):           "breaksOnly: says which apps break",
		group(`{newImage: {breaksAfter: 1m}}`):           "breaksAfter: says when pods break",
		group(`{newImage: {kubeletVersion: 1.35}}`):      `"1.35" is not a version`,
		group(`{newImage: {failsHealthCheck: true}}`):    "add a loadBalancer",
		group(`{newImage: {lateResource: {name: a/b}}}`): "lateResource.after: is missing",
		event(`{at: 1m, failHealthCheck: {node: 0}}`):    "give it a loadBalancer",
		event(`{at: 1m, newVersion: {cpu: many}}`):       `newVersion.cpu: "many" is not a size`,

		event(`{request: pause}`):                       "s.yaml:3: events[0]: say when it happens",
		event(`{at: 1m}`):                               "nothing happens",
		event(`{at: 1m, revert: false}`):                "nothing happens",
		event(`{at: 60, revert: true}`):                 "60 has no unit",
		event(`{at: 3d, revert: true}`):                 "raise timeLimit",
		event(`{at: 1m, revert: true, request: abort}`): "it has request and revert",
		event(`{step: drian, revert: true}`):            "did you mean drain?",
		event(`{step: drain, run: 0, revert: true}`):    "run: 0 is out of range",
		event(`{at: 1m, group: x, revert: true}`):       `no group is named "x"`,
		event(`{at: 1m, request: handOver}`):            "request: unknown value",
		event(`{at: 1m, cordon: {node: 3}}`):            "cordon.node: there is no node 3",
		event(`{at: 1m, loseInstance: {}}`):             "loseInstance.node: \"\" is not a node",
		event(`{at: 1m, scale: {min: 4, desired: 3}}`):  "scale.desired: 3 is out of range",
		event(`{at: 1m, alarm: {name: a}}`):             "list it under alarms",
		event(`{at: 1m, outage: {api: aws}}`):           "outage.for: is missing",
		event(`{at: 1m, setBudget: {workload: a}}`):     "events[0].setBudget",
	} {
		_, err := scenario.Parse("s.yaml", []byte(text))
		if _, ok := errors.AsType[*strictyaml.Error](err); !ok || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot  %v\nwant %s", text, err, want)
		}
	}
}
