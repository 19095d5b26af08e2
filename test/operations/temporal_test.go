package operations

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/operatorservice/v1"
	"go.temporal.io/api/workflowservice/v1"
	temporal "go.temporal.io/sdk/client"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/internal/sandbox/wire"
	"github.com/poolforge/poolforge/internal/temporalconn"
	"github.com/poolforge/poolforge/test/rig"
)

// frontend terminates TLS before a proxy with an API key's rights, and demands a client certificate or else an API key.
type frontend struct {
	*httptest.Server
	config atomic.Pointer[tls.Config]
	// refused counts requests without the API key.
	refused atomic.Int32
}

func startFrontend(r *rig.Rig, apiKey string) *frontend {
	cloud, err := r.Hub.Temporal.StartProxy()
	r.Must(err)
	r.T.Cleanup(func() {
		cloud.Close()
		assert.Empty(r.T, cloud.Denied())
	})
	quiet := log.New(io.Discard, "", 0)
	transport := &http.Transport{Protocols: &http.Protocols{}}
	transport.Protocols.SetUnencryptedHTTP2(true)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: cloud.Address})
	proxy.Transport, proxy.ErrorLog = transport, quiet
	f := &frontend{}
	f.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if apiKey != "" && req.Header.Get("Authorization") != "Bearer "+apiKey {
			f.refused.Add(1)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		proxy.ServeHTTP(w, req)
	}))
	f.EnableHTTP2, f.Config.ErrorLog = true, quiet
	f.TLS = &tls.Config{MinVersion: tls.VersionTLS12, GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return f.config.Load(), nil }}
	f.StartTLS()
	r.T.Cleanup(func() {
		_ = f.Config.Close() // long polls would hold Close up
		f.Close()
		transport.CloseIdleConnections()
	})
	return f
}

// present switches to a server certificate, admits only the client one if that is given, and ends all connections.
func (f *frontend) present(server, client *wire.Certificate) {
	config := &tls.Config{MinVersion: tls.VersionTLS12, NextProtos: []string{"h2"}, Certificates: []tls.Certificate{server.Pair}}
	if client != nil {
		config.ClientAuth = tls.RequireAnyClientCert
		config.VerifyConnection = func(state tls.ConnectionState) error {
			if !bytes.Equal(state.PeerCertificates[0].Raw, client.Pair.Certificate[0]) {
				return errors.New("unknown client")
			}
			return nil
		}
	}
	f.config.Store(config)
	f.CloseClientConnections()
}

func certificate(r *rig.Rig, name string) *wire.Certificate {
	cert, err := wire.NewCertificate(name)
	r.Must(err)
	return cert
}

func TestMutualTLSSurvivesRotation(t *testing.T) {
	r := rig.New(t, sandbox.ClusterOptions{})
	front, dir := startFrontend(r, ""), t.TempDir()
	mount := func(server, client *wire.Certificate) []string {
		return []string{
			"TEMPORAL_ADDRESS=" + front.Listener.Addr().String(), "TEMPORAL_TLS=true",
			"TEMPORAL_TLS_SERVER_CA_CERT_PATH=" + write(t, dir, "ca.crt", server.CertPEM),
			"TEMPORAL_TLS_CLIENT_CERT_PATH=" + write(t, dir, "tls.crt", client.CertPEM),
			"TEMPORAL_TLS_CLIENT_KEY_PATH=" + write(t, dir, "tls.key", client.KeyPEM),
		}
	}
	server, client := certificate(r, "temporal"), certificate(r, "poolforge")
	front.present(server, client)
	env := mount(server, client)
	r.Must(r.Process("run", func(o *sandbox.ProductOptions) { o.Env = env }).Start(t.Context()))
	r.Apply(nil)
	r.Ready()
	sh := shellOn(t, r.Hub).with(env...)
	assert.Contains(t, check(r, sh, 0, "-n", r.Namespace, "--task-queue", r.Namespace), "ok temporal")

	server, client = certificate(r, "temporal"), certificate(r, "poolforge")
	front.present(server, client)
	r.Must(r.Scale(t.Context(), 1))
	r.Condition(v1alpha1.ConditionWorkflowRunning, metav1.ConditionFalse, "TemporalUnreachable")
	mount(server, client)
	r.Settle(1, 0)
	r.Ready()

	mount(server, certificate(r, "stranger"))
	assert.Contains(t, check(r, sh, 1, "-n", r.Namespace), "failed temporal TemporalUnreachable")
}

