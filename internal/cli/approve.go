package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/rollout"
	"github.com/noderoll/noderoll/internal/view"
	"github.com/noderoll/noderoll/internal/words"
)

func approveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "approve {GROUP... | --all}",
		Short: "Let the stack rotate groups to the targets that await approval",
		Long: "Approve the targets that are shown. Each rotation starts at its group's next turn inside a window.\n" +
			"If a target changes, the rotation is undone and the new target needs an approval of its own.",
	}
	where, yes := addBackendFlags(cmd), yesFlag(cmd)
	all := cmd.Flags().Bool("all", false, "every group that is awaiting approval")

	cmd.RunE = func(cmd *cobra.Command, groups []string) error {
		if err := groupsOrAll(groups, *all); err != nil {
			return err
		}
		if where.local {
			return badInput("a local run needs no approval; use noderoll rotate --local")
		}
		return where.at(cmd, func(s *backend) error { return s.approve(cmd, groups, *yes) })
	}
	return cmd
}

// approve approves the groups, or with none all that are awaiting approval.
func (s *backend) approve(cmd *cobra.Command, groups []string, yes bool) error {
	item, err := s.store.ClusterStatus(cmd.Context())
	if err != nil {
		return err
	}
	for _, group := range groups {
		switch state := item.Value.Of(group).State; state {
		case rollout.AwaitingApproval:
		case "":
			return badInput("no sweep of %s has seen a group %q; check the name, and that it is enrolled", s.name, group)
		default:
			return badInput("%s is not awaiting approval; it is %s", group, state)
		}
	}
	request, screen := api.Request{Action: api.Approve, Targets: map[string]*fleet.Spec{}}, view.NewScreen(cmd.OutOrStdout())
	for _, status := range item.Value.Groups {
		if status.State == rollout.AwaitingApproval && (len(groups) == 0 || slices.Contains(groups, status.Group)) {
			request.Groups, request.Targets[status.Group] = append(request.Groups, status.Group), &status.Target
			screen.Say(
				fmt.Sprintf("%s: %s to replace with %s.", status.Group, words.Count(status.Outdated, "node"), status.Target))
		}
	}
	if len(request.Groups) == 0 {
		screen.Say("No group is awaiting approval in " + s.name + ".")
		return nil
	}
	if err := s.confirm(cmd, yes, "Approve?"); err != nil {
		return err
	}
	response, err := s.ask(cmd.Context(), request)
	if err == nil {
		screen.Say(response.Message)
		screen.Say("To follow it: " + s.command("status", one(request.Groups)...))
	}
	return err
}
