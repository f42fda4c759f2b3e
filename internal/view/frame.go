package view

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/noderoll/noderoll/internal/advice"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/replacement"
	"github.com/noderoll/noderoll/internal/rollout"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/words"
)

var (
	bold  = lipgloss.NewStyle().Bold(true)
	faint = lipgloss.NewStyle().Faint(true)
	good  = lipgloss.NewStyle().Foreground(lipgloss.Green)
	busy  = lipgloss.NewStyle().Foreground(lipgloss.Cyan)
	warn  = lipgloss.NewStyle().Foreground(lipgloss.Yellow)
	bad   = lipgloss.NewStyle().Foreground(lipgloss.Red)
)

// frame draws one rotation at one instant.
type frame struct {
	*rotation.Rotation
	now       time.Time
	width     int
	adviser   adviser
	situation advice.Situation
}

// Frame draws groups in at most height lines of at most width columns: the nodes of one, or a line for each of several.
func Frame(c Cluster, width, height int) []string {
	var lines []string
	if len(c.groupLines()) > 1 {
		lines = c.draw(width, height)
	} else {
		lines = c.drawOne(width, height)
	}
	lines = fit(lines, height)
	for i, line := range lines {
		// A command that is cut short would do something else, or nothing.
		if !strings.HasPrefix(line, commandLabel) {
			lines[i] = ansi.Truncate(line, width, "…")
		}
	}
	return lines
}

func (c Cluster) drawOne(width, height int) (lines []string) {
	for _, r := range c.Rotations {
		lines = c.frame(r, width).draw(height)
	}
	for _, status := range c.Statuses {
		switch {
		case status.State == rollout.Rotating:
		case len(c.Rotations) == 0:
			lines = append(lines, wrap(width, "", Text(sentence(status.Group, status, c.Now)))...)
		case c.Rotations[0].Ended():
			lines = append(lines, wrap(width, "  ", Text(sentence("The group", status, c.Now)))...)
		default:
			continue
		}
		lines = append(lines, c.adviser.lines(c.situation().ForGroup(status))...)
	}
	return lines
}

// draw gives room first to what is wrong, then to the nodes in flight, then to what is merely good to know.
func (f frame) draw(height int) []string {
	if f.Ended() {
		return f.summary()
	}
	lines := []string{
		f.headline(), faint.Render("to " + Text(f.Target.String())),
		bar(f.Totals, len(f.InFlight), countBlocked(f.Rotation, f.now), f.width),
	}
	lines = append(lines, f.urgentConditions()...)
	if f.Wait.Exists() && !f.waitIsUrgent() {
		lines = append(lines, "Waiting: "+Text(f.Wait.Message))
	}

	const leastTable = 5
	nodes := f.byUrgency()
	for i := 0; len(nodes) > 0 && blocked(f.Rotation, nodes[0], f.now); i++ {
		n := nodes[0]
		detail := f.explain(bad.Render("Blocked ")+Text(n.String()), n.Wait, advice.ForNode(f.Rotation, n))
		detail = append([]string{""}, detail...)
		if i > 0 && len(lines)+len(detail)+min(leastTable, 2*(len(nodes)-1)) > height {
			break
		}
		lines, nodes = append(lines, detail...), nodes[1:]
	}

	notes := f.notes()
	room := height - len(lines)
	notes = notes[:min(len(notes), max(0, room-leastTable, room-len(nodes)-2))]
	lines = append(lines, f.table(nodes, room-len(notes))...)
	return append(lines, notes...)
}

func stateStyle(state string) lipgloss.Style {
	switch state {
	case "Rotating":
		return busy
	case string(rotation.Succeeded), string(rollout.UpToDate):
		return good
	case string(rotation.Failed), "Blocked", string(rollout.Refused), Unreachable:
		return bad
	}
	return warn
}

func (f frame) headline() string {
	state := State(f.Rotation, f.now)
	times := Span(Elapsed(f.Rotation, f.now))
	if f.Ended() {
		times = "after " + times
	} else if left, ok := timeLeft(f.Rotation, f.now); ok {
		times += ", " + roughly(left) + " left"
	}
	const rest = 44
	group := ansi.Truncate(Text(f.Group), max(f.width-rest, 16), "…")
	return bold.Render(group) + "  " + stateStyle(state).Bold(true).Render(state) + "  " + times
}

func bar(totals rotation.Totals, inFlight, blocked, width int) string {
	counts := fmt.Sprintf("  %s replaced, %d in flight", progress(totals), inFlight)
	if blocked > 0 {
		counts += bad.Render(fmt.Sprintf(", %d blocked", blocked))
	}
	cells := min(28, width/3)
	total := max(1, totals.Replaced+totals.Outdated)
	done := cells * totals.Replaced / total
	moving := min(cells-done, (cells*inFlight+total-1)/total)
	return good.Render(strings.Repeat("█", done)) + busy.Render(strings.Repeat("▒", moving)) +
		faint.Render(strings.Repeat("·", cells-done-moving)) + counts
}

func (f frame) waitIsUrgent() bool {
	return f.Wait.NeedsOperator(f.now, blockedAfter) || f.Paused && f.Wait.Exists()
}

