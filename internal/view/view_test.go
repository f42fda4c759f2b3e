package view

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/google/go-cmp/cmp"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/capacity"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/replacement"
	"github.com/noderoll/noderoll/internal/rotation"
)

var (
	start = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	now   = start.Add(10 * time.Minute)
)

func rotating(inFlight int) *rotation.Rotation {
	r := &rotation.Rotation{
		ID: "r1", Group: "workers", StartedAt: start,
		Lease:  rotation.Lease{Expires: start.Add(24 * time.Hour)},
		Target: fleet.Spec{Source: fleet.Source{TemplateName: "workers", Version: "2", Image: "ami-2"}},
		Totals: rotation.Totals{Desired: 10 * inFlight, Outdated: 10 * inFlight, Slots: inFlight},
	}
	for i := range inFlight {
		r.InFlight = append(r.InFlight, replacement.Node{
			Instance: fmt.Sprintf("i-%d", i), Name: fmt.Sprintf("ip-10-0-0-%d.eu-west-1.compute.internal", i),
			Strategy: capacity.Standby, Phase: replacement.Waiting, Times: replacement.Times{Selected: now.Add(-time.Minute)},
		})
	}
	return r
}

func block(m *replacement.Node) {
	m.Phase = replacement.Draining
	m.Wait = reason.Wait{
		Reason:   reason.Reason{Message: "pod payments/ledger-writer-7d9f8b6c5-x2x4z may not leave: budget payments/ledger-writer-budget allows no disruption", Fix: "make the workload's other pods Ready, or relax the budget: kubectl -n payments edit pdb ledger-writer-budget"},
		Since:    now.Add(-4 * time.Minute),
		Deadline: now.Add(11 * time.Minute),
	}
}

func drawn(width, height int, rotations ...*rotation.Rotation) string {
	return ansi.Strip(strings.Join(Frame(Cluster{Rotations: rotations, Now: now}, width, height), "\n"))
}

