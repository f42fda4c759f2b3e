package cli

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/spf13/cobra"

	"github.com/noderoll/noderoll/internal/groupspec"
	"github.com/noderoll/noderoll/internal/view"
)

var groupTargets = map[string]func(groupspec.Group) ([]byte, error){
	"terraform":      groupspec.Group.Terraform,
	"cloudformation": groupspec.Group.CloudFormation,
}

func groupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "group",
		Short: "Declare an Auto Scaling group in a file",
		Args:  cobra.NoArgs,
		// Without a function to run, cobra would answer a misspelt subcommand with help and success.
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(groupApplyCommand())
	return cmd
}

func groupApplyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply -f FILE",
		Short: "Create or update a group to match a file, or print it as Terraform or CloudFormation",
		Example: "  noderoll group apply -f workers.yaml --dry-run\n" +
			"  noderoll group apply -f workers.yaml --target terraform > workers.tf",
		Args: arguments(),
	}
	file := cmd.Flags().StringP("file", "f", "", "the group `file`, or - for standard input")
	target := cmd.Flags().String("target", "", "print the group as terraform or cloudformation, and call no AWS")
	flags := addChangeFlags(cmd)
	cmd.MarkFlagsMutuallyExclusive("target", "output")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		render, known := groupTargets[*target]
		switch {
		case *file == "":
			return badInput("no group file is named; add -f FILE")
		case cmd.Flags().Changed("target") && !known:
			return badInput("--target %q is unknown; use terraform or cloudformation", *target)
		}
		group, err := parseInput(cmd, *file, groupspec.Parse)
		if err != nil {
			return err
		}
		if render == nil {
			return flags.change(cmd, func(ctx context.Context, settings aws.Config) (groupspec.Plan, error) {
				plan, err := groupspec.PlanGroup(ctx, autoscaling.NewFromConfig(settings), group)
				if err != nil || !group.Enroll {
					return plan, err
				}
				// A file may be applied before its policy is stored.
				if _, err := readPolicy(cmd, policiesIn(settings), plan.Policy); err != nil {
					plan.Warnings = append(plan.Warnings, "the group is rotated only with a valid policy: "+view.Text(err.Error()))
				}
				return plan, nil
			})
		}
		text, err := render(group)
		if err != nil {
			return err
		}
		_, err = cmd.OutOrStdout().Write(text)
		return err
	}
	return cmd
}

// changeFlags are the flags of the commands that show a group's difference and then apply it.
type changeFlags struct {
	output      *format
	yes, dryRun *bool
}

func addChangeFlags(cmd *cobra.Command) changeFlags {
	addAWSFlags(cmd)
	return changeFlags{
		output: outputFlag(cmd),
		yes:    yesFlag(cmd),
		dryRun: cmd.Flags().Bool("dry-run", false, "show the difference and change nothing"),
	}
}

func (f changeFlags) change(
	cmd *cobra.Command, makePlan func(context.Context, aws.Config) (groupspec.Plan, error),
) error {
	settings, err := loadAWS(cmd)
	if err != nil {
		return err
	}
	plan, err := makePlan(cmd.Context(), settings)
	if err != nil {
		return err
	}
	forPeople := cmd.OutOrStdout()
	if *f.output == asJSON {
		forPeople = cmd.ErrOrStderr()
	}
	fmt.Fprint(forPeople, plan)

	apply := len(plan.Changes) > 0 && !*f.dryRun
	if apply {
		if err := confirmIn(cmd, *f.yes, "Apply this?", "Cluster "+plan.Cluster, settings); err != nil {
			return err
		}
		if err := plan.Apply(cmd.Context(), autoscaling.NewFromConfig(settings)); err != nil {
			return err
		}
		fmt.Fprintln(forPeople, "Applied.")
	}
	if *f.output != asJSON {
		return nil
	}
	return writeJSON(cmd.OutOrStdout(), struct {
		groupspec.Plan
		Applied bool `json:"applied"`
	}{plan, apply})
}
