package iso

import (
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/poolforge/poolforge/internal/allow"
	"github.com/poolforge/poolforge/internal/problem"
)

func TestAHostThatIsNotAllowedIsNotCalledEvenAfterARedirect(t *testing.T) {
	var calls atomic.Int32
	target := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		calls.Add(1)
		_, _ = w.Write(volume())
	})
	redirecting := serve(t, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, target, http.StatusFound) })
	client := &Client{Allowed: &allow.List{}, ScratchDir: t.TempDir()}
	require.NoError(t, client.Allowed.Set(redirecting))

	for _, address := range []string{target, redirecting} {
		_, checkErr := client.Check(t.Context(), address, "")
		_, probeErr := client.Probe(t.Context(), address)
		_, hostsErr := client.Hosts(t.Context(), address)
		_, downloadErr := client.download(t.Context(), address, func(int64, int64) {})
		for _, err := range []error{checkErr, probeErr, hostsErr, downloadErr} {
			require.True(t, problem.Is(err, allow.ReasonNotAllowed), err)
			assert.NotContains(t, err.Error(), token)
		}
	}
	assert.Zero(t, calls.Load())

	require.NoError(t, client.Allowed.Set(target))
	_, err := client.Probe(t.Context(), redirecting)
	assert.NoError(t, err)
}
