package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/interruption"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/view"
	"github.com/noderoll/noderoll/internal/words"
)

// statusLimit is how long one of several stacks may take to give its status.
const statusLimit = 30 * time.Second

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "status [GROUP]",
		Short:   "Show how one group, or each, stands: its latest rotation, and what it waits for",
		Example: "  noderoll status workers --watch\n  noderoll status --stack prod:eu-west-1,prod:us-east-1,test::sandbox",
		Args:    arguments("[GROUP]"),
	}
	where, output := addBackendFlags(cmd), outputFlag(cmd)
	where.takesSeveralStacks()
	watch := cmd.Flags().BoolP("watch", "w", false, "keep showing it until no rotation is open")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch places, err := placesOf(cmd); {
		case err != nil:
			return err
		case len(places) > 1 && *watch:
			return badInput("--watch follows one stack, and --stack names %d", len(places))
		case len(places) > 1:
			return statusOfSeveral(cmd, where, places, args, *output)
		}
		return where.at(cmd, func(s *backend) error {
			screen := output.screen(cmd).Advising(s.flags)
			rotations, err := s.latestRotations(cmd.Context(), args)
			if err == nil && *watch {
				rotations, err = s.watch(cmd.Context(), screen, args, rotations)
			}
			// A watch that Ctrl-C has ended still prints its last look.
			look, err := s.look(context.WithoutCancel(cmd.Context()), args, rotations, err)
			if err != nil {
				return err
			}
			if *output == asJSON {
				return writeJSON(cmd.OutOrStdout(), look.groups())
			}
			look.print(screen)
			return nil
		})
	}
	return cmd
}

func statusOfSeveral(cmd *cobra.Command, where *backendFlags, places []place, args []string, output format) error {
	readings, err := readEach(cmd, where, places, statusLimit, func(ctx context.Context, s *backend) (look, error) {
		rotations, err := s.latestRotations(ctx, args)
		seen, err := s.look(ctx, args, rotations, err)
		if errors.Is(err, errNoRotation) {
			return look{}, nil
		}
		return seen, err
	})
	if err != nil {
		return err
	}
	groups, stacks := []api.Group{}, []view.Stack{}
	for _, r := range readings {
		stack := view.Stack{Name: r.place.String(), Cluster: r.value.Cluster, Drains: r.value.drains, Unread: r.err}
		stack.Command = "noderoll status" + r.place.flags()
		if r.err != nil {
			groups = append(groups, api.Group{Stack: stack.Name, State: view.Unreachable, Error: r.err.Error()})
		}
		for _, g := range r.value.groups() {
			g.Stack = stack.Name
			groups = append(groups, g)
		}
		if len(args) == 0 || r.err != nil || !r.value.empty() {
			stacks = append(stacks, stack)
		}
	}
	if len(stacks) == 0 {
		return badInput("group %q has %w in any of the %d stacks", args[0], errNoRotation, len(places))
	}
	if output == asJSON {
		return joined(unread(readings), writeJSON(cmd.OutOrStdout(), groups))
	}
	output.screen(cmd).Stacks(stacks)
	return unread(readings)
}

// look is one backend's status at one instant.
type look struct {
	view.Cluster
	drains []interruption.Drain
	of     *backend
}

// look adds the rest of the status to what latestRotations has returned.
func (s *backend) look(
	ctx context.Context, args []string, rotations []*rotation.Rotation, rotationsErr error,
) (look, error) {
	swept, err := s.swept(ctx, args, rotationsErr)
	if err != nil {
		return look{}, err
	}
	drains, err := s.openDrains(ctx, args)
	cluster := view.Cluster{
		Rotations: rotations, Statuses: swept.Groups, Unenrolled: swept.Unenrolled,
		Pause: swept.PauseReason(), HeldBack: swept.OperatorHolds(), Now: time.Now(),
	}
	return look{cluster, drains, s}, err
}

func (l look) empty() bool { return len(l.Rotations)+len(l.Statuses)+len(l.Unenrolled) == 0 }

func (l look) print(screen *view.Screen) {
	screen.Status(l.Cluster)
	for _, line := range view.OpenDrains(l.drains, l.Now) {
		screen.Say(line)
	}
	if len(l.Rotations)+len(l.Statuses) == 0 {
		screen.Say("No group has been rotated in " + l.of.name + ".")
	}
	for _, hold := range l.HeldBack[max(0, len(l.HeldBack)-3):] {
		screen.Say(hold.Reason().Message + ".")
	}
	if l.Pause.Exists() {
		screen.Say(fmt.Sprintf("No rotation starts: %s. To go on: %s", l.Pause.Message, l.of.command("resume --all")))
	}
	if len(l.Unenrolled) > 0 {
		screen.Say(fmt.Sprintf("Not enrolled, and so never patched by this stack: %s. To see what that leaves outdated: %s",
			words.Some(l.Unenrolled), l.of.command("inventory")))
	}
}

// groups has an entry for each group that has a rotation or a status.
func (l look) groups() []api.Group {
	all := []api.Group{}
	for _, r := range l.Rotations {
		all = append(all, api.Group{Group: r.Group, State: view.State(r, l.Now), Rotation: api.NewRotation(r, r.InFlight)})
	}
	for _, status := range l.Statuses {
		i := slices.IndexFunc(all, func(g api.Group) bool { return g.Group == status.Group })
		if i < 0 {
			i, all = len(all), append(all, api.Group{Group: status.Group, State: string(status.State)})
		}
		all[i].Status = api.NewGroupStatus(status)
		own := func(d interruption.Drain) bool { return d.Group == status.Group }
		all[i].Drains = api.NewDrains(lists.Where(l.drains, own))
	}
	return all
}

// watch shows rotations until none is open, or Ctrl-C, and returns the last look. Unlike follow, it takes in
// rotations that start meanwhile, and waits for one that has stopped.
func (s *backend) watch(
	ctx context.Context, screen *view.Screen, args []string, last []*rotation.Rotation,
) ([]*rotation.Rotation, error) {
	for slices.ContainsFunc(last, (*rotation.Rotation).IsOpen) {
		screen.Follow(time.Now(), last...)
		sleep(ctx, s.pace)
		next, err := s.latestRotations(ctx, args)
		switch {
		case err == nil && ctx.Err() == nil:
			last = next
		case ctx.Err() == nil:
			return nil, err
		default:
			return last, nil
		}
	}
	return last, nil
}
