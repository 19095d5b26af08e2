package bundle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"

	"github.com/poolforge/poolforge/internal/temporalconn"
)

// temporalTimeout bounds each call.
const temporalTimeout = 10 * time.Second

// Temporal is a connection to one namespace.
type Temporal struct {
	Service   workflowservice.WorkflowServiceClient
	Namespace string
	Close     func()
}

// DialTemporal connects as the TEMPORAL_* variables say. Unlike the servers, it does not fall back on localhost.
func DialTemporal(ctx context.Context) (Temporal, error) {
	options, err := temporalconn.Options()
	if err != nil {
		return Temporal{}, err
	}
	if options.HostPort == "" {
		return Temporal{}, errors.New("no address is given; set TEMPORAL_ADDRESS, and the other TEMPORAL_* variables that the workers have")
	}
	options.Logger = log.NewStructuredLogger(slog.New(slog.DiscardHandler))
	connection, err := call(ctx, func(ctx context.Context) (client.Client, error) { return client.DialContext(ctx, options) })
	if err != nil {
		return Temporal{}, fmt.Errorf("cannot use Temporal at %s: %w; check it and the TEMPORAL_* settings", options.HostPort, err)
	}
	return Temporal{Service: connection.WorkflowService(), Namespace: cmp.Or(options.Namespace, client.DefaultNamespace), Close: connection.Close}, nil
}

// call makes one request within temporalTimeout.
func call[T any](ctx context.Context, request func(context.Context) (T, error)) (T, error) {
	var answer T
	err := temporalconn.Call(ctx, temporalTimeout, func(ctx context.Context) (err error) {
		answer, err = request(ctx)
		return err
	})
	return answer, err
}

func (t Temporal) version(ctx context.Context) (string, error) {
	info, err := call(ctx, func(ctx context.Context) (*workflowservice.GetSystemInfoResponse, error) {
		return t.Service.GetSystemInfo(ctx, &workflowservice.GetSystemInfoRequest{})
	})
	return info.GetServerVersion(), err
}
