package iso

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/poolforge/poolforge/internal/problem"
)

const token = "s3cr3t-token"

func volume() []byte {
	const sectors = 32
	image := make([]byte, sectors*2048)
	copy(image[16*2048:], "\x01CD001")
	binary.LittleEndian.PutUint32(image[16*2048+80:], sectors)
	return image
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL + "/byapikey/" + token + "/4.20/x86_64/full.iso"
}

func TestBadDownloadsAreRefusedWithoutTheURL(t *testing.T) {
	body := func(content []byte) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(content) }
	}
	for want, handler := range map[string]http.HandlerFunc{
		"not an ISO":        body([]byte("<html>Sign in</html>")),
		"is empty":          body(nil),
		"was cut short":     body(volume()[:20*2048]), // with no length, so that only the image itself tells
		"10 GiB":            func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "11811160064") },
		"401":               func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) },
		"keeps redirecting": func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, r.URL.Path, http.StatusFound) },
		"stopped sending": func(w http.ResponseWriter, r *http.Request) {
			_, _ = w.Write(volume()[:20*2048])
			<-r.Context().Done()
		},
	} {
		t.Run(want, func(t *testing.T) {
			cache := Cache{Client: Client{ScratchDir: t.TempDir()}}
			if want == "stopped sending" {
				cache.StallTimeout = 200 * time.Millisecond
			}
			_, _, err := cache.Fetch(t.Context(), serve(t, handler), "", func(int64, int64) {})
			require.ErrorContains(t, err, want)
			assert.NotContains(t, err.Error(), token)
			left, err := os.ReadDir(cache.ScratchDir)
			require.NoError(t, err)
			assert.Empty(t, left)
		})
	}
}

func TestPoolsShareADownloadUnlessForced(t *testing.T) {
	var downloads atomic.Int32
	address := serve(t, func(w http.ResponseWriter, _ *http.Request) { downloads.Add(1); _, _ = w.Write(volume()) })
	cache := Cache{Client: Client{ScratchDir: t.TempDir()}}
	sum := sha256.Sum256(volume())
	var wg sync.WaitGroup
	for _, lastModified := range []string{"monday", "monday", "monday", ""} {
		wg.Go(func() {
			image, release, err := cache.Fetch(t.Context(), address, lastModified, func(int64, int64) {})
			if assert.NoError(t, err) {
				defer release()
				content, err := io.ReadAll(image.Reader())
				assert.NoError(t, err)
				assert.Equal(t, volume(), content)
				assert.Equal(t, hex.EncodeToString(sum[:]), image.SHA256)
			}
		})
	}
	wg.Wait()
	assert.EqualValues(t, 2, downloads.Load())
}

func TestRedact(t *testing.T) {
	for address, want := range map[string]string{
		"https://img.test/byapikey/" + token + "/4.20/x86_64/full.iso": "https://img.test/byapikey/REDACTED/4.20/x86_64/full.iso",
		"https://img.test/images/1?api_key=" + token:                   "https://img.test/REDACTED",
		"https://u:" + token + "@img.test/" + token + ".iso":           "https://img.test/REDACTED",
		token: "REDACTED",
	} {
		assert.Equal(t, want, Redact(address))
		assert.Equal(t, want, Redact(want), "a redacted URL is recognised as one")
	}
}

func TestDirectoryStaysBelowTheRoot(t *testing.T) {
	for prefix, want := range map[string]string{"": "agent-forge/ns/pool", "isos/": "isos", "./a//b": "a/b", `a\b`: "a/b"} {
		dir, err := Directory(prefix, "ns", "pool")
		require.NoError(t, err)
		assert.Equal(t, want, dir)
	}
	for _, prefix := range []string{"..", "a/../../b", `a\..\..`, ".", "a/%2e%2e/b", "[other]a"} {
		_, err := Directory(prefix, "ns", "pool")
		assert.True(t, problem.Is(err, "InvalidPathPrefix"), prefix)
	}
}
