package view

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/noderoll/noderoll/internal/replacement"
	"github.com/noderoll/noderoll/internal/rotation"
)

// HoldUp is the longest that a node has been blocked, up to now, if it has been.
func HoldUp(m *replacement.Node, now time.Time) (replacement.Block, bool) {
	held := m.LongestBlock
	if m.Result == "" && m.Wait.Fix != "" && now.Sub(m.Wait.Since) > held.Until.Sub(held.Since) {
		held = replacement.Block{Reason: m.Wait.Message, Since: m.Wait.Since, Until: now}
	}
	return held, held.Until.Sub(held.Since) >= blockedAfter
}

// Obstacles says what blocked a node, and what was forced.
func Obstacles(m *replacement.Node, now time.Time) []string {
	var all []string
	if held, ok := HoldUp(m, now); ok || m.Blocked != "" {
		all = append(all, cmp.Or(m.Blocked, held.Reason))
	}
	for _, forced := range m.Forced {
		all = append(all, "forced: "+forced)
	}
	return all
}

// Result is how a node's replacement ended, or the phase that it is in.
func Result(m *replacement.Node) string { return Text(cmp.Or(string(m.Result), string(m.Phase))) }

// table aligns rows of cells.
func table(out io.Writer, rows [][]string) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = cmp.Or(Text(cell), "-")
		}
		fmt.Fprintln(w, strings.Join(row, "\t"))
	}
	return w.Flush()
}

// History lists rotations, a row each.
func History(out io.Writer, rotations []*rotation.Rotation, now time.Time) error {
	rows := [][]string{{"GROUP", "ROTATION", "STARTED", "TOOK", "OUTCOME", "REPLACED", "TIME TO PATCH"}}
	for _, r := range rotations {
		started := r.StartedAt.In(now.Location()).Format("2006-01-02 15:04")
		rows = append(rows, []string{
			r.Group, r.ID, started, Span(Elapsed(r, now)), State(r, now), Progress(r), timeToPatch(r),
		})
	}
	return table(out, rows)
}

func timeToPatch(r *rotation.Rotation) string {
	if r.TimeToPatch() == 0 {
		return ""
	}
	return Span(r.TimeToPatch())
}

// Detail gives the whole record of one rotation: who asked for what, each node's times and every force.
func Detail(out io.Writer, r *rotation.Rotation, nodes []replacement.Node, now time.Time) error {
	var oldImages []string
	for _, m := range nodes {
		if m.Image != "" && !m.IsSurplus() && !slices.Contains(oldImages, m.Image) {
			oldImages = append(oldImages, m.Image)
		}
	}
	p := r.Policy
	facts := [][]string{
		{"Rotation", r.ID},
		{"Run by", r.Runner},
		{"Asked by", r.RequestedBy},
		{"Started", r.StartedAt.In(now.Location()).Format(time.DateTime + " MST")},
		{"Outdated since", minute(r.OutdatedSince, now)},
		{"Time to patch", timeToPatch(r)},
		{"From", strings.Join(oldImages, ", ")},
		{"To", r.Target.String()},
		{"Policy", fmt.Sprintf("%s, maxSurge %s, maxUnavailable %s, onDrainTimeout %s",
			p.Strategy, p.MaxSurge, p.MaxUnavailable, p.OnDrainTimeout)},
	}
	nodeRows := [][]string{{"NODE", "SELECTED", "CORDONED", "DRAINED", "TERMINATED", "RESULT"}}
	clock := func(t time.Time) string {
		if t.IsZero() {
			return ""
		}
		return t.In(now.Location()).Format(time.TimeOnly)
	}
	var notes [][]string
	for i := range nodes {
		m := &nodes[i]
		t := m.Times
		nodeRows = append(nodeRows, []string{
			ShortName(m), clock(t.Selected), clock(t.Cordoned), clock(t.Drained), clock(t.Terminated), Result(m),
		})
		for _, obstacle := range Obstacles(m, now) {
			notes = append(notes, []string{ShortName(m), obstacle})
		}
	}
	for _, order := range r.Orders {
		notes = append(notes, []string{clock(order.At), order.String() + ", by " + order.Who()})
	}
	for _, notice := range r.Notices {
		notes = append(notes, []string{clock(notice.At), notice.Text})
	}
	for _, rows := range [][][]string{facts, nodeRows, notes} {
		if len(rows) == 0 {
			continue
		}
		fmt.Fprintln(out)
		if err := table(out, rows); err != nil {
			return err
		}
	}
	return nil
}
