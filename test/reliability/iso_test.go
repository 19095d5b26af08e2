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

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/internal/sandbox/images"
	"github.com/poolforge/poolforge/internal/sandbox/vcenter"
	"github.com/poolforge/poolforge/test/rig"
)

func (s *site) forceRefresh(token string) {
	s.T.Helper()
	s.Edit(func(p *pool) { metav1.SetMetaDataAnnotation(&p.ObjectMeta, v1alpha1.AnnotationForceISORefresh, token) })
}

func (s *site) refreshed(token string) {
	s.T.Helper()
	s.forceRefresh(token)
	s.Until("the ISO is refreshed", func() bool { return s.Current().Status.ISO.ForceRefreshToken == token })
}

func (s *site) isoFails(saying string) {
	s.T.Helper()
	s.Until("ISOReady says "+saying, func() bool {
		for _, c := range s.Current().Status.Conditions {
			if c.Type == v1alpha1.ConditionISOReady {
				return c.Status == metav1.ConditionFalse && strings.Contains(c.Message, saying)
			}
		}
		return false
	})
}

// activeISOIsWhole compares the file with the digest that names it.
func (s *site) activeISOIsWhole() {
	s.T.Helper()
	active := s.Current().Status.ISO
	content, err := s.VCenter.ReadFile(isoFile(active.Path))
	s.Must(err)
	sum := sha256.Sum256(content)
	require.Equal(s.T, active.SHA256, hex.EncodeToString(sum[:]))
}

func TestBadDownloadsNeverBecomeActive(t *testing.T) {
	s := newSite(t, verbose)
	s.Apply(nil)
	s.exact(0)
	good, firstToken := s.Current().Status.ISO.Path, s.Image.Token()
	for fault, message := range map[images.Fault]string{
		images.HTMLPage: "not an ISO", images.Empty: "is empty", images.Truncated: "cut short",
		images.Oversized: "larger than 10 GiB", images.Unavailable: "503",
	} {
		s.Image.SetFault(fault)
		s.Must(s.RotateISO(t.Context()))
		s.isoFails(message)
		require.Equal(t, good, s.Current().Status.ISO.Path, fault)
		require.Equal(t, []string{isoFile(good)}, s.files(isoRoot), fault)
		s.hides(firstToken)
	}
	s.ScaleTo(1)
	require.Equal(t, isoFile(good), s.VCenter.VMs()[0].ISO)

	s.Image.SetFault(images.Healthy)
	s.exact(1)
	require.NotEqual(t, good, s.Current().Status.ISO.Path)
	s.activeISOIsWhole()
}

func TestStalledDownloadHoldsUpNoOtherPool(t *testing.T) {
	s := newSite(t, verbose)
	s.Apply(nil)
	s.exact(0)
	good := s.Current().Status.ISO.Path
	s.Image.SetFault(images.Stalled)
	s.forceRefresh("1")
	s.Until("the download hangs", func() bool { return s.Image.Stats().Downloads == 2 })

	_, err := s.AddInfraEnv(t.Context(), "healthy", nil, false)
	s.Must(err)
	s.addPool("other", func(p *pool) { p.Spec.InfraEnvRef.Name, p.Spec.Scaling.Spares = "healthy", 1 })
	s.Settle(0, 1)
	s.isoFails("stopped sending")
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

func TestRemovedISOIsUploadedAgain(t *testing.T) {
	s := newSite(t)
	s.Apply(nil)
	s.exact(0)
	lose := func() { s.Must(s.VCenter.RemoveFile(isoFile(s.Current().Status.ISO.Path))) }
	// Noticed by a VM that needs it, long before the next check.
	lose()
	s.ScaleTo(1)
	s.activeISOIsWhole()
	require.Equal(t, 1, s.VCenter.Count(vcenter.Create))

	// Noticed by the check.
	s.Edit(func(p *pool) { p.Spec.ISO.CheckInterval, p.Spec.ISO.RetainVersions = "5s", 1 })
	s.ScaleTo(0)
	s.exact(0)
	lose()
	s.exact(0)
	s.activeISOIsWhole()
}

func TestPathPrefixCannotEscape(t *testing.T) {
	s := newSite(t)
	s.Apply(nil)
	s.exact(0)
	before := s.VCenter.Calls()
	for _, prefix := range []string{"../outside", "isos/../../outside", `isos\..\..\outside`, "isos/%2e%2e/outside", "[LocalDS_1] outside", "/"} {
		err := s.EditPool(t.Context(), func(p *pool) { p.Spec.ISO.PathPrefix = prefix })
		if !apierrors.IsInvalid(err) {
			s.Must(err)
			s.isoFails(strings.ReplaceAll(`"`+prefix+`"`, `\`, `\\`))
		}
	}
	require.Zero(t, s.VCenter.Calls().Since(before).Total("datastore PUT", "soap MakeDirectory", "soap CopyDatastoreFile"))
}

func TestPoolsThatShareAPrefixKeepEachOthersFiles(t *testing.T) {
	const directory = "[" + vcenter.ISODatastore + "] shared"
	s := newSite(t)
	share := func(p *pool) { p.Spec.ISO.PathPrefix, p.Spec.ISO.RetainVersions = "shared", 1 }
	s.Apply(share)
	s.Ready()
	_, err := s.AddInfraEnv(t.Context(), "second", nil, false)
	s.Must(err)
	// One has the very same file as ours, and one a file of its own.
	others := []*pool{s.addPool("twin", share), s.addPool("stranger", func(p *pool) { share(p); p.Spec.InfraEnvRef.Name = "second" })}
	var theirs []string
	for _, other := range others {
		s.ConditionOf(other.Name, v1alpha1.ConditionReady, metav1.ConditionTrue, "Ready")
		s.Must(s.Hub.Client.Get(t.Context(), client.ObjectKeyFromObject(other), other))
		theirs = append(theirs, isoFile(other.Status.ISO.Path))
	}
	require.Equal(t, isoFile(s.Current().Status.ISO.Path), theirs[0])

	for _, token := range []string{"1", "2"} {
		s.refreshed(token)
		s.Until("the old ISO is pruned", func() bool { return len(s.Current().Status.ISO.History) == 1 })
		require.ElementsMatch(t, append(theirs, isoFile(s.Current().Status.ISO.Path)), s.files(directory))
	}
	s.remove(s.Current())
	s.Gone(s.NewPool())
	require.ElementsMatch(t, theirs, s.files(directory))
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

func TestRedirectDoesNotPassOnTheToken(t *testing.T) {
	s := newSite(t)
	mirror := s.imageRelay(func(r *http.Request) { assert.Empty(t, r.Referer()) })
	front := httptest.NewServer(http.RedirectHandler(mirror.URL, http.StatusFound))
	t.Cleanup(front.Close)
	s.Must(s.PublishURL(t.Context(), sandbox.InfraEnvName, front.URL+"/images/id?api_key="+s.Image.Token()))
	s.Apply(nil)
	s.exact(0)
	s.hides()
}