func TestAPIKeyGoesWithEveryRequest(t *testing.T) {
	const key = "key-of-the-test"
	r := rig.New(t, sandbox.ClusterOptions{})
	front, server := startFrontend(r, key), certificate(r, "temporal")
	front.present(server, nil)
	env := []string{
		"TEMPORAL_ADDRESS=" + front.Listener.Addr().String(), "TEMPORAL_TLS=true", "TEMPORAL_API_KEY=" + key,
		"TEMPORAL_TLS_SERVER_CA_CERT_PATH=" + write(t, t.TempDir(), "ca.crt", server.CertPEM),
	}
	product := r.Process("run", func(o *sandbox.ProductOptions) { o.Env = env })
	r.Must(product.Start(t.Context()))
	r.Apply(nil)
	r.Ready()
	assert.Zero(t, front.refused.Load())
	assert.NotContains(t, product.Logs(), key)

	found := check(r, shellOn(t, r.Hub).with(env...).with("TEMPORAL_API_KEY=revoked"), 1, "-n", r.Namespace)
	assert.Contains(t, found["failed temporal TemporalUnreachable"], "401")
}

func TestTheProxyGrantsOnlyWhatAnAPIKeyHas(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	cloud, err := rig.Hub.Temporal.StartProxy()
	require.NoError(t, err)
	t.Cleanup(cloud.Close)
	connection, err := temporal.DialContext(ctx, temporal.Options{HostPort: cloud.Address})
	require.NoError(t, err)
	t.Cleanup(connection.Close)
	service := connection.WorkflowService()

	_, err = service.DescribeNamespace(ctx, &workflowservice.DescribeNamespaceRequest{Namespace: "default"})
	require.NoError(t, err)
	_, health := connection.CheckHealth(ctx, nil)
	_, operator := connection.OperatorService().ListSearchAttributes(ctx, &operatorservice.ListSearchAttributesRequest{Namespace: "default"})
	_, register := service.RegisterNamespace(ctx, &workflowservice.RegisterNamespaceRequest{Namespace: "default"})
	_, other := service.DescribeNamespace(ctx, &workflowservice.DescribeNamespaceRequest{Namespace: "temporal-system"})
	for _, err := range []error{health, operator, register, other} {
		assert.ErrorContains(t, err, "Request unauthorized")
	}
	assert.Equal(t, 4, cloud.Denied().Total())

	_, err = connection.ExecuteWorkflow(ctx, temporal.StartWorkflowOptions{ID: strings.Repeat("x", 256), TaskQueue: "unserved"}, "Any")
	assert.True(t, temporalconn.NotRunning(err), "want a refusal of the ID's length, have %v", err)
}

func TestAKeyForAnotherNamespaceIsNamedAsTheCause(t *testing.T) {
	r := rig.New(t, sandbox.ClusterOptions{})
	const otherNamespace = "TEMPORAL_NAMESPACE=other"
	options := r.ProductOptions()
	options.Command, options.Env = "starter", []string{otherNamespace}
	starter, err := r.Hub.StartProduct(t.Context(), options)
	r.Must(err)
	t.Cleanup(starter.Close)
	r.Apply(nil)
	assert.Contains(t, r.Condition(v1alpha1.ConditionWorkflowRunning, metav1.ConditionFalse, "TemporalDenied").Message, "TEMPORAL_NAMESPACE")

	sh := shellOn(t, r.Hub).with("TEMPORAL_ADDRESS="+starter.Temporal.Address, otherNamespace)
	assert.Contains(t, check(r, sh, 1, "-n", r.Namespace)["failed temporal TemporalDenied"], "API key")
}
