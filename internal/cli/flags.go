package cli

import (
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/policy"
	"github.com/noderoll/noderoll/internal/strictyaml"
	"github.com/noderoll/noderoll/internal/view"
)

// format is the value of --output.
type format string

const (
	asText format = "text"
	asJSON format = "json"
	asCSV  format = "csv"
)

// formatChoice is --output, with the formats that its command has.
type formatChoice struct {
	chosen  format
	choices []string
}

// outputFlag offers text, JSON and whatever more.
func outputFlag(cmd *cobra.Command, more ...format) *format {
	choice := &formatChoice{chosen: asText}
	for _, f := range append([]format{asText, asJSON}, more...) {
		choice.choices = append(choice.choices, string(f))
	}
	cmd.Flags().VarP(choice, "output", "o", choice.offer())
	complete := cobra.FixedCompletions(choice.choices, cobra.ShellCompDirectiveNoFileComp)
	_ = cmd.RegisterFlagCompletionFunc("output", complete) // fails only for an unknown flag, or a second time
	return &choice.chosen
}

func (c *formatChoice) offer() string  { return strings.Join(c.choices, " or ") }
func (c *formatChoice) String() string { return string(c.chosen) }
func (*formatChoice) Type() string     { return "format" }

func (c *formatChoice) Set(text string) error {
	if !slices.Contains(c.choices, text) {
		return errors.New("use " + c.offer())
	}
	c.chosen = format(text)
	return nil
}

// screen shows progress. It leaves standard output to the JSON, if that was asked for.
func (f *format) screen(cmd *cobra.Command) *view.Screen {
	if *f == asJSON {
		return view.NewScreen(cmd.ErrOrStderr())
	}
	return view.NewScreen(cmd.OutOrStdout())
}

func writeJSON(out io.Writer, value any) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// policyFlags are --policy, --max-surge and --max-unavailable.
type policyFlags struct {
	cmd       *cobra.Command
	file      string
	overrides policy.Overrides
}

func addPolicyFlags(cmd *cobra.Command) *policyFlags {
	f := &policyFlags{cmd: cmd}
	cmd.Flags().StringVar(&f.file, "policy", "", "take the policy from this YAML or JSON `file`")
	addLimitFlags(cmd, &f.overrides)
	return f
}

func addLimitFlags(cmd *cobra.Command, o *policy.Overrides) {
	cmd.Flags().Func("max-surge", "the `amount` of instances beyond desired capacity, such as 3 or 20%",
		func(text string) error { o.MaxSurge = new(policy.Amount); return o.MaxSurge.Set(text) })
	cmd.Flags().Func("max-unavailable", "the `amount` of usable nodes below desired capacity, such as 1 or 5%",
		func(text string) error { o.MaxUnavailable = new(policy.Amount); return o.MaxUnavailable.Set(text) })
}

// into reads a flag's duration into a setting that stays nil without the flag.
func into(setting **policy.Duration) func(string) error {
	return func(text string) error {
		*setting = new(policy.Duration)
		return (*setting).UnmarshalText([]byte(text))
	}
}

// request returns a request with the policy and the limits that were given, and nil for the others.
func (f *policyFlags) request(action api.Action) (api.Request, error) {
	request := api.Request{Action: action, Overrides: f.overrides}
	if !f.cmd.Flags().Changed("policy") {
		return request, nil
	}
	if f.file == "" {
		return request, badInput("--policy is empty; name a file")
	}
	data, err := strictyaml.ReadFile(f.file)
	if err != nil {
		return request, err
	}
	parsed, err := policy.Parse(f.file, data)
	request.Policy = &parsed
	return request, err
}
