package cli

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/spf13/cobra"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/cloud"
	"github.com/noderoll/noderoll/internal/doctor"
	"github.com/noderoll/noderoll/internal/groupspec"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/view"
)

func enrollCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "enroll GROUP",
		Short: "Give a group the tag and lifecycle hook that put it in the stack's care",
		Long: "Give a group noderoll's tag and lifecycle hook, and change nothing else. From then on the stack replaces\n" +
			"its outdated nodes unasked, so look at noderoll plan GROUP first. A group or a policy that the stack would\n" +
			"refuse is refused. With --stack, that stack also checks the cluster, and the policy's hooks and alarms.",
		Args: arguments("GROUP"),
	}
	policyName := cmd.Flags().String("policy-name", "", "the policy's `name` (the group's current one, or else default)")
	flags, where := addChangeFlags(cmd), &backendFlags{}
	where.addStackFlag(cmd)
	where.needsNoStack()

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if cmd.Flags().Changed("policy-name") && *policyName == "" {
			return badInput("--policy-name is empty; name a policy, or leave the flag out")
		}
		return flags.change(cmd, func(ctx context.Context, settings aws.Config) (groupspec.Plan, error) {
			plan, err := groupspec.PlanEnrollment(ctx, autoscaling.NewFromConfig(settings), args[0], *policyName)
			if err != nil {
				return plan, err
			}
			chosen, err := readPolicy(cmd, policiesIn(settings), plan.Policy)
			switch askStack := where.namesStack(); {
			case cloud.Denied(err) && !askStack:
				plan.Warnings = append(plan.Warnings, "the policy was not checked: "+view.Text(err.Error()))
				return plan, nil
			case err != nil || !askStack:
				return plan, err
			}
			return plan, where.at(cmd, func(s *backend) error { return s.wouldRotate(ctx, plan.Group, chosen) })
		})
	}
	return cmd
}

// wouldRotate fails if the stack would refuse the group, or could never finish a rotation under the policy.
func (s *backend) wouldRotate(ctx context.Context, group string, chosen policy.Policy) error {
	response, err := s.ask(ctx, api.Request{Action: api.Plan, Groups: []string{group}, Policy: &chosen})
	err = joined(err, refusals(response.Forecasts))
	for _, f := range response.Forecasts {
		for _, finding := range slices.Concat(f.Holds, f.Blockers) {
			if finding.Code == rotation.AlarmMissing || finding.Code == doctor.HookUnusable {
				err = joined(err, badInput("%s; %s", finding.What, finding.Fix))
			}
		}
	}
	return err
}
