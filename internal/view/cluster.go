package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/noderoll/noderoll/internal/advice"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/replacement"
	"github.com/noderoll/noderoll/internal/rollout"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/words"
)

// Cluster is several groups at one instant.
type Cluster struct {
	// Rotations are the groups' latest. Statuses are what the sweep knows, if there is one.
	Rotations []*rotation.Rotation
	Statuses  []rollout.GroupStatus
	// Unenrolled are the groups that the sweep has found and leaves alone.
	Unenrolled []string
	// Pause exists while no rotation may start. HeldBack are the images that operators have stopped.
	Pause    reason.Reason
	HeldBack []rotation.Hold
	Now      time.Time

	adviser adviser
}

func (c Cluster) situation() advice.Situation {
	return advice.Situation{Paused: c.Pause.Exists(), Groups: c.Statuses, Now: c.Now}
}

func (c Cluster) frame(r *rotation.Rotation, width int) frame {
	return frame{Rotation: r, now: c.Now, width: width, adviser: c.adviser, situation: c.situation()}
}

// urgency orders the groups' lines.
type urgency int

const (
	needsOperator urgency = iota
	// needsDecision: nothing is under way, and nothing will be until somebody acts.
	needsDecision
	underWay
	waiting
	over
)

// groupLine is one row of the table.
type groupLine struct {
	// stack is empty unless several share the table.
	stack, group, state, progress, note string
	urgency                             urgency
}

// draw gives the total, then what is blocked, then a line for each group, the most urgent first.
func (c Cluster) draw(width, height int) []string {
	lines := c.total(width)
	groups := c.groupLines()
	const leastTable = 6
	room := height - len(lines) - min(len(groups)+2, max(leastTable, height/2))
	for i, trouble := range c.troubles(width) {
		if room -= len(trouble) + 1; room < 0 && i > 0 {
			break
		}
		lines = append(append(lines, ""), trouble...)
	}
	var commands []advice.Command
	for _, status := range c.Statuses {
		commands = append(commands, c.situation().ForGroup(status)...)
	}
	table := append(groupTable(groups, width, height-len(lines)), c.adviser.lines(advice.Merged(commands))...)
	if len(lines) == 0 {
		return table[1:]
	}
	return append(lines, table...)
}

func (c Cluster) total(width int) []string {
	together := rotation.Together(c.Rotations)
	if len(together) == 0 {
		return nil
	}
	var sum rotation.Totals
	began, ended, inFlight, blockedNodes := together[0].StartedAt, time.Time{}, 0, 0
	for _, r := range together {
		sum.Replaced, sum.Outdated = sum.Replaced+r.Totals.Replaced, sum.Outdated+r.Totals.Outdated
		inFlight, blockedNodes = inFlight+len(r.InFlight), blockedNodes+countBlocked(r, c.Now)
		began = slices.MinFunc([]time.Time{began, r.StartedAt}, time.Time.Compare)
		ended = slices.MaxFunc([]time.Time{ended, r.StartedAt.Add(Elapsed(r, c.Now))}, time.Time.Compare)
	}
	for _, status := range c.Statuses {
		if status.State != rollout.Observed && !slices.ContainsFunc(together, ofGroup(status.Group)) {
			sum.Outdated += status.Outdated
		}
	}
	state, times := clusterState(together, c.Now), Span(ended.Sub(began))
	if !slices.ContainsFunc(together, (*rotation.Rotation).IsOpen) {
		times = "after " + times
	} else if left, ok := clusterTimeLeft(together, c.Now); ok {
		times += ", " + roughly(left) + " left"
	}
	groups := words.Count(len(together), "group")
	if all := len(c.groupLines()); all > len(together) {
		groups = fmt.Sprintf("%d of %d groups", len(together), all)
	}
	return []string{
		bold.Render(groups) + "  " + stateStyle(state).Bold(true).Render(state) + "  " + times,
		bar(sum, inFlight, blockedNodes, width),
	}
}

func ofGroup(group string) func(*rotation.Rotation) bool {
	return func(r *rotation.Rotation) bool { return r.Group == group }
}

// clusterState is Rotating while any group is, and otherwise the state that says most.
func clusterState(rotations []*rotation.Rotation, now time.Time) string {
	order := []string{
		"Rotating", "Undoing", "Blocked", "Stopped", "Paused", "Queued", string(rotation.Failed), string(rotation.Aborted),
		string(rotation.Incomplete), string(rotation.Deferred), string(rotation.Succeeded),
	}
	first := len(order) - 1
	for _, r := range rotations {
		first = min(first, slices.Index(order, State(r, now)))
	}
	return order[first]
}

// clusterTimeLeft lets the work that is left use every slot, since groups that end hand theirs on.
func clusterTimeLeft(rotations []*rotation.Rotation, now time.Time) (time.Duration, bool) {
	var longest, work, slots time.Duration
	for _, r := range lists.Where(rotations, (*rotation.Rotation).IsOpen) {
		left, known := timeLeft(r, now)
		if !known {
			return 0, false
		}
		own := time.Duration(r.Totals.Slots)
		work, slots = work+left*own, slots+own
		if r.Policy.MaxSurge != policy.Auto || r.Totals.Outdated <= r.Totals.Slots {
			longest = max(longest, left)
		}
	}
	return max(longest, work/max(slots, 1)), slots > 0
}

