// Package iso downloads discovery ISOs and checks that they are whole. A download URL is a credential:
// no error of this package contains one.
package iso

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/poolforge/poolforge/internal/allow"
	"github.com/poolforge/poolforge/internal/problem"
)

// DefaultStallTimeout is how long a transfer may go without a byte.
const DefaultStallTimeout = 30 * time.Second

// Client talks to the image service, through the proxy that the environment names.
type Client struct {
	// CAFile adds to the system's roots. It is read for each request, so it can be rotated.
	CAFile string
	// Allowed has the hosts that may be called, after a redirect too.
	Allowed *allow.List
	// ScratchDir holds downloads; empty means the system's temporary directory.
	ScratchDir string
	// StallTimeout defaults to DefaultStallTimeout.
	StallTimeout time.Duration
}

// request sends one request. since is the date for If-Modified-Since, or empty.
func (c *Client) request(ctx context.Context, method, address, since string) (*http.Response, error) {
	client, err := c.httpClient()
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, method, strings.TrimSpace(address), nil)
	if err != nil || req.URL.Host == "" {
		return nil, problem.Config("InvalidISOURL", "the InfraEnv's isoDownloadURL is not a URL; check assisted-service")
	}
	if since != "" {
		req.Header.Set("If-Modified-Since", since)
	}
	res, err := client.Do(req)
	if err != nil {
		return nil, transportProblem(ctx, req.URL.Host, err)
	}
	return res, nil
}

func (c *Client) httpClient() (*http.Client, error) {
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, err
	}
	if c.CAFile != "" {
		pem, err := os.ReadFile(c.CAFile)
		if err != nil || !roots.AppendCertsFromPEM(pem) {
			return nil, problem.Config("InvalidISOCA", "--iso-ca-file: %s is unreadable or holds no PEM certificate; correct it", c.CAFile)
		}
	}
	transport := &http.Transport{
		Proxy:              http.ProxyFromEnvironment,
		DisableKeepAlives:  true,
		DisableCompression: true,
		TLSClientConfig:    &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
	}
	c.Allowed.Guard(transport)
	return &http.Client{Transport: transport, CheckRedirect: withoutReferer}, nil
}

// withoutReferer follows a redirect without telling its target the URL, and so the credential, that led there.
func withoutReferer(req *http.Request, via []*http.Request) error {
	const maxRedirects = 10
	if len(via) >= maxRedirects {
		return errRedirects
	}
	req.Header.Del("Referer")
	return nil
}

// stallGuard cancels a request that has made no progress for a while.
type stallGuard struct {
	timeout time.Duration
	timer   *time.Timer
	cancel  context.CancelCauseFunc
}

func (c *Client) guardAgainstStall(ctx context.Context) (context.Context, *stallGuard) {
	ctx, cancel := context.WithCancelCause(ctx)
	timeout := cmp.Or(c.StallTimeout, DefaultStallTimeout)
	timer := time.AfterFunc(timeout, func() { cancel(errStalled) })
	return ctx, &stallGuard{timeout: timeout, timer: timer, cancel: cancel}
}

func (g *stallGuard) noteProgress() { g.timer.Reset(g.timeout) }

func (g *stallGuard) stop() {
	g.timer.Stop()
	g.cancel(nil)
}
