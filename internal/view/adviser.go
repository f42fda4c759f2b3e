package view

import "github.com/noderoll/noderoll/internal/advice"

const commandLabel = "  run: "

// adviser writes a command for the stack or the local run that is shown. It is nil for a simulation, which no command
// can reach.
type adviser func(advice.Command) string

func (a adviser) lines(commands []advice.Command) (lines []string) {
	if a == nil {
		return nil
	}
	for _, command := range commands {
		lines = append(lines, commandLabel+pasteable(a(command)))
	}
	return lines
}
