package cli

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/reason"
	"github.com/noderoll/noderoll/internal/rollout"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/view"
)

var instanceID = regexp.MustCompile(`^i-[0-9a-f]+$`)

func rotateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rotate {GROUP... | --all}",
		Short: "Replace the outdated nodes of some groups or of all, and follow that to its end",
		Long: "Replace the outdated nodes of Auto Scaling groups. It says what it would do, asks, and then follows the\n" +
			"rotations to their end. Groups with the same groupOrder rotate together. Run it again to resume rotations\n" +
			"that have stopped.",
		Example: "  noderoll rotate --all\n  noderoll rotate web workers --local --max-surge 2 --yes",
	}
	where, policies, yes, output := addBackendFlags(cmd), addPolicyFlags(cmd), yesFlag(cmd), outputFlag(cmd)
	all := cmd.Flags().Bool("all", false, "every enrolled group; with --local, every group that has a node in the cluster")
	now := cmd.Flags().Bool("now", false, "pass windows, freezes and approval for this run; every other protection stays")
	var scope api.Scope
	cmd.Flags().BoolVar(&scope.ForceRefresh, "force-refresh", false, "replace every node, even those that are current")
	cmd.Flags().StringSliceVar(&scope.Instances, "instance", nil,
		"also replace the instance with this `id`; may be repeated")

	cmd.RunE = func(cmd *cobra.Command, groups []string) error {
		if err := groupsOrAll(groups, *all); err != nil {
			return err
		}
		request, err := policies.request(api.Rotate)
		if err != nil {
			return err
		}
		if cmd.Flags().Changed("instance") && len(scope.Instances) == 0 {
			return badInput("--instance is empty; give an instance ID")
		}
		if len(scope.Instances) > 0 && len(groups) != 1 {
			return badInput("--instance needs exactly one GROUP")
		}
		for i, id := range scope.Instances {
			scope.Instances[i] = strings.TrimSpace(id)
			if !instanceID.MatchString(scope.Instances[i]) {
				return badInput("--instance %q is not an instance ID, such as i-0123456789abcdef0", id)
			}
		}
		request.Groups, request.All, request.Scope, request.Now = groups, *all, scope, *now
		return where.at(cmd, func(s *backend) error {
			results, err := s.rotate(cmd, output.screen(cmd).Advising(s.flags), request, *yes)
			switch {
			case results == nil || *output != asJSON:
				return err
			case len(groups) == 1:
				return joined(err, writeJSON(cmd.OutOrStdout(), results[0]))
			}
			return joined(err, writeJSON(cmd.OutOrStdout(), results))
		})
	}
	return cmd
}

// groupsOrAll checks the arguments of a command that takes either.
func groupsOrAll(groups []string, all bool) error {
	switch {
	case all && len(groups) > 0:
		return badInput("name groups or give --all, not both")
	case !all && len(groups) == 0:
		return badInput("GROUP is missing; name a group, or give --all")
	case slices.Contains(groups, ""):
		return badInput("GROUP is empty")
	}
	return nil
}

// rotateResult is what --output json prints for a group. It has no rotation if nothing was outdated.
type rotateResult struct {
	Group    string        `json:"group"`
	Status   api.Status    `json:"status"`
	Message  string        `json:"message"`
	Rotation *api.Rotation `json:"rotation,omitempty"`
}

func (s *backend) rotate(cmd *cobra.Command, screen *view.Screen, request api.Request, yes bool) ([]rotateResult, error) {
	answers, err := s.start(cmd, screen, request, yes)
	if err != nil {
		return nil, err
	}
	var results []rotateResult
	var subjects []subject
	var leftOut error
	for _, a := range answers {
		results = append(results, rotateResult{Group: a.Group, Status: a.Status, Message: a.Message})
		if a.Status != api.Current && a.Status != api.Refused {
			subjects = append(subjects, subject{a.Group, a.Rotation})
		}
		// A group that is not noderoll's to rotate is no failure of --all.
		notOurs := []reason.Code{rotation.GroupManaged, rotation.ControlPlane, rollout.ObserveOnly, rollout.DrainsOnly}
		if a.Status == api.Refused && !slices.Contains(notOurs, a.Code) {
			leftOut = joined(leftOut, errors.New(a.Message))
		}
	}
	ended, err := s.follow(cmd.Context(), screen, subjects, never)
	if err != nil {
		return nil, err
	}
	for _, r := range ended {
		i := slices.IndexFunc(results, func(result rotateResult) bool { return result.Group == r.Group })
		results[i].Rotation = api.NewRotation(r, r.InFlight)
	}
	return results, joined(conclude(screen, time.Now(), ended, rotation.Succeeded), leftOut)
}

// start shows what the request would do, asks, and makes it for just the groups that were shown.
func (s *backend) start(cmd *cobra.Command, screen *view.Screen, request api.Request, yes bool) ([]api.Answer, error) {
	request.DryRun = true
	foretold, err := s.ask(cmd.Context(), request)
	if err != nil {
		return nil, err
	}
	answers := foretold.Groups
	request.DryRun, request.All, request.Groups = false, false, nil
	for _, a := range answers {
		screen.Say(a.Message)
		if a.Status == api.Started || a.Status == api.Resumed || a.Status == api.Running && request.Now {
			request.Groups = append(request.Groups, a.Group)
		}
	}
	for _, forecast := range foretold.Forecasts {
		screen.Outages(forecast)
	}
	if len(request.Groups) == 0 {
		return answers, nil
	}
	if err := s.confirm(cmd, yes, "Go ahead?"); err != nil {
		return nil, err
	}
	response, err := s.ask(cmd.Context(), request)
	for _, a := range response.Groups {
		i := slices.IndexFunc(answers, func(before api.Answer) bool { return before.Group == a.Group })
		if err == nil && a.Status != answers[i].Status {
			screen.Say(a.Message)
		}
		answers[i] = a
	}
	return answers, err
}
