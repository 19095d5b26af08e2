// Package cli holds the commands that people run against a hub.
package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
)

// Exit codes, as docs/commands.md lists them.
const (
	exitFailed   = 1
	exitUsage    = 2
	exitNotFound = 3
	exitTimeout  = 4
	exitHub      = 5
)

type exitError struct {
	error
	code int
}

func (e exitError) Unwrap() error { return e.error }

func exitf(code int, format string, args ...any) error {
	return exitError{fmt.Errorf(format, args...), code}
}

// hubError sorts an error from the API server by its exit code.
func hubError(err error) error {
	switch {
	case err == nil:
		return nil
	case meta.IsNoMatchError(err):
		return exitf(exitHub, "%w; check that this is the hub, and that the CRDs of `poolforge crds` are applied", err)
	case apierrors.IsNotFound(err):
		return exitError{err, exitNotFound}
	}
	return exitError{err, exitHub}
}

// Commands returns every command but the servers. version is the release build's, or empty.
func Commands(version string) []*cobra.Command {
	return []*cobra.Command{
		checkCommand(), verifyCommand(version), statusCommand(), refreshCommand(), releaseCommand(), crdsCommand(), versionCommand(version),
	}
}

// Execute runs the command line and returns the exit code.
func Execute(ctx context.Context, root *cobra.Command) int {
	// Whatever fails before a command begins is a mistake on the command line.
	begun := false
	root.PersistentPreRun = func(*cobra.Command, []string) { begun = true }
	root.SilenceUsage, root.SilenceErrors = true, true
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	root.PrintErrln("error:", strings.TrimSpace(err.Error()))
	if !begun {
		root.PrintErrf("See '%s --help'.\n", cmd.CommandPath())
		return exitUsage
	}
	if exit, ok := errors.AsType[exitError](err); ok {
		return exit.code
	}
	return exitFailed
}
