package temporalconn

import (
	"context"
	"sync/atomic"
	"time"

	"go.temporal.io/api/serviceerror"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// lastRefusalKey finds, in the context of a Call, the refusal of its latest try.
type lastRefusalKey struct{}

// Call runs call with a time limit. The SDK retries ResourceExhausted until the time is up, and then reports only
// the deadline; Call returns that refusal instead. The client must have been made with Options.
func Call(ctx context.Context, timeout time.Duration, call func(context.Context) error) error {
	var last atomic.Pointer[status.Status]
	ctx = context.WithValue(ctx, lastRefusalKey{}, &last)
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := call(ctx)
	if err != nil && last.Load() != nil {
		return serviceerror.FromStatus(last.Load())
	}
	return err
}

// noteRefusal runs inside the SDK's retry loop, and tells a Call how each try ended.
func noteRefusal(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	err := invoke(ctx, method, request, reply, conn, options...)
	last, inCall := ctx.Value(lastRefusalKey{}).(*atomic.Pointer[status.Status])
	if !inCall {
		return err
	}
	answer := status.Convert(err)
	switch answer.Code() {
	case codes.ResourceExhausted:
		last.Store(answer)
	case codes.DeadlineExceeded:
		// The time ran out during this try, so the one before has the last word.
	default:
		last.Store(nil)
	}
	return err
}
