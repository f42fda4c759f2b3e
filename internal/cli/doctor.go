package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/cloud"
	"github.com/noderoll/noderoll/internal/shell"
	"github.com/noderoll/noderoll/internal/view"
	"github.com/noderoll/noderoll/internal/words"
)

func doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor [GROUP...]",
		Short: "Check the setup from inside the stack, and print the fix for each fault; change nothing",
		Long: "Ask the stack to check, with each function's own network and role, " +
			"that it can reach and use the cluster, and that\n" +
			"the groups named, or else all that are enrolled, can be rotated. The exit status is 1 if a check fails.",
	}
	where, output := &backendFlags{}, outputFlag(cmd)
	where.addStackFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, groups []string) error {
		if slices.Contains(groups, "") {
			return badInput("GROUP is empty")
		}
		return where.at(cmd, func(s *backend) error {
			response, err := s.ask(cmd.Context(), api.Request{Action: api.Doctor, Groups: groups})
			if cmd.Context().Err() != nil {
				return errInterrupted
			}
			checks := append([]api.Check{stackCheck(s, s.stack, err)}, response.Checks...)
			for i := range checks {
				checks[i].Command = inSamePlace(cmd, checks[i].Command)
			}
			if *output == asJSON {
				return joined(failedChecks(checks), writeJSON(cmd.OutOrStdout(), checks))
			}
			view.NewScreen(cmd.OutOrStdout()).Checks(checks)
			return failedChecks(checks)
		})
	}
	return cmd
}

// stackCheck judges the call to the trigger function, which cannot check that itself.
func stackCheck(s *backend, stack string, err error) api.Check {
	check := api.Check{Name: "stack", Verdict: api.CheckPassed, Found: s.name + " answers"}
	if err == nil {
		return check
	}
	check.Verdict, check.Found = api.CheckFailed, err.Error()
	switch {
	case cloud.Missing(err):
		check.Found, check.Fix = "there is no "+s.name, "deploy it, or name yours with --stack and its Region with --region"
		check.Command = "aws cloudformation describe-stacks --query 'Stacks[].StackName'"
	case cloud.Denied(err):
		check.Fix = fmt.Sprintf("allow %s the action lambda:InvokeFunction on %s-trigger", s.caller, stack)
	case exitStatus(err) == exitBadInput:
		check.Fix = "the stack does not know this request; deploy the version that noderoll version prints"
	default:
		check.Fix = "read its log, and try again"
		check.Command = "aws logs tail " + shell.Word("/noderoll/"+stack)
	}
	return check
}

func failedChecks(checks []api.Check) error {
	failed := slices.DeleteFunc(slices.Clone(checks), func(c api.Check) bool { return c.Verdict != api.CheckFailed })
	if len(failed) > 0 {
		return fmt.Errorf("%d of %s failed", len(failed), words.Count(len(checks), "check"))
	}
	return nil
}
