package vsphere_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/poolforge/poolforge/internal/allow"
	"github.com/poolforge/poolforge/internal/platform/vsphere"
)

func TestATransferDoesNotFollowARedirectToAHostThatIsNotAllowed(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	var calls atomic.Int32
	esxi := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		calls.Add(1)
		w.Header().Set("Content-Length", "3")
	}))
	t.Cleanup(esxi.Close)
	// This vCenter sends each transfer on to the host.
	admin, err := url.Parse(s.AdminURL())
	require.NoError(t, err)
	relay := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: admin.Scheme, Host: admin.Host})
	relay.Transport = s.Admin.DefaultTransport()
	front := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/folder/") {
			http.Redirect(w, r, esxi.URL+r.URL.RequestURI(), http.StatusFound)
			return
		}
		relay.ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	password, _ := admin.User.Password()
	creds, err := vsphere.ParseCredentials(map[string][]byte{
		"server": []byte(front.URL), "username": []byte(admin.User.Username()), "password": []byte(password), "insecure": []byte("true"),
	})
	require.NoError(t, err)
	sessions := vsphere.NewSessions(openGate{}, 1)
	sessions.Allowed = &allow.List{}
	require.NoError(t, sessions.Allowed.Set(front.URL))
	t.Cleanup(sessions.Close)
	s.session = sessions.Get("redirected", creds)
	found, err := s.resolve()
	require.NoError(t, err)
	file := vsphere.File{Datastore: found.ISOStore, Path: "isos/new.iso"}

	_, sizeErr := s.session.Size(t.Context(), file, 0)
	uploadErr := s.session.Upload(t.Context(), file, func() io.Reader { return strings.NewReader("iso") }, 3)

	assertProblem(t, sizeErr, allow.ReasonNotAllowed, esxi.Listener.Addr().String())
	assertProblem(t, uploadErr, allow.ReasonNotAllowed, esxi.Listener.Addr().String())
	assert.Zero(t, calls.Load())

	require.NoError(t, sessions.Allowed.Set(esxi.URL))
	size, err := s.session.Size(t.Context(), file, 0)
	require.NoError(t, err)
	assert.EqualValues(t, 3, size)
}
