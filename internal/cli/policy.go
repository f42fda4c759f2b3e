package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/noderoll/noderoll/internal/cloud"
	"github.com/noderoll/noderoll/internal/fleet"
	"github.com/noderoll/noderoll/internal/groupspec"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/shell"
	"github.com/noderoll/noderoll/internal/strictyaml"
	"github.com/noderoll/noderoll/internal/view"
)

// defaultPolicy names the policy that is built in.
const defaultPolicy = "default"

func policyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "policy",
		Short: "Validate, store and show the policies in Parameter Store",
		Args:  cobra.NoArgs,
		// Without a function to run, cobra would answer a misspelt subcommand with help and success.
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(policyPutCommand(), policyGetCommand(), policyListCommand())
	return cmd
}

func policiesIn(settings aws.Config) cloud.Policies {
	return cloud.Policies{Client: ssm.NewFromConfig(settings)}
}

// readPolicy reads the policy that a group's tag names, as the stack would.
func readPolicy(cmd *cobra.Command, policies cloud.Policies, name string) (policy.Policy, error) {
	text, err := policyText(cmd, policies, name)
	if err != nil {
		return policy.Policy{}, err
	}
	return policy.Parse(fleet.PolicyPath+name, []byte(text))
}

func policyText(cmd *cobra.Command, policies cloud.Policies, name string) (string, error) {
	if name == defaultPolicy {
		text, err := yaml.Marshal(policy.Default())
		return string(text), err
	}
	text, err := policies.Text(cmd.Context(), name)
	if errors.Is(err, cloud.ErrNoParameter) {
		err = badInput("there is no policy %q in %s; store it with: noderoll policy put %s -f FILE%s",
			name, policies.Client.Options().Region, shell.Word(name), awsFlagsOf(cmd))
	}
	return text, err
}

func policyGetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "get NAME",
		Short: "Print a policy as it was stored, or as JSON with every default filled in",
		Args:  arguments("NAME"),
	}
	output := outputFlag(cmd)
	addAWSFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := groupspec.ValidatePolicyName("NAME", args[0]); err != nil {
			return err
		}
		settings, err := loadAWS(cmd)
		if err != nil {
			return err
		}
		text, err := policyText(cmd, policiesIn(settings), args[0])
		if err != nil {
			return err
		}
		parsed, invalid := policy.Parse(fleet.PolicyPath+args[0], []byte(text))
		switch {
		case *output == asText:
			// An invalid policy is printed too, so that it can be mended.
			fmt.Fprintln(cmd.OutOrStdout(), strings.TrimSuffix(strings.Map(printable, text), "\n"))
		case invalid == nil:
			return writeJSON(cmd.OutOrStdout(), parsed)
		}
		return invalid
	}
	return cmd
}

// printable drops the control characters that a terminal would act on.
func printable(r rune) rune {
	if unicode.IsControl(r) && r != '\n' && r != '\t' {
		return -1
	}
	return r
}

// listedPolicy is one row of policy list.
type listedPolicy struct {
	cloud.StoredPolicy
	// Problem says why the stack would not use the policy.
	Problem string `json:"problem,omitempty"`
}

func policyListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the stored policies, and say which are invalid", Args: arguments()}
	output := outputFlag(cmd)
	addAWSFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		settings, err := loadAWS(cmd)
		if err != nil {
			return err
		}
		rows, err := listPolicies(cmd.Context(), policiesIn(settings))
		switch {
		case err != nil:
			return err
		case *output == asJSON:
			return writeJSON(cmd.OutOrStdout(), rows)
		case len(rows) == 0:
			fmt.Fprintf(cmd.OutOrStdout(), "No policy is stored in %s. Store one with noderoll policy put.\n", settings.Region)
			return nil
		}
		return printPolicies(cmd.OutOrStdout(), rows)
	}
	return cmd
}

func listPolicies(ctx context.Context, policies cloud.Policies) ([]listedPolicy, error) {
	stored, err := policies.List(ctx)
	rows := []listedPolicy{}
	for _, s := range stored {
		row := listedPolicy{StoredPolicy: s}
		_, err := policies.Get(ctx, s.Name)
		switch _, invalid := errors.AsType[*strictyaml.Error](err); {
		case s.Name == defaultPolicy:
			row.Problem = "never read, since default names the built-in policy"
		case invalid || cloud.Denied(err):
			row.Problem = err.Error()
		case errors.Is(err, cloud.ErrNoParameter):
			continue // deleted a moment ago
		case err != nil:
			return nil, err
		}
		rows = append(rows, row)
	}
	return rows, err
}

func printPolicies(out io.Writer, rows []listedPolicy) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tVERSION\tTIER\tMODIFIED (UTC)\tSTATE")
	for _, row := range rows {
		tier, state := "standard", "valid"
		if row.Advanced {
			tier = "advanced"
		}
		if row.Problem != "" {
			state = view.Text(row.Problem)
		}
		fmt.Fprintf(table, "%s\t%d\t%s\t%s\t%s\n",
			view.Text(row.Name), row.Version, tier, row.Modified.UTC().Format(time.DateTime), state)
	}
	return table.Flush()
}
