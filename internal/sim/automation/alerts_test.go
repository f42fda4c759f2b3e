package automation

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/autoscaling"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/notify"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/sim"
	"github.com/noderoll/noderoll/internal/sim/scenario"
)

// pages lists the alerts and resolutions that have been put on the bus.
func (r *run) pages() (pages []notify.Page) {
	for _, event := range r.Account.EventBridge.Events() {
		if strings.HasPrefix(event.DetailType, "Alert ") {
			var page notify.Page
			r.must(json.Unmarshal(event.Detail, &page))
			equal(r.t, "the detail-type", event.DetailType, string(page.EventKind()))
			pages = append(pages, page)
		}
	}
	return pages
}

func TestBlockedNodeIsPagedEarlyAndThenResolved(t *testing.T) {
	r := build(t, "automation: {}\nnodes: 1\nevents: [{at: 12m, removeBudget: {name: db}}]"+web+stuck)
	r.until("an alert", func() bool { return len(r.Account.SNS.Messages()) > 0 })
	node, page, message := r.Rotation(workers).InFlight[0], r.pages()[0], r.Account.SNS.Messages()[0]
	if left := node.Wait.Deadline.Sub(r.Now()); left < 9*time.Minute || !page.Deadline.Equal(node.Wait.Deadline.Truncate(time.Second)) {
		t.Errorf("the alert left %s, and gave the deadline %s", left, page.Deadline)
	}
	var chat notify.Chat
	r.must(json.Unmarshal([]byte(message.HTTPS), &chat))
	equal(t, "the schema", chat.Version+" "+chat.Source+" "+chat.Content.TextType, "1.0 custom client-markdown")
	const where = " --stack noderoll --region us-east-1"
	for _, want := range []string{
		"Account: 123456789012", "Region: us-east-1", "Cluster: " + sim.ClusterName, "Key: " + page.Key, "budget default/db",
		node.Wait.Deadline.Format("Deadline: 2006-01-02 15:04 UTC, when the node is skipped"),
		"noderoll set workers --drain-timeout 2h" + where, "noderoll skip workers " + node.Name + where, "noderoll force workers " + node.Name + where,
	} {
		for _, text := range []string{message.Body, fmt.Sprint(chat.Content)} {
			if !strings.Contains(text, want) {
				t.Errorf("no %q in %s", want, text)
			}
		}
	}

	r.until("its resolution", func() bool { return len(r.Account.SNS.Messages()) > 1 })
	equal(t, "the rotation is still open", r.Rotation(workers).IsOpen(), true)
	r.settle()
	pages := r.pages()
	equal(t, "pages", fmt.Sprint(len(pages), pages[1].Resolved, pages[1].Key == page.Key, pages[1].Commands), "2 true true []")
	equal(t, "the subject", r.Account.SNS.Messages()[1].Subject, "noderoll: Resolved: Rotation Blocked in simulated/workers")
	equal(t, "the same thread", strings.Contains(r.Account.SNS.Messages()[1].HTTPS, chat.Metadata.ThreadID), true)
}

func TestAlertOutlivesACrashAfterAnyCall(t *testing.T) {
	whole := build(t, "automation: {}\n"+failing)
	whole.settle()
	whole.alerts("Rotation Ended Failed")
	publish := 1 + slices.IndexFunc(whole.Calls, func(c sim.Call) bool { return c.Action == "Publish" })
	// These calls run from before the write of the outcome to after the alert has been struck off.
	for call := publish - 9; call <= publish+4; call++ {
		r := build(t, "automation: {}\n"+failing)
		r.Faults.KillAfter = call
		r.settle()
		messages, pages := r.Account.SNS.Messages(), r.pages()
		if n := len(messages); n < 1 || n > 2 || len(pages) == 0 || messages[0] != messages[n-1] {
			t.Fatalf("a crash after call %d gave %d events and the messages %q", call, len(pages), messages)
		}
		if late := r.calls("Publish")[0].At.Sub(whole.Calls[publish-1].At); late > 75*time.Second {
			t.Errorf("a crash after call %d made the alert %s late", call, late)
		}
	}
}

func TestAlertWaitsOutAnOutageOfTheTopic(t *testing.T) {
	for outage, latest := range map[time.Duration]time.Duration{7 * time.Minute: 9 * time.Minute, 35 * time.Minute: 41 * time.Minute} {
		r := build(t, fmt.Sprintf("automation: {}\nevents: [{at: 0s, outage: {api: sns, for: %s}}]\n", outage)+failing).wait(time.Hour)
		r.alerts("Rotation Ended Failed")
		between(t, "the alert", r.calls("Publish")[0].At, outage, latest)
		equal(t, "events, which did not wait", len(r.pages()), 1)
	}
}

func TestOneBadImagePagesOnceAndAGoodOneResolvesThat(t *testing.T) {
	for _, image := range []string{"neverJoins", "breaksApps"} {
		const group = ", nodes: 1, change: nothing"
		r := build(t, pools("automation: {}\npolicy: {readyTimeout: 3m}\nevents: [{at: 1m, release: {"+image+": true}}]", "a"+group, "b"+group, "c"+group))
		r.settle()
		equal(t, "groups that failed", len(slices.DeleteFunc(slices.Clone(r.started), func(g string) bool { return r.Rotation(g).Outcome != rotation.Failed })), 3)
		r.alerts("Rotation Ended Failed")
		equal(t, "the page is about the cause", r.pages()[0].Code != rotation.FailedInOtherGroup, true)
		r.must(r.Do(scenario.Action{Release: &scenario.Image{}}))
		r.settle()
		equal(t, "pages", fmt.Sprint(len(r.pages()), r.pages()[1].Resolved), "2 true")
	}
}

func TestGroupsThatAwaitOneImageShareAnAlert(t *testing.T) {
	r := build(t, strings.Replace(pair, "maxGroups: 1", "dropEvents: 1", 1)+"policy: {mode: approve}\nevents: [{at: 1m, release: {}}]").wait(11 * time.Minute)
	r.alerts("noderoll approve a b --stack")
	_, err := r.Send(t.Context(), api.Request{Action: api.Approve, Groups: r.pages()[0].Groups})
	r.must(err)
	equal(t, "resolved", r.pages()[1].Resolved, true)
}

func TestBlockedHookDrainSaysHowItEnded(t *testing.T) {
	r := build(t, hooked("", "30s", "", stuck))
	r.settle()
	pages := r.pages()
	equal(t, "pages", len(pages), 2)
	between(t, "the deadline", pages[0].Deadline, 47*time.Minute, 49*time.Minute)
	equal(t, "the resolution names the deletion", strings.Contains(pages[1].Message, "deleted default/db-0"), true)
}

func TestLostDrainIsPagedThoughTheTopicIsDownUntilItsItemHasGone(t *testing.T) {
	r := build(t, hooked("", "30m", "{at: 0s, outage: {api: sns, for: 15m}}", stuck)).wait(3 * time.Minute)
	r.must(r.Account.Do(&autoscaling.CompleteLifecycleActionInput{
		AutoScalingGroupName: new(workers), LifecycleHookName: new(fleet.HookName), InstanceId: &r.FirstInstances(workers)[0],
		LifecycleActionResult: new("CONTINUE"),
	}))
	r.wait(20 * time.Minute)
	r.alerts("Drain Ended lost")
	equal(t, "messages, with no resolution", len(r.Account.SNS.Messages()), 1)
}
