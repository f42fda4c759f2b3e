package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/view"
)

func pauseCommand() *cobra.Command {
	return controlCommand(api.Pause, "Pause a rotation; once this returns, nothing more is evicted or terminated")
}

func resumeCommand() *cobra.Command {
	return controlCommand(api.Resume, "Let a paused rotation go on")
}

func abortCommand() *cobra.Command {
	return controlCommand(api.Abort, "End a rotation, put things back, and hold its new image back from every group")
}

func controlCommand(action api.Action, short string) *cobra.Command {
	cmd := &cobra.Command{Use: string(action) + " {GROUP | --all}", Short: short, Args: arguments("[GROUP]")}
	where := addBackendFlags(cmd)
	all := cmd.Flags().Bool("all", false, map[api.Action]string{
		api.Pause:  "every rotation, and let no other start until resume --all",
		api.Resume: "every rotation, and let others start again",
		api.Abort:  "every rotation",
	}[action])
	unusedYesFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *all == (len(args) > 0) {
			return badInput("name one group to %s, or give --all", action)
		}
		return where.at(cmd, func(s *backend) error {
			if *all {
				return s.controlAll(cmd.Context(), s.screen(cmd), action)
			}
			rotations, err := s.latestRotations(cmd.Context(), args)
			if err == nil && rotations[0].Ended() {
				err = badInput("%s is not being rotated", args[0])
			}
			if err != nil {
				return err
			}
			return s.controlEach(cmd.Context(), s.screen(cmd), action, rotations)
		})
	}
	return cmd
}

func (s *backend) controlAll(ctx context.Context, screen *view.Screen, action api.Action) error {
	if action != api.Abort {
		response, err := s.ask(ctx, api.Request{Action: action, All: true})
		if err != nil {
			return err
		}
		screen.Say(response.Message)
	}
	if action == api.Pause {
		defer screen.Say("To let every group go on: " + s.command("resume --all"))
	}
	rotations, err := s.Latest(ctx, nil)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(rotations, (*rotation.Rotation).IsOpen) {
		screen.Say("No group is being rotated in " + s.name + ".")
	}
	return s.controlEach(ctx, screen, action, rotations)
}

// controlEach gives the order to those of the rotations that are open, and waits for it to take effect.
func (s *backend) controlEach(
	ctx context.Context, screen *view.Screen, action api.Action, rotations []*rotation.Rotation,
) error {
	screen.SkipPast(time.Now(), rotations...)
	// One group's failure must not keep the order from the others.
	var subjects []subject
	var failures []error
	for _, r := range lists.Where(rotations, (*rotation.Rotation).IsOpen) {
		response, err := s.ask(ctx, api.Request{Action: action, Group: r.Group})
		switch {
		case err == nil:
			screen.Say(response.Message)
			subjects = append(subjects, subject{r.Group, response.Rotation})
		case response.Status == api.Refused && action == api.Abort:
			// The rotation has ended meanwhile, perhaps because another one's abort has held its image back.
			subjects = append(subjects, subject{r.Group, r.ID})
		case len(rotations) == 1:
			return err
		default:
			// Not wrapped: with other groups changed, a refusal is no longer bad input.
			failures = append(failures, errors.New(r.Group+": "+err.Error()))
		}
	}
	return joined(append(failures, s.awaitControl(ctx, screen, action, subjects))...)
}

// awaitControl waits until each stored rotation shows that the request has taken effect.
func (s *backend) awaitControl(ctx context.Context, screen *view.Screen, action api.Action, subjects []subject) error {
	rotations, err := s.follow(ctx, screen, subjects, func(r *rotation.Rotation) bool {
		if action == api.Pause {
			return r.Paused
		}
		// A rotation that this process has resumed would stop with it.
		return action == api.Resume && !r.Paused && !s.Holds(r.Group)
	})
	if err != nil {
		return err
	}
	for _, r := range rotations {
		if r.Paused && !r.Ended() {
			screen.Say(fmt.Sprintf("%s is paused at %s: nothing is evicted or terminated.", r.Group, view.Progress(r)))
			screen.Say("To go on: " + s.command("resume", r.Group))
		} else if !r.Ended() {
			screen.Say(fmt.Sprintf("%s goes on from %s.", r.Group, view.Progress(r)))
		}
	}
	hoped := rotation.Succeeded
	if action == api.Abort {
		hoped = rotation.Aborted
	}
	return conclude(screen, time.Now(), slices.DeleteFunc(rotations, (*rotation.Rotation).IsOpen), hoped)
}
