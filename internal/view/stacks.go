package view

import (
	"slices"

	"github.com/noderoll/noderoll/internal/interruption"
)

// Unreachable is the state of a stack that could not be read.
const Unreachable = "unreachable"

// Stack is one of several that are shown together.
type Stack struct {
	Name string
	// Command shows this stack alone.
	Command string
	Cluster
	Drains []interruption.Drain
	// Unread is why nothing else is known.
	Unread error
}

// Stacks prints one table with every group of every stack, and then where to look at what needs an operator.
func (s *Screen) Stacks(stacks []Stack) {
	width, _ := s.size()
	s.replace(stackLines(stacks, width))
}

func stackLines(stacks []Stack, width int) []string {
	var rows []groupLine
	var after []string
	for _, stack := range stacks {
		own := stack.rows()
		if stack.Unread == nil && slices.ContainsFunc(own, func(g groupLine) bool { return g.urgency <= needsDecision }) {
			after = append(after, wrap(width, "", Text("Needs an operator: "+stack.Command))...)
		}
		for _, line := range OpenDrains(stack.Drains, stack.Now) {
			after = append(after, wrap(width, "", Text(stack.Name+": "+line))...)
		}
		for _, row := range own {
			row.stack = stack.Name
			rows = append(rows, row)
		}
	}
	lines := groupTable(rows, width, unlimited)[1:]
	if len(after) > 0 {
		lines = append(append(lines, ""), after...)
	}
	return lines
}

func (s Stack) rows() []groupLine {
	if s.Unread != nil {
		return []groupLine{{group: "-", state: Unreachable, note: s.Unread.Error()}}
	}
	rows := s.groupLines()
	for _, group := range s.Unenrolled {
		rows = append(rows, groupLine{group: group, state: "unenrolled", urgency: over})
	}
	if len(rows) == 0 {
		return []groupLine{{group: "-", state: "empty", note: "no group is enrolled, or has been rotated", urgency: over}}
	}
	return rows
}
