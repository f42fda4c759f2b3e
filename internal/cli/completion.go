package cli

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// addCompletion adds cobra's completion command, and teaches it noderoll's arguments and flags.
func addCompletion(root *cobra.Command) {
	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	completeValues(root)
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		if cmd.Name() == "completion" {
			// Cobra's own would print its help and succeed, and that would be saved as the script.
			cmd.RunE = func(*cobra.Command, []string) error { return badInput("name a shell: bash, zsh, fish or powershell") }
		}
	}
}

// completeValues offers files and choices wherever the help asks for them.
func completeValues(cmd *cobra.Command) {
	files := cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
	if strings.HasSuffix(cmd.Use, cmd.Name()+" FILE") || strings.HasSuffix(cmd.Use, " [FILE]") {
		cmd.ValidArgsFunction = files
	}
	byKind := map[string]cobra.CompletionFunc{
		"file":      files,
		"directory": cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
	}
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if kind, _ := pflag.UnquoteUsage(flag); byKind[kind] != nil {
			_ = cmd.RegisterFlagCompletionFunc(flag.Name, byKind[kind]) // fails only for an unknown flag, or a second time
		}
	})
	for _, sub := range cmd.Commands() {
		completeValues(sub)
	}
}
