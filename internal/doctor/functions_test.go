package doctor_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/noderoll/noderoll"
	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/doctor"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/rotation"
)

func TestAFaultOfOneFunctionIsFoundInThatFunction(t *testing.T) {
	const text = plain + "\nalarms: [a]\npolicy: {alarms: [a]}"
	type fault struct{ function, remove, said string }
	faults := []fault{
		{"standby", `(?s)(standby/.*?)- !Ref TargetHealthPolicy`, "elasticloadbalancing:DescribeInstanceHealth"},
		{"finish", `(?s)(finish/.*?)- !Ref TargetPolicy`, "ec2:DescribeInstances"},
		{"discover", `(?s)(discover/.*?Action: )cloudwatch`, "cloudwatch:DescribeAlarms"},
	}
	for _, function := range strings.Fields("discover select-batch standby check-ready drain terminate finish evacuate") {
		entry := `(?si)(\n)  ` + strings.ReplaceAll(function, "-", "") + `Access:.*?\[noderoll\]`
		faults = append(faults, fault{function, entry, "--function-name noderoll-" + function + " "})
	}
	for _, f := range faults {
		rest := "${1}"
		if f.function == "discover" && strings.HasPrefix(f.said, "cloudwatch") {
			rest += "none"
		}
		got := deployed(t, text, regexp.MustCompile(f.remove).ReplaceAll(noderoll.Template, []byte(rest))).failures()
		if len(got) != 1 || got[0].Verdict != api.CheckFailed || !strings.HasPrefix(got[0].Found, f.function+": ") ||
			!strings.Contains(got[0].Found+got[0].Command, f.said) {
			t.Errorf("%+v: got %+v", f, got)
		}
	}
}

func TestFunctionsThatCannotBeAskedAreWarnedOf(t *testing.T) {
	p := newFixture(t, plain)
	p.silent = "lambda"
	got := p.failures()
	if len(got) != 1 || got[0].Verdict != api.CheckWarned || !strings.Contains(got[0].Fix, "us-east-1.lambda") {
		t.Errorf("with no route to Lambda, got %+v", got)
	}

	p = newFixture(t, plain+"\nfunctions: {wakeTime: 10m, idle: 15d}")
	got = p.failures()
	if len(got) != 8 || slices.ContainsFunc(got, func(c api.Check) bool { return c.Verdict != api.CheckWarned }) {
		t.Errorf("with inactive functions, got %+v", got)
	}
	if p.RunFor(t.Context(), 10*time.Minute); len(p.failures()) > 0 {
		t.Errorf("once they are active, got %+v", p.failures())
	}
}

func TestAPlanNamesEachFaultOfAPolicyEvenBeforeEnrolment(t *testing.T) {
	const faulty = "\npolicy: {alarms: [a, b], hooks: {beforeDrain: {function: payroll}, afterDrain: {script: 'true'}}}"
	faults := []reason.Code{rotation.AlarmMissing, rotation.AlarmMissing, doctor.HookUnusable}
	for text, want := range map[string][]reason.Code{
		plain + faulty:                         faults,
		"groups: [{change: nothing}]" + faulty: faults,
		plain + "\nalarms: [a]\npolicy: {alarms: [a], hooks: {afterDrain: {function: noderoll-hook-a}}}": nil,
		plain + "\nfunctions: {wakeTime: 5m, idle: 15d}\npolicy: {hooks: {afterDrain: {script: 'true'}}}": {
			doctor.HookUnchecked,
		},
		"groups: [{withoutTags: [noderoll.io/policy]}]": nil,
	} {
		p := newFixture(t, text)
		response, err := p.Send(t.Context(), api.Request{Action: api.Plan, Groups: []string{group}})
		p.must(err)
		f := response.Forecasts[0]
		var got []reason.Code
		for _, finding := range append(f.Holds, f.Blockers...) {
			got = append(got, finding.Code)
		}
		if !slices.Equal(got, want) || f.Refusal != "" || f.Instances != 3 || len(p.Hooks) > 0 {
			t.Errorf("%s: got %+v", text, f)
		}
	}
}
