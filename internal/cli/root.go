// Package cli is the noderoll command: a file for each subcommand, and the few things that they share.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/noderoll/noderoll/internal/view"
)

// Main runs one command line and returns its exit status.
func Main(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	// Cobra words its own answer differently, and giving it a template would keep the linker from pruning methods.
	if len(args) > 0 && (args[0] == "--version" || args[0] == "-v") {
		args = []string{"version"}
	}
	root := rootCommand()
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	addCompletion(root)

	// Whatever fails before a command has begun is a fault in the command line.
	begun := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		if err := cmd.ValidateRequiredFlags(); err != nil {
			return err
		}
		if err := cmd.ValidateFlagGroups(); err != nil {
			return err
		}
		begun = true
		return nil
	}

	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitDone
	}
	if errors.Is(err, context.Canceled) {
		err = errInterrupted
	}
	if !begun {
		err = badInput("%w (see %s --help)", err, cmd.CommandPath())
	}
	fmt.Fprintln(stderr, "noderoll:", view.Text(err.Error()))
	return exitStatus(err)
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "noderoll",
		Short:         "Replace the outdated EC2 nodes of a Kubernetes cluster without hurting what runs on them",
		Version:       version(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(
		simulateCommand(),
		snapshotCommand(),
		planCommand(),
		rotateCommand(),
		statusCommand(),
		approveCommand(),
		pauseCommand(),
		resumeCommand(),
		abortCommand(),
		skipCommand(),
		forceCommand(),
		setCommand(),
		rejectCommand(),
		historyCommand(),
		inventoryCommand(),
		enrollCommand(),
		groupCommand(),
		policyCommand(),
		importCommand(),
		rbacCommand(),
		doctorCommand(),
		versionCommand(),
	)
	return root
}

// arguments accepts the named arguments. A name in brackets, such as [GROUP], may be left out.
func arguments(names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) > len(names) {
			return fmt.Errorf("unexpected argument %q", args[len(names)])
		}
		for i, name := range names {
			if i >= len(args) && name[0] != '[' {
				return fmt.Errorf("%s is missing", name)
			}
			if i < len(args) && args[i] == "" {
				return fmt.Errorf("%s is empty", name)
			}
		}
		return nil
	}
}
