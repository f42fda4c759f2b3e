// Package advice says which commands an operator can run about something, as it stands now. A stored reason names no
// command, since what works changes with time, and with where the command is run.
package advice

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/noderoll/noderoll/internal/readiness"
	"github.com/noderoll/noderoll/internal/replacement"
	"github.com/noderoll/noderoll/internal/rollout"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/shell"
)

// Command is one of noderoll's, less the flags that say where it runs.
type Command struct {
	Verb  string   `json:"verb"`
	Args  []string `json:"args"`
	Flags []string `json:"flags,omitempty"`
}

// Run is a command without flags.
func Run(verb string, args ...string) Command { return Command{Verb: verb, Args: args} }

// With adds flags.
func (c Command) With(flags ...string) Command {
	c.Flags = slices.Concat(c.Flags, flags)
	return c
}

// Line is ready to paste. where is the flags that choose the stack or the local run, each after a space and quoted.
func (c Command) Line(where string) string {
	quoted := func(words []string) (text string) {
		for _, word := range words {
			text += " " + shell.Word(word)
		}
		return text
	}
	if slices.ContainsFunc(c.Args, func(arg string) bool { return strings.HasPrefix(arg, "-") }) {
		return "noderoll " + c.Verb + quoted(c.Flags) + where + " --" + quoted(c.Args)
	}
	return "noderoll " + c.Verb + quoted(c.Args) + quoted(c.Flags) + where
}

// ForNode lists the ways out for a blocked node of an open rotation, the mildest first.
func ForNode(r *rotation.Rotation, n *replacement.Node) (commands []Command) {
	if r.Undo != nil {
		return nil
	}
	set := Run("set", r.Group)
	switch {
	case n.Wait.Code == readiness.TooFewUsableNodes:
		_, unavailable := r.Policy.Limits(r.Totals.Desired)
		commands = append(commands, set.With("--max-unavailable", fmt.Sprint(unavailable+1)))
	case n.At(replacement.Draining) && n.Wait.Routine:
		commands = append(commands, set.With("--batch-timeout", longer(r.Policy.BatchTimeout.Duration)))
	case n.At(replacement.Draining):
		commands = append(commands, set.With("--drain-timeout", longer(r.Policy.DrainTimeout.Duration)))
	case n.At(replacement.Selected, replacement.Waiting, replacement.Replacing):
		// Any other node would wait for the same thing.
		return []Command{set.With("--ready-timeout", longer(r.Policy.ReadyTimeout.Duration)), Run("abort", r.Group)}
	}
	if n.IsSurplus() || n.IsTerminated() || n.At(replacement.Returning) {
		return commands
	}
	commands = append(commands, Run("skip", r.Group, n.String()))
	if n.MayBeForced() {
		commands = append(commands, Run("force", r.Group, n.String()))
	}
	return commands
}

func longer(timeout time.Duration) string { return fmt.Sprintf("%dh", max(2, 2*int(timeout.Hours()))) }

// ForWait lists what can be done about the wait of an open rotation as a whole.
func ForWait(r *rotation.Rotation) []Command {
	switch {
	case r.Wait.Code == rotation.PausedByOperator:
		return []Command{Run("resume", r.Group), Run("abort", r.Group)}
	case r.Undo == nil:
		return []Command{Run("abort", r.Group)}
	}
	return nil
}

// Situation is what decides, besides a rotation's own state, whether a command would be refused. In place of such a
// command, the advice is the one that has to come first.
type Situation struct {
	// Paused is set while pause --all keeps rotations from starting.
	Paused bool
	// Groups are what the sweep knows, if there is one.
	Groups []rollout.GroupStatus
	Now    time.Time
}

// ToStart is the advice for a command that starts a rotation.
func (s Situation) ToStart(command Command) Command {
	if s.Paused {
		return Run("resume").With("--all")
	}
	return command
}

// ForSkipped is the command that forces a skipped node, if force would help and can still be had.
func (s Situation) ForSkipped(r *rotation.Rotation, skip rotation.Skip) []Command {
	command := Run("force", r.Group, skip.Instance)
	if _, closed := r.Policy.Opening(s.Now); closed != "" && !r.Urgent() {
		command = Run("rotate", r.Group).With("--now")
	}
	switch {
	case !skip.HeldByPods:
	case !r.Ended() && r.Undo == nil:
		return []Command{command}
	case r.Outcome == rotation.Incomplete && s.canGoOnFrom(r):
		return []Command{s.ToStart(command)}
	}
	return nil
}

// canGoOnFrom is false once a sweep has found that no rotation could take up the work that an ended one left.
func (s Situation) canGoOnFrom(r *rotation.Rotation) bool {
	status := rollout.ClusterStatus{Groups: s.Groups}.Of(r.Group)
	stopped := status.State == rollout.Held || status.State == rollout.Refused || status.State == rollout.UpToDate
	return status.Seen != r.ID || status.State == rollout.DrainOnly || !stopped && status.Target.Same(r.Target)
}

// ForGroup lists what would get a group that the sweep has not started going.
func (s Situation) ForGroup(status rollout.GroupStatus) []Command {
	switch {
	case status.State == rollout.AwaitingApproval:
		return []Command{Run("approve", status.Group)}
	case status.State == rollout.Refused, status.Code == rollout.StartFailed:
		return []Command{Run("doctor", status.Group)}
	case status.Code == rotation.OutsideWindow:
		return []Command{s.ToStart(Run("rotate", status.Group).With("--now"))}
	case status.State == rollout.Held, status.Code == rollout.RetryDelay:
		return []Command{s.ToStart(Run("rotate", status.Group))}
	}
	return nil
}

// Merged joins the commands that differ only in their groups.
func Merged(all []Command) (merged []Command) {
	for _, c := range all {
		i := slices.IndexFunc(merged, func(m Command) bool { return m.Verb == c.Verb && slices.Equal(m.Flags, c.Flags) })
		if i < 0 {
			merged = append(merged, c)
		} else {
			merged[i].Args = slices.Concat(merged[i].Args, c.Args)
		}
	}
	return merged
}
