package lifecycle

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/hub/memory"
	"github.com/poolforge/poolforge/internal/images"
	"github.com/poolforge/poolforge/internal/iso"
	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/step"
)

// serveISO starts an image service on loopback, and returns its URL. It must be called outside run, because a
// listener would keep the fake clock from advancing.
func serveISO(t *testing.T) string {
	content := make([]byte, 64<<10)
	copy(content[32<<10:], "\x01CD001")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "discovery.iso", time.Time{}, bytes.NewReader(content))
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// slowUploads is a driver whose uploads take ten bytes a second, which makes nearly two hours for serveISO's image.
type slowUploads struct{ platform.Driver }

func (d slowUploads) Open(pool *hub.Pool, credentials *corev1.Secret) (platform.Platform, error) {
	opened, err := d.Driver.Open(pool, credentials)
	return slowStore{opened}, err
}

type slowStore struct{ platform.Platform }

func (s slowStore) PutImage(ctx context.Context, image platform.Image, source platform.Source) error {
	open := func() io.Reader { return slowReader{ctx: ctx, content: source.Open()} }
	return s.Platform.PutImage(ctx, image, platform.Source{Open: open})
}

type slowReader struct {
	ctx     context.Context
	content io.Reader
}

func (r slowReader) Read(buffer []byte) (int, error) {
	time.Sleep(100 * time.Millisecond)
	if r.ctx.Err() != nil {
		return 0, r.ctx.Err()
	}
	return r.content.Read(buffer[:1])
}

// startSlowRefresh runs the real transfer of a forced refresh beside the test, until stop is called.
func (w *world) startSlowRefresh(key hub.PoolKey) (stop func()) {
	w.t.Helper()
	cache := images.Cache{Env: w.product.env, Downloads: &iso.Cache{Client: iso.Client{ScratchDir: w.t.TempDir()}}}
	cache.Drivers = platform.Drivers{hub.VSphere: slowUploads{w.cloud}}
	// The world's log of Events has no lock.
	cache.Status.Events = &record.FakeRecorder{}
	ctx := log.IntoContext(step.WithHeartbeat(w.t.Context(), step.Heartbeat{}), logr.Discard())

	w.annotate(w.pool(), v1alpha1.AnnotationForceISORefresh, "now")
	download, _, err := cache.Check(ctx, key)
	require.NoError(w.t, err)
	require.NotNil(w.t, download)

	ctx, cancel := context.WithCancel(ctx)
	var transfer sync.WaitGroup
	transfer.Go(func() {
		_, err := cache.Transfer(ctx, key, *download)
		assert.Error(w.t, err, "the upload should outlast the test")
	})
	return func() {
		cancel()
		transfer.Wait()
	}
}

// roundBesideARefresh is round without the stand-in for RefreshISO, of which only one runs at a time.
func (w *world) roundBesideARefresh(key hub.PoolKey) {
	w.hub.reconcile()
	next, _ := w.product.plan(key)
	for _, task := range next.Tasks {
		w.product.runChild(task)
	}
	time.Sleep(roundLength)
}

// The upload writes its progress to the pool each second, and so contends with each pass for the pool's status.
func TestAPoolGrowsDuringASlowUpload(t *testing.T) {
	url := serveISO(t)
	for _, latency := range []time.Duration{0, 1500 * time.Millisecond} {
		t.Run("requests for the pool take "+latency.String(), func(t *testing.T) {
			run(t, func(w *world) {
				memory.Edit(w.api, newInfraEnv(), func(infraEnv *hub.InfraEnv) { infraEnv.Status.ISODownloadURL = url })
				first := w.node()
				key := hub.VSphere.ViewPool(w.pool()).Key()
				w.api.Before = func(request memory.Request) error {
					if request.Kind == "VsphereAgentPool" {
						time.Sleep(latency)
					}
					return nil
				}
				stop := w.startSlowRefresh(key)
				defer stop()
				time.Sleep(time.Minute)
				progress := w.pool().Status.ISO.Progress
				require.NotNil(t, progress)
				require.Equal(t, "Uploading", progress.Step)

				w.scale(2)
				for range 30 {
					w.roundBesideARefresh(key)
				}
				w.requireAtRest(2, 0)
				assert.Equal(t, first.Image, w.cloud.VMs()[1].Image)
				assert.Greater(t, w.pool().Status.ISO.Progress.Bytes, progress.Bytes)
			})
		})
	}
}
