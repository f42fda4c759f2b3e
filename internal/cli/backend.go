package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/noderoll/noderoll/internal/advice"
	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/rotation"
	"github.com/noderoll/noderoll/internal/store"
	"github.com/noderoll/noderoll/internal/view"
)

// driver is what a stack and a local run do differently.
type driver interface {
	// Trigger hands a request to the trigger handler.
	Trigger(ctx context.Context, request api.Request) (api.Response, error)
	// Latest is store.Store's. A rotation's lease has expired if nothing is driving it.
	Latest(ctx context.Context, groups []string) ([]*rotation.Rotation, error)
	// Holds reports whether the group's rotation runs in this process, and so stops with it.
	Holds(group string) bool
	Close() error
}

// backend is where rotations run and are stored: a stack, or this machine.
type backend struct {
	driver
	store *store.Store
	// name reads as in "no rotation in NAME". flags select the same backend in a suggested command.
	name, flags string
	caller      string
	// stack is empty for a local run.
	stack, account, region string
	// cluster names the cluster, for a prompt.
	cluster func(context.Context) (string, error)
	// pace is the time between two looks at a rotation.
	pace time.Duration
}

// backendFlags are --stack, --region, --profile, --local, --state and --context.
type backendFlags struct {
	state, context string
	local          bool
	cmd            *cobra.Command
}

func addBackendFlags(cmd *cobra.Command) *backendFlags {
	f := &backendFlags{}
	f.addStackFlag(cmd)
	cmd.Flags().BoolVar(&f.local, "local", false, "use no stack: run in this process, with state in a local file")
	cmd.Flags().StringVar(&f.state, "state", "",
		"with --local, the state `file` (default: under $XDG_STATE_HOME/noderoll)")
	cmd.Flags().StringVar(&f.context, "context", "",
		"when no stack is used, the kubeconfig context's `name` (default: the current one)")
	cmd.MarkFlagsMutuallyExclusive("stack", "local")
	return f
}

func (f *backendFlags) addStackFlag(cmd *cobra.Command) {
	f.cmd = cmd
	cmd.Flags().Var(&repeated{}, "stack",
		"the stack, as `name[:region[:profile]]` (default: $NODEROLL_STACK, or noderoll)")
	addAWSFlags(cmd)
}

func (f *backendFlags) takesSeveralStacks() {
	f.cmd.Flags().Lookup("stack").Usage += "; may be repeated, or a list with commas"
}

func (f *backendFlags) needsNoStack() {
	flag := f.cmd.Flags().Lookup("stack")
	flag.Usage = strings.Replace(flag.Usage, "or "+defaultStack, "or none", 1)
}

// namesStack reports whether the user has chosen a stack, for the commands that use none otherwise.
func (f *backendFlags) namesStack() bool {
	return !f.local && (f.cmd.Flags().Changed("stack") || strings.TrimSpace(os.Getenv(stackVariable)) != "")
}

func (f *backendFlags) validate() error {
	if !f.local && (f.state != "" || f.context != "") {
		return badInput("--state and --context are for local runs; add --local")
	}
	return nil
}

// at runs a command on the one backend that the flags choose.
func (f *backendFlags) at(cmd *cobra.Command, run func(*backend) error) error {
	p, err := placeOf(cmd)
	if err := cmp.Or(f.validate(), err); err != nil {
		return err
	}
	return f.in(cmd.Context(), p, run)
}

func (f *backendFlags) in(ctx context.Context, p place, run func(*backend) error) error {
	settings, err := p.loadAWS(ctx)
	if err != nil {
		return err
	}
	who, err := identify(ctx, settings)
	if err != nil {
		return err
	}
	open := openStack
	if f.local {
		open = openLocal
	}
	s, err := open(f, p, settings, who)
	if err != nil {
		return err
	}
	s.caller, s.account, s.region = who.arn, who.account, settings.Region
	err = run(s)
	if !f.local {
		err = s.missingStack(err)
	}
	return joined(err, s.Close())
}

// ask makes a request in the caller's name. A refusal is bad input.
func (s *backend) ask(ctx context.Context, request api.Request) (api.Response, error) {
	request.RequestedBy = s.caller
	response, err := s.Trigger(ctx, request)
	if ctx.Err() != nil && !request.DryRun && !request.Action.OnlyReads() {
		return response, fmt.Errorf("interrupted before the answer came; see `%s`",
			s.command("status", one(request.Named())...))
	}
	if err == nil && response.Status == api.Refused {
		err = badInput("%s", response.Message)
	}
	return response, err
}

var errNoRotation = errors.New("no rotation")

// latestRotations returns the latest rotation of the group that args name, or of every group if they name none.
func (s *backend) latestRotations(ctx context.Context, args []string) ([]*rotation.Rotation, error) {
	rotations, err := s.Latest(ctx, args[:min(1, len(args))])
	if err == nil && len(args) > 0 && len(rotations) == 0 {
		err = badInput("group %q has %w in %s", args[0], errNoRotation, s.name)
	}
	return rotations, err
}

// findAll returns each subject's rotation.
func (s *backend) findAll(ctx context.Context, subjects []subject) ([]*rotation.Rotation, error) {
	latest, err := s.Latest(ctx, groupsOf(subjects))
	if err != nil {
		return nil, err
	}
	rotations := make([]*rotation.Rotation, len(subjects))
	for i, one := range subjects {
		j := slices.IndexFunc(latest, func(r *rotation.Rotation) bool {
			return r.Group == one.group && (r.ID == one.id || one.id == "")
		})
		if j >= 0 {
			rotations[i] = latest[j]
		} else if rotations[i], err = s.findPast(ctx, one.group, one.id); err != nil {
			return nil, err
		}
	}
	return rotations, nil
}

// findPast returns a rotation after which the group has begun another.
func (s *backend) findPast(ctx context.Context, group, id string) (*rotation.Rotation, error) {
	past, err := s.store.History(ctx, group)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(past, func(r rotation.Rotation) bool { return r.ID == id }); i >= 0 {
		return &past[i], nil
	}
	return nil, badInput("group %q has no rotation %q in %s; list them with: %s",
		group, id, s.name, s.command("history", group))
}

// command writes a command line for the user to paste.
func (s *backend) command(verb string, args ...string) string {
	return advice.Run(verb, args...).Line(s.flags)
}

// screen writes to standard output, with commands that work on this backend.
func (s *backend) screen(cmd *cobra.Command) *view.Screen {
	return view.NewScreen(cmd.OutOrStdout()).Advising(s.flags)
}
