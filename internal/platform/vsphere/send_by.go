package vsphere

import (
	"context"
	"errors"
	"net/http/httptrace"
	"time"

	"github.com/poolforge/poolforge/internal/problem"
)

var errTooLate = problem.Transient("CreateDelayed", "the create call could not be sent in time, so it is tried again")

// sendBefore makes a request that must not begin after a deadline. One that has a connection by then runs on.
func sendBefore(ctx context.Context, deadline time.Time, request func(context.Context) error) error {
	left := time.Until(deadline)
	if left <= 0 {
		return errTooLate
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timer := time.AfterFunc(left, func() { cancel(errTooLate) })
	defer timer.Stop()
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { timer.Stop() }}
	err := request(httptrace.WithClientTrace(ctx, trace))
	if err != nil && errors.Is(context.Cause(ctx), errTooLate) {
		return errTooLate
	}
	return err
}
