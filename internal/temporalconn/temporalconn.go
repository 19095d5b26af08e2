// Package temporalconn connects to Temporal as the TEMPORAL_* variables say.
package temporalconn

import (
	"context"
	"fmt"
	"net"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
)

// Options reads the environment. Certificate files are read again for each connection, so they can be rotated.
func Options() (client.Options, error) {
	options, err := envconfig.LoadDefaultClientOptions()
	if err != nil {
		return options, fmt.Errorf("reading the TEMPORAL_* settings: %w", err)
	}
	connection := &options.ConnectionOptions
	connection.GrpcCompression = &client.GrpcCompressionNone{} // payloads are tiny, and a compressor is not
	reconnect := backoff.Config{BaseDelay: 200 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: 3 * time.Second}
	connection.DialOptions = append(connection.DialOptions, grpc.WithChainUnaryInterceptor(noteRefusal),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: 20 * time.Second}))
	if connection.TLS != nil {
		connection.DialOptions = append(connection.DialOptions, grpc.WithTransportCredentials(rereading{credentials.NewTLS(connection.TLS)}))
	}
	return options, nil
}

type rereading struct {
	credentials.TransportCredentials
}

func (rereading) ClientHandshake(ctx context.Context, authority string, conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	options, err := envconfig.LoadDefaultClientOptions()
	if err != nil {
		return nil, nil, err
	}
	return credentials.NewTLS(options.ConnectionOptions.TLS).ClientHandshake(ctx, authority, conn)
}

func (r rereading) Clone() credentials.TransportCredentials {
	return rereading{r.TransportCredentials.Clone()}
}
