package view

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/noderoll/noderoll/internal/advice"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/replacement"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/words"
)

// Log follows successive reads of one rotation, and writes a line for each change that matters.
type Log struct {
	said     map[string]bool
	inFlight []replacement.Node
	// gone names the nodes that have been terminated, until the totals count them.
	gone     []string
	replaced int
	paused   bool
	adviser  adviser
}

// Changes returns what is new since the last call.
func (l *Log) Changes(r *rotation.Rotation, now time.Time) []string {
	var lines []string
	firstLook := l.said == nil
	if firstLook {
		l.said, l.replaced = map[string]bool{}, r.Totals.Replaced
	}
	// once says something the first time that its key comes up.
	once := func(key, text string, commands ...advice.Command) {
		if l.first(key) {
			lines = append(append(lines, text), l.adviser.lines(commands)...)
		}
	}

	if r.Totals.Slots > 0 && !r.Ended() {
		once("start", fmt.Sprintf("%s to replace, %d at a time, with %s",
			words.Count(r.Totals.Outdated, "outdated node"), r.Totals.Slots, r.Target))
	}
	for _, notice := range r.Notices {
		// A notice from long before the first read is left out.
		if l.first("notice "+notice.At.String()+notice.Text) && (!firstLook || now.Sub(notice.At) < blockedAfter) {
			lines = append(lines, notice.Text)
		}
	}
	if r.Paused != l.paused && r.Undo == nil && !r.Ended() {
		lines = append(lines, map[bool]string{true: "paused: nothing is evicted or terminated", false: "resumed"}[r.Paused])
	}
	if Stopped(r, now) {
		once("stopped "+r.Lease.Execution, "stopped: nothing is driving this rotation")
	}
	if r.Undo != nil {
		once("undo", "putting things back: "+r.Undo.Reason)
	}
	if r.CallFailure.Exists() {
		once("trouble "+r.CallFailure.Since.String(), "a call keeps failing"+inFull(r.CallFailure, now))
	}
	if r.Wait.Exists() && now.Sub(r.Wait.Since) >= blockedAfter && !r.Paused {
		once("wait "+r.Wait.Since.String(), "waiting"+inFull(r.Wait, now))
	}
	for _, skip := range r.Skipped {
		once("skip "+skip.Instance, "skipped "+skip.Reason, advice.Situation{Now: now}.ForSkipped(r, skip)...)
	}
	lines = append(lines, l.replacements(r)...)
	lines = append(lines, l.advances(r)...)
	for i := range r.InFlight {
		m := &r.InFlight[i]
		if blocked(r, m, now) {
			once("blocked "+m.Instance+m.Wait.Since.String(), m.String()+" is blocked"+inFull(m.Wait, now), advice.ForNode(r, m)...)
		}
		for _, forced := range m.Forced {
			once("forced "+m.Instance+forced, "forced on "+m.String()+": "+forced)
		}
	}
	l.inFlight, l.paused = slices.Clone(r.InFlight), r.Paused

	for i, line := range lines {
		if !strings.HasPrefix(line, commandLabel) {
			lines[i] = Text(fmt.Sprintf("%s %s: %s", now.Format(time.TimeOnly), r.Group, line))
		}
	}
	return lines
}

func (l *Log) first(key string) bool {
	said := l.said[key]
	l.said[key] = true
	return !said
}

// advances gives one line to all the nodes that have begun to drain, and one to those being put back.
func (l *Log) advances(r *rotation.Rotation) []string {
	var lines []string
	for _, phase := range []replacement.Phase{replacement.Draining, replacement.Returning} {
		var nodes []string
		for i := range r.InFlight {
			if m := &r.InFlight[i]; m.Phase == phase && l.first(string(phase)+m.Instance+m.Times.Selected.String()) {
				nodes = append(nodes, ShortName(m))
			}
		}
		if nodes != nil {
			lines = append(lines, string(phase)+" "+some(nodes))
		}
	}
	return lines
}

// replacements reports a rise in the total. A read can miss a node or its end, so the nodes are named only when
// they are as many as the rise.
func (l *Log) replacements(r *rotation.Rotation) []string {
	for _, m := range slices.Concat(l.inFlight, r.InFlight) {
		over := m.IsTerminated() || r.Node(m.Instance) == nil && m.At(replacement.Draining, replacement.Drained)
		if over && !m.IsSurplus() && l.first("gone "+m.Instance) {
			l.gone = append(l.gone, ShortName(&m))
		}
	}
	rise := r.Totals.Replaced - l.replaced
	if rise <= 0 {
		return nil
	}
	nodes := words.Count(rise, "node")
	if len(l.gone) == rise {
		nodes = some(l.gone)
	}
	l.replaced, l.gone = r.Totals.Replaced, nil
	return []string{fmt.Sprintf("replaced %s (%s)", nodes, Progress(r))}
}

func some(names []string) string {
	const most = 3
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most-1], ", "), len(names)-most+1)
	}
	return strings.Join(names, ", ")
}

func inFull(w reason.Wait, now time.Time) string {
	text := " " + waited(w, now) + ": " + w.Message
	if w.Fix != "" {
		text += "; fix: " + w.Fix
	}
	return text
}
