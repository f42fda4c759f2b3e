package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/noderoll/noderoll/internal/groupspec"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/view"
)

// policyPut is the flags of policy put.
type policyPut struct {
	file             string
	advanced, dryRun bool
	yes              *bool
}

func policyPutCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "put NAME -f FILE",
		Short: "Validate a policy and store it, comments included",
		Long: "Validate a policy and store it in Parameter Store. Before it replaces one, it shows the settings\n" +
			"that differ and asks. Groups that name the policy follow it from their next rotation.",
		Example: "  noderoll policy put fast -f fast.yaml\n  noderoll enroll workers --policy-name fast",
		Args:    arguments("NAME"),
	}
	put := &policyPut{yes: yesFlag(cmd)}
	addAWSFlags(cmd)
	cmd.Flags().StringVarP(&put.file, "file", "f", "", "the policy `file`, or - for standard input")
	cmd.Flags().BoolVar(&put.advanced, "advanced", false,
		"use Parameter Store's advanced tier, which holds 8 KiB and is charged for")
	cmd.Flags().BoolVar(&put.dryRun, "dry-run", false, "validate, show the difference and store nothing")
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return put.run(cmd, args[0]) }
	return cmd
}

func (p *policyPut) run(cmd *cobra.Command, name string) error {
	switch err := groupspec.ValidatePolicyName("NAME", name); {
	case err != nil:
		return err
	case name == defaultPolicy:
		return badInput("default names the built-in policy, which cannot be changed; choose another name")
	case p.file == "":
		return badInput("no policy file is named; add -f FILE")
	}
	text, err := parseInput(cmd, p.file, validPolicyText)
	if err != nil {
		return err
	}
	settings, err := loadAWS(cmd)
	if err != nil {
		return err
	}
	return p.store(cmd, settings, name, text)
}

// validPolicyText is the file as UTF-8 with plain line ends, if it holds a valid policy.
func validPolicyText(name string, data []byte) (string, error) {
	if _, err := policy.Parse(name, data); err != nil {
		return "", err
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return strings.ReplaceAll(string(text), "\r\n", "\n"), err
}

func (p *policyPut) store(cmd *cobra.Command, settings aws.Config, name, text string) error {
	ctx, out, policies := cmd.Context(), cmd.OutOrStdout(), policiesIn(settings)
	stored, former, err := policies.Find(ctx, name)
	if err != nil {
		return err
	}
	upgrades := p.advanced && !stored.Advanced
	stored.Advanced = stored.Advanced || p.advanced
	if why := stored.Unstorable(text); why != "" {
		return badInput("the policy %s", why)
	}
	switch {
	case text == former && !upgrades:
		fmt.Fprintf(out, "Policy %q: nothing to change.\n", name)
		return nil
	case stored.Version == 0:
		fmt.Fprintf(out, "Create policy %q, which differs from the defaults in:\n", name)
		former = "{}"
	default:
		fmt.Fprintf(out, "Update policy %q, which changes:\n", name)
	}
	printDifferences(out, settingsOf(former), settingsOf(text))
	if p.dryRun {
		return nil
	}
	const clusters = "Every cluster whose groups name this policy"
	if err := confirmIn(cmd, *p.yes || stored.Version == 0, "Store this?", clusters, settings); err != nil {
		return err
	}
	version, err := policies.Put(ctx, stored, text)
	if err == nil {
		fmt.Fprintf(out, "Stored as version %d in %s.\n", version, settings.Region)
	}
	return err
}

// settingsOf gives each top-level key of a policy, defaults included. An invalid policy has none.
func settingsOf(text string) map[string]json.RawMessage {
	settings := map[string]json.RawMessage{}
	if parsed, err := policy.Parse("", []byte(text)); err == nil {
		// A policy that has passed validation has been through JSON already.
		var encoded strings.Builder
		_ = writeJSON(&encoded, parsed)
		_ = json.Unmarshal([]byte(encoded.String()), &settings)
	}
	return settings
}

func printDifferences(out io.Writer, from, to map[string]json.RawMessage) {
	all, same := maps.Clone(from), true
	maps.Copy(all, to)
	for _, key := range slices.Sorted(maps.Keys(all)) {
		before, after := string(from[key]), string(to[key])
		switch {
		case before == after:
			continue
		case before == "":
			fmt.Fprintf(out, "  + %s: %s\n", key, view.Text(after))
		case after == "":
			fmt.Fprintf(out, "  - %s: %s\n", key, view.Text(before))
		default:
			fmt.Fprintf(out, "  ~ %s: %s -> %s\n", key, view.Text(before), view.Text(after))
		}
		same = false
	}
	if same {
		fmt.Fprintln(out, "  no setting")
	}
}