func mustHold(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(Text(text), part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func TestFrameNeverOutgrowsTheTerminal(t *testing.T) {
	for _, inFlight := range []int{0, 5, 100} {
		r := rotating(inFlight)
		r.Group = strings.Repeat("労働者", 40)
		r.Notices = []rotation.Notice{{At: now, Text: strings.Repeat("notice ", 50)}}
		for i := 0; i < inFlight; i += 2 {
			block(&r.InFlight[i])
		}
		for _, rotations := range [][]*rotation.Rotation{{r}, {r, rotating(3), rotating(50)}} {
			for _, width := range []int{1, 20, 80, 200} {
				for _, height := range []int{1, 2, 7, 23, 60} {
					if lines := Frame(Cluster{Rotations: rotations, Now: now}, width, height); len(lines) > height {
						t.Errorf("%d lines at %dx%d", len(lines), width, height)
					}
					for line := range strings.SplitSeq(drawn(width, height, rotations...), "\n") {
						if ansi.StringWidth(line) > width {
							t.Errorf("too wide for %d columns: %q", width, line)
						}
					}
				}
			}
		}
	}
}

func TestBlockedNodeIsExplainedOnOneScreenHoweverManyAreInFlight(t *testing.T) {
	for _, inFlight := range []int{1, 5, 100} {
		r := rotating(inFlight)
		last := &r.InFlight[inFlight-1]
		block(last)
		mustHold(t, drawn(80, 23, r), last.Name, last.Wait.Message, last.Wait.Fix, "for 4m00s", "deadline 12:21:00 (in 11m00s)")
	}
}

func TestNodesThatDoNotFitAreCounted(t *testing.T) {
	r := rotating(100)
	r.InFlight[99].Phase = replacement.Draining
	mustHold(t, drawn(80, 23, r), "100 in flight", "ip-10-0-0-16 waiting", "and 83 more: 82 waiting, 1 draining")
}

func TestBriefRefusalIsNotCalledBlocked(t *testing.T) {
	r := rotating(1)
	block(&r.InFlight[0])
	if got := State(r, now); got != "Blocked" {
		t.Errorf("after four minutes the state is %s", got)
	}
	r.InFlight[0].Wait.Since = now.Add(-5 * time.Second)
	if got := State(r, now); got != "Rotating" {
		t.Errorf("after five seconds the state is %s", got)
	}
}

func TestRotationWithAnExpiredLeaseIsShownAsStopped(t *testing.T) {
	r := rotating(1)
	r.Lease.Expires = now.Add(-time.Second)
	mustHold(t, drawn(80, 23, r), "workers Stopped", "Nothing is driving")
}

func TestTimeLeftCountsBatchesNotNodes(t *testing.T) {
	// Two batches of five took nine minutes, and the third began a minute ago. Four batches less that minute remain.
	r := rotating(5)
	r.Totals.Replaced, r.Totals.Outdated, r.Totals.Held = 10, 20, 5*9*time.Minute
	mustHold(t, drawn(80, 23, r), "about 17m left")
	r.Paused = true
	if text := drawn(80, 23, r); strings.Contains(text, "left") {
		t.Errorf("a paused rotation has no end in sight:\n%s", text)
	}
}

func TestTextFromTheClusterCannotDriveTheTerminal(t *testing.T) {
	const hostile = "a\x1b[2J\x1b]0;title\x07b\r\nc\u202e\u009b\x00\xff"
	r := rotating(2)
	block(&r.InFlight[0])
	r.Group, r.Target.Source.Image, r.Summary, r.RequestedBy = hostile, hostile, hostile, hostile
	r.InFlight[0].Name, r.InFlight[0].Wait.Message, r.InFlight[0].Wait.Fix = hostile, hostile, hostile
	r.InFlight[1].Name, r.InFlight[1].Wait.Message, r.InFlight[1].Forced = hostile, hostile, []string{hostile}
	r.Skipped, r.Problems = []rotation.Skip{{Instance: hostile, Reason: hostile}}, []string{hostile}
	r.Undo, r.CallFailure = &rotation.Undo{Reason: hostile}, r.InFlight[0].Wait
	r.Notices = append(r.Notices, rotation.Notice{At: now, Text: hostile})
	ended := *r
	ended.Outcome = rotation.Failed

	var out bytes.Buffer
	for _, r := range []*rotation.Rotation{r, &ended} {
		out.WriteString(strings.Join(Frame(Cluster{Rotations: []*rotation.Rotation{r}, Now: now}, 80, 60), "\n"))
		out.WriteString(strings.Join(new(Log).Changes(r, now), "\n"))
		if err := Detail(&out, r, r.InFlight, now); err != nil {
			t.Fatal(err)
		}
	}
	for _, harm := range []string{"\x1b[2J", "\x1b]", "\x07", "\r", "\u202e", "\u009b", "\x00", "\xff", "\nc"} {
		if strings.Contains(out.String(), harm) {
			t.Errorf("%q reached the output", harm)
		}
	}
	mustHold(t, out.String(), "ab c")
}

func TestLogSaysEachChangeOnce(t *testing.T) {
	var out bytes.Buffer
	screen, r := NewScreen(&out), rotating(5)
	for _, change := range []func(){
		func() {},
		func() {
			for i := range r.InFlight {
				r.InFlight[i].Phase = replacement.Draining
			}
		},
		func() {
			r.InFlight[0].Pods, r.InFlight[0].Wait = 3, reason.Wait{Reason: reason.Reason{Message: "3 pods are stopping"}, Since: start}
		},
		func() {
			r.InFlight[0].Wait = reason.Wait{Reason: reason.Reason{Message: "budget b", Fix: "relax it"}, Since: start}
		},
		func() { r.InFlight = r.InFlight[:4]; r.Totals.Replaced++; r.Totals.Outdated-- },
		func() { r.Totals.Replaced += 2; r.Totals.Outdated -= 2 },
		func() { r.Paused = true },
		func() { r.Paused = false },
		func() { r.Undo = &rotation.Undo{Reason: "aborted"} },
	} {
		change()
		screen.Follow(now, r)
		screen.Follow(now.Add(time.Second), r)
	}
	want := `12:10:00 workers: 50 outdated nodes to replace, 5 at a time, with launch template workers version 2 (ami-2)
12:10:00 workers: draining ip-10-0-0-0, ip-10-0-0-1 and 3 more
12:10:00 workers: ip-10-0-0-0.eu-west-1.compute.internal is blocked for 10m00s: budget b; fix: relax it
12:10:00 workers: replaced ip-10-0-0-4 (1 of 50)
12:10:00 workers: replaced 2 nodes (3 of 50)
12:10:00 workers: paused: nothing is evicted or terminated
12:10:00 workers: resumed
12:10:00 workers: putting things back: aborted
`
	if diff := cmp.Diff(want, out.String()); diff != "" {
		t.Error(diff)
	}
}

func TestSummaryListsEverythingLeftUndone(t *testing.T) {
	r := rotating(0)
	r.Outcome, r.EndedAt, r.Summary = rotation.Incomplete, now, "one node is left; skipped i-1: budget b; max is still raised"
	r.Gist = "one node is left"
	r.Skipped, r.Problems = []rotation.Skip{{Instance: "i-1", Reason: "i-1: budget b"}}, []string{"max is still raised"}
	var out bytes.Buffer
	NewScreen(&out).Print(now.Add(time.Hour), r)
	mustHold(t, out.String(), "workers Incomplete after 10m00s", "one node is left skipped: i-1: budget b problem: max is still raised")
}

func TestSpanKeepsTheTwoLargestUnits(t *testing.T) {
	for d, want := range map[time.Duration]string{
		-time.Second: "0s", 59600 * time.Millisecond: "1m00s", 61 * time.Minute: "1h01m", 50 * time.Hour: "2d02h",
	} {
		if got := Span(d); got != want {
			t.Errorf("Span(%s) = %s, want %s", d, got, want)
		}
	}
}

func TestNarrowRowKeepsThePointOfItsWait(t *testing.T) {
	r := rotating(1)
	r.InFlight[0].Wait.Reason = reason.New(rotation.ReplacementNotUsable, "replacement i-0123456789abcdef0 has not joined the cluster").
		About("i-0123456789abcdef0")
	mustHold(t, drawn(80, 23, r), "replacement has not joined the cluster")
	mustHold(t, drawn(120, 23, r), r.InFlight[0].Wait.Message)
}

func TestPlanOfAThousandNodesStaysShortButGivesEveryBlocker(t *testing.T) {
	f := api.Forecast{Group: "workers", Instances: 1000}
	for i := range 1000 {
		f.Nodes = append(f.Nodes, api.ForecastNode{Instance: fmt.Sprintf("i-%d", i), Why: fmt.Sprintf("version %d", min(i, 7))})
		f.Disruptions = append(f.Disruptions, api.Finding{What: fmt.Sprintf("app-%d is single", i), Fix: "add a replica"})
	}
	for i := range 8 {
		f.Blockers = append(f.Blockers, api.Finding{What: fmt.Sprintf("budget-%d\x1b[2J", i), Fix: "loosen it", Node: "n", Pods: 2})
	}
	lines := planLines(f, 80)
	text := strings.Join(lines, "\n")
	mustHold(t, text, "993 nodes: version 7", "3 nodes: other reasons", "i-29 and 970 more",
		"budget-7 (2 pods, the first on n) fix: loosen it", "and 995 more (see --output json) fix: add a replica")
	if len(lines) > 40 || strings.Contains(text, "\x1b[2J") {
		t.Errorf("the plan is too long, or not plain text:\n%q", text)
	}
}

func TestFarDeadlineHasItsDate(t *testing.T) {
	r := rotating(1)
	block(&r.InFlight[0])
	r.InFlight[0].Wait.Deadline = now.Add(7 * 24 * time.Hour)
	mustHold(t, drawn(80, 23, r), "deadline Jan 8 12:10 (in 7d00h)")
}
