// Package cli holds the commands that people run against a hub.
package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"
)

// Commands returns every command but the servers. version is the release build's, or empty.
func Commands(version string) []*cobra.Command {
	return []*cobra.Command{
		initCommand(),
		checkCommand(),
		verifyCommand(version),
		statusCommand(),
		describeCommand(),
		refreshCommand(),
		releaseCommand(),
		replaceCommand(),
		bundleCommand(version),
		crdsCommand(),
		versionCommand(version),
	}
}

// Execute runs the command line and returns the exit code.
func Execute(ctx context.Context, root *cobra.Command) int {
	// Whatever fails before a command begins is a mistake on the command line.
	begun := false
	root.PersistentPreRun = func(*cobra.Command, []string) { begun = true }
	root.SilenceUsage = true
	root.SilenceErrors = true
	serveKubectl(root)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	root.PrintErrln("error:", withOwnName(strings.TrimSpace(err.Error())))
	if !begun {
		root.PrintErrf("See '%s --help'.\n", cmd.CommandPath())
		return exitUsage
	}
	if exit, ok := errors.AsType[exitError](err); ok {
		return exit.code
	}
	return exitFailed
}
