package cli

import (
	"errors"
	"fmt"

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

// exitError is an error with its exit code. Any other error means exitFailed.
type exitError struct {
	error
	code int
}

func (e exitError) Unwrap() error { return e.error }

func exitf(code int, format string, args ...any) error {
	return exitError{error: fmt.Errorf(format, args...), code: code}
}

// hubError sorts an error from the API server by its exit code.
func hubError(err error) error {
	switch {
	case err == nil:
		return nil
	case meta.IsNoMatchError(err):
		return exitf(exitHub, "%w; check that this is the hub, and that the CRDs of `poolforge crds` are applied", err)
	case apierrors.IsNotFound(err):
		return exitError{error: err, code: exitNotFound}
	}
	return exitError{error: err, code: exitHub}
}

// isTransient reports whether the API server failed in a way that is worth another try.
func isTransient(err error) bool {
	exit, ok := errors.AsType[exitError](err)
	return ok && exit.code == exitHub && !apierrors.IsForbidden(err) && !apierrors.IsUnauthorized(err)
}
