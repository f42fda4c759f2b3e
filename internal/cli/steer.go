package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/view"
)

func skipCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "skip GROUP NODE",
		Short: "Put a node back in service, and let the rotation go on without it",
		Long: "Leave one outdated node as it is for the rest of this rotation, which then ends Incomplete.\n" +
			"NODE is the node's name or its instance's ID.",
		Args: arguments("GROUP", "NODE"),
	}
	where := addBackendFlags(cmd)
	unusedYesFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		request := api.Request{Action: api.SkipNode, Group: args[0], Node: strings.TrimSpace(args[1])}
		return where.at(cmd, func(s *backend) error { return s.steer(cmd.Context(), s.screen(cmd), request) })
	}
	return cmd
}

func forceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "force GROUP NODE",
		Short: "Replace one node even if that means deleting its pods and its data",
		Long: "List what is on a node, ask, and then replace it whatever its pods' budgets say. Its replacement is still\n" +
			"usable first, and pods that can be evicted are. If the last rotation has skipped the node and ended, another\n" +
			"is started with the same policy. NODE is the node's name or its instance's ID.",
		Args: arguments("GROUP", "NODE"),
	}
	where, yes := addBackendFlags(cmd), yesFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		request := api.Request{Action: api.ForceNode, Group: args[0], Node: strings.TrimSpace(args[1]), DryRun: true}
		return where.at(cmd, func(s *backend) error {
			foretold, err := s.ask(cmd.Context(), request)
			if err != nil {
				return err
			}
			screen := s.screen(cmd)
			if foretold.Status == api.Started {
				screen.Say("This starts another rotation. " + foretold.Message)
			}
			screen.List(fmt.Sprintf("Forcing %s deletes these, unless they can be evicted first:", request.Node),
				foretold.Deletes, "nothing that is there now")
			if err := s.confirm(cmd, *yes, "Force it?"); err != nil {
				return err
			}
			request.DryRun = false
			return s.steer(cmd.Context(), screen, request)
		})
	}
	return cmd
}

func setCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "set GROUP",
		Short:   "Change the surge or the timeouts of a running rotation",
		Long:    "Change some settings for the rest of this rotation. The group's policy stays as it is.",
		Example: "  noderoll set workers --drain-timeout 2h\n  noderoll set workers --max-surge 6",
		Args:    arguments("GROUP"),
	}
	where := addBackendFlags(cmd)
	unusedYesFlag(cmd)
	var settings policy.Overrides
	addLimitFlags(cmd, &settings)
	cmd.Flags().Func("drain-timeout", "how long a drain may stand still, as a `duration` such as 2h", into(&settings.DrainTimeout))
	cmd.Flags().Func("ready-timeout", "how long a replacement may take to be usable, as a `duration`", into(&settings.ReadyTimeout))
	cmd.Flags().Func("batch-timeout", "how long a node may wait for its Jobs, as a `duration`", into(&settings.BatchTimeout))
	cmd.MarkFlagsOneRequired("max-surge", "max-unavailable", "drain-timeout", "ready-timeout", "batch-timeout")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		request := api.Request{Action: api.Set, Group: args[0], Overrides: settings}
		return where.at(cmd, func(s *backend) error { return s.steer(cmd.Context(), s.screen(cmd), request) })
	}
	return cmd
}

// steer gives an order, and waits until the rotation has taken it in.
func (s *backend) steer(ctx context.Context, screen *view.Screen, request api.Request) error {
	before, err := s.latestRotations(ctx, []string{request.Group})
	if err != nil {
		return err
	}
	screen.SkipPast(time.Now(), before...)
	response, err := s.ask(ctx, request)
	if err != nil {
		return err
	}
	if response.Order == nil {
		return fmt.Errorf("%s; the node was not forced", response.Message)
	}
	screen.Say(response.Message)
	hasOrder := func(r *rotation.Rotation) bool {
		return slices.ContainsFunc(r.Orders, func(o rotation.Order) bool { return o.At.Equal(response.Order.At) })
	}
	// A rotation that this process has taken up would stop with it.
	rotations, err := s.follow(ctx, screen, []subject{{request.Group, response.Rotation}}, func(r *rotation.Rotation) bool {
		return hasOrder(r) && (r.Paused || !s.Holds(r.Group))
	})
	if err != nil {
		return err
	}
	switch r := rotations[0]; {
	case !hasOrder(r):
		screen.Print(time.Now(), r)
		return fmt.Errorf("the rotation of %s ended before it saw the order", r.Group)
	case r.Ended():
		screen.Print(time.Now(), r)
	case r.Paused:
		screen.Say(fmt.Sprintf("%s is paused, so that takes effect when it goes on.", r.Group))
	default:
		screen.Say("The rotation has taken that in. To follow it: " + s.command("status --watch", r.Group))
	}
	return nil
}
