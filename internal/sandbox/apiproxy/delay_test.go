package apiproxy

import (
	"bufio"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
)

func TestDelayedEventsComeLateAndInOrder(t *testing.T) {
	events := make(chan string, 2)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		for event := range events {
			_, _ = io.WriteString(w, event+"\n")
			w.(http.Flusher).Flush()
		}
	}))
	defer server.Close()
	defer close(events)
	proxy, err := Start(&rest.Config{Host: server.URL})
	require.NoError(t, err)
	defer proxy.Close()

	events <- "first"
	response, err := http.Get(proxy.URL + "/api/v1/secrets?watch=true")
	require.NoError(t, err)
	defer func() { _ = response.Body.Close() }()
	lines := bufio.NewScanner(response.Body)
	next := func() string {
		require.True(t, lines.Scan())
		return lines.Text()
	}
	assert.Equal(t, "first", next())

	const delay = 300 * time.Millisecond
	start := time.Now()
	proxy.DelayWatches("secrets", delay)
	events <- "second"
	events <- "third"
	assert.Equal(t, "second", next())
	assert.GreaterOrEqual(t, time.Since(start), delay)
	assert.Equal(t, "third", next())
}
