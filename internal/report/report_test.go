package report

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/noderoll/noderoll/internal/capacity"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/replacement"
	"github.com/noderoll/noderoll/internal/rotation"
)

var start = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func at(seconds int) time.Time { return start.Add(time.Duration(seconds) * time.Second) }

// replaced is a rotation that took its nodes one at a time, 100 s each.
func replaced(nodes int) Record {
	record := NewRecord(&rotation.Rotation{
		Group: "workers", Policy: policy.Default(), StartedAt: start, EndedAt: at(100 * nodes), Outcome: rotation.Succeeded,
		Totals: rotation.Totals{Desired: nodes, Replaced: nodes},
	}, nil)
	for i := range nodes {
		t := 100 * i
		record.Nodes = append(record.Nodes, replacement.Node{
			Instance: fmt.Sprintf("i-%d", i), Name: fmt.Sprintf("node-%d", i), Strategy: capacity.Standby, Result: replacement.Replaced,
			Times: replacement.Times{Selected: at(t), Cleared: at(t + 60), Cordoned: at(t + 61), Drained: at(t + 90), Terminated: at(t + 100), Ended: at(t + 100)},
		})
	}
	return record
}

func page(t *testing.T, record Record) string {
	t.Helper()
	return draw(t, Page{Source: "Simulated", Records: []Record{record}})
}

func draw(t *testing.T, page Page) string {
	t.Helper()
	var out bytes.Buffer
	if err := Write(&out, page); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestCapacityFollowsEachStrategy(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*Record)
		// Each is up to date, outdated, cordoned, on its way.
		want [][bandCount]int
	}{
		"surge": {func(*Record) {}, [][bandCount]int{{0, 1, 0, 1}, {1, 1, 0, 0}, {1, 0, 1, 0}, {1, 0, 0, 0}}},
		"in place": {
			func(r *Record) { r.Nodes[0].Strategy, r.Nodes[0].Times.Ended = capacity.TerminateFirst, at(160) },
			[][bandCount]int{{0, 1, 0, 0}, {0, 0, 1, 0}, {0, 0, 0, 1}, {1, 0, 0, 0}},
		},
		"replacement never joins": {
			func(r *Record) {
				r.Nodes[0].Result, r.Nodes[0].Times = replacement.Returned, replacement.Times{Selected: at(0), Ended: at(100)}
			},
			[][bandCount]int{{0, 1, 0, 1}, {0, 1, 0, 0}},
		},
		"put back after a drain began": {
			func(r *Record) {
				m := &r.Nodes[0]
				m.Result, m.Times.Drained, m.Times.Terminated = replacement.Returned, time.Time{}, time.Time{}
			},
			[][bandCount]int{{0, 1, 0, 1}, {1, 1, 0, 0}, {1, 0, 1, 0}, {0, 1, 0, 0}},
		},
	} {
		record := replaced(1)
		c.change(&record)
		var got [][bandCount]int
		for _, count := range censuses(record) {
			got = append(got, count.bands)
		}
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestEveryNodeHasANamedLane(t *testing.T) {
	for _, nodes := range []int{30, 1000} {
		html := page(t, replaced(nodes))
		if got := strings.Count(html, `">node-`); got != nodes {
			t.Errorf("%d of %d lanes are named", got, nodes)
		}
	}
}

func TestPageNamesWhatBlockedAndWhatWasForced(t *testing.T) {
	record := replaced(3)
	record.Nodes[0].Blocked, record.Nodes[0].Result = "budget shop/web allows nothing", replacement.Returned
	record.Nodes[2].Forced = []string{"deleted pod shop/db-0"}
	html := page(t, record)
	for _, want := range []string{"Skipped:</b> budget shop/web allows nothing", "Forced:</b> deleted pod shop/db-0"} {
		if !strings.Contains(html, want) {
			t.Errorf("%s is missing", want)
		}
	}
	if got := strings.Count(html, "<circle"); got != 2 {
		t.Errorf("%d lanes are marked, want 2", got)
	}
}

func TestTextFromTheClusterStaysText(t *testing.T) {
	const hostile = `"></text><script>alert(1)</script>`
	record := replaced(1)
	record.Group, record.Summary, record.RequestedBy, record.Problems = hostile, hostile, hostile, []string{hostile}
	record.Nodes[0].Name, record.Nodes[0].Zone, record.Nodes[0].Blocked = hostile, hostile, hostile
	record.Policy.Hooks.BeforeDrain = &policy.Hook{Script: hostile}
	record.Undo, record.Notices = &rotation.Undo{Reason: hostile}, []rotation.Notice{{Text: hostile}}
	html := draw(t, Page{Source: hostile, Records: []Record{record, record}, Simulation: &Simulation{
		Outages: []Outage{{Workload: hostile}}, Assumptions: []string{hostile},
	}}) + page(t, record)
	if strings.Contains(html, "<script") || !strings.Contains(html, "&lt;script&gt;") {
		t.Errorf("the text was not escaped:\n%s", html)
	}
}

func TestRotationThatMovedNothingInNoTimeIsDrawn(t *testing.T) {
	html := page(t, replaced(0))
	if strings.Contains(html, "NaN") || !strings.Contains(html, "No node was moved") {
		t.Errorf("the page is malformed:\n%s", html)
	}
}

func TestPageOfAnUndoneRotationSaysWhyItGaveUp(t *testing.T) {
	record := replaced(1)
	record.Undo = &rotation.Undo{Reason: "i-9 never joined", Since: at(70)}
	html := page(t, record)
	inOrder(t, html, "Gave up:</b> i-9 never joined", "at 1m10s")
	if strings.Contains(html, "No node was blocked") {
		t.Errorf("the page is:\n%s", html)
	}
}
