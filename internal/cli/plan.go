package cli

import (
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/lists"
	"github.com/noderoll/noderoll/internal/view"
)

func planCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan [GROUP...]",
		Short: "Show what is outdated and why, what will block, and the time and cost; change nothing",
		Long: "Show what a rotation would do, for the groups named, or those with every --tag, or else those enrolled.\n" +
			"It runs in this process, against the current AWS settings and kubeconfig, unless --stack is given.",
		Example: "  noderoll plan workers --max-surge 20%\n  noderoll plan --tag team=shop --stack noderoll",
	}
	reading, policies, output := addReadingFlags(cmd), addPolicyFlags(cmd), outputFlag(cmd)
	limit := cmd.Flags().Duration("rehearse-for", time.Minute,
		"give up on the estimate of time and cost after this `duration`; 0 leaves it out")

	cmd.RunE = func(cmd *cobra.Command, groups []string) error {
		request, err := policies.request(api.Plan)
		if err != nil {
			return err
		}
		if *limit < 0 {
			return badInput("--rehearse-for %s is negative", *limit)
		}
		return reading.at(cmd, groups, request, func(s *backend, request api.Request) error {
			response, err := s.ask(cmd.Context(), request)
			if err != nil {
				return err
			}
			forecasts, screen := append([]api.Forecast{}, response.Forecasts...), output.screen(cmd)
			if *output == asText {
				printForecasts(screen, forecasts)
			}
			hasWork := func(f api.Forecast) bool { return len(f.Nodes) > 0 }
			if *limit > 0 && slices.ContainsFunc(forecasts, hasWork) {
				s.estimate(cmd.Context(), request, forecasts, *limit, screen)
				if err := cmd.Context().Err(); err != nil {
					return err
				}
				if *output == asText {
					screen.Estimate(lists.Where(forecasts, hasWork))
				}
			}
			if *output == asJSON {
				err = writeJSON(cmd.OutOrStdout(), forecasts)
			}
			return joined(err, refusals(forecasts))
		})
	}
	return cmd
}

// readingFlags are those of a command that only reads some groups, and so needs no stack.
type readingFlags struct {
	where *backendFlags
	tags  *[]string
}

func addReadingFlags(cmd *cobra.Command) readingFlags {
	where := addBackendFlags(cmd)
	where.needsNoStack()
	const usage = "choose the groups that have this `key[=value]`; may be repeated"
	return readingFlags{where, cmd.Flags().StringArray("tag", nil, usage)}
}

// at adds the choice of groups to a request, and runs a command in this process unless a stack is named.
func (f readingFlags) at(
	cmd *cobra.Command, groups []string, request api.Request, run func(*backend, api.Request) error,
) (err error) {
	if len(groups) > 0 && len(*f.tags) > 0 {
		return badInput("name groups or give --tag, not both")
	}
	if slices.Contains(groups, "") {
		return badInput("GROUP is empty")
	}
	request.Groups = groups
	if request.Tags, err = parseTags(*f.tags); err != nil {
		return err
	}
	f.where.local = !f.where.namesStack()
	return f.where.at(cmd, func(s *backend) error { return run(s, request) })
}

func parseTags(texts []string) (map[string]string, error) {
	tags := map[string]string{}
	for _, text := range texts {
		key, value, hasValue := strings.Cut(text, "=")
		if key == "" || hasValue && value == "" {
			return nil, badInput("--tag %q is incomplete; write KEY=VALUE, or KEY for any value", text)
		}
		if _, repeated := tags[key]; repeated {
			return nil, badInput("--tag names %q twice, but a group has one value for each key", key)
		}
		tags[key] = value
	}
	return tags, nil
}

func printForecasts(screen *view.Screen, forecasts []api.Forecast) {
	if len(forecasts) == 0 {
		screen.Say("No group matches. Name one, or opt one in with noderoll enroll.")
	}
	for i, forecast := range forecasts {
		if i > 0 {
			screen.Say("")
		}
		screen.Forecast(forecast)
	}
}

func refusals(forecasts []api.Forecast) (all error) {
	for _, f := range forecasts {
		if f.Refusal != "" {
			all = joined(all, badInput("cannot rotate %s: %s", f.Group, f.Refusal))
		}
	}
	return all
}
