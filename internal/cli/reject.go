package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/noderoll/noderoll/internal/api"
)

func rejectCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reject AMI",
		Short: "Hold an image back from every group, and abort the rotations that are bringing it in",
		Long: "Hold an image back from every group until somebody asks for it by rotating a group by name. Where noderoll\n" +
			"published the image, it also reverts the launch template. Elsewhere that is for you to do.",
		Args: arguments("AMI"),
	}
	where := addBackendFlags(cmd)
	unusedYesFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return where.at(cmd, func(s *backend) error {
			response, err := s.ask(cmd.Context(), api.Request{Action: api.Reject, Image: strings.TrimSpace(args[0])})
			if err != nil {
				return err
			}
			screen := s.screen(cmd)
			screen.Say(response.Message + ".")
			var groups []string
			for _, answer := range response.Groups {
				groups = append(groups, answer.Group)
			}
			if len(groups) == 0 {
				return nil
			}
			// An abort of its own also revives a rotation that has stopped, so that it is undone.
			rotations, err := s.Latest(cmd.Context(), groups)
			if err != nil {
				return err
			}
			return s.controlEach(cmd.Context(), screen, api.Abort, rotations)
		})
	}
	return cmd
}
