package view

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/noderoll/noderoll/internal/advice"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/rollout"
	"github.com/noderoll/noderoll/internal/rotation"
)

// groups has, in turn, one that is rotating, one that is blocked, one that has succeeded and one that awaits approval.
func groups(n int) Cluster {
	c := Cluster{Now: now}
	for i := range n {
		r := rotating(2)
		r.Group, r.Totals.Replaced, r.Totals.Held = fmt.Sprintf("shop-prod-workers-%02d", i), 4, 8*time.Minute
		status := rollout.GroupStatus{Group: r.Group, State: rollout.Rotating, Outdated: r.Totals.Outdated}
		switch i % 4 {
		case 1:
			block(&r.InFlight[0])
			block(&r.InFlight[1])
		case 2:
			r.Outcome, r.EndedAt, r.InFlight, r.Totals.Outdated = rotation.Succeeded, now.Add(-time.Minute), nil, 0
			status.State, status.Seen, status.Outdated = rollout.UpToDate, r.ID, 0
		case 3:
			status.State, status.OutdatedSince = rollout.AwaitingApproval, start
			status.Reason = "launch template workers version 2 (ami-0123456789abcdef0) needs noderoll approve"
		}
		if c.Statuses = append(c.Statuses, status); i%4 != 3 {
			c.Rotations = append(c.Rotations, r)
		}
	}
	return c
}

func text(lines []string) string { return ansi.Strip(strings.Join(lines, "\n")) }

func TestClusterFitsTheTerminalAndLeadsWithWhatIsBlocked(t *testing.T) {
	for _, n := range []int{2, 12, 50} {
		lines := Frame(groups(n), 80, 23)
		shown := text(lines)
		if len(lines) > 23 || strings.Contains(shown, "more line") {
			t.Errorf("%d groups do not fit:\n%s", n, shown)
		}
		mustHold(t, shown, "edit pdb ledger-writer-budget", "REPLACED shop-prod-workers-01 Blocked", fmt.Sprint(n, " groups"))
		rows, more := strings.Count(shown, "\nshop-prod-workers-"), 0
		_, _ = fmt.Sscanf(ansi.Strip(lines[len(lines)-1]), "and %d more", &more)
		if rows+more != n {
			t.Errorf("%d rows and %d more, of %d groups:\n%s", rows, more, n, shown)
		}
	}
}

func TestStatusListsEachGroupOnce(t *testing.T) {
	c := groups(12)
	_, table, _ := strings.Cut(text(Frame(c, 80, unlimited)), "GROUP")
	for _, status := range c.Statuses {
		if times := strings.Count(table, status.Group); times != 1 {
			t.Errorf("%s is listed %d times in:\n%s", status.Group, times, table)
		}
	}
	for i := range 4 {
		one := Cluster{Statuses: c.Statuses[i : i+1], Rotations: c.Rotations[i:min(i+1, 3)], Now: now}
		if shown := text(Frame(one, 80, unlimited)); strings.Count(shown, one.Statuses[0].Group) != 1 {
			t.Errorf("the group is not named once in:\n%s", shown)
		}
	}
}

func TestNoTimeIsLeftWhileEveryRemainingNodeIsBlocked(t *testing.T) {
	c := groups(3)
	moving, blocked, done := c.Rotations[0], c.Rotations[1], c.Rotations[2]
	blocked.Totals.Outdated = len(blocked.InFlight)
	mustHold(t, drawn(80, 23, moving, done), " left")
	skipping := rotating(0)
	skipping.Totals, skipping.Skipped = rotation.Totals{Replaced: 4, Held: time.Minute, Slots: 1, Outdated: 1}, []rotation.Skip{{}}
	for _, shown := range []string{drawn(80, 23, blocked), drawn(80, 23, blocked, done), drawn(80, 23, blocked, moving), drawn(80, 23, skipping)} {
		if headline, _, _ := strings.Cut(shown, "\n"); strings.Contains(headline, "left") {
			t.Errorf("a time is promised in:\n%s", shown)
		}
	}
}

func TestStacksShareOneTableThatKeepsEveryWord(t *testing.T) {
	lines := stackLines([]Stack{
		{Name: "prod:eu-west-1:operations", Command: "noderoll status --stack prod", Cluster: groups(4)},
		{Name: "gone", Unread: errors.New("there is no stack gone in us-east-1")},
		{Name: "new"},
	}, 80)
	mustHold(t, text(lines), "prod:eu-west-1:operations shop-prod-workers-01 Blocked", "(ami-0123456789abcdef0) needs noderoll approve",
		"gone - unreachable there is no stack gone in us-east-1", "new - empty", "Needs an operator: noderoll status --stack prod")
	for _, line := range lines {
		if ansi.StringWidth(line) > 80 {
			t.Errorf("%q is too wide", line)
		}
	}
}

func TestStatusAdvisesNoCommandThatWouldBeRefused(t *testing.T) {
	for name, test := range map[string]struct {
		ended, frozen, paused bool
		state                 rollout.State
		want                  string
	}{
		"open":                     {want: "force g i-1"},
		"open in a paused cluster": {paused: true, want: "force g i-1"},
		"open in a freeze":         {frozen: true, want: "rotate g --now"},
		"ended":                    {ended: true, state: rollout.Postponed, want: "force g i-1"},
		"ended in a freeze":        {ended: true, frozen: true, state: rollout.Postponed, want: "rotate g --now"},
		"ended and paused":         {ended: true, paused: true, state: rollout.Postponed, want: "resume --all"},
		"held":                     {ended: true, state: rollout.Held, want: "rotate g"},
		"held and paused":          {ended: true, paused: true, state: rollout.Held, want: "resume --all"},
	} {
		r := rotating(1)
		r.Group, r.Skipped = "g", []rotation.Skip{{Instance: "i-1", Reason: "blocked", HeldByPods: true}}
		c := Cluster{Now: now, Rotations: []*rotation.Rotation{r}, adviser: func(c advice.Command) string { return c.Line("") }}
		if test.ended {
			r.Outcome, r.EndedAt, r.InFlight = rotation.Incomplete, now, nil
			c.Statuses = []rollout.GroupStatus{{Group: "g", State: test.state, Seen: r.ID, Target: r.Target}}
		}
		if test.frozen {
			r.Policy.Freezes = []policy.Freeze{{From: "2000-01-01", To: "2100-01-01"}}
		}
		if test.paused {
			c.Pause = reason.New(rotation.PausedByOperator, "the cluster is paused")
		}
		shown := text(Frame(c, 80, 40)) + "\n"
		if strings.Count(shown, commandLabel) != 1 || !strings.Contains(shown, commandLabel+"noderoll "+test.want+"\n") {
			t.Errorf("%s: want only the command %q in:\n%s", name, test.want, shown)
		}
	}
}
