// Package temporalproxy stands between the product and Temporal. It grants only what Temporal Cloud grants to the
// API key of one namespace, and it can be overloaded or away.
package temporalproxy

import (
	"crypto/tls"
	"errors"
	"fmt"
	"log"
	"net"
	"path"
	"sync"
	"sync/atomic"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	_ "google.golang.org/grpc/encoding/gzip" // The SDK compresses unless it is told not to.
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/poolforge/poolforge/internal/sandbox/wire"
)

// window is a fixed flow-control window, which spares the pings that gRPC would send to size one.
const window = 4 << 20

// Proxy is a gRPC proxy on loopback. It keeps its port across outages.
type Proxy struct {
	Address string

	namespace string
	upstream  *grpc.ClientConn
	calls     wire.Counter
	denied    wire.Counter
	exhausted atomic.Pointer[exhaustion]
	// healthCheckAllowed adds gRPC's health check to the rights.
	healthCheckAllowed atomic.Bool

	mu sync.Mutex
	// server is nil during an outage.
	server *grpc.Server
}

type exhaustion struct {
	method string
	cause  enums.ResourceExhaustedCause
}

// Start starts a proxy to one namespace of the server at address. With a nil serverTLS it reaches the server in plain text.
func Start(address, namespace string, serverTLS *tls.Config) (*Proxy, error) {
	ports, err := wire.FreePorts(1)
	if err != nil {
		return nil, err
	}
	transport := insecure.NewCredentials()
	if serverTLS != nil {
		transport = credentials.NewTLS(serverTLS)
	}
	reconnect := backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 1.6, MaxDelay: 500 * time.Millisecond}
	upstream, err := grpc.NewClient(address,
		grpc.WithTransportCredentials(transport),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: reconnect, MinConnectTimeout: 20 * time.Second}),
		grpc.WithStaticStreamWindowSize(window), grpc.WithStaticConnWindowSize(window),
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(passThrough{}), grpc.MaxCallRecvMsgSize(128<<20)))
	if err != nil {
		return nil, err
	}
	p := &Proxy{Address: wire.Loopback(ports[0]), namespace: namespace, upstream: upstream}
	if err := p.Resume(); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// Interrupt begins an outage: it cuts every connection and refuses new ones. The server behind goes on, and so do its timeouts.
func (p *Proxy) Interrupt() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.server != nil {
		p.server.Stop()
		p.server = nil
	}
}

// Resume ends an outage.
func (p *Proxy) Resume() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.server != nil {
		return nil
	}
	listener, err := net.Listen("tcp", p.Address)
	if err != nil {
		return fmt.Errorf("listen on loopback: %w", err)
	}
	server := grpc.NewServer(
		grpc.UnknownServiceHandler(p.forward), grpc.ForceServerCodecV2(passThrough{}),
		grpc.StaticStreamWindowSize(window), grpc.StaticConnWindowSize(window),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 10 * time.Second, PermitWithoutStream: true}))
	p.server = server
	go func() {
		err := server.Serve(listener)
		if err != nil && !errors.Is(err, grpc.ErrServerStopped) {
			log.Printf("sandbox: Temporal proxy on %s: %v", p.Address, err)
		}
	}()
	return nil
}

// Exhaust answers one method, such as "QueryWorkflow", with ResourceExhausted until Relieve is called.
func (p *Proxy) Exhaust(method string, cause enums.ResourceExhaustedCause) {
	p.exhausted.Store(&exhaustion{method: method, cause: cause})
}

// Relieve undoes Exhaust.
func (p *Proxy) Relieve() { p.exhausted.Store(nil) }

// AllowHealthCheck lets through gRPC's health check, which Temporal Cloud refuses. The first release's worker waits for it.
func (p *Proxy) AllowHealthCheck() { p.healthCheckAllowed.Store(true) }

// Calls counts all calls by method.
func (p *Proxy) Calls() wire.Counts { return p.calls.Snapshot() }

// Denied counts by method the calls that an API key may not make.
func (p *Proxy) Denied() wire.Counts { return p.denied.Snapshot() }

// Close stops the proxy for good.
func (p *Proxy) Close() {
	p.Interrupt()
	_ = p.upstream.Close() // It fails only when it is closed already.
}

// forward passes on one call. Every call that an API key may make is unary.
func (p *Proxy) forward(_ any, stream grpc.ServerStream) error {
	fullMethod, _ := grpc.MethodFromServerStream(stream)
	headers, _ := metadata.FromIncomingContext(stream.Context())
	if err := p.admit(fullMethod, headers); err != nil {
		return err
	}
	var request, reply frame
	if err := stream.RecvMsg(&request); err != nil {
		return err
	}
	defer request.data.Free()
	if err := p.upstream.Invoke(metadata.NewOutgoingContext(stream.Context(), headers), fullMethod, &request, &reply); err != nil {
		return err
	}
	defer reply.data.Free()
	return stream.SendMsg(&reply)
}

func (p *Proxy) admit(fullMethod string, headers metadata.MD) error {
	method := path.Base(fullMethod)
	p.calls.Add(method)
	excused := fullMethod == healthCheck && p.healthCheckAllowed.Load()
	if !excused && !allowed(p.namespace, fullMethod, headers) {
		p.denied.Add(method)
		return status.Error(codes.PermissionDenied, "Request unauthorized.")
	}
	exhausted := p.exhausted.Load()
	if exhausted != nil && exhausted.method == method {
		return serviceerror.ToStatus(serviceerror.NewResourceExhausted(exhausted.cause, "the sandbox says no")).Err()
	}
	return nil
}