// troubles has a paragraph for each thing that an operator must act on or know of, the open rotations' first.
func (c Cluster) troubles(width int) [][]string {
	var open, ended [][]string
	for _, r := range rotation.Together(c.Rotations) {
		f := c.frame(r, width)
		if r.Ended() {
			if r.Outcome != rotation.Succeeded {
				ended = append(ended, f.summary())
			}
			continue
		}
		if conditions := f.urgentConditions(); len(conditions) > 0 {
			open = append(open, append([]string{f.headline()}, conditions...))
		}
		for _, n := range f.byUrgency() {
			if blocked(r, n, c.Now) {
				open = append(open, f.explain(bad.Render("Blocked ")+Text(n.String()+" of "+r.Group), n.Wait, advice.ForNode(r, n)))
			}
		}
	}
	return append(open, ended...)
}

func (c Cluster) groupLines() []groupLine {
	var lines []groupLine
	together := rotation.Together(c.Rotations)
	for _, r := range c.Rotations {
		line := groupLine{group: r.Group, state: State(r, c.Now), urgency: over}
		if slices.Contains(together, r) {
			line.progress, line.note, line.urgency = Progress(r), doing(r, c.Now), urgencyOf(r, c.Now)
		}
		lines = append(lines, line)
	}
	for _, status := range c.Statuses {
		i := slices.IndexFunc(lines, func(line groupLine) bool { return line.group == status.Group })
		if i < 0 {
			i, lines = len(lines), append(lines, groupLine{group: status.Group, state: string(status.State), urgency: over})
		}
		// The sweep speaks for a group once it has seen how the last rotation ended.
		if i < len(c.Rotations) && c.Rotations[i].ID != status.Seen || status.State == rollout.Rotating {
			continue
		}
		if status.State != rollout.UpToDate || lines[i].progress == "" {
			lines[i].state, lines[i].note = string(status.State), standing(status, c.Now)
		}
		switch status.State {
		case rollout.UpToDate:
			lines[i].urgency = over
		case rollout.Held, rollout.Refused, rollout.AwaitingApproval:
			lines[i].urgency = min(lines[i].urgency, needsDecision)
		default:
			lines[i].urgency = min(lines[i].urgency, waiting)
		}
	}
	slices.SortStableFunc(lines, func(a, b groupLine) int {
		return cmp.Or(cmp.Compare(a.urgency, b.urgency), strings.Compare(a.group, b.group))
	})
	return lines
}

func urgencyOf(r *rotation.Rotation, now time.Time) urgency {
	switch state := State(r, now); {
	case r.Outcome == rotation.Succeeded:
		return over
	case state == "Queued":
		return waiting
	case state == "Rotating" && countBlocked(r, now) == 0:
		return underWay
	}
	return needsOperator
}

// doing is what the rotation waits for, or else how many of its nodes are in each phase.
func doing(r *rotation.Rotation, now time.Time) string {
	switch {
	case r.Ended():
		return "after " + Span(Elapsed(r, now))
	case r.Wait.Exists():
		return r.Wait.Message
	}
	var nodes []*replacement.Node
	for i := range r.InFlight {
		nodes = append(nodes, &r.InFlight[i])
	}
	if len(nodes) == 1 && nodes[0].Wait.Exists() {
		return ShortName(nodes[0]) + ": " + activity(nodes[0], 0)
	}
	return frame{Rotation: r, now: now}.phases(nodes)
}

// groupTable counts by state the groups that do not fit. A note is wrapped if there is no limit on the height.
func groupTable(groups []groupLine, width, height int) []string {
	const heading, longestName, leastNote = 2, 24, 30
	shown := groups
	if heading+len(groups) > height {
		shown = groups[:max(0, height-heading-1)]
	}
	stack, name, state, progress := 0, len("GROUP"), len("STATE"), len("REPLACED")
	for _, g := range shown {
		if g.stack != "" {
			stack = max(stack, len("STACK  "), ansi.StringWidth(Text(g.stack))+2)
		}
		name = max(name, min(ansi.StringWidth(Text(g.group)), max(longestName, width/3)))
		state, progress = max(state, len(g.state)), max(progress, len(g.progress))
	}
	row := func(a, b, c, d string) string {
		return pad(a, stack) + pad(b, name) + "  " + pad(c, state) + "  " + pad(d, progress) + "  "
	}
	lines := []string{"", faint.Render(strings.TrimSpace(row("STACK", "GROUP", "STATE", "REPLACED")))}
	for _, g := range shown {
		label := row(Text(g.stack), Text(g.group), stateStyle(g.state).Render(Text(g.state)), g.progress)
		note, room := Text(g.note), width-ansi.StringWidth(label)
		switch {
		case height <= unlimited/2 || ansi.StringWidth(note) <= room:
			lines = append(lines, strings.TrimRight(label+note, " "))
		case room >= leastNote:
			lines = append(lines, wrap(width, label, note)...)
		default:
			lines = append(append(lines, strings.TrimRight(label, " ")), wrap(width, "    ", note)...)
		}
	}
	var counts []string
	for _, same := range grouped(groups[len(shown):], func(g groupLine) string { return g.state }) {
		counts = append(counts, fmt.Sprintf("%d %s", len(same), strings.ToLower(same[0].state)))
	}
	if len(counts) > 0 {
		rest := fmt.Sprintf("and %d more: %s", len(groups)-len(shown), strings.Join(counts, ", "))
		lines = append(lines, faint.Render(rest))
	}
	return lines
}
