package images_test

import (
	"fmt"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/platform/fake"
	"github.com/poolforge/poolforge/internal/problem"
	"github.com/poolforge/poolforge/internal/step"
)

func answerWith(content []byte) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(content) }
}

func unavailable(w http.ResponseWriter, _ *http.Request) {
	w.WriteHeader(http.StatusServiceUnavailable)
}

func TestABadDownloadNeverBecomesActive(t *testing.T) {
	const stalls = "stopped sending"
	for complaint, fault := range map[string]http.HandlerFunc{
		"not an ISO":         answerWith([]byte("<html>Sign in</html>")),
		"is empty":           answerWith(nil),
		"cut short":          answerWith(volume(32, 0)[:20*sector]),
		"larger than 10 GiB": func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", strconv.Itoa(11<<30)) },
		"503":                unavailable,
		stalls:               func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
	} {
		t.Run(complaint, func(t *testing.T) {
			p := poolWithISO(t)
			good := p.iso().Path
			p.service.setFault(fault)
			p.rotateURL()
			if complaint == stalls {
				p.cache.Downloads.StallTimeout = 100 * time.Millisecond
			}
			err := p.tryRefresh()
			require.ErrorContains(t, err, complaint)
			assert.True(t, step.IsFinal(err), "the workflow must not repeat a download at once")
			assert.Contains(t, p.says(problem.Of(err).Reason), complaint)
			assert.Equal(t, good, p.iso().Path)
			p.requireImages(good)
			assert.NotContains(t, fmt.Sprint(err, p.stored().Status, p.eventsSoFar()), token)

			p.service.setFault(nil)
			p.restart()
			assert.NotEqual(t, good, p.refresh())
			p.says("ISOReady")
		})
	}
}

// requireBackOff requires that a refresh fails for the nth time in a row, and that the next is due after a delay.
func (p testPool) requireBackOff(nth int32, delay time.Duration) {
	p.t.Helper()
	began := time.Now().Truncate(time.Second)
	require.Error(p.t, p.tryRefresh())
	failure := p.iso().Failure
	require.NotNil(p.t, failure)
	require.Equal(p.t, nth, failure.Count)
	require.WithinRange(p.t, failure.RetryAt.Time, began.Add(delay), time.Now().Add(delay))
}

func TestFailedDownloadsBackOffUntilTheRequestChanges(t *testing.T) {
	p := newSite(t).addPool("workers")
	p.service.setFault(unavailable)
	for i, seconds := range []time.Duration{5, 10, 20, 40, 80, 160, 300, 300} {
		p.requireBackOff(int32(i+1), seconds*time.Second)
	}
	p.rotateURL()
	p.requireBackOff(1, 5*time.Second)
}

func TestAFailureThatMayPassIsLeftToTheWorkflowsRetries(t *testing.T) {
	p := newSite(t).addPool("workers")
	p.cloud.Before = func(call fake.Call) error {
		if call.Method == "PutImage" {
			return fake.Unreachable()
		}
		return nil
	}
	err := p.tryRefresh()
	require.ErrorIs(t, err, platform.ErrUnreachable)
	assert.False(t, step.IsFinal(err))
	assert.Nil(t, p.iso().Failure)
	p.says("PlatformUnreachable")

	p.cloud.Before = nil
	p.refresh()
	assert.Equal(t, 1, p.service.downloadCount(), "the retry uses the download that the process has kept")
}
