package report

import (
	"strings"
	"testing"
	"time"

	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/replacement"
	"github.com/noderoll/noderoll/internal/rotation"
)

// during is a rotation of no nodes between two times, in seconds.
func during(name string, from, to int) Record {
	record := replaced(0)
	record.Group, record.StartedAt, record.EndedAt = name, at(from), at(to)
	return record
}

func inOrder(t *testing.T, html string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		var found bool
		if _, html, found = strings.Cut(html, want); !found {
			t.Fatalf("%q is missing, or out of order among %q", want, wanted)
		}
	}
}

func TestGroupsShareOneClock(t *testing.T) {
	records := []Record{during("late", 300, 1000), during("early", 0, 500), during("brief", 100, 200)}
	html := draw(t, Page{Records: records})
	inOrder(t, html, "3 groups", "<dt>Time</dt><dd>16m40s</dd>",
		"<b>early</b>", `x="0.0" y="0.0" width="500.0"`,
		"<b>brief</b>", `x="100.0" y="0.0" width="100.0"`,
		"<b>late</b>", `x="300.0" y="0.0" width="700.0"`)
	if strings.Contains(html, "gaps") {
		t.Error("the page speaks of gaps, and there are none")
	}
}

func TestWeeksBetweenRotationsAreLeftOut(t *testing.T) {
	const week = 7 * 24 * 3600
	html := draw(t, Page{Records: []Record{during("old", 0, 400), during("new", week, week+600)}})
	inOrder(t, html, "<dd>16m40s</dd>", "gaps of over an hour", "<b>new</b>", `x="400.0" y="0.0" width="600.0"`)
}

func TestWhatIsBlockedNowComesFirst(t *testing.T) {
	passed, skipped, open := replaced(1), replaced(1), replaced(1)
	passed.Group, skipped.Group, open.Group = "a", "b", "c"
	passed.Nodes[0].LongestBlock = replacement.Block{Reason: "a slow budget", Since: at(0), Until: at(9000)}
	skipped.Nodes[0].Blocked = "a bare pod"
	open.Outcome, open.EndedAt, open.ChangedAt = "", time.Time{}, at(61)
	open.Nodes[0] = replacement.Node{
		Name: "stuck", Strategy: open.Nodes[0].Strategy, Times: replacement.Times{Selected: at(0), Cordoned: at(61)},
		Wait: reason.Wait{Reason: reason.Reason{Message: "a tight budget", Fix: "loosen it"}, Since: at(61)},
	}
	inOrder(t, draw(t, Page{Records: []Record{passed, skipped, open}, Now: at(661)}),
		"<dt>Time so far</dt><dd>11m01s</dd>", "<dd>3 nodes</dd>",
		"Still blocked:</b> a tight budget", "loosen it", "c · stuck · at 1m01s for 10m00s",
		"Skipped:</b> a bare pod", "Held up:</b> a slow budget", "<h2>Groups</h2>")
}

func TestNodeThatWasSkippedAtOnceIsNamed(t *testing.T) {
	record := replaced(1)
	record.Nodes[0].Blocked = "a budget"
	record.Skipped = []rotation.Skip{
		{Instance: "i-0", Reason: "node-0: a budget"}, {Instance: "i-7", Reason: "node-7: local data", Unstarted: true},
	}
	inOrder(t, page(t, record), "<dd>2 nodes</dd>", "Skipped:</b> node-7: local data", "i-7 · never selected")
}

func TestOnlyASimulationSpeaksOfOutagesAndCost(t *testing.T) {
	records := []Record{replaced(1)}
	if html := draw(t, Page{Records: records}); strings.Contains(html, "utage") || strings.Contains(html, "Cost") {
		t.Error("a recorded rotation has answers that nobody knows")
	}
	inOrder(t, draw(t, Page{Records: records, Simulation: &Simulation{}}), "No workload lost its last Ready pod")
	inOrder(t, draw(t, Page{Records: records, Simulation: &Simulation{
		Outages: []Outage{
			{"shop/brief", time.Second, false}, {"shop/long", time.Hour, false}, {"shop/down", time.Minute, true},
		},
		CostUSD: 0.126, ExtraInstanceHours: 2.5, PeakExtraInstances: 7, Assumptions: []string{"Nodes boot in 90 s."},
		Refused: []Refusal{{"<i>eks", "it is <b>managed"}}, Violations: []string{"noPodKilled broken"},
	}}), "3 workloads", "$0.13", "<dd>7</dd>", "2.5 hours", "shop/down", "1m00s", "still down", "shop/long", "1h00m",
		"shop/brief", "&lt;i&gt;eks", "&lt;b&gt;managed", "noPodKilled broken", "Nodes boot in 90 s.", "Capacity")
}
