package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/noderoll/noderoll/internal/api"
	"github.com/noderoll/noderoll/internal/saved"
	"github.com/noderoll/noderoll/internal/view"
	"github.com/noderoll/noderoll/internal/words"
)

func snapshotCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "snapshot [GROUP...]",
		Short: "Print a copy of the cluster for simulate to rehearse; change nothing",
		Long: "Print what scheduling and draining need to know of the cluster, and of the groups named, or those\n" +
			"with every --tag, or else those enrolled. It only reads, and saves no environment or arguments.\n" +
			"It runs in this process, against the current AWS settings and kubeconfig, unless --stack is given.",
		Example: "  noderoll snapshot workers > cluster.json\n  noderoll simulate cluster.json",
	}
	reading := addReadingFlags(cmd)
	anonymize := cmd.Flags().Bool("anonymize", false, "replace every name and label, as for a bug report")

	cmd.RunE = func(cmd *cobra.Command, groups []string) error {
		return reading.at(cmd, groups, api.Request{}, func(s *backend, request api.Request) error {
			snapshot, refusals, err := s.takeSnapshot(cmd.Context(), request)
			if err != nil {
				return err
			}
			if *anonymize {
				snapshot.Anonymize()
			}
			if err := snapshot.Write(cmd.OutOrStdout()); err != nil {
				return err
			}
			pods := 0
			for _, workload := range snapshot.Workloads {
				pods += len(workload.Pods)
			}
			contents := fmt.Sprintf("Saved %s, %s and %s", words.Count(len(snapshot.Groups), "group"),
				words.Count(len(snapshot.Nodes), "node"), words.Count(pods, "pod"))
			view.NewScreen(cmd.ErrOrStderr()).Say(words.Clauses(contents, refusals) + ".")
			return nil
		})
	}
	return cmd
}

// takeSnapshot also says which of the request's groups cannot be rotated.
func (s *backend) takeSnapshot(
	ctx context.Context, request api.Request,
) (snapshot *saved.Snapshot, refusals string, err error) {
	request.Action, request.DryRun = api.Snapshot, true
	snapshot, err = saved.Collect(func(place string) ([]byte, string, error) {
		request.Continue = place
		response, err := s.ask(ctx, request)
		refusals = words.Clauses(refusals, response.Message)
		return response.Parcel, response.Continue, s.snapshotError(response, err)
	})
	return snapshot, refusals, err
}

// snapshotError explains the refusal of a stack that does not know the action.
func (s *backend) snapshotError(response api.Response, err error) error {
	message := response.Message
	if message == "the request names no group" || strings.HasPrefix(message, "the action ") {
		return badInput("%s is too old to take a snapshot; upgrade it, or leave out --stack", s.name)
	}
	return err
}
