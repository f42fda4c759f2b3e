package view

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/noderoll/noderoll/internal/interruption"
	"github.com/noderoll/noderoll/internal/rollout"
	"github.com/noderoll/noderoll/internal/words"
)

const minuteLayout = "2006-01-02 15:04"

// minute is empty for a time that is not known.
func minute(t, now time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.In(now.Location()).Format(minuteLayout + " MST")
}

// sentence says where a group that is not being rotated stands.
func sentence(subject string, s rollout.GroupStatus, now time.Time) string {
	return subject + " is " + string(s.State) + details(s, now)
}

// standing is what sentence says after the state.
func standing(s rollout.GroupStatus, now time.Time) string {
	return strings.TrimPrefix(strings.TrimLeft(details(s, now), " ,:"), "with ")
}

func details(s rollout.GroupStatus, now time.Time) (text string) {
	if !s.Until.IsZero() {
		text += " until " + minute(s.Until, now)
	}
	if s.Outdated > 0 {
		text += fmt.Sprintf(", with %s outdated for %s", words.Count(s.Outdated, "node"), Span(now.Sub(s.OutdatedSince)))
	}
	if why := words.Clauses(s.Reason, s.Note); why != "" {
		text += ": " + why
	}
	return text
}

// OpenDrains has a sentence for each drain of an ending instance.
func OpenDrains(drains []interruption.Drain, now time.Time) []string {
	var lines []string
	for i := range drains {
		e := &drains[i]
		line := fmt.Sprintf("%s of %s is being drained", ShortName(&e.Node), e.Group)
		if deadline := e.Deadline(); !deadline.IsZero() {
			line += " by " + minute(deadline, now)
		}
		lines = append(lines, line+": "+words.Clauses(e.Why, e.Wait.Message, e.Wait.Fix))
	}
	return lines
}

// Drains lists ended drains of instances that were ending anyway, a row each.
func Drains(out io.Writer, drains []interruption.Drain, now time.Time) error {
	rows := [][]string{{"GROUP", "DRAINED NODE", "STARTED", "TOOK", "RESULT", "PODS", "WHY"}}
	for i := range drains {
		e := &drains[i]
		rows = append(rows, []string{
			e.Group, ShortName(&e.Node), e.Times.Selected.In(now.Location()).Format(minuteLayout),
			Span(e.Times.Ended.Sub(e.Times.Selected)),
			Result(&e.Node), fmt.Sprint(e.Found), words.Clauses(append([]string{e.Why}, Obstacles(&e.Node, now)...)...),
		})
	}
	return table(out, rows)
}
