package openstack

import (
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/allow"
	"github.com/poolforge/poolforge/internal/sandbox"
	"github.com/poolforge/poolforge/internal/sandbox/openstack"
	"github.com/poolforge/poolforge/test/rig"
)

func TestACloudThatIsNotAllowedIsNotCalled(t *testing.T) {
	r := rig.NewOpenStack(t, openstack.Account{}, sandbox.ClusterOptions{})
	r.Start("--allowed-clouds=cloud.example.com")
	r.ApplyOpenStack(nil)

	refused := r.Condition(v1alpha1.ConditionReady, metav1.ConditionFalse, allow.ReasonNotAllowed)

	assert.Contains(t, refused.Message, "allowed.clouds")
	assert.Empty(t, r.OpenStack.Calls())
}

func TestAnAllowedKeystoneCannotLeadElsewhere(t *testing.T) {
	h := newStandIn(t, nil)
	keystone, err := url.Parse(h.cloud.AuthURL())
	require.NoError(t, err)
	var connections atomic.Int32
	other := httptest.NewUnstartedServer(http.NotFoundHandler())
	other.Config.ConnState = func(net.Conn, http.ConnState) { connections.Add(1) }
	other.StartTLS()
	defer other.Close()
	elsewhere := other.Listener.Addr().String()
	checkAnew := func() error {
		h.ForgetLogins()
		h.sessions.Allowed = &allow.List{}
		require.NoError(t, h.sessions.Allowed.Set(h.cloud.AuthURL()))
		return check(t, h.Open("workers"))
	}
	require.NoError(t, checkAnew())

	intercept(h.cloud, func(_ *openstack.Call, pass forward) *openstack.Answer {
		answer := pass()
		answer.Body = strings.ReplaceAll(answer.Body, keystone.Host, elsewhere)
		return answer
	}, "POST tokens")
	requireProblem(t, checkAnew(), allow.ReasonNotAllowed, elsewhere, "Nova", "Neutron", "Glance", "Cinder")

	redirecting := httptest.NewServer(http.RedirectHandler(other.URL, http.StatusTemporaryRedirect))
	defer redirecting.Close()
	require.NoError(t, h.sessions.Allowed.Set(redirecting.URL))
	redirected := h.openWith(map[string]string{"auth-url": redirecting.URL, "allow-insecure-http": "true"})
	requireProblem(t, check(t, redirected), allow.ReasonNotAllowed, elsewhere)
	assert.Zero(t, connections.Load())
}
