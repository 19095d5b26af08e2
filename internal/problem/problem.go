// Package problem is the error that people read: a reason for a condition, and a message with the remedy.
package problem

import (
	"errors"
	"fmt"
	"strings"
)

// Problem is a failure with a known cause.
type Problem struct {
	// Reason is CamelCase, for a condition.
	Reason string
	// Message names the cause and the remedy.
	Message string
	// NeedsPerson says that trying again will not help until someone acts.
	NeedsPerson bool

	cause error
}

func (p *Problem) Error() string { return p.Message }
func (p *Problem) Unwrap() error { return p.cause }

// Config is a problem that a person must mend. The format may use %w.
func Config(reason, format string, args ...any) error {
	err := fmt.Errorf(format, args...)
	return &Problem{Reason: reason, Message: err.Error(), NeedsPerson: true, cause: errors.Unwrap(err)}
}

// Transient is a problem that may go away by itself. The format may use %w.
func Transient(reason, format string, args ...any) error {
	err := fmt.Errorf(format, args...)
	return &Problem{Reason: reason, Message: err.Error(), cause: errors.Unwrap(err)}
}

// maxMessage keeps conditions and Events readable when a fault quotes something large.
const maxMessage = 1500

// Of describes any error. The first Problem inside it gives the reason.
func Of(err error) Problem {
	described := Problem{Reason: "Error"}
	if first, ok := errors.AsType[*Problem](err); ok {
		described = *first
	}
	oneLine := strings.ReplaceAll(err.Error(), "\n", "; ")
	described.Message = Clip(oneLine, maxMessage)
	return described
}

// Is reports whether err is a problem with the given reason.
func Is(err error, reason string) bool { return err != nil && Of(err).Reason == reason }

// All flattens joined errors into one Problem each.
func All(err error) []Problem {
	if err == nil {
		return nil
	}
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok {
		return []Problem{Of(err)}
	}
	var all []Problem
	for _, part := range joined.Unwrap() {
		all = append(all, All(part)...)
	}
	return all
}

// Clip shortens text to about limit bytes. It cuts out the middle, because a message starts with its cause and ends with its remedy.
func Clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	start := text[:limit/2]
	end := text[len(text)-limit/2:]
	return strings.ToValidUTF8(start+"…"+end, "")
}

// List joins the first few names and counts the rest.
func List(names []string) string {
	const shown = 5
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}
