package step

import (
	"errors"

	"github.com/poolforge/poolforge/internal/plan"
)

// A step returns a note on what it did, or an error. Stopped, Waiting and Aborted are errors that are no failures:
// as errors they can also abort a write from inside its callback.

// Stopped says why the work is not wanted, or not allowed, any more.
type Stopped string

func (s Stopped) Error() string { return string(s) }

// Waiting says what must change before the step is worth repeating.
type Waiting string

func (w Waiting) Error() string { return string(w) }

// Aborted ends a step for a fault that is reported elsewhere, or that the next plan mends. The step is not repeated
// and shows nothing on a resource, but its workflow ends as failed.
type Aborted struct{ Cause error }

func (a Aborted) Error() string { return a.Cause.Error() }
func (a Aborted) Unwrap() error { return a.Cause }

// Causes that stop any step.
const (
	ErrPoolGone = Stopped("the pool is gone")
	ErrFrozen   = Stopped(plan.FrozenNote)
)

// Failed reports whether err is a failure, and not a step that stopped or waits.
func Failed(err error) bool {
	_, stopped := errors.AsType[Stopped](err)
	_, waiting := errors.AsType[Waiting](err)
	_, aborted := errors.AsType[Aborted](err)
	return err != nil && !stopped && !waiting && !aborted
}

// Final marks a failure that the next plan must deal with, because a retry cannot.
func Final(err error) error { return final{err} }

// IsFinal reports whether Final has marked err, or the step was aborted.
func IsFinal(err error) bool {
	_, marked := errors.AsType[final](err)
	_, aborted := errors.AsType[Aborted](err)
	return marked || aborted
}

type final struct{ error }

func (f final) Unwrap() error { return f.error }
