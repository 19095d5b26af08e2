package reliability

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
	"github.com/poolforge/poolforge/test/rig"
)

// activeISOIsWhole compares the file with the digest that names it.
func (s *site) activeISOIsWhole() {
	s.T.Helper()
	active := s.Current().Status.ISO
	content, err := s.VCenter.ReadFile(isoFile(active.Path))
	s.Must(err)
	sum := sha256.Sum256(content)
	require.Equal(s.T, active.SHA256, hex.EncodeToString(sum[:]))
}

// The download trickles and so never times out. The other pool can only get its VM while it is still under way.
func TestEndlessDownloadHoldsUpNoOtherPool(t *testing.T) {
	s := newSite(t, verbose)
	s.Apply(nil)
	s.exact(0)
	good := s.Current().Status.ISO.Path
	endless := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for r.Method == http.MethodGet && r.Context().Err() == nil && t.Context().Err() == nil {
			_, _ = w.Write([]byte{0})
			_ = http.NewResponseController(w).Flush()
			time.Sleep(breath)
		}
	}))
	t.Cleanup(endless.Close)
	s.Must(s.PublishURL(t.Context(), sandbox.InfraEnvName, endless.URL+"/images/id?api_key="+s.Image.Token()))
	s.Until("the download is under way", func() bool { return s.Current().Status.ISO.Progress != nil })

	_, err := s.AddInfraEnv(t.Context(), "healthy", nil, false)
	s.Must(err)
	s.addPool("other", func(p *pool) {
		p.Spec.InfraEnvRef.Name = "healthy"
		p.Spec.Scaling.Spares = 1
	})
	s.Settle(0, 1)
	require.Nil(t, s.Current().Status.ISO.Failure)
	require.Equal(t, good, s.Current().Status.ISO.Path)
	s.activeISOIsWhole()
	s.hides()
}

func TestPartialUploadIsNeverUsed(t *testing.T) {
	s := newSite(t)
	var uploads atomic.Int32
	s.VCenter.AfterWrite(func(description string) (dropReply bool) {
		file, isUpload := strings.CutPrefix(description, "vcenter PUT ")
		if !isUpload || uploads.Add(1) > 2 {
			return false
		}
		// First the connection breaks, and then the datastore reports success for half a file.
		content, err := s.VCenter.ReadFile(file)
		assert.NoError(t, err)
		assert.NoError(t, s.VCenter.WriteFile(file, content[:len(content)/2]))
		return uploads.Load() == 1
	})
	s.node(nil)
	s.exact(1)
	s.activeISOIsWhole()
	require.EqualValues(t, 3, uploads.Load())
	require.Equal(t, 1, s.VCenter.Count(vcenter.Create))
}

// imageRelay passes plain HTTP on to the site's image service.
func (s *site) imageRelay(seen func(*http.Request)) *httptest.Server {
	s.T.Helper()
	service, err := url.Parse(s.Image.URL())
	s.Must(err)
	relay := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			seen(r.In)
			r.Out.URL, r.Out.Host = service, ""
		},
		Transport: trusting(s.T, s.Hub.Images.Certificate.CertPEM),
	})
	s.T.Cleanup(relay.Close)
	return relay
}

func trusting(t *testing.T, caPEM []byte) http.RoundTripper {
	t.Helper()
	roots := x509.NewCertPool()
	require.True(t, roots.AppendCertsFromPEM(caPEM))
	return &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}, DisableKeepAlives: true}
}

func TestImageServiceHasItsOwnCAAndHonoursTheProxy(t *testing.T) {
	s := &site{Rig: rig.New(t, sandbox.ClusterOptions{}), temporal: rig.Hub.Temporal}
	var proxied atomic.Bool
	proxy := s.imageRelay(func(r *http.Request) { proxied.Store(r.Host == "images.invalid") })
	s.product = s.Process("run", func(o *sandbox.ProductOptions) {
		o.Args, o.Env = []string{"--iso-ca-file="}, []string{"HTTP_PROXY=" + proxy.URL, "NO_PROXY=", "no_proxy="}
	})
	s.restart()
	s.Apply(nil)
	s.Condition(v1alpha1.ConditionISOReady, metav1.ConditionFalse, "ImageServiceUntrusted")
	// Loopback is never proxied, so this takes a name, which only the proxy sees.
	s.Must(s.PublishURL(t.Context(), sandbox.InfraEnvName, "http://images.invalid/discovery.iso"))
	s.exact(0)
	require.True(t, proxied.Load())
}
