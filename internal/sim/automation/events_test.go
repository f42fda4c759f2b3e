package automation

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/sim/scenario"
)

const samples = "../../../events/automation/"

// quiet has had its first sweep, and hears of nothing that the account does from then on.
func quiet(t *testing.T, policy string) *run {
	r := build(t, "automation: {}\ngroups: [{nodes: 2, change: nothing, lifecycleHook: {}}]\npolicy: {"+policy+"}"+web).wait(5 * time.Second)
	r.Account.On.Event = nil
	return r
}

func (r *run) sample(name string) string {
	text, err := os.ReadFile(samples + name + ".json")
	r.must(err)
	template := r.Group(workers).Spec.Source.TemplateID
	return strings.NewReplacer("i-0123456789abcdef0", r.FirstInstances(workers)[0], "lt-0123456789abcdef0", template).Replace(string(text))
}

func outdate(r *run)   { r.must(r.Do(scenario.Action{NewVersion: &scenario.Image{}})) }
func terminate(r *run) { r.must(r.Account.AutoScaling.Terminate(r.FirstInstances(workers)[0], false)) }
func retire(r *run) {
	r.must(r.Account.EC2.Schedule(r.FirstInstances(workers)[0], "instance-retirement", 24*time.Hour, nil))
}
func leave(*run) {}

func rotates(r *run) bool { return len(r.started) == 1 }
func drains(r *run) bool  { return len(r.started) == 0 && len(r.calls(evict)) > 0 }

// sampleEvents gives each file's rule, what has to have happened, its effect, and edits that make near misses of it.
var sampleEvents = map[string]struct {
	rule   string
	before func(*run)
	effect func(*run) bool
	misses [][2]string
}{
	"hook": {"Hook", terminate, drains, [][2]string{{`"noderoll"`, `"theirs"`}, {"-terminate", "-launch"}, {`"workers"`, `"others"`}, {`"i-0`, `"i-f`}}},
	"spot": {"Spot", leave, drains, [][2]string{
		{"Spot Instance Interruption Warning", "Instance State-change Notification"}, {`"i-0`, `"i-f`}, {"T09:00", "T08:57"}, {"instance-id", "instance"},
	}},
	"retirement": {"Retirement", retire, rotates, [][2]string{{"scheduledChange", "issue"}, {`"i-0`, `"i-f`}}},
	"rebalance":  {"Rebalance", leave, drains, [][2]string{{`"i-0`, `"i-f`}, {"T09:00", "T08:00"}, {"instance-id", "instance"}}},
	"request": {"Request", outdate, rotates, [][2]string{
		{"simulated", "another"}, {`"workers"`, `"others"`}, {`"workers"`, `""`}, {`"workers"`, `["workers"]`}, {`"group"`, `"grop"`},
	}},
	"parameter":       {"Parameter", outdate, rotates, [][2]string{{"/images/", "/secrets/"}}},
	"image":           {"Image", outdate, rotates, [][2]string{{"available", "failed"}}},
	"image-builder":   {"ImageBuilder", outdate, rotates, [][2]string{{"AVAILABLE", "FAILED"}}},
	"template":        {"Template", outdate, rotates, [][2]string{{`"eventName"`, `"errorCode": "Denied", "eventName"`}, {"CreateLaunchTemplateVersion", "RunInstances"}}},
	"group":           {"Group", outdate, rotates, [][2]string{{`"eventName"`, `"errorCode": "Denied", "eventName"`}, {"UpdateAutoScalingGroup", "SetDesiredCapacity"}}},
	"rotation-ended":  {"RotationEnded", outdate, rotates, [][2]string{{"SUCCEEDED", "RUNNING"}, {"noderoll-", "another-"}}},
	"evacuation-died": {"EvacuationDied", terminate, drains, [][2]string{{"ABORTED", "SUCCEEDED"}, {"noderoll-", "another-"}}},
}

func TestEachSampleMatchesItsRuleAndHasItsEffect(t *testing.T) {
	for name, c := range sampleEvents {
		t.Run(name, func(t *testing.T) {
			r := quiet(t, "onRebalance: drain")
			c.before(r)
			event, writes := r.sample(name), r.writes()
			for _, miss := range c.misses {
				r.Publish([]byte(strings.ReplaceAll(event, miss[0], miss[1])))
				equal(t, fmt.Sprint("writes after the near miss ", miss), r.wait(2*time.Second).writes(), writes)
			}
			equal(t, "rules", fmt.Sprint(r.Publish([]byte(event))), "["+c.rule+"]")
			equal(t, "its effect", c.effect(r.wait(10*time.Second)), true)
		})
	}
}

func TestSampleSweepAndApprovalStartARotation(t *testing.T) {
	r := quiet(t, "mode: approve")
	outdate(r)
	equal(t, "the sweep", r.invoke([]byte(r.sample("sweep"))).Status, api.Swept)
	equal(t, "a rotation before the approval", rotates(r), false)
	equal(t, "the approval", r.invoke([]byte(r.sample("approve"))).Status, api.Accepted)
	equal(t, "a rotation", rotates(r), true)
}

func TestEveryRuleAndEverySampleIsTested(t *testing.T) {
	files, err := filepath.Glob(samples + "*")
	r := quiet(t, "")
	r.must(err)
	equal(t, "files, with sweep and approve", len(files), len(sampleEvents)+2)
	deployed, err := r.Deployed(template)
	r.must(err)
	rules := 0
	for _, f := range deployed.Functions {
		rules += len(f.Rules)
	}
	equal(t, "rules, with the schedule", rules, len(sampleEvents)+1)
}

func TestMalformedEventsAreRefusedAndChangeNothing(t *testing.T) {
	r := quiet(t, "")
	outdate(r)
	terminate(r)
	payloads := []string{`null`, `[]`, `"sweep"`, `7`, `{}`, `{"source": 7}`, `{"source": "aws.ssm"}`, `{"detail-type": "AWS Health Event", "action": "sweep"}`}
	for name := range sampleEvents {
		event := r.sample(name)
		envelope, _, _ := strings.Cut(event, `"detail":`)
		payloads = append(payloads, envelope+`"detail": null}`, envelope+`"detail": {}}`, envelope+`"detail": "text"}`, envelope+`"other": 1}`,
			strings.Replace(event, "2030-01-07T09:00:00Z", "today", 1), strings.Replace(event, `"source": "`, `"source": "not.`, 1))
	}
	calls := len(r.Calls)
	for _, payload := range payloads {
		if response := r.invoke([]byte(payload)); response.Status != api.Refused {
			t.Errorf("%s was answered with %+v", payload, response)
		}
	}
	equal(t, "calls", len(r.Calls), calls)
}

func TestOurOwnCallsCauseNoLoop(t *testing.T) {
	r := build(t, following("$Default", "", "{}")).wait(31 * time.Minute)
	r.settle()
	own, deliveries := 0, len(r.Deliveries)
	for _, delivery := range r.Deliveries {
		if delivery.Rule == "Template" {
			own++
		}
	}
	equal(t, "events of our two calls for each template", own, 4)
	equal(t, "invocations in the next hour", len(r.wait(time.Hour).Deliveries)-deliveries, 6)
}
