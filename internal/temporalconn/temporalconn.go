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
	// The payloads are tiny, so a compressor would cost more than it saves.
	connection.GrpcCompression = &client.GrpcCompressionNone{}
	reconnect := backoff.Config{BaseDelay: 200 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: 3 * time.Second}
	connection.DialOptions = append(connection.DialOptions,
		grpc.WithChainUnaryInterceptor(noteRefusal),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: 20 * time.Second}),
	)
	if connection.TLS != nil {
		transport := reloadingTLS{credentials.NewTLS(connection.TLS)}
		connection.DialOptions = append(connection.DialOptions, grpc.WithTransportCredentials(transport))
	}
	return options, nil
}

// reloadingTLS reads the TLS settings and their files again for each handshake.
type reloadingTLS struct {
	credentials.TransportCredentials
}

func (reloadingTLS) ClientHandshake(ctx context.Context, authority string, conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	options, err := envconfig.LoadDefaultClientOptions()
	if err != nil {
		return nil, nil, err
	}
	return credentials.NewTLS(options.ConnectionOptions.TLS).ClientHandshake(ctx, authority, conn)
}

func (r reloadingTLS) Clone() credentials.TransportCredentials {
	return reloadingTLS{r.TransportCredentials.Clone()}
}
