package cli

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/interruption"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/rollout"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/view"
)

func statusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status [GROUP]",
		Short: "Show how one group, or each, stands: its latest rotation, and what it waits for",
		Args:  arguments("[GROUP]"),
	}
	where, output := addBackendFlags(cmd), outputFlag(cmd)
	watch := cmd.Flags().BoolP("watch", "w", false, "keep showing it until no rotation is open")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return where.at(cmd, func(s *backend) error {
			screen := output.screen(cmd)
			rotations, err := s.latestRotations(cmd.Context(), args)
			if err == nil && *watch {
				rotations, err = s.watch(cmd.Context(), screen, args, rotations)
			}
			statuses, err := s.groupStatuses(cmd.Context(), args, err)
			if err != nil {
				return err
			}
			drains, err := s.openDrains(cmd.Context(), args)
			if err != nil {
				return err
			}
			now := time.Now()
			if *output == asJSON {
				return writeJSON(cmd.OutOrStdout(), groups(rotations, statuses, drains, now))
			}
			screen.Status(view.Cluster{Rotations: rotations, Statuses: statuses, Now: now})
			for _, line := range view.OpenDrains(drains, now) {
				screen.Say(line)
			}
			if len(rotations)+len(statuses) == 0 {
				screen.Say("No group has been rotated in " + s.name + ".")
			}
			return nil
		})
	}
	return cmd
}

// groups has an entry for each group that has a rotation or a status.
func groups(
	rotations []*rotation.Rotation, statuses []rollout.GroupStatus, drains []interruption.Drain, now time.Time,
) []api.Group {
	all := []api.Group{}
	for _, r := range rotations {
		all = append(all, api.Group{Group: r.Group, State: view.State(r, now), Rotation: api.NewRotation(r, r.InFlight)})
	}
	for _, status := range statuses {
		i := slices.IndexFunc(all, func(g api.Group) bool { return g.Group == status.Group })
		if i < 0 {
			i, all = len(all), append(all, api.Group{Group: status.Group, State: string(status.State)})
		}
		all[i].Status = api.NewGroupStatus(status)
		all[i].Drains = api.NewDrains(lists.Where(drains, func(d interruption.Drain) bool { return d.Group == status.Group }))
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