// urgentConditions are what holds up the rotation as a whole, and calls for an operator.
func (f frame) urgentConditions() []string {
	var lines []string
	if Stopped(f.Rotation, f.now) {
		lines = append(lines,
			wrap(f.width, "", warn.Render("Nothing is driving this rotation.")+" Rotate again to resume it, or abort it.")...)
		lines = append(lines, f.adviser.lines([]advice.Command{advice.Run("rotate", f.Group), advice.Run("abort", f.Group)})...)
	}
	if f.Undo != nil {
		lines = append(lines, wrap(f.width, warn.Render("Putting things back: "), Text(f.Undo.Reason))...)
	}
	if f.CallFailure.Exists() {
		lines = append(lines, f.explain(bad.Render("A call keeps failing"), f.CallFailure, nil)...)
	}
	if f.waitIsUrgent() {
		lines = append(lines, f.explain(warn.Render("Waiting"), f.Wait, advice.ForWait(f.Rotation))...)
	}
	return lines
}

// explain gives a wait in full, since it is what the operator must act on.
func (f frame) explain(title string, w reason.Wait, commands []advice.Command) []string {
	lines := []string{title + " " + waited(w, f.now)}
	if ansi.StringWidth(lines[0]) > f.width {
		lines = []string{title, "  " + waited(w, f.now)}
	}
	lines = append(lines, wrap(f.width, "  why: ", Text(w.Message))...)
	if w.Fix != "" {
		lines = append(lines, wrap(f.width, "  fix: ", Text(w.Fix))...)
	}
	return append(lines, f.adviser.lines(commands)...)
}

// byUrgency puts blocked nodes first, and otherwise keeps the order of selection, so that rows do not jump.
func (f frame) byUrgency() []*replacement.Node {
	var held, moving []*replacement.Node
	for i := range f.InFlight {
		if m := &f.InFlight[i]; blocked(f.Rotation, m, f.now) {
			held = append(held, m)
		} else {
			moving = append(moving, m)
		}
	}
	slices.SortStableFunc(held, func(a, b *replacement.Node) int { return a.Wait.Since.Compare(b.Wait.Since) })
	return append(held, moving...)
}

// table gives each node a row, and counts by step those that do not fit.
func (f frame) table(nodes []*replacement.Node, height int) []string {
	const heading, longestName = 2, 24
	if len(nodes) == 0 || height < 1 {
		return nil
	}
	shown := nodes
	if heading+len(nodes) > height {
		if height <= heading+1 {
			return []string{f.tally(nodes)}
		}
		shown = nodes[:height-heading-1]
	}
	nameWidth := len("ip-10-100-100-100")
	for _, m := range shown {
		nameWidth = max(nameWidth, min(ansi.StringWidth(ShortName(m)), max(longestName, f.width/4)))
	}
	row := func(name, step, age, rest string) string {
		return strings.TrimRight(fmt.Sprintf("%s  %s %6s  %s", pad(name, nameWidth), pad(step, 10), age, rest), " ")
	}
	const last = "WAITS FOR"
	header := row("NODE", "STEP", "AGE", last)
	lines, room := []string{"", faint.Render(header)}, f.width-strings.Index(header, last)
	for _, m := range shown {
		step := f.step(m)
		if blocked(f.Rotation, m, f.now) {
			step = bad.Render(step)
		} else if m.Phase == replacement.Draining {
			step = busy.Render(step)
		}
		lines = append(lines, row(ShortName(m), step, Span(f.now.Sub(m.Times.Selected)), activity(m, room)))
	}
	if len(shown) < len(nodes) {
		lines = append(lines, f.tally(nodes[len(shown):]))
	}
	return lines
}

func (f frame) step(m *replacement.Node) string {
	if blocked(f.Rotation, m, f.now) {
		return "blocked"
	}
	return Text(string(m.Phase))
}

func (f frame) tally(nodes []*replacement.Node) string {
	return faint.Render(fmt.Sprintf("and %d more: %s", len(nodes), f.phases(nodes)))
}

// phases counts the nodes at each step.
func (f frame) phases(nodes []*replacement.Node) string {
	counts := map[string]int{}
	for _, m := range nodes {
		counts[f.step(m)]++
	}
	var parts []string
	steps := []string{"blocked"}
	for _, row := range replacement.LifeCycle {
		steps = append(steps, string(row.Phase))
	}
	for _, step := range steps {
		if n := counts[step]; n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, step))
		}
	}
	return strings.Join(parts, ", ")
}

// notes are the latest skip and the latest notice.
func (f frame) notes() []string {
	var lines []string
	if n := len(f.Skipped); n > 0 {
		last := f.Skipped[n-1]
		label := warn.Render("Skipped " + words.Count(n, "node") + ": ")
		lines = append(lines, wrap(f.width, label, Text(last.Reason))...)
		lines = append(lines, f.adviser.lines(f.situation.ForSkipped(f.Rotation, last))...)
	}
	if n := len(f.Notices); n > 0 {
		last := f.Notices[n-1]
		lines = append(lines, wrap(f.width, faint.Render(moment(last.At, f.now))+" ", Text(last.Text))...)
	}
	if lines == nil {
		return nil
	}
	return append([]string{""}, lines...)
}

// summary says how a rotation ended, and lists whatever it left undone.
func (f frame) summary() []string {
	lines := []string{
		fmt.Sprintf("%s, %s replaced, %s", f.headline(), Progress(f.Rotation), words.Count(f.Totals.Evictions, "eviction")),
	}
	if gist := Gist(f.Rotation); gist != "" {
		lines = append(lines, wrap(f.width, "  ", gist)...)
	}
	for _, skip := range f.Skipped {
		lines = append(lines, wrap(f.width, warn.Render("  skipped: "), Text(skip.Reason))...)
		lines = append(lines, f.adviser.lines(f.situation.ForSkipped(f.Rotation, skip))...)
	}
	for _, problem := range f.Problems {
		lines = append(lines, wrap(f.width, bad.Render("  problem: "), Text(problem))...)
	}
	return lines
}
