package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/noderoll/noderoll/internal/api"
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
	return controlCommand(api.Abort, "End a rotation, put things back, and list whatever could not be")
}

func controlCommand(action api.Action, short string) *cobra.Command {
	cmd := &cobra.Command{Use: string(action) + " {GROUP | --all}", Short: short, Args: arguments("[GROUP]")}
	where := addBackendFlags(cmd)
	all := cmd.Flags().Bool("all", false, "every group that is being rotated")
	// Scripts pass --yes to every command. These never ask, since they are what stops a rotation in a hurry.
	yesFlag(cmd)
	cmd.Flags().Lookup("yes").Hidden = true

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *all == (len(args) > 0) {
			return badInput("name one group to %s, or give --all", action)
		}
		return where.at(cmd, func(s *backend) error {
			screen := view.NewScreen(cmd.OutOrStdout())
			rotations, err := s.latestRotations(cmd.Context(), args)
			if err != nil {
				return err
			}
			if *all {
				rotations = slices.DeleteFunc(rotations, (*rotation.Rotation).Ended)
				if len(rotations) == 0 {
					screen.Say("No group is being rotated in " + s.name + ".")
					return nil
				}
			}
			screen.SkipPast(time.Now(), rotations...)
			// One group's failure must not keep the request from the others.
			var subjects []subject
			var failures []error
			for _, r := range rotations {
				response, err := s.ask(cmd.Context(), api.Request{Action: action, Group: r.Group})
				if err != nil && !*all {
					return err
				}
				if err != nil {
					// Not wrapped: with other groups changed, a refusal is no longer bad input.
					failures = append(failures, errors.New(r.Group+": "+err.Error()))
					continue
				}
				screen.Say(response.Message)
				subjects = append(subjects, subject{r.Group, response.Rotation})
			}
			return joined(append(failures, s.awaitControl(cmd.Context(), screen, action, subjects))...)
		})
	}
	return cmd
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
