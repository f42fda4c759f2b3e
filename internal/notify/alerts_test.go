package notify

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/noderoll/noderoll/internal/advice"
	"github.com/noderoll/noderoll/internal/rollout"
	"github.com/noderoll/noderoll/internal/rotation"
)

var origin = Origin{Account: "123456789012", Region: "eu-west-1", Stack: "nodes", Cluster: "prod"}

func pageFor(group, message string) Page {
	alert := Alert{
		Details:  Details{Kind: RotationEnded, Outcome: "Failed", Groups: []string{group}, Message: message},
		Commands: []advice.Command{advice.Run("status", group)},
	}
	return Message{Entry: Entry{Alert: alert}}.Page(origin)
}

func TestSubjectIsOneShortLineOfASCII(t *testing.T) {
	const prefix = "noderoll: Rotation Ended Failed in prod/"
	for group, want := range map[string]string{"wörk\ners": "w?rk?ers", strings.Repeat("g", 200): strings.Repeat("g", 99-len(prefix))} {
		if got := pageFor(group, "").Subject(); got != prefix+want {
			t.Errorf("got %q, want %q", got, prefix+want)
		}
	}
}

func TestUsersTextStaysText(t *testing.T) {
	const text = "``` <!channel> @here <https://example.com|*look*> &lt;\nKey: other"
	page := pageFor(text, text)
	chat := page.Chat().Content
	inner, _ := strings.CutPrefix(strings.TrimSuffix(chat.Description, "```"), "```")
	if strings.ContainsAny(inner, "`<>@&") || len(inner) != len(chat.Description)-6 || strings.Contains(chat.Title, "look") || chat.NextSteps != nil {
		t.Errorf("chat would show %+v", chat)
	}
	if got := strings.Count(page.Text(), "\nKey: "); got != 1 {
		t.Errorf("got %d keys in %s", got, page.Text())
	}
}

func TestCommandsCanBePasted(t *testing.T) {
	for group, want := range map[string]string{
		"workers":    "noderoll status workers --stack nodes --region eu-west-1",
		"a b; $(rm)": "noderoll status 'a b; $(rm)' --stack nodes --region eu-west-1",
		"--all":      "noderoll status --stack nodes --region eu-west-1 -- --all",
	} {
		if got := pageFor(group, "").Chat().Content.NextSteps; fmt.Sprint(got) != "[`"+want+"`]" {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestKeyTellsStacksApart(t *testing.T) {
	other := origin
	other.Region = "eu-west-2"
	if m := (Message{Entry: Entry{Alert: Alert{Details: Details{Groups: []string{"a"}}}}}); m.Page(origin).Key == m.Page(other).Key {
		t.Error("two Regions share a key")
	}
}

func TestOutboxFollowsAnAlertToItsEnd(t *testing.T) {
	var outbox Outbox
	at := now
	review := func(after time.Duration, status rollout.GroupStatus, delivered bool, want string) {
		t.Helper()
		at, status.Group = at.Add(after), "a"
		var due []Message
		outbox, due = outbox.Review(State{Status: rollout.ClusterStatus{Groups: []rollout.GroupStatus{status}}, Now: at})
		var got []string
		for _, m := range due {
			got = append(got, fmt.Sprint(m.Delivery, len(m.Commands)))
		}
		if strings.Join(got, " ") != want {
			t.Fatalf("got %q, want %q", got, want)
		}
		if delivered {
			outbox = outbox.WithSent(due, at)
		}
	}
	refused, current := rollout.GroupStatus{State: rollout.Refused}, rollout.GroupStatus{State: rollout.UpToDate}
	const raised, resolved = "{topic false} 1 {bus false} 1", "{topic true} 0 {bus true} 0"
	review(0, refused, false, raised)
	review(time.Second, refused, false, "")
	review(time.Minute, refused, true, raised)
	review(time.Hour, rollout.GroupStatus{State: rollout.Postponed, UnreadSince: now}, true, "")
	review(time.Second, current, true, resolved)
	review(time.Second, refused, false, raised)
	// An alert that is over before it could be sent still goes, without its commands.
	review(time.Minute, current, true, "{topic false} 0 {bus false} 0 "+resolved)
	if len(outbox.Entries) > 0 {
		t.Errorf("left behind: %+v", outbox.Entries)
	}
}

func TestEndingsAlertLastsWhileItsCauseMay(t *testing.T) {
	type change func(*rotation.Rotation, *rollout.GroupStatus)
	for name, c := range map[string]struct {
		change change
		fires  bool
	}{
		"the group is current":    {func(*rotation.Rotation, *rollout.GroupStatus) {}, false},
		"no sweep has looked yet": {func(_ *rotation.Rotation, s *rollout.GroupStatus) { s.Seen = "" }, true},
		"a node is outdated":      {func(_ *rotation.Rotation, s *rollout.GroupStatus) { s.Outdated = 1 }, true},
		"a workload was down":     {func(r *rotation.Rotation, _ *rollout.GroupStatus) { r.Problems = []string{"x"} }, true},
		"a day ago": {func(r *rotation.Rotation, _ *rollout.GroupStatus) {
			r.Problems, r.EndedAt = []string{"x"}, now.Add(-unprovenFor)
		}, false},
	} {
		r := rotation.Rotation{ID: "r", Group: "a", Outcome: rotation.Incomplete, EndedAt: now, Alerted: []string{blocked}, Totals: rotation.Totals{Outdated: 1}}
		status := rollout.GroupStatus{Group: "a", Seen: "r"}
		c.change(&r, &status)
		state := State{Status: rollout.ClusterStatus{Groups: []rollout.GroupStatus{status}}, Rotations: []rotation.Rotation{r}, Now: now}
		if got := len(state.Firing()) > 0; got != c.fires {
			t.Errorf("%s: fires is %t", name, got)
		}
	}
}
