package temporalconn

import (
	"errors"
	"strings"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"google.golang.org/genproto/googleapis/rpc/errdetails"

	"github.com/poolforge/poolforge/internal/problem"
)

// Shortage sorts the causes of ResourceExhausted by their remedy.
type Shortage int

// Shortages.
const (
	// NoShortage is any other error, or none.
	NoShortage Shortage = iota
	// WorkflowBusy means that one workflow is locked or closing. It passes within moments.
	WorkflowBusy
	// Overloaded means that a rate or concurrency limit is reached. It passes if the callers back off.
	Overloaded
	// LimitReached means that something is full. It lasts until an operator acts.
	LimitReached
)

// ShortageOf says what Temporal was short of. A cause that is unknown counts as overload.
func ShortageOf(err error) Shortage {
	exhausted, ok := errors.AsType[*serviceerror.ResourceExhausted](err)
	if !ok {
		return NoShortage
	}
	switch exhausted.Cause {
	case enums.RESOURCE_EXHAUSTED_CAUSE_BUSY_WORKFLOW:
		return WorkflowBusy
	case enums.RESOURCE_EXHAUSTED_CAUSE_PERSISTENCE_STORAGE_LIMIT, enums.RESOURCE_EXHAUSTED_CAUSE_WORKER_DEPLOYMENT_LIMITS:
		return LimitReached
	default:
		return Overloaded
	}
}

// RequestedDelay is how long Temporal asked the caller to stay away, or zero.
func RequestedDelay(err error) time.Duration {
	exhausted, ok := errors.AsType[*serviceerror.ResourceExhausted](err)
	if !ok {
		return 0
	}
	for _, detail := range exhausted.Status().Details() {
		if info, ok := detail.(*errdetails.RetryInfo); ok {
			return info.GetRetryDelay().AsDuration()
		}
	}
	return 0
}

// Refusal names the cause and the remedy of a call that Temporal turned down for lack of resources or of rights.
// It returns nil for any other error.
func Refusal(err error) error {
	if _, denied := errors.AsType[*serviceerror.PermissionDenied](err); denied {
		return problem.Config("TemporalDenied", "Temporal denies access: %w; check TEMPORAL_NAMESPACE (NAME.ACCOUNT on Temporal Cloud), "+
			"and that the API key or certificate is valid and may write to that namespace", err)
	}
	exhausted, ok := errors.AsType[*serviceerror.ResourceExhausted](err)
	if !ok {
		return nil
	}
	switch ShortageOf(err) {
	case WorkflowBusy:
		return problem.Transient("TemporalBusy", "Temporal keeps finding the workflow busy (%v): %w; "+
			"if this lasts, check that a worker completes the workflow's tasks, and the latency of Temporal's database", exhausted.Cause, err)
	case LimitReached:
		return problem.Config("TemporalLimitReached", "Temporal has reached a limit (%v): %w; "+
			"its operator must raise that limit or free what counts against it", exhausted.Cause, err)
	default:
		return problem.Transient("TemporalBusy", "Temporal is throttling calls (%v): %w; "+
			"if this lasts, raise the namespace's rate limits or give Temporal more capacity", exhausted.Cause, err)
	}
}

// NotRunning reports whether a call failed because nothing runs under a workflow ID. That includes an ID
// which the server finds too long.
func NotRunning(err error) bool {
	_, missing := errors.AsType[*serviceerror.NotFound](err)
	invalid, isInvalid := errors.AsType[*serviceerror.InvalidArgument](err)
	return missing || (isInvalid && strings.Contains(invalid.Message, "length exceeds limit"))
}
