package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/noderoll/noderoll/internal/view"
)

var errDeclined = errors.New("not confirmed; nothing was changed")

func yesFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().BoolP("yes", "y", false, "do not ask for confirmation")
}

// unusedYesFlag is for a command that never asks, since it is given in a hurry. Scripts pass --yes to every command.
func unusedYesFlag(cmd *cobra.Command) {
	yesFlag(cmd)
	cmd.Flags().Lookup("yes").Hidden = true
}

// confirm returns nil if --yes was given or the user answers yes to the question.
func (s *backend) confirm(cmd *cobra.Command, yes bool, question string) error {
	return confirm(cmd, yes, question, func(ctx context.Context) (string, error) {
		cluster, err := s.cluster(ctx)
		return scope("Cluster "+cluster, s.account, s.region), err
	})
}

// confirmIn is confirm for a command that calls AWS itself. clusters says which of them the change concerns.
func confirmIn(cmd *cobra.Command, yes bool, question, clusters string, settings aws.Config) error {
	return confirm(cmd, yes, question, func(ctx context.Context) (string, error) {
		who, err := identify(ctx, settings)
		return scope(clusters, who.account, settings.Region), err
	})
}

func scope(clusters, account, region string) string {
	return view.Text(fmt.Sprintf("%s, account %s, %s.", clusters, account, region))
}

// confirm begins the prompt with where the change would be made, which is looked up only if there is a prompt.
func confirm(cmd *cobra.Command, yes bool, question string, where func(context.Context) (string, error)) error {
	if yes {
		return nil
	}
	if in, ok := cmd.InOrStdin().(*os.File); !ok || !term.IsTerminal(int(in.Fd())) {
		return badInput("there is no terminal to confirm on, so nothing was changed; add --yes to go ahead")
	}
	place, err := where(cmd.Context())
	if err != nil {
		return err
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "%s %s [y/N] ", place, question)

	// A read from a terminal cannot be interrupted, so Ctrl-C leaves it behind.
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n')
		answers <- line
	}()
	var answer string
	select {
	case answer = <-answers:
	case <-cmd.Context().Done():
	}
	if !strings.HasSuffix(answer, "\n") {
		fmt.Fprintln(cmd.ErrOrStderr())
		return errDeclined
	}
	answer = strings.ToLower(strings.TrimSpace(answer))
	if answer != "y" && answer != "yes" {
		return errDeclined
	}
	return nil
}
